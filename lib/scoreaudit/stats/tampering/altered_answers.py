"""Which answers a hypothesis takes to have been altered. See hypotheses.py for the terms."""

import numpy as np

from scoreaudit.stats.arrays import Floats, Ints
from scoreaudit.stats.compiled import compiled
from scoreaudit.stats.tampering.hypotheses import NODES

UNTOUCHED_BELOW = 0.02


@compiled
def altered_answers(
    surprise: Floats,
    rate: Floats,
    match: Floats,
    fixes: Floats,
    ratios: Floats,
    touched: Floats,
    node_weights: Floats,
    steps: Ints,
    usual_steps: Ints,
    abilities: Floats,
    per_answer: Floats,
    per_ability: Floats,
    items: Ints,
    bounds: Ints,
    n_items: int,
) -> tuple[Floats, Floats]:
    """Which answers were altered, at the ability that a touched student would have, and the item scores explained.

    The hypothesis also moves abilities, which takes some of that part back.
    """
    altered, explained = np.zeros(rate.shape, np.float32), np.zeros((len(steps), n_items), np.float32)
    one, n_places = np.float32(1), rate.shape[1]
    for room in range(len(steps)):
        for student in range(bounds[room], bounds[room + 1]):
            usual = if_untouched = if_touched = total = 0.0
            for node in range(NODES):
                weight, ability = node_weights[student, node, steps[room]], abilities[student, node]
                usual += node_weights[student, node, usual_steps[room]] * ability
                if_untouched += weight * ability
                if_touched, total = (
                    if_touched + weight * ratios[student, node] * ability,
                    total + weight * ratios[student, node],
                )
            if_touched = if_touched / total if total > 0 else if_untouched
            chance, own = np.float32(touched[student]), altered[student]
            if chance >= UNTOUCHED_BELOW:
                at = (if_touched - abilities[student, 0]) / (abilities[student, 1] - abilities[student, 0])
                node = max(min(int(at), NODES - 2), 0)
                part = np.float32(at - node)
                for place in range(n_places):
                    if rate[student, place] > 0:
                        between = (one - part) * surprise[student, place, node] + part * surprise[
                            student, place, node + 1
                        ]
                        written = rate[student, place] * match[student, place]
                        own[place] = (
                            written * max(between - one, 0) / max(one - rate[student, place] + written * between, one)
                        )
                if fixes[student] > 0:
                    _scale_odds(own, np.float32(fixes[student]))
            moved = np.float32(if_untouched + chance * (if_touched - if_untouched) - usual)
            if chance >= UNTOUCHED_BELOW or moved != 0:
                for place in range(n_places):
                    net = chance * own[place] * per_answer[student, place] + moved * per_ability[student, place]
                    explained[room, items[student, place]] += net
    return altered, explained


@compiled
def _scale_odds(chances: Floats, total: np.float32) -> None:
    """Multiply all the odds alike, so that the chances add up to about this total."""
    one, factor = np.float32(1), np.float32(1)
    for _ in range(5):
        count = variance = np.float32(1e-6)
        for chance in chances:
            scaled = factor * chance / (one - chance + factor * chance)
            count, variance = count + scaled, variance + scaled * (one - scaled)
        factor *= np.float32(np.exp(np.maximum(np.minimum((total - count) / variance, 2), -2)))
    for place in range(len(chances)):
        chances[place] = factor * chances[place] / (one - chances[place] + factor * chances[place])
