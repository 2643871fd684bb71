"""A finding for each room whose rows were all set aside, so that it does not vanish from `classroom_findings`."""

from pyspark.sql import functions as F

from scoreaudit.ingest import reasons
from scoreaudit.warehouse.schema import ROOM, TEST
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables.classrooms import CLASSROOM_FINDINGS, CLASSROOMS
from scoreaudit.warehouse.tables.inputs import REJECTED_ROWS

REASON = "all its rows were set aside: "
USED_ELSEWHERE = (reasons.SENT_TWICE, reasons.SUPERSEDED, reasons.RETEST)


def write_unread_rooms(warehouse: Warehouse, run_id: str) -> None:
    unread = (
        warehouse.read(REJECTED_ROWS)
        .where(~F.col("reason").isin(*USED_ELSEWHERE))
        .dropna(subset=[*TEST, "school_id"])
        .fillna({"classroom_id": ""})
        .groupBy(*TEST, *ROOM)
        .agg(F.min("district_id").alias("district_id"), F.concat(F.lit(REASON), F.min("reason")).alias("reason"))
        .join(warehouse.read(CLASSROOMS), [*TEST, *ROOM], "left_anti")
        .withColumns({"n_students": F.lit(0), "status": F.lit("not_analysed"), "run_id": F.lit(run_id)})
    )
    findings, was_unread = warehouse.read(CLASSROOM_FINDINGS), F.col("reason").startswith(REASON)
    if not (unread.isEmpty() and findings.where(was_unread).isEmpty()):
        warehouse.overwrite(
            CLASSROOM_FINDINGS, findings.where(~was_unread).unionByName(unread, allowMissingColumns=True)
        )
