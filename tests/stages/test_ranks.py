import numpy as np
import pandas as pd
from scipy.stats import rankdata

from scoreaudit.stages.ranks import ranked

MEASURES = ["log_m1", "m2", "m3", "m4", "gain", "next_gain"]


def mid_ranks(values):
    known = np.where(np.isfinite(values), values, np.nan)
    n = np.isfinite(known).sum()
    return (rankdata(known, nan_policy="omit") - 1) / (n - 1 if n > 1 else np.nan)


def test_window_ranks_agree_with_scipy_through_ties_gaps_and_a_lone_room(spark):
    rng = np.random.default_rng(0)
    values = rng.choice([*range(9), np.nan, np.inf], (601, len(MEASURES)), p=[0.11] * 9 + [0.005] * 2)
    values[:20] = np.array([-1, 1, 1, 1, 1, -1]) * np.arange(20, 40)[:, None]
    rooms = pd.DataFrame(values, columns=MEASURES).assign(year=np.arange(601) // 300, grade=4, subject="math")
    rooms.loc[rooms.year == 1, "next_gain"] = np.nan
    windows = ranked(spark.createDataFrame(rooms.reset_index()))
    found = windows.toPandas().set_index("index").sort_index()
    for _, test in rooms.groupby("year"):
        answers = mid_ranks(-test.log_m1) ** 2 + sum(mid_ranks(test[name]) ** 2 for name in ("m2", "m3", "m4"))
        score = mid_ranks(test.gain) ** 2 + np.nan_to_num(1 - mid_ranks(test.next_gain)) ** 2
        expected = np.column_stack([answers, score, mid_ranks(answers), mid_ranks(score)])
        own = found.loc[test.index]
        np.testing.assert_allclose(own[["answers_index", "score_index", "answers_rank", "score_rank"]], expected)
        flags = np.where(np.isnan(expected[:, 2:]).any(axis=1), np.nan, (expected[:, 2:] > 0.95).all(axis=1))
        np.testing.assert_array_equal(own.paper_flag.astype(float), flags)
    assert found.paper_flag.sum() >= 10
