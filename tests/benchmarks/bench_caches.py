"""What the two packed tables save: each is read back, and set against doing without it."""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path

from tests.benchmarks.commands import BIN, SCHOOLS_PER_MILLION, SIXTY_TESTS, measure, simulate

from scoreaudit.pipeline.steps import finished_steps
from scoreaudit.spark.launcher import local_spark
from scoreaudit.stages.scores import bundle_scores
from scoreaudit.stages.sheets import sheets
from scoreaudit.warehouse.opening import open_warehouse
from scoreaudit.warehouse.tables.analysis import BUNDLE_SCORES, ITEM_MODELS, SHEETS
from scoreaudit.warehouse.tables.inputs import ITEMS, RESPONSES


def seconds(cells):
    started = time.perf_counter()
    cells.write.format("noop").mode("append").save()
    return time.perf_counter() - started


def compare(root):
    steps = finished_steps(open_warehouse(root, local_spark()), lambda test: True)
    remade = {
        SHEETS: partial(sheets, steps.read(RESPONSES), steps.read(ITEMS), steps.scope),
        BUNDLE_SCORES: partial(bundle_scores, steps.read(SHEETS), steps.read(ITEM_MODELS), steps.scope),
    }
    seconds(steps.read(ITEMS))
    for table, make in remade.items():
        print(f"{table.name}: {seconds(steps.read(table)):.1f} s to read, {seconds(make()):.1f} s to make again")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--warehouse", help="one that is already there")
    root = parser.parse_args().warehouse
    with tempfile.TemporaryDirectory() as folder:
        if not root:
            files = simulate(Path(folder, "state"), 3 * SCHOOLS_PER_MILLION, *SIXTY_TESTS)
            measure(BIN / "scoreaudit", "run", *files, "--warehouse", root := f"{folder}/warehouse")
        compare(root)


if __name__ == "__main__":
    main()
