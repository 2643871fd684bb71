"""A finding for each room whose rows were all set aside, so that it does not vanish from `classroom_findings`."""

from collections.abc import Collection

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoreaudit.warehouse.schema import ROOM, TEST

REASON = "all its rows were set aside: "
IS_UNREAD = f"startswith(reason, '{REASON}')"


def unread_rooms(rejected: DataFrame, classrooms: DataFrame, used_elsewhere: Collection[str]) -> DataFrame:
    """used_elsewhere: the reasons for which a student has another row."""
    return (
        rejected.where(~F.col("reason").isin(*used_elsewhere))
        .dropna(subset=[*TEST, "school_id"])
        .fillna({"classroom_id": ""})
        .groupBy(*TEST, *ROOM)
        .agg(F.min("district_id").alias("district_id"), F.concat(F.lit(REASON), F.min("reason")).alias("reason"))
        .join(classrooms.select(*TEST, *ROOM), [*TEST, *ROOM], "left_anti")
        .withColumns({"n_students": F.lit(0), "status": F.lit("not_analysed")})
    )
