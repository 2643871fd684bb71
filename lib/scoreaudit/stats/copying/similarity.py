"""Copying indices that rest on an item response model: omega, the generalised binomial tests and M4.

Each takes the students' answers, their `chances` (students, places, options) of every option on their own form, and
pairs as two arrays of row numbers. A pair is compared on the items to which both gave one option, whatever their
forms; with no such item its indices are NaN. Tails are natural logarithms.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from scoreaudit.stats.answers import Answers
from scoreaudit.stats.arrays import Bools, Floats, Ints, chunks
from scoreaudit.stats.compiled import compiled
from scoreaudit.stats.tails import log_normal_tail, log_poisson_binomial_tail, log_trinomial_tail

_CHUNK_PAIRS = 1024
_CHUNK_STUDENTS = 250  # not a power of two, at which transposing thrashes the cache


def chances_by_place(answers: Answers, abilities: Floats, curves: Callable[[Floats, Ints], Floats]) -> Floats:
    """Each student's chance of each option on their own form. Returns (students, places, options).

    curves(abilities, items) is a nominal model's `chances`, `partial(distractors.chances, binary)`, or, for scored
    answers, a binary model's `option_chances`.
    """
    chances = np.zeros((*answers.options.shape, answers.n_options))
    for students, items, _ in answers.by_form():
        for chunk in chunks(len(students), _CHUNK_STUDENTS):
            chances[students[chunk], : len(items)] = curves(abilities[students[chunk]], items)
    return chances


@dataclass(frozen=True)
class Omega:
    """Each field is (pairs,)."""

    compared: Ints  # items that both answered
    matches: Ints
    expected: Floats  # matches, given the source's answers and the copier's ability
    z: Floats
    log_p: Floats


def omega(answers: Answers, chances: Floats, copiers: Ints, sources: Ints) -> Omega:
    """Matches with the source, standardised (Wollack 1997). Quickest when each copier's pairs are together."""
    answers, chances, copiers, sources = _checked(answers, chances, copiers, sources)
    test = answers.options, answers.form, answers.form_items, answers.form_lengths, answers.n_items
    (compared, matches), (expected, z) = _omega(*test, chances, copiers, sources)
    return Omega(compared, matches, expected, z, log_normal_tail(z))


def log_conditional_gbt(answers: Answers, chances: Floats, copiers: Ints, sources: Ints) -> Floats:
    """The exact tail that omega approximates: of the matches, taking the source's answers as given."""
    return _log_tails(*_checked(answers, chances, copiers, sources), True, _any_matches)


def log_gbt(answers: Answers, chances: Floats, copiers: Ints, sources: Ints) -> Floats:
    """The tail of the matches with both students' answers random (van der Linden & Sotaridona 2006). Symmetric."""
    return _symmetric_log_tails(*_checked(answers, chances, copiers, sources), _any_matches)


def log_m4(answers: Answers, chances: Floats, copiers: Ints, sources: Ints) -> Floats:
    """The joint tail of right and of wrong matches (Maynes 2014). Symmetric."""
    return _symmetric_log_tails(*_checked(answers, chances, copiers, sources), log_trinomial_tail)


Tail = Callable[[Floats, Floats, Ints, Ints], Floats]


def _any_matches(right: Floats, wrong: Floats, right_matches: Ints, wrong_matches: Ints) -> Floats:
    return log_poisson_binomial_tail(np.minimum(right + wrong, 1), right_matches + wrong_matches)


def checked_pairs(answers: Answers, copiers: Ints, sources: Ints) -> tuple[Ints, Ints]:
    """Compiled code does not check its indices, so they are checked here."""
    copiers, sources = np.ascontiguousarray(copiers, np.int64), np.ascontiguousarray(sources, np.int64)
    if copiers.shape != sources.shape or copiers.ndim != 1:
        raise ValueError("Copiers and sources must be two arrays of one length.")
    if any(len(rows) and not 0 <= rows.min() <= rows.max() < len(answers) for rows in (copiers, sources)):
        raise ValueError("Copiers and sources must be row numbers of the answers.")
    if (copiers == sources).any():
        raise ValueError("A pair must be two different students.")
    return copiers, sources


def _checked(answers: Answers, chances: Floats, copiers: Ints, sources: Ints) -> tuple[Answers, Floats, Ints, Ints]:
    if chances.shape != (*answers.options.shape, answers.n_options):
        raise ValueError("Chances must be (students, places, options), as chances_by_place gives them.")
    # A mark beyond an item's last option has no chance under any model, so a match there would prove too much.
    answers = answers.hide(answers.options >= answers.option_counts.astype(np.int8)[answers.form_items][answers.form])
    return answers, np.ascontiguousarray(chances, np.float64), *checked_pairs(answers, copiers, sources)


def item_places(answers: Answers) -> Ints:
    """Where each item is on each form, or -1. Returns (forms, items)."""
    places = np.full((len(answers.form_items), answers.n_items), -1, np.int32)
    forms, used = np.nonzero(np.arange(answers.form_items.shape[1]) < answers.form_lengths[:, None])
    places[forms, answers.form_items[forms, used]] = used
    return places


