"""Each room's tampering score and, where it stands out, the account of what was done: sheets, answers and points."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from scoreaudit.detectors.ability import SHARED, abilities, achievement, honest_models, sittings
from scoreaudit.detectors.answer_changes import change_evidence, erasures
from scoreaudit.detectors.base import Work, list_column, once_per_sheet
from scoreaudit.detectors.groupings import Found
from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.stats.tampering.account import Account, give_account
from scoreaudit.stats.tampering.score import Scores, score_tampering

ACCOUNT_ABOVE, MASKED_ABOVE = -0.5, 2.0  # tamper scores
IN_COMMON = 0.3  # of a form's touched sheets


class Tampering(NamedTuple):
    scores: Scores  # of the final answers
    score: Floats  # (rooms,): with the changed answers, where they are on file
    has_account: Bools  # (rooms,)
    account: Account  # empty for the others


@once_per_sheet
def tampering(work: Work) -> Tampering:
    rooms, models = sittings(work), honest_models(work, work[SHARED])
    scores, evidence = score_tampering(rooms, models), change_evidence(work)
    score = scores.score + np.nan_to_num(evidence)
    account = Account(
        np.full(rooms.n_rooms, None),
        np.full(rooms.n_rooms, -1),
        np.zeros(len(work.sheet)),
        np.zeros(len(work.sheet)),
        np.zeros(rooms.answers.options.shape, bool),
    )
    for own, rows, part in rooms.in_parts(np.flatnonzero(score > ACCOUNT_ABOVE)):
        seen = erasures(work, rows) if np.isfinite(evidence[own]).any() else None
        for column, at, values in zip(
            account, (own, own, rows, rows, rows), give_account(part, models, seen), strict=True
        ):
            column[at] = values
    return Tampering(scores, score, score > ACCOUNT_ABOVE, account)


def tampered_cells(work: Work) -> Bools:
    """Answers that the children may not have chosen. Returns (students, places)."""
    found = tampering(work)
    return (
        found.account.cells & ((found.score > MASKED_ABOVE)[work.sheet.room] & (found.account.touched > 0.2))[:, None]
    )


def patterns_found(work: Work) -> Found:
    sheet, found = work.sheet, tampering(work)
    rooms = {
        "size": sheet.room_sums(sheet.answered),
        "achievement": achievement(work, abilities(work)),
        "tamper_score": found.score,
        "from_changes": change_evidence(work),
        "over_unusual": found.scores.log_tampered - found.scores.log_unusual,
    }
    return Found(pd.DataFrame(rooms).join(_room_accounts(work)), _student_accounts(work))


def _room_accounts(work: Work) -> pd.DataFrame:
    """A row for each room that has one, with the index of `rooms`."""
    sheet, found = work.sheet, tampering(work)
    account, rooms = found.account, np.flatnonzero(found.has_account)
    items, positions = _in_common(work, rooms)
    columns = {
        "pattern": account.pattern[rooms].astype(str),
        "shared_pattern": np.where(account.shared >= 0, account.shared + 1, np.nan)[rooms],
        "suspect_items": items,
        "suspect_positions": positions,
        "n_suspect_students": sheet.room_sums(account.touched > 0.5)[rooms],
        "points_gained": sheet.room_sums(account.touched * account.points)[rooms],
    }
    return pd.DataFrame(columns, rooms)


def _student_accounts(work: Work) -> pd.DataFrame:
    """For every room with an account."""
    sheet, found = work.sheet, tampering(work)
    listed = np.flatnonzero(sheet.answered & found.has_account[sheet.room])
    rows, places = np.nonzero(found.account.cells[listed])
    students = {
        "student": listed,
        "touched_chance": found.account.touched[listed],
        "points_gained": found.account.points[listed],
        "positions": list_column(sheet.forms.positions[sheet.form[listed[rows]], places], rows, len(listed)),
    }
    return pd.DataFrame(students, sheet.room[listed])


def _in_common(work: Work, rooms: Ints) -> tuple[pd.arrays.ArrowExtensionArray, pd.arrays.ArrowExtensionArray]:
    """Each room's items and, by form, their positions: those of enough of the form's marked sheets."""
    sheet, account, forms = work.sheet, tampering(work).account, work.sheet.forms
    marked = np.flatnonzero(account.touched > 0.5)
    shares = (
        pd.DataFrame(account.cells[marked]).groupby([rooms.searchsorted(sheet.room[marked]), sheet.form[marked]]).mean()
    )
    shares = shares[(shares >= IN_COMMON).any(axis=1)]
    room, form = (shares.index.get_level_values(level).to_numpy(int) for level in (0, 1))
    sitting, place = np.nonzero(shares.to_numpy() >= IN_COMMON)
    by_form = pa.MapArray.from_arrays(
        room.searchsorted(np.arange(len(rooms) + 1)),
        pa.array(forms.names[form], pa.string()),
        pa.array(list_column(forms.positions[form[sitting], place], sitting, len(room))),
    )
    owner, item = np.unique([room[sitting], sheet.answers.form_items[form[sitting], place]], axis=1)
    return list_column(forms.items.item_id.to_numpy(str)[item], owner, len(rooms)), pd.arrays.ArrowExtensionArray(
        by_form
    )
