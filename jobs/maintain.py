"""Compact and vacuum. Takes the arguments of `scoreaudit maintain`."""

import sys

from scoreaudit.cli import main

if __name__ == "__main__":
    main(["maintain", *sys.argv[1:]])
