"""Honest rooms that are unusual. These hypotheses belong to the null, so that what they explain is no evidence.

Each has a prior weight beside the ordinary room's 1. The weights are generous, since a false flag costs far more than
a miss. See hypotheses.py for the terms.
"""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.compiled import compiled
from scoreaudit.stats.tampering import chosen
from scoreaudit.stats.tampering.good_teaching import taught_students
from scoreaudit.stats.tampering.hypotheses import Found, written_over
from scoreaudit.stats.tampering.item_sets import any_set, cell_factors, listed_set, passage
from scoreaudit.stats.tampering.random_fixes import RandomFixes
from scoreaudit.stats.tampering.room_effects import ItemEffects
from scoreaudit.stats.tampering.scales import Scales, Shares
from scoreaudit.stats.tampering.sittings import Sittings

LESSON = Shares(np.array([0.3, 0.55, 0.8, 1.0]), (0.1, 0.15, 0.15, 0.6))  # most lessons reach the whole room
LEARNT = (0.3, 0.5, 0.7)  # the share of misses that a lesson puts right
MISLED = (0.3, 0.5, 0.7, 0.95)  # the share of answers that follow a wrong rule
EASIER_BY = (1.0, 2.0)  # logits
FEW_ITEMS = 5
LEADS = (0.7, 1.4, 2.1)  # of an abler group, in standard deviations of ability
USUAL_SD = 0.8  # of ability in a room; where other scores leave less of it unexplained, leads shrink alike
ABLER_PRIOR_BY_SIZE = (30, 60), (0.03, 2.0)  # a larger room is several classes, which may be tracked
TAUGHT_GAIN = 0.5  # about what an outstanding teacher or a tutor adds, in the same units
TUTORED_GAINS = (2, 4)  # in points, for the weakest
OWN_SYLLABUS = (0.15, 0.5, 1.5)  # further variance of the room's effects on items
LONGEST_ODDS_OF_GUESSING = 1e4  # so that one student who gave up cannot excuse a room


def unusual_rooms(scales: Scales, sittings: Sittings, topics: Bools) -> Iterator[Floats]:
    """Each hypothesis's log ratio, with its weight, (rooms,). topics: (topics, items)."""
    yield from _lessons(scales, topics)
    yield from _uneven_gains(scales, sittings)
    yield from _giving_up(scales)
    honest = scales.honest
    usual = honest.item_effects.log_marginal(honest.sums.item_score)
    for variance in OWN_SYLLABUS:
        wider = ItemEffects(honest.sums.item_information, honest.effects, honest.bounds, variance)
        yield np.log(0.02) + wider.log_marginal(honest.sums.item_score) - usual


def lesson_on(scales: Scales, breadth: Floats | float, sets: Bools, doubt: Floats | float = 0.0) -> Floats:
    """The log ratio of a lesson on each room's set of items, which helps all alike or the able more.

    sets: (rooms, items). doubt: what a very effective lesson loses from its log weight.
    """
    answers, honest = scales.rooms.answers, scales.honest
    knows = 1 - honest.wrong_chances / (1 - honest.binary.guessing.astype(np.float32)[answers.items])
    usual, best = (1 - 1 / (1 + np.maximum(knows, 0) * math.expm1(logits)) for logits in EASIER_BY)
    ordinary = _at_rates(scales, sets, [*LEARNT[:-1], usual], scales.rooms.keyed)
    effective = _at_rates(scales, sets, [LEARNT[-1], best], scales.rooms.keyed)
    return breadth + np.logaddexp(ordinary, effective - doubt) - np.log(len(LEARNT) + len(EASIER_BY))


def _at_rates(scales: Scales, sets: Bools, rates: Sequence[Floats | float], match: Floats) -> Floats:
    """The log of the summed ratios."""
    cells = scales.rooms.by_cell(sets) & scales.rooms.answered
    found = (written_over(scales.rooms, 0.0, cells, rate, match) for rate in rates)
    return np.logaddexp.reduce([scales.weigh(each, LESSON).log_ratio for each in found])


def only_for(found: Found, students: Bools) -> Found:
    """The same hypothesis, which leaves the other students alone."""
    untouched = None if found.untouched is None else found.untouched * students
    ratios = np.where(students[:, None], found.ratios, 1)
    return found._replace(ratios=ratios, rate=found.rate * students[:, None], untouched=untouched)


def _lessons(scales: Scales, topics: Bools) -> Iterator[Floats]:
    rooms = scales.rooms
    factors = cell_factors(rooms, LEARNT[1], rooms.keyed)
    by_item = rooms.by_item(np.log(factors))
    breadth, sets = any_set(rooms, factors, 0.9, scales.honest.item_excess, 3)
    # A few lucky items are common. Many that are no topic or passage, and all nearly mastered, are not.
    yield np.log(0.07) + lesson_on(scales, breadth, sets, np.maximum(sets.sum(axis=1) - FEW_ITEMS, 0))
    yield np.log(0.05) + lesson_on(scales, *passage(rooms, by_item))
    if len(topics):
        yield np.log(0.05) + lesson_on(scales, *listed_set(by_item, topics))


