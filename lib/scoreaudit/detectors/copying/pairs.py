"""A sheet's pairs and their scores, from its strings, from the items that its students met, or from both."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from scoreaudit.detectors.ability import ABILITY, ROOM_EFFECTS, SHARED, abilities, considered_answers, honest_rooms
from scoreaudit.detectors.accounts import tampered_cells
from scoreaudit.detectors.base import Model, Work, once_per_sheet
from scoreaudit.detectors.copying.every_type import describe_without_form, with_constructed
from scoreaudit.detectors.copying.indices import NOMINAL, NUMBER_WRONG, describe_pairs
from scoreaudit.stats.answers import Answers
from scoreaudit.stats.arrays import Ints
from scoreaudit.stats.copying.ability_nodes import LEVELS, ability_nodes
from scoreaudit.stats.copying.in_common import Compared
from scoreaudit.stats.copying.score import PairScores, copy_scores

FORM_MODELS: tuple[Model[Any], ...] = (ABILITY, ROOM_EFFECTS, SHARED, NUMBER_WRONG, NOMINAL)


def has_form(work: Work) -> bool:
    return all(map(work.has, FORM_MODELS))


@once_per_sheet
def compared_answers(work: Work) -> Answers:
    """Cells that look tampered with are left out, since the children did not choose those answers."""
    return considered_answers(work).hide(tampered_cells(work))


def scored_pairs(work: Work, items: Compared | None, bounds: Ints, rows: Ints | None = None) -> Iterator[PairScores]:
    """bounds: of the groups in which a form's students are paired. rows: the only students to pair, rising."""
    if items and not has_form(work):
        yield from items.scores(rows)
        return
    answers, model = compared_answers(work), work[ABILITY]
    curves = model.distractors.chances(model.binary, LEVELS)
    nodes, taken = (
        ability_nodes(answers, curves, abilities(work), honest_rooms(work)),
        slice(None) if rows is None else rows,
    )
    for pairs in copy_scores(answers.take(taken), nodes.take(taken), bounds):
        on_sheet = pairs if rows is None else pairs._replace(first=rows[pairs.first], second=rows[pairs.second])
        yield with_constructed(on_sheet, items) if items else on_sheet


def described(work: Work, items: Compared | None, pairs: PairScores) -> pd.DataFrame:
    if items and not has_form(work):
        return describe_without_form(work, pairs, items)
    rows = describe_pairs(work, pairs, compared_answers(work))
    return rows.assign(typed_matches=np.repeat(items.counts(*pairs[:2]).typed_matches, 2)) if items else rows
