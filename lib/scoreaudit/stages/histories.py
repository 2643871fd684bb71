"""`sheets` to `student_scores`: each student's score beside those of the adjacent years."""

import pyarrow as pa
from pyspark.sql import DataFrame

from scoreaudit.stages.cells import unpacked
from scoreaudit.stages.sheets import SCORES
from scoreaudit.warehouse.schema import DOUBLE, ROOM, TestId
from scoreaudit.warehouse.tables.analysis import STUDENT_SCORES


def student_scores(sheets: DataFrame) -> DataFrame:
    return unpacked(sheets.where(sheets.frame == SCORES), STUDENT_SCORES, _in_own_subject)


def _in_own_subject(test: TestId, rows: pa.Table) -> pa.Table:
    own = rows.select([*ROOM, "student_id"])
    for name in ("score", f"prior:{test.subject}", f"next:{test.subject}"):
        known = name in rows.column_names
        scores = pa.array(rows[name].to_numpy(), from_pandas=True) if known else pa.nulls(len(rows), DOUBLE)
        own = own.append_column(name, scores)
    return own
