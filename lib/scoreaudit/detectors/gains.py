"""Each room's and school's gain, next year's fall-back, and bunching above a cut score. None of it sets a status."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from scoreaudit.detectors.base import CannotFit, Detector, Evidence, Frames, Model, Work
from scoreaudit.detectors.checks import with_check
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.stats.arrays import Floats
from scoreaudit.stats.calibration import q_values
from scoreaudit.stats.groups.gains import ScorePrediction, fit_score_prediction, stabilised_share
from scoreaudit.stats.groups.ordinary_spread import FEWEST_GROUPS, Ordinary, against_ordinary
from scoreaudit.warehouse.schema import ROOM
from scoreaudit.warehouse.tables.classrooms import CALIBRATION
from scoreaudit.warehouse.tables.signals import GAIN_ROOMS, GAIN_SCHOOLS

ROOM_SUMS = "gain_sums"
FEWEST_STUDENTS, STUDENTS_PER_PREDICTOR = 50, 30
TAIL_DEGREES = 12  # real teachers' effects have heavier tails than the normal distribution


@dataclass(frozen=True)
class GainModel:
    score_names: tuple[str, ...]  # the main one first
    prediction: ScorePrediction


@dataclass(frozen=True)
class CutScore:
    cut: float
    band: float
    is_number_right: bool


def _fit_gains(work: Work) -> GainModel:
    sheet = work.sheet
    earlier = sheet.students[[name for name in sheet.other_scores if name.startswith("prior:")]]
    counts, own = earlier[sheet.students.score.notna()].count(), f"prior:{sheet.test.subject}"
    if not (counts >= FEWEST_STUDENTS).any():
        raise CannotFit(f"fewer than {FEWEST_STUDENTS} students have a score from the year before")
    main = own if counts.get(own, 0) >= counts.max() / 2 else counts.idxmax()
    rows = (sheet.students.score.notna() & earlier[main].notna()).to_numpy()
    counts = earlier[rows].drop(columns=main).count()
    names = (main, *counts[counts >= FEWEST_STUDENTS].nlargest(rows.sum() // (4 * STUDENTS_PER_PREDICTOR)).index)
    scores = sheet.students.score.to_numpy(float)
    return GainModel(
        names, fit_score_prediction(scores[rows], earlier[list(names)].to_numpy(float)[rows], sheet.room[rows])
    )


def _fit_cut(work: Work) -> CutScore:
    test, settings = work.sheet.test, work.settings.gains
    year, grade, subject = test.year, test.grade, test.subject
    names = [
        name for name in (f"{subject}:{grade}:{year}", f"{subject}:{grade}", subject) if name in settings.cut_scores
    ]
    if not names:
        raise CannotFit("gains.cut_scores has no cut score for the test")
    is_number_right = bool(work.sheet.students.scale_score.isna().all())
    cut, scores = settings.cut_scores[names[0]], _reported(work.sheet, is_number_right)
    if not ((scores < cut).any() and (scores >= cut).any()):
        raise CannotFit(f"the cut score {cut:g} lies outside the test's scores")
    # The band takes in at least the nearest score on each side, however coarse the scale.
    nearest = max(cut - scores[scores < cut].max(), 1.001 * (scores[scores >= cut].min() - cut))
    return CutScore(cut, float(max(settings.cut_band * np.nanstd(scores), nearest)), is_number_right)


def share_at_cut(work: Work) -> float:
    """Of students with a score, those who reach the cut; NaN where none is known."""
    try:
        cut = _fit_cut(work)
    except CannotFit:
        return np.nan
    scores = _reported(work.sheet, cut.is_number_right)
    return float(np.mean(scores[np.isfinite(scores)] >= cut.cut))


def _reported(sheet: Sheet, is_number_right: bool) -> Floats:
    if is_number_right:
        return sheet.forms.points(sheet.students.answers, sheet.form)
    return sheet.students.scale_score.to_numpy(float)


GAIN_MODEL, CUT_SCORE = Model("gains", GainModel, _fit_gains), Model("cut_score", CutScore, _fit_cut)


def sum_rooms(work: Work) -> Frames:
    """Sums, so that a school's row is the sum of its rooms' rows."""
    sheet, scores = work.sheet, work.sheet.students.score.to_numpy(float)
    predicted, near, above = np.full(len(sheet), np.nan), np.zeros(len(sheet), bool), np.zeros(len(sheet), bool)
    with suppress(CannotFit):
        earlier = sheet.students[list(work[GAIN_MODEL].score_names)].to_numpy(float)
        rows = np.isfinite(scores + earlier[:, 0])
        predicted[rows] = work[GAIN_MODEL].prediction.predict(earlier[rows], sheet.room[rows])
    with suppress(CannotFit):
        cut = work[CUT_SCORE]
        margin = _reported(sheet, cut.is_number_right) - cut.cut
        near, above = (-cut.band <= margin) & (margin < cut.band), margin >= 0
    sums = {"near": sheet.room_sums(near), "above": sheet.room_sums(near & above)}
    measures = {"score": scores, "predicted": predicted, "gain": scores - predicted}
    for name, values in (measures | {"fall": scores - sheet.own_subject("next")}).items():
        known = np.nan_to_num(values)
        for power, terms in enumerate([np.isfinite(values), known, known**2]):
            sums[f"{name}_{power}"] = sheet.room_sums(terms)
    return {ROOM_SUMS: sheet.rooms.assign(**sums)}


def judge_gains(evidence: Evidence) -> Frames:
    sums, fewest = evidence.frames[ROOM_SUMS], evidence.settings.gains.min_students
    for name in ("gain", "fall"):
        size = sums[f"{name}_0"]
        within = (sums[f"{name}_2"] - sums[f"{name}_1"] ** 2 / size).sum() / max((size - 1).clip(lower=0).sum(), 1)
        sums = sums.assign(**{f"{name}_noise": within * size, f"{name}_pairs": size.astype(float) ** 2})
    rooms = _judged(sums, fewest)
    schools = _judged(sums.drop(columns="classroom_id").groupby("school_id", as_index=False).sum(), fewest)
    frames = {GAIN_ROOMS.name: rooms, GAIN_SCHOOLS.name: schools}
    p_values = rooms.p_value.dropna().to_numpy()
    if len(p_values):
        return frames | {CALIBRATION.name: with_check(evidence, "gains", p_values)}
    evidence.skipped["gains"] = (
        f"fewer than {FEWEST_GROUPS} rooms have {fewest} students with a score from the year before"
    )
    return frames


def _judged(sums: pd.DataFrame, fewest: int) -> pd.DataFrame:
    """A row for each room or school that has a gain, a fall-back or students near the cut."""

    def mean(name: str) -> Floats:
        return (sums[f"{name}_1"] / sums[f"{name}_0"]).to_numpy()

    def against_others(name: str, covariates: list[Floats]) -> Ordinary:
        size = sums[f"{name}_0"].where(sums[f"{name}_0"] >= fewest).to_numpy(float)
        noise, teachers = (sums[f"{name}_{part}"].to_numpy() / size**2 for part in ("noise", "pairs"))
        return against_ordinary(mean(name), noise, covariates, [teachers, 1 / size], TAIL_DEGREES)

    gain = against_others("gain", [])
    fall = against_others("fall", [mean("score"), mean("gain")])
    offset = np.nan_to_num(gain.expected)
    rows = sums.filter(ROOM).assign(
        n_students=sums.gain_0,
        mean_score=mean("predicted") + mean("gain"),
        expected_score=mean("predicted") + offset,
        excess_gain=mean("gain") - offset,
        standard_error=gain.sd,
        p_value=gain.p_value,
        q_value=q_values(gain.p_value, int(np.isfinite(gain.p_value).sum())),
        n_followed=sums.fall_0,
        fall_back=mean("fall"),
        expected_fall_back=fall.expected,
        fall_back_p=fall.p_value,
        **(_bunching(sums.near.to_numpy(), sums.above.to_numpy(), mean("score"), fewest) if sums.near.any() else {}),
    )
    return rows[sums.gain_0 + sums.fall_0 + sums.near > 0]


def _bunching(near: Floats, above: Floats, achievement: Floats, fewest: int) -> dict[str, Floats]:
    share, noise = stabilised_share(above, np.where(near >= fewest, near, np.nan))
    others = against_ordinary(share, noise, [achievement], [], TAIL_DEGREES)
    expected = np.sin(np.clip(others.expected, 0, np.pi / 2)) ** 2
    return {
        "n_near_cut": near,
        "n_just_above": above,
        "expected_just_above": expected * near,
        "bunching_p": np.maximum(others.p_value, bdtrc(above - 1, near, expected)),  # exact for small counts
    }


GAINS = Detector("gains", (GAIN_ROOMS, GAIN_SCHOOLS, CALIBRATION), (), sum_rooms, judge_gains, (GAIN_MODEL, CUT_SCORE))
