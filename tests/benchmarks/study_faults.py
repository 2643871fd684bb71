"""How many planted faults are named, and what looking for them costs: the figures of docs/methods/faults.md."""

import argparse

import numpy as np
import pandas as pd
from tests import planted_faults as faults
from tests import real_data
from tests.analysing import analyse
from tests.benchmarks.study_detection import SHARED

from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.state import State
from scoreaudit.warehouse.schema import ROOM, TEST

TIMES = 20
STATE = {"schools": 100, "years": 4, "grades": (3, 4, 5, 6, 7), "forms": 3}


def accused(tables):
    groups = sum((tables[f"{kind}_findings"].status == "flagged").sum() for kind in ("school", "teacher", "district"))
    return (
        f"{(tables['classroom_findings'].status == 'flagged').sum()} rooms, "
        f"{tables['copying_pairs'].flagged.eq(True).sum() // 2} pairs, {groups} groups and "
        f"{(tables['gain_rooms'].q_value < 0.05).sum()} gains"
    )


def planted(seed):
    state, rng = simulate_state(State(seed=seed, **STATE).honest()), np.random.default_rng(seed)
    print(f"Without faults: {accused(analyse(state.responses, state.keys))} flagged")
    rows, truth = faults.in_rooms(state.responses, list(faults.IN_ROOMS) * TIMES, rng)
    tables = analyse(rows, state.keys)
    rooms = truth.merge(tables["data_faults"], how="left").merge(tables["classroom_findings"], on=[*TEST, *ROOM])
    outcome = rooms.assign(named=rooms.detail.notna(), not_analysed=rooms.status == "not_analysed")
    print(outcome.groupby("plant")[["named", "not_analysed"]].sum().to_string())
    pairs = tables["copying_pairs"].query("flagged == True").merge(truth)
    print(f"With them: {accused(tables)} flagged; in their rooms, {(rooms.status == 'flagged').sum()} and {len(pairs)}")
    keys = state.keys
    earlier = keys.sort_values("year").groupby(["grade", "subject", "form"]).key.transform(lambda own: np.roll(own, 1))
    in_turn = keys.groupby(TEST).ngroup() % 2
    tables = analyse(state.responses, keys.assign(key=earlier.where(in_turn == 0, faults.shifted_key(keys, rng).key)))
    named = keys.assign(shifted=in_turn)[[*TEST, "shifted"]].drop_duplicates()
    named = named.merge(tables["data_faults"].query("kind == 'wrong_key'").drop_duplicates(TEST), how="left")
    print(named.groupby("shifted").kind.agg(["size", "count"]).to_string())
    print(f"With wrong keys: {tables['classroom_findings'].status.value_counts().to_dict()}; {accused(tables)} flagged")


def without_any(seed):
    """Whatever is not set aside is analysed as it would be without the search."""
    variants = {"default": {}, "3 forms": {"forms": 3}, "room effects x 2": {"room_effects": 2, "misconceptions": 2}}
    variants |= {"20 items": {"items": 20}, "rooms of 200": {"room_size": 200, "schools": 20}}
    for number, (name, options) in enumerate(variants.items()):
        state = simulate_state(State(**{"seed": seed + 1 + number, "schools": 200, "copier_share": 0.01} | options))
        sheets = [faults.found_in(rows, state.keys)[0] for _, rows in state.responses.groupby(TEST)]
        out = pd.concat(one.students[one.students.fault.notna()].assign(**one.test._asdict()) for one in sheets)
        rooms = out[TEST + ROOM].drop_duplicates().astype(dict.fromkeys(ROOM, object)).merge(state.truth_rooms)
        copiers = state.truth_copiers.merge(rooms[TEST + ROOM])
        print(
            f"{name}: sheets left out in {len(rooms)} of {len(state.truth_rooms):,} rooms, among them "
            f"{rooms.cheating.sum()} of {state.truth_rooms.cheating.sum():,} tampered, and those of "
            f"{len(copiers)} of {len(state.truth_copiers):,} copiers"
        )


def on_real_answers(seed):
    for name in ("enem", "credential", "uganda") if SHARED.is_dir() else ():
        responses, keys = getattr(real_data, name)(SHARED)
        rng, as_they_are, named = np.random.default_rng(seed), [], []
        in_rooms = responses if "classroom_id" in responses else real_data.in_random_rooms(responses, seed)
        for _, rows in in_rooms.groupby(TEST):
            rows = rows.assign(form=rows.get("form", ""), scale_score=np.nan)
            as_they_are.append(faults.found_in(rows, keys)[1].assign(rooms=rows.groupby(ROOM).ngroups))
            plants = [faults.shifted, faults.sent_again, *[faults.one_form_code] * (rows.form.nunique() > 1)]
            for _ in range(5):
                altered, truth = faults.in_rooms(rows, plants, rng)
                named.append(truth.merge(faults.found_in(altered, keys)[1], how="left"))
        found = pd.concat(as_they_are)
        print(f"{name}, as it is:", found.groupby("kind").n_left_out.agg(["size", "sum"]).to_dict("index"))
        print(pd.concat(named).groupby("plant").detail.agg(["size", "count"]).to_string())


if __name__ == "__main__":
    studies = {study.__name__: study for study in (planted, without_any, on_real_answers)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=8100)
    parser.add_argument("--only", choices=studies)
    arguments = parser.parse_args()
    for name, study in studies.items():
        if arguments.only in (None, name):
            study(arguments.seed)
