import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from scoreaudit.errors import InputError
from scoreaudit.studies.research.formulas import parse_formula
from scoreaudit.studies.research.incentives import add_variables, default_formulas, incentives


@pytest.fixture(scope="module")
def rooms():
    rng, n = np.random.default_rng(0), 3000
    rooms = pd.DataFrame(
        {
            "school_id": [f"{school:03d}" for school in rng.integers(1, 41, n)],
            "year": rng.integers(2020, 2024, n),
            "grade": rng.integers(3, 6, n),
            "subject": rng.choice(["math", "reading"], n),
            "prior": rng.normal(size=n),
            "size": rng.integers(10, 40, n),
        }
    )
    rooms["policy"] = ((rooms.school_id < "020") & (rooms.year > 2021)) * 1.0
    return rooms.assign(flagged=(rng.random(n) < 0.1 + 0.1 * rooms.policy) * 1.0, twice=2 * rooms.prior + 1, one=1)


def fit(rooms, text):
    return incentives(rooms, ["flagged"], [parse_formula(text)]).set_index("term")


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("flag ~ policy*prior + subject + log(size) + I(size ^ 2)", "policy*prior + subject + log(size) + I(size**2)"),
        ("policy + C(grade):prior | year^subject", "policy + C(grade):prior + C(year):C(subject)"),
        ("policy + (prior + size):subject | year + grade", "policy + (prior + size):subject + C(year) + C(grade)"),
    ],
)
def test_results_are_those_of_statsmodels_with_dummies(rooms, ours, theirs):
    clusters = {"groups": rooms.school_id.astype(int)}
    model = smf.ols(f"flagged ~ {theirs.replace('log', 'np.log')}", rooms)
    expected, found = model.fit(cov_type="cluster", cov_kwds=clusters, use_t=True), fit(rooms, ours)
    names = [name.replace("log", "np.log").replace("**", " ** ") for name in found.index]
    np.testing.assert_allclose(found.estimate, expected.params[names], rtol=1e-6)
    np.testing.assert_allclose(found[["ci_low", "ci_high"]], expected.conf_int().loc[names], rtol=1e-6)
    np.testing.assert_allclose(found.p_value, expected.pvalues[names], rtol=1e-5)
    np.testing.assert_allclose(found.r_squared, expected.rsquared)


def test_school_by_year_effects_absorb_a_policy_and_leave_its_interaction(rooms):
    found = fit(rooms, "policy * prior | school_id^year + grade")
    expected = smf.ols("flagged ~ prior + policy:prior + C(school_id):C(year) + C(grade)", rooms).fit()
    assert found.note["policy"] == "left out: it is collinear with the fixed effects school_id^year + grade"
    np.testing.assert_allclose(found.estimate[1:], expected.params[["prior", "policy:prior"]], rtol=1e-6)


def test_collinear_and_constant_variables_are_named(rooms):
    notes = fit(rooms, "policy + prior + twice + one").note.dropna().to_dict()
    assert notes == {"twice": "left out: it is collinear with prior", "one": "left out: it is the same in every room"}


def test_rooms_that_lack_a_value_are_counted(rooms):
    found = fit(rooms.assign(prior=rooms.prior.mask(rooms.index < 100)), "prior")
    assert found.loc["prior", ["n_rooms", "n_left_out"]].tolist() == [2900, 100]


def test_no_flags_and_one_school_give_notes(rooms):
    assert "same in every room" in fit(rooms.assign(flagged=0.0), "prior").note["prior"]
    assert "more than one" in fit(rooms[rooms.school_id == "001"], "prior").note["prior"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("polcy", "'polcy' .the nearest is 'policy'"),
        ("prior | district", "'district'"),
        ("log(prior)", "'prior' is zero or less"),
        ("I(subject**2)", "'subject' holds text"),
        ("C(school_id):C(year)", "more than 100 coefficients"),
        ("prior ~ policy", "cannot be the outcome"),
        *[(text, "cannot read") for text in ["", "prior +", "(prior", "prior size", "prior | a + 1"]],
        *[
            (text, "cannot read")
            for text in ["print(prior)", "np.log(size)", "I(print('a'))", "prior[0]", "C(C(size))"]
        ],
    ],
)
def test_a_bad_formula_is_explained_and_never_run(rooms, text, message):
    with pytest.raises(InputError, match=message):
        fit(rooms, text)


def test_variables_join_on_the_ids_they_have_even_after_a_spreadsheet_dropped_zeros(rooms):
    variables = pd.DataFrame({"school_id": ["1", "002", "002"], "urban": [1.0, 0.0, 0.0]})
    urban = add_variables(rooms, variables, "f.csv").groupby("school_id").urban.mean().dropna()
    assert urban.to_dict() == {"001": 1.0, "002": 0.0}


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"school_id": ["001", "001"], "urban": [0, 1]}, "line 1: an earlier line"),
        ({"school_id": ["001", None], "urban": [0, 1]}, "line 1: one of school_id is empty"),
        ({"school_id": ["x"], "urban": [0]}, "no line matches"),
        ({"school_id": ["001"], "prior": [0]}, "already a variable 'prior'"),
        ({"urban": [0]}, "one or more of"),
    ],
)
def test_a_bad_variables_file_is_explained(rooms, columns, message):
    with pytest.raises(InputError, match=message):
        add_variables(rooms, pd.DataFrame(columns), "f.csv")


def test_default_models_pass_over_names_and_empty_columns(rooms):
    rooms = rooms.assign(prior_achievement=rooms.prior, name="School " + rooms.school_id, notes=np.nan)
    last = default_formulas(rooms, ["name", "policy", "notes"])[-1]
    assert ("policy", "prior_achievement") in last.terms and not {"name", "notes"} & set(last.variables)
