"""A small online test with time stamps, written apart from the product's simulator. Arrays are (students, items)."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from tests.in_memory import sheet_from

from scoreaudit.detectors.steps import fit_models, judge_test, reasons_for, score_bundle
from scoreaudit.settings import Settings
from scoreaudit.warehouse.packing import model_of, packed_model
from scoreaudit.warehouse.tables.inputs import MET

TEST = {"year": 2026, "grade": 5, "subject": "math"}
MONDAY, MINUTE, HOUR, DAY = pd.Timestamp("2026-04-20").timestamp(), 60, 3_600, 86_400
SIZE, PART, ROOMS_IN_A_SCHOOL = 20, 16, 3
FIRST_PART, SECOND_PART = slice(0, PART), slice(PART, None)


def room(number):
    return slice(number * SIZE, (number + 1) * SIZE)


@dataclass
class Timed:
    times: np.ndarray
    points: np.ndarray
    first_points: np.ndarray

    def put_right(self, students, items, times):
        self.first_points[students, items], self.points[students, items], self.times[students, items] = 0, 1, times

    def sheet(self, sessions=True, bank=True):
        n, width = self.times.shape
        rooms, places = np.divmod(np.arange(n), SIZE)[0], np.tile(np.arange(width), n)
        cells = {"item_id": places.astype(str), "points": self.points, "first_points": self.first_points}
        cells["answered_at"] = self.times.round()
        if sessions:
            cells["session_id"] = np.array([f"{r}-{part}" for r in range(n // SIZE) for part in (1, 2)])[
                2 * np.repeat(rooms, width) + places // PART
            ]
            cells["proctor_id"] = np.repeat(rooms, width).astype(str)
        fields = [
            pa.array(cells[field.name].ravel(), field.type, from_pandas=True)
            if field.name in cells
            else pa.nulls(n * width, field.type)
            for field in MET
        ]
        met = pa.ListArray.from_arrays(np.arange(n + 1) * width, pa.StructArray.from_arrays(fields, fields=list(MET)))
        ids = {"school_id": rooms // ROOMS_IN_A_SCHOOL, "classroom_id": rooms, "student_id": np.arange(n)}
        students = pd.DataFrame(ids).astype(str).assign(**TEST, met=pd.arrays.ArrowExtensionArray(met))
        items = pd.DataFrame({"item_id": np.arange(width).astype(str), "key": "", "status": "constructed", **TEST})
        if not bank:
            items["position"] = np.arange(width) + 1
            students["answers"] = ["".join(row) for row in self.points.astype(str)]
        return sheet_from(students, items, TEST.values())


def honest(n_rooms=90, seed=0, hours=(8.5, 13), pace_sd=0.25, time_called=0.0):
    """Two parts on two days, with make-ups. time_called: the share of sessions that check their work at once."""
    rng, n = np.random.default_rng(seed), n_rooms * SIZE
    rooms, shape = np.arange(n) // SIZE, (n, 2, PART)
    days = rng.choice([0, 1, 2, 3, 7, 8, 9, 10], n_rooms)[:, None] + np.arange(2)
    starts = (MONDAY + days * DAY + rng.uniform(*hours, (n_rooms, 2)) * HOUR)[rooms] + rng.uniform(0, 60, (n, 2))
    is_absent = rng.random((n, 2)) < 0.03
    starts[is_absent] += 7 * DAY + rng.uniform(0, HOUR, is_absent.sum())
    seconds = rng.gamma(3, 20, shape) * rng.lognormal(0, pace_sd, (n, 1, 1)) * rng.lognormal(0, 0.4, shape[1:])
    times = starts[..., None] + seconds.cumsum(axis=2)
    points = (rng.random(shape) < 0.6).astype(np.int8)
    changed = rng.random(shape) < rng.beta(1, 10, (n, 1, 1))
    first_points = np.where(changed, rng.random(shape) < 0.25, points).astype(np.int8)
    points[changed] = 1 - first_points[changed]
    in_review, finished = changed & (rng.random(shape) < 0.7), times[..., -1]
    called = np.quantile(finished.reshape(n_rooms, SIZE, 2), 0.75, axis=1, method="lower")[rooms]
    reviews = np.where((rng.random((n_rooms, 2)) < time_called)[rooms], np.maximum(finished, called), finished)
    times = np.where(in_review, reviews[..., None] + (rng.uniform(10, 50, shape) * in_review).cumsum(axis=2), times)
    return Timed(*(values.reshape(n, -1) for values in (times, points, first_points)))


def clock_tables(sheet, cut=None):
    """cut: a row at which a school starts, to score two bundles."""
    settings = Settings(detectors="clock")
    models = fit_models(sheet, settings)
    if "clock" not in reasons_for(models):
        models["clock"] = model_of(packed_model(models["clock"]), type(models["clock"]))
    bundles = [sheet.take(slice(0, cut)), sheet.take(slice(cut, None))] if cut else [sheet]
    scored = [score_bundle(bundle, models, settings) for bundle in bundles]
    return judge_test({name: [each[name] for each in scored] for name in scored[0]}, reasons_for(models), settings)
