"""Running a program that calls code which the compiler has not read: a library's, or a helper's.

Such a program may have to run more than once for one call, and works on copies of what that code
returns. These modules keep its effects from being repeated, and refuse where a copy would show.
"""
