"""Find the sets of items on which several rooms did too well alike, and whether as from a leak or from a lesson."""

import numpy as np
from scipy.special import gammaln, logsumexp, softmax

from scoreaudit.stats.arrays import Bools, Floats
from scoreaudit.stats.tampering.cheating import RECALLED, USUAL_CHEATING, knowing
from scoreaudit.stats.tampering.item_sets import cell_factors
from scoreaudit.stats.tampering.scales import Scales
from scoreaudit.stats.tampering.score import Scores
from scoreaudit.stats.tampering.sittings import HonestModels, SharedPatterns, Sittings
from scoreaudit.stats.tampering.unusual import lesson_on

STANDS_OUT = 3.0  # log ratio to the ordinary room
FEWEST_ROOMS, FEWEST_ITEMS, MOST_TRIED = 3, 3, 8
ALIKE, IN_COMMON = 0.4, 0.4  # two sets' overlap as a share of their union; the share of a group's rooms with an item
BEYOND_CHANCE = 5.0  # log ratio, after paying for the choice of items
MOST_WITHIN_A_TOPIC, LEAKED_TOPICS = 0.8, 1e-4  # a topic in common is what teaching leaves, and adds no evidence


def find_shared_patterns(sittings: Sittings, models: HonestModels, scores: Scores) -> SharedPatterns:
    """scores: with no shared pattern. A set is kept if the rooms' mixture is far likelier with it than without."""
    rooms = np.flatnonzero(scores.log_tampered > STANDS_OUT)
    candidates = _common_sets(scores.items[rooms])
    if not candidates:
        return SharedPatterns()
    parts = [Scales(part.null(models)) for *_, part in sittings.in_parts(rooms)]
    candidates = [items | (sum(_item_evidence(part, items) for part in parts) > BEYOND_CHANCE) for items in candidates]
    # By candidate: the log ratios of a leak and of a lesson, to all the explanations that the room had so far.
    ratios = np.concatenate([_ratios(part, candidates) for part in parts], axis=2)
    ratios -= np.logaddexp(
        np.logaddexp(0, scores.log_unusual[rooms]), scores.log_tampered[rooms] + np.log(USUAL_CHEATING)
    )
    kept = []
    for items, own in zip(candidates, ratios, strict=True):
        (leaked, taught), gain = _mixture(own, sittings.n_rooms)
        size, n_items = items.sum(), len(items)
        if gain > BEYOND_CHANCE + gammaln(n_items + 1) - gammaln(size + 1) - gammaln(n_items - size + 1):
            is_topic = (models.topics & items).sum(axis=1).max(initial=0) >= MOST_WITHIN_A_TOPIC * size
            kept.append((items, min(leaked, LEAKED_TOPICS) if is_topic else leaked, taught))
    return SharedPatterns(*map(np.array, zip(*kept, strict=True)))


def _common_sets(sets: Bools) -> list[Bools]:
    """What the largest groups of like sets have in common."""
    found: list[Bools] = []
    sets = sets[sets.sum(axis=1) >= FEWEST_ITEMS]
    while len(sets) >= FEWEST_ROOMS and len(found) < MOST_TRIED:
        members = max(are_alike(sets, sets), key=np.sum)
        if members.sum() < FEWEST_ROOMS:
            break
        members |= are_alike(sets[members].mean(axis=0, keepdims=True) >= IN_COMMON, sets)[0]
        if (common := sets[members].mean(axis=0) >= IN_COMMON).sum() >= FEWEST_ITEMS:
            found.append(common)
        sets = sets[~members]
    return found


def are_alike(some: Bools, others: Bools) -> Bools:
    """Of sets of items. Returns (some, others)."""
    overlap = some.astype(np.float32) @ others.T
    return overlap >= ALIKE * (some.sum(axis=1)[:, None] + others.sum(axis=1) - overlap)


def _item_evidence(scales: Scales, items: Bools) -> Floats:
    """The log ratio that those who knew these items knew each other one too. An easy item shows only in many rooms."""
    rooms, weighed = scales.rooms, scales.weigh(knowing(scales.rooms, items)[-1])
    knew = weighed.touched * (weighed.log_ratio > BEYOND_CHANCE)[rooms.room]
    return rooms.by_item(np.log1p(knew[:, None] * (cell_factors(rooms, RECALLED, rooms.keyed) - 1))).sum(axis=0)


def _ratios(scales: Scales, candidates: list[Bools]) -> Floats:
    """Returns (candidates, 2, rooms)."""
    ratios = []
    for items in candidates:
        leaks = [scales.weigh(found).log_ratio for found in knowing(scales.rooms, items)]
        lesson = lesson_on(scales, 0.0, np.tile(items, (len(scales.rooms), 1)))
        ratios.append([logsumexp(leaks, axis=0) - np.log(len(leaks)), lesson])
    return np.array(ratios)


def _mixture(log_ratios: Floats, n_rooms: int) -> tuple[Floats, float]:
    """By EM, the shares of all rooms that each row explains, and the log likelihood that they add.

    A share is one room less than the count, so that no room is evidence against itself.
    """
    log_ratios, counts = np.vstack([log_ratios, np.zeros(log_ratios.shape[1])]), np.ones(len(log_ratios))
    for _ in range(30):
        log_shares = np.log(np.append(counts, max(n_rooms - counts.sum(), 0)) + 1e-9)[:, None] - np.log(n_rooms)
        counts = softmax(log_ratios + log_shares, axis=0)[:-1].sum(axis=1)
    others = (n_rooms - log_ratios.shape[1]) * log_shares[-1, 0]
    return np.maximum(counts - 1, 0) / n_rooms, logsumexp(log_ratios + log_shares, axis=0).sum() + others
