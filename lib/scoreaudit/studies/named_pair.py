"""Work out one named pair's indices from the stored sheets and models."""

from collections.abc import Iterator

import pandas as pd
from pyspark.sql import functions as F

from scoreaudit.detectors.base import Work
from scoreaudit.detectors.copying import COPYING, PAIR_COUNTS, total_counts
from scoreaudit.detectors.copying.named_pair import named_pair
from scoreaudit.detectors.referred import as_the_state_saw_it
from scoreaudit.errors import InputError
from scoreaudit.pipeline.steps import Steps
from scoreaudit.stages.cells import Cell, Group, for_each, table_cell, together
from scoreaudit.stages.models import models_of, with_models
from scoreaudit.stages.sheets import sheet_of
from scoreaudit.warehouse.packing import unpack_rows
from scoreaudit.warehouse.schema import TestId
from scoreaudit.warehouse.tables.analysis import BUNDLE_SCORES, COVERAGE, ITEM_MODELS, SHEETS
from scoreaudit.warehouse.tables.copying import COPYING_PAIRS
from scoreaudit.warehouse.tables.inputs import RESPONSES


def examine_pair(steps: Steps, student_ids: tuple[str, str]) -> pd.DataFrame:
    """steps: of one test. Returns two rows of `copying_pairs`, with the run's verdict if it stored the pair."""
    _check_students(steps, student_ids)
    settings = steps.scope.settings

    def examine(group: Group) -> Iterator[Cell]:
        if PAIR_COUNTS in group.frames:
            counts = total_counts(pd.concat(part.to_pandas() for part in group.parts(PAIR_COUNTS)))
            work = as_the_state_saw_it(Work(sheet_of(group), settings, models_of(group)))
            yield table_cell(COPYING_PAIRS, named_pair(work, student_ids, counts))

    scored = steps.read(BUNDLE_SCORES).where(F.col("frame") == PAIR_COUNTS)
    given = together(with_models(steps.read(SHEETS), steps.read(ITEM_MODELS)), scored)
    if not (cells := for_each(steps.scope.by_test(given), examine).collect()):
        (coverage,) = steps.read(COVERAGE).where(F.col("detector") == COPYING.name).collect()
        raise InputError(f"{_name(steps)}: pairs were not analysed, since {coverage.reason}. Mend that, and run again.")
    rows = unpack_rows(cells[0].rows).to_pandas()
    if rows.empty:
        raise InputError(f"{_name(steps)}: the two students answered no item in common, so they cannot be compared.")
    is_pair = (F.col("copier_id") == student_ids[0]) & (F.col("source_id") == student_ids[1])
    stored = steps.read(COPYING_PAIRS).where(is_pair).select("q_value", "flagged", "note").first()
    return rows.assign(**stored.asDict()) if stored else rows


def _check_students(steps: Steps, student_ids: tuple[str, str]) -> None:
    if student_ids[0] == student_ids[1]:
        raise InputError("--copier and --source name the same student. Name two.")
    found = steps.read(RESPONSES).where(F.col("student_id").isin(*student_ids))
    rows = found.select("student_id", F.expr("answers IS NOT NULL OR met IS NOT NULL").alias("answered")).collect()
    for option, student in zip(("--copier", "--source"), student_ids, strict=True):
        answered = [row.answered for row in rows if row.student_id == student]
        if len(answered) > 1:
            raise InputError(
                f"{option}: {len(answered)} children in {_name(steps)} share that id. Give each their own."
            )
        if not any(answered):
            raise InputError(f"{option}: {_name(steps)} has no answers under that id. Check it, leading zeros too.")


def _name(steps: Steps) -> TestId:
    (test,) = steps.scope.sizes
    return test
