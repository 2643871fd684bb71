"""Faults in one test's data, found before anything is judged, so that none of them reads as cheating."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scoreaudit.sheets.forms import string_bytes
from scoreaudit.sheets.history import loose_ids
from scoreaudit.sheets.key_faults import doubtful_items, faults_of_records, key_faults
from scoreaudit.sheets.records import Lists
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.stats.answers import decode_bytes
from scoreaudit.stats.arrays import Bools, Ints
from scoreaudit.stats.faults.misreadings import mark_counts, misreadings
from scoreaudit.stats.faults.repeats import log_variety, repeated_sheets
from scoreaudit.stats.faults.score_codes import score_codes
from scoreaudit.warehouse.schema import TEXT

# By kind, what a room's `reason` says.
CAUSES = {
    "wrong_key": "the key does not fit the answers",
    "key_sheet": "the key seems to have been scanned as a student",
    "repeated_sheets": "sheets seem to be on file twice, under other ids",
    "shifted_answers": "answers seem to be shifted against the items",
    "wrong_form": "sheets seem to have the wrong form code",
    "score_code": "a score seems to be a code for no score",
}
WHOLE_ROOM_FROM = 0.25  # of its sheets at fault; below that the room is analysed without them
ALIKE_FROM = 0.8  # of the positions, for two sheets whose ids differ only in how they are written
FEWEST_ROOMS_WITH_A_KEY_SHEET = 3


@dataclass
class Faults:
    sheet: Sheet
    cause: Ints  # why each student is left out: a place in CAUSES, or -1
    has_code: Bools
    answered: Bools
    rows: list[dict[str, object]] = field(default_factory=list)  # of `data_faults`

    def of_test(self, kind: str, detail: str, students: Bools | None = None) -> None:
        left_out = 0 if students is None else self._leave_out(kind, students).sum()
        self.rows.append(whole_test(kind, detail) | {"n_left_out": left_out})

    def of_rooms(self, kind: str, students: Bools, details: str | np.ndarray, whole: Bools | None = None) -> None:
        """details: one, or each student's. whole: the students who take their room with them."""
        sheet, students = self.sheet, students & (self.cause < 0)
        if not students.any():
            return
        own = pd.Series(np.broadcast_to(details, len(sheet))[students]).groupby(sheet.room[students])
        commonest = own.agg(lambda texts: texts.mode().iloc[0])
        rooms, counts = np.unique(sheet.room[students], return_counts=True)
        left_out = sheet.room_sums(self._leave_out(kind, students & self.answered, whole))[rooms]
        found = sheet.rooms.iloc[rooms].assign(kind=kind, n_left_out=left_out)
        found["detail"] = [f"{n:,} of its students: {text}" for n, text in zip(counts, commonest, strict=True)]
        self.rows += found.to_dict("records")

    def _leave_out(self, kind: str, students: Bools, whole: Bools | None = None) -> Bools:
        sheet, is_in = self.sheet, self.cause < 0
        at_fault = sheet.room_sums((students | ~is_in) & self.answered)
        is_lost = (at_fault >= WHOLE_ROOM_FROM * sheet.room_sums(self.answered)) & (sheet.room_sums(students) > 0)
        is_lost |= False if whole is None else sheet.room_sums(whole) > 0
        leaving = (students | is_lost[sheet.room]) & is_in
        self.cause[leaving] = list(CAUSES).index(kind)
        return leaving


def whole_test(kind: str, detail: str) -> dict[str, object]:
    return {"school_id": "", "classroom_id": "", "kind": kind, "detail": detail, "n_left_out": 0}


