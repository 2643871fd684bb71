"""The stage `summaries` of the run that stage_1_ingest.py began. Takes --warehouse."""

import sys

from scoreaudit.cli import main

if __name__ == "__main__":
    main(["stage", "summaries", *sys.argv[1:]])
