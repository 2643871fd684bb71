"""Register the tables in the catalog. Takes the arguments of `scoreaudit register`."""

import sys

from scoreaudit.cli import main

if __name__ == "__main__":
    main(["register", *sys.argv[1:]])