def _uneven_gains(scales: Scales, sittings: Sittings) -> Iterator[Floats]:
    """An outstanding teacher, tutoring for some, or a group that is abler than the rest, such as a top set.

    Part of a true gain lasts, so these excuse less where next year's scores fall back.
    """
    bounds, rank, lasted = scales.rooms.bounds, sittings.rank, sittings.lasted(TAUGHT_GAIN)
    taught = taught_students(scales.rooms, scales.honest)
    unexplained = np.minimum(scales.honest.shifts.prior_sd / USUAL_SD, 1)
    abler = [scales.abler(lead * unexplained) * sittings.lasted(lead * unexplained) for lead in LEADS]
    abler_prior = np.interp(np.diff(bounds), *ABLER_PRIOR_BY_SIZE)
    for found in taught:
        yield np.log(0.015 / len(taught)) + scales.weigh(found._replace(ratios=found.ratios * lasted)).log_ratio
    for by_step in abler:
        yield np.log(abler_prior / len(abler)) + scales.over_shares(by_step).log_ratio
    fixes = RandomFixes(scales.rooms, scales.usual_weights)
    weakest = fixes.for_chosen(chosen.by_score(fixes.cells.shape[1], TUTORED_GAINS, (1.0,)), fixes.n_wrong)
    yield np.log(0.04) + scales.weigh(weakest._replace(ratios=weakest.ratios * lasted)).log_ratio
    if (rank < chosen.RANKS).any():
        usual = np.column_stack([scales.at_usual_shift(by_step) for by_step in abler])
        who = chosen.choose(chosen.by_rank(np.eye(len(abler))), rank, usual, bounds)
        by_step = np.einsum("tsk,st->sk", abler, who.treatments, dtype=np.float32, casting="same_kind")
        yield np.log(0.02) + who.breadth + scales.over_shares(by_step, who.untouched).log_ratio


def wrong_rules(scales: Scales) -> Floats:
    """On a few items, much of the room gives the same wrong answer. That is no excuse for any right answer."""
    rooms, sums = scales.rooms, scales.honest.sums
    excess = (sums.chose - sums.expected) / np.sqrt(sums.expected + 1)
    match = ((rooms.answers.options == rooms.by_cell(excess.argmax(axis=2))) & ~rooms.answers.right).astype(np.float32)
    excess = np.where(sums.item_information > 0, excess.max(axis=2), -np.inf)
    breadth, sets = any_set(
        rooms, cell_factors(rooms, MISLED[1], match), 0.9, excess, 1, np.log(max(rooms.answers.n_options - 1, 1))
    )
    return np.log(0.2 / len(MISLED)) + breadth + _at_rates(scales, sets, MISLED, match)


def _giving_up(scales: Scales) -> Iterator[Floats]:
    """From some point on, part of the room guesses, and so seems to have done too well before it."""
    rooms = scales.rooms
    blind = (1 / rooms.answers.option_counts).astype(np.float32)[rooms.answers.items]
    rate = _guessed_endings((rooms.near_surprise[1] * blind - 1) * rooms.answered + 1, rooms.bounds) * rooms.answered
    found = written_over(rooms, -np.log(rate.shape[1] / 4), rate, match=blind)
    found = found._replace(ratios=np.minimum(found.ratios, LONGEST_ODDS_OF_GUESSING))
    yield np.log(0.03) + scales.weigh(found, LESSON).log_ratio


@compiled
def _guessed_endings(factors: Floats, bounds: Ints) -> Floats:
    """The chance of a guess in each cell, if half of each room gives up at about its likeliest place."""
    n_places = factors.shape[1]
    rate, log_ratios, blur = np.zeros(factors.shape, np.float32), np.zeros(n_places), max(n_places / 8, 1)
    for room in range(len(bounds) - 1):
        products = np.full(n_places, 1.0)
        for place in range(n_places):
            log_ratios[place] = 0
        for student in range(bounds[room], bounds[room + 1]):
            ratio = 1.0
            for place in range(n_places - 1, -1, -1):
                ratio *= factors[student, place]
                products[place] *= 1 + min(ratio, LONGEST_ODDS_OF_GUESSING)
            if (student - bounds[room]) % 64 == 63:
                products /= products.max()
        start = products[n_places // 5 :].argmax() + n_places // 5
        for student in range(bounds[room], bounds[room + 1]):
            for place in range(n_places):
                rate[student, place] = min(max(0.5 + (place - start + 0.5) / blur, 0), 1)
    return rate
