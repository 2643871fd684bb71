"""Whole runs on inputs of awkward shapes, from CSV to Delta, through Python in a Spark that is already warm."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import scoreaudit
from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.state import State


def forty_forms(responses, keys):
    """Forms that share no item, dealt out within rooms."""
    forms = [str(form) for form in range(40)]
    dealt = responses.assign(form=np.resize(forms, len(responses)))
    return dealt, pd.concat(keys.assign(form=form) for form in forms)


def grades_of_800(responses, keys):
    return responses.drop(columns="classroom_id").assign(school_id=responses.school_id.str[:-1]), keys


SHAPES = {
    "44 items, 4 options, rooms of 26": ({}, None),
    "one school": ({"schools": 1}, None),
    "a district": ({"schools": 20}, None),
    "20 items": ({"items": 20}, None),
    "170 items": ({"items": 170}, None),
    "2 options": ({"options": 2}, None),
    "6 options": ({"options": 6}, None),
    "26 orders of the same items": ({"forms": 26}, None),
    "40 forms with no item in common": ({}, forty_forms),
    "rooms of 5": ({"room_size": 5, "schools": 1500}, None),
    "a school grade of 800 as one room": ({}, grades_of_800),
    "600 tests of one school": ({"schools": 1, "years": 30, "grades": tuple(range(3, 13))}, None),
    "first answers, seconds and leaked items": ({"first_answers": True, "seconds": True, "compromised_items": 8}, None),
}


def run(switches, reshape):
    state = simulate_state(State(**{"seed": 903, "schools": 300, "years": 2, "grades": (3, 4)} | switches))
    responses, keys = reshape(state.responses, state.keys) if reshape else (state.responses, state.items)
    if "seconds" in responses:
        responses = responses.assign(seconds=[" ".join(map("{:.1f}".format, times)) for times in responses.seconds])
    with tempfile.TemporaryDirectory() as temporary:
        paths = [Path(temporary, name) for name in ("responses.csv", "keys.csv", "warehouse")]
        responses.to_csv(paths[0], index=False)
        keys.to_csv(paths[1], index=False)
        start = time.perf_counter()
        return scoreaudit.run(*paths), time.perf_counter() - start


def main():
    scoreaudit.local_spark()
    run({}, None)
    for name, shape in SHAPES.items():
        summary, seconds = run(*shape)
        assert summary.rows_used == summary.rows_read
        stages = ", ".join(f"{stage} {time}" for stage, time in summary.seconds.items())
        print(f"{name:42}{summary.rows_used:8,} rows {seconds:6.1f} s ({stages})", flush=True)


if __name__ == "__main__":
    main()
