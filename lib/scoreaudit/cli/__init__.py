"""The command line. Each module here adds its commands to `app`."""

import importlib
import pkgutil
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from scoreaudit import __version__
from scoreaudit.errors import InputError, SetupError, WarehouseBusy
from scoreaudit.privacy import DEBUG, describe, is_debugging, is_disk_full

TAKE_SEVERAL = ("--responses",)

app = typer.Typer(
    help="Find tampered classrooms and copied answers in years of test data.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they print local variables, which may hold students' answers
)


@app.callback(invoke_without_command=True)
def _options(version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False) -> None:
    if version:
        print(f"scoreaudit {__version__}")
        raise typer.Exit


def main(arguments: Sequence[str] | None = None) -> None:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    try:
        app(repeat_flags(sys.argv[1:] if arguments is None else arguments), prog_name="scoreaudit")
    except Exception as error:
        status, message = explain(error)
        if status == 1 and is_debugging():
            raise
        print(f"scoreaudit: {message}", file=sys.stderr)
        sys.exit(status)


def explain(error: Exception) -> tuple[int, str]:
    """The exit status, and a message that holds no student's data."""
    if is_disk_full(error):
        return 1, (
            "a disk is full: that of the output, or that of Spark's scratch folder, which SPARK_LOCAL_DIRS can move. "
            "Make room, and repeat the command. No stored row was lost."
        )
    if isinstance(error, InputError | SetupError | WarehouseBusy):
        return 2 if isinstance(error, InputError) else 1, str(error)
    if isinstance(error, ModuleNotFoundError) and error.name in ("pyspark", "delta", "py4j"):
        return 1, f"{error.name} is not installed. Install scoreaudit with its `spark` extra, or use spark-submit."
    withheld = f"The error's text is withheld, as it may quote students' data; {DEBUG}=1 shows it."
    return 1, f"failed with {describe(error)}\n{withheld}"


def repeat_flags(arguments: Sequence[str]) -> list[str]:
    """`--responses A B` as `--responses A --responses B`, the only form that Typer knows."""
    spelled: list[str] = []
    flag = ""
    for argument in map(str, arguments):
        if argument.startswith("-"):
            flag = argument.partition("=")[0]
        elif flag in TAKE_SEVERAL and spelled[-1] != flag:
            spelled.append(flag)
        spelled.append(argument)
    return spelled
