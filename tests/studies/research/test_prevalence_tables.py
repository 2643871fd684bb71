import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from tests.pooling import prevalence, prevalence_curve

from scoreaudit.detectors.pooled.topics import topic_checks
from scoreaudit.settings import Settings
from scoreaudit.warehouse.tables.research import PREVALENCE, PREVALENCE_CURVE


def some_rooms(seed, n=8000):
    """One school in ten cheats, in 40% of its rooms' tests."""
    rng, number = np.random.default_rng(seed), np.arange(n)
    cheats = (rng.random(n)[number // 40] < 0.1) & (rng.random(n) < 0.4)
    answers, score, p_value = np.where(cheats, 0.02, 1) * rng.random((3, n))
    return pd.DataFrame(
        {
            "year": 2022 + number // 2 % 2,
            "grade": 4,
            "subject": np.array(["math", "reading"])[number % 2],
            "district_id": np.where(number < 80, "small", "large"),
            "school_id": (number // 40).astype(str),
            "classroom_id": (number // 4 % 10).astype(str),
            "answers_rank": 1 - answers,
            "score_rank": 1 - score,
            "p_value": np.where(cheats, 1e-9, p_value),
            "mode": "full",
        }
    )


def test_there_is_one_row_per_method_scope_and_cutoffs_in_any_row_order():
    rooms = some_rooms(0)
    rows = prevalence(rooms, Settings())
    assert not rows.duplicated(["method", "scope", "answers_cutoff", "score_cutoff"]).any()
    assert rows.query("scope == 'any_subject'").method.value_counts().to_dict() == {"paper": 9, "mixture": 1}
    pd.testing.assert_frame_equal(rows, prevalence(rooms.sample(frac=1, random_state=0), Settings()))
    assert set(rows.query("level == 'small' and estimate == estimate").note) == {
        "no interval from fewer than 10 schools"
    }


def test_a_breakdown_is_the_estimate_from_its_own_rooms():
    rooms = some_rooms(1)
    part = prevalence(rooms, Settings()).query("scope == 'per_test:year=2023'")
    alone = prevalence(rooms[rooms.year == 2023], Settings()).query("scope == 'per_test'")
    np.testing.assert_allclose(*(rows[["estimate", "ci_low", "ci_high", "n_rooms"]] for rows in (part, alone)))


def test_intervals_are_as_wide_as_the_spread_between_states_where_cheating_clusters_in_schools():
    rows = pd.concat(prevalence(some_rooms(seed).assign(mode="same_year"), Settings()) for seed in range(40))
    rows = rows.query("method == 'mixture' and scope == 'per_test'")
    assert ((rows.ci_low < 0.04) & (rows.ci_high > 0.04)).mean() >= 0.85
    assert (rows.ci_high - rows.ci_low).mean() == pytest.approx(2 * 1.96 * rows.estimate.std(), rel=0.3)


@pytest.mark.parametrize("n", [0, 1, 3, 30])
def test_few_rooms_give_notes_and_no_error(n):
    rows = PREVALENCE.conform(prevalence(some_rooms(2, n), Settings())).to_pandas()
    assert rows.ci_low.isna().all() and rows.note.notna().all()
    assert PREVALENCE_CURVE.conform(prevalence_curve(some_rooms(2, n))).to_pandas().probit.isna().all()


def test_the_probit_on_cells_is_the_probit_on_rooms():
    rooms = some_rooms(3)
    curve = prevalence_curve(rooms).query("score_cutoff == 0.95")
    fit = sm.Probit(rooms.score_rank > 0.95, np.vander(2 * rooms.answers_rank - 1, 8)).fit(disp=0)
    assert len(curve) == 200 and curve.n_rooms.sum() == len(rooms)
    np.testing.assert_allclose(curve.probit, fit.predict(np.vander(2 * curve.answers_rank - 1, 8)), atol=0.01)


def test_the_topic_check_tells_one_topic_from_many():
    test = {"year": 2023, "grade": 4, "subject": "math"}
    items = pd.DataFrame({**test, "item_id": list("abcdefghijkl"), "topic": list("xxxxyyyyzzzz"), "status": "scored"})
    suspect = [list("abcd"), list("abei"), ["a"], None]
    rooms = pd.DataFrame({**test, "school_id": "1", "classroom_id": list("1234"), "suspect_items": suspect})
    checks = topic_checks(rooms, pd.concat([items, items])).set_index("classroom_id")
    assert checks.shares_topic.to_dict() == {"1": True, "2": False}
    assert checks.p_value["1"] == pytest.approx(3 / 495)
    assert checks.loc["2", ["same_topic_pairs", "expected_pairs"]].tolist() == pytest.approx([1 / 6, 3 / 11])


def test_a_state_with_no_unusual_room_still_has_an_interval():
    rows = prevalence(some_rooms(4).assign(p_value=0.5), Settings()).query(
        "method == 'mixture' and scope == 'per_test'"
    )
    assert rows[["estimate", "ci_low", "ci_high"]].values.tolist() == [[0, 0, 3 / 8000]]
