"""A dry run: what would be loaded from some files, and what looks wrong with them."""

from dataclasses import dataclass

import pandas as pd
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from scoreaudit.errors import InputError
from scoreaudit.ingest import judging, ledger
from scoreaudit.ingest.delivery import IngestSummary, prepare
from scoreaudit.ingest.keys import Keys, describe, item_rows
from scoreaudit.settings import Settings
from scoreaudit.sheets.forms import Forms
from scoreaudit.spark.frames import json_rows
from scoreaudit.stats.answers import LETTERS
from scoreaudit.stats.irt.miskeys import suspect_keys
from scoreaudit.warehouse.schema import TEST, TestId
from scoreaudit.warehouse.store import Warehouse

FIRST_ROWS = 3  # of each file
MOST_FILES_SHOWN = 20
STUDENTS_FOR_KEYS = 5_000  # of each test
_KEY_FINDING = "year int, grade int, subject string, finding string"


@dataclass(frozen=True)
class Check:
    summary: IngestSummary
    first_rows: pd.DataFrame  # file, line, test, room, scale_score, as_read, answers, reason; no student's id
    set_aside: pd.DataFrame  # file, reason, rows, line and detail of the first
    tests: pd.DataFrame  # test, students, with_answers, with_score, rooms, linked (a share; NaN with no year before)
    suspect_keys: list[str]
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
            _suspect_keys(used, after) + _items_on_one_form(after.keys),
            _refusal(after, rows, settings.input.max_unusable),
        )
    finally:
        delivery.discard()


def _first_rows(rows: DataFrame, files: list[str]) -> pd.DataFrame:
    top = rows.where(F.col("file").isin(files[:MOST_FILES_SHOWN])).where("line < 200")
    shown = top.selectExpr(
        *("file", "line", *TEST, "school_id", "classroom_id", "form", "scale_score", "answers", "reason"),
        "coalesce(as_read.answers, answers) AS as_read",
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


def _suspect_keys(used: DataFrame, after: ledger.Ledger) -> list[str]:
    keys = after.keys
    sizes = [test for test in after.loaded_tests() if TestId(*(test[name] for name in TEST)) in keys]
    if not sizes:
        return []

    def examine(students: pd.DataFrame) -> pd.DataFrame:
        test = TestId(int(students.year.iloc[0]), int(students.grade.iloc[0]), students.subject.iloc[0])
        findings = _examine(test, students, pd.DataFrame(item_rows({test: keys[test]})))
        return pd.DataFrame([(*test, finding) for finding in findings], columns=[*TEST, "finding"])

    sized = used.join(
        F.broadcast(json_rows(used.sparkSession, sizes, "year: int, grade: int, subject: string, n_students: long")),
        TEST,
    )
    sample = sized.where(f"answers IS NOT NULL AND pmod(content, n_students) < {STUDENTS_FOR_KEYS}")
    found = sample.select(*TEST, "form", "answers").groupBy(*TEST).applyInPandas(examine, _KEY_FINDING)
    return [row.finding for row in sorted(found.collect(), key=lambda row: row[:3])]


def _examine(test: TestId, students: pd.DataFrame, items: pd.DataFrame) -> list[str]:
    forms = Forms(items)
    if forms.scored.empty or not forms.knows_options:
        return []
    form = forms.numbers(students.form)
    forms = forms.with_option_counts(students.answers, form)
    answers = forms.answers(forms.letters(students.answers, form), form)
    findings = []
    for number, name in enumerate(forms.names):
        own = answers.take(form == number)
        marked = own.options >= 0
        if len(own) >= 10 and marked.any():
            right, by_chance = own.right[marked].mean(), (1 / own.option_counts[own.items][marked]).mean()
            if right < by_chance + 0.04:
                findings.append(
                    f"{describe(test, name)}: {right:.0%} of answers are right, about as by chance. "
                    "The key may belong to another test or form."
                )
    suspects = suspect_keys(answers)
    for item, option, likely, keyed in zip(
        suspects.item, suspects.likely_option, suspects.likely_share, suspects.key_share, strict=True
    ):
        row = forms.items.iloc[item]
        printed = row.option_order.index(LETTERS[option]) if isinstance(row.option_order, str) else option
        findings.append(
            f"{describe(test, row.form)}, position {row.position}: the key is {row.key}, which {keyed:.0%} of strong "
            f"students chose, but {likely:.0%} chose {LETTERS[printed]}."
        )
    return findings


def _items_on_one_form(keys: Keys) -> list[str]:
    """Where forms share nearly all their scored items, one that they do not share may be misspelt."""
    findings = []
    for test, forms in sorted(keys.items()):
        ids = {
            form: {item.item_id for item in items if item.item_id and item.status == "scored"}
            for form, items in forms.items()
        }
        for form, own in sorted(ids.items()):
            alone = own.difference(*(others for other, others in ids.items() if other != form))
            if 0 < len(alone) <= max(1, len(own) // 20) < len(own):
                names = ", ".join(f"'{item}'" for item in sorted(alone))
                findings.append(f"{describe(test, form)}: no other form has the item {names}. Check the spelling.")
    return findings


def _refusal(after: ledger.Ledger, rows: DataFrame, max_unusable: float) -> InputError | None:
    try:
        for entry in after.oldest_first(ledger.RESPONSES):
            judging.refuse_unusable(entry, rows, max_unusable)
    except InputError as error:
        return error
    return None


def _collected(rows: DataFrame) -> pd.DataFrame:
    return pd.DataFrame(rows.collect(), columns=rows.columns, dtype=object)
