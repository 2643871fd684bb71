"""How much could be seen on a test: standard cheating, planted in copies of its own rooms."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from scoreaudit.detectors.ability import (
    SHARED,
    abilities_for,
    achievement,
    honest_models,
    screening,
    sittings,
)
from scoreaudit.detectors.base import Model, Work
from scoreaudit.stats.arrays import Floats, Ints
from scoreaudit.stats.calibration import RoomCalibration, would_be_flagged
from scoreaudit.stats.tampering.planting import SCENARIOS, scaled_to
from scoreaudit.stats.tampering.score import score_tampering

ROOMS_PER_SCENARIO, MOST_STUDENTS = 10, 6_000


@dataclass(frozen=True)
class PlantedRooms:
    """Each is (rooms,). A size and an achievement are rounded, so that they point to no real room."""

    scenario: np.ndarray
    score: Floats
    size: Floats
    achievement: Floats


def rounded_rooms(scenarios: np.ndarray, scores: Floats, sizes: Ints, levels: Floats) -> PlantedRooms:
    return PlantedRooms(scenarios, scores, 2 ** (np.round(2 * np.log2(sizes)) / 2), np.round(2 * levels) / 2)


def _plant(work: Work) -> PlantedRooms:
    trusted, names = screening(work).trusted, np.array(list(SCENARIOS))
    sizes, settings = np.diff(trusted.sheet.room_bounds), work.settings.tampering
    usable = np.flatnonzero(sizes >= settings.min_students)
    if not len(usable) or len(work.sheet.rooms) < settings.min_rooms:  # then no room will be judged
        return PlantedRooms(names[:0], *np.zeros((3, 0)))
    rounds = np.clip(MOST_STUDENTS // (len(names) * sizes[usable].mean()), 1, ROOMS_PER_SCENARIO).astype(int)
    rooms = np.resize(usable, rounds * len(names))
    rows, copies = sittings(trusted).take(rooms)
    sheet = trusted.sheet.take(rows)
    sheet.students["room"] = np.repeat(np.arange(len(rooms)), sizes[rooms])
    answers, scenarios, rng = copies.answers, np.resize(names, len(rooms)), np.random.default_rng(work.settings.seed)
    options, key = (
        answers.options.copy(),
        np.where(answers.right, answers.options, answers.key.argmax(axis=1)[answers.items]),
    )
    for name, first, last in zip(scenarios, copies.bounds[:-1], copies.bounds[1:], strict=True):
        options[first:last] = scaled_to(SCENARIOS[name], options.shape[1])(options[first:last], key[first:last], rng)
    answers, copied = replace(answers, options=options), Work(sheet, work.settings, work.models)
    copies = copies._replace(answers=answers, abilities=abilities_for(copied, answers))
    scores = score_tampering(copies, honest_models(work, work[SHARED])).score
    return rounded_rooms(scenarios, scores, sizes[rooms], achievement(copied, copies.abilities))


PLANTED = Model("planted_rooms", PlantedRooms, _plant)


def sensitivity(
    planted: pd.DataFrame, calibration: RoomCalibration, p_values: Floats, n_tested: int, rate: float
) -> pd.DataFrame:
    """The rows of `sensitivity`. p_values: of the test's real rooms. rate: of false discoveries."""
    own = calibration.p_values(*(planted[name].to_numpy(float) for name in ("score", "size", "achievement")))
    flags = (
        planted.assign(flagged=would_be_flagged(own, p_values, n_tested, rate))
        .groupby("scenario", as_index=False)
        .flagged
    )
    return flags.agg(n_planted="size", n_flagged="sum")
