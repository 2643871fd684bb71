"""What the tables of single students share: only some are stored, but each is set against all who were tested."""

import numpy as np
import pandas as pd

from scoreaudit.sheets.sheet import Sheet
from scoreaudit.stats.arrays import Ints
from scoreaudit.warehouse.schema import ROOM


def student_rows(sheet: Sheet, students: Ints, **columns: np.ndarray) -> pd.DataFrame:
    """These students' ids, beside columns that have a value for each of them."""
    return pd.DataFrame({name: sheet.students[name].array[students] for name in (*ROOM, "student_id")} | columns)
