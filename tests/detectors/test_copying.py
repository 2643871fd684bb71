import numpy as np
import pandas as pd
import pytest
from tests.analysing import analyse
from tests.in_memory import unlinked_sheets

from scoreaudit.detectors.base import Work
from scoreaudit.detectors.copying import score_pairs
from scoreaudit.settings import load_settings
from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.state import State
from scoreaudit.warehouse.schema import ROOM

ONE_YEAR = {"years": 1, "grades": (4,), "subjects": ("math",)}


def tables(responses, keys, *overrides):
    return analyse(responses, keys, load_settings(overrides=["detectors=tampering,copying", *overrides]))


def unordered(pairs):
    return set(map(frozenset, zip(pairs.copier_id, pairs.source_id, strict=True)))


@pytest.fixture(scope="module")
def honest():
    return simulate_state(State(seed=31, schools=40, **ONE_YEAR).honest())


def test_flagged_pairs_are_copiers_and_their_teachers_stay_clear():
    state = simulate_state(State(seed=32, schools=200, cheating_share=0, copier_share=0.02, **ONE_YEAR))
    found = tables(state.responses, state.keys)
    flagged = found["copying_pairs"].query("flagged == True")
    true_flags = unordered(flagged) & unordered(state.truth_copiers)
    assert len(true_flags) > 0.3 * len(state.truth_copiers)
    assert len(true_flags) > 0.93 * len(unordered(flagged))
    assert "flagged" not in set(found["classroom_findings"].status)
    assert "reversed" not in set(flagged.merge(state.truth_copiers, on=["copier_id", "source_id"]).direction)


@pytest.mark.parametrize("detectors", ["tampering,copying", "copying"])
def test_tampering_is_not_reported_as_copying(detectors):
    scenarios = ("slips_8_for_50", "block_6_for_100", "next_6_for_50")
    state = simulate_state(State(seed=33, schools=150, copier_share=0, scenarios=scenarios, **ONE_YEAR))
    found = tables(state.responses, state.keys, f"detectors={detectors}")
    assert len(found["copying_clusters"]) <= 1
    assert found["copying_rooms"].pairs_flagged.isna().sum() >= 0.9 * state.truth_rooms.cheating.sum()


def test_three_identical_sheets_are_one_cluster_and_no_case_against_the_room(honest):
    responses = honest.responses.copy()
    room = next(rows for _, rows in responses.groupby(ROOM) if len(rows) > 20)
    three = room[~room.answers.str.contains(".", regex=False)].sort_values("scale_score").index[6:9]
    responses.loc[three, "answers"] = responses.answers[three[0]]
    found = tables(responses, honest.keys)
    (cluster,) = found["copying_clusters"].itertuples()
    assert (list(cluster.students), cluster.n_pairs) == (sorted(responses.student_id[three]), 3)
    assert set(found["copying_pairs"].query("flagged == True").direction) == {"unclear"}
    assert "flagged" not in set(found["classroom_findings"].status)


@pytest.mark.parametrize("ending", ["." * 22, "C" * 22, "ABCD" * 5 + "AB"])
def test_a_shared_habit_at_the_end_is_not_copying(honest, ending):
    responses = honest.responses.copy()
    responses.loc[responses.index[:2], "answers"] = responses.answers[:2].str[:22] + ending
    assert tables(responses, honest.keys)["copying_clusters"].empty


def test_a_pairs_counts_leave_out_what_its_score_does_and_the_published_indices_do_not(honest):
    responses = honest.responses.copy()
    own = responses.answers[~responses.answers.str.contains(".", regex=False)].iloc[0][:29]
    responses.loc[responses.index[:2], "answers"] = own + "ABCD" * 3 + "ABC"
    settings = load_settings(overrides=["detectors=copying"])
    (sheet,) = unlinked_sheets(responses, honest.keys, settings).values()
    pairs = score_pairs(Work(sheet, settings))["copying_pairs"].set_index(["copier_id", "source_id"])
    pair = pairs.loc[tuple(responses.student_id[:2])]
    assert set(pair.left_out) >= set(range(30, 45))
    kept = [place for place in range(44) if place + 1 not in pair.left_out]
    assert pair.matches == pair.items_compared == len(kept) > 25
    assert pair.wrong_matches == sum(own[place] != honest.keys.key[0][place] for place in kept)
    assert 0 < pair.expected_wrong_matches < pair.expected_matches < len(kept)
    assert pair.omega > (len(kept) - pair.expected_matches) / np.sqrt(len(kept) / 4) + 1


@pytest.mark.parametrize(("within", "unit"), [("room", ROOM), ("school", ["school_id"])])
def test_keeping_all_stores_every_ordered_pair_and_changes_no_result(honest, within, unit):
    responses = honest.responses[:700]
    sizes = responses.groupby(unit).size()
    every = tables(responses, honest.keys, "copying.keep=all", f"copying.within={within}")
    pairs = every["copying_pairs"].set_index(["copier_id", "source_id"])
    assert len(pairs) == (sizes * (sizes - 1)).sum() == every["copying_rooms"].pairs_tested.sum()
    assert pairs.index.is_unique
    assert pairs.filter(regex="_p$|p_value").stack().between(0, 1).all()
    few = tables(responses, honest.keys, f"copying.within={within}")["copying_pairs"].set_index(
        ["copier_id", "source_id"]
    )
    assert 50 <= len(few) < len(pairs) / 100
    pd.testing.assert_frame_equal(few.drop(columns="q_value"), pairs.loc[few.index].drop(columns="q_value"))


def test_too_few_pairs_are_shown_but_not_judged(honest):
    found = tables(honest.responses[:40], honest.keys)
    assert len(found["copying_pairs"])
    assert found["copying_pairs"].flagged.isna().all()
    assert not found["coverage"].set_index("detector").analysed["copying"]


@pytest.mark.parametrize("reading", ["text", "copydetect"])
def test_stored_indices_are_the_reference_values(shared, reading):
    folder = shared / "reference"
    rows = pd.read_csv(folder / "sat12_responses.csv", index_col="person").dropna().drop(columns="i11").astype(int)
    key = pd.read_csv(folder / "sat12_key.csv").key.drop(10)
    expected = pd.read_csv(folder / "sat12cc_copydetect_nominal.csv")
    expected["s2"] = pd.read_csv(folder / "sat12cc_s2_variants.csv").text_p if reading == "text" else expected.S2_p
    named = rows.index.isin([*expected.copier[:60], *expected.source[:60]])
    test = {"year": 2003, "grade": 12, "subject": "science"}
    responses = pd.DataFrame(
        {**test, "student_id": rows.index.astype(str), "school_id": np.where(named, 0, rows.index).astype(str)}
    )
    responses["answers"] = ["".join(" ABCDE"[option] for option in row) for row in rows.to_numpy()]
    keys = pd.DataFrame([{**test, "key": "".join(" ABCDE"[option] for option in key)}])
    pairs = tables(responses, keys, "copying.keep=all", f"copying.s2_reading={reading}")["copying_pairs"]
    both = expected.merge(
        pairs.assign(copier=pairs.copier_id.astype(int), source=pairs.source_id.astype(int)), on=["copier", "source"]
    )
    assert len(both) >= 60
    for ours, theirs in {"s2_p": "s2", "s1_p": "S1_p", "k_p": "K_p", "k1_p": "K1_p", "k2_p": "K2_p"}.items():
        np.testing.assert_allclose(both[ours], both[theirs], atol=1e-6, err_msg=ours)
