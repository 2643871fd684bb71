"""Every copying index for two named students, wherever they sat."""

import numpy as np
import pandas as pd

from scoreaudit.detectors.accounts import tampering
from scoreaudit.detectors.base import Work
from scoreaudit.detectors.copying import FEWEST_PAIRS, TAMPERED_ABOVE, TAMPERED_NOTE
from scoreaudit.detectors.copying.every_type import RARITY, compared_items, joined_pairs
from scoreaudit.detectors.copying.pairs import described, has_form, scored_pairs
from scoreaudit.stats.arrays import Ints
from scoreaudit.stats.calibration import pair_p_values
from scoreaudit.stats.copying.score import PairScores


def named_pair(test: Work, student_ids: tuple[str, str], counts: Ints) -> pd.DataFrame:
    """Rows of `copying_pairs`, the first student as the copier and then the second; none if they share no item.

    counts: of all the test's pair scores.
    """
    their_rooms = test.sheet.room[test.sheet.students.student_id.isin(student_ids)]
    work = Work(test.sheet.take(np.isin(test.sheet.room, their_rooms)), test.settings, test.models)
    named = np.array([np.flatnonzero(work.sheet.students.student_id == student)[0] for student in student_ids])
    items = compared_items(work, np.zeros_like(work.sheet.met.items)) if work.has(RARITY) else None
    pair = joined_pairs(list(scored_pairs(work, items, np.array([0, 2]), np.sort(named))))
    if named[0] > named[1]:
        pair = PairScores(pair.second, pair.first, pair.second_copied, pair.first_copied)
    rows = described(work, items, pair)
    return rows.assign(
        p_value=pair_p_values(rows.pair_score.to_numpy(), counts) if counts.sum() >= FEWEST_PAIRS else np.nan,
        note=TAMPERED_NOTE if has_form(work) and tampering(work).score.max() > TAMPERED_ABOVE else rows.get("note"),
    )