def find_faults(sheet: Sheet) -> Faults:
    codes = score_codes(sheet.students.scale_score.to_numpy(float))
    summary = None if sheet.answered.any() or sheet.forms.bank.empty else list(map(_in_brief, sheet.in_chunks()))
    met = pd.concat(summary, ignore_index=True) if summary else None
    answered = sheet.answered if met is None else met.n_answers.to_numpy() > 0
    faults = Faults(sheet, np.full(len(sheet), -1), sheet.students.scale_score.isin(codes).to_numpy(), answered)
    if sheet.students.met.notna().any():
        for kind, detail, students in faults_of_records(sheet):
            faults.of_test(kind, detail, students)
    if sheet.answered.any():
        _find_in_answers(faults)
    elif met is not None and answered.any():
        string = np.where(answered, met.groupby(list(met), dropna=False).ngroup(), -1)
        variety = log_variety(met.n_short.to_numpy(), met.n_answers.to_numpy(), sheet.forms.is_bank)
        _find_repeats(faults, string, variety, met[["marks"]].to_numpy())
    listed = ", ".join(f"{code:.15g}" for code in codes[:5])
    advice = f"a score far from all others ({listed}) was not used. If it means no score, list it in input.no_score."
    faults.of_rooms("score_code", faults.has_code, advice, whole=faults.has_code & answered)
    for detail in _schools_written_two_ways(sheet):
        faults.of_test("ids_written_two_ways", detail)
    return faults


def without_faults(faults: Faults) -> pd.DataFrame:
    """The students, with `fault`. A score stands only where the fault is in the key that we were given."""
    students, is_out = faults.sheet.students, faults.cause >= 0
    students = students.assign(
        fault=pd.arrays.ArrowExtensionArray(pa.array(CAUSES.values(), TEXT).take(pa.array(faults.cause, mask=~is_out)))
    )
    if not (is_out | faults.has_code).any():
        return students
    emptied = {
        name: pd.arrays.ArrowExtensionArray(
            pa.array(students[name]).take(pa.array(np.arange(len(is_out)), mask=is_out))
        )
        for name in ("answers", "first_answers", "seconds", "met")
    }
    is_unscored = faults.has_code | (is_out & (faults.cause != list(CAUSES).index("wrong_key")))
    return students.assign(
        **emptied,
        sessions=_with_sessions_of_records(students, is_out),
        wrong_to_right=students.wrong_to_right.mask(is_out),
        scale_score=students.scale_score.mask(is_unscored),
    )


def _with_sessions_of_records(students: pd.DataFrame, is_out: Bools) -> pd.Series:
    """`sessions`, which takes over those of records that are left out: every session must still get a finding."""
    is_moved = is_out & students.met.notna().to_numpy()
    if not is_moved.any():
        return students.sessions
    given, kind = Lists(students.met[is_moved]), students.sessions.dtype.pyarrow_dtype
    ids = {field.name: given[field.name].cast(TEXT) for field in kind.value_type}
    seats = pa.table({"student": given.student, **ids}).to_pandas().drop_duplicates()
    offsets = np.searchsorted(np.flatnonzero(is_moved)[seats.student], np.arange(len(students) + 1))
    records = pa.StructArray.from_arrays(
        [pa.array(seats[name].astype(object), TEXT, from_pandas=True) for name in ids], list(ids)
    )
    moved = pa.ListArray.from_arrays(offsets, records).cast(kind)
    return pd.Series(pd.arrays.ArrowExtensionArray(pc.if_else(is_moved, moved, pa.array(students.sessions))))


def _find_in_answers(faults: Faults) -> None:
    sheet, forms = faults.sheet, faults.sheet.forms
    letters = decode_bytes(string_bytes(sheet.students.answers, forms.width))
    if forms.knows_options:
        counts = mark_counts(letters, sheet.form, len(forms.names), max(letters.max() + 1, sheet.answers.n_options))
        for number, kind, detail in key_faults(forms, counts):
            faults.of_test(kind, detail, (sheet.form == number) & sheet.answered if kind in CAUSES else None)
    n_wrong = (sheet.letters >= 0).sum(axis=1) - sheet.answers.right.sum(axis=1)
    advice = "a perfect sheet under an id that is in many rooms. Take it out of the file."
    faults.of_rooms("key_sheet", _key_sheets(sheet, n_wrong), advice)
    string = np.where(sheet.answered, pd.factorize(sheet.students.answers)[0], -1)
    variety = log_variety(np.arange(letters.shape[1] + 1), letters.shape[1], forms.knows_options)[n_wrong]
    _find_repeats(faults, string, variety, letters)
    if forms.knows_options:
        found = misreadings(letters, sheet.form, sheet.room_bounds, counts)
        details = np.full(len(sheet), None)
        for row in np.flatnonzero(found.is_misread):
            way = f"{abs(found.shift[row])} {'earlier' if found.shift[row] > 0 else 'later'}"
            details[row] = (
                f"from about position {found.start[row] + 1}, marks stand {way} than they should. Scan again."
            )
        faults.of_rooms("shifted_answers", found.is_misread & (found.shift != 0), details)
        faults.of_rooms(
            "wrong_form", found.is_misread & (found.shift == 0), "the marks fit another form. Check the codes."
        )
    for kind, detail in doubtful_items(forms, sheet.answers.take(sheet.answered & (faults.cause < 0))):
        faults.of_test(kind, detail)


