"""The stage `findings` of the run that stage_1_ingest.py began. Takes --warehouse."""

import sys

from scoreaudit.cli import main

if __name__ == "__main__":
    main(["stage", "findings", *sys.argv[1:]])
