"""From a room's evidence to what may be shown of it: no ids and, unless asked, nothing that tells the key."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Any

import numpy as np

from scoreaudit.report.evidence import EMPTY_CELL, RoomEvidence
from scoreaudit.report.pseudonyms import Pseudonyms
from scoreaudit.report.source import Row
from scoreaudit.stats.answers import BLANK, LETTERS, SEVERAL_MARKS
from scoreaudit.stats.arrays import Bools, Floats, Ints

FEWEST_SHARING, SHARED_BY = 3, 0.5  # a wrong answer is marked as shared if this many, and this share, gave it
RARE_BELOW = 0.2
LARGE_ROOM, ROWS_AT_FIRST = 100, 50  # a larger room opens on a sample
Positions = Mapping[str, Sequence[int]]  # by form


class Mark(IntEnum):
    NONE = 0  # not presented, or not scored
    RIGHT = 1
    WRONG = 2
    SHARED_WRONG = 3
    BLANK = 4
    SEVERAL = 5
    FILLED_IN = 6
    CHANGED_TO_RIGHT = 7
    PARTIAL = 8


IMPROVED, CHANGED = "+", "\N{MINUS SIGN}"
SYMBOLS = np.array([" ", " ", "x", "x", ".", "*", "~", IMPROVED, "/"])
_NUMBERS = np.array(list("123456789" + "#" * 17))


@dataclass(frozen=True)
class Grid:
    labels: list[str]  # a pseudonym for each row
    forms: list[str]
    marks: Ints  # (students, positions)
    symbols: np.ndarray  # (students, positions): a character each
    suspect: Bools  # (students,)
    outlined: Bools  # (students, positions)
    scores: Floats  # (students, 3)
    shows_letters: bool
    numbers: Ints | None = None  # (positions,): of the columns, where they do not count from 1
    constructed: Bools | None = None  # (students, positions)
    times: Floats | None = None  # (students, positions): in seconds; only in the order of delivery
    on_clock: bool = False  # whether those are stamps, or sums of the seconds spent


@dataclass(frozen=True)
class ItemCounts:
    """Each is (items,), by position on the room's commonest form; items that it lacks come after."""

    answered: Ints
    right: Ints
    expected: Floats
    suspect: Bools  # among the items that the marked sheets have in common


def is_marked(student: Row) -> bool:
    return student["touched_chance"] > 0.5


