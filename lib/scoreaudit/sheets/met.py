"""From a test's rows, as strings or as the items that each student met, to `Met`."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scoreaudit.sheets.forms import Forms, string_bytes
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


class _Lists:
    """A column of lists of records, laid end to end."""

    def __init__(self, lists: pd.Series) -> None:
        column = pa.chunked_array(pa.array(lists))
        self.lengths = pc.list_value_length(column).fill_null(0).to_numpy()
        self.values = pc.list_flatten(column)
        self.student = np.repeat(np.arange(len(lists), dtype=np.int32), self.lengths)
        starts = (self.lengths.cumsum() - self.lengths).astype(np.int32)
        self.place = np.arange(len(self.student), dtype=np.int32) - starts[self.student]

    def has(self, name: str) -> bool:
        return pc.struct_field(self.values, name).null_count < len(self.values)

    def numbers(self, name: str, empty: Any) -> np.ndarray:
        return pc.struct_field(self.values, name).fill_null(empty.item()).to_numpy().astype(empty.dtype, copy=False)

    def texts(self, name: str) -> tuple[Ints, pd.Index]:
        """Each one's number, -1 for a null, and the texts."""
        coded = pc.dictionary_encode(pc.struct_field(self.values, name)).unify_dictionaries().combine_chunks()
        return coded.indices.fill_null(-1).to_numpy(), pd.Index(coded.dictionary.to_pylist(), dtype=object)


def response_numbers(texts: Iterable[str]) -> Ints:
    listed = pd.Index(list(texts), dtype=object)
    option = pd.Index(list(LETTERS)).get_indexer(listed)
    typed = FIRST_TYPED + pd.util.hash_array(listed.to_numpy()) % (2**31 - FIRST_TYPED)
    return np.where(option >= 0, option, typed.astype(np.int64)).astype(np.int32)


def read_met(students: pd.DataFrame, forms: Forms, form: Ints) -> tuple[Met, pd.DataFrame]:
    """Also returns the sessions, in order: `school_id`, `session_id`, and the `proctor_id` of most of each."""
    given, parts = _Lists(students.met), _Lists(students.sessions)
    sessions, of_cell, of_part = _sessions(students.school_id, given, parts)
    cells = _given_cells(given, forms.bank) | ({"sessions": of_cell} if given.has("session_id") else {})
    counts = cells["items"] >= 0
    if forms.is_bank:
        before = np.append(0, counts.cumsum(dtype=np.int32))
        place = before[:-1] - before[np.arange(len(counts)) - given.place]
        arrays = _spread(cells, counts, given.student, place, (len(students), place[counts].max(initial=0) + 1))
    else:
        arrays = _from_strings(students, forms, form)
        if len(of_part):
            by_part = np.full((len(students), max(parts.lengths.max(), forms.parts.max()) + 1), NONE, np.int32)
            by_part[parts.student, parts.place] = of_part
            part = np.where(parts.lengths[:, None] == 1, 0, forms.parts[form])
            arrays["sessions"] = np.take_along_axis(by_part, part, axis=1)
        if counts.any():
            arrays = _with_delivery(arrays, cells, given, forms, form)
    shape = arrays["items"].shape
    return Met(**{name: arrays.get(name, np.broadcast_to(empty, shape)) for name, empty in _EMPTY.items()}), sessions


def _spread(
    cells: dict[str, np.ndarray], kept: Bools, student: Ints, place: Ints, shape: tuple[int, int]
) -> dict[str, np.ndarray]:
    arrays, at = {name: np.full(shape, _EMPTY[name]) for name in cells}, (student[kept], place[kept])
    for name, values in cells.items():
        arrays[name][at] = values[kept]
    return arrays


def _given_cells(given: _Lists, bank: pd.DataFrame) -> dict[str, np.ndarray]:
    """Points that were given stand; otherwise the key decides, so that a corrected key needs no file."""
    number, names = given.texts("item_id")
    row = pd.Index(bank.item_id.str.lower(), dtype=object).get_indexer(names.map(str.lower))
    item = np.append(row, NONE).astype(np.int32)[number]
    keys = bank.key.fillna("").astype(object)
    accepted = keys.map(list).where(bank.status == "scored", keys.str.split("|")).explode().dropna()
    is_right = accepted.index.to_numpy(np.int64) << 32 | response_numbers(accepted)
    most = np.append(bank.max_points.fillna(1).to_numpy(np.int8), np.int8(0))

    def marked(response: str, points: str) -> tuple[Ints, Ints]:
        number, texts = given.texts(response)
        responses, scores = (
            np.append(response_numbers(texts), np.int32(NONE))[number],
            given.numbers(points, np.int8(NONE)),
        )
        unscored = np.flatnonzero((scores < 0) & (responses >= 0))
        scores = scores.copy()
        scores[unscored] = most[item[unscored]] * np.isin(
            item[unscored].astype(np.int64) << 32 | responses[unscored], is_right
        )
        return responses, scores

    cells = {"items": item, "positions": (given.place + 1).astype(np.int16)}
    cells["responses"], cells["points"] = marked("response", "points")
    if given.has("first_response") or given.has("first_points"):
        responses, points = marked("first_response", "first_points")
        is_other = (responses >= 0) & (cells["responses"] >= 0) & (responses != cells["responses"])
        cells["changed"] = (points >= 0) & (is_other | (points != cells["points"]))
        has_first = np.bincount(given.student, points >= 0)[given.student] > 0
        cells["first_points"] = np.where(has_first & (points < 0), cells["points"], points)
    for field, name in (("seconds", "seconds"), ("visits", "visits"), ("answered_at", "times")):
        cells |= {name: given.numbers(field, _EMPTY[name])} if given.has(field) else {}
    return cells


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
        times = _Lists(students.seconds)
        arrays["seconds"] = np.full(points.shape, _EMPTY["seconds"])
        arrays["seconds"][times.student, times.place] = times.values.to_numpy()
    return arrays


def _with_delivery(
    arrays: dict[str, np.ndarray], cells: dict[str, np.ndarray], given: _Lists, forms: Forms, form: Ints
) -> dict[str, np.ndarray]:
    """The strings stand for multiple choice. The rows add what a string cannot hold, and the order."""
    columns = np.full((len(forms.bank_items), len(forms.bank) + 1), NONE, np.int32)
    np.put_along_axis(columns, forms.bank_items, np.arange(forms.bank_items.shape[1]), axis=1)
    column, shape = columns[form[given.student], cells["items"]], arrays["items"].shape
    is_on_form = (cells["items"] >= 0) & (column >= 0)
    added = _spread(cells, is_on_form, given.student, column, shape)
    is_given, is_open = added.pop("items") >= 0, arrays["items"] >= len(forms.items)
    order = np.argsort(np.where(is_given, added.pop("positions"), np.iinfo(np.int16).max), axis=1, kind="stable")
    for name, values in added.items():
        is_in_strings = name in ("points", "responses", "first_points", "changed")
        arrays[name] = np.where(
            is_given & is_open if is_in_strings else is_given, values, arrays.get(name, _EMPTY[name])
        )
    return {name: np.take_along_axis(values, order, axis=1) for name, values in arrays.items()}


def _sessions(schools: pd.Series, *sources: _Lists) -> tuple[pd.DataFrame, Ints, Ints]:
    """The sessions, and the row in them of each record of the two sources."""
    found, runs = [], []
    for source in sources:
        (session, ids), (proctor, proctors) = source.texts("session_id"), source.texts("proctor_id")
        is_new = (source.place == 0) | (np.diff(session, prepend=-2) != 0) | (np.diff(proctor, prepend=-2) != 0)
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
