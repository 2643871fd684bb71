"""Every command, and a run through each interface, on one school and on a district. Spark's start is included."""

import argparse
import sys
import tempfile
from pathlib import Path

import pyarrow.parquet as pq
from deltalake import DeltaTable
from tests.benchmarks.commands import BIN, measure, simulate

FROM_PYTHON = "import scoreaudit, sys; scoreaudit.run(*sys.argv[1:])"
QUERY = "SELECT year, status, count(*) FROM classroom_findings GROUP BY ALL"


def commands(scratch, schools):
    """A generator, since a later command needs what an earlier one wrote."""
    files, scoreaudit = simulate(scratch / "state", schools), BIN / "scoreaudit"
    warehouse = ("--warehouse", scratch / "warehouse")
    yield "check", (scoreaudit, "check", *files)
    yield "run", (scoreaudit, "run", *files, *warehouse)
    yield "run, spark-submit", (BIN / "spark-submit", "jobs/run_nightly.py", *files, "--warehouse", scratch / "second")
    yield "run, Python", (sys.executable, "-c", FROM_PYTHON, files[1], files[3], scratch / "third")
    yield "sql", (scoreaudit, "sql", QUERY, *warehouse)
    yield "report", (scoreaudit, "report", *warehouse, "--out", scratch / "report", "--private", scratch / "private")
    yield "seal", (scoreaudit, "seal", *warehouse, "--out", scratch / "seal")
    yield "verify", (scoreaudit, "verify", scratch / "seal")
    yield "maintain", (scoreaudit, "maintain", *warehouse)
    if schools > 1:
        pair = pq.read_table(DeltaTable(scratch / "warehouse/copying_pairs").file_uris()[0]).to_pylist()[0]
        named = {name: pair[name] for name in ("year", "grade", "subject")}
        named |= {"copier": pair["copier_id"], "source": pair["source_id"]}
        yield "pair", (scoreaudit, "pair", *warehouse, *(f"--{name}={value}" for name, value in named.items()))
        yield "research", (scoreaudit, "research", *warehouse)
        yield "validate", (scoreaudit, "validate", *warehouse)
        (scratch / "ids.txt").write_text(pair["copier_id"])
        yield "erase", (scoreaudit, "erase", *warehouse, "--students", scratch / "ids.txt")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--schools", type=int, nargs="*", default=[1, 40])
    for schools in parser.parse_args().schools:
        with tempfile.TemporaryDirectory() as temporary:
            for name, command in commands(Path(temporary), schools):
                print(f"{schools:4} schools  {name:20}{measure(*command)}", flush=True)


if __name__ == "__main__":
    main()
