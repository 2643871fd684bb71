"""Jacob & Levitt's classroom measures."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from scoreaudit.detectors.base import CannotFit, Detector, Frames, Model, Work, once_per_sheet
from scoreaudit.sheets.sheet import NEEDS_A_FORM, Sheet
from scoreaudit.stats.answers import LETTERS
from scoreaudit.stats.arrays import Bools, Floats, Ints, group_bounds
from scoreaudit.stats.paper.item_logit import ItemLogit, fit_item_logit
from scoreaudit.stats.paper.measures import RoomMeasures, ScoreGroups, fit_score_groups, room_measures
from scoreaudit.warehouse.tables.classrooms import ROOM_STATISTICS

MOST_LEVELS = 20  # of one covariate; rarer levels join the commonest


@dataclass(frozen=True)
class Sample:
    n_students: int


@dataclass(frozen=True)
class Design:
    """The item model's predictors, after the constant: scaled scores, then an indicator per level of a covariate."""

    scores: tuple[str, ...]
    centres: Floats
    scales: Floats
    covariates: tuple[str, ...]
    levels: tuple[str, ...]

    def predictors(self, students: pd.DataFrame) -> Floats:
        scores = (students[list(self.scores)].to_numpy(float) - self.centres) / self.scales
        indicators = [
            (students[covariate].fillna("") == level).to_numpy(bool)
            for covariate, level in zip(self.covariates, self.levels, strict=True)
        ]
        return np.column_stack([np.ones(len(students)), scores, *indicators])


@dataclass(frozen=True)
class PaperModel:
    design: Design
    logit: ItemLogit
    groups: ScoreGroups


def _needed_scores(work: Work) -> list[str]:
    paper = work.settings.paper
    years = {"both": ("prior", "now", "next"), "prior": ("prior", "now"), "none": ("now",)}[paper.adjacent_years]
    wanted = {f"{when}:{subject}" for when in years for subject in (*paper.subjects, work.sheet.test.subject)}
    return [name for name in work.sheet.other_scores if name in wanted]


@once_per_sheet
def _in_sample(work: Work) -> Bools:
    sheet = work.sheet
    return _in_rooms_of_usable_size(
        work, sheet.students[["score", *_needed_scores(work)]].notna().all(axis=1).to_numpy()
    )


def _in_rooms_of_usable_size(work: Work, students: Bools) -> Bools:
    sheet, paper = work.sheet, work.settings.paper
    sizes = sheet.room_sums(students)
    is_whole_grade = (sheet.rooms.classroom_id == "").to_numpy(bool)
    return students & ((sizes >= paper.min_students) & (is_whole_grade | (sizes <= paper.max_students)))[sheet.room]


def _with_answers(work: Work) -> Ints:
    """The rows of the sample that have answer strings, in rooms with enough of them."""
    has_string = work.sheet.students.answers.notna().to_numpy()
    return np.flatnonzero(_in_rooms_of_usable_size(work, _in_sample(work) & has_string))


def _check_sample(work: Work) -> Sample:
    paper = work.settings.paper
    if work.sheet.forms.is_bank:
        raise CannotFit(NEEDS_A_FORM)
    if paper.adjacent_years != "none" and f"prior:{work.sheet.test.subject}" not in work.sheet.other_scores:
        raise CannotFit("no scores from the year before are on file")
    if not _in_sample(work).any():
        raise CannotFit(f"no room has {paper.min_students} to {paper.max_students} students with all the scores needed")
    return Sample(int(_in_sample(work).sum()))


