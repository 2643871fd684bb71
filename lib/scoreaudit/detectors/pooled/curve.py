"""The data of Figure II: how often SCORE is high, against the rank of ANSWERS."""

import warnings

import numpy as np
import pandas as pd

from scoreaudit.detectors.pooled.prevalence import in_full_tests
from scoreaudit.stats.arrays import Floats
from scoreaudit.stats.paper.prevalence import CUTOFFS, in_middle, linear_terms, middle_line

CELLS, DEGREE = 200, 7
FEWEST_HIGH_FOR_PROBIT = 25


def cell_sums(rooms: pd.DataFrame) -> pd.DataFrame:
    """By cut-off and cell: the rooms' ranks, how many have SCORE high, and the terms of the line."""
    rooms = rooms[in_full_tests(rooms)].sort_values(["answers_rank", "score_rank"])
    rank, sums = rooms.answers_rank.to_numpy(float), []
    for cutoff in CUTOFFS:
        high = rooms.score_rank.to_numpy(float) > cutoff
        terms = pd.DataFrame(linear_terms(rank, high, high)).add_prefix("term_")
        terms = terms.assign(cutoff=cutoff, cell=np.minimum(rank * CELLS, CELLS - 1).astype(int) + 1, n_rooms=1)
        terms = terms.assign(ranks=rank, high=high, middle=in_middle(rank), middle_high=in_middle(rank) & high)
        sums.append(terms.groupby(["cutoff", "cell"], as_index=False).sum())
    return pd.concat(sums)


def prevalence_curve(sums: pd.DataFrame) -> pd.DataFrame:
    """Rows of `prevalence_curve`, from the `cell_sums` of all rooms."""
    curves = []
    for cutoff, parts in sums.groupby("cutoff"):
        cells = parts.groupby("cell", as_index=False).sum()
        curve = cells[["cell", "n_rooms"]].assign(
            answers_rank=cells.ranks / cells.n_rooms, share_high=cells.high / cells.n_rooms
        )
        intercept, slope = middle_line(cells.filter(like="term_").sum().to_numpy())
        curves.append(
            curve.assign(
                score_cutoff=cutoff,
                probit=_probit(curve) if cells.high.sum() >= FEWEST_HIGH_FOR_PROBIT else np.nan,
                baseline=cells.middle_high.sum() / (cells.middle.sum() or np.nan),
                projection=intercept + slope * curve.answers_rank,
            )
        )
    return pd.concat(curves or [pd.DataFrame()], ignore_index=True)


def _probit(curve: pd.DataFrame) -> Floats | float:
    """A probit on a seventh-order polynomial, fitted to the cells' counts; NaN where it does not converge."""
    from statsmodels.genmod.families import Binomial, links  # slow to import, and the driver never needs it
    from statsmodels.genmod.generalized_linear_model import GLM

    powers = np.polynomial.legendre.legvander(2 * curve.answers_rank.to_numpy() - 1, DEGREE)
    model = GLM(curve.share_high.to_numpy(), powers, Binomial(links.Probit()), var_weights=curve.n_rooms.to_numpy())
    with warnings.catch_warnings(action="ignore"):
        fit = model.fit()
    return fit.fittedvalues if fit.converged else np.nan
