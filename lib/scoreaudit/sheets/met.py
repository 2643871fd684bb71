"""From a test's rows, as strings or as the items that each student met, to `Met`."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scoreaudit.sheets.forms import Forms, string_bytes
from scoreaudit.sheets.records import Lists, release_memory
from scoreaudit.stats.answers import LETTERS, NOT_PRESENTED
from scoreaudit.stats.arrays import Bools, Ints
from scoreaudit.stats.met import FIRST_TYPED, NONE, Met

SESSION = ["school_id", "session_id"]
_EMPTY: dict[str, Any] = {
    **dict.fromkeys(["items", "responses", "sessions"], np.int32(NONE)),
    **dict.fromkeys(["points", "first_points"], np.int8(NONE)),
    **dict.fromkeys(["positions", "visits"], np.int16(NONE)),
    **{"changed": np.False_, "seconds": np.float32("nan"), "times": np.float64("nan")},
}


def response_numbers(texts: Iterable[str]) -> Ints:
    listed = pd.Index(list(texts), dtype=object)
    option = pd.Index(list(LETTERS)).get_indexer(listed)
    typed = FIRST_TYPED + pd.util.hash_array(listed.to_numpy()) % (2**31 - FIRST_TYPED)
    return np.where(option >= 0, option, typed.astype(np.int64)).astype(np.int32)


class Scoring:
    """Points that were given stand; otherwise the key decides, so that a corrected key needs no file."""

    def __init__(self, given: Lists, bank: pd.DataFrame) -> None:
        number, names = given.texts("item_id")
        row = pd.Index(bank.item_id.str.lower(), dtype=object).get_indexer(names.str.lower())
        self.given, self.bank, self.items = given, bank, np.append(row, NONE).astype(np.int32)[number]

    def marked(self, prefix: str = "") -> tuple[Ints, Ints]:
        """Each record's response and points. prefix: `first_` for those before any change."""
        number, texts = self.given.texts(f"{prefix}response")
        responses = np.append(response_numbers(texts), np.int32(NONE))[number]
        points = np.minimum(self.given.numbers(f"{prefix}points", np.int8(NONE)), self._most(127)[self.items])
        unscored = (points < 0) & (responses >= 0)
        if unscored.any():
            items = self.items[unscored]
            points[unscored] = self._most(1)[items] * self.is_accepted(items, responses[unscored])
        return responses, points

    def is_accepted(self, items: Ints, responses: Ints) -> Bools:
        keys = self.bank.key.fillna("").astype(object)
        accepted = keys.map(list).where(self.bank.status == "scored", keys.str.split("|")).explode().dropna()
        right = pa.array(accepted.index.to_numpy(np.int64) << 32 | response_numbers(accepted))
        return pc.is_in(items.astype(np.int64) << 32 | responses, right).to_numpy(zero_copy_only=False)

    def by_student(self, cells: Iterable[tuple[str, np.ndarray]]) -> dict[str, np.ndarray]:
        """Fields of `Met` for a bank, from a value for each record. Items that do not count leave no gap."""
        counts, lengths = self.items >= 0, self.given.lengths
        if not counts.all():
            lengths = lengths - np.bincount(self.given.student[~counts], minlength=len(lengths))
        is_filled = np.arange(max(lengths.max(initial=0), 1)) < lengths[:, None]
        kept = slice(None) if counts.all() else counts
        return {name: _spread(name, values[kept], is_filled, is_filled.shape) for name, values in cells}

    def _most(self, unknown: int) -> Ints:
        return np.append(self.bank.max_points.fillna(unknown).to_numpy(np.int8), np.int8(unknown))


def columns_of(forms: Forms, form: Ints, items: Ints) -> Ints:
    """Where each item is in the string of its form, from 0; NONE if it is not there."""
    columns = np.full((len(forms.bank_items), len(forms.bank) + 1), NONE, np.int16)
    np.put_along_axis(columns, forms.bank_items, np.arange(forms.bank_items.shape[1]), axis=1)
    columns[:, NONE] = NONE
    return columns[form, items]


def read_met(students: pd.DataFrame, forms: Forms, form: Ints) -> tuple[Met, pd.DataFrame]:
    """Also returns the sessions, in order: `school_id`, `session_id`, and the `proctor_id` of most of each."""
    release_memory()
    given, parts = Lists(students.met), Lists(students.sessions)
    sessions, of_cell, of_part = _sessions(students.school_id, given, parts)
    scoring = Scoring(given, forms.bank)
    cells = chain(_given_cells(scoring), [("sessions", of_cell)] if given.has("session_id") else [])
    if forms.is_bank:
        arrays = scoring.by_student(cells)
    else:
        arrays = _from_strings(students, forms, form)
        if len(of_part):
            by_part = np.full((len(students), max(parts.lengths.max(), forms.parts.max()) + 1), NONE, np.int32)
            by_part[parts.student, parts.place] = of_part
            part = np.where(parts.lengths[:, None] == 1, 0, forms.parts[form])
            arrays["sessions"] = np.take_along_axis(by_part, part, axis=1)
        if (scoring.items >= 0).any():
            arrays = _with_delivery(arrays, cells, scoring, forms, form)
    release_memory()
    shape = arrays["items"].shape
    return Met(**{name: arrays.get(name, np.broadcast_to(empty, shape)) for name, empty in _EMPTY.items()}), sessions


def _spread(name: str, values: np.ndarray, at: Bools | tuple[Ints, Ints], shape: tuple[int, ...]) -> np.ndarray:
    out = np.full(shape, _EMPTY[name])
    out[at] = values
    return out


