"""The time to load each text format, from the file to the Delta tables, as a ratio to that of default CSV.

CPU seconds of Spark's JVM, which are steadier than the clock. Each format is loaded twice and the lesser time counts,
so that compiling does not. One row per item is compared by the byte, and several subjects on a record by the test.
"""

import argparse
import tempfile
import time
from pathlib import Path

import pandas as pd
import psutil
from tests.ingest.writing import COLUMNS, TEXT_FORMATS

from scoreaudit.ingest import delivery as ingest
from scoreaudit.settings import Settings
from scoreaudit.spark.session import get_spark
from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.state import State
from scoreaudit.warehouse.store import Warehouse

TARGET = 2
WARM_UPS = 6  # the JVM goes on getting faster for about so many loads
ROWS_PER_STUDENT_FILE = 20  # one row per item gets a twentieth of the students, for a file of about the same size


def many_rows(n_rows):
    """A small state, repeated under new ids."""
    state = simulate_state(State(seed=1, schools=20))
    rows = state.responses[COLUMNS].groupby(["year", "grade", "student_id"]).filter(lambda own: len(own) == 2)
    rows = rows.astype(dict.fromkeys(rows.select_dtypes(exclude="number"), object))
    rows["student_id"] = [f"{number:08}" for number in pd.factorize(rows.student_id)[0]]
    copies = [
        rows.assign(student_id=rows.student_id + f"{copy:02}", school_id=rows.school_id + f"{copy:02}")
        for copy in range(-(-n_rows // len(rows)))
    ]
    return pd.concat(copies, ignore_index=True).head(n_rows), state.keys


def seconds_to_load(spark, path, keys, settings, n_used):
    def cpu():
        return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))

    with tempfile.TemporaryDirectory() as folder:
        warehouse, start = Warehouse(spark, folder), (cpu(), time.perf_counter())
        delivery = ingest.prepare(warehouse, [str(path)], str(keys), Settings.model_validate({"input": settings}))
        summary = ingest.commit(warehouse, delivery, "bench")
        assert not summary.set_aside and summary.rows_used >= n_used
        return cpu() - start[0], time.perf_counter() - start[1]


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--formats", nargs="+", default=list(TEXT_FORMATS), choices=list(TEXT_FORMATS))
    options = parser.parse_args(arguments)
    spark, (rows, keys) = get_spark(), many_rows(options.rows)
    print(f"{'format':<18}{'MB':>6}{'CPU s':>8}{'wall s':>8}{'ratio':>7}   (target: at most {TARGET})")
    with tempfile.TemporaryDirectory() as folder:
        keys.to_csv(keys_path := Path(folder, "keys.csv"), index=False)
        for name in dict.fromkeys(["comma", *options.formats]):
            own = rows.head(len(rows) // ROWS_PER_STUDENT_FILE) if name == "row_per_item" else rows
            path, settings = TEXT_FORMATS[name](own, keys, Path(folder, name))
            repeats = range(options.repeats + WARM_UPS * (name == "comma"))
            cpu, wall = min(seconds_to_load(spark, path, keys_path, settings, len(own)) for _ in repeats)
            size = path.stat().st_size
            if name == "comma":
                default_cpu, default_size = cpu, size
            ratio = cpu / default_cpu / (size / default_size if name == "row_per_item" else 1)
            print(f"{name:<18}{size / 1e6:>6.0f}{cpu:>8.1f}{wall:>8.1f}{ratio:>7.2f}", flush=True)
            path.unlink()


if __name__ == "__main__":
    main()
