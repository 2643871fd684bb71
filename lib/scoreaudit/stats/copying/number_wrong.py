"""Copying indices that compare a pair with all who got as many wrong as the copier.

K (Holland 1996), K1 and K2 (Sotaridona & Meijer 2002), S1 and S2 (Sotaridona & Meijer 2003).
"""

from dataclasses import dataclass, fields
from typing import Literal

import numpy as np

from scoreaudit.stats.answers import NOT_PRESENTED, Answers
from scoreaudit.stats.arrays import Bools, Floats, Ints, chunks
from scoreaudit.stats.compiled import compiled
from scoreaudit.stats.copying.number_wrong_groups import NumberWrongGroups, number_wrong, right_choices
from scoreaudit.stats.copying.similarity import checked_pairs, item_places
from scoreaudit.stats.tails import log_binomial_tail, log_poisson_between

Reading = Literal["text", "copydetect"]

_CHUNK_PAIRS = 16384
_CHUNK_PATTERNS = 256
_ROUNDING = 1e-12  # a fitted chance that is 0 but for rounding would make one match look impossible
_STEEPEST = 40.0  # log-linear slope; it has no finite estimate when only an end group has matches


@dataclass(frozen=True)
class NumberWrongIndices:
    """Each field is (pairs,). Tails are natural logarithms, and NaN where an index is not defined."""

    copier_wrong: Ints
    source_wrong: Ints  # among the items on the copier's form
    wrong_matches: Ints
    expected_wrong_matches: Floats  # S1's mean
    log_s2: Floats
    log_s1: Floats
    log_k: Floats
    log_k1: Floats
    log_k2: Floats


def number_wrong_indices(
    groups: NumberWrongGroups,
    answers: Answers,
    copiers: Ints,
    sources: Ints,
    reading: Reading = "text",
    guessing: float | None = None,
) -> NumberWrongIndices:
    """All five indices for pairs of rows of `answers`, whose students are among those that `groups` was fitted on.

    `reading` is that of S2. `guessing` replaces S2's 1 / options, for answers that are only right or wrong (use 0.2).
    """
    if reading not in ("text", "copydetect"):
        raise ValueError(f"The reading of S2 must be text or copydetect, not {reading!r}.")
    copiers, sources = checked_pairs(answers, copiers, sources)
    results = np.empty((len(fields(NumberWrongIndices)), len(copiers)))
    places, copier_forms = item_places(answers), answers.form[copiers]
    for number in np.unique(copier_forms):
        form = _Form(groups, answers, number, places, guessing)
        pairs = np.flatnonzero(copier_forms == number)
        pairs = pairs[np.argsort(sources[pairs], kind="stable")]
        for chunk in chunks(len(pairs), _CHUNK_PAIRS):
            results[:, pairs[chunk]] = _indices(form, copiers[pairs[chunk]], sources[pairs[chunk]], reading)
    return NumberWrongIndices(*results[:3].astype(np.int32), *results[3:])


class _Form:
    """One form's groups, with anyone's answers laid out as on that form."""

    def __init__(self, groups: NumberWrongGroups, answers: Answers, number: int, places: Ints, guessing: float | None):
        first, last = np.searchsorted(groups.form, [number, number + 1])
        items = answers.form_items[number, : answers.form_lengths[number]]
        self.answers, self.number, self.key, self.places = answers, number, answers.key[items], places[:, items]
        self.numbers, self.size = groups.number_wrong[first:last], groups.size[first:last]
        self.patterns, self.pattern_bounds = groups.patterns, groups.pattern_bounds[first : last + 1]
        chose = groups.chose[first:last, : len(items)].astype(np.float64)
        self.chose_wrong, self.chose_right = chose[:, ~self.key], chose[:, self.key]

        guess = 1 / np.maximum(answers.option_counts[items], 2) if guessing is None else np.full(len(items), guessing)
        rate = ((1 + np.log((1 + guess) / (1 - guess))) * (1 + guess) / guess)[np.nonzero(self.key)[0]]
        # S2's weight of a right match, (2, groups, accepted options): first for an outside source, then for one who
        # is taken out of the group. Only options that the source chose count, so that is the same for every source.
        left_out = np.arange(2)[:, None, None]
        shares = np.maximum(self.chose_right - left_out, 0) / np.maximum(self.size[:, None] - left_out, 1)
        self.weights = np.exp(-rate * shares)

    def lay_out(self, students: Ints) -> tuple[Ints, Bools, Ints]:
        """Their options (students, length), the accepted options that they chose, and their numbers wrong."""
        places = self.places[self.answers.form[students]]
        options = np.where(places >= 0, self.answers.options[students[:, None], places], np.int8(NOT_PRESENTED))
        right = right_choices(options, self.key)
        return options, right, number_wrong(options, right)

    def group_of(self, wrong: Ints) -> Ints:
        if not np.isin(wrong, self.numbers).all():
            raise ValueError("The number-wrong groups were not fitted on these answers.")
        return np.searchsorted(self.numbers, wrong)


