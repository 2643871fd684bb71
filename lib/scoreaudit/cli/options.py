"""Options that several commands share. Commands import Spark inside their bodies, so that --help is instant."""

from pathlib import Path
from typing import Annotated

import typer

WarehousePath = Annotated[
    str, typer.Option("--warehouse", help="Folder or URI that holds the Delta tables, or schema:NAME.")
]
ConfigFile = Annotated[Path | None, typer.Option("--config", help="Settings, as a TOML file.")]
Overrides = Annotated[list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="One setting; repeatable.")]
