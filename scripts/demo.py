"""`make demo`: simulate a district, run everything, and set the findings beside what was planted."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

import scoreaudit
from scoreaudit.cli import main
from scoreaudit.studies.simulate.frames import simulate_state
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


folder = Path(sys.argv[1])
responses, keys, warehouse = folder / "responses.csv", folder / "keys.csv", folder / "warehouse"
with suppress(FileNotFoundError):
    shutil.rmtree(warehouse)
folder.mkdir(parents=True, exist_ok=True)
district = simulate_state(State(schools=30, grades=(3, 4, 5), years=3))
district.responses.to_csv(responses, index=False)
district.items.to_csv(keys, index=False)
district.truth_rooms.to_csv(folder / "truth_rooms.csv", index=False)
print(f"Simulated a district: 30 schools, 3 years, {len(district.responses):,} answer sheets, some tampered with.")

command("run", "--responses", responses, "--keys", keys, "--warehouse", warehouse)

flagged = scoreaudit.read_table(warehouse, "classroom_findings").where("status = 'flagged'").toPandas()
flagged = flagged.merge(district.truth_rooms[[*TEST, *ROOM, "scenario", "cheating"]], on=[*TEST, *ROOM])
shown = flagged.nlargest(MOST_SHOWN, "tamper_score").rename(columns={"scenario": "planted"})
print("\nThe most suspect rooms, and what the simulator planted there:")
print(
    shown[[*TEST, *ROOM, "tamper_score", "q_value", "pattern", "planted"]].to_string(
        index=False, float_format="{:.3g}".format
    )
)
caught, planted = flagged.cheating.sum(), district.truth_rooms.cheating.sum()
print(f"\nFlagged {caught} of the {planted} tampered rooms, and {len(flagged) - caught} honest ones.")
if not caught:
    sys.exit("The demo found none of the planted rooms.")

os.environ["SCOREAUDIT_PRIVATE"] = str(folder / "private")
command("report", "--warehouse", warehouse, "--out", folder / "report")
