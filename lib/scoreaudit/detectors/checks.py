"""The rows of `calibration`: how many p-values fell below each level, against how many should."""

import numpy as np
import pandas as pd

from scoreaudit.detectors.base import Evidence
from scoreaudit.stats.arrays import Floats, Ints
from scoreaudit.warehouse.tables.classrooms import CALIBRATION

LEVELS = (0.1, 0.01, 0.001, 0.0001)


def with_check(
    evidence: Evidence, detector: str, p_values: Floats, counts: Ints | None = None, levels: tuple[float, ...] = LEVELS
) -> pd.DataFrame:
    """The test's rows so far, and this detector's. counts: how many had each p-value, if not one."""
    counts = np.isfinite(p_values).astype(int) if counts is None else counts
    check = {
        "detector": detector,
        "level": levels,
        "n_tested": counts.sum(),
        "expected": counts.sum() * np.array(levels),
        "observed": counts @ (p_values[:, None] < levels),
    }
    return pd.concat([evidence.frames.get(CALIBRATION.name), pd.DataFrame(check)], ignore_index=True)
