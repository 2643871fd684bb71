"""The paper's Tables I, III and V, from a warehouse that a run has filled."""

from collections.abc import Sequence

import pandas as pd

from scoreaudit.errors import InputError
from scoreaudit.spark.frames import collect
from scoreaudit.studies.research.files import read_variables
from scoreaudit.studies.research.formulas import Formula
from scoreaudit.studies.research.incentives import add_variables, default_formulas, incentives
from scoreaudit.studies.research.patterns import patterns
from scoreaudit.studies.research.rooms import room_variables, summary_statistics
from scoreaudit.warehouse.schema import ROOM, TEST, Table
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables.classrooms import CLASSROOM_FINDINGS, CLASSROOM_MEASURES, CLASSROOMS
from scoreaudit.warehouse.tables.inputs import ITEMS
from scoreaudit.warehouse.tables.research import INCENTIVES, PATTERNS, SUMMARY_STATISTICS

OUTCOMES = {"ours": ["flagged", "mixture"], "paper": ["paper_flag"], "both": ["flagged", "mixture", "paper_flag"]}


def research_tables(
    warehouse: Warehouse,
    flag: str = "both",
    variable_files: Sequence[str] = (),
    formulas: Sequence[Formula] = (),
    cluster: Sequence[str] = ("school_id",),
) -> dict[Table, pd.DataFrame]:
    """The rows of `summary_statistics`, `patterns` and `incentives`. Nothing is written."""
    files = {path: read_variables(warehouse.spark, path) for path in variable_files}
    rooms = derived = room_variables(
        *collect(
            warehouse.read(CLASSROOMS),
            warehouse.read(CLASSROOM_FINDINGS).select(*TEST, *ROOM, "status", "p_value", "suspect_items"),
            warehouse.read(CLASSROOM_MEASURES).select(*TEST, *ROOM, "paper_flag"),
            warehouse.read(ITEMS).where("topic IS NOT NULL").select(*TEST, "item_id", "status", "topic"),
        )
    )
    outcomes = [outcome for outcome in OUTCOMES[flag] if rooms[outcome].notna().any()]
    if not outcomes:
        detector = {"ours": "`tampering`", "paper": "`paper`", "both": "`tampering` or `paper`"}[flag]
        raise InputError(f"{warehouse.root}: no room was judged by {detector}. The table `coverage` says why.")
    for path, variables in files.items():
        rooms = add_variables(rooms, variables, path)
    formulas = formulas or default_formulas(rooms, [name for name in rooms if name not in derived])
    return {
        INCENTIVES: incentives(rooms, outcomes, formulas, cluster),
        PATTERNS: patterns(derived, outcomes),
        SUMMARY_STATISTICS: summary_statistics(rooms),
    }
