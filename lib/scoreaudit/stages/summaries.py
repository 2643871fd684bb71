"""The estimates and findings that pool every test in the warehouse."""

from scoreaudit.settings import Settings
from scoreaudit.stages.groups import write_group_findings
from scoreaudit.stages.research import write_research
from scoreaudit.warehouse.store import Warehouse, side_by_side


def write_summaries(warehouse: Warehouse, settings: Settings, run_id: str) -> None:
    side_by_side(
        [lambda: write_research(warehouse, settings, run_id), lambda: write_group_findings(warehouse, settings, run_id)]
    )