def _given_cells(scoring: Scoring) -> Iterator[tuple[str, np.ndarray]]:
    """The fields of `Met`, one at a time, for every record."""
    given, (responses, points) = scoring.given, scoring.marked()
    yield from {"items": scoring.items, "positions": given.place + 1, "responses": responses, "points": points}.items()
    if given.has("first_response") or given.has("first_points"):
        first_responses, first = scoring.marked("first_")
        is_other = (first_responses >= 0) & (responses >= 0) & (first_responses != responses)
        yield "changed", (first >= 0) & (is_other | (first != points))
        has_first = np.zeros(len(given.lengths), bool)
        has_first[given.student[first >= 0]] = True
        yield "first_points", np.where(np.repeat(has_first, given.lengths) & (first < 0), points, first)
    for field, name in (("seconds", "seconds"), ("visits", "visits"), ("answered_at", "times")):
        if given.has(field):
            yield name, given.numbers(field, _EMPTY[name])


def _from_strings(students: pd.DataFrame, forms: Forms, form: Ints) -> dict[str, np.ndarray]:
    """By position in the string. One that holds no item that counts, or was not presented, has the item NONE."""
    width = max(forms.width, 1)

    def by_position(by_place: np.ndarray, fill: int) -> np.ndarray:
        out = np.full((len(form), width + 1), fill, by_place.dtype)
        np.put_along_axis(out, forms.positions[form], by_place, axis=1)
        return out[:, 1:]

    def marked(strings: pd.Series) -> tuple[Ints, Ints, Bools]:
        answers, characters = forms.answers(forms.letters(strings, form), form), string_bytes(strings, width)
        options, digits = by_position(answers.options, NOT_PRESENTED), characters - np.uint8(ord("0"))
        points = np.where(options >= 0, by_position(answers.right, False), np.int8(NONE))
        is_digit = (forms.bank_items[form] >= answers.n_items) & (digits <= 9)
        return np.maximum(options, NONE), np.where(is_digit, digits.view(np.int8), points), characters != ord("-")

    options, points, is_presented = marked(students.answers)
    arrays = {
        "items": np.where(is_presented, forms.bank_items[form], np.int32(NONE)),
        "positions": np.broadcast_to(np.arange(1, width + 1, dtype=np.int16), points.shape),
        "points": points,
        **({"responses": options.astype(np.int32)} if forms.knows_options else {}),
    }
    if students.first_answers.notna().any():
        first_options, first, has_first = marked(students.first_answers)
        arrays["changed"] = (first >= 0) & ((first_options != options) | (first != points)) & is_presented
        arrays["first_points"] = np.where(has_first.any(axis=1, keepdims=True) & (first < 0), points, first)
    if students.seconds.notna().any():
        times = Lists(students.seconds)
        arrays["seconds"] = np.full(points.shape, _EMPTY["seconds"])
        arrays["seconds"][times.student, times.place] = times.values.to_numpy()
    return arrays


def _with_delivery(
    arrays: dict[str, np.ndarray], cells: Iterable[tuple[str, np.ndarray]], scoring: Scoring, forms: Forms, form: Ints
) -> dict[str, np.ndarray]:
    """The strings stand for multiple choice. The rows add what a string cannot hold, and the order."""
    given, shape = scoring.given, arrays["items"].shape
    column = columns_of(forms, form[given.student], scoring.items)
    is_on_form = column >= 0
    at, is_open = (given.student[is_on_form], column[is_on_form]), arrays["items"] >= len(forms.items)

    def where(name: str) -> Bools:
        return _spread("changed", given[name].is_valid().to_numpy()[is_on_form], at, shape)

    is_given, has_first = where("item_id"), where("first_points")
    stands = {"points": where("points"), "responses": is_open, "first_points": has_first, "changed": has_first}
    for name, values in cells:
        added = _spread(name, values[is_on_form], at, shape)
        if name == "positions":
            order = np.argsort(np.where(is_given, added, np.iinfo(np.int16).max), axis=1, kind="stable")
        elif name != "items":
            is_used = is_given & (is_open | stands.get(name, True))
            arrays[name] = np.where(is_used, added, arrays.get(name, _EMPTY[name]))
    return {name: np.take_along_axis(arrays.pop(name), order, axis=1) for name in list(arrays)}


def _sessions(schools: pd.Series, *sources: Lists) -> tuple[pd.DataFrame, Ints, Ints]:
    """The sessions, and the row in them of each record of the two sources."""
    found, runs = [], []
    for source in sources:
        (session, ids), (proctor, proctors) = source.texts("session_id"), source.texts("proctor_id")
        is_new = source.place == 0
        is_new[1:] |= (session[1:] != session[:-1]) | (proctor[1:] != proctor[:-1])
        starts = np.flatnonzero(is_new)
        runs.append(np.diff(starts, append=len(is_new)))
        columns = {
            "school_id": schools.array[source.student[starts]],
            "session_id": np.append(ids.to_numpy(), [None])[session[starts]],
            "proctor_id": np.append(proctors.to_numpy(), [None])[proctor[starts]],
            "n": runs[-1],
        }
        found.append(pd.DataFrame(columns).astype(dict.fromkeys([*SESSION, "proctor_id"], object)))
    both = pd.concat(found, ignore_index=True)
    row = both.groupby(SESSION).ngroup().fillna(NONE).to_numpy(np.int32)
    counts = both.groupby([*SESSION, "proctor_id"], as_index=False).n.sum().sort_values("n", kind="stable")
    sessions = both[SESSION].dropna().drop_duplicates().sort_values(SESSION)
    sessions = sessions.merge(counts.drop_duplicates(SESSION, keep="last").drop(columns="n"), "left", SESSION)
    return sessions, np.repeat(row[: len(runs[0])], runs[0]), np.repeat(row[len(runs[0]) :], runs[1])
