"""How well one student's right and wrong answers fit the item model, overall and from start to end."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, logit

from scoreaudit.stats.answers import Answers
from scoreaudit.stats.arrays import Floats, Ints
from scoreaudit.stats.compiled import compiled
from scoreaudit.stats.irt import BinaryModel
from scoreaudit.stats.students.two_parts import right_chances

SHORTEST_PART = 0.15  # of the answered items, on either side of a change point
FEWEST_ANSWERS = 5


class PersonFit(NamedTuple):
    """Each field is (students,); NaN for a student with under FEWEST_ANSWERS answers."""

    lz_star: Floats
    skewness: Floats  # of lz* under the model
    change: Floats  # the signed score statistic of largest size; above 0 if the start went better
    change_place: Floats  # the last place before the change, from 0


def person_fit(scores: Answers, binary: BinaryModel, abilities: Floats, shortest: float = SHORTEST_PART) -> PersonFit:
    """lz* (Snijders 2001) and the score test for a change point (Sinharay 2016). scores: from `scored`.

    Both are taken net of the likelihood's slope, so any fair estimate of ability will do. Curves are computed once
    for each distinct ability: round them first.
    """
    nodes, node = np.unique(abilities, return_inverse=True)
    chance, slope = right_chances(binary, nodes, np.arange(scores.n_items)[None])
    curves = np.stack([chance, logit(chance), slope / (chance * (1 - chance))], axis=2)
    results = np.full((4, len(scores)), np.nan)
    _fit_students(np.ascontiguousarray(scores.options), scores.form, scores.form_items, node, curves, shortest, results)
    return PersonFit(*results)


@compiled
def _fit_students(
    scores: Ints, form: Ints, form_items: Ints, node: Ints, curves: Floats, shortest: float, results: Floats
) -> None:
    for student in range(len(scores)):
        items, curve = form_items[form[student]], curves[node[student]]
        answered, fit, score, information, covariance = 0, 0.0, 0.0, 0.0, 0.0
        for place in range(scores.shape[1]):
            if scores[student, place] >= 0:
                chance, weight, pull = curve[items[place], 0], curve[items[place], 1], curve[items[place], 2]
                answered += 1
                fit += (scores[student, place] - chance) * weight
                score += (scores[student, place] - chance) * pull
                information += chance * (1 - chance) * pull * pull
                covariance += chance * (1 - chance) * pull * weight
        if answered < FEWEST_ANSWERS or information <= 0:
            continue
        explained, step = covariance / information, score / information
        fewest = max(int(shortest * answered + 0.5), 1)
        variance, third, seen, early_score, early_information, best = 0.0, 0.0, 0, 0.0, 0.0, -1.0
        for place in range(scores.shape[1]):
            if scores[student, place] >= 0:
                chance, pull = curve[items[place], 0], curve[items[place], 2]
                weight, spread = curve[items[place], 1] - explained * pull, chance * (1 - chance)
                variance += spread * weight * weight
                third += spread * (1 - 2 * chance) * weight * weight * weight
                seen += 1
                early_score += (scores[student, place] - chance - step * spread * pull) * pull
                early_information += spread * pull * pull
                gap_variance = early_information * (information - early_information) / information
                can_split = fewest <= seen <= answered - fewest and gap_variance > 1e-9 * information
                if can_split and early_score**2 > best * gap_variance:
                    best = early_score**2 / gap_variance
                    results[2, student], results[3, student] = early_score / np.sqrt(gap_variance), place
        if variance > 1e-12:
            results[0, student] = (fit - explained * score) / np.sqrt(variance)
            results[1, student] = third / (variance * np.sqrt(variance))


def lz_star_tail(lz_star: Floats, skewness: Floats) -> Floats:
    """The lower tail, from a chi-square distribution of the same skewness."""
    degrees = 8 / np.maximum(skewness**2, 1e-8)
    return chdtrc(degrees, np.maximum(degrees - lz_star * np.sqrt(2 * degrees), 0))


def change_tail(change: Floats, shortest: float = SHORTEST_PART) -> Floats:
    """The chance of so large a gap at any position, for a long test (Miller & Siegmund 1982)."""
    size = np.maximum(np.abs(change), 1)  # the approximation is for the tail, and reaches 1 near here
    density = np.exp(-(size**2) / 2) / np.sqrt(2 * np.pi)
    return np.minimum(density * ((size - 1 / size) * 2 * np.log(1 / shortest - 1) + 4 / size), 1)
