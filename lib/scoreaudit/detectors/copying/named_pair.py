"""Every copying index for two named students, wherever they sat."""

import numpy as np
import pandas as pd

from scoreaudit.detectors.accounts import tampering
from scoreaudit.detectors.base import Work
from scoreaudit.detectors.copying import FEWEST_PAIRS, TAMPERED_ABOVE, TAMPERED_NOTE, compared_answers, scored_pairs
from scoreaudit.detectors.copying.indices import describe_pairs
from scoreaudit.stats.arrays import Ints
from scoreaudit.stats.calibration import pair_p_values


def named_pair(test: Work, student_ids: tuple[str, str], counts: Ints) -> pd.DataFrame:
    """Rows of `copying_pairs`, the first student as the copier and then the second; none if they share no item.

    counts: of all the test's pair scores.
    """
    their_rooms = test.sheet.room[test.sheet.students.student_id.isin(student_ids)]
    work = Work(test.sheet.take(np.isin(test.sheet.room, their_rooms)), test.settings, test.models)
    named = np.array([np.flatnonzero(work.sheet.students.student_id == student)[0] for student in student_ids])
    (pair,) = scored_pairs(work, np.array([0, 2]), named)
    pair = pair._replace(first=named[pair.first], second=named[pair.second])
    rows = describe_pairs(work, pair, compared_answers(work))
    return rows.assign(
        p_value=pair_p_values(rows.pair_score.to_numpy(), counts) if counts.sum() >= FEWEST_PAIRS else np.nan,
        note=TAMPERED_NOTE if tampering(work).score.max() > TAMPERED_ABOVE else None,
    )
