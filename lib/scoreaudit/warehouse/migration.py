"""From older formats. Their input and results lack only some columns, but their working tables differ."""

from functools import partial

from scoreaudit.spark.frames import side_by_side
from scoreaudit.warehouse.runs import FORMAT
from scoreaudit.warehouse.schema import TEST_COLUMNS, Table
from scoreaudit.warehouse.store import Record, Warehouse
from scoreaudit.warehouse.tables.analysis import BUNDLE_SCORES, ITEM_MODELS, SHEETS

# No longer written. Its old files hold students' scores, so erasure and upkeep must still reach it.
HISTORIES = Table("histories", "nothing", TEST_COLUMNS)
OUTDATED = (SHEETS, HISTORIES, ITEM_MODELS, BUNDLE_SCORES)


def is_outdated(run: Record | None) -> bool:
    return run is not None and run["format"] != FORMAT


def migrate(warehouse: Warehouse) -> None:
    """The run that calls this fills the working tables again, since other code made the stored results."""
    side_by_side(partial(warehouse.redefine, table) for table in OUTDATED if warehouse.exists(table))
