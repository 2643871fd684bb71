"""While Spark plans the loading of files, a core is idle. It readies what the later stages will need."""

from contextlib import suppress
from importlib import import_module
from threading import Thread

from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables import all_tables


def warm_up(warehouse: Warehouse) -> None:
    def work() -> None:
        with suppress(Exception):  # the stage that meets the same fault will report it
            warehouse.spark.range(1, numPartitions=1).mapInArrow(lambda rows: rows, "id long").collect()
            import_module("scoreaudit.stages.summaries")
            for table in all_tables().values():
                warehouse.files(table)

    Thread(target=work, daemon=True).start()
