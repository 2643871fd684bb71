"""The search that fits every item response model: EM steps, sped up by L-BFGS (after Jamshidian & Jennrich 1997).

SciPy's L-BFGS cannot start from the complete-data information, and without that it takes several times the steps.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from scoreaudit.stats.arrays import Floats

DAMPING = 0.01  # added to the information, which without priors can be singular; it does not move the maximum
_LONGEST_STEP = 1.5  # in any one parameter; all are on the scale of logits
_REMEMBERED_STEPS = 20
_MOST_EVALUATIONS = 500


@dataclass(frozen=True)
class Evaluation:
    log_likelihood: float
    log_prior: float
    gradient: Floats  # of their sum
    em_step: Callable[[Floats], Floats]  # multiplies a gradient by the inverse of the complete-data information

    @property
    def objective(self) -> float:
        return self.log_likelihood + self.log_prior


@dataclass(frozen=True)
class Maximum:
    parameters: Floats
    log_likelihood: float
    iterations: int
    converged: bool


def maximise(evaluate: Callable[[Floats], Evaluation], start: Floats, tolerance: float) -> Maximum:
    """Climb until the next step promises to add less than `tolerance` to the log posterior."""
    parameters, here, evaluations = start, evaluate(start), 1
    history: deque[tuple[Floats, Floats]] = deque(maxlen=_REMEMBERED_STEPS)
    while evaluations < _MOST_EVALUATIONS:
        step = _quasi_newton_step(here, history)
        if step @ here.gradient / 2 < tolerance:
            return Maximum(parameters, here.log_likelihood, evaluations, True)
        # One wild parameter should not hold back the others, unless cutting it short turns the step downhill.
        clipped = np.clip(step, -_LONGEST_STEP, _LONGEST_STEP)
        step = clipped if clipped @ here.gradient > 0 else step * _LONGEST_STEP / np.abs(step).max()
        for _ in range(3 if history else 10):
            there, evaluations = evaluate(parameters + step), evaluations + 1
            if _is_uphill(here, there, step):
                break
            step = step / 3
        else:
            if not history:
                break
            history.clear()  # the remembered curvature misleads: start again from a plain EM step
            continue
        change = here.gradient - there.gradient
        if step @ change > 0:
            history.append((step, change))
        else:
            history.clear()
        parameters, here = parameters + step, there
    return Maximum(parameters, here.log_likelihood, evaluations, False)


def _is_uphill(here: Evaluation, there: Evaluation, step: Floats) -> bool:
    gain = there.objective - here.objective
    # Near the top, gains drown in float32 rounding, but the slopes at the two ends still tell.
    if abs(gain) < 5e-7 * abs(here.objective):
        return bool(step @ (here.gradient + there.gradient) > 0)
    return gain > 0


def _quasi_newton_step(here: Evaluation, history: deque[tuple[Floats, Floats]]) -> Floats:
    gradient, shares = here.gradient, []
    for step, change in reversed(history):
        shares.append(step @ gradient / (step @ change))
        gradient = gradient - shares[-1] * change
    direction = here.em_step(gradient)
    for (step, change), share in zip(history, reversed(shares), strict=True):
        direction = direction + (share - change @ direction / (step @ change)) * step
    return direction
