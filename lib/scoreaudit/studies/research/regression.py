"""Linear probability models with fixed effects and clustered errors, fitted by statsmodels."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import lsmr
from statsmodels.regression.linear_model import OLS

from scoreaudit.stats.arrays import Floats, Ints
from scoreaudit.studies.research.formulas import Formula, design_matrix

NOTHING_LEFT = 1e-7  # a column that shrinks to this share of its length is collinear


def regress(rooms: pd.DataFrame, outcome: str, formula: Formula, cluster: Sequence[str]) -> pd.DataFrame:
    """One row per term, as in `patterns` and `incentives`. What cannot be estimated has a `note` that says why."""
    rooms = rooms.loc[rooms[outcome].notna(), list(dict.fromkeys([outcome, *formula.variables, *cluster]))]
    used = rooms.dropna()
    clusters = _codes(used, cluster)
    about = {
        "outcome": outcome,
        "formula": formula.text,
        "clustered_by": "^".join(cluster),
        "n_rooms": len(used),
        "n_left_out": len(rooms) - len(used),
        "n_clusters": len(np.unique(clusters)),
        "outcome_mean": used[outcome].mean(),
    }
    if used.empty:
        obstacle = f"no room has every variable; '{rooms.isna().sum().idxmax()}' is missing most often"
    elif used[outcome].nunique() < 2:
        obstacle = "the outcome is the same in every room"
    elif about["n_clusters"] < 2:
        obstacle = f"clustered errors need more than one value of {about['clustered_by']}"
    else:
        obstacle = None
    rows = (
        pd.DataFrame({"term": map(":".join, formula.terms), "note": obstacle})
        if obstacle
        else _fit(used, outcome, formula, clusters)
    )
    return rows.assign(position=np.arange(len(rows)) + 1, **about)


def _codes(rooms: pd.DataFrame, names: Sequence[str]) -> Ints:
    return rooms.groupby(list(names), observed=True).ngroup().to_numpy()


def _fit(rooms: pd.DataFrame, outcome: str, formula: Formula, clusters: Ints) -> pd.DataFrame:
    design, values = design_matrix(formula, rooms), rooms[outcome].to_numpy(float)
    effects = [_codes(rooms, effect) for effect in formula.fixed_effects] or [np.zeros(len(rooms), int)]
    within = _remove_effects(np.column_stack([values, design]), effects)
    notes = _collinearity(design, within[:, 1:], formula)
    kept = np.flatnonzero([note is None for note in notes])
    rows = pd.DataFrame({"term": design.columns, "note": notes})
    # Effects nested in the clusters cost no degrees of freedom (Cameron & Miller 2015).
    crossing = [effect for effect in effects if (pd.Series(clusters).groupby(effect).nunique() > 1).any()]
    spare = len(rooms) - len(kept) - 1 - sum(effect.max() for effect in crossing)
    if not len(kept) or spare < 1 or np.linalg.norm(within[:, 0]) < NOTHING_LEFT:
        return rows.fillna({"note": "the fixed effects and other terms leave nothing to explain"})
    lengths = np.linalg.norm(within[:, 1 + kept], axis=0)  # so that a year and its cube can share a matrix
    fit = OLS(within[:, 0], within[:, 1 + kept] / lengths, hasconst=False).fit(
        method="qr", cov_type="cluster", cov_kwds={"groups": clusters}, use_t=True
    )
    estimate, widening = fit.params / lengths, np.sqrt((len(rooms) - len(kept)) / spare)
    test = fit.t_test(np.diag(1 / lengths), cov_p=fit.cov_params() * widening**2)
    low, high = test.conf_int().T
    results = {
        "estimate": estimate,
        "std_error": test.sd.ravel(),
        "ci_low": low,
        "ci_high": high,
        "p_value": test.pvalue.ravel(),
    }
    return rows.join(pd.DataFrame(results, kept)).assign(r_squared=1 - fit.ssr / (len(values) * values.var()))


def _remove_effects(columns: Floats, effects: list[Ints]) -> Floats:
    """What the fixed effects leave of each column. Regressing these gives the full model's coefficients."""
    rows = np.arange(len(columns))
    dummies = sparse.hstack([sparse.csr_array((np.bincount(codes)[codes] ** -0.5, (rows, codes))) for codes in effects])
    columns = np.asfortranarray(columns - columns.mean(axis=0))
    for column in columns.T:
        column -= dummies @ lsmr(dummies, column, atol=1e-13, btol=1e-13, conlim=0, maxiter=5000)[0]
    return columns


def _collinearity(design: pd.DataFrame, within: Floats, formula: Formula) -> list[str | None]:
    """For each column, why it is left out; of collinear columns the earliest stay."""
    triangle = np.asarray(np.linalg.qr(within, mode="r"))  # the same angles as `within`, in few rows
    effects = " + ".join("^".join(effect) for effect in formula.fixed_effects)
    kept: list[int] = []
    notes: list[str | None] = []
    for number, (_, values) in enumerate(design.items()):
        column, length = triangle[:, number], np.linalg.norm(values - values.mean())
        weights = np.linalg.lstsq(triangle[:, kept], column, rcond=None)[0]
        if values.min() == values.max():
            notes.append("left out: it is the same in every room")
        elif np.linalg.norm(column) < NOTHING_LEFT * length:
            notes.append(f"left out: it is collinear with the fixed effects {effects}")
        elif np.linalg.norm(column - triangle[:, kept] @ weights) < NOTHING_LEFT * length:
            shares = np.abs(weights) * np.linalg.norm(triangle[:, kept], axis=0) / np.linalg.norm(column)
            notes.append(f"left out: it is collinear with {', '.join(design.columns[kept][shares > 1e-4])}")
        else:
            notes.append(None)
            kept.append(number)
    return notes
