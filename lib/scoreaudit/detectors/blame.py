"""Score classes and sessions, and leave each suspect answer to the group that explains it best."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from scoreaudit.detectors.ability import ABILITY, SUSPECT_ABOVE, abilities_for, considered_answers
from scoreaudit.detectors.accounts import patterns_found
from scoreaudit.detectors.answer_changes import HONEST_CHANGES
from scoreaudit.detectors.base import CannotFit, Work
from scoreaudit.detectors.coaching import HONEST_CLASSES, HONEST_SESSIONS, coaching, singly_judged
from scoreaudit.detectors.groupings import Found, Grouping, as_rooms, by_room, by_session

COACHING_WEIGHT = 0.6  # beside the patterns of a fixed form
CLASS_LEAD = 2.0  # by which a class must outscore a session: help is given in sessions, so they come first
SAME_GROUP = 0.8  # with this share in common, no answers can tell two groups apart
WORTH_RESCORING = -1.0


class Blamed(NamedTuple):
    rooms: Found
    sessions: Found | None  # with `proctor_p` for those that are too small to be judged
    relieved_rooms: pd.DataFrame  # those that were scored again without a session's answers, as they were with them
    relieved_sessions: pd.Index  # those that were scored again without a class


def blamed(work: Work) -> Blamed:
    rooms = _rooms(work)
    if not work.has(HONEST_SESSIONS) or not len((seats := by_session(work.sheet)).student):
        return Blamed(rooms, None, rooms.groups[:0], rooms.groups.index[:0])
    sessions, sheet = _sessions(work, seats), work.sheet
    for_session, for_room = _blame(work, seats, rooms, sessions)

    counts = np.ones(sheet.met.items.shape, bool)
    np.logical_and.at(counts, seats.student[for_session], ~seats.is_here[for_session])
    relieved_rooms = rooms.groups.loc[np.unique(sheet.room[seats.student[for_session]])]
    if len(relieved_rooms):
        rooms = rooms.but_for(_rooms(work, np.isin(sheet.room, relieved_rooms.index), counts), relieved_rooms.index)
    relieved = pd.Index(np.unique(seats.group[for_room]))
    if len(relieved):
        seats = seats.only(~for_room)
        if (rest := np.isin(seats.group, relieved)).any():
            sessions = sessions.but_for(_sessions(work, seats.only(rest)), relieved)
        else:
            sessions = Found(*(rows[~rows.index.isin(relieved)] for rows in sessions))
    small = sessions.groups.index[sessions.groups["size"] < work.settings.tampering.min_students]
    proctor_p = singly_judged(work, seats.only(np.isin(seats.group, small))) if len(small) else np.nan
    return Blamed(
        rooms, sessions._replace(groups=sessions.groups.assign(proctor_p=proctor_p)), relieved_rooms, relieved
    )


def _blame(work: Work, seats: Grouping, rooms: Found, sessions: Found) -> tuple[np.ndarray, np.ndarray]:
    """For each seat: whether its session is to blame and not its class; and the other way round."""
    room, answered = work.sheet.room[seats.student], work.sheet.met.answered
    cells = pd.Series((seats.is_here & answered[seats.student]).sum(axis=1))
    in_common = cells.groupby([room, seats.group]).transform("sum").to_numpy()
    fills_session = in_common >= SAME_GROUP * cells.groupby(seats.group).transform("sum").to_numpy()
    fills_room = in_common >= SAME_GROUP * work.sheet.room_sums(answered.sum(axis=1))[room]
    of_room = rooms.groups.tamper_score.reindex(room, fill_value=-np.inf).to_numpy()
    of_session = sessions.groups.tamper_score.reindex(seats.group).to_numpy()
    # Of a class that sat together, a session in which alone the help lies is to blame, whichever scores higher.
    together = (
        cells.groupby([room, seats.group]).transform("size")
        >= SAME_GROUP * work.sheet.room_sums(work.sheet.took_part)[room]
    )
    lies_here = (
        together.to_numpy() & fills_session & sessions.groups.confined[seats.group].to_numpy(bool) & (of_session > 0)
    )
    room_leads = (of_room > of_session + CLASS_LEAD) & ~lies_here
    return (
        ((of_session > SUSPECT_ABOVE) | (lies_here & (of_room > SUSPECT_ABOVE)))
        & ~room_leads
        & (of_room > WORTH_RESCORING)
        & ~(fills_session & fills_room),
        (of_room > SUSPECT_ABOVE) & room_leads & (of_session > WORTH_RESCORING) & ~fills_session,
    )


def _rooms(work: Work, students: np.ndarray | None = None, counts: np.ndarray | None = None) -> Found:
    """Of all, or else of these students' rooms on the cells that count."""
    sheet, found = work.sheet, []
    if work.has(ABILITY) and students is None:
        found.append(patterns_found(work))
    elif work.has(ABILITY) and students is not None and counts is not None:
        rows = np.flatnonzero(students)
        seats = Grouping(rows, sheet.room[rows], counts[rows], counts[rows])
        found.append(_renumbered(Work(as_rooms(sheet, seats, seats.counts), work.settings, work.models), seats))
    if work.has(HONEST_CLASSES):
        seats = by_room(sheet)
        if students is not None and counts is not None:
            seats = seats._replace(counts=counts[seats.student]).only(students[seats.student])
        found.append(coaching(work, seats, work[HONEST_CLASSES]))
    return _either(found)


def _sessions(work: Work, seats: Grouping) -> Found:
    honest = work[HONEST_SESSIONS]
    found = coaching(work, seats, honest)
    large = seats.only(
        np.isin(seats.group, found.groups.query(f"size >= {work.settings.tampering.min_students}").index)
    )
    if not work.has(ABILITY) or not len(large.student):
        return found
    # The patterns of a form are sought in the session's own items, with the others as one more earlier score.
    elsewhere = Work(as_rooms(work.sheet, large, ~large.is_here), work.settings, work.models)
    before, sheet = abilities_for(elsewhere, considered_answers(elsewhere)), as_rooms(work.sheet, large, large.is_here)
    sheet.students["prior_mean"] = before.mean
    sheet.students["prior_sd"] = np.minimum(np.hypot(before.sd, honest.spreads.own_day), before.prior_sd)
    changes = {HONEST_CHANGES.name: (*honest.changes, CannotFit("sessions' changes are not known"))[0]}
    patterns = _renumbered(Work(sheet, work.settings, work.models | changes), large)
    return _either([patterns, found])


def _renumbered(work: Work, seats: Grouping) -> Found:
    """What the patterns find in a sheet that `as_rooms` made, by the numbers of the sheet that it was made from."""
    groups, students = patterns_found(work)
    students = students.assign(student=seats.student[students.student]).set_axis(seats.groups[students.index])
    return Found(groups.set_axis(seats.groups), students)


def _either(found: list[Found]) -> Found:
    """The ratios add up, and the likelier gives the account. The first's achievement stands, for one scale."""
    if len(found) == 1:
        return found[0]
    first, second = (each.groups for each in found)
    scores = pd.concat(
        [first.tamper_score.where(first["size"] > 0), second.tamper_score + np.log(COACHING_WEIGHT)], axis=1
    )
    one, other = scores.fillna(-np.inf).to_numpy().T
    either = found[0].but_for(found[1], scores.index[other > one])
    groups = either.groups.assign(
        tamper_score=pd.Series(np.logaddexp(one, other), scores.index).clip(lower=-50),
        size=pd.concat([first["size"], second["size"]], axis=1).max(axis=1),
        confined=second.confined,
        achievement=first.achievement.combine_first(second.achievement),
    )
    return either._replace(groups=groups)
