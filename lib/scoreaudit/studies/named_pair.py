"""Work out one named pair's indices from the stored sheets and models."""

import pandas as pd
from pyspark.sql import functions as F

from scoreaudit.detectors.base import Work
from scoreaudit.detectors.copying import COPYING, PAIR_COUNTS, total_counts
from scoreaudit.detectors.copying.named_pair import named_pair
from scoreaudit.errors import InputError
from scoreaudit.stages.models import read_bundles, unpack_models
from scoreaudit.stages.scope import Scope
from scoreaudit.stages.workers import unpack_sheet, worker_task
from scoreaudit.warehouse.packing import pack_rows, unpack_rows
from scoreaudit.warehouse.schema import TestId
from scoreaudit.warehouse.tables.analysis import BUNDLE_SCORES, COVERAGE, ITEM_MODELS
from scoreaudit.warehouse.tables.copying import COPYING_PAIRS
from scoreaudit.warehouse.tables.inputs import RESPONSES


def examine_pair(scope: Scope, student_ids: tuple[str, str]) -> pd.DataFrame:
    """scope: of one test. Returns two rows of `copying_pairs`, with the run's verdict if it stored the pair."""
    _check_students(scope, student_ids)
    scored = scope.read(BUNDLE_SCORES).where(F.col("frame") == PAIR_COUNTS).select("rows").collect()
    if not scored:
        (coverage,) = scope.read(COVERAGE).where(F.col("detector") == COPYING.name).collect()
        raise InputError(f"{_name(scope)}: pairs were not analysed, since {coverage.reason}. Mend that, and run again.")
    counts, settings = total_counts(pd.concat(unpack_rows(row.rows).to_pandas() for row in scored)), scope.settings

    def examine(bundles: pd.DataFrame, models: pd.DataFrame) -> pd.DataFrame:
        with worker_task():
            rows = named_pair(Work(unpack_sheet(bundles), settings, unpack_models(models)), student_ids, counts)
            return pd.DataFrame({"rows": [pack_rows(COPYING_PAIRS.conform(rows))]})

    grouped = scope.by_test(read_bundles(scope)).cogroup(scope.by_test(scope.read(ITEM_MODELS)))
    (packed,) = grouped.applyInPandas(examine, "rows binary").collect()
    rows = unpack_rows(packed.rows).to_pandas()
    if rows.empty:
        raise InputError(f"{_name(scope)}: the two students answered no item in common, so they cannot be compared.")
    is_pair = (F.col("copier_id") == student_ids[0]) & (F.col("source_id") == student_ids[1])
    stored = scope.read(COPYING_PAIRS).where(is_pair).select("q_value", "flagged", "note").first()
    return rows.assign(**stored.asDict()) if stored else rows


def _check_students(scope: Scope, student_ids: tuple[str, str]) -> None:
    if student_ids[0] == student_ids[1]:
        raise InputError("--copier and --source name the same student. Name two.")
    found = scope.read(RESPONSES).where(F.col("student_id").isin(*student_ids))
    rows = found.select("student_id", F.col("answers").isNotNull().alias("answered")).collect()
    for option, student in zip(("--copier", "--source"), student_ids, strict=True):
        answered = [row.answered for row in rows if row.student_id == student]
        if len(answered) > 1:
            raise InputError(
                f"{option}: {len(answered)} children in {_name(scope)} share that id. Give each their own."
            )
        if not any(answered):
            raise InputError(f"{option}: {_name(scope)} has no answers under that id. Check it, leading zeros too.")


def _name(scope: Scope) -> TestId:
    (test,) = scope.sizes
    return test
