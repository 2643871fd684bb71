"""Find tampered classrooms and copied answers in years of test data. docs/python.md describes these names."""

import sys
from importlib import import_module
from typing import Any

from scoreaudit.public_names import PublicNames

__version__ = "0.5.0"

sys.meta_path.insert(0, PublicNames())

# Imported on first use, so that `scoreaudit.stats` loads neither pyspark nor pandas.
_HOMES = {
    "InputError": "errors",
    "WarehouseBusy": "errors",
    "Settings": "settings",
    "load_settings": "settings",
    "local_spark": "spark.launcher",
    "run": "pipeline",
    "withdraw": "pipeline",
    "erase": "pipeline",
    "read_table": "warehouse.catalog",
    "register": "warehouse.catalog",
    "maintain": "pipeline.maintenance",
    "reference": "pipeline.exporting",
    "seal": "pipeline.sealing",
    "verify": "pipeline.sealing",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'scoreaudit' has no attribute '{name}'")
    return getattr(import_module(f"scoreaudit.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})
