"""`python -m ppl` is the `ppl` command."""

import sys

from ppl.cli import main

if __name__ == "__main__":
    sys.exit(main())
