"""The longest odds that a page may state. Rarer p-values than the number compared can bear out are extrapolated."""

import numpy as np
import pandas as pd

from scoreaudit.report.source import Tables
from scoreaudit.warehouse.schema import TEST

STEPS = np.outer(10 ** np.arange(1, 7), [1, 3]).ravel()[:-1]  # 10, 30, 100 and so on, to a million


def with_longest_odds(tables: Tables) -> Tables:
    """The tables whose p-values are put into words, each with a column `longest_odds`."""
    rooms, pairs = tables["classroom_findings"], tables["copying_rooms"]
    by_test = rooms.groupby(TEST)
    n_judged, n_schools = by_test.p_value.count(), by_test.school_id.nunique()
    compared_in_test = {
        "classroom_findings": n_judged.where(n_judged > 0, by_test.size()),
        "session_findings": tables["session_findings"].groupby(TEST).p_value.count(),
        "copying_pairs": pairs.groupby(TEST).pairs_tested.sum() / 2,
        "preknowledge": by_test.n_students.sum(),
        "gain_schools": n_schools,
        "participation": n_schools,
    }
    compared = {
        name: counts.reindex(pd.MultiIndex.from_frame(tables[name][TEST]), fill_value=0).to_numpy(float)
        for name, counts in compared_in_test.items()
    }
    for name in ("school_findings", "teacher_findings", "proctor_findings", "district_findings"):
        compared[name] = np.full(len(tables[name]), tables[name].p_value.count())
    return {
        name: tables[name].assign(longest_odds=STEPS[np.searchsorted(STEPS[1:], counts, side="right")])
        for name, counts in compared.items()
    }
