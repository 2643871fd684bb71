"""Items that no longer follow the vendor's curves, judged against how much the bank's items ordinarily differ."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from scoreaudit.stats.arrays import Bools, Floats
from scoreaudit.stats.groups.ordinary_spread import FEWEST_GROUPS, against_ordinary
from scoreaudit.stats.irt.credit import FIRST_STEP, SLOPE, CreditModel

FALSE_DISCOVERIES = 0.05
FEWEST_STUDENTS = 10
_ASSUMED_SPREAD = 0.25  # logits, where too few items show the ordinary spread
_TAIL_DEGREES = 30
_MOVE_PRECISION = 1 / 3**2  # keeps the shift of an item that everybody got right finite
_STEPS = 6


@dataclass(frozen=True)
class Drift:
    """The arrays are (items,). An item without the vendor's parameters, or with too few students, has no p-value."""

    observed: Floats  # mean points
    expected: Floats
    shift: Floats  # logits; above 0 where it is easier than the vendor says
    shift_z: Floats
    tilt: Floats  # the change in its slope
    tilt_z: Floats
    p_value: Floats  # of the two together
    q_value: Floats
    ordinary_shift: float  # the sd of true shifts among ordinary items

    @property
    def flagged(self) -> Bools:
        return self.q_value <= FALSE_DISCOVERIES


def measure_drift(given: CreditModel, is_given: Bools, counts: Floats, centres: Floats) -> Drift:
    """counts: a table of the students at each ability who earned each number of points."""
    from scipy.stats import false_discovery_control  # slow to import

    points = np.arange(len(counts)) - np.repeat(given.first_rows[:-1], given.max_points + 1)
    at_nodes = given.by_item(counts)
    students = np.where(is_given & at_nodes.any(axis=1), at_nodes.sum(axis=1), np.nan)
    observed = given.by_item(points * counts.sum(axis=1)) / students
    expected = np.sum(given.by_item(points[:, None] * given.table) * at_nodes, axis=1) / students
    is_tested = students.round() >= FEWEST_STUDENTS
    shifted, shift, shift_variance = _best_move(given, counts, centres, is_tilt=False)
    _, tilt, tilt_variance = _best_move(shifted, counts, centres, is_tilt=True)
    shift, tilt = np.where(is_tested, [shift, tilt], np.nan)
    shift_z, shift_p, ordinary_shift = _against_the_bank(shift, shift_variance)
    tilt_z, tilt_p, _ = _against_the_bank(tilt, tilt_variance)
    p_value, q_value = 1 - (1 - np.minimum(shift_p, tilt_p)) ** 2, np.full(len(shift), np.nan)
    q_value[is_tested] = false_discovery_control(p_value[is_tested])
    return Drift(observed, expected, shift, shift_z, tilt, tilt_z, p_value, q_value, ordinary_shift)


def _best_move(
    model: CreditModel, counts: Floats, centres: Floats, is_tilt: bool
) -> tuple[CreditModel, Floats, Floats]:
    """Each curve raised, or turned about its centre, to fit best; by how much; and the variance of that.

    The variance is the one that agrees with the likelihood ratio, which holds for few students and lopsided items.
    """
    columns = slice(SLOPE, SLOPE + 1) if is_tilt else slice(FIRST_STEP, None)
    moved, move = model, np.zeros(len(centres))
    for _ in range(_STEPS):
        gradient, information = moved.scores(counts, centres)
        precision = information[:, columns, columns].sum(axis=(1, 2)) + _MOVE_PRECISION
        move += np.clip((gradient[:, columns].sum(axis=1) - _MOVE_PRECISION * move) / precision, -1, 1)
        rise = -move * centres if is_tilt else move
        moved = replace(model, slope=model.slope + is_tilt * move, intercepts=model.intercepts + rise[:, None])
    gain = model.by_item(np.einsum("rn,rn->r", counts, moved.log_table - model.log_table))
    return moved, move, np.where(gain > 0.1, move**2 / (2 * np.maximum(gain, 0.1)), 1 / precision)


def _against_the_bank(moves: Floats, variance: Floats) -> tuple[Floats, Floats, float]:
    """Each item's z and two-sided p, and the sd of ordinary items' true moves."""
    if np.isfinite(moves).sum() < FEWEST_GROUPS:
        z = moves / np.sqrt(variance + _ASSUMED_SPREAD**2)
        return z, 2 * ndtr(-np.abs(z)), _ASSUMED_SPREAD
    ordinary = against_ordinary(moves, variance, [], [], _TAIL_DEGREES)
    spread = np.sqrt(max(np.nanmedian(ordinary.sd**2 - variance), 0))
    return ordinary.z, 2 * np.minimum(ordinary.p_value, 1 - ordinary.p_value), float(spread)
