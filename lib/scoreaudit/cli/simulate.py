"""`scoreaudit simulate`."""

from enum import StrEnum
from typing import Annotated

import typer

from scoreaudit.cli import app
from scoreaudit.cli.options import Overrides
from scoreaudit.errors import InputError


class Format(StrEnum):
    csv = "csv"
    parquet = "parquet"
    delta = "delta"


@app.command()
def simulate(
    out: Annotated[str, typer.Option(help="Folder or URI for the responses, the keys and the truth tables.")],
    schools: Annotated[int, typer.Option(help="Number of schools, each with about 1,400 tests by default.")] = 200,
    seed: Annotated[int, typer.Option(help="The same seed gives the same state.")] = 0,
    file_format: Annotated[Format, typer.Option("--format", help="Format of the responses.")] = Format.csv,
    single_file: Annotated[bool, typer.Option("--single-file", help="Write one responses.csv, not a folder.")] = False,
    online: Annotated[
        bool, typer.Option("--online", help="An adaptive test in sessions, for about 80 students a school.")
    ] = False,
    overrides: Overrides = None,
) -> None:
    """Simulate a state, with planted cheating and the truth about it. docs/simulator.md lists what --set takes."""
    from scoreaudit.spark.session import get_spark
    from scoreaudit.studies.simulate.files import write_state
    from scoreaudit.studies.simulate.online.state import OnlineState
    from scoreaudit.studies.simulate.state import State, read_state

    given = [f"schools={schools}", f"seed={seed}", *(overrides or [])]
    state: State | OnlineState = read_state(OnlineState, given) if online else read_state(State, given)
    if single_file and file_format != Format.csv:
        raise InputError(f"--single-file: {file_format} is written as a folder. Leave out --single-file or --format.")
    responses = write_state(get_spark(), state, out, file_format.value, single_file)
    out = out.rstrip("/")
    if isinstance(state, OnlineState) and state.history:
        responses += f" {out}/history.csv"
    when = f"for {state.years} years" if isinstance(state, State) else "that test online"
    print(f"Simulated {state.schools:,} schools {when}. The truth is in {out}/truth_*.csv. Next:")
    print(f"  scoreaudit run --responses {responses} --keys {out}/keys.csv --warehouse {out}/warehouse")