def _in_brief(sheet: Sheet) -> pd.DataFrame:
    """What tells records apart without strings of options. Those that differ in their times are two sittings."""
    met, most = sheet.met, sheet.forms.bank.max_points.to_numpy(np.int8)
    cells = pd.util.hash_array((met.items.astype(np.int64) * 32 + met.points << 32 | met.responses + 1).ravel())
    facts = {
        "marks": (cells.reshape(met.items.shape) * met.answered).sum(axis=1),
        "n_answers": met.answered.sum(axis=1),
        "n_short": (met.answered & (met.points < most[met.items])).sum(axis=1),
    }
    return pd.DataFrame(facts).assign(seconds=np.fmax.reduce(met.seconds, 1), time=np.fmax.reduce(met.times, 1))


def _find_repeats(faults: Faults, string: Ints, variety: np.ndarray, marks: np.ndarray) -> None:
    repeated = repeated_sheets(string, variety, faults.sheet.room)
    advice = "the same sheet is on file under another id. Withdraw the file that repeats it, or correct the ids."
    faults.of_rooms("repeated_sheets", repeated | _under_two_spellings(faults, marks), advice, whole=repeated)


def _key_sheets(sheet: Sheet, n_wrong: np.ndarray) -> Bools:
    is_perfect = sheet.answered & (n_wrong == 0)
    ids = sheet.students.student_id
    perfect = ids[is_perfect].value_counts()
    perfect = perfect[perfect >= FEWEST_ROOMS_WITH_A_KEY_SHEET]
    if perfect.empty:
        return np.zeros(len(sheet), bool)
    is_nearly_always = perfect > 0.8 * ids[ids.isin(perfect.index)].value_counts()[perfect.index]
    return ids.isin(perfect.index[is_nearly_always.to_numpy(bool)]).to_numpy(bool) & is_perfect


def _under_two_spellings(faults: Faults, letters: np.ndarray) -> Bools:
    """Even one such pair would look like a child who copied from herself."""
    sheet, exact = faults.sheet, faults.sheet.students.student_id.array
    child = loose_ids(pa.chunked_array([pa.array(exact)])).combine_chunks().dictionary_encode().indices.to_numpy()
    rows = np.flatnonzero(faults.answered & (np.bincount(child)[child] > 1))
    rows = rows[np.lexsort((child[rows], sheet.room[rows]))]
    first, second = rows[:-1], rows[1:]
    is_twin = (child[first] == child[second]) & (sheet.room[first] == sheet.room[second])
    is_twin &= (letters[first] == letters[second]).mean(axis=1) >= ALIKE_FROM
    return np.isin(np.arange(len(sheet)), [first[is_twin], second[is_twin]])


def _schools_written_two_ways(sheet: Sheet) -> Iterator[str]:
    schools = sheet.rooms.school_id.drop_duplicates()
    loose = loose_ids(pa.chunked_array([pa.array(schools)])).to_pandas()
    if len(alike := schools[loose.duplicated(keep=False).to_numpy()]):
        yield (
            f"{len(alike):,} schools' ids, such as {alike.iloc[0]}, differ from another's only in leading zeros or "
            "case, and count as different schools. If they are not, translate them in input.values.school_id."
        )
