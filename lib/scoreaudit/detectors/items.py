"""The curves of items of every type, and their drift from the vendor's parameters."""

import numpy as np
import pandas as pd

from scoreaudit.detectors.base import Detector, Frames, Work, list_column
from scoreaudit.detectors.credit import CREDIT
from scoreaudit.stats.irt.credit_fit import CreditFit
from scoreaudit.stats.irt.drift import FEWEST_STUDENTS
from scoreaudit.warehouse.tables.item_parameters import ITEM_CURVES, ITEM_DRIFT


def describe_items(work: Work) -> Frames:
    """Only the bundle that holds the test's first school gives them."""
    if work.sheet.students.school.iloc[0] > 1:
        return {}
    fit = work[CREDIT].fit
    items = pd.DataFrame({"item_id": work.sheet.forms.bank.item_id, "n_students": fit.students})
    return {ITEM_CURVES.name: _with_curves(items, fit), ITEM_DRIFT.name: _with_drift(items, fit)[fit.is_given]}


def _with_curves(items: pd.DataFrame, fit: CreditFit) -> pd.DataFrame:
    curves = fit.curves
    rows, steps = np.nonzero(np.arange(curves.intercepts.shape[1]) < curves.max_points[:, None])
    return items.assign(
        model=np.select([curves.max_points > 1, curves.guessing > 0], ["gpcm", "3pl"], "2pl"),
        origin=np.select([fit.is_tied, fit.is_given], ["vendor", "refitted"], "fitted"),
        slope=curves.slope,
        intercepts=list_column(curves.intercepts[rows, steps], rows, len(items)),
        guessing=curves.guessing,
    )


def _with_drift(items: pd.DataFrame, fit: CreditFit) -> pd.DataFrame:
    drift, is_unjudged = fit.drift, np.isnan(fit.drift.q_value)
    is_tilted = np.abs(drift.tilt_z) > np.abs(drift.shift_z)
    direction = np.where(is_tilted, 2 + (drift.tilt > 0), drift.shift > 0)
    note = np.full(len(items), None)
    if fit.metric != 1:
        note[:] = f"the vendor's discriminations fit only when multiplied by {fit.metric:.2f}, and were read so"
    note[is_unjudged] = f"fewer than {FEWEST_STUDENTS} students answered it"
    if not fit.is_tied.any():
        note[:] = "the vendor's parameters do not fit this test as a whole, so every item was refitted"
    return items.assign(
        observed=drift.observed,
        expected=drift.expected,
        shift=drift.shift,
        z=drift.shift_z,
        slope_change=drift.tilt,
        slope_z=drift.tilt_z,
        direction=np.array(["harder", "easier", "flatter", "steeper", None])[np.where(is_unjudged, 4, direction)],
        p_value=drift.p_value,
        q_value=drift.q_value,
        flagged=pd.arrays.BooleanArray(drift.flagged, is_unjudged),
        note=note,
    )


ITEM_DESCRIPTIONS = Detector("items", (ITEM_CURVES, ITEM_DRIFT), (CREDIT,), describe_items)
