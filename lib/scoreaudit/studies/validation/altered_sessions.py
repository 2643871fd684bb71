"""Sheets made from a real one: its students in other students' sessions, or copies of its sessions with coaching."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.random import Generator

from scoreaudit.sheets.forms import string_bytes
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.stats.arrays import Bools, Ints
from scoreaudit.studies.simulate.online.conduct import PUT_RIGHT, PUT_RIGHT_IF_MATCHED, some_of_each
from scoreaudit.studies.simulate.online.state import OnlineState
from scoreaudit.warehouse.schema import TEXT

COACHED, OPEN_ITEMS = "coached", "coached_open_items"
BESIDE = "beside_coached"  # another session of the coached students
SHOWN = OnlineState().shown_share


class Records:
    """A sheet's `met`, laid end to end. A *seat* is one student's records in one session."""

    def __init__(self, lists: pd.Series) -> None:
        self.lists = pa.chunked_array(pa.array(lists)).combine_chunks()
        self.values = self.lists.flatten()
        self.lengths = pc.list_value_length(self.lists).fill_null(0).to_numpy()
        self.student = np.repeat(np.arange(len(lists)), self.lengths)
        session = pc.dictionary_encode(self["session_id"]).indices.fill_null(-1).to_numpy() + 1
        self.seat = pd.factorize(self.student << 32 | session)[0]
        self.seat_starts = np.unique(self.seat, return_index=True)[1]
        self.n_seats = np.bincount(self.student[self.seat_starts], minlength=len(lists))

    def __getitem__(self, name: str) -> Any:
        values = pc.struct_field(self.values, name)
        return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values

    def with_fields(self, **changed: Any) -> pd.arrays.ArrowExtensionArray:
        fields = list(self.values.type)
        columns = [changed.get(field.name, self[field.name]).cast(field.type) for field in fields]
        offsets, records = np.append(0, self.lengths.cumsum()), pa.StructArray.from_arrays(columns, fields=fields)
        return pd.arrays.ArrowExtensionArray(pa.ListArray.from_arrays(offsets, records, mask=self.lists.is_null()))

    def in_seats_of(self, others: "Records") -> pd.arrays.ArrowExtensionArray:
        """With the sessions, and the starting times, of students who each have as many seats."""
        theirs, times = others.seat_starts[self.seat], self["answered_at"].to_numpy(zero_copy_only=False)
        begun = [
            pd.Series(each["answered_at"].to_numpy(zero_copy_only=False)).groupby(each.seat).min()
            for each in (self, others)
        ]
        moved = pa.array(times + (begun[1] - begun[0]).to_numpy()[self.seat], from_pandas=True)
        return self.with_fields(
            answered_at=moved, **{name: others[name].take(theirs) for name in ("session_id", "proctor_id")}
        )


def coached(sheet: Sheet, sessions: Ints, scenarios: list[str], rng: Generator) -> Sheet:
    """A copy of each session's students, as a school of its own, who are coached in that session and in no other.

    The items stay as they were served, and so do the times.
    """
    members = [np.flatnonzero((sheet.met.sessions == session).any(axis=1)) for session in sessions]
    copy, number = sheet.take(np.concatenate(members)), np.repeat(np.arange(len(sessions)), list(map(len, members)))
    met, bank, students = sheet.met.take(np.concatenate(members)), sheet.forms.bank, copy.students
    is_open = np.array(scenarios) == OPEN_ITEMS
    rate = np.where(is_open, *(rng.uniform(*bounds, len(sessions)) for bounds in (PUT_RIGHT_IF_MATCHED, PUT_RIGHT)))
    cells = (met.sessions == sessions[number, None]) & met.answered & (met.items >= 0)
    cells &= met.points < bank.max_points.to_numpy(int)[met.items]
    cells &= ~is_open[number, None] | (bank.status == "constructed").to_numpy(bool)[met.items]
    cells &= rng.random(cells.shape) < (rate[number] * some_of_each(number, rng))[:, None]
    student, shown = np.nonzero(cells)[0], (rng.random(len(sessions)) < SHOWN)[number]
    room = (np.diff(number, prepend=-1) != 0) | (np.diff(students.room, prepend=-1) != 0)
    changes = {
        "school_id": pd.array([f"\0{each}" for each in number], pd.ArrowDtype(TEXT)),
        "school": sheet.students.school.max() + 1 + number,
        "room": sheet.students.room.max() + room.cumsum(),
        "wrong_to_right": students.wrong_to_right + cells.sum(axis=1) * shown,
        "met": _records_put_right(copy, student, met.items[cells], shown),
    }
    if not sheet.forms.is_bank:
        positions, is_first = met.positions[cells], ~shown[student]
        changes["answers"] = _strings_put_right(copy, students.answers, student, positions)
        changes["first_answers"] = _strings_put_right(
            copy, students.first_answers, student[is_first], positions[is_first]
        )
    return Sheet(sheet.test, students.assign(**changes), sheet.forms)


def _records_put_right(copy: Sheet, student: Ints, item: Ints, shown: Bools) -> pd.arrays.ArrowExtensionArray:
    """shown: (students,), whether the answer that was put right stays on file as the first."""
    records, bank = Records(copy.students.met), copy.forms.bank
    row = (
        pc.index_in(pc.utf8_lower(records["item_id"]), pa.array(bank.item_id.str.lower(), TEXT))
        .fill_null(-1)
        .to_numpy()
    )
    is_helped = np.isin(records.student * (len(bank) + 1) + row, student * (len(bank) + 1) + item)
    keys = bank.key.fillna("")
    keys = keys.str[:1].where(bank.status == "scored", keys.str.replace(r"\|.*", "", regex=True))
    right = {"response": pa.array(keys.mask(keys == ""), TEXT), "points": pa.array(bank.max_points, pa.int8())}
    has_first = pc.or_(records["first_response"].is_valid(), records["first_points"].is_valid())
    is_on_file = np.isin(records.student, records.student[has_first.to_numpy(zero_copy_only=False)])
    changed = {}
    for name, values in right.items():
        changed[name] = pc.if_else(is_helped, values.take(np.maximum(row, 0)), records[name])
        earlier = pc.if_else(has_first, records[f"first_{name}"], records[name])
        first = pc.if_else(shown[records.student], earlier, changed[name])
        changed[f"first_{name}"] = pc.if_else(is_helped & is_on_file, first, records[f"first_{name}"])
    return records.with_fields(**changed)


def _strings_put_right(copy: Sheet, strings: pd.Series, student: Ints, positions: Ints) -> pd.Series:
    forms, rows = copy.forms, copy.forms.rows
    marks = rows.key.fillna("").str[:1].where(rows.status == "scored", rows.max_points.clip(upper=9).astype(str))
    right = np.zeros((len(forms.names), forms.width + 1), np.uint8)
    right[forms.names.get_indexer(rows.form), rows.position.to_numpy(int)] = [ord(mark) for mark in marks]
    text = string_bytes(strings, forms.width).copy()
    text[student, positions - 1] = right[copy.form[student], positions]
    return as_strings(text).where(strings.notna())


def as_strings(text: Ints) -> pd.Series:
    return pd.Series([row.tobytes().decode() for row in text], dtype=pd.ArrowDtype(TEXT))
