import numpy as np
import pandas as pd
from tests.in_memory import online_sheets
from tests.stats.made_up_banks import adaptive_state, bank_sheet

from scoreaudit.detectors.base import Work
from scoreaudit.detectors.copying import PAIR_COUNTS, SESSION_NOTE, total_counts
from scoreaudit.detectors.copying.every_type import NO_INDICES
from scoreaudit.detectors.copying.named_pair import named_pair
from scoreaudit.detectors.steps import fit_models, judge_test, reasons_for, score_bundle
from scoreaudit.settings import load_settings
from scoreaudit.studies.simulate.online.frames import simulate_online
from scoreaudit.studies.simulate.online.state import OnlineState
from scoreaudit.warehouse.tables.copying import COPYING_PAIRS

SETTINGS = load_settings(overrides=["detectors=copying"])
DAY, NINE = 86_400, 20_000 * 86_400 + 9 * 3600.0


def sat(seed, n_students=2000, n_items=150):
    """A class is a session. Items of three points are essays, and the other constructed ones are typed."""
    state = adaptive_state(seed, n_students, n_items)
    rng, bank, shape = state.rng, state.bank, state.items.shape
    state.is_choice, state.is_essay = bank.blind_guess[state.items] > 0, bank.max_points[state.items] == 3
    state.variant = np.where(state.is_choice, rng.choice(3, shape, p=[0.5, 0.3, 0.2]), rng.zipf(1.3, shape))
    state.times = NINE + rng.lognormal(3.8 + rng.normal(0, 0.2, (n_students, 1)), 0.5, shape).cumsum(axis=1)
    state.sessions = np.repeat(state.room[:, None], shape[1], axis=1)
    return state


def copy(state, copier, source, lag=20.0):
    """Returns how many items they have in common."""
    own, theirs = np.nonzero(state.items[copier, :, None] == state.items[source])
    for values in (state.points, state.variant):
        values[copier, own] = values[source, theirs]
    state.times[copier, own] = state.times[source, theirs] + lag
    return len(own)


def sheet_of(state, timed=True):
    is_right, items = state.points == state.bank.max_points[state.items], state.items
    letters = np.array(list("ABCD"))[(items + ~is_right * (1 + state.variant % 3)) % 4]
    typed = (items * 1000 + state.points * 100 + ~is_right * state.variant).astype(str)
    responses = np.select([state.is_choice, state.is_essay], [letters, state.points.astype(str)], typed)
    cells = {"response": responses, "session_id": state.sessions.astype(str)}
    return bank_sheet(state, state.bank, **cells, **({"answered_at": state.times} if timed else {}))


def analysed(sheet, settings=SETTINGS, **further):
    models = fit_models(sheet, settings)
    scored = score_bundle(sheet, models, settings) | further
    found = judge_test({name: [rows] for name, rows in scored.items()}, reasons_for(models), settings)
    found["copying_pairs"] = COPYING_PAIRS.conform(found["copying_pairs"]).to_pandas()
    return found, Work(sheet, settings, models), total_counts(scored[PAIR_COUNTS])


def as_pairs(rows):
    return {tuple(sorted(map(int, pair))) for pair in zip(rows.copier_id, rows.source_id, strict=True)}


def flagged(found):
    return as_pairs(found["copying_pairs"].query("flagged == True"))


def nearest_in_room(state, room):
    """The two who have the most items in common."""
    rows = np.flatnonzero(state.room == room)
    common = np.triu((state.items[rows, None, :, None] == state.items[rows, None, :]).sum(axis=(2, 3)), 1)
    return tuple(rows[list(np.unravel_index(common.argmax(), common.shape))].tolist())


def test_copiers_on_a_bank_are_flagged_unless_they_sat_apart_or_their_session_is():
    state = sat(1)
    pairs = [nearest_in_room(state, room) for room in range(9)]
    for pair in pairs:
        copy(state, *pair)
    state.times[pairs[0][0]] += DAY
    state.sessions[pairs[1][0]] = 1000
    sessions = pd.DataFrame({"school_id": "00000", "session_id": ["2", "3"], "flagged": [True, False]})
    found, work, counts = analysed(sheet_of(state), judged_sessions=sessions)
    assert flagged(found) == set(pairs[3:])
    rows = found["copying_pairs"]
    assert not as_pairs(rows) & set(pairs[:2])
    assert as_pairs(rows[(rows.note == SESSION_NOTE) & rows.flagged.isna()]) >= {pairs[2]}
    assert found["copying_rooms"].pairs_flagged.isna().tolist() == (np.arange(80) == 2).tolist()

    own = rows[rows.flagged.eq(True)].head(2)
    copier, source = pairs[3]
    common = np.isin(state.items[copier], state.items[source]) & ~state.is_essay[copier]
    wrong = common & (state.points < state.bank.max_points[state.items])[copier]
    assert own.note.tolist() == [NO_INDICES] * 2 and own[["s2_p", "omega", "gbt_p"]].isna().all(axis=None)
    assert own.items_compared.tolist() == own.matches.tolist() == [common.sum()] * 2
    assert own.wrong_matches.iloc[0] == wrong.sum() > own.expected_wrong_matches.iloc[0]
    assert own.typed_matches.iloc[0] == (wrong & ~state.is_choice[copier]).sum()
    named = named_pair(work, (f"{source:06}", f"{copier:06}"), counts)
    numbers = ["copy_score", "expected_matches", "p_value"]
    np.testing.assert_allclose(named[numbers], own[numbers][::-1], rtol=1e-4)


def test_misconceptions_rubric_scores_and_shared_clocks_are_not_copying():
    state = sat(2)
    is_misled = (state.room[:, None] < 8) & (state.rng.random(state.items.shape) < 0.7)
    state.variant[is_misled] = (5000 + state.room[:, None] + state.items)[is_misled]
    state.points[is_misled & ~state.is_choice] = 0
    state.times[state.room % 8 == 1] = NINE + 60 * np.arange(36)  # the proctor sets the pace
    state.times[state.room % 8 == 2] = NINE  # uploaded after an outage
    state.points[state.is_essay & (state.room[:, None] % 8 == 3)] = 0
    assert not flagged(analysed(sheet_of(state))[0])


def test_rare_wrong_numbers_give_away_a_pair_on_a_form_and_common_ones_or_a_habit_do_not():
    simulated = simulate_online(OnlineState(seed=1, schools=12, adaptive=False, items=60, times=False).honest())
    rows = simulated.responses
    typed = simulated.truth_items.query("type == 'typed'").item_id
    students = rows.groupby(["school_id", "classroom_id"]).student_id.unique()
    wrong = rows[rows.item_id.isin(typed) & (rows.points == 0)]
    commonest = wrong.groupby("item_id").response.agg(lambda responses: responses.mode()[0])
    planted = [lambda items: "9" + items.str[1:], lambda items: items.map(commonest), lambda items: "idk"]
    for room, responses in zip(students, planted, strict=False):
        cells = rows.student_id.isin(room[:2]) & rows.item_id.isin(typed)
        rows.loc[cells, "response"], rows.loc[cells, "points"] = responses(rows.item_id[cells]), 0
    (sheet,) = online_sheets(simulated).values()
    pairs = analysed(sheet)[0]["copying_pairs"].query("flagged == True")
    assert set(pairs.copier_id) == set(students.iloc[0][:2])
    assert pairs.typed_matches.min() >= len(typed) and pairs.s2_p.notna().all()
