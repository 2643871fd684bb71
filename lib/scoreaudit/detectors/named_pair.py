"""Every copying index for two named students, wherever they sat."""

import numpy as np
import pandas as pd

from scoreaudit.detectors.base import Work
from scoreaudit.detectors.copying import scored_pairs
from scoreaudit.detectors.pair_indices import describe_pairs
from scoreaudit.detectors.tampering import tampering
from scoreaudit.stats.arrays import Ints
from scoreaudit.stats.calibration import pair_p_values
from scoreaudit.stats.copy_score import PairScores


def named_pair(work: Work, copier_id: str, source_id: str, counts: Ints) -> pd.DataFrame:
    """A row each way, the named one first, with `p_value` and `tamper_score`; none if they share no item.

    work: the two students' whole rooms, with the test's models. counts: of all the test's pair scores.
    """
    students = work.sheet.students
    named = [np.flatnonzero(students.student_id == student)[0] for student in (copier_id, source_id)]
    pairs = next(scored_pairs(work, np.array([0, len(students)])))
    is_named = (pairs.first == min(named)) & (pairs.second == max(named))
    rows = describe_pairs(work, PairScores(*(column[is_named] for column in pairs)))
    return rows.iloc[:: 1 if named[0] < named[1] else -1].assign(
        p_value=pair_p_values(rows.pair_score.to_numpy(), counts) if counts.sum() else np.nan,
        tamper_score=tampering(work).score[work.sheet.room[named]].max(),
    )
