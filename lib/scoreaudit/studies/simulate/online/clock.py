"""How long each answer took, how often the item was opened, and when it was last answered."""

import numpy as np
import pandas as pd
from numpy.random import Generator

from scoreaudit.stats.arrays import Floats, Ints
from scoreaudit.studies.simulate.online.answering import Answering
from scoreaudit.studies.simulate.online.schools import DAY, HOUR, Timetable, school_days_later

REVISITS, FINISHES_NEXT_DAY = 0.1, 0.01


def _elapsed(seconds: Floats, part: Ints) -> tuple[Floats, Floats]:
    """Within each part: the running total at each cell, and the whole."""
    is_same = part[:, None] == part
    return seconds @ np.triu(is_same), seconds @ is_same


def keep_time(
    work: Answering, students: pd.DataFrame, timetable: Timetable, rng: Generator
) -> tuple[Floats, Ints, Floats]:
    """Returns the seconds, visits and times of the cells."""
    state, part, session, shape = work.bank.state, work.part, work.session, work.items.shape
    scenario, n_sessions = work.conduct.scenario[session], len(timetable.sessions)

    def by_session(low: float, high: float) -> Floats:
        return rng.uniform(low, high, n_sessions)[session]

    def by_part(draws: Floats) -> Floats:
        return draws.reshape(-1, state.parts)[:, part]

    n_parts = shape[0] * state.parts
    slowness = rng.normal(0, 0.22, shape[0]) + students.accommodations.map({"scribe": 0.35, "extra_time": 0.2}).fillna(
        0
    )
    slowness = slowness.to_numpy()[:, None] + by_part(rng.normal(0, 0.08, n_parts)) + 0.04 * work.ability
    slowness += rng.normal(0, 0.1, n_sessions)[session]
    noise = rng.normal(size=shape)
    seconds = np.exp(work.bank.log_seconds[work.items] + slowness + noise * rng.lognormal(-0.75, 0.15, (shape[0], 1)))
    seconds = np.where(work.gave_up, 2.5 * np.exp(0.4 * noise), seconds)
    pace = rng.lognormal(4.1, 0.3, (n_sessions, shape[1]))[session, np.arange(shape[1])]
    in_step = scenario == "in_step"
    seconds = np.where(in_step, pace, seconds)

    second_look = rng.lognormal(2.3, 0.6, shape)
    is_put_off = rng.random(shape) < 0.5  # about half of a student's own changes wait for the review at the end
    is_revised = work.changed & ~work.helped & is_put_off & ~in_step
    is_reviewed = is_revised | ((rng.random(shape) < REVISITS * work.reviewing) & ~work.gave_up & ~in_step)
    is_edited = work.helped & np.isin(scenario, ["after_hours", "reopened", "bunched"])
    seconds += second_look * (work.changed & ~is_revised & ~is_edited & ~in_step)

    opened = timetable.sessions.start.to_numpy()[session]
    start = opened + by_part(rng.exponential(70, n_parts)) * ~in_step
    pauses = 1 + (rng.random(shape) < 0.004) * rng.exponential(240, shape) * ~in_step
    (working, worked), (reviewing, _) = _elapsed(seconds + pauses, part), _elapsed(second_look * is_reviewed, part)
    times = start + np.where(is_revised, worked + reviewing, working) + in_step * rng.normal(0, 3, shape)

    stopped_at = (
        by_part(np.where(rng.random(n_parts) < FINISHES_NEXT_DAY, rng.uniform(0.5, 1, n_parts), np.inf)) * worked
    )
    resumed = school_days_later(state, 1, opened.astype(int)) + by_session(8.5, 11) * HOUR
    is_next_day = (times - start > stopped_at) & (scenario != "bunched") & ~in_step
    times[is_next_day] += (resumed - start - stopped_at)[is_next_day]

    copier, place = np.nonzero(work.copied_from >= 0)
    lag = rng.uniform(3, 40, shape)[copier, place]
    times[copier, place] = times[work.conduct.source[copier], work.copied_from[copier, place]] + lag

    # An adult goes through the tests one after another; a room that is told to look again does so all at once.
    edits = pd.Series((second_look * is_edited).ravel()).groupby(session.ravel()).cumsum().to_numpy().reshape(shape)
    most_have_finished = pd.Series((start + worked).ravel()).groupby(session.ravel()).quantile(0.85).to_numpy()[session]
    later_day = school_days_later(state, by_session(1, 6).astype(int), opened.astype(int))
    edited_at = {
        "after_hours": opened // DAY * DAY + by_session(18, 22) * HOUR + edits,
        "reopened": later_day + by_session(9, 14) * HOUR + edits,
        "bunched": np.maximum(most_have_finished + by_session(120, 360) * rng.random(shape), times),
    }
    times = np.select([is_edited & (scenario == name) for name in edited_at], list(edited_at.values()), times)
    seconds += second_look * (is_reviewed | is_edited)
    return np.maximum(seconds, 0.1).round(1), 1 + is_reviewed + is_edited.astype(int), times.round()
