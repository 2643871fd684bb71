"""The command line. Each module here adds its commands to `app`."""

import importlib
import pkgutil
import sys
from collections.abc import Sequence

import typer

from scoreaudit.errors import InputError

app = typer.Typer(
    help="Find tampered classrooms and copied answers in years of test data.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they print local variables, which may hold students' answers
)


def main(arguments: Sequence[str] | None = None) -> None:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    try:
        app(arguments, prog_name="scoreaudit")
    except InputError as error:
        print(f"scoreaudit: {error}", file=sys.stderr)
        sys.exit(2)
