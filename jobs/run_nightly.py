"""The whole run, for spark-submit. Takes the arguments of `scoreaudit run`."""

import sys

from scoreaudit.cli import main

if __name__ == "__main__":
    main(["run", *sys.argv[1:]])
