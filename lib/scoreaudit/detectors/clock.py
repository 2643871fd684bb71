"""Facts from the time stamps of answers. They add to no score, and nobody is flagged."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scoreaudit.detectors.base import CannotFit, Detector, Evidence, Frames, Model, Work
from scoreaudit.detectors.clock_facts import clock_text, counted, fact_rows, groups_of, how_usual
from scoreaudit.detectors.notable import student_rows
from scoreaudit.sheets.faults import whole_test
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.clock.bunching import WINDOW, UsualChanges, bunching_p, find_bunches, fit_changes
from scoreaudit.stats.clock.hours import Calendar, fit_calendar, keeps_other_hours
from scoreaudit.stats.clock.in_step import IN_STEP, in_step_p, spreads
from scoreaudit.stats.clock.returns import after_the_rest, carries_on, reopened
from scoreaudit.stats.clock.sittings import DAY, Sittings, Stamps, find_sittings, long_pause, tells_the_time
from scoreaudit.warehouse.tables.analysis import DATA_FAULTS
from scoreaudit.warehouse.tables.clock import CLOCK_FACTS

SITTINGS, TALLIES = "clock_sittings", "clock_tallies"
FEWEST_STUDENTS, MOST_STUDENTS = 30, 20_000
FURTHEST_DATE = 400 * DAY  # from the test's middle; beyond it, a clock was not set
LISTED_P = 0.001
HABITS, HABIT_SHARE, FEWEST_FOR_A_HABIT = ("after_session", "reopened", "in_step"), 0.25, 5


@dataclass(frozen=True)
class Habits:
    """What is usual in a test."""

    middle: float  # the median stamp
    pause: float
    calendar: Calendar
    carrying_share: float  # of students in a group: those who finish on a later day than the rest
    changes: UsualChanges


def _stamped_students(sheet: Sheet) -> Ints:
    """Found without `sheet.met`, so that a test without stamps costs nothing."""
    lists = pa.array(sheet.students.met)
    is_stamped = pc.struct_field(pc.list_flatten(lists), "answered_at").is_valid()
    if not pc.any(is_stamped).as_py():
        return np.zeros(0, int)
    lengths = np.asarray(pc.list_value_length(lists).fill_null(0))
    return np.flatnonzero(np.bincount(np.repeat(np.arange(len(sheet)), lengths)[np.asarray(is_stamped)]))


def _usable(stamps: Stamps, middle: float) -> Stamps:
    return stamps.take(tells_the_time(stamps) & (np.abs(stamps.time - middle) < FURTHEST_DATE))


def _schools(sheet: Sheet, sittings: Sittings) -> Ints:
    """By stretch."""
    return sheet.students.school.to_numpy()[sittings.stamps.student[sittings.first]]


def _fit(work: Work) -> Habits:
    if not len(stamped := _stamped_students(work.sheet)):
        raise CannotFit("the test has no time stamps of answers (`answered_at`)")
    sample = work.sheet.take(stamped[:MOST_STUDENTS])  # whole schools, in their drawn order
    stamps = Stamps.of(sample.met, groups_of(sample))
    if len(np.unique(stamps.student)) < FEWEST_STUDENTS:
        raise CannotFit(f"the clock needs {FEWEST_STUDENTS} students with time stamps")
    middle = float(np.quantile(stamps.time, 0.5, method="lower"))
    stamps = _usable(stamps, middle)
    if len(np.unique(stamps.student)) < FEWEST_STUDENTS:
        raise CannotFit("the time stamps are dates alone, or were given to many answers at once")
    pause = long_pause(stamps)
    sittings = find_sittings(stamps, pause)
    calendar = fit_calendar(sittings, _schools(sample, sittings))
    carrying_share = carries_on(sittings, calendar.day(sittings.start)).sum() / stamps.is_first.sum()
    return Habits(middle, pause, calendar, carrying_share, fit_changes(sittings))


HABITS_OF_THE_CLOCK = Model("clock", Habits, _fit)


def score_clock(work: Work) -> Frames:
    sheet, habits = work.sheet, work[HABITS_OF_THE_CLOCK]
    stamps = _usable(Stamps.of(sheet.met, groups_of(sheet)), habits.middle)
    sittings = find_sittings(stamps, habits.pause)
    is_elsewhere = keeps_other_hours(sittings, _schools(sheet, sittings), habits.calendar)
    (spread, in_step), bunches = spreads(sittings), find_bunches(sittings, habits.changes)
    sitting = sittings.sitting[sittings.stretch]

    facts = [
        _rows(sheet, stamps, chosen, stamps.group, kind, words)
        for kind, chosen, words in _plain_facts(sittings, habits, is_elsewhere)
    ]
    for kind, chosen, words in (
        ("in_step", in_step & (spread <= IN_STEP)[sitting], "at nearly the same moment as the rest, item after item"),
        ("bunched_changes", bunches.stamps & bunches.is_one_way[sitting], f"for the better within {WINDOW} minutes"),
    ):
        facts.append(_rows(sheet, stamps, chosen, sitting, kind, words))
    statistics = pd.DataFrame({"n_students": sittings.n_stretches, "spread": spread, "bunching": bunches.score})
    elsewhere = student_rows(sheet, stamps.student[sittings.first[is_elsewhere]]).school_id.unique()
    tallies = {
        "groups": len(np.unique(stamps.group)),
        "unstamped": np.count_nonzero(sheet.met.answered.any(axis=1)) - len(np.unique(stamps.student)),
        "other_hours": list(elsewhere),
    }
    # A sitting's number is its bundle's own, and no school is in two bundles.
    owners = sheet.students.school_id.array[stamps.student[np.unique(sitting, return_index=True)[1]]]
    return {
        CLOCK_FACTS.name: pd.concat([rows for rows in facts if len(rows)] or facts[:1], ignore_index=True),
        SITTINGS: statistics.assign(school_id=owners, unit=statistics.index),
        TALLIES: pd.DataFrame([tallies]),
    }


def _plain_facts(sittings: Sittings, habits: Habits, is_elsewhere: Bools) -> Iterator[tuple[str, Bools, str]]:
    """Those that rest on no statistic: the kind, its stamps, and its words."""
    calendar, start, stretch = habits.calendar, sittings.start, sittings.stretch
    opens, closes = (text[11:16] for text in clock_text(np.array([0, calendar.length]) + calendar.opens))
    is_outside = calendar.is_outside_hours(start) & ~is_elsewhere
    yield (
        "outside_hours",
        is_outside[stretch],
        f"outside the test's usual hours, {opens} to {closes} on the file's clock",
    )
    yield "unusual_day", calendar.is_unusual_day(start)[stretch], "on a day when hardly anybody took the test"
    is_late = after_the_rest(sittings, calendar.day(start), habits.carrying_share)
    yield "after_session", is_late[stretch], "after the rest had finished"
    yield "reopened", reopened(sittings), "on coming back to items that had been left"


def _rows(sheet: Sheet, stamps: Stamps, chosen: Bools, units: Ints, kind: str, words: str) -> pd.DataFrame:
    """A row for each unit that has chosen stamps."""
    own = stamps.take(chosen)
    gain: Floats = own.gain if kind != "in_step" else np.full(len(own), np.nan)
    answers = {"unit": units[chosen], "group": own.group, "student": own.student, "gain": gain}
    rows = fact_rows(sheet, pd.DataFrame(answers | {"n_answers": 1, "start": own.time, "end": own.time}), kind)
    verb = "changed" if kind == "bunched_changes" else "gave" if kind == "in_step" else "gave or changed"
    details = [
        f"{counted(n_students, 'student')} {verb} {counted(n_answers, 'answer')} {words}."
        + (f" The changes gained {counted(gain, 'point')}." if gain > 0 else "")
        for n_students, n_answers, gain in zip(rows.n_students, rows.n_answers, rows.points_gained, strict=True)
    ]
    return rows.assign(detail=pd.Series(details, rows.index, object))


def judge_clock(evidence: Evidence) -> Frames:
    facts, sittings, tallies = (evidence.frames[name] for name in (CLOCK_FACTS.name, SITTINGS, TALLIES))
    p_values = {
        "in_step": in_step_p(sittings.spread.to_numpy(), sittings.n_students.to_numpy()),
        "bunched_changes": bunching_p(sittings.bunching.to_numpy()),
    }
    tested = pd.concat(sittings[["school_id", "unit"]].assign(kind=kind, p_value=p) for kind, p in p_values.items())
    facts = facts.merge(tested, "left", ["school_id", "unit", "kind"])
    facts = facts[~facts.kind.isin(p_values) | (facts.p_value < LISTED_P)]
    facts = facts.sort_values(["p_value", "started_at"]).drop_duplicates(["school_id", "group", "kind"])

    n_groups, n_alike = int(tallies.groups.sum()), facts.groupby("kind").kind.transform("size")
    is_habit = facts.kind.isin(HABITS) & (n_alike > max(HABIT_SHARE * n_groups, FEWEST_FOR_A_HABIT))
    sizes = np.log(facts.n_answers.astype(float)).groupby(facts.kind)
    low, high = (sizes.transform("quantile", share) for share in (0.25, 0.75))
    facts = facts.assign(detail=facts.detail + " " + how_usual(facts, n_alike, n_groups))
    facts = facts[~is_habit | (facts.n_answers > np.exp(high + np.maximum(1.5 * (high - low), 1)))]
    found = {CLOCK_FACTS.name: facts.sort_values(["school_id", "group", "kind"]).drop(columns=["unit", "group"])}
    if faults := list(_faults(tallies)):
        known = [rows for rows in [evidence.frames.get(DATA_FAULTS.name, [])] if len(rows)]
        found[DATA_FAULTS.name] = pd.concat([*known, pd.DataFrame(faults)], ignore_index=True)
    return found


def _faults(tallies: pd.DataFrame) -> Iterator[dict[str, object]]:
    if n_students := tallies.unstamped.sum():
        why = "have no time stamps, dates alone, impossible dates or one stamp for many"
        yield whole_test(
            "no_clock", f"the answers of {counted(n_students, 'student')} {why}, so the clock leaves them out."
        )
    detail = "it tests at other hours than the rest, day after day, as on another clock. Its hours were not examined."
    for school in chain.from_iterable(tallies.other_hours.tolist()):
        yield whole_test("other_clock", detail) | {"school_id": school}


CLOCK = Detector("clock", (CLOCK_FACTS,), (HABITS_OF_THE_CLOCK,), score_clock, judge_clock)
