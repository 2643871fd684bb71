"""Set each group's value against the ordinary spread of groups like it: an empirical null (Efron 2004)."""

from typing import NamedTuple

import numpy as np
from scipy.special import chdtr, stdtr

from scoreaudit.stats.arrays import Floats

FEWEST_GROUPS = 20
GROUPS_PER_DEGREE = 4  # a trimmed variance is far less certain than a plain one
# Groups further out than this many standard deviations are left out of each round. The narrow start finds the bulk.
TRIMMING = (np.inf, 2.0, 1.5, 1.5, 2.0, 2.5, 2.5, 3.0, 3.0, 3.0)


class Ordinary(NamedTuple):
    """Each field is (groups,); NaN where the value is, and everywhere if under FEWEST_GROUPS have one."""

    expected: Floats
    sd: Floats
    z: Floats
    p_value: Floats  # the upper tail


def against_ordinary(
    values: Floats, least_variance: Floats, covariates: list[Floats], variance_terms: list[Floats], tail_degrees: float
) -> Ordinary:
    """Fit a mean and a variance to the bulk of the groups, so that a few outliers drag neither.

    The mean is linear in the covariates. The variance is `least_variance`, which chance alone gives, plus a constant
    and multiples of the terms, none of them negative. The tail is Student's t, heavier where groups are few.
    """
    from scipy.optimize import nnls  # slow to import, and only judging needs it

    results = np.full((4, len(values)), np.nan)
    known = np.isfinite(values) & (least_variance > 0)
    if known.sum() < FEWEST_GROUPS:
        return Ordinary(*results)
    design = np.column_stack([np.ones(known.sum()), *(_centred(each[known]) for each in covariates)])
    terms = np.column_stack([np.ones(len(values)), *variance_terms])[known]
    values, least = values[known], least_variance[known]
    expected, variance = np.full(len(values), np.median(values)), least + values.var()
    for limit in TRIMMING:
        distance = np.abs(values - expected) / np.sqrt(variance)
        kept = distance <= max(limit, np.median(distance))
        weight = kept / np.sqrt(variance)
        expected = design @ np.linalg.lstsq(design * weight[:, None], values * weight, rcond=1e-9)[0]
        # What trimming and the fitted mean take from a normal variance is put back.
        shrinkage = chdtr(3, limit**2) / chdtr(1, limit**2) * (1 - design.shape[1] / kept.sum())
        excess, weight = (values - expected) ** 2 / shrinkage - least, kept * variance.min() / variance
        variance = least + terms @ nnls(terms * weight[:, None], excess * weight)[0]
    z = (values - expected) / np.sqrt(variance)
    degrees = min(tail_degrees, len(values) / GROUPS_PER_DEGREE)
    results[:, known] = expected, np.sqrt(variance), z, stdtr(degrees, -z)
    return Ordinary(*results)


def _centred(covariate: Floats) -> Floats:
    """A group that lacks the covariate counts as average."""
    known = np.isfinite(covariate)
    return np.where(known, covariate - covariate[known].sum() / max(known.sum(), 1), 0)


def share_as_high(values: Floats, everybody: Floats) -> Floats:
    """The share of all known values that are at least as high as each of these."""
    ordered = np.sort(everybody[np.isfinite(everybody)])
    return np.where(np.isnan(values), np.nan, 1 - np.searchsorted(ordered, values) / max(len(ordered), 1))
