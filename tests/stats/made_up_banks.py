"""Adaptive tests with known curves, made without the product's code."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import softmax
from tests.in_memory import sheet_from

from scoreaudit.sheets.sheet import Sheet
from scoreaudit.stats.irt.credit_fit import Bank

TEST = {"year": 2024, "grade": 5, "subject": "math"}
ROOM_SIZE = 25


def made_up_bank(rng, n_items):
    """Two thirds are choices. The others are worth 1 to 3 points."""
    is_choice = rng.random(n_items) < 2 / 3
    max_points = np.where(is_choice, 1, rng.integers(1, 4, n_items))
    difficulty = np.sort(rng.normal(0, 1.2, n_items))
    steps = difficulty[:, None] + 0.8 * (np.arange(3) - (max_points[:, None] - 1) / 2)
    steps[np.arange(3) >= max_points[:, None]] = np.nan
    a = rng.lognormal(0.25, 0.25, n_items) / np.sqrt(max_points)
    return Bank(max_points, is_choice / 4, a, steps, is_choice * rng.uniform(0.12, 0.25, n_items))


def true_chances(bank, items, ability):
    """Returns (..., categories)."""
    rises = np.nan_to_num(bank.a[items, None] * (ability[..., None] - bank.steps[items]), nan=-1e9)
    chances = softmax(np.concatenate([np.zeros((*rises.shape[:-1], 1)), rises.cumsum(axis=-1)], axis=-1), axis=-1)
    chances *= 1 - bank.c[items, None]
    chances[..., 1] += bank.c[items]
    return chances


def drawn(rng, chances):
    return (chances.cumsum(axis=-1)[..., :-1] < rng.random((*chances.shape[:-1], 1))).sum(axis=-1).astype(np.int8)


def take_adaptively(rng, bank, ability, length):
    """Each item is near a running estimate, and new to the student. Returns items and points."""
    difficulty, n = np.nanmean(bank.steps, axis=1), len(ability)
    order, estimate = np.argsort(difficulty), np.zeros(n)
    items, points = np.full((n, length), -1, np.int32), np.zeros((n, length), np.int8)
    for place in range(length):
        rank = np.searchsorted(difficulty[order], estimate + rng.normal(0, 0.3, n)).clip(length, len(order) - length)
        step = rng.choice([-1, 1], n)
        while (is_met := (items == order[rank, None]).any(axis=1)).any():
            rank += is_met * step
        items[:, place] = item = order[rank]
        points[:, place] = drawn(rng, true_chances(bank, item, ability))
        surprise = points[:, place] - true_chances(bank, item, estimate) @ np.arange(4)
        estimate += bank.a[item] * surprise / (1 + 0.35 * (place + 1))
    return items, points


def on_vendor_scale(bank, mean, sd, metric=1.0):
    return bank._replace(a=bank.a / sd / metric, steps=mean + sd * bank.steps)


def unaided(bank):
    return bank._replace(steps=np.full(bank.steps.shape, np.nan))


def adaptive_state(seed, n_students, n_items, length=36):
    rng = np.random.default_rng(seed)
    bank, room = made_up_bank(rng, n_items), np.arange(n_students) // ROOM_SIZE
    ability = 0.4 * rng.normal(size=room[-1] + 1)[room] + 0.92 * rng.normal(size=n_students)
    items, points = take_adaptively(rng, bank, ability, length)
    prior = 0.8 * ability + 0.6 * rng.normal(size=n_students)
    return SimpleNamespace(rng=rng, bank=bank, room=room, ability=ability, prior=prior, items=items, points=points)


def bank_sheet(state, vendor, **cells):
    """cells: further fields of `met`, each (students, places). The sheet's rows are in the state's order."""
    n_students, length = state.items.shape
    ids = np.array([f"i{item:05}" for item in range(len(vendor.a))])
    fields = {"item_id": pa.array(ids).take(state.items.ravel()), "points": pa.array(state.points.ravel())}
    fields |= {name: pa.array(values.ravel()) for name, values in cells.items()}
    met = pa.ListArray.from_arrays(
        np.arange(n_students + 1) * length, pa.StructArray.from_arrays(list(fields.values()), list(fields))
    )
    students = {
        "school_id": [f"{room // 4:05}" for room in state.room],
        "classroom_id": [f"{room:05}" for room in state.room],
        "student_id": [f"{student:06}" for student in range(n_students)],
        "met": pd.arrays.ArrowExtensionArray(met),
    }
    is_choice = vendor.blind_guess > 0
    keys = {
        "item_id": ids,
        "key": "",
        "status": np.where(is_choice, "scored", "constructed"),
        "max_points": vendor.max_points,
        "a": vendor.a,
        "b": np.where(is_choice, vendor.steps[:, 0], np.nan),
        "c": vendor.c,
        "steps": [
            None if own else steps[np.isfinite(steps)] for own, steps in zip(is_choice, vendor.steps, strict=True)
        ],
    }
    sheet = sheet_from(pd.DataFrame(TEST | students), pd.DataFrame(TEST | keys), TEST.values())
    return Sheet(sheet.test, sheet.students.assign(**{"prior:math": state.prior}), sheet.forms)
