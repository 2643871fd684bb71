"""How a run with every detector grows: ten times the tests, one huge test, and, if asked, a very large archive."""

import argparse
import shutil
import tempfile
from pathlib import Path

from tests.benchmarks.commands import BIN, SCHOOLS_PER_MILLION, SIXTY_TESTS, gigabytes, measure, simulate


def run(title, scratch, schools, *settings):
    files = simulate(scratch / "state", schools, *settings)
    cost = measure(BIN / "scoreaudit", "run", *files, "--warehouse", scratch / "warehouse")
    rows = sum(1 for _ in files[1].open()) - 1
    sizes = f"input {files[1].stat().st_size / 2**30:.2f} GB, warehouse {gigabytes(scratch / 'warehouse'):.2f} GB"
    sizes += f", peak on disk {cost.disk:.2f} GB"
    cores = f"while scoring, the workers kept {cost.worker_cpu['scores'] / cost.stages['scores']:.1f} cores busy"
    print(f"{title} ({rows:,} rows): {cost}", cost.by_stage, sizes, cores, sep="\n    ", flush=True)
    for folder in scratch.iterdir():
        shutil.rmtree(folder)
    return cost


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--millions", type=float, nargs="*", default=[0.3, 3], help="of tests, in each archive")
    parser.add_argument("--no-huge-test", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        costs = [
            run(f"{millions:g} million tests", Path(temporary), round(millions * SCHOOLS_PER_MILLION), *SIXTY_TESTS)
            for millions in arguments.millions
        ]
        if len(costs) > 1:
            growth = arguments.millions[-1] / arguments.millions[0]
            print(f"{growth:g} times the tests take {costs[-1].seconds / costs[0].seconds:.1f} times as long")
        if not arguments.no_huge_test:
            run(
                "500,000 students in a test, and their year before",
                Path(temporary),
                6450,
                "years=2",
                "grades=3,4",
                "subjects=math",
            )


if __name__ == "__main__":
    main()