def _symmetric_log_tails(answers: Answers, chances: Floats, copiers: Ints, sources: Ints, tail: Tail) -> Floats:
    codes = np.minimum(copiers, sources) * len(answers) + np.maximum(copiers, sources)
    unordered, back = np.unique(codes, return_inverse=True)
    return _log_tails(answers, chances, unordered // len(answers), unordered % len(answers), False, tail)[back]


def _log_tails(
    answers: Answers, chances: Floats, copiers: Ints, sources: Ints, given_source: bool, tail: Tail
) -> Floats:
    logs = np.empty(len(copiers))
    test = answers.options, answers.form, answers.form_items, item_places(answers), answers.key
    for chunk in chunks(len(copiers), _CHUNK_PAIRS):
        match_chances, matches, compared = _match_chances(*test, chances, copiers[chunk], sources[chunk], given_source)
        right, wrong = np.ascontiguousarray(match_chances[:, :, : compared.max()])
        logs[chunk] = np.where(compared > 0, tail(right, wrong, matches[0], matches[1]), np.nan)
    return logs


@compiled
def _match_chances(
    options: Ints,
    form: Ints,
    form_items: Ints,
    places: Ints,
    key: Bools,
    chances: Floats,
    copiers: Ints,
    sources: Ints,
    given_source: bool,
) -> tuple[Floats, Ints, Ints]:
    """Chances (2, pairs, places) and counts (2, pairs) of right and wrong matches, and how many items were compared."""
    n_pairs, (_, n_places, n_options) = len(copiers), chances.shape
    match_chances, matches = np.zeros((2, n_pairs, n_places)), np.zeros((2, n_pairs), np.int64)
    compared = np.zeros(n_pairs, np.int64)
    for pair in range(n_pairs):
        copier, source, used = np.uint64(copiers[pair]), np.uint64(sources[pair]), 0
        items, source_places = form_items[form[copier]], places[form[source]]
        right_matches = all_matches = 0
        for place in range(n_places):
            item = np.uint32(items[place])
            if options[copier, place] < 0 or source_places[item] < 0:
                continue
            there = np.uint32(source_places[item])
            if options[source, there] < 0:
                continue
            given = np.uint8(options[source, there])
            right = wrong = 0.0
            if given_source:
                right = chances[copier, place, given] * key[item, given]
                wrong = chances[copier, place, given] - right
            else:
                for option in range(n_options):
                    both = chances[copier, place, option] * chances[source, there, option]
                    right += both * key[item, option]
                    wrong += both * (not key[item, option])
            match_chances[0, pair, used], match_chances[1, pair, used] = right, wrong
            same = options[copier, place] == given
            all_matches += same
            right_matches += same & key[item, given]
            used += 1
        matches[0, pair], matches[1, pair], compared[pair] = right_matches, all_matches - right_matches, used
    return match_chances, matches, compared


@compiled
def _omega(
    options: Ints,
    form: Ints,
    form_items: Ints,
    form_lengths: Ints,
    n_items: int,
    chances: Floats,
    copiers: Ints,
    sources: Ints,
) -> tuple[Ints, Floats]:
    """Items compared and matches (2, pairs); expected matches and z (2, pairs)."""
    n_students, n_places, n_options = chances.shape
    # A cell is an option of an item, on any form. The last cell stands for no answer.
    cells, no_answer = np.empty((n_students, n_places), np.uint32), n_items * n_options
    for student in range(n_students):
        items = form_items[form[student]]
        for place in range(n_places):
            option = options[student, place]
            cells[student, place] = items[place] * n_options + option if option >= 0 else no_answer

    # Look-ups are the cost, so one number tells all: the copier's chance of the cell, negative if they chose it,
    # and 0 if they did not answer the item.
    signed, filled_form = np.zeros(no_answer + 1), 0
    counts, figures = np.empty((2, len(copiers)), np.int32), np.empty((2, len(copiers)))
    for pair, copier in enumerate(copiers):
        if pair == 0 or copier != copiers[pair - 1]:
            if form[copier] != filled_form:
                for item in form_items[filled_form]:
                    for option in range(n_options):
                        signed[np.uint32(item * n_options + option)] = 0
                filled_form = form[copier]
            row = np.uint64(copier)  # unsigned indices spare the test for negative ones
            for place in range(form_lengths[filled_form]):
                first, answered = (
                    np.uint64(form_items[filled_form, place] * n_options),
                    1.0 * (options[row, place] >= 0),
                )
                for option in range(n_options):
                    signed[first + np.uint64(option)] = (chances[row, place, option] + 1e-300) * answered
                signed[cells[row, place]] *= -1
        source, compared, matches, mean, squares = np.uint64(sources[pair]), 0.0, 0.0, 0.0, 0.0
        for place in range(n_places):
            value = signed[cells[source, place]]
            compared += 1.0 if value != 0 else 0.0
            matches += 1.0 if value < 0 else 0.0
            mean += abs(value)
            squares += value * value
        counts[0, pair], counts[1, pair], figures[0, pair] = compared, matches, mean
        figures[1, pair] = (matches - mean) / np.sqrt(mean - squares) if mean > squares else np.nan
    return counts, figures
