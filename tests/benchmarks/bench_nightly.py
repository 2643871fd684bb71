"""Later nights against a full run, on an archive of 60 tests. Each is a whole command, Spark's start included."""

import argparse
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.commands import BIN, SCHOOLS_PER_MILLION, SIXTY_TESTS, measure, simulate

START_SPARK = "import scoreaudit; scoreaudit.local_spark(small=True).range(1).count()"
REPEATS = 3


def split_by_test(source, inbox):
    inbox.mkdir()
    files = {}
    with source.open() as lines:
        header = next(lines)
        for line in lines:
            name = "_".join(line.split(",", 3)[:3])
            if name not in files:
                files[name] = (inbox / f"{name}.csv").open("w")
                files[name].write(header)
            files[name].write(line)
    for file in files.values():
        file.close()


def median(costs):
    return sorted(costs, key=lambda cost: cost.seconds)[REPEATS // 2]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=float, default=3, help="of tests")
    parser.add_argument("--state", type=Path, help="keep the simulated state here")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        state, inbox = arguments.state or Path(temporary, "state"), Path(temporary, "inbox")
        _, responses, _, keys = simulate(state, round(arguments.millions * SCHOOLS_PER_MILLION), *SIXTY_TESTS)
        split_by_test(responses, inbox)
        run = (BIN / "scoreaudit", "run", "--responses", inbox, "--keys", keys, "--warehouse", inbox.with_name("w"))

        def correct():
            middle = inbox / "2024_5_math.csv"  # it has the most neighbours
            middle.write_text("".join(middle.read_text().splitlines(keepends=True)[:-25]))
            return measure(*run)

        costs = {
            "full run": measure(*run),
            "one test corrected": median(correct() for _ in range(REPEATS)),
            "no change": median(measure(*run) for _ in range(REPEATS)),
            "start Spark": median(measure(sys.executable, "-c", START_SPARK) for _ in range(REPEATS)),
        }
    for name, cost in costs.items():
        print(f"{name:20}{cost}", cost.by_stage, sep="\n    ")
    print(f"correction / full run: {costs['one test corrected'].seconds / costs['full run'].seconds:.3f}")
    print(f"no change / full run: {costs['no change'].seconds / costs['full run'].seconds:.3f}")


if __name__ == "__main__":
    main()
