"""What the simulator knows of a test and its students, estimated from a real sheet for planting in it."""

import numpy as np
import pandas as pd
from numpy.random import Generator

from scoreaudit.detectors.base import CannotFit, Work
from scoreaudit.detectors.gains import CUT_SCORE
from scoreaudit.settings import Settings
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.stats.answers import NOT_PRESENTED
from scoreaudit.stats.arrays import Floats, Ints
from scoreaudit.studies.simulate.booklets import TOPICS, passages
from scoreaudit.studies.simulate.room import Exam

UNSEEN_OPTIONS = 4  # of an item, where the data says only right or wrong


class RealExam:
    """`ability` and `last_score` are by student, in standard deviations; the second is NaN where there is none."""

    def __init__(self, sheet: Sheet, settings: Settings, rng: Generator) -> None:
        answers = sheet.answers
        presented = (answers.options != NOT_PRESENTED) & sheet.answered[:, None]
        share_right = answers.right.sum(axis=1) / np.where(sheet.answered, presented.sum(axis=1), np.nan)
        self.last_score = _standardised(sheet.own_subject("prior"))
        now = np.nan_to_num(_standardised(share_right))
        self.ability = np.where(np.isnan(self.last_score), now, (now + self.last_score) / 2)

        marked, n_items = answers.options >= 0, answers.n_items
        chosen = np.zeros(answers.key.shape)
        np.add.at(chosen, (answers.items[marked], answers.options[marked]), 1)
        easiness = (chosen * answers.key).sum(axis=1) / np.bincount(answers.items[presented], minlength=n_items).clip(1)
        lure = np.where(answers.key, -1, chosen).argmax(axis=1)
        counts = answers.option_counts if sheet.forms.knows_options else np.full(n_items, UNSEEN_OPTIONS)
        pass_mark = float(np.nanquantile(share_right, _share_failing(sheet, settings)))
        self.exam = Exam(*_topics_and_passages(sheet, rng), easiness, lure, counts, pass_mark, rng)


def _standardised(values: Floats) -> Floats:
    known = values[np.isfinite(values)]
    return (values - known.mean()) / (known.std() or 1) if len(known) else values


def _topics_and_passages(sheet: Sheet, rng: Generator) -> tuple[Ints, Ints]:
    """The key's topics, or else scattered ones. They are the passages too if each is a run of items."""
    topic, names = pd.factorize(sheet.forms.items.topic, use_na_sentinel=False)
    if len(names) < 2:
        return rng.permutation(len(topic)) % TOPICS, passages(len(topic))
    return topic, topic if np.count_nonzero(np.diff(topic)) < len(names) else passages(len(topic))


def _share_failing(sheet: Sheet, settings: Settings) -> float:
    """Half, where `gains.cut_scores` does not say."""
    try:
        cut = Work(sheet, settings)[CUT_SCORE]
    except CannotFit:
        return 0.5
    students = sheet.students
    scores = sheet.forms.points(students.answers, sheet.form) if cut.is_number_right else students.scale_score
    return float((pd.Series(scores).dropna() < cut.cut).mean())
