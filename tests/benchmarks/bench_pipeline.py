"""Whole runs, from CSV to Delta, against paper_baseline.py and against Spark's floor. Wall time on all cores."""

import argparse
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.commands import BASELINE, BIN, SCHOOLS_PER_MILLION, SIXTY_TESTS, measure, simulate


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=float, default=3, help="of tests")
    parser.add_argument("--state", type=Path, help="keep the simulated state here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = Path(temporary)
        state = arguments.state or scratch / "state"
        files = simulate(state, round(arguments.millions * SCHOOLS_PER_MILLION), *SIXTY_TESTS)
        run, submit = (BIN / "scoreaudit", "run", *files), (BIN / "spark-submit", "jobs/run_nightly.py", *files)
        costs = {
            "Spark's floor": measure(sys.executable, "-m", "tests.benchmarks.spark_floor", files[1], scratch / "floor"),
            "detectors=paper": measure(*run, "--warehouse", scratch / "paper", "--set", "detectors=paper"),
            "every detector": measure(*run, "--warehouse", scratch / "all"),
            "the same, spark-submit": measure(*submit, "--warehouse", scratch / "submitted"),
        }
        if BASELINE.exists():
            costs["paper_baseline.py"] = measure(sys.executable, BASELINE, files[1], files[3], scratch / "baseline.csv")
    for name, cost in costs.items():
        ratio = (
            f"{costs['paper_baseline.py'].seconds / cost.seconds:.2f} times as fast as the baseline, "
            if BASELINE.exists()
            else ""
        )
        print(
            f"{name:24}{cost}: {ratio}{cost.seconds / next(iter(costs.values())).seconds:.2f} times the floor",
            cost.by_stage,
            sep="\n    ",
        )


if __name__ == "__main__":
    main()
