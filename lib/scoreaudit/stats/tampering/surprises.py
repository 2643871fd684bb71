"""How unlikely each answer is under the null, at each node of the student's ability."""

import numpy as np

from scoreaudit.stats.answers import NOT_PRESENTED
from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.compiled import compiled
from scoreaudit.stats.tampering.honest_rooms import LEAST_CHANCE, HonestRooms
from scoreaudit.stats.tampering.hypotheses import NODES


def surprises_at(honest: HonestRooms, abilities: Floats) -> tuple[Floats, Floats]:
    """At each node: the surprises (students, places, NODES), and the log chance of each student's answers."""
    answers, binary = honest.answers, honest.binary
    slope, guessing = (values.astype(np.float32)[answers.items] for values in (binary.slope, binary.guessing))
    room = np.repeat(np.arange(len(honest.bounds) - 1), np.diff(honest.bounds))
    intercept = (binary.intercept + honest.item_logits).astype(np.float32)[room[:, None], answers.items]
    surprise = _logits(slope, intercept, abilities)
    np.exp(surprise, out=surprise)
    likelihood = _odds_to_surprises(surprise, answers.options, answers.right, guessing, honest.option_shares)
    return surprise, likelihood


@compiled
def _logits(slope: Floats, intercept: Floats, abilities: Floats) -> Floats:
    logits, limit = np.empty((*slope.shape, NODES), np.float32), np.float32(12)
    for student in range(len(slope)):
        for place in range(slope.shape[1]):
            for node in range(NODES):
                logit = slope[student, place] * abilities[student, node] + intercept[student, place]
                logits[student, place, node] = max(min(logit, limit), -limit)
    return logits


@compiled
def _odds_to_surprises(cells: Floats, options: Ints, right: Bools, guessing: Floats, shares: Floats) -> Floats:
    one, least = np.float32(1), np.float32(LEAST_CHANCE)
    log_likelihood, products = np.zeros((len(cells), NODES)), np.zeros(NODES)
    for student in range(len(cells)):
        for node in range(NODES):
            products[node] = 1
        for place in range(cells.shape[1]):
            if options[student, place] < 0:
                for node in range(NODES):
                    cells[student, place, node] = options[student, place] == NOT_PRESENTED
            else:
                is_right = np.float32(right[student, place])
                wrong = (one - guessing[student, place]) * (shares[student, place] * (one - is_right) - is_right)
                for node in range(NODES):
                    chance = max(is_right + wrong / (one + cells[student, place, node]), least)
                    cells[student, place, node], products[node] = one / chance, products[node] * chance
            if place % 64 == 63 or place == cells.shape[1] - 1:
                for node in range(NODES):
                    log_likelihood[student, node], products[node] = (
                        log_likelihood[student, node] + np.log(products[node]),
                        1,
                    )
    return log_likelihood
