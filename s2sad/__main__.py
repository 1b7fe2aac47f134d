"""`python -m s2sad`."""

import sys

from s2sad.cli.main import main

if __name__ == "__main__":
    sys.exit(main())
