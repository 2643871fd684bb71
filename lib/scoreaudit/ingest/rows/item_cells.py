"""What one row per student and item says, given its item. This runs in Python, where free text is left behind."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from math import nan
from string import ascii_uppercase as LETTERS
from typing import Any, NamedTuple

import pandas as pd

from scoreaudit.ingest import limits, reasons
from scoreaudit.ingest.keys import RIGHT_OR_WRONG, Item
from scoreaudit.ingest.keys.files import LAST_USUAL_LETTER
from scoreaudit.ingest.rows.coding import RIGHT, UNKNOWN, Decoder
from scoreaudit.ingest.rows.fields import NOTHING
from scoreaudit.ingest.rows.times import OTHER_ORDER, clock_seconds
from scoreaudit.ingest.typed import BETWEEN_PARTS, LONGEST, chosen_options, entry, is_mathematical, is_number
from scoreaudit.settings.inputs import ResponsesLayout

ANSWER = ("response", "mark", "points")  # `mark` is the response as one character, in the file's coding
GIVEN = ("form_number", "item_id", "position", "answered_at", *ANSWER, *(f"first_{name}" for name in ANSWER))
CELL = {
    **{"place": "int", "item_id": "string", "answered_at": "double", "is_untimed": "boolean"},
    **{"mark": "string", "response": "string", "points": "int"},
    **{"first_mark": "string", "first_response": "string", "first_points": "int"},
    # `bare`: the points of an item that has a key, where the row has no response
    **{"bare": "int", "is_met": "boolean", "needs_met": "boolean", "reason": "string"},
}
_EMPTY = {*NOTHING, "."}


class Rule(NamedTuple):
    """All of an item that bears on how its rows are read."""

    status: str
    key: str = ""
    accepts: str = ""
    max_points: int | None = None
    last_option: str = LETTERS[-1]  # on a form, the options are checked in the string

    @classmethod
    def of(cls, item: Item, in_bank: bool) -> "Rule":
        last = LETTERS[item.options - 1] if item.options else LAST_USUAL_LETTER
        return cls(item.status, item.key, item.accepts, item.max_points, last if in_bank else LETTERS[-1])


class Answer(NamedTuple):
    mark: str  # for the string, in the file's coding
    response: str | None = None
    points: int | None = None
    bare: int | None = None
    needs_met: bool = False  # the string cannot say it all
    reason: str | None = None


Lookup = Mapping[str | int, tuple[int | None, str, Rule]]  # by lower-case id or by position: place, id and rule
_NO_KEY = Rule("unknown")


@dataclass(frozen=True)
class CellReader:
    forms: list[Lookup]
    layout: ResponsesLayout
    has_ids: bool
    has_responses: bool
    marks_are_points: bool  # as in a string: on an item without a key, the response is its points

    def read(self, *columns: pd.Series) -> pd.DataFrame:
        """From the columns in GIVEN to those in CELL."""
        both, order, cells = cache(self._both), self.layout.date_order, []
        plain = (column.to_numpy(object, na_value=None).tolist() for column in columns)
        for form, item_id, position, written, *given in zip(*plain, strict=True):
            place, name, rule = self._item(form, item_id, position)
            is_timed = written is not None and written not in _EMPTY
            time = clock_seconds(written, order) if is_timed else nan
            answers = both(rule, *given)
            if time == OTHER_ORDER:
                time, answers = nan, (*answers[:-1], reasons.DATE_ORDER)
            cells.append((place, name, time, is_timed and time != time, *answers))
        return pd.DataFrame(cells, columns=list(CELL), dtype=object).astype({"answered_at": float})

    def _item(self, form: int, item_id: str | None, position: int) -> tuple[int | None, str | None, Rule | None]:
        """form: -1 without a key. position: 0 where there is none."""
        lookup = self.forms[form] if form >= 0 else {}
        if lookup and 1 not in lookup:
            return lookup.get((item_id or "").lower(), (None, None, None))
        if self.has_ids and not lookup and not self.marks_are_points:
            return None, item_id, _NO_KEY if item_id else None
        if not 0 < position <= limits.ITEMS_PER_FORM:
            return None, None, None
        return lookup.get(position) or (position, str(position), _NO_KEY)

    def _both(self, rule: Rule | None, *given: Any) -> tuple[Any, ...]:
        if rule is None:
            return (*[None] * 7, False, False, reasons.ITEM)
        last, first = self._remembered(rule, *given[:3]), self._remembered(rule, *given[3:])
        is_same = given[3] and (given[3] == given[0] or (first.response and first.response == last.response))
        is_blank = first.bare == 0 and not last.bare and (last.bare == 0 or given[3] is not None)
        if is_same and last.bare is None and (given[5] or "").strip() in _EMPTY:
            first = last
        elif is_blank or first.reason == reasons.UNSCORED:
            first = Answer(self._decoder.mark_for("."))
        elif first.bare is not None and first.points == last.points:
            first = first._replace(mark=last.mark)
        is_met = last.mark != self._decoder.mark_for("-") and self._meaning(last.mark) != "-"
        needs_met = last.needs_met or first.needs_met or first.bare is not None
        return (*last[:3], *first[:3], last.bare, is_met, needs_met, last.reason or first.reason)

    def _answer(self, rule: Rule, response: str | None, mark: str | None, written: str | None) -> Answer:
        blank, response = self._decoder.mark_for("."), (response or "").strip()
        mark, points = mark or blank, None
        counts = rule.status in ("scored", "constructed")
        if written is not None and (written := written.strip()) not in _EMPTY:
            most = 1 if rule.status == "scored" else rule.max_points or limits.POINTS
            whole = re.fullmatch(r"\+?0*(\d{1,2})([.,]0*)?", written, re.ASCII)
            if whole and int(whole[1]) <= most:
                points = int(whole[1])
            elif counts:
                return Answer(blank, reason=reasons.POINTS)
        meaning = self._meaning(mark)
        is_typed = rule.status == "constructed" and (rule.accepts or not (rule.key or self.marks_are_points))
        if is_typed and is_number(response):  # whatever a digit means as a mark
            meaning = UNKNOWN
        if meaning == "-" and not points:
            return Answer(mark)
        if meaning in ".-" or response in NOTHING:
            return Answer(mark) if points is None else self._points_alone(rule, points)
        if rule.status == "scored":
            return self._choice(rule, response, mark, points)
        if rule.status == "constructed" and not is_typed:
            return self._coded(rule, mark, points)
        text = self._typed(rule, response)
        if not counts:
            is_mark = meaning in LETTERS[:5] + "*" or (rule == _NO_KEY and self.marks_are_points)
            return Answer(mark if is_mark else self._decoder.mark_for("*"), text, points)
        if points is None and not rule.accepts:
            return Answer(blank, reason=reasons.UNSCORED)
        earned = (rule.max_points or 1) * (text in rule.accepts.split("|")) if points is None else points
        return Answer(_digit(earned), text, points if text else earned, needs_met=bool(text) or earned > 9)

    def _points_alone(self, rule: Rule, points: int) -> Answer:
        if rule.status == "constructed":
            return Answer(
                _digit(points), None, points, points if rule.accepts and self.has_responses else None, points > 9
            )
        if rule.key == RIGHT_OR_WRONG or not self.has_responses:
            mark = self._decoder.mark_of(_digit(points if rule == _NO_KEY else min(points, 1)))
            return Answer(mark, None, points, points if self.has_responses else None)
        mark = self._decoder.mark_of(rule.key[:1]) if points and rule.key else self._decoder.mark_for("*")
        return Answer(mark, None, points, points)

    def _choice(self, rule: Rule, response: str, mark: str, points: int | None) -> Answer:
        meaning = self._meaning(mark)
        if meaning == UNKNOWN and chosen_options(response, self._letters):
            meaning, mark = "*", self._decoder.mark_for("*")
        if meaning == RIGHT and self._decoder.table:
            meaning = rule.key[0]
        is_option = "A" <= meaning <= rule.last_option
        is_verdict = meaning in "01" and (self.layout.coding.wrong or rule.key == RIGHT_OR_WRONG)
        if not (is_option or is_verdict or meaning == "*"):
            return Answer(mark, reason=reasons.RESPONSE)
        earned = int(meaning in rule.key or meaning == "1")
        given = points if is_option or points is not None else earned
        return Answer(mark, meaning if is_option else None, given, needs_met=points not in (None, earned))

    def _coded(self, rule: Rule, mark: str, points: int | None) -> Answer:
        """As in a string: a digit for the points, or a letter that stands for right."""
        meaning = self._meaning(mark)
        if points is not None:
            return Answer(_digit(points), None, points, needs_met=points > 9 or bool(rule.key))
        if meaning == RIGHT or (rule.key and meaning in LETTERS):
            return Answer(mark, None, (rule.max_points or 1) * (meaning in (RIGHT, rule.key)))
        if "0" <= mark <= "9":
            return Answer(mark, None, int(mark))
        return Answer(mark, reason=None if meaning == "*" else reasons.UNSCORED)

    def _typed(self, rule: Rule, response: str) -> str | None:
        """The response in its one spelling, or None for free text."""
        accepted = rule.accepts.split("|")
        if len(response) > max(4 * len(rule.accepts), 200):
            return None
        if re.fullmatch("[A-Z]([,;][A-Z])*", accepted[0]) and ("," in accepted[0] or BETWEEN_PARTS in accepted[0]):
            in_order = BETWEEN_PARTS in accepted[0]
            joined = len(response) <= 8 and max(response.upper()) <= LAST_USUAL_LETTER
            options = chosen_options(response, self._letters, in_order, joined)
        else:
            options = chosen_options(response, _USUAL, BETWEEN_PARTS in response)
        if (text := entry(response, self.layout.decimal)) in accepted:
            return text
        return options if options and len(options) <= LONGEST else text if is_mathematical(text) else None

    def _meaning(self, mark: str) -> str:
        return self._decoder.table.get(mark, mark)

    @cached_property
    def _remembered(self) -> Callable[..., Answer]:
        return lru_cache(2**17)(self._answer)

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self.layout.coding)

    @cached_property
    def _letters(self) -> dict[str, str]:
        return {mark.upper(): ours for mark, ours in self._decoder.meanings.items() if ours in LETTERS}


_USUAL = {letter: letter for letter in LETTERS if letter <= LAST_USUAL_LETTER}


def _digit(points: int) -> str:
    return str(min(points, 9))