def _indices(form: _Form, copiers: Ints, sources: Ints, reading: Reading) -> list[Floats | Ints]:
    """The fields of NumberWrongIndices for copiers who hold this form. Regressions are made once for each source."""
    copier_rows, copier = np.unique(copiers, return_inverse=True)
    source_rows, source = np.unique(sources, return_inverse=True)
    copier_options, copier_right, copier_wrong = form.lay_out(copier_rows)
    source_options, source_right, source_wrong = form.lay_out(source_rows)
    group = form.group_of(copier_wrong)[copier]
    member = np.zeros((len(source_rows), len(form.size)), bool)  # (sources, groups), as are most arrays below
    same_form = form.answers.form[source_rows] == form.number
    member[same_form, form.group_of(source_wrong[same_form])] = True
    others = form.size - member

    matches, right_matches, credit = _pair_counts(
        copier_options, source_options, copier_right, source_right, form.weights, member, copier, source, group
    )
    matches -= right_matches
    trials, length = source_wrong[source], np.full(len(source), len(form.key))
    match_totals = right_choices(source_options, ~form.key) @ form.chose_wrong.T
    mean_matches = np.maximum(match_totals - member * source_wrong[:, None], 0) / np.maximum(others, 1)

    with np.errstate(invalid="ignore", divide="ignore"):
        tails = [log_binomial_tail(matches, trials, match_totals[source, group] / form.size[group] / trials)]
        for fitted in _polynomial_fits(form.numbers, mean_matches, others > 0):
            chance = fitted[source, group] / trials
            chance = np.where(chance >= 1 - _ROUNDING, 0.999, np.where(chance <= _ROUNDING, 0.001, chance))
            tails.append(log_binomial_tail(matches, trials, chance))
    s1_mean = _log_linear_fit(form.numbers, mean_matches, others > 0)[source, group]
    log_s1 = log_poisson_between(matches, trials, np.minimum(s1_mean, trials))

    credit_totals, own_credit = _credit_totals(form, source_right, member)
    if reading == "text":
        rounded = _rounded_credit_totals(form, source_right, member, credit_totals)
        mean_credit = np.maximum(rounded - np.floor(own_credit + 0.5), 0) / np.maximum(others, 1)
        count, cap = matches + np.floor(credit + 0.5), np.inf
    else:
        # Taking the source out can leave rounding error where there is nothing, and that must not round up to 1.
        mean_credit = np.ceil(np.maximum(credit_totals - own_credit * (1 + _ROUNDING), 0) / np.maximum(others, 1))
        count, cap = matches + np.ceil(credit), len(form.key)
    s2_mean = _log_linear_fit(form.numbers, mean_matches + mean_credit, others > 0)[source, group]
    log_s2 = log_poisson_between(count.astype(np.int64), length, np.minimum(s2_mean, cap))
    # The article's S2 still has right matches to go on when the source has nothing wrong. CopyDetect's gives up.
    s2_defined = (trials > 0) | ((source_right.sum(axis=1)[source] > 0) & (reading == "text"))
    s1_mean, *tails = (np.where(trials > 0, values, np.nan) for values in (s1_mean, log_s1, *tails))
    return [copier_wrong[copier], trials, matches, s1_mean, np.where(s2_defined, log_s2, np.nan), *tails]


@compiled
def _pair_counts(
    copier_options: Ints,
    source_options: Ints,
    copier_right: Bools,
    source_right: Bools,
    weights: Floats,
    member: Bools,
    copiers: Ints,
    sources: Ints,
    groups: Ints,
) -> tuple[Ints, Ints, Floats]:
    """Each pair's matches, right matches, and S2's credit for the right matches."""
    matches, right_matches = np.zeros(len(groups), np.int64), np.zeros(len(groups), np.int64)
    credit = np.zeros(len(groups))
    for pair, group in enumerate(groups):
        copier, source, same, same_right, total = copiers[pair], sources[pair], 0, 0, 0.0
        for place in range(copier_options.shape[1]):
            option = copier_options[copier, place]
            same += (option >= 0) & (option == source_options[source, place])
        weight = weights[int(member[source, group]), group]
        for cell in range(len(weight)):
            both = copier_right[copier, cell] & source_right[source, cell]
            same_right += both
            total += both * weight[cell]
        matches[pair], right_matches[pair], credit[pair] = same, same_right, total
    return matches, right_matches, credit


