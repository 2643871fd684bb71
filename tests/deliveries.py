"""Small deliveries of files, and checks of a warehouse, for the tests of whole runs."""

import itertools
import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import DeltaTable

import scoreaudit
from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.state import State
from scoreaudit.warehouse.packing import unpack_rows
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables import all_tables

ROOT = Path(__file__).resolve().parents[1]
OF_THE_RUNS_THEMSELVES = ("runs", "finding_changes", "finding_history", "erased_students", "write_lock")
_CLOCK = itertools.count(1_700_000_000, 60)


class Killed(BaseException):
    """Stops a run as a kill would: no handler of errors sees it."""


@cache
def small_state():
    return simulate_state(
        State(seed=5, schools=16, years=3, grades=(3, 4), subjects=("math",), items=30, cheating_share=0.1)
    )


class Inbox:
    """A folder of CSV files, one for each year and half of the schools."""

    def __init__(self, folder):
        self.folder, rows = Path(folder), small_state().responses
        self.folder.mkdir(parents=True, exist_ok=True)
        self.keys = self.folder / "keys.csv"
        small_state().keys.to_csv(self.keys, index=False)
        half = np.where(pd.factorize(rows.school_id, sort=True)[0] % 4, "east", "west")
        self.rows = {f"{year}_{side}": part for (year, side), part in rows.groupby([rows.year, half])}

    def deliver(self, name, rows=None):
        path = self.folder / f"{name}.csv"
        (self.rows[name] if rows is None else rows).to_csv(path, index=False)
        os.utime(path, (moment := next(_CLOCK), moment))
        return path

    def deliver_all(self):
        return [self.deliver(name) for name in self.rows]


def corrected(rows, rng):
    """Some students dropped, and some answers changed."""
    rows = rows[rng.random(len(rows)) > 0.05]
    return rows.assign(answers=rows.answers.where(rng.random(len(rows)) > 0.2, rows.answers.str[::-1]))


def table(root, name):
    """Read by delta-rs, not by the code under test."""
    return DeltaTable(f"{root}/{name}").to_pandas()


def versions(root):
    return {
        log.parent.name: DeltaTable(log.parent).version()
        for log in Path(root).glob("*/_delta_log")
        if any(log.glob("*.json")) and log.parent.name != "write_lock"
    }


def assert_same_tables(first, second, whatever_the_paths=False, but=()):
    """Without Spark, and without the comparison that `verify` makes."""
    ignored = {"run_id", "rows", "parameters", *(("file", "detail", "modified") if whatever_the_paths else ())}
    assert len(table(first, "classroom_findings")) > 0
    for name in sorted((versions(first).keys() | versions(second).keys()) - {*OF_THE_RUNS_THEMSELVES, *but}):
        kinds = {column.name: column.type for column in all_tables()[name].columns if column.name not in ignored}
        numbers = [column for column, kind in kinds.items() if pa.types.is_floating(kind)]
        exact = [column for column in kinds if column not in numbers]
        sides = []
        for root in (first, second):
            is_there = Path(root, name, "_delta_log").exists()  # a run that takes over makes every table
            stored = DeltaTable(f"{root}/{name}").to_pyarrow_table(columns=list(kinds)).to_pylist() if is_there else []
            held = [row for row in stored if row.get("role") != "withdrawn"]  # those only keep a file out
            rows = pd.DataFrame(held, columns=list(kinds))
            rows = rows[exact].map(repr).join(rows[numbers].astype(float))
            sides.append(rows.sort_values(exact + numbers, ignore_index=True))
        pd.testing.assert_frame_equal(*sides, rtol=1e-9, atol=1e-10, check_dtype=False, obj=name)


def assert_history_adds_up(root):
    """Replaying `finding_history` gives the rooms that are flagged now."""
    room = ["year", "grade", "subject", "school_id", "classroom_id"]
    history = table(root, "finding_history").query("kind == 'room'").sort_values("run_number")
    standing = history.drop_duplicates(room, keep="last").query("change != 'withdrawn'")
    flagged = table(root, "classroom_findings").query("status == 'flagged'")
    assert set(standing[room].itertuples(index=False)) == set(flagged[room].itertuples(index=False))


def places_that_hold(text, root):
    """Every file is opened, whether or not a version of a table still lists it."""

    def holds(value):
        if isinstance(value, bytes) and value.startswith(b"\xff\xff\xff\xff"):
            return text in str(unpack_rows(value).to_pydict())
        return text in str(value)

    found = set()
    for path in filter(Path.is_file, Path(root).rglob("*")):
        if path.suffix == ".parquet":
            columns = [
                column for column in pq.ParquetFile(path).read().columns if not pa.types.is_floating(column.type)
            ]
            cells = (cell for column in columns for cell in column.to_pylist())
        else:
            cells = [path.read_bytes()]
        if any(map(holds, cells)):
            found.add(path.relative_to(root).parts[0])
    return found


def run_until_write(monkeypatch, stop_at, *arguments, **options):
    """Run, but die at the first commit to a table for which `stop_at(name)` is true. Says whether it died."""
    save, dead = Warehouse._write, []

    def save_or_die(self, written, *rest, **named):
        if written.name != "write_lock" and (dead or stop_at(written.name)):
            dead.append(written.name)
            raise Killed
        save(self, written, *rest, **named)

    with monkeypatch.context() as patch:
        patch.setattr(Warehouse, "_write", save_or_die)
        try:
            scoreaudit.run(*arguments, **options)
        except Killed:
            return True
    return False
