"""Every kind of tampering that is looked for, with its prior weight. The weights add up to about 1."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from scoreaudit.stats.answers import NOT_PRESENTED
from scoreaudit.stats.arrays import Bools, Ints
from scoreaudit.stats.tampering import chosen
from scoreaudit.stats.tampering.hypotheses import Found, Rooms, written_over
from scoreaudit.stats.tampering.item_sets import any_set, cell_factors
from scoreaudit.stats.tampering.random_fixes import RandomFixes
from scoreaudit.stats.tampering.scales import Scales
from scoreaudit.stats.tampering.sittings import HonestModels
from scoreaudit.stats.tampering.stretches import own_blocks, search_blocks, search_runs
from scoreaudit.stats.tampering.wrong_key import search_wrong_keys, whole_sheets

USUAL_CHEATING = 0.04  # the share of rooms for which the weights stand
RECALLED = 0.88  # of answers that were given out beforehand
NEARLY_ALL = 0.97  # the search for a set must be able to drop an item that somebody missed
SPREAD_PRIORS = {3: 0.04, 6: 0.28, 10: 0.02}  # by about how many fixes
SPREAD_RATES = {0.22: 0.05, 0.7: 0.04}  # by the share of misses that are put right
CHOSEN_FIXES, BAND_WIDTHS = (3, 5, 7, 10), (0.12, 0.22, 1.0)
OF_COMMON_ITEMS = ("block", "scattered")
OF_WRONG_ANSWERS = ("wrong_key", "narrowed")  # the only patterns that a wrong rule can excuse
WITHOUT_PLACE = ("spread", "chosen")  # patterns that may lie anywhere on a sheet


class Cheating(NamedTuple):
    pattern: str
    prior: float
    found: Found


def ways_to_cheat(rooms: Rooms, scales: Scales, rank: Ints, models: HonestModels) -> Iterator[Cheating]:
    """rank: each student's level of last year's score in the room."""
    yield Cheating("block", 0.15, search_blocks(rooms))
    yield Cheating("run", 0.22, search_runs(rooms))
    for prior, searched, rate, first_size in ((0.12, NEARLY_ALL, 1, 3), (0.04, RECALLED, RECALLED, 5)):
        factors = cell_factors(rooms, searched, rooms.keyed)
        breadth, sets = any_set(rooms, factors, 0.5, scales.honest.item_excess, first_size)
        yield Cheating("scattered", prior, written_over(rooms, breadth, rooms.by_cell(sets) & rooms.answered, rate))
    yield Cheating("own_blocks", 0.03, own_blocks(rooms))
    if rooms.answers.n_options > 2:  # otherwise all wrong answers are alike, and shared ones say nothing of a key
        yield Cheating("wrong_key", 0.06, search_wrong_keys(rooms))
        yield Cheating("same_sheets", 0.02, whole_sheets(rooms))
        yield Cheating("narrowed", 0.02, _narrowed_choices(rooms, scales))
    for rate, prior in SPREAD_RATES.items():
        yield Cheating("spread", prior, written_over(rooms, 0.0, rooms.answers.options != NOT_PRESENTED, rate))
    yield from _random_fixes(RandomFixes(rooms, scales.usual_weights), rank, models.wrong_at_cut)
    for items, share in zip(models.shared.items, models.shared.leaked, strict=True):
        found = knowing(rooms, items) if share else []
        yield from (Cheating("leak", share / USUAL_CHEATING / len(found), each) for each in found)


def knowing(rooms: Rooms, items: Bools) -> list[Found]:
    """Students who knew these items (items,), wholly or as far as they recalled them."""
    cells = items[rooms.answers.items] & rooms.answered
    return [written_over(rooms, 0.0, cells, rate) for rate in (1, RECALLED)]


def _narrowed_choices(rooms: Rooms, scales: Scales) -> Found:
    """On a set of items, those who would miss are told two options: the key, and the room's commonest wrong one."""
    honest, right = scales.honest, rooms.answers.right
    is_other = rooms.answers.options == rooms.by_cell(honest.sums.chose.argmax(axis=2))
    rate = np.where(right, np.float32(0.5), np.float32(NEARLY_ALL)) * rooms.answered
    match = np.where(right, np.float32(1), is_other * honest.wrong_chances / 2)
    choice = np.log(rooms.answers.n_options - 1)
    breadth, sets = any_set(rooms, cell_factors(rooms, rate, match), 0.9, honest.item_excess, 3, choice)
    found = written_over(rooms, breadth, rooms.by_cell(sets), rate, match)
    return found._replace(rate=found.rate * right)  # no right answer was lost


def _random_fixes(fixes: RandomFixes, rank: Ints, wrong_at_cut: int) -> Iterator[Cheating]:
    for count, prior in SPREAD_PRIORS.items():
        yield Cheating("spread", prior, fixes.for_anyone(chosen.about((count,))[0]))
    n_places = fixes.cells.shape[1]
    if (rank < chosen.RANKS).any():
        yield Cheating("chosen", 0.08, fixes.for_chosen(chosen.by_rank(chosen.about(CHOSEN_FIXES)), rank))
    rules = [
        (0.05, chosen.by_score(n_places, CHOSEN_FIXES, BAND_WIDTHS)),
        (0.03, chosen.to_a_cut(n_places, range(n_places))),
    ]
    if wrong_at_cut >= 0:
        rules.append((0.05, chosen.to_a_cut(n_places, range(wrong_at_cut - 1, wrong_at_cut + 2))))
    yield from (Cheating("chosen", prior, fixes.for_chosen(each, fixes.n_wrong)) for prior, each in rules)