def _credit_totals(form: _Form, source_right: Bools, member: Bools) -> tuple[Floats, Floats]:
    """S2's credit for right matches with each source, summed over each whole group; and the source's part in that."""
    right = source_right.astype(np.float64)
    outside, inside = right @ (form.weights * form.chose_right).swapaxes(1, 2)
    return np.where(member, inside, outside), member * (right @ form.weights[1].T)


def _rounded_credit_totals(form: _Form, source_right: Bools, member: Bools, credit_totals: Floats) -> Floats:
    """The same sums with each student's credit rounded, which counts of options cannot give.

    Where a group was sampled, this is the regression estimate from the unrounded total, which is known exactly.
    """
    totals = np.empty(member.shape)
    for group, size in enumerate(form.size):
        weights = (form.weights[member[:, group].astype(np.intp), group] * source_right).T
        patterns = form.patterns[form.pattern_bounds[group] : form.pattern_bounds[group + 1]]
        sums = np.zeros((4, len(member)))
        for chunk in chunks(len(patterns), _CHUNK_PATTERNS):
            _add_moments(np.unpackbits(patterns[chunk], axis=1, count=len(weights)).astype(np.float64) @ weights, sums)
        totals[:, group] = sums[0]
        if len(patterns) < size:
            rounded, credit, product, square = sums / len(patterns)
            slope = (product - rounded * credit) / np.maximum(square - credit**2, 1e-9)
            totals[:, group] = size * rounded + slope * (credit_totals[:, group] - size * credit)
    return totals


@compiled
def _add_moments(credit: Floats, sums: Floats) -> None:
    """credit: (students, sources); sums: (4, sources)."""
    for student in range(credit.shape[0]):
        for source in range(credit.shape[1]):
            value = credit[student, source]
            rounded = np.floor(value + 0.5)
            sums[0, source] += rounded
            sums[1, source] += value
            sums[2, source] += rounded * value
            sums[3, source] += value * value


def _polynomial_fits(numbers: Ints, values: Floats, used: Bools) -> tuple[Floats, Floats]:
    """Least-squares lines and parabolas through each row's used groups; NaN with too few. All are (rows, groups)."""
    n_used = used.sum(axis=1, keepdims=True)

    def projection(target: Floats, onto: Floats) -> Floats:
        return onto * (target * onto).sum(axis=1, keepdims=True) / (onto * onto).sum(axis=1, keepdims=True)

    constant = used * 1.0
    linear = constant * numbers - projection(constant * numbers, constant)
    square = linear**2 - projection(linear**2, constant) - projection(linear**2, linear)
    line = projection(values, constant) + projection(values, linear)
    return np.where(n_used >= 2, line, np.nan), np.where(n_used >= 3, line + projection(values, square), np.nan)


@compiled
def _log_linear_fit(numbers: Ints, values: Floats, used: Bools) -> Floats:
    """Poisson regression of each row's used groups on the number wrong; NaN with fewer than two. (rows, groups).

    The intercept only makes the totals agree, which leaves one equation: the two mean numbers wrong must agree too.
    """
    fitted = np.full(values.shape, np.nan)
    for row in range(len(values)):
        where = np.flatnonzero(used[row])
        if len(where) < 2:
            continue
        total = moment = 0.0
        for group in where:
            total += values[row, group]
            moment += values[row, group] * numbers[group]
        target, slope, low, high, mass = moment / max(total, 1e-300), 0.0, -_STEEPEST, _STEEPEST, 1.0
        for _ in range(100 if total > 0 else 0):
            heaviest = numbers[where[-1] if slope > 0 else where[0]]
            mass = first = second = 0.0
            for group in where:
                fitted[row, group] = share = np.exp(slope * (numbers[group] - heaviest))
                mass += share
                first += share * (numbers[group] - target)
                second += share * (numbers[group] - target) ** 2
            if abs(first) < 1e-11 * mass:
                break
            low, high = (low, slope) if first > 0 else (slope, high)
            newton = slope - first / (second - first**2 / mass)
            slope = newton if low < newton < high else (low + high) / 2
        for group in where:
            fitted[row, group] = fitted[row, group] * total / mass if total > 0 else 0.0
    return fitted
