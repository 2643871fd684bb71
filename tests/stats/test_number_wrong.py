from dataclasses import asdict

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from tests.stats.made_up_answers import by_item, draw, pairs_in_rooms, reference_pairs, with_copier

from scoreaudit.stats.answers import Answers
from scoreaudit.stats.copying.number_wrong import number_wrong_indices
from scoreaudit.stats.copying.number_wrong_groups import fit_groups
from scoreaudit.stats.irt.posterior import scored

INDICES = "s2", "s1", "k", "k1", "k2"


def indices(answers, copiers, sources, **choices):
    return number_wrong_indices(fit_groups(answers), answers, np.array(copiers), np.array(sources), **choices)


def logs(found):
    return np.array([getattr(found, f"log_{name}") for name in INDICES])


@pytest.mark.parametrize(
    ("prefix", "kind"), [("sat12cc", "nominal"), ("sim", "nominal"), ("sat12na", "nominal"), ("sat12cc", "binary")]
)
def test_agrees_with_copydetect(shared, prefix, kind):
    answers, expected, copiers, sources = reference_pairs(shared, prefix, f"copydetect_{kind}")
    answers, guessing = (scored(answers), 0.2) if kind == "binary" else (answers, None)
    found = indices(answers, copiers, sources, reading="copydetect", guessing=guessing)
    assert_array_equal(found.copier_wrong, expected.wrong_copier)
    assert_array_equal(found.source_wrong, expected.wrong_source)
    assert_allclose(found.expected_wrong_matches, expected.S1_mean, atol=1e-6)
    # In S2 CopyDetect drops people who left blanks; here a blank only fails to match.
    for name in INDICES[prefix == "sat12na" :]:
        assert_allclose(np.exp(getattr(found, f"log_{name}")), expected[f"{name.upper()}_p"], atol=1e-8, rtol=0)


@pytest.mark.parametrize("reading", ["text", "copydetect"])
def test_both_readings_of_s2_agree_with_the_reference(shared, reading):
    answers, expected, copiers, sources = reference_pairs(shared, "sat12cc", "s2_variants")
    found = indices(answers, copiers, sources, reading=reading)
    defined = (found.source_wrong > 0) | (reading == "text")  # as in CopyDetect itself
    assert_allclose(np.exp(found.log_s2), expected[f"{reading}_p"].where(defined), rtol=1e-7)


def test_tails_that_copydetect_loses_by_subtracting_from_1_are_kept():
    drawn = draw(0, 1000, places=170)
    source = drawn.ability.argsort()[300]
    found = indices(with_copier(drawn.answers, 0, source, slice(None)), [0], [source])
    assert (np.isfinite(logs(found)) & (logs(found) < np.log(1e-17))).all()
    assert_allclose(found.log_s1, stats.poisson.logpmf(found.source_wrong, found.expected_wrong_matches))


def by_the_formulas(answers, copier, source):
    """The five p-values, student by student, with S2 as the article's text has it."""
    form = answers.form[copier]
    items, people = answers.form_items[form, : answers.form_lengths[form]], np.flatnonzero(answers.form == form)
    options, theirs = answers.options[people, : len(items)], by_item(answers, source)
    given = np.array([theirs.get(item, (0, -1))[1] for item in items])
    same, is_key = (options == given) & (given >= 0), answers.key[items, given]
    wrong = ((options >= 0) & ~answers.right[people, : len(items)]).sum(axis=1)
    matches, trials, me = (
        (same & ~is_key).sum(axis=1),
        ((given >= 0) & ~is_key).sum(),
        np.flatnonzero(people == copier)[0],
    )
    if trials == 0:
        return np.full(5, np.nan)
    guess, counts, numbers = 1 / answers.option_counts[items], matches.copy(), np.unique(wrong[people != source])
    groups = [(wrong == number) & (people != source) for number in numbers]
    for group in groups:
        weights = (np.e * (1 + guess) / (1 - guess)) ** (-same[group].mean(axis=0) * (1 + guess) / guess)
        counts[group] += np.floor((same & is_key)[group] @ weights + 0.5).astype(int)

    def poisson(values, most, cap):
        fit = sm.GLM([values[group].mean() for group in groups], sm.add_constant(numbers), sm.families.Poisson()).fit()
        return stats.poisson.pmf(np.arange(values[me], most + 1), min(fit.predict([1, wrong[me]])[0], cap)).sum()

    shares = [matches[group].mean() / trials for group in groups]
    fitted = [np.polyval(np.polyfit(numbers, shares, degree), wrong[me]) for degree in (1, 2)]
    chances = [
        matches[wrong == wrong[me]].mean() / trials,
        *(0.999 if p >= 1 else 0.001 if p <= 0 else p for p in fitted),
    ]
    binomials = stats.binom.sf(matches[me] - 1, trials, chances)
    return [poisson(counts, len(items), np.inf), poisson(matches, trials, trials), *binomials]


