"""The first stage alone. Takes the arguments of `scoreaudit run`."""

import sys

from scoreaudit.cli import main

if __name__ == "__main__":
    main(["run", "--ingest-only", *sys.argv[1:]])
