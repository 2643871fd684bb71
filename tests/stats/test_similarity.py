from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from tests.stats.made_up_answers import by_item, draw, pairs_in_rooms, reference, reference_pairs, with_copier

from scoreaudit.stats.answers import BLANK, Answers
from scoreaudit.stats.copying.similarity import chances_by_place, log_conditional_gbt, log_gbt, log_m4, omega
from scoreaudit.stats.irt import fit_binary
from scoreaudit.stats.irt.options import fit_distractors
from scoreaudit.stats.irt.posterior import posterior, scored
from scoreaudit.stats.tails import log_poisson_binomial_tail, log_trinomial_tail

EXACT_TAILS = log_conditional_gbt, log_gbt, log_m4


@pytest.mark.parametrize(
    ("prefix", "kind"), [("sat12cc", "nominal"), ("sim", "nominal"), ("sat12na", "nominal"), ("sat12cc", "binary")]
)
def test_agrees_with_copydetect_and_aberrance(shared, prefix, kind):
    answers, copydetect, copiers, sources = reference_pairs(shared, prefix, f"copydetect_{kind}")
    aberrance = reference(shared, f"{prefix}_aberrance_{kind}").rename(columns=lambda name: name[:-2])
    model = "nrm" if kind == "nominal" else "2pl"
    items, ability = reference(shared, f"{prefix}_{model}_items"), reference(shared, f"{prefix}_{model}_theta").theta
    ability = ability.to_numpy()[:, None, None]
    if kind == "nominal":
        slope, intercept = (items.filter(like=name).to_numpy() for name in ("slope", "intercept"))
        chances = softmax(ability * slope + intercept, axis=2)
    else:
        answers = scored(answers)
        chances = expit(items[["a"]].to_numpy() * (ability - items[["b"]].to_numpy()) * [-1, 1])
    # With an omission aberrance gives nothing, and CopyDetect counts an item on which no match was possible.
    whole = aberrance.ac_OMG.notna().to_numpy()
    assert whole.sum() >= 60
    aberrance, copydetect, pairs = (
        aberrance[whole],
        copydetect[whole],
        (answers, chances, copiers[whole], sources[whole]),
    )

    found = omega(*pairs)
    assert_array_equal(found.matches, copydetect.matches)
    assert_allclose(found.expected, copydetect.omega_expected, atol=1e-11)
    assert_allclose(found.z, aberrance.ac_OMG, atol=1e-11)
    assert_allclose(np.exp(found.log_p), copydetect.omega_p, atol=1e-12)
    assert_allclose(np.exp(log_conditional_gbt(*pairs)), aberrance.ac_GBT, rtol=1e-9)
    assert_allclose(np.exp(log_gbt(*pairs)), aberrance.as_GBT, rtol=1e-9)
    assert_allclose(np.exp(log_m4(*pairs)), aberrance.as_M4, rtol=1e-9)


def test_pairs_are_compared_on_the_items_that_both_answered_whatever_their_forms():
    drawn = draw(0, 12, places=14, options=6, forms=3, items=20, untidy=True)
    answers, chances = drawn.answers, drawn.chances
    copiers, sources = np.random.default_rng(0).permutation(np.transpose(pairs_in_rooms(12, 12))).T
    found = omega(answers, chances, copiers, sources)
    tails = np.transpose([tail(answers, chances, copiers, sources) for tail in EXACT_TAILS])
    for pair, (copier, source) in enumerate(zip(copiers, sources, strict=True)):
        mine, theirs = by_item(answers, copier), by_item(answers, source)
        items = sorted(mine.keys() & theirs.keys())
        (here, chose), (there, given) = (np.array([cells[item] for item in items]).T for cells in (mine, theirs))
        match, is_key = chose == given, answers.key[items, given]
        chance, both = chances[copier, here, given], chances[copier, here] * chances[source, there]
        right, wrong = ((both * side).sum(axis=1)[None] for side in (answers.key[items], ~answers.key[items]))
        assert (found.compared[pair], found.matches[pair]) == (len(items), match.sum())
        assert_allclose(found.z[pair], (match - chance).sum() / np.sqrt(chance @ (1 - chance)))
        expected = [
            log_poisson_binomial_tail(chance[None], match.sum(keepdims=True)),
            log_poisson_binomial_tail(right + wrong, match.sum(keepdims=True)),
            log_trinomial_tail(right, wrong, (match & is_key).sum(keepdims=True), (match & ~is_key).sum(keepdims=True)),
        ]
        assert_allclose(tails[pair], np.ravel(expected), atol=1e-11)


def test_honest_pairs_keep_the_level_and_a_copier_stands_out_under_a_fitted_model():
    drawn = draw(1, 1500)
    # The source is the second weakest in the room, as shared right answers say little.
    answers = with_copier(drawn.answers.take(np.r_[drawn.ability[:10].argsort(), 10:1500]), 0, 1, slice(0, 36))
    binary = fit_binary(answers)
    curves = partial(fit_distractors(answers, binary).chances, binary)
    chances = chances_by_place(answers, posterior(scored(answers), binary.log_chances()).mean, curves)
    pairs = answers, chances, *pairs_in_rooms(1500, 10)
    for logs in omega(*pairs).log_p, *(tail(*pairs) for tail in EXACT_TAILS):
        assert 0.001 < np.mean(logs < np.log(0.01)) < 0.013
        assert logs[0] < np.log(1e-4)


def test_blanks_and_options_not_offered_never_match():
    answers = Answers.from_options(np.array([[BLANK, 2, 0], [BLANK, 2, BLANK]]), np.zeros(3, int))
    pair = replace(answers, option_counts=np.array([3, 2, 3])), np.full((2, 3, 3), 1 / 3), np.array([0]), np.array([1])
    found = omega(*pair)
    assert (found.compared[0], found.matches[0]) == (0, 0)
    assert np.isnan([found.z, found.log_p, *(tail(*pair) for tail in EXACT_TAILS)]).all()


@pytest.mark.parametrize("index", [lambda *pairs: omega(*pairs).z, *EXACT_TAILS])
def test_no_pairs_and_bad_arguments(index):
    drawn, none = draw(2, 3, places=5), np.empty(0, int)
    assert index(drawn.answers, drawn.chances, none, none).shape == (0,)
    with pytest.raises(ValueError, match="row numbers"):
        index(drawn.answers, drawn.chances, np.array([0]), np.array([3]))
    with pytest.raises(ValueError, match="students, places, options"):
        index(drawn.answers, drawn.chances[:2], np.array([0]), np.array([1]))
