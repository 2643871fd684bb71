"""Keep erased students out of the rows."""

import hashlib
import re
from collections.abc import Collection
from dataclasses import dataclass

from pyspark.sql import DataFrame

from scoreaudit.ingest import reasons
from scoreaudit.ingest.rows.columns import TRAITS
from scoreaudit.ingest.sql import is_in, literal, with_columns, without_point_zero
from scoreaudit.warehouse.schema import TEST

# A row that cannot be used may have its cells in the wrong columns.
_IS_GARBLED = is_in("reason", sorted(reasons.REMEDIES))
_TEXTS = (
    *("subject", "school_id", "classroom_id", "student_id", "district_id", "teacher_id", "form", *TRAITS),
    *("answers", "first_answers", "as_read.form", "as_read.answers", "as_read.first_answers"),
    *(f"string(try_cast({number} AS BIGINT))" for number in ("scale_score", "attempt", "wrong_to_right")),
    f"trim({literal(chr(39))}, detail)",
)
_LISTS = (
    *("map_values(other_covariates)", "met.item_id", "met.response", "met.first_response"),
    *(f"array_distinct({own}.{name})" for own in ("met", "sessions") for name in ("session_id", "proctor_id")),
)
_CELLS = f"concat(array({', '.join(_TEXTS)}), {', '.join(f'coalesce({texts}, array())' for texts in _LISTS)})"
_SPELLINGS = f"flatten(transform({_CELLS}, cell -> array(cell, upper(cell), lower(cell))))"
_LACKS_A_KEY = f"reason = {literal(reasons.NO_KEY)}"
POSSIBLE_IDS = f"IF({_IS_GARBLED} AND NOT {_LACKS_A_KEY}, {_SPELLINGS}, array(student_id, subject, upper(subject)))"


@dataclass(frozen=True)
class Erased:
    salt: str
    digests: frozenset[str]

    def with_students(self, student_ids: Collection[str]) -> "Erased":
        return Erased(self.salt, self.digests | {self.digest(student) for student in student_ids})

    def digest(self, student_id: str) -> str:
        as_stored = re.sub(r"^(\d+)\.0+$", r"\1", student_id.strip())
        return hashlib.sha256((self.salt + as_stored).encode()).hexdigest()

    def digest_of(self, value: str) -> str:
        """The same in SQL."""
        return self._hashed(without_point_zero(value))

    def condition(self, value: str = "student_id") -> str:
        # Formats 1 and 2 stored, and erased, an id that ended in .0 with that ending.
        hashes = self.digest_of(value), self._hashed(f"concat({value}, '.0')")
        spellings = (is_in(hashed, sorted(self.digests)) for hashed in hashes)
        return f"coalesce({' OR '.join(spellings)}, false)"

    def is_in_row(self) -> str:
        anywhere = f"exists({POSSIBLE_IDS}, value -> {self.condition('value')})"
        return f"IF({_IS_GARBLED}, {anywhere}, {self.condition()})"

    def _hashed(self, value: str) -> str:
        return f"sha2(concat({literal(self.salt)}, {value}), 256)"


def without_erased(rows: DataFrame, erased: Erased) -> DataFrame:
    """Of an erased student's row, only its test and its place in the file are left, so that the counts add up."""
    if not erased.digests:
        return rows
    kept = (*TEST, "file", "line", "n_rows", "was_used")
    emptied = {name: f"IF(erased, NULL, {name})" for name in rows.columns if name not in kept}
    emptied["reason"] = f"IF(erased, {literal(reasons.ERASED)}, reason)"
    emptied["subject"] = (
        f"IF(erased AND ({erased.condition('subject')} OR {erased.condition('upper(subject)')}), NULL, subject)"
    )
    return with_columns(with_columns(rows, {"erased": erased.is_in_row()}), emptied).drop("erased")
