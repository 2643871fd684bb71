"""Every table of the warehouse, one module per topic."""

import importlib
import pkgutil

from scoreaudit.warehouse.schema import Table


def all_tables() -> dict[str, Table]:
    modules = [importlib.import_module(f"{__name__}.{found.name}") for found in pkgutil.iter_modules(__path__)]
    return {value.name: value for module in modules for value in vars(module).values() if isinstance(value, Table)}
