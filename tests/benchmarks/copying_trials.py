"""Copiers planted in honest simulated tests, and every ordered pair's score and published indices, without Spark."""

import numpy as np
import pandas as pd
from tests.in_memory import linked, unlinked_sheets

from scoreaudit.detectors.steps import fit_models, judge_test, score_bundle
from scoreaudit.settings import load_settings
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.planting import copied_places, copy_answers
from scoreaudit.studies.simulate.sitting import encode
from scoreaudit.studies.simulate.state import State
from scoreaudit.warehouse.schema import TestId

COPIER_SHARE, FALSE_ALARMS = 0.02, 1e-4
PAIR, INDICES = ["copier_id", "source_id"], ["s2_p", "omega_p", "gbt_p", "m4_p"]
SCORES = ["alone", "with other scores"]


def trial(seed):
    """One test's copiers and honest ordered pairs, by `kind`. In every index, higher is more suspect."""
    state, test = simulate_state(State(seed=seed, schools=150).honest()), TestId(2023, 4, "math")
    rows = state.responses.query("year - grade == @test.year - @test.grade")
    sheet, truth = with_copiers(linked(test, unlinked_sheets(rows, state.keys, load_settings())), seed)
    alone = judged_pairs(Sheet(test, sheet.students.drop(columns=sheet.other_scores), sheet.forms), "copying.keep=all")
    # The pairs that a run stores reach well below the cut, so the others need not be described twice.
    informed = judged_pairs(sheet).reindex(alone.index)
    pairs = -alone[INDICES].fillna(1)
    for name, found in zip(SCORES, (alone, informed), strict=True):
        pairs[name], pairs[f"flagged {name}"] = found.copy_score.fillna(-100), found.flagged.eq(True).fillna(False)
    pairs = pairs.reset_index().merge(truth, how="left")
    pairs.loc[~pairs[PAIR].isin(set(truth.copier_id)).any(axis=1), "kind"] = "honest"
    return pairs.dropna(subset="kind").drop(columns=PAIR).astype({"kind": "category"})


def caught(pairs):
    """By kind of copying, the share that each index puts above all but FALSE_ALARMS of the honest pairs."""
    is_honest, indices = pairs.kind == "honest", [*SCORES, *INDICES]
    cuts = pairs.loc[is_honest, indices].quantile(1 - FALSE_ALARMS)
    return (pairs.loc[~is_honest, indices] > cuts).groupby(pairs.kind[~is_honest].astype(str)).mean()


def judged_pairs(sheet, *overrides):
    settings = load_settings(overrides=["detectors=copying", *overrides])
    frames = score_bundle(sheet, fit_models(sheet, settings), settings)
    return judge_test({name: [rows] for name, rows in frames.items()}, {}, settings)["copying_pairs"].set_index(PAIR)


def with_copiers(sheet, seed):
    """Also returns who copied whom, and whether `scattered` or `unbroken`."""
    options, ids, truth = sheet.letters.copy(), sheet.students.student_id.to_numpy(), []
    rng = np.random.default_rng(seed)
    copies = rng.random(len(sheet)) < COPIER_SHARE
    for copier in np.flatnonzero(copies):
        if len(sources := np.flatnonzero((sheet.room == sheet.room[copier]) & ~copies)):
            source, places = rng.choice(sources), copied_places(options.shape[1], rng)
            options[copier] = copy_answers(options[[copier, source]], 0, 1, places)[0]
            is_unbroken = np.ptp(np.flatnonzero(places)) < places.sum()
            truth.append((ids[copier], ids[source], "unbroken" if is_unbroken else "scattered"))
    students = sheet.students.assign(answers=pd.array(encode(options), sheet.students.answers.dtype))
    return Sheet(sheet.test, students, sheet.forms), pd.DataFrame(truth, columns=[*PAIR, "kind"])
