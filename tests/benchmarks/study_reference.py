"""Districts of about 26 rooms against a reference, beside the state's own run: figures of docs/references.md."""

import argparse
from collections import defaultdict

import numpy as np
import pandas as pd
from tests.in_memory import linked, referred, unlinked_sheets
from threadpoolctl import threadpool_limits

from scoreaudit.detectors.lending import make_reference
from scoreaudit.settings import Settings
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.state import State
from scoreaudit.studies.validation.trials import Analysis
from scoreaudit.warehouse.schema import ROOM, TEST

YEAR, GRADES = 2023, (4,)
SCHOOLS_IN_A_DISTRICT = 9
SETTINGS = Settings(detectors="tampering,changes")


def findings(sheet):
    return Analysis(sheet, SETTINGS).judge()["classroom_findings"].assign(**sheet.test._asdict())


def runs_on(sheet):
    """Each half of the state makes the reference for the other's districts, so that no room is in its own."""
    yield "state's run, with other scores", findings(sheet)
    alone = Sheet(sheet.test, sheet.students.drop(columns=sheet.other_scores), sheet.forms)
    yield "state's run, this test alone", findings(alone)
    district = (sheet.students.school.to_numpy() - 1) // SCHOOLS_IN_A_DISTRICT
    references = [make_reference(sheet.take(district % 2 != half), SETTINGS) for half in (0, 1)]
    for number in np.unique(district):
        yield (
            "districts, against a reference",
            findings(referred(sheet.take(district == number), references[number % 2])),
        )


def figures(rooms):
    cheats, honest = rooms[rooms.cheating], rooms[~rooms.cheating]
    return {
        "cheats": len(cheats),
        "% caught": 100 * (cheats.status == "flagged").mean(),
        "honest": len(honest),
        "flagged": (honest.status == "flagged").sum(),
        "% at p < 0.01": 100 * (honest.p_value < 0.01).mean(),
    }


def study(options, first_answers):
    settings = {"schools": options.schools, "grades": (3, *GRADES, 5), "first_answers": first_answers}
    state, runs = simulate_state(State(seed=options.seed, **settings)), defaultdict(list)
    sheets = unlinked_sheets(state.responses, state.items, SETTINGS)
    for test in (test for test in sheets if test.year == YEAR and test.grade in GRADES):
        for title, rooms in runs_on(linked(test, sheets)):
            runs[title].append(rooms[rooms.status != "not_analysed"])
    truth = state.truth_rooms[[*TEST, *ROOM, "cheating"]]
    rows = {title: figures(pd.concat(parts).merge(truth, on=[*TEST, *ROOM])) for title, parts in runs.items()}
    size = np.mean([len(part) for part in list(runs.values())[-1]])
    print(f"\n{'With' if first_answers else 'Without'} first answers; {size:.0f} rooms in a district")
    print(pd.DataFrame.from_dict(rows, orient="index").round(1).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=9100)
    parser.add_argument("--schools", type=int, default=288)
    arguments = parser.parse_args()
    threadpool_limits(1)
    for with_first_answers in (False, True):
        study(arguments, with_first_answers)
