"""Set every way to cheat against every way to be honest."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from scoreaudit.stats.arrays import Bools, Floats, group_means
from scoreaudit.stats.tampering.cheating import OF_COMMON_ITEMS, OF_WRONG_ANSWERS, WITHOUT_PLACE, ways_to_cheat
from scoreaudit.stats.tampering.scales import Scales
from scoreaudit.stats.tampering.sittings import HonestModels, Sittings
from scoreaudit.stats.tampering.unusual import lesson_on, only_for, unusual_rooms, wrong_rules

SECOND_LOOK_ABOVE = -1.0  # about a tenth of honest rooms
LEAST_LESSON_PRIOR = 0.002


class Scores(NamedTuple):
    """All but the first are for rooms that had a second look. Each ratio is to the ordinary room."""

    score: Floats  # (rooms,)
    log_tampered: Floats  # (rooms,)
    log_unusual: Floats  # (rooms,): of the unusual honest rooms, with their weights
    items: Bools  # (rooms, items): those that some students all got right, if that is the likeliest pattern


def score_tampering(sittings: Sittings, models: HonestModels, second_look_above: float = SECOND_LOOK_ABOVE) -> Scores:
    """A first look sets tampering against the ordinary room. Only a room that stands out needs an excuse."""
    n_rooms, n_items = sittings.n_rooms, sittings.answers.n_items
    first = np.zeros(n_rooms)
    for rooms, _, part in sittings.in_parts(np.arange(n_rooms)):
        scales = Scales(part.null(models))
        ways = ways_to_cheat(scales.rooms, scales, part.rank, models)
        first[rooms] = logsumexp([scales.roughly(way.found).log_ratio + np.log(way.prior) for way in ways], axis=0)
    unknown = np.full(n_rooms, np.nan)
    scores = Scores(first, unknown, unknown.copy(), np.zeros((n_rooms, n_items), bool))
    for rooms, _, part in sittings.in_parts(np.flatnonzero(first > second_look_above)):
        for column, values in zip(scores, _second_look(part, models), strict=True):
            column[rooms] = values
    return scores


def _second_look(sittings: Sittings, models: HonestModels) -> Scores:
    scales = Scales(sittings.null(models))
    unusual = list(unusual_rooms(scales, sittings, models.topics))
    for items, share in zip(models.shared.items, models.shared.taught, strict=True):
        unusual.append(
            np.log(max(share, LEAST_LESSON_PRIOR)) + lesson_on(scales, 0.0, np.tile(items, (sittings.n_rooms, 1)))
        )
    # Support can lift any answer of those who had it. Where all did, it is likelier than cheating that looks the same.
    support_prior = 2 * group_means(1.0 * sittings.supported, scales.rooms.room, sittings.n_rooms) ** 2 + 1e-9
    misled = wrong_rules(scales)
    tampered, of_odd_sheets, sets, is_excusable = [], [], [], []
    for way in ways_to_cheat(scales.rooms, scales, sittings.rank, models):
        weighed = scales.weigh(way.found)
        tampered.append(weighed.log_ratio + np.log(way.prior))
        of_odd_sheets.append(weighed.of_odd_sheets)
        if way.pattern in OF_WRONG_ANSWERS:
            tampered[-1] = tampered[-1] - np.logaddexp(0, misled - weighed.of_odd_sheets)
        is_excusable.append(way.pattern != "same_sheets")  # no lesson makes whole sheets alike
        has_items = way.pattern in OF_COMMON_ITEMS
        sets.append(
            scales.rooms.by_item(way.found.rate) > 0 if has_items else np.zeros(scales.honest.item_logits.shape, bool)
        )
        if way.pattern in WITHOUT_PLACE and sittings.supported.any():
            supported = scales.weigh(only_for(way.found, sittings.supported))
            unusual.append(np.log(way.prior * support_prior) + supported.log_ratio)
    log_unusual = logsumexp(unusual, axis=0)
    excuses = np.where(np.array(is_excusable)[:, None], np.logaddexp(of_odd_sheets, log_unusual), of_odd_sheets)
    return Scores(
        logsumexp(tampered - excuses, axis=0),
        logsumexp(tampered, axis=0),
        log_unusual,
        np.array(sets)[np.argmax(tampered, axis=0), np.arange(sittings.n_rooms)],
    )
