"""Copying where strings do not hold the answers: on a test from a bank, and on a form's constructed items."""

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from scoreaudit.detectors.base import CannotFit, Model, Work, list_column, once_per_sheet
from scoreaudit.detectors.copying.indices import check_group_sizes, named_rows, pairing_groups
from scoreaudit.detectors.credit import CREDIT, considered_met, credit_prior, credit_sample
from scoreaudit.stats.arrays import Ints, chunks
from scoreaudit.stats.copying.in_common import Compared, found_among, pair_keys
from scoreaudit.stats.copying.rarity import Rarity, fit_rarity
from scoreaudit.stats.copying.score import PairScores

NO_INDICES = "the published indices need a fixed form of multiple choice"
_ROOMS_AT_ONCE = 500
_WHAT_WAS_COPIED = np.array([0.6, 0.2, 0.2])  # on a form: both kinds of item, only choices, only constructed ones


def _fit(work: Work) -> Rarity:
    sheet, bank = work.sheet, work.sheet.forms.bank
    is_choice = (bank.status == "scored").to_numpy(bool)
    wanted = ~is_choice | sheet.forms.is_bank
    if not wanted.any() or sheet.students.met.isna().all():
        raise CannotFit(
            "the test has no responses to constructed items" if sheet.answered.any() else sheet.why_no_answers
        )
    if sheet.forms.reference is not None and sheet.answered.any():
        raise CannotFit("a reference covers only multiple choice")
    curves, sample = work[CREDIT].curves, credit_sample(work)
    check_group_sizes(work, _group_sizes(work))
    met, bounds = considered_met(sample), sample.sheet.room_bounds
    rows = [
        slice(bounds[rooms.start], bounds[min(rooms.stop, len(bounds) - 1)])
        for rooms in chunks(len(bounds) - 1, _ROOMS_AT_ONCE)
    ]
    wrong_options = is_choice * np.maximum(bank.options - bank.key.fillna("").str.len().clip(1), 1).to_numpy(int)
    return fit_rarity([(met.take(each), sample.sheet.room[each]) for each in rows], curves, wrong_options, wanted)


RARITY = Model("response_rarity", Rarity, _fit)


def _groups(work: Work) -> Ints:
    """On a bank, the session in which each item was answered, where that is known. Returns (students, places)."""
    sheet = work.sheet
    groups = np.broadcast_to(pairing_groups(work)[:, None], sheet.met.items.shape)
    if not sheet.forms.is_bank or work.settings.copying.within == "school":
        return groups
    return np.where(sheet.met.sessions >= 0, sheet.met.sessions, groups + len(sheet.sessions))


def _group_sizes(work: Work) -> Ints:
    groups = np.sort(np.where(work.sheet.met.answered, _groups(work), -1), axis=1)
    return np.bincount(groups[np.diff(groups, prepend=np.int32(-1)) > 0])


def compared_items(work: Work, groups: Ints) -> Compared:
    curves = work[CREDIT].curves
    return Compared.of(considered_met(work), curves, work[RARITY], credit_prior(work), work.sheet.room, groups)


@once_per_sheet
def sitting_together(work: Work) -> Compared:
    return compared_items(work, _groups(work))


def joined_pairs(parts: list[PairScores]) -> PairScores:
    none = PairScores(*np.zeros((2, 0), np.int32), *np.zeros((2, 0), np.float32))
    return PairScores(*map(np.concatenate, zip(none, *parts, strict=True)))


def with_constructed(choices: PairScores, compared: Compared) -> PairScores:
    """A form's pairs, with the evidence of its constructed items."""
    typed = joined_pairs(list(compared.scores(np.append(choices.first, choices.second))))
    is_found, at = found_among(pair_keys(choices.first, choices.second), pair_keys(typed.first, typed.second))
    scores = np.array([choices.first_copied, choices.second_copied])
    own, further = scores[:, is_found], np.array([typed.first_copied, typed.second_copied])[:, at]
    scores[:, is_found] = logsumexp([own + further, own, further], axis=0, b=_WHAT_WAS_COPIED[:, None, None])
    return choices._replace(first_copied=scores[0], second_copied=scores[1])


def describe_without_form(work: Work, pairs: PairScores, compared: Compared) -> pd.DataFrame:
    """Rows of `copying_pairs`, as `describe_pairs` gives them."""
    met, counts = work.sheet.met, compared.counts(pairs.first, pairs.second)
    rows, places = np.nonzero(met.answered & ~considered_met(work).answered)
    left_out = list_column(met.positions[rows, places], rows, len(met))
    return named_rows(work, pairs).assign(
        **{name: np.repeat(each, 2) if each.ndim == 1 else each.ravel() for name, each in counts._asdict().items()},
        left_out=left_out.take(np.column_stack([pairs.first, pairs.second]).ravel()),
        note=NO_INDICES,
    )
