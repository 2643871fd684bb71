"""Items whose key looks wrong: the students who did best on the rest of the test prefer another option."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from scoreaudit.stats.answers import Answers
from scoreaudit.stats.arrays import Floats, Ints, chunks
from scoreaudit.stats.irt.posterior import scored

_FALSE_ALARMS_PER_TEST = 0.01
_STRONG = 0.5  # standard deviations above the mean: about the best 30%
_FEWEST_STRONG = 10
_CHUNK_STUDENTS = 4096


@dataclass(frozen=True)
class SuspectKeys:
    """Each field is (suspect items,)."""

    item: Ints
    likely_option: Ints
    z: Floats  # by how many standard errors its takers beat everyone else on the other items
    likely_share: Floats  # of strong students who chose it
    key_share: Floats  # of strong students who chose an accepted option


def suspect_keys(answers: Answers) -> SuspectKeys:
    """Items where a wrong option surely draws able students, abler than the key does, and more of the strong ones.

    It uses no fitted model, which a wrong key would bend, and it allows for the number of options looked at.
    """
    takers, ability, strong = _option_sums(answers)
    key_takers, key_ability, key_strong = (
        (sums * answers.key).sum(axis=1, keepdims=True) for sums in (takers, ability, strong)
    )
    n_takers, all_ability, n_strong = (sums.sum(axis=1, keepdims=True) for sums in (takers, ability, strong))
    with np.errstate(invalid="ignore", divide="ignore"):
        abler_than_key = ability / takers > key_ability / np.maximum(key_takers, 1)
        z = (ability - takers * all_ability / n_takers) / np.sqrt(takers * (1 - takers / n_takers))
        # Where nearly all agree on one option there is nobody to compare them with, and that speaks for itself.
        shunned = (key_takers < 0.02 * n_takers) & (strong > 0.8 * n_strong)
    needed = -ndtri(_FALSE_ALARMS_PER_TEST / np.maximum(np.count_nonzero(takers * ~answers.key), 1))
    preferred = ~answers.key & answers.key.any(axis=1, keepdims=True) & (strong > key_strong)
    suspect = preferred & (n_strong >= _FEWEST_STRONG) & (((z > needed) & abler_than_key) | shunned)
    item = np.flatnonzero(suspect.any(axis=1))
    option = (suspect * strong)[item].argmax(axis=1)
    n_strong = n_strong[item, 0]
    return SuspectKeys(item, option, z[item, option], strong[item, option] / n_strong, key_strong[item, 0] / n_strong)


def _option_sums(answers: Answers) -> Floats:
    """Each option's takers, their summed z-scores on the other items, and the strong ones. (3, items, options)."""
    sums = np.zeros((3, *answers.key.shape))
    scores = scored(answers).options
    for students, items, options in answers.by_form():
        right = scores[students, : len(items)] == 1
        total = right.sum(axis=1, dtype=np.int32)
        centred = (total - total.mean()).astype(np.float32)
        share = right.mean(axis=0)
        covariance = np.einsum("s,si->i", centred, right) / len(students)
        rest_sd = np.sqrt(np.maximum(total.var() - 2 * covariance + share * (1 - share), 1e-6))
        for chunk in chunks(len(students), _CHUNK_STUDENTS):
            rest = (centred[chunk, None] - right[chunk] + share.astype(np.float32)) / rest_sd.astype(np.float32)
            for option in range(answers.n_options):
                chose = options[chunk] == option
                sums[0, items, option] += chose.sum(axis=0, dtype=np.int32)
                sums[1, items, option] += np.einsum("si,si->i", chose, rest)
                sums[2, items, option] += (chose & (rest > _STRONG)).sum(axis=0, dtype=np.int32)
    return sums
