"""One account of a room, if it was tampered with: which sheets, which answers, and how many points.

Every hypothesis counts as far as all the evidence supports it. Changed answers join in cell by cell: tampering that
leaves erasures explains a changed answer far better than an unchanged one.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.tampering.answer_changes import LEAVES_ERASURES
from scoreaudit.stats.tampering.cheating import OF_COMMON_ITEMS, WITHOUT_PLACE, Cheating, ways_to_cheat
from scoreaudit.stats.tampering.hypotheses import Rooms, written_over
from scoreaudit.stats.tampering.scales import Scales, Weighed
from scoreaudit.stats.tampering.shared import are_alike
from scoreaudit.stats.tampering.sittings import HonestModels, SharedPatterns, Sittings

ERASURE_SEEN = 0.9  # the chance that an altered answer shows as changed
NOT_LUCK = 0.95  # of a gain that no erasure shows: a room that stands out had some luck too
ANY_RATES, ANY_RATE_PRIOR = (0.07, 0.13, 0.4), 0.02  # erasures can show fixes that follow no rule at all


class Erasures(NamedTuple):
    """Each is by student."""

    has_marks: Bools  # (students,): first answers are on file
    cells: Bools  # (students, places): the answers that were changed
    was_right: Bools  # (students, places): the first answer
    honest_rate: Floats  # (students,): the chance that an answer is changed honestly
    count_ratio: Floats  # (students,): where only a count is on file, its likelihood ratio of tampering; else 1
    count_added: Floats  # (students,): and the changes that were added, if so; else NaN

    def among(self, rows: Ints, n_students: int) -> "Erasures":
        """With further students, of whom nothing is known. rows: where these stand."""
        columns = []
        for values, unknown in zip(self, (False, False, False, 0.5, 1, np.nan), strict=True):
            columns.append(np.full((n_students, *values.shape[1:]), unknown, values.dtype))
            columns[-1][rows] = values
        return Erasures(*columns)


class Account(NamedTuple):
    pattern: np.ndarray  # (rooms,): the likeliest
    shared: Ints  # (rooms,): the number of the shared pattern, if that is the likeliest; else -1
    touched: Floats  # (students,): the chance that an answer on the sheet was altered
    points: Floats  # (students,): the right answers that it gained, if so
    cells: Bools  # (students, places): where


class _Reading(NamedTuple):
    way: Cheating
    log_weight: Floats  # (rooms,)
    is_erased: bool
    weighed: Weighed
    altered: Floats
    explained: Floats


def give_account(sittings: Sittings, models: HonestModels, erasures: Erasures | None) -> Account:
    """The null's item effects take credit for part of any tampering, so they are fitted again without it."""
    honest = sittings.null(models)
    readings = list(_readings(Scales(honest), sittings, models, None))
    explained = np.einsum("hr,hri->ri", _weights(readings), [reading.explained for reading in readings])
    scales = Scales(honest.without(explained))
    readings = list(_readings(scales, sittings, models, erasures))
    room, weights, worth = scales.rooms.room, _weights(readings), scales.worth
    if erasures is not None:
        worth = np.where(erasures.cells, sittings.answers.right - np.float32(1) * erasures.was_right, worth)
    touched, points = np.zeros((2, len(room)))
    altered, placed = np.zeros((2, *worth.shape))
    for weight, reading in zip(weights[:, room], readings, strict=True):
        chance, gained = weight * reading.weighed.touched, (reading.altered * worth).sum(axis=1)
        if erasures is not None and reading.is_erased:
            gained = np.where(np.isnan(erasures.count_added), gained, erasures.count_added / ERASURE_SEEN)
        else:
            gained = gained * NOT_LUCK
        touched += chance * (1 - (1 - reading.altered).prod(axis=1))
        points += chance * gained
        altered += chance[:, None] * reading.altered
        is_seen = erasures.has_marks if erasures is not None and reading.is_erased else np.zeros(len(room), bool)
        has_place = reading.way.pattern not in WITHOUT_PLACE
        placed += chance[:, None] * np.where(
            is_seen[:, None], reading.altered, has_place * (reading.way.found.rate > 0)
        )
    touched = np.maximum(touched, 1e-12)
    cells = (placed > touched[:, None] / 2) & scales.rooms.answered
    return Account(*_patterns(readings, weights, scales.rooms, models.shared), touched, points / touched, cells)


def _patterns(
    readings: list[_Reading], weights: Floats, rooms: Rooms, shared: SharedPatterns
) -> tuple[np.ndarray, Ints]:
    """Each room's likeliest pattern, and the leak that it belongs to: its own best set may differ by an item or two."""
    patterns = np.array([reading.way.pattern for reading in readings])
    pattern = patterns[((patterns[:, None] == patterns) @ weights).argmax(axis=0)]
    if not shared.leaked.any():
        return pattern, np.full(len(rooms), -1)
    best, students = weights.argmax(axis=0)[rooms.room], np.arange(len(rooms.room))
    items = rooms.by_item(np.array([reading.way.found.rate for reading in readings])[best, students]) > 0
    matches = (
        are_alike(items, shared.items) & (shared.leaked > 0) & np.isin(pattern, [*OF_COMMON_ITEMS, "leak"])[:, None]
    )
    return np.where(matches.any(axis=1), "leak", pattern), np.where(matches.any(axis=1), matches.argmax(axis=1), -1)


def _weights(readings: list[_Reading]) -> Floats:
    return softmax([reading.log_weight for reading in readings], axis=0)


def _readings(
    scales: Scales, sittings: Sittings, models: HonestModels, erasures: Erasures | None
) -> Iterator[_Reading]:
    def read(way: Cheating, rooms: Rooms, prior: float, factor: Floats | float = 1) -> _Reading:
        found = way.found._replace(ratios=way.found.ratios * factor)
        weighed = scales.roughly(found)
        log_weight = weighed.log_ratio + np.log(prior * way.prior)
        return _Reading(way, log_weight, rooms is not scales.rooms, weighed, *scales.alterations(found, weighed, rooms))

    for way in ways_to_cheat(scales.rooms, scales, sittings.rank, models):
        yield read(way, scales.rooms, 1 - LEAVES_ERASURES)
    if erasures is not None:
        rooms = _given_erasures(scales.rooms, erasures)
        at_any_rate = [
            Cheating("spread", ANY_RATE_PRIOR, written_over(rooms, 0.0, rooms.answered, rate)) for rate in ANY_RATES
        ]
        for way in (*ways_to_cheat(rooms, scales, sittings.rank, models), *at_any_rate):
            yield read(way, rooms, LEAVES_ERASURES, erasures.count_ratio[:, None])


def _given_erasures(rooms: Rooms, erasures: Erasures) -> Rooms:
    """A surprise less 1 is the odds that the student's own answer was another: what was seen multiplies those odds."""
    rate = erasures.honest_rate[:, None]
    factor = np.where(erasures.cells, ERASURE_SEEN / rate, (1 - ERASURE_SEEN) / (1 - rate))
    factor = np.where(erasures.has_marks[:, None] & rooms.answered, factor, 1).astype(np.float32)
    return replace(
        rooms,
        surprise=1 + (rooms.surprise - 1) * factor[:, :, None],
        near_surprise=1 + (rooms.near_surprise - 1) * factor,
    )