def test_forms_blanks_and_second_keys_agree_with_the_formulas():
    answers = draw(1, 400, places=24, options=6, forms=3, items=30, untidy=True).answers
    copiers, sources = pairs_in_rooms(8, 8)
    found = number_wrong_indices(fit_groups(answers), answers.take(slice(0, 8)), copiers, sources)
    expected = [by_the_formulas(answers, *pair) for pair in zip(copiers, sources, strict=True)]
    assert 0 < np.mean(answers.form[copiers] == answers.form[sources]) < 1
    assert_allclose(np.exp(logs(found)).T, expected, rtol=1e-6)


def test_a_sample_of_each_large_group_keeps_s2_within_two_percent():
    answers = draw(2, 60_000, places=24).answers
    for copier in range(0, 100, 2):
        answers = with_copier(answers, copier, copier + 1, slice(0, copier // 4))
    sampled, whole = fit_groups(answers), fit_groups(answers, most_patterns=len(answers))
    assert len(sampled.patterns) < 0.8 * len(whole.patterns)
    pairs = answers.take(slice(0, 100)), *pairs_in_rooms(100, 10)
    gaps = number_wrong_indices(sampled, *pairs).log_s2 - number_wrong_indices(whole, *pairs).log_s2
    assert 0 < np.nanmax(np.abs(gaps)) < np.log(1.02)


def test_groups_do_not_depend_on_row_order():
    answers = draw(3, 12_000, places=20, forms=2, untidy=True).answers
    shuffled = answers.take(np.random.default_rng(0).permutation(12_000))
    np.testing.assert_equal(asdict(fit_groups(answers, 20)), asdict(fit_groups(shuffled, 20)))


@pytest.mark.parametrize("reading", ["text", "copydetect"])
@pytest.mark.parametrize(
    ("strings", "defined"),
    [
        (["ABBA", "....", "BBBA", "BAAA"], []),
        (["ABBA", "ABBA"], ["k"]),  # one group
        (["ABBA", "ABBA", "BAAA"], ["s2", "s1", "k", "k1"]),  # two groups, and matches in only one
        (["....", "ABBA", "CAAA", "CCCA"], INDICES),  # no matches at all
    ],
)
def test_what_cannot_be_computed_is_nan(strings, defined, reading):
    found = logs(indices(Answers.from_strings(strings, "AAAA"), [0], [1], reading=reading))[:, 0]
    assert_array_equal(np.isfinite(found), np.isin(INDICES, defined))
    assert (found[np.isfinite(found)] > np.log(0.2)).all()


def test_only_the_articles_s2_is_defined_for_a_source_with_nothing_wrong():
    answers = Answers.from_strings(["ABBA", "AAAA", "BBBA", "BAAA"], "AAAA")
    assert np.isfinite(logs(indices(answers, [0], [1]))).ravel().tolist() == [True, False, False, False, False]
    assert np.isnan(logs(indices(answers, [0], [1], reading="copydetect"))).all()


@pytest.mark.filterwarnings("error")
def test_tiny_honest_tests_never_give_an_extreme_p_value():
    for seed in range(200):
        rng = np.random.default_rng(seed)
        students, places, options, forms = (int(rng.integers(*span)) for span in [(2, 30), (3, 12), (2, 7), (1, 4)])
        answers = draw(seed, students, places, options, forms, places + 3, untidy=True).answers
        assert not (logs(indices(answers, *pairs_in_rooms(students, students))) < np.log(1e-7)).any()


def test_no_pairs_and_strangers():
    answers = Answers.from_strings(["ABBA", "ABBB", "BAAA"], "AAAA")
    assert indices(answers, [], []).log_s2.shape == (0,)
    with pytest.raises(ValueError, match="not fitted on these answers"):
        number_wrong_indices(fit_groups(answers.take(slice(0, 2))), answers, np.array([2]), np.array([0]))
