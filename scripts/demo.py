"""`make demo`: simulate paper and online tests, run everything, and set the findings beside what was planted."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import pandas as pd

import scoreaudit
from scoreaudit.cli import main
from scoreaudit.sheets.met import SESSION
from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.online.frames import simulate_online
from scoreaudit.studies.simulate.online.state import OnlineState
from scoreaudit.studies.simulate.state import State
from scoreaudit.warehouse.schema import ROOM, TEST

MOST_SHOWN = 10


def command(*arguments: object) -> None:
    """In this process, so that the commands share one Spark."""
    print("\n$ scoreaudit", *arguments, flush=True)
    try:
        main([str(argument) for argument in arguments])
    except SystemExit as stop:
        if stop.code:
            raise


def compare(noun: str, table: str, truth: pd.DataFrame, keys: list[str]) -> None:
    flagged = scoreaudit.read_table(warehouse, table).where("status = 'flagged'").toPandas()
    flagged = flagged.merge(truth[[*TEST, *keys, "scenario", "cheating"]], on=[*TEST, *keys])
    shown = flagged.nlargest(MOST_SHOWN, "tamper_score").rename(columns={"scenario": "planted"})
    print(f"\nThe most suspect {noun}, and what the simulator planted there:")
    columns = [*TEST, *keys, "tamper_score", "q_value", "pattern", "planted"]
    print(shown[columns].to_string(index=False, float_format="{:.3g}".format))
    caught, planted = flagged.cheating.sum(), truth.cheating.sum()
    print(f"\nFlagged {caught} of the {planted} {noun} with cheating, and {len(flagged) - caught} honest ones.")
    if not caught:
        sys.exit(f"The demo found none of the planted {noun}.")


def in_same_districts(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(district_id=rows.school_id.map(paper.responses.groupby("school_id").district_id.first()))


folder = Path(sys.argv[1])
responses, keys, warehouse = folder / "responses", folder / "keys", folder / "warehouse"
with suppress(FileNotFoundError):
    shutil.rmtree(warehouse)
paper = simulate_state(State(schools=30, grades=(3, 4, 5), years=3))
online = simulate_online(OnlineState(schools=30, year=2024, grade=8, coached_share=0.04))
files = {
    responses / "paper.csv": paper.responses,
    responses / "online.csv.gz": in_same_districts(online.responses),
    responses / "online_history.csv": in_same_districts(online.history),
    keys / "paper.csv": paper.items,
    keys / "bank.csv": online.keys,
    folder / "truth_rooms.csv": paper.truth_rooms,
    folder / "truth_sessions.csv": online.truth_sessions,
}
for path, rows in files.items():
    path.parent.mkdir(parents=True, exist_ok=True)
    rows.to_csv(path, index=False)
print(
    f"Simulated 30 schools, with some cheating: {len(paper.responses):,} answer sheets over 3 years, and an adaptive "
    f"test of {online.responses.student_id.nunique():,} students."
)

command("run", "--responses", responses, "--keys", keys, "--warehouse", warehouse)
compare("rooms", "classroom_findings", paper.truth_rooms, ROOM)
compare("online sessions", "session_findings", online.truth_sessions, SESSION)

os.environ["SCOREAUDIT_PRIVATE"] = str(folder / "private")
command("report", "--warehouse", warehouse, "--out", folder / "report")
