"""Help on items of any type, for any grouping: the models of a test's honest groups, and each group's account."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from scoreaudit.detectors.accounts import ACCOUNT_ABOVE
from scoreaudit.detectors.answer_changes import count_changes, honest_changes
from scoreaudit.detectors.base import CannotFit, Model, Work, list_column, once_per_sheet
from scoreaudit.detectors.credit import CREDIT, considered_met, credit_prior
from scoreaudit.detectors.groupings import Found, Grouping, by_room, by_session
from scoreaudit.detectors.sensitivity import PlantedRooms, rounded_rooms
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.stats.arrays import Floats, Ints
from scoreaudit.stats.sessions.likelihoods import ABILITIES, Curves, Seats
from scoreaudit.stats.sessions.planting import coached
from scoreaudit.stats.sessions.score import score_seats
from scoreaudit.stats.sessions.shifts import Spreads
from scoreaudit.stats.sessions.spreads import START, fit_spreads
from scoreaudit.stats.tampering.answer_changes import (
    LEAVES_ERASURES,
    Counts,
    HonestChanges,
    added_changes,
    change_scores,
    tampering_evidence,
)

ENOUGH_STUDENTS, ENOUGH_SINGLES = 8_000, 600  # of the sample; and of those, the ones who are also scored alone
FITTED_GROUPS, PLANTED_GROUPS = 150, 60
QUANTILES = np.linspace(0.002, 0.998, 250)


@dataclass(frozen=True)
class HonestGroups:
    spreads: Spreads
    changes: tuple[HonestChanges, ...]  # none without first answers
    single_scores: Floats  # QUANTILES of the scores of students, each taken alone
    planted: PlantedRooms


@once_per_sheet
def _curves(work: Work) -> Curves:
    model, is_open = work[CREDIT].curves, work.sheet.forms.bank.status == "constructed"
    return Curves.of(model.chances(ABILITIES), model.max_points, is_open.to_numpy(bool))


def _seats(work: Work, grouping: Grouping) -> Seats:
    met, (mean, sd), rows = considered_met(work), credit_prior(work), grouping.student
    points = np.where(grouping.counts, np.minimum(met.points, _curves(work).max_points[met.items])[rows], -1)
    return Seats(met.items[rows], points.astype(np.int8), grouping.is_here, mean[rows], sd[rows], grouping.bounds)


def _counts(sheet: Sheet, grouping: Grouping) -> tuple[Ints, Counts]:
    """The rows whose first answers are on file, and their changes."""
    rows = np.flatnonzero((sheet.met.first_points >= 0).any(axis=1)[grouping.student])
    own = grouping.only(rows)
    return rows, count_changes(sheet, own.student, own.is_here & own.counts, own.group)


def _singly(seats: Seats) -> Seats:
    return seats._replace(bounds=np.arange(len(seats.items) + 1))


def _fit(group: Callable[[Sheet], Grouping], scenario: str, work: Work) -> HonestGroups:
    """The sheet is in its drawn order, so its first rooms are a fair sample."""
    work[CREDIT]  # on the test, before the sample asks for it
    bounds = work.sheet.room_bounds
    sheet = work.sheet.take(slice(bounds[bounds[:-1].searchsorted(ENOUGH_STUDENTS)]))
    if not len((grouping := group(sheet)).student):
        raise CannotFit("too few answers belong to such groups")
    sample = Work(sheet, work.settings, work.models)
    seats, curves = _seats(sample, grouping), _curves(sample)
    # Groups are taken by their first student and first item, since their own order is that of their ids.
    starts, sizes = seats.bounds[:-1], np.diff(seats.bounds)
    order = np.lexsort((grouping.is_here[starts].argmax(axis=1), grouping.student[starts]))
    large = order[sizes[order] >= work.settings.tampering.min_students]
    spreads = fit_spreads(seats.take(large[:FITTED_GROUPS])[1], curves) if len(large) else START
    singles = _singly(seats).take(
        np.flatnonzero(np.isin(grouping.student, np.unique(grouping.student)[:ENOUGH_SINGLES]))
    )[1]
    single_scores = np.quantile(score_seats(singles, curves, spreads).score, QUANTILES)
    changes: tuple[HonestChanges, ...] = ()
    with suppress(CannotFit):
        changes = (honest_changes(_counts(sheet, grouping.take(np.sort(large)))[1]),)
    chosen, rng = large[:PLANTED_GROUPS], np.random.default_rng(work.settings.seed)
    scored = score_seats(coached(seats.take(chosen)[1], curves.max_points, rng), curves, spreads)
    planted = rounded_rooms(np.full(len(chosen), scenario), scored.score, sizes[chosen], scored.achievement)
    return HonestGroups(spreads, changes, single_scores, planted)


HONEST_SESSIONS = Model("honest_sessions", HonestGroups, partial(_fit, by_session, "coached_session"))
HONEST_CLASSES = Model("honest_classes", HonestGroups, partial(_fit, by_room, "coached_class"))


def coaching(work: Work, grouping: Grouping, honest: HonestGroups) -> Found:
    seats, met = _seats(work, grouping), work.sheet.met
    scored, sizes = score_seats(seats, _curves(work), honest.spreads), np.diff(seats.bounds)
    group, odds, points = np.repeat(np.arange(len(sizes)), sizes), scored.odds, scored.points
    from_changes, cells = np.full(len(sizes), np.nan), np.zeros(seats.items.shape, bool)
    if honest.changes and "changes" in work.settings.detectors and len((known := _counts(work.sheet, grouping))[0]):
        (rows, counts), model = known, honest.changes[0]
        from_changes[np.unique(group[rows])] = tampering_evidence(change_scores(counts, model))
        # Where the help more likely than not left changes, they say who had it and where.
        is_seen = from_changes[group[rows]] > np.log(2 * (1 - LEAVES_ERASURES))
        ratio, added = added_changes(counts.wrong_to_right, model.means[0, model.groups(counts)], model.shape)
        rows, own = rows[is_seen], grouping.only(rows[is_seen])
        gains = np.where(met.changed & met.answered, met.points - met.first_points, 0)[own.student]
        cells[rows] = (gains > 0) & own.is_here & own.counts
        odds[rows] *= ratio[is_seen]
        points[rows] = (gains * cells[rows]).sum(axis=1) * added[is_seen] / np.maximum(cells[rows].sum(axis=1), 1)
    touched, score = odds / (1 + odds), scored.score + np.nan_to_num(from_changes)
    accounts = {
        "pattern": np.where(scored.on_open_items, "open_items", "coached"),
        "n_suspect_students": np.bincount(group, touched > 0.5),
        "points_gained": np.bincount(group, touched * points),
    }
    groups = {
        "size": np.bincount(group, (seats.is_here & (seats.points >= 0)).any(axis=1)),
        "achievement": scored.achievement,
        "tamper_score": score,
        "from_changes": from_changes,
        "over_unusual": scored.score,
        "confined": scored.confined,
    }
    listed = np.flatnonzero(score[group] > ACCOUNT_ABOVE)
    row, place = np.nonzero(cells[listed])
    students = {
        "student": grouping.student[listed],
        "touched_chance": touched[listed],
        "points_gained": points[listed],
        "positions": list_column(
            met.positions[grouping.student[listed[row]], place].astype(np.int32), row, len(listed)
        ),
    }
    return Found(
        pd.DataFrame(groups, grouping.groups).join(pd.DataFrame(accounts, grouping.groups)[score > ACCOUNT_ABOVE]),
        pd.DataFrame(students, grouping.group[listed]),
    )


def singly_judged(work: Work, grouping: Grouping) -> pd.Series:
    """A p-value for each group, however small: its students' among all the test's, combined (Stouffer)."""
    honest, seats = work[HONEST_SESSIONS], _singly(_seats(work, grouping))
    z = ndtri(np.interp(score_seats(seats, _curves(work), honest.spreads).score, honest.single_scores, QUANTILES))
    z[~(seats.is_here & (seats.points >= 0)).any(axis=1)] = np.nan
    by_group = pd.Series(z).groupby(grouping.group)
    return ndtr(-by_group.mean() * np.sqrt(by_group.count()))
