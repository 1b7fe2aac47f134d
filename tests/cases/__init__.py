"""Functions to differentiate. `test_cases.py` runs the `CASES` of every module here."""
