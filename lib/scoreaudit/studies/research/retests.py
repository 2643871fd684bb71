"""Retests under controlled conditions (Jacob & Levitt 2003, section V.C): whom to retest, and Table IV."""

from itertools import islice

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.regression.linear_model import OLS

from scoreaudit.stats.paper.measures import FLAG_ABOVE_RANK
from scoreaudit.warehouse.schema import ROOM, TEST

KEYS = [*TEST, *ROOM]
SHARES = {"likely_cheaters": 0.4, "suspect_without_gains": 0.2, "large_gains": 0.2, "random": 0.2}
CONTROLS = ["large_gains", "random"]
PERIODS = ["prior_to_test", "test_to_retest", "prior_to_retest"]
LARGE_GAIN, NO_GAIN = 0.9, 0.7  # ranks of the gain
ORDINARY_ANSWERS, ORDINARY_P = 0.75, 0.25
FEWEST_CONTROLS, FEWEST_RETESTED = 5, 3


def plan_retest(rooms: pd.DataFrame, budget: int, seed: int, flag: str) -> pd.DataFrame:
    """Rows of `retest_plan`. rooms: one year's test, room, n_students, gain, answers_rank, status and p_value."""
    rooms = rooms.sort_values(KEYS, ignore_index=True)
    gains = rooms.groupby(TEST).gain
    rooms["gain_rank"] = (gains.rank() - 1) / (gains.transform("count") - 1)
    if flag == "ours":
        suspect, ordinary = rooms.status == "flagged", (rooms.status == "clear") & (rooms.p_value > ORDINARY_P)
    else:
        suspect, ordinary = rooms.answers_rank > FLAG_ABOVE_RANK, rooms.answers_rank < ORDINARY_ANSWERS
    pools = {
        "random": pd.Series(True, rooms.index),  # drawn first, so that it is a fair sample of all rooms
        "likely_cheaters": suspect & (rooms.gain_rank > LARGE_GAIN),
        "suspect_without_gains": suspect & (rooms.gain_rank < NO_GAIN),
        "large_gains": ordinary & (rooms.gain_rank > LARGE_GAIN),
    }
    order = np.random.default_rng(seed).permutation(len(rooms))
    waiting = {name: iter(order[pool.to_numpy()[order]]) for name, pool in pools.items()}
    quotas = dict(zip(SHARES, np.diff(np.rint(budget * np.cumsum([0, *SHARES.values()]))).astype(int), strict=True))
    drawn: dict[int, str] = {}

    def draw(name: str, count: int) -> None:
        free = (row for row in waiting[name] if row not in drawn)
        drawn.update(dict.fromkeys(islice(free, count), name))

    for name in pools:
        draw(name, quotas[name])
    for name in SHARES:  # what a group could not use goes to the others
        draw(name, budget - len(drawn))
    plan = rooms.assign(suspect_answers=suspect, group_name=pd.Series(drawn, dtype=object)).dropna(subset="group_name")
    return plan[[*KEYS, "group_name", "n_students", "gain_rank", "suspect_answers"]].assign(
        n_eligible=plan.group_name.map({name: pool.sum() for name, pool in pools.items()}), flag=flag, seed=seed
    )


def retest_groups(plan: pd.DataFrame, students: pd.DataFrame, all_rooms: pd.DataFrame) -> pd.DataFrame:
    """Rows of `retest_groups`. As in the paper, only students who have all three scores count.

    students: test, room, prior, score and retest, all on one scale. all_rooms: test, room and gain.
    """
    means = students.dropna(subset=["prior", "score", "retest"]).groupby(KEYS)[["prior", "score", "retest"]].mean()
    rooms = plan.merge(means.reset_index(), on=KEYS)
    gains = [rooms.score - rooms.prior, rooms.retest - rooms.score, rooms.retest - rooms.prior]
    parts = [all_rooms.dropna(subset="gain").assign(group_name="all_rooms", period=PERIODS[0])]
    parts += [rooms.assign(period=period, gain=gain) for period, gain in zip(PERIODS, gains, strict=True)]
    rows = []
    for part in parts:
        for (year, name, period), group in part.groupby(["year", "group_name", "period"]):
            for subject, some in [(None, group), *group.groupby("subject")]:
                low, high = _interval_of_mean(some.gain, some.school_id)
                cell = {"year": year, "subject": subject, "group_name": name, "period": period, "n_rooms": len(some)}
                rows.append(cell | {"gain": some.gain.mean(), "ci_low": low, "ci_high": high})
    return pd.DataFrame(rows)


def _interval_of_mean(values: pd.Series, schools: pd.Series) -> tuple[float, float]:
    if schools.nunique() < 2:
        return np.nan, np.nan
    clusters = {"groups": pd.factorize(schools)[0]}
    fit = OLS(values.to_numpy(), np.ones(len(values))).fit(cov_type="cluster", cov_kwds=clusters, use_t=True)
    return tuple(fit.conf_int()[0])


def retest_rooms(plan: pd.DataFrame, students: pd.DataFrame) -> pd.DataFrame:
    """Rows of `retest_rooms`: each room's change against the spread of the control rooms, allowing for its size.

    The controls are the paper's two control groups, less any random room whose answers were suspect.
    """
    changes = (students.retest - students.score).groupby([students[name] for name in KEYS])
    retested = changes.agg(n_retested="count", change="mean", variance="var").reset_index()
    rooms = plan.merge(retested, on=KEYS, how="left")
    rooms["n_retested"] = rooms.n_retested.fillna(0).astype(int)
    enough = rooms.n_retested >= FEWEST_RETESTED
    controls = rooms[enough & rooms.group_name.isin(CONTROLS) & ~rooms.suspect_answers.astype(bool)]
    results = rooms[[*KEYS, "group_name", "n_retested", "change"]]
    if len(controls) < FEWEST_CONTROLS or not controls.change.var() > 0:
        note = f"fewer than {FEWEST_CONTROLS} control rooms with differing changes were retested"
        return results.assign(drop=np.nan, p_value=np.nan, q_value=np.nan, note=note)
    of_students = np.average(controls.variance, weights=controls.n_retested - 1)
    of_rooms = max(controls.change.var() - (of_students / controls.n_retested).mean(), 0)
    error = np.sqrt(of_rooms + of_students / rooms.n_retested.where(enough) + controls.change.var() / len(controls))
    drop, spread = (controls.change.mean() - rooms.change).where(enough), stats.t(len(controls) - 1)
    p_values = pd.Series(spread.sf(drop / error), rooms.index)
    return results.assign(
        drop=drop,
        ci_low=drop - spread.ppf(0.975) * error,
        ci_high=drop + spread.ppf(0.975) * error,
        p_value=p_values,
        q_value=pd.Series(stats.false_discovery_control(p_values[enough]), rooms.index[enough]),
        note=np.where(enough, np.array(None), f"fewer than {FEWEST_RETESTED} students were retested"),
    )
