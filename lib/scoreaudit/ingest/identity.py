"""Settle rows that claim the same student and test, and keep erased students out."""

import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoreaudit.ingest import reasons
from scoreaudit.ingest.sql import case, is_in, literal, with_columns
from scoreaudit.spark.frames import json_rows
from scoreaudit.warehouse.schema import TEST

# The hash skips nulls, so each column's place is hashed with it.
_CONTENT = (
    *("school_id", "classroom_id", "student_id", "district_id", "teacher_id", "form", "answers", "first_answers"),
    *("wrong_to_right", "seconds", "scale_score", "sex", "race", "free_lunch", "map_entries(other_covariates)"),
)
_NULLS = " + ".join(f"IF({name} IS NULL, {1 << place}, 0)" for place, name in enumerate(_CONTENT))
_ROW = ["file", "line", "subject"]
_STUDENT = "year, grade, subject, student_id, school_id"
MOST_TO_BROADCAST = 1_000_000


@dataclass(frozen=True)
class Erased:
    salt: str
    digests: frozenset[str]

    def with_students(self, student_ids: Collection[str]) -> "Erased":
        return Erased(self.salt, self.digests | {self._digest(student.strip()) for student in student_ids})

    def _digest(self, student_id: str) -> str:
        return hashlib.sha256((self.salt + student_id).encode()).hexdigest()

    def condition(self, column: str = "student_id") -> str:
        return f"coalesce({is_in(f'sha2(concat({literal(self.salt)}, {column}), 256)', sorted(self.digests))}, false)"


def without_erased(rows: DataFrame, erased: Erased) -> DataFrame:
    """Of an erased student's row, only its test and its place in the file are left, so that the counts add up."""
    if not erased.digests:
        return rows
    kept = (*TEST, "file", "line", "n_rows", "was_used")
    emptied = {name: f"IF(erased, NULL, {name})" for name in rows.columns if name not in kept}
    emptied["reason"] = f"IF(erased, {literal(reasons.ERASED)}, reason)"
    return with_columns(with_columns(rows, {"erased": erased.condition()}), emptied).drop("erased")


def with_hashes(rows: DataFrame) -> DataFrame:
    """Adds `content`, and `identity` for the rows that can clash."""
    can_clash = f"reason IS NULL OR reason = {literal(reasons.VOIDED)}"
    unknown_times = "IF(seconds IS NULL, NULL, array_position(seconds, array_max(seconds)))"
    hashes = {
        "content": f"xxhash64({', '.join(_CONTENT)}, {_NULLS}, {unknown_times})",
        "identity": f"IF({can_clash}, xxhash64({_STUDENT}), NULL)",
    }
    return with_columns(rows, hashes)


def clashes(rows: DataFrame) -> DataFrame:
    """The values of `identity` that occur more than once. Only this one narrow column is shuffled."""
    return rows.where("identity IS NOT NULL").groupBy("identity").count().where("count > 1").select("identity")


def verdicts(contested: DataFrame, ages: Mapping[str, int], retests: str) -> DataFrame:
    """The rows that give way to others, with `verdict` and `winner`. ages: each file's place, from the oldest."""
    files = json_rows(
        contested.sparkSession, [{"file": file, "age": age} for file, age in ages.items()], "file: string, age: int"
    )
    rows = contested.join(F.broadcast(files), "file").selectExpr(
        *_STUDENT.split(", "),
        *("classroom_id", "attempt", "file", "line", "age", "content", "scale_score"),
        "reason IS NOT NULL AS voided",
        "answers IS NOT NULL OR scale_score IS NOT NULL AS took_part",
        "length(translate(answers, '.-', '')) AS n_marked",
    )
    newest = "max(struct(age, file)) OVER (PARTITION BY {}, attempt)"
    # A file that has the id in several rooms of a school has several children, and each is superseded only in its room.
    rooms = f"OVER (PARTITION BY {_STUDENT}, file)"
    one_child = f"min(classroom_id) {rooms} = max(classroom_id) {rooms}"
    winner = f"IF({one_child}, {newest.format(_STUDENT)}, {newest.format(_STUDENT + ', classroom_id')})"
    rows = with_columns(with_columns(rows, {"newest": winner}), {"out": "voided OR newest.age > age"})
    attempt = f"attempt {'ASC' if retests == 'first' else 'DESC'} NULLS LAST"
    order = f"ORDER BY took_part DESC, {attempt}, age DESC, n_marked DESC, scale_score DESC, content, line"
    in_room = f"PARTITION BY {_STUDENT}, out, classroom_id"
    rows = with_columns(
        rows,
        {
            "copy": f"row_number() OVER ({in_room}, attempt, content ORDER BY age DESC, line)",
            "place": f"row_number() OVER ({in_room} {order})",
            "other_attempt": f"attempt != first(attempt) OVER (PARTITION BY {_STUDENT}, out {order})",
        },
    )
    verdict = case(
        [
            ("voided", "NULL"),
            ("out", literal(reasons.SUPERSEDED)),
            ("copy > 1", literal(reasons.SENT_TWICE)),
            ("place > 1 OR other_attempt", literal(reasons.RETEST)),
        ]
    )
    decided = rows.selectExpr(*_ROW, f"{verdict} AS verdict", "IF(out, concat('by ', newest.file), NULL) AS winner")
    return decided.where("verdict IS NOT NULL")


def with_verdicts(rows: DataFrame, decided: DataFrame) -> DataFrame:
    settled = {"reason": "coalesce(verdict, reason)", "detail": "coalesce(winner, detail)"}
    return with_columns(rows.join(decided, _ROW, "left"), settled).drop("verdict", "winner")
