"""The data of Figure II: how often SCORE is high, against the rank of ANSWERS."""

import warnings

import numpy as np
import pandas as pd

from scoreaudit.detectors.pooled.prevalence import in_full_tests
from scoreaudit.stats.arrays import Floats
from scoreaudit.stats.paper.prevalence import CUTOFFS, in_middle, linear_terms, middle_line

CELLS, DEGREE = 200, 7
FEWEST_HIGH_FOR_PROBIT = 25


def prevalence_curve(rooms: pd.DataFrame) -> pd.DataFrame:
    """Rows of `prevalence_curve`. rooms: answers_rank, score_rank and mode."""
    rooms = rooms[in_full_tests(rooms)].sort_values(["answers_rank", "score_rank"])
    if rooms.empty:
        return pd.DataFrame()
    rank = rooms.answers_rank.to_numpy(float)
    cell = np.minimum(rank * CELLS, CELLS - 1).astype(int) + 1
    curves = []
    for cutoff in CUTOFFS:
        high = rooms.score_rank.to_numpy(float) > cutoff
        cells = pd.DataFrame({"cell": cell, "rank": rank, "high": high}).groupby("cell", as_index=False)
        curve = cells.agg(answers_rank=("rank", "mean"), n_rooms=("high", "size"), share_high=("high", "mean"))
        intercept, slope = middle_line(linear_terms(rank, high, high).sum(axis=0))
        curves.append(
            curve.assign(
                score_cutoff=cutoff,
                probit=_probit(curve) if high.sum() >= FEWEST_HIGH_FOR_PROBIT else np.nan,
                baseline=pd.Series(high[in_middle(rank)]).mean(),
                projection=intercept + slope * curve.answers_rank,
            )
        )
    return pd.concat(curves, ignore_index=True)


def _probit(curve: pd.DataFrame) -> Floats | float:
    """A probit on a seventh-order polynomial, fitted to the cells' counts; NaN where it does not converge."""
    from statsmodels.genmod.families import Binomial, links  # slow to import, and the driver never needs it
    from statsmodels.genmod.generalized_linear_model import GLM

    powers = np.polynomial.legendre.legvander(2 * curve.answers_rank.to_numpy() - 1, DEGREE)
    model = GLM(curve.share_high.to_numpy(), powers, Binomial(links.Probit()), var_weights=curve.n_rooms.to_numpy())
    with warnings.catch_warnings(action="ignore"):
        fit = model.fit()
    return fit.fittedvalues if fit.converged else np.nan
