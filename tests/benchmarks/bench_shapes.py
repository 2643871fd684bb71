"""The analysis of one test, without Spark, on inputs of awkward shapes: CPU time per student, and peak memory."""

import time
import tracemalloc

import numpy as np
import pandas as pd
from tests.in_memory import analyse_sheet, sheets_of
from threadpoolctl import threadpool_limits

from scoreaudit.simulate.frames import simulate_state
from scoreaudit.simulate.state import State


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
    "first answers, seconds and leaked items": ({"first_answers": True, "seconds": True, "compromised_items": 8}, None),
}


def main():
    for name, (switches, reshape) in SHAPES.items():
        state = simulate_state(State(**{"seed": 903, "schools": 300, "years": 2, "grades": (3, 4)} | switches))
        responses, keys = reshape(state.responses, state.keys) if reshape else (state.responses, state.items)
        sheet = sheets_of(responses, keys)[2023, 4, "math"]
        with threadpool_limits(1):
            tracemalloc.start()
            analyse_sheet(sheet)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            start = time.process_time()
            analyse_sheet(sheet.take(slice(None)))
            seconds = time.process_time() - start
        print(
            f"{name:42}{len(sheet):7,} students {seconds:6.2f} s "
            f"{seconds / len(sheet) * 1e6:7.0f} us each {peak / 2**20:6.0f} MB",
            flush=True,
        )


if __name__ == "__main__":
    main()
