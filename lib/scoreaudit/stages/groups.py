"""`classroom_findings` to the findings for schools, districts and teachers, and `classrooms` to `participation`."""

from pyspark.sql import functions as F

from scoreaudit.detectors.groups import ROOM_FACTS, group_findings
from scoreaudit.detectors.participation import SCHOOL_TEST, participation
from scoreaudit.settings import Settings
from scoreaudit.stages.research import collect, replace_tables
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables.classrooms import CLASSROOM_FINDINGS, CLASSROOMS
from scoreaudit.warehouse.tables.signals import PARTICIPATION


def write_group_findings(warehouse: Warehouse, settings: Settings, run_id: str) -> None:
    """These pool every test in the warehouse, so they are replaced whole."""
    sizes = warehouse.read(CLASSROOMS).where(F.lit("gains" in settings.detectors))
    findings, rooms = collect(
        warehouse.read(CLASSROOM_FINDINGS).select(ROOM_FACTS), sizes.select(*SCHOOL_TEST, "n_students", "n_scored")
    )
    tables = group_findings(findings, settings) | {PARTICIPATION: participation(rooms, settings.gains.min_students)}
    replace_tables(warehouse, tables, run_id)
