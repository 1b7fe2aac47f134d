"""Python's syntax. Each module registers the nodes that it lowers with `evaluation`."""

from s2sad.frontend.syntax import (  # noqa: F401
    assignments,
    comprehensions,
    exceptions,
    expressions,
    functions,
    generators,
    patterns,
    statements,
)
