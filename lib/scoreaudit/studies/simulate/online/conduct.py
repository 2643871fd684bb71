"""Who cheats on an online test, for whom and by how much."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.random import Generator

from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.studies.simulate.online.schools import Timetable
from scoreaudit.studies.simulate.online.state import OnlineState
from scoreaudit.studies.simulate.planting import COPIED_SHARES

HONEST = "honest"
AFTERWARDS = ["after_hours", "reopened", "bunched"]  # done once every item has been served
MATCHED = ["open_items", "choice_items"]
PUT_RIGHT, PUT_RIGHT_IF_MATCHED, HELPED = (0.15, 0.7), (0.5, 1.0), (0.25, 1.0)
COPIED_IN_COMMON = (0.6, 1.0)


@dataclass(frozen=True)
class Conduct:
    scenario: np.ndarray  # (sessions,)
    shown: Bools  # (sessions,): the help follows a first answer
    rate: Floats  # (students, parts): the chance that a wrong answer is put right
    cheating_proctors: list[str]
    helped_rooms: Bools
    source: Ints  # (students,): whom each copies from, or -1
    copy_rate: Floats  # (students,): the share of the items in common


def some_of_each(group: Ints, rng: Generator) -> Bools:
    """A share of each group's members, drawn for the group, and at least one."""
    rank = pd.Series(rng.random(len(group))).groupby(group).rank().to_numpy()
    sizes = np.bincount(group)
    return np.asarray(rank <= np.maximum(np.rint(sizes * rng.uniform(*HELPED, len(sizes))), 1)[group])


def _cheating_proctors(state: OnlineState, proctors: pd.Series) -> list[str]:
    """A person's lot is the same in every subject."""
    return [
        name
        for name in proctors.unique()
        if state.rng("proctor", name).random() < (state.scribe_share if "scribe" in name else state.proctor_share)
    ]


def _sources(state: OnlineState, students: pd.DataFrame, session: Ints, rng: Generator) -> Ints:
    """A neighbour is a somewhat abler classmate in the same first session, who does not copy."""
    room, n = students.room.to_numpy(), len(students)
    order = np.lexsort((students.ability, session[:, 0], room))
    source = np.empty(n, int)
    source[order] = order[np.minimum(np.arange(n) + rng.integers(1, 7, n), n - 1)]
    copies = (rng.random(n) < state.copier_share) & (room == room[source]) & (session[:, 0] == session[source, 0])
    return np.where(copies & ~copies[source], source, -1)


def draw_conduct(state: OnlineState, students: pd.DataFrame, timetable: Timetable, rng: Generator) -> Conduct:
    sessions, session, room = timetable.sessions, timetable.session, students.room.to_numpy()
    n, shares, is_regular = len(sessions), state.session_shares, (sessions.kind == "regular").to_numpy()
    drawn = np.array([*shares, HONEST])[np.searchsorted(np.cumsum(list(shares.values())), rng.random(n), "right")]
    scenario = np.where(
        is_regular & ((sessions.part == state.cheating_part) | (not state.cheating_part)), drawn, HONEST
    )
    proctors = _cheating_proctors(state, sessions.proctor_id)
    by_proctor = np.where(sessions.kind == "scribe", "scribe", "proctor")
    scenario = np.where(sessions.proctor_id.isin(proctors), by_proctor, scenario)
    size = np.where(np.isin(scenario, MATCHED), rng.uniform(*PUT_RIGHT_IF_MATCHED, n), rng.uniform(*PUT_RIGHT, n))
    rate = (size * (scenario != HONEST))[session] * some_of_each(session.ravel(), rng).reshape(session.shape)

    helped_rooms = rng.random(room[-1] + 1) < state.class_share
    in_class = (helped_rooms[room] & some_of_each(room, rng))[:, None] & (is_regular & (scenario == HONEST))[session]
    rate = np.where(in_class, rng.uniform(*PUT_RIGHT, len(helped_rooms))[room, None], rate)
    scenario[session[in_class]] = "class"
    shown = (rng.random(n) < state.shown_share) | np.isin(scenario, AFTERWARDS)
    copy_rate = rng.uniform(*(COPIED_IN_COMMON if state.adaptive else COPIED_SHARES), len(room))
    return Conduct(scenario, shown, rate, proctors, helped_rooms, _sources(state, students, session, rng), copy_rate)
