"""`classroom_findings` and `classroom_measures` to `prevalence`, `prevalence_curve` and `topic_checks`."""

from collections.abc import Mapping
from functools import partial

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoreaudit.research.curve import prevalence_curve
from scoreaudit.research.prevalence import prevalence
from scoreaudit.research.topics import topic_checks
from scoreaudit.settings import Settings
from scoreaudit.warehouse.schema import ROOM, TEST, Table
from scoreaudit.warehouse.store import Warehouse, side_by_side
from scoreaudit.warehouse.tables.classrooms import CLASSROOM_FINDINGS, CLASSROOM_MEASURES
from scoreaudit.warehouse.tables.inputs import ITEMS
from scoreaudit.warehouse.tables.research import PREVALENCE, PREVALENCE_CURVE, TOPIC_CHECKS


def write_research(warehouse: Warehouse, settings: Settings, run_id: str) -> None:
    """Estimates pool every test in the warehouse, so these tables are replaced whole."""
    flagged_items = F.when(F.col("status") == "flagged", F.col("suspect_items")).alias("suspect_items")
    findings = warehouse.read(CLASSROOM_FINDINGS).select(*TEST, *ROOM, "district_id", "p_value", flagged_items)
    measures = warehouse.read(CLASSROOM_MEASURES).select(*TEST, *ROOM, "answers_rank", "score_rank", "mode")
    findings_rows, measures_rows, items = collect(findings, measures.where("mode = 'full'"), read_topics(warehouse))
    rooms = findings_rows.merge(measures_rows, on=[*TEST, *ROOM], how="left")
    tables = {
        PREVALENCE: prevalence(rooms, settings),
        PREVALENCE_CURVE: prevalence_curve(rooms),
        TOPIC_CHECKS: topic_checks(rooms[rooms.suspect_items.notna()], items),
    }
    replace_tables(warehouse, tables, run_id)


def read_topics(warehouse: Warehouse) -> DataFrame:
    return warehouse.read(ITEMS).where(F.col("topic").isNotNull()).select(*TEST, "item_id", "status", "topic")


def collect(*frames: DataFrame) -> list[pd.DataFrame]:
    return side_by_side(rows.toPandas for rows in frames)


def replace_tables(warehouse: Warehouse, tables: Mapping[Table, pd.DataFrame], run_id: str) -> None:
    side_by_side(
        partial(warehouse.replace, table, warehouse.from_pandas(table, rows), run_id) for table, rows in tables.items()
    )
