"""Response times: speed, misfit, rapid guessing, and classmates who share fast answers. Nobody is flagged."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import chdtrc

from scoreaudit.detectors.ability import ABILITY, FEWEST_STUDENTS, abilities, considered_answers
from scoreaudit.detectors.base import CannotFit, Detector, Evidence, Frames, Model, Work, once_per_sheet
from scoreaudit.detectors.notable import student_rows
from scoreaudit.sheets.sheet import NEEDS_A_FORM, Sheet
from scoreaudit.stats.arrays import Floats
from scoreaudit.stats.copying.fast_matches import fast_matches, pairs_within
from scoreaudit.stats.copying.similarity import chances_by_place
from scoreaudit.stats.groups.ordinary_spread import share_as_high
from scoreaudit.stats.students.response_times import TimeModel, fit_times, pace, time_divergence
from scoreaudit.warehouse.tables.students import TIMING, TIMING_PAIRS

EVERYBODY, PAIRS_TESTED = "everybody_timing", "timing_pairs_tested"
FEWEST_TIMES, ENOUGH_PER_ITEM, MOST_STUDENTS = 5, 5_000, 50_000
NOTABLE_SPEED, NOTABLE_MISFIT, NOTABLE_EFFORT = np.log(2), 3.0, 0.9  # misfit is per degree of freedom
NOTABLE_PAIR_P, SCREENING_Z = 1e-4, 3.0  # the exact tail is heavier than the normal one, so the screen loses nothing


def seconds_by_place(sheet: Sheet) -> Floats:
    """NaN where no option was chosen, or the time is not above 0. Returns (students, places)."""
    lists = pa.array(sheet.students.seconds)
    lengths = np.asarray(pc.list_value_length(lists).fill_null(0))
    by_position = np.full((len(sheet), max(sheet.forms.width, lengths.max(initial=0))), np.nan)
    by_position[np.arange(by_position.shape[1]) < lengths[:, None]] = np.asarray(pc.list_flatten(lists))
    seconds = sheet.forms.at_places(by_position, sheet.form, np.nan)
    return np.where((seconds > 0) & np.isfinite(seconds) & (sheet.letters >= 0), seconds, np.nan)


@once_per_sheet
def times(work: Work) -> Floats:
    return seconds_by_place(work.sheet)


def _fit(work: Work) -> TimeModel:
    sheet, settings = work.sheet, work.settings.timing
    timed = sheet.drawn_order[sheet.students.seconds.notna().to_numpy()[sheet.drawn_order]]
    if not len(timed):
        raise CannotFit(NEEDS_A_FORM if sheet.forms.is_bank else "the test has no seconds per item")
    enough = min(ENOUGH_PER_ITEM * len(sheet.forms.names), MOST_STUDENTS)
    # Classmates with the same answers are in or out together, since only their ids put them in order.
    turn = np.append(0, np.diff(sheet.lots[timed]) != 0).cumsum()
    sample = sheet.take(timed[turn % max(len(timed) // max(enough, 1), 1) == 0])
    seconds = seconds_by_place(sample)
    if ((seconds >= (settings.rapid_seconds or 0)).sum(axis=1) >= FEWEST_TIMES).sum() < FEWEST_STUDENTS:
        raise CannotFit(f"the model of times needs {FEWEST_STUDENTS} students with {FEWEST_TIMES} timed answers")
    return fit_times(
        seconds, sample.answers.items, sample.answers.n_items, settings.rapid_share, settings.rapid_seconds
    )


TIMES = Model("times", TimeModel, _fit)


def score_times(work: Work) -> Frames:
    sheet, model, seconds, items = work.sheet, work[TIMES], times(work), work.sheet.answers.items
    paced, is_rapid = pace(seconds, items, model), seconds < model.rapid_below[items]
    is_tested = paced.n_items >= FEWEST_TIMES
    effort = 1 - is_rapid.sum(axis=1) / np.maximum(np.isfinite(seconds).sum(axis=1), 1)
    misfit_ratio = paced.misfit / np.maximum(paced.n_items - 1, 1)
    is_notable = (paced.speed > NOTABLE_SPEED) | (misfit_ratio > NOTABLE_MISFIT) | (effort < NOTABLE_EFFORT)
    kept = np.flatnonzero(is_tested & (is_notable | (work.settings.timing.keep == "all")))
    students = student_rows(
        sheet,
        kept,
        n_items=paced.n_items[kept],
        seconds=np.nansum(seconds[kept], axis=1),
        expected_seconds=np.nansum(model.mean_seconds[items[kept]] * np.isfinite(seconds[kept]), axis=1),
        speed=paced.speed[kept],
        misfit=paced.misfit[kept],
        misfit_nominal_p=chdtrc(paced.n_items[kept] - 1, paced.misfit[kept]),
        divergence=time_divergence(seconds[kept], items[kept], model),
        rapid_answers=is_rapid[kept].sum(axis=1),
        rapid_right=(is_rapid & sheet.answers.right)[kept].sum(axis=1),
        effort=effort[kept],
    )
    # Rapid guesses would drag a student's pace, and make every other answer look slow.
    residuals = pace(np.where(is_rapid, np.nan, seconds), items, model).residuals
    pairs = list(_notable_pairs(work, residuals))
    return {
        TIMING.name: students,
        EVERYBODY: pd.DataFrame({"speed": paced.speed[is_tested], "misfit_ratio": misfit_ratio[is_tested]}),
        TIMING_PAIRS.name: _pair_rows(sheet, [columns for columns, _ in pairs]),
        PAIRS_TESTED: pd.DataFrame({"pairs": [sum(tested for _, tested in pairs)]}),
    }


def _notable_pairs(work: Work, residuals: Floats) -> Iterator[tuple[Floats, int]]:
    """For each batch of classmates: the columns of the pairs worth a look, and how many pairs were tested."""
    model, answers = work[ABILITY], considered_answers(work)
    chances = chances_by_place(answers, abilities(work).mean, partial(model.distractors.chances, model.binary))
    for first, second in pairs_within(work.sheet.room_bounds):
        found = fast_matches(answers, chances, residuals, first, second)
        screened = np.flatnonzero(found.z > SCREENING_Z)
        p_values = np.exp(found.log_tail(screened))
        columns = np.array([*(column[screened] for column in (first, second, *found[:4])), p_values], float)
        yield columns[:, p_values < NOTABLE_PAIR_P], int(np.isfinite(found.z).sum())


def _pair_rows(sheet: Sheet, batches: list[Floats]) -> pd.DataFrame:
    first, second, compared, matches, expected, z, p_values = np.hstack([np.zeros((7, 0)), *batches])
    return student_rows(
        sheet,
        first.astype(int),
        other_student_id=sheet.students.student_id.array[second.astype(int)],
        items_compared=compared,
        fast_matches=matches,
        expected_fast_matches=expected,
        z=z,
        nominal_p=p_values,
    )


def judge_times(evidence: Evidence) -> Frames:
    rows, everybody = evidence.frames[TIMING.name], evidence.frames[EVERYBODY]
    students = rows.assign(
        speed_share=share_as_high(rows.speed.to_numpy(), everybody.speed.to_numpy()),
        misfit_share=share_as_high((rows.misfit / (rows.n_items - 1)).to_numpy(), everybody.misfit_ratio.to_numpy()),
        n_tested=len(everybody),
    )
    pairs = evidence.frames[TIMING_PAIRS.name].assign(n_tested=evidence.frames[PAIRS_TESTED].pairs.sum())
    return {TIMING.name: students, TIMING_PAIRS.name: pairs}


TIMINGS = Detector("timing", (TIMING, TIMING_PAIRS), (TIMES, ABILITY), score_times, judge_times)