def first_rows(suspect: Bools) -> Ints:
    """An even sample of a large room, up to half of it marked students. Its top rows alone would all look suspect."""
    if len(suspect) <= LARGE_ROOM:
        return np.arange(len(suspect))

    def evenly(rows: Ints, most: int) -> Ints:
        return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]

    marked = evenly(np.flatnonzero(suspect), ROWS_AT_FIRST // 2)
    return np.union1d(marked, evenly(np.flatnonzero(~suspect), ROWS_AT_FIRST - len(marked)))


def suspects(room: RoomEvidence, touched: Sequence[Row]) -> tuple[Bools, Bools]:
    """The sheets that more likely than not were touched (students,), and where (students, positions)."""
    positions = {row["student_id"]: row["positions"] for row in touched if is_marked(row)}
    suspect, outlined = np.isin(room.student_ids, list(positions)), np.zeros(room.options.shape, bool)
    for row in np.flatnonzero(suspect):
        outlined[row, np.asarray(positions[room.student_ids[row]], int) - 1] = True
    return suspect, outlined


def suspect_positions(room: RoomEvidence, touched: Sequence[Row], stored: Positions | None = None) -> Positions:
    """For each of the room's forms that has suspect items, their positions from 1.

    stored: the finding's. An older run has none; then they are those outlined on at least half of the marked sheets.
    """
    suspect, outlined = suspects(room, touched)
    positions = {}
    for form in np.unique(room.forms[room.answered]).tolist():
        if stored is None:
            marked = outlined[suspect & (room.forms == form)]
            positions[form] = (np.flatnonzero(2 * marked.sum(axis=0) >= max(len(marked), 1)) + 1).tolist()
        else:
            positions[form] = sorted(map(int, stored.get(form, stored.get("", []))))  # "": one key for all forms
    return {form: own for form, own in positions.items() if own}


def room_grid(room: RoomEvidence, pseudonyms: Pseudonyms, touched: Sequence[Row] = (), letters: bool = False) -> Grid:
    """touched: the room's rows of `tampering_students`, to outline. Rows go by form, suspects first, then by score."""
    room = room.take(room.answered)
    suspect, outlined = suspects(room, touched)
    labels = np.array([pseudonyms(student) for student in room.student_ids.tolist()], str)
    order = np.lexsort([labels, -room.right.sum(axis=1), ~suspect, room.forms])  # never by id, which rosters share
    room, suspect, outlined = room.take(order), suspect[order], outlined[order]
    shared = _widely_shared(room, np.ones_like(outlined)) | _widely_shared(room, outlined)
    return _grid(room, labels[order].tolist(), shared, suspect, outlined, letters)


def cluster_grid(
    students: RoomEvidence, pseudonyms: Pseudonyms, pairs: Sequence[tuple[int, int]], letters: bool = False
) -> tuple[Grid, Bools]:
    """The students' answers lined up by item, with the rare matches of these pairs of rows outlined.

    Also returns the cells that match, as (students, items).
    """
    students = line_up(students)
    considered = np.where(students.filled_in, BLANK, students.options)
    matched, rare = np.zeros((2, *considered.shape), bool)
    for pair in map(list, pairs):
        same = (considered[pair[0]] == considered[pair[1]]) & (considered[pair[0]] >= 0)
        matched[pair] |= same
        rare[pair] |= same & (students.given_chances[pair].min(axis=0) < RARE_BELOW)
    labels = [pseudonyms(student) for student in students.student_ids.tolist()]
    grid = _grid(students, labels, matched, np.zeros(len(labels), bool), rare, letters)
    if not letters and len(labels) == 2:  # of two answers, the numbers would say nothing
        grid.symbols[np.isin(grid.marks, [Mark.WRONG, Mark.SHARED_WRONG])] = SYMBOLS[Mark.WRONG]
    return grid, matched


def line_up(room: RoomEvidence) -> RoomEvidence:
    """The same evidence with one column per item, however the forms order them."""
    if len(set(room.forms)) < 2:
        return room
    rows, positions = np.nonzero(room.items >= 0)
    columns = _item_columns(room)[room.items[rows, positions]]
    moved: dict[str, Any] = {}
    for name, fill in EMPTY_CELL.items():
        cells = getattr(room, name)
        moved[name] = np.full((len(cells), columns.max() + 1), fill, cells.dtype)
        moved[name][rows, columns] = cells[rows, positions]
    return replace(room, **moved)


def item_counts(
    room: RoomEvidence, touched: Sequence[Row] = (), form: str | None = None, stored: Positions | None = None
) -> ItemCounts | None:
    """Right answers against those expected, in the order of `form` if the room has it. None without a model.

    touched, stored: as for `suspect_positions`.
    """
    counted = (room.options >= 0) & ~room.filled_in
    if not np.isfinite(room.right_chances[counted]).any():
        return None
    columns = _item_columns(room, form)

    def totals(cells: Bools, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(columns[room.items[cells]], None if weights is None else weights[cells], columns.max() + 1)

    suspect = np.zeros(room.items.shape, bool)
    for name, positions in suspect_positions(room, touched, stored).items():
        suspect[np.ix_(room.forms == name, np.subtract(positions, 1))] = True
    return ItemCounts(
        answered=totals(counted),
        right=totals(counted & room.right),
        expected=totals(counted, room.right_chances),
        suspect=totals(suspect & (room.items >= 0)) > 0,
    )


def commonest_form(room: RoomEvidence) -> str:
    names, counts = np.unique(room.forms[room.answered], return_counts=True)
    return str(names[counts.argmax()])


def _item_columns(room: RoomEvidence, form: str | None = None) -> Ints:
    """By item, its position from 0 on this form, or else the commonest. Items of other forms follow."""
    leading = room.items[np.argmax(room.forms == (form if form in set(room.forms) else commonest_form(room)))]
    columns = np.full(room.items.max() + 1, -1)
    columns[leading[leading >= 0]] = np.flatnonzero(leading >= 0)
    others = np.setdiff1d(room.items[room.items >= 0], leading)
    columns[others] = columns.max() + 1 + np.arange(len(others))
    return columns


def _is_wrong(room: RoomEvidence) -> Bools:
    return (room.options >= 0) & ~room.right & ~room.filled_in


def _answer_codes(room: RoomEvidence) -> Ints:
    return room.items.astype(np.int64) * len(LETTERS) + room.options


def _widely_shared(room: RoomEvidence, among: Bools) -> Bools:
    """Wrong answers that many of these cells give to the same item."""
    shared, wrong = np.zeros(among.shape, bool), _is_wrong(room) & among
    if wrong.any():
        codes, had_item = _answer_codes(room)[wrong], np.bincount(room.items[among & (room.items >= 0)])
        shared[wrong] = np.bincount(codes)[codes] >= np.maximum(FEWEST_SHARING, SHARED_BY * had_item[room.items[wrong]])
    return shared


def _wrong_numbers(room: RoomEvidence) -> Ints:
    """Each wrong cell's option, numbered from 0 within its item by how many gave it.

    Ties go to the option met first down the rows. Were they to go by letter, the numbers would hint at the key.
    """
    codes, first, code_of_cell, counts = np.unique(
        _answer_codes(room)[_is_wrong(room)], return_index=True, return_inverse=True, return_counts=True
    )
    items = codes // len(LETTERS)
    numbers = np.empty(len(codes), int)
    numbers[np.lexsort([first, -counts, items])] = np.arange(len(codes)) - np.searchsorted(items, items)
    return numbers[code_of_cell]


def _grid(room: RoomEvidence, labels: list[str], shared: Bools, suspect: Bools, outlined: Bools, letters: bool) -> Grid:
    wrong, letters = _is_wrong(room), letters and room.knows_options
    # Which cells of a run of one letter are right would tell which items have that key, so none of them says.
    marks = np.select(
        [room.filled_in, room.changed, room.right, wrong & shared & room.knows_options, wrong],
        [Mark.FILLED_IN, Mark.CHANGED_TO_RIGHT, Mark.RIGHT, Mark.SHARED_WRONG, Mark.WRONG],
        np.select([room.options == BLANK, room.options == SEVERAL_MARKS], [Mark.BLANK, Mark.SEVERAL], Mark.NONE),
    )
    symbols = SYMBOLS[marks]
    if letters:
        symbols[room.letters >= 0] = np.array(list(LETTERS))[room.letters[room.letters >= 0]]
    elif room.knows_options:
        symbols[wrong] = _NUMBERS[_wrong_numbers(room)]
    return Grid(labels, room.forms.tolist(), marks, symbols, suspect, outlined, room.scores, letters)