def _fit(work: Work) -> PaperModel:
    work[SAMPLE]
    rows = _with_answers(work)
    if not len(rows) or not work.sheet.answers.n_items:
        raise CannotFit("the sample has scores only" if work.sheet.answered.any() else work.sheet.why_no_answers)
    students, answers = work.sheet.students.iloc[rows], work.sheet.answers.take(rows)
    scores = students[[name for name in _needed_scores(work) if not name.startswith("now:")]]
    levels = [
        (covariate, level)
        for covariate in work.settings.paper.covariates
        for level in students[covariate].fillna("").value_counts().sort_index().nlargest(MOST_LEVELS).index[1:]
    ]
    design = Design(
        scores=tuple(scores.columns),
        centres=scores.mean().to_numpy(float),
        scales=scores.std().replace(0, 1).to_numpy(float),
        covariates=tuple(covariate for covariate, _ in levels),
        levels=tuple(level for _, level in levels),
    )
    return PaperModel(design, fit_item_logit(answers, design.predictors(students)), fit_score_groups(answers))


SAMPLE = Model("paper_sample", Sample, _check_sample)
ITEM_LOGIT = Model("item_logit", PaperModel, _fit)


def measure_rooms(work: Work) -> Frames:
    sheet, in_sample, needed = work.sheet, _in_sample(work), _needed_scores(work)
    now = np.where(in_sample, sheet.students.score, np.nan)
    has_prior, has_next = (f"{when}:{sheet.test.subject}" in needed for when in ("prior", "next"))
    rooms = sheet.rooms.assign(
        n_students=sheet.room_sums(in_sample),
        gain=sheet.room_means(now - sheet.own_subject("prior")) if has_prior else np.nan,
        next_gain=sheet.room_means(sheet.own_subject("next") - now) if has_next else np.nan,
        mode="full" if has_next else "same_year",
        filled_endings=sheet.room_sums(sheet.has_filled_ending & in_sample),
    )
    if len(rows := _with_answers(work)) and sheet.answers.n_items:
        rooms = rooms.join(_answer_measures(work, rows))
    return {ROOM_STATISTICS.name: rooms[rooms.n_students > 0]}


def _answer_measures(work: Work, rows: Ints) -> pd.DataFrame:
    sheet, model = work.sheet, work[ITEM_LOGIT]
    masked = sheet.filled_endings[rows] & work.settings.paper.mask_filled_endings
    bounds = group_bounds(sheet.room[rows])
    predictors = model.design.predictors(sheet.students)[rows]
    found = room_measures(sheet.answers.take(rows), predictors, bounds, model.logit, model.groups, masked)
    columns = {name: getattr(found, name) for name in ("log_m1", "m2", "m3", "m4")}
    return pd.DataFrame(columns | _blocks(sheet, rows, bounds, found), index=sheet.room[rows[bounds[:-1]]])


def _blocks(sheet: Sheet, rows: Ints, bounds: Ints, found: RoomMeasures) -> dict[str, list]:
    """M1's block as it stands on the first of its students' forms."""
    symbols = LETTERS if sheet.forms.knows_options else "01"
    members = rows[found.in_block]
    member_bounds = np.searchsorted(np.flatnonzero(found.in_block), bounds).tolist()
    member_ids = sheet.students.student_id.iloc[members].tolist()
    blocks: list[tuple] = []
    for room, (start, length) in enumerate(zip(found.block_start.tolist(), found.block_length.tolist(), strict=True)):
        if not length:
            blocks.append((None, None, None, None))
            continue
        own = members[member_bounds[room] : member_bounds[room + 1]]
        leader = own[sheet.form[own].argmin()]
        positions = sheet.forms.positions[sheet.form[leader]]
        text = "".join(symbols[letter] for letter in sheet.letters[leader, start : start + length].tolist())
        students = member_ids[member_bounds[room] : member_bounds[room + 1]]
        blocks.append((positions[start], positions[start + length - 1], text, students))
    names = ("block_start", "block_end", "block_answers", "block_students")
    return {name: list(values) for name, values in zip(names, zip(*blocks, strict=True), strict=True)}


PAPER = Detector("paper", (), (SAMPLE,), measure_rooms, optional_models=(ITEM_LOGIT,))  # stages/ranks.py ranks them
