"""Vendors' marks to ours, in two steps: first one character per item, then what each character means.

The second step is kept with each row, as its `coding`, because a key that comes later can change what a mark means.
"""

import re
from functools import cached_property
from string import ascii_uppercase as LETTERS

from scoreaudit.ingest.rows.fields import BETWEEN_ITEMS, NOTHING
from scoreaudit.ingest.sql import case, extract, is_in, literal, matches
from scoreaudit.settings.inputs import Coding, span

RIGHT, UNKNOWN = "+", "\u00bf"
_STANDARD = {"blank": ".", "several": "*", "not_presented": "-"}


class Decoder:
    def __init__(self, coding: Coding) -> None:
        self.coding = coding
        meanings = {mark: LETTERS[place] for marks in coding.options for place, mark in enumerate(marks)}
        meanings |= dict.fromkeys(coding.right, "1" if coding.wrong else RIGHT) | dict.fromkeys(coding.wrong, "0")
        meanings |= {mark: ours for name, ours in _STANDARD.items() for mark in getattr(coding, name) or ()}
        defaults = [ours for name, ours in _STANDARD.items() if getattr(coding, name) is None]
        defaults += [] if coding.options or coding.wrong else LETTERS
        # Case counts only where the coding gives a letter's two cases different meanings.
        self.ignores_case = len({(mark.upper(), ours) for mark, ours in meanings.items()}) == len(
            {m.upper() for m in meanings}
        )
        self.meanings = {ours: ours for ours in defaults} | {
            (mark.strip() or " ").upper() if self.ignores_case else mark.strip() or " ": ours
            for mark, ours in meanings.items()
        }

    @cached_property
    def stand_ins(self) -> dict[str, str]:
        """One character for each longer mark. `02` becomes `2` if it can, so that points can still be read."""
        longer = [mark for mark in self.meanings if len(mark) > 1]
        return {
            mark: mark[-1] if re.fullmatch(r"0+\d", mark) and mark[-1] not in self.meanings else chr(0x4E00 + number)
            for number, mark in enumerate(longer)
        }

    @cached_property
    def table(self) -> dict[str, str]:
        """The meaning of each character that does not stand for itself."""
        table = dict.fromkeys(LETTERS + ".*-" + RIGHT, UNKNOWN) | {self.mark_for(ours): ours for ours in ".*-"}
        table |= {self.stand_ins.get(mark, mark): ours for mark, ours in self.meanings.items()}
        changed = {mark: ours for mark, ours in table.items() if mark != ours or ours == RIGHT}
        return {} if changed == {RIGHT: UNKNOWN} else changed

    @property
    def stored(self) -> str:
        """SQL for the row's `coding`: the characters, then their meanings. Null for our own coding."""
        return literal("".join(self.table) + "".join(self.table.values())) if self.table else "CAST(NULL AS STRING)"

    @property
    def space_is_a_mark(self) -> bool:
        return " " in self.meanings

    def mark_for(self, ours: str) -> str:
        """A character, other than a space, that means blank (`.`), several (`*`) or not presented (`-`)."""
        marks = (mark for mark, meaning in self.meanings.items() if meaning == ours and len(mark) == 1 and mark != " ")
        return next(marks, chr(0x4D00 + ord(ours)))

    def mark_of(self, ours: str) -> str:
        """A character that means this option, or right (`1`) or wrong (`0`)."""
        return next((mark for mark, meaning in self.table.items() if meaning == ours), ours)

    def filler(self, has_cells: bool, fixed_width: bool) -> str | None:
        """What pads a string that is too short. With any filler, even `''`, empty places past the key are cut."""
        if self.space_is_a_mark and not has_cells and not self.coding.separator:
            return self.meanings[" "]  # editors and databases drop trailing spaces
        return "" if has_cells or fixed_width or self.coding.separator else None

    def cells(self, text: str, has_cells: bool) -> str:
        """The field with BETWEEN_ITEMS around each item, where it is not simply a character per item. Null if empty."""
        between, empty = literal(BETWEEN_ITEMS), is_in(f"trim({text})", NOTHING)
        text = f"upper({text})" if self.ignores_case else text
        if has_cells:
            empty = matches(text, f"^(?:[{BETWEEN_ITEMS} ]|NA|NULL)*+$")
            return f"IF({empty}, NULL, concat({between}, {text}, {between}))"
        if self.coding.separator:
            items = f"concat({between}, replace({text}, {literal(self.coding.separator)}, {between}), {between})"
        elif self.coding.width > 1:
            whole = f"rpad(rtrim({text}), int(ceil(length(rtrim({text})) / {self.coding.width})) * {self.coding.width})"
            item, marked = literal("." * self.coding.width), literal("$0" + BETWEEN_ITEMS)
            items = f"concat({between}, regexp_replace({whole}, {item}, {marked}))"
        else:
            items = f"rtrim({text})" if self.space_is_a_mark else f"trim({text})"
        return f"IF({empty}, NULL, {items})"

    def characters(self, cells: str, has_cells: bool) -> str:
        """One character per item, from a column made by `cells`."""
        if not (has_cells or self.coding.separator or self.coding.width > 1):
            return cells
        between, empty = literal(BETWEEN_ITEMS), literal(BETWEEN_ITEMS * 2)
        blank = literal(BETWEEN_ITEMS + self._empty_cell + BETWEEN_ITEMS)
        filled = f"replace(replace({cells}, {empty}, {blank}), {empty}, {blank})"  # twice, as the matches overlap
        for mark, stand_in in self.stand_ins.items():
            old, new = (literal(BETWEEN_ITEMS + text + BETWEEN_ITEMS) for text in (mark, stand_in))
            filled = f"replace(replace({filled}, {old}, {new}), {old}, {new})"
        joined = f"replace({filled}, {between})"
        each = f"slice(split({cells}, {between}), 2, size(split({cells}, {between})) - 2)"
        one_by_one = f"array_join(transform({each}, cell -> {self.character('trim(cell)')}), '')"
        all_single = f"length({filled}) = 2 * length({joined}) + 1 AND NOT contains({cells}, ' ')"
        return f"IF({all_single}, {joined}, {one_by_one})"

    def character(self, cell: str) -> str:
        """One item's trimmed cell as one character."""
        return case(
            [
                (f"length({cell}) = 1", cell),
                *((f"{cell} = {literal(mark)}", literal(stand_in)) for mark, stand_in in self.stand_ins.items()),
                (is_in(f"coalesce({cell}, '')", NOTHING), literal(self._empty_cell)),
                (matches(cell, self._several_options), literal(self.mark_for("*"))),
            ],
            f"coalesce({extract(cell, '^0*([0-9])([.,]0+)?$')}, {literal(UNKNOWN)})",
        )

    @property
    def gap(self) -> str:
        """SQL for the row's `gap`: the first position and the number of items that its strings may leave out."""
        ranges = self.coding.gap.positions if self.coding.gap else {}
        return case(
            ((f"gap = {literal(value)}", f"array{span(text)}") for value, text in ranges.items()),
            "CAST(NULL AS ARRAY<INT>)",
        )

    @property
    def _several_options(self) -> str:
        """A pattern for a cell such as `AB` or `[A|B]`. Late letters would take in words, such as `OMIT`."""
        marks = [mark for mark, ours in self.meanings.items() if ours in LETTERS[:8] and len(mark) == 1]
        one = f"[{re.escape(''.join(marks))}]" if marks else "(?!)"
        return f"^[\\[({{]?{one}(?:[ ,;|/&+]*{one})+[\\])}}]?$"

    @property
    def _empty_cell(self) -> str:
        return self.mark_for(self.meanings[" "] if self.meanings.get(" ") == "-" else ".")


def decoded(marks: str) -> str:
    """SQL for a row's marks under its `coding`."""
    half = "int(length(coding) / 2)"
    return f"IF(coding IS NULL, {marks}, translate({marks}, left(coding, {half}), right(coding, {half})))"
