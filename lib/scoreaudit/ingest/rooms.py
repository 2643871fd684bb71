"""Check that the rows' schools and rooms can be what they say."""

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoreaudit.errors import InputError
from scoreaudit.ingest import limits
from scoreaudit.ingest.sql import HAS_ANSWERS
from scoreaudit.warehouse.schema import ROOM, TEST, TestId

# A school draws a few students from other districts. So many from each of two are more likely two schools.
FEWEST_OF_A_DISTRICT, LEAST_SHARE_OF_THE_LARGEST = 5, 0.2
MOST_REGIONAL_SCHOOLS = 0.1  # as a share of all
_JOIN_THEM = 'If codes are unique only within a district, set input.columns.school_id = ["district_id", "school_id"].'


def check_rooms(rows: DataFrame | None) -> list[str]:
    """Refuses a room past the limit, and school codes that districts share. Returns notes."""
    if rows is None:
        return []
    found = _extremes(rows.where("reason IS NULL")).collect()[0]
    if (room := found.largest) and room.sheets > limits.STUDENTS_PER_ROOM:
        raise InputError(
            f"{_file_of(rows, room.school_id)}: a room of school {room.school_id} has {room.sheets:,} students in "
            f"{TestId(room.year, room.grade, room.subject)}, past the limit of {limits.STUDENTS_PER_ROOM:,}. "
            "Name the column of classrooms or sittings in input.columns.classroom_id, or supply input.roster."
        )
    if found.split is None:
        return []
    finding = f"{_file_of(rows, found.split)}: school {found.split} has many students from each of several districts"
    if found.split_share > MOST_REGIONAL_SCHOOLS:
        raise InputError(
            f"{finding}, as {found.split_share:.0%} of schools have. {_JOIN_THEM} "
            'If the district is that of the child\'s home, set input.columns.district_id = "".'
        )
    return [f"{finding}. {_JOIN_THEM}"]


def _extremes(used: DataFrame) -> DataFrame:
    """One row: the `largest` room, a school that is `split` between districts, and the share of such schools."""
    school = [*TEST, "school_id"]
    parts = used.groupBy(*TEST, *ROOM, "district_id").agg(
        F.count("*").alias("n"), F.count_if(F.expr(HAS_ANSWERS)).alias("sheets")
    )
    parts = parts.repartition(*school).selectExpr(
        "*", f"sum(sheets) OVER (PARTITION BY {', '.join([*TEST, *ROOM])}) AS in_room"
    )
    districts = parts.groupBy(*school, "district_id").agg(F.sum("n").alias("n"), F.max("in_room").alias("sheets"))
    second = "get(sort_array(collect_list(IF(district_id IS NULL, NULL, n)), false), 1)"
    is_split = f"coalesce({second} >= greatest({FEWEST_OF_A_DISTRICT}, {LEAST_SHARE_OF_THE_LARGEST} * max(n)), false)"
    schools = districts.groupBy(*school).agg(F.max("sheets").alias("sheets"), F.expr(is_split).alias("is_split"))
    return schools.selectExpr(
        f"max(struct(sheets, {', '.join(school)})) AS largest",
        "min(IF(is_split, school_id, NULL)) AS split",
        "avg(int(is_split)) AS split_share",
    )


def _file_of(rows: DataFrame, school_id: str) -> str:
    return rows.where(F.col("school_id") == school_id).agg(F.min("file")).collect()[0][0]
