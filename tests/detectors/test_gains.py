import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from tests.analysing import analyse
from tests.real_panels import star

from scoreaudit.detectors.pooled.participation import participation, school_years
from scoreaudit.errors import InputError
from scoreaudit.settings import Settings, load_settings
from scoreaudit.stats.groups.gains import fit_score_prediction

TEACHER_SD, NOISE_SD = 10, 25


def panel(seed=0, rooms=400):
    """One cohort in grades 3 to 5, with scores only. Rooms 0 to 2 make school 0."""
    rng = np.random.default_rng(seed)
    room = np.repeat(np.arange(rooms), rng.integers(6, 40, rooms))
    ability = rng.normal(500, 45, len(room)) + rng.normal(0, 20, rooms)[room]
    teaching = rng.normal(0, TEACHER_SD, rooms)[room] * (room > 2)
    ids = {"student_id": np.arange(len(room)), "school_id": room // 3, "classroom_id": room}
    students = pd.DataFrame(ids).astype(str).assign(subject="math")
    scores = (ability + part * teaching + rng.normal(0, NOISE_SD, len(room)) for part in (0, 1, 0.5))
    years = [students.assign(year=2022 + n, grade=3 + n, scale_score=each.round()) for n, each in enumerate(scores)]
    return pd.concat(years, ignore_index=True)


def gains(rows, **settings):
    return analyse(rows, None, Settings(scores="reported", gains=settings), tests=lambda test: test.grade == 4)


def test_prediction_is_least_squares():
    rng, room = np.random.default_rng(0), np.arange(600) // 20
    earlier = rng.normal(300, 40, (600, 2)).clip(200, 400)
    scores, means = earlier @ [0.6, 0.2] + rng.normal(size=600), pd.DataFrame(earlier).groupby(room).transform("mean")
    design = sm.add_constant(np.column_stack([earlier, (earlier[:, :1] / 300) ** [2, 3], means]))
    predicted = fit_score_prediction(scores, earlier, room).predict(earlier, room)
    assert predicted == pytest.approx(sm.OLS(scores, design).fit().fittedvalues)


def test_standard_error_knows_size_and_teachers():
    rooms = gains(panel())["gain_rooms"]
    student_variance = NOISE_SD**2 * (1 + 45**2 / (45**2 + NOISE_SD**2))
    expected = np.sqrt(TEACHER_SD**2 + student_variance / rooms.n_students)
    assert rooms.standard_error.to_numpy() == pytest.approx(expected, rel=0.15)
    assert 0.05 < (rooms.p_value < 0.1).mean() < 0.13


def test_a_gain_flags_nothing_and_only_one_that_fades_falls_back():
    rows = panel()
    rows.loc[(rows.classroom_id == "0") & (rows.grade == 4), "scale_score"] += 90
    rows.loc[(rows.classroom_id == "1") & (rows.grade >= 4), "scale_score"] += 90
    tables = gains(rows)
    rooms = tables["gain_rooms"].set_index("classroom_id")
    assert rooms.p_value[["0", "1"]].max() < 0.001
    assert rooms.fall_back_p["0"] < 0.01 < 0.5 < rooms.fall_back_p["1"]
    assert tables["gain_schools"].set_index("school_id").p_value.idxmin() == "0"
    assert set(tables["classroom_findings"].status) == {"not_analysed"}


def test_bunching_above_the_most_specific_cut():
    rows = panel()
    just_short = rows.school_id.isin(["0", "1"]) & (rows.grade == 4) & rows.scale_score.between(480, 499)
    rows.loc[just_short, "scale_score"] = 500
    schools = gains(rows, cut_scores={"math": 400, "Math:04": 500})["gain_schools"].set_index("school_id")
    assert set(schools.bunching_p.nsmallest(2).index) == {"0", "1"}
    assert (schools.n_just_above == schools.n_near_cut)[["0", "1"]].all()
    assert gains(rows)["gain_schools"].n_near_cut.isna().all()


def test_a_misnamed_cut_is_refused():
    with pytest.raises(InputError, match="subject:grade"):
        load_settings(None, ["gains.cut_scores.math:fourth=500"])


def test_the_first_year_is_not_analysed():
    coverage = analyse(panel(rooms=30).query("grade == 3"), None)["coverage"].set_index("detector")
    assert "year before" in coverage.reason["gains"]


def test_real_classes_are_rarely_unusual(shared):
    p_values = analyse(star(shared), None, Settings(detectors="gains"))["gain_rooms"].p_value.dropna()
    assert len(p_values) > 1900
    assert 0.002 < (p_values < 0.01).mean() <= 0.02


def test_participation_sees_students_unscored_or_left_out():
    rng = np.random.default_rng(0)
    rooms = pd.MultiIndex.from_product(
        [[2023, 2024], [3, 4], range(60)], names=["year", "grade", "school_id"]
    ).to_frame()
    rooms["n_students"] = 100 + rng.integers(-5, 6, len(rooms))
    rooms["n_scored"] = rng.binomial(rooms.n_students, 0.97)
    rooms.loc[(2024, 4, 0), "n_scored"] -= 30
    rooms.loc[(2024, 4, 1), ["n_students", "n_scored"]] -= 30
    schools = school_years(rooms.reset_index(drop=True).assign(subject="math"))
    rows = pd.concat(participation(test, 5) for _, test in schools.groupby(["year", "grade"]))
    assert set(rows.year) == {2024}
    assert rows.loc[rows.unscored_p < 0.005, ["grade", "school_id"]].values.tolist() == [[4, 0]]
    assert rows.loc[rows.cohort_p < 0.005, ["grade", "school_id"]].values.tolist() == [[4, 0], [4, 1]]
