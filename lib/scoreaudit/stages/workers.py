"""What the functions that run in Spark's Python workers have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import pandas as pd
import pyarrow as pa
from threadpoolctl import threadpool_limits

from scoreaudit.privacy import TaskFailure, describe, is_debugging
from scoreaudit.sheets.bundles import join_bundles
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.warehouse.packing import unpack_rows
from scoreaudit.warehouse.schema import Table, TestId


@contextmanager
def worker_task() -> Iterator[None]:
    """Spark copies an error's text into its logs and its web pages, so the text must not leave the worker."""
    use_one_core()
    try:
        yield
    except Exception as error:
        if is_debugging():
            raise
        raise TaskFailure(describe(error)) from None
    finally:
        pa.default_memory_pool().release_unused()  # a worker lives on, and NumPy cannot use what Arrow keeps


@cache
def use_one_core() -> None:
    """Spark already runs a worker per core, and a sum split over threads would depend on their number."""
    threadpool_limits(1)
    pa.set_cpu_count(1)


def which_test(rows: pd.DataFrame) -> TestId:
    return TestId(int(rows.year.iloc[0]), int(rows.grade.iloc[0]), rows.subject.iloc[0])


def result_rows(table: Table, test: TestId, rows: list[dict]) -> pd.DataFrame:
    """A UDF's result in the table's columns, even where there are no rows."""
    return pd.DataFrame([dict.fromkeys(table.names) | test._asdict() | row for row in rows], columns=table.names)


def unpack_sheet(bundles: pd.DataFrame) -> Sheet:
    """bundles: rows of `sheets` and rows of `histories`, for all or some of one test's bundles."""
    bundles = bundles.sort_values("bundle")
    students = []
    for packed_students, packed_history in zip(bundles.students.dropna(), bundles.history.dropna(), strict=True):
        own, history = unpack_rows(packed_students), unpack_rows(packed_history)
        students.append(pa.table(own.columns + history.columns, own.column_names + history.column_names))
    return join_bundles(which_test(bundles), students, unpack_rows(bundles["items"].dropna().iloc[0]))
