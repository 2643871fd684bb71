"""A dry run: what would be loaded from some files, and what looks wrong with them."""

from dataclasses import dataclass

import pandas as pd
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from scoreaudit.errors import InputError
from scoreaudit.ingest import judging, ledger
from scoreaudit.ingest.delivery import IngestSummary, prepare
from scoreaudit.ingest.keys import item_rows
from scoreaudit.ingest.sql import HAS_ANSWERS
from scoreaudit.pipeline.fingerprints import by_test
from scoreaudit.pipeline.summary import fault_lines
from scoreaudit.settings import Settings
from scoreaudit.stages.scope import Scope
from scoreaudit.stages.sheets import data_faults, sheets
from scoreaudit.warehouse.schema import TEST
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables.inputs import ITEMS

FIRST_ROWS = 3  # of each file
MOST_FILES_SHOWN = 20
_ITEM_MET = "concat(item.item_id, '=', concat_ws(' ', item.response, concat('(', item.points, ')')))"
_ITEMS_MET = f"array_join(transform(slice(met, 1, 5), item -> {_ITEM_MET}), '  ')"


@dataclass(frozen=True)
class Check:
    summary: IngestSummary
    first_rows: pd.DataFrame  # file, line, test, room, scale_score, as_read, answers, reason; no student's id
    set_aside: pd.DataFrame  # file, reason, rows, line and detail of the first
    tests: pd.DataFrame  # test, students, with_answers, with_score, rooms, linked (a share; NaN with no year before)
    faults: list[str]
    refusal: InputError | None  # what a run would say


def check(spark: SparkSession, responses: list[str], keys: str | None, settings: Settings) -> Check:
    lenient = settings.model_copy(update={"input": settings.input.model_copy(update={"max_unusable": 1})})
    delivery = prepare(Warehouse(spark, ""), responses, keys, lenient)
    rows, after = delivery.plan.rows, delivery.plan.after
    assert rows is not None  # with no ledger, every file is read
    try:
        used = rows.where("reason IS NULL")
        return Check(
            delivery.summary,
            _first_rows(rows, sorted(entry.file for entry in after.oldest_first(ledger.RESPONSES))),
            _set_aside(rows),
            _tests(used),
            _faults(used, after, settings),
            _refusal(after, rows, settings.input.max_unusable),
        )
    finally:
        delivery.discard()


def _first_rows(rows: DataFrame, files: list[str]) -> pd.DataFrame:
    top = rows.where(F.col("file").isin(files[:MOST_FILES_SHOWN])).where("line < 200")
    shown = top.selectExpr(
        *("file", "line", *TEST, "school_id", "classroom_id", "form", "scale_score", "reason"),
        f"coalesce(answers, {_ITEMS_MET}) AS answers",
        f"coalesce(as_read.answers, answers, {_ITEMS_MET}) AS as_read",
        "dense_rank() OVER (PARTITION BY file ORDER BY line) AS place",
    )
    return _collected(shown.where(f"place <= {FIRST_ROWS}").sort("file", "line", "subject").drop("place"))


def _set_aside(rows: DataFrame) -> pd.DataFrame:
    groups = rows.where("reason IS NOT NULL").groupBy("file", "reason")
    counts = groups.agg(
        F.sum("n_rows").alias("rows"), F.min("line").alias("line"), F.min_by("detail", "line").alias("detail")
    )
    return _collected(counts.sort("file", F.desc("rows")))


def _tests(used: DataFrame) -> pd.DataFrame:
    """A student is linked if their id is in the year and grade before, in the same subject."""
    used = used.withColumn("student_id", F.expr("upper(ltrim('0', student_id))"))
    used = used.withColumn("answers", F.expr(f"IF({HAS_ANSWERS}, true, NULL)"))
    earlier = used.selectExpr(
        "year + 1 AS year", "grade + 1 AS grade", "subject", "student_id", "true AS linked"
    ).distinct()
    counts = (
        used.join(earlier, [*TEST, "student_id"], "left")
        .groupBy(*TEST, "school_id", "classroom_id")
        .agg(*(F.count(column).alias(f"n_{column}") for column in ("student_id", "answers", "scale_score", "linked")))
        .groupBy(*TEST)
        .agg(
            F.sum("n_student_id").alias("students"),
            F.sum("n_answers").alias("with_answers"),
            F.sum("n_scale_score").alias("with_score"),
            F.count("*").alias("rooms"),
            F.try_divide(F.sum("n_linked"), F.sum("n_student_id")).alias("linked"),
        )
    )
    tests = _collected(counts.sort(*TEST))
    on_file = list(tests[TEST].itertuples(index=False, name=None))
    has_year_before = [(year - 1, grade - 1, subject) in on_file for year, grade, subject in on_file]
    return tests.assign(linked=tests.linked.astype(float).where(pd.Series(has_year_before, dtype=bool)))


def _faults(used: DataFrame, after: ledger.Ledger, settings: Settings) -> list[str]:
    """By the stage in which a run finds them."""
    sizes = {test: row["n_students"] for test, row in by_test(after.loaded_tests()).items()}
    items = Warehouse(used.sparkSession, "").frame(ITEMS, item_rows(after.keys)).drop("run_id")
    return fault_lines(data_faults(sheets(used, items, Scope(settings, sizes))).collect()) if sizes else []


def _refusal(after: ledger.Ledger, rows: DataFrame, max_unusable: float) -> InputError | None:
    try:
        for entry in after.oldest_first(ledger.RESPONSES):
            judging.refuse_unusable(entry, rows, max_unusable)
    except InputError as error:
        return error
    return None


def _collected(rows: DataFrame) -> pd.DataFrame:
    return pd.DataFrame(rows.collect(), columns=rows.columns, dtype=object)
