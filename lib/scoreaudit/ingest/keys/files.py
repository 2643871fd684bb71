"""Read keys: from key files, and from response records that carry their own."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from string import ascii_uppercase as LETTERS
from typing import Any, get_args

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoreaudit.errors import InputError
from scoreaudit.ingest import limits, reasons
from scoreaudit.ingest.files import Files, InputFile
from scoreaudit.ingest.formats.readers import open_files
from scoreaudit.ingest.keys import RIGHT_OR_WRONG, Item, Keys, describe
from scoreaudit.ingest.keys.numbers import with_numbers
from scoreaudit.ingest.rows.coding import Decoder
from scoreaudit.ingest.rows.columns import Role, missing_column
from scoreaudit.ingest.rows.fields import BETWEEN_ITEMS, NO, NOTHING, YES, read_fields
from scoreaudit.ingest.typed import BETWEEN_PARTS, RISING_OPTIONS, chosen_options, entry
from scoreaudit.settings.inputs import InputSettings, Status
from scoreaudit.warehouse.schema import TEST, TestId

ROLE = Role(
    "input.keys",
    required=(*TEST,),
    optional=(
        *("key", "form", "position", "item_id", "options", "option_order", "status", "topic", "compromised"),
        *("part", "max_points", "a", "b", "c", "steps"),
    ),
)
_NOT_AN_ANSWER = "X+|DROP(PED)?|OMIT(TED)?|VOID(ED)?|DELETED?|EXCLUDED?|ALL|ANY|TBD|TRIAL|PILOT|CREDIT(ED)?"
LAST_USUAL_LETTER = "K"
_STATUSES = {status: status for status in get_args(Status)} | {
    "": "scored",
    "operational": "scored",
    "pilot": "trial",
    "field test": "trial",
}


@dataclass(frozen=True)
class KeyMarks:
    """How keys are written: in letters, or in the marks that any layout declares for its options."""

    letters: Mapping[str, str]
    statuses: Mapping[str, str]
    width: int
    decimal: str | None = None
    scaling: float = field(default=1.0, repr=False)

    @classmethod
    def of(cls, settings: InputSettings) -> "KeyMarks":
        codings = [layout.coding for layout in (settings, *settings.sources)]
        declared: dict[str, str] = {}
        for coding in codings:
            for mark, letter in Decoder(coding).meanings.items() if coding.options else ():
                if letter in LETTERS and declared.setdefault(mark.upper(), letter) != letter:
                    declared[mark.upper()] = ""  # layouts disagree, so a key cannot use it
        statuses = {mark.upper(): str(status) for mark, status in settings.keys.marks.items()}
        width, decimal = max(coding.width for coding in codings), settings.keys.decimal or settings.decimal
        return cls({letter: letter for letter in LETTERS} | declared, statuses, width, decimal, settings.keys.scaling)

    def split(self, key: str) -> list[str]:
        """A whole form's key, item by item."""
        if re.search(f"[,;|{BETWEEN_ITEMS}]", key):
            return [mark.strip() for mark in re.split(f"[,;|{BETWEEN_ITEMS}]", key.rstrip(f",;| {BETWEEN_ITEMS}"))]
        if len(words := key.split()) > 1 and max(map(len, words)) <= 2:
            return words
        joined = "".join(words)
        pieces = [joined[start : start + self.width] for start in range(0, len(joined), self.width)]
        return pieces if all(piece in self.letters for piece in pieces) else list(joined)

    def accepted(self, text: str) -> str | None:
        """The letters of one item's key, such as `B`, `BD` or `B or D`; None if it cannot be read."""
        words = [word for word in re.split(r"\bOR\b|[\s,;/|&]+", re.sub(r"^(\d)\.0+$", r"\1", text)) if word]
        letters = [self.letters.get(mark) for word in words for mark in ([word] if word in self.letters else word)]
        if letters and all(letters):
            return "".join(sorted({letter for letter in letters if letter}))
        return RIGHT_OR_WRONG if words == ["1"] else None

    def responses(self, text: str) -> str:
        """The answers that a constructed item accepts, such as `A,C` or `12.5|25/2`, in their one spelling."""
        each = filter(None, (piece.strip() for piece in re.split(r"\||\bOR\b", text)))
        spelt = (self._options(piece) or entry(piece, self.decimal) for piece in each)
        return "|".join(dict.fromkeys(spelt))

    def _options(self, text: str) -> str | None:
        is_list = re.search(rf"[,;&]|\bAND\b|^[A-K]( *[+ ] *[A-K])+$|^{RISING_OPTIONS}$", text) and not (
            self.decimal == "," and re.fullmatch(r"\d+,\d+", text)
        )
        return chosen_options(text, self.letters, BETWEEN_PARTS in text) if is_list else None


def read_key_files(files: Files, found: Sequence[InputFile], settings: InputSettings) -> dict[str, tuple[Keys, int]]:
    """For each file, its keys and its number of rows."""
    rows: dict[str, list[dict[str, Any]]] = {file.path: [] for file in found}
    for batch in open_files(files, found, settings.keys, ROLE):
        if "key" not in batch.bindings[0] and "item_id" not in batch.bindings[0]:
            raise missing_column(batch.files[0].path, batch.header, "key", "key", ROLE)
        collected = read_fields(batch, settings.keys).limit(limits.KEY_ROWS + 1).collect()
        if len(collected) > limits.KEY_ROWS:
            raise InputError(
                f"{batch.files[0].path}: more than the limit of {limits.KEY_ROWS:,} rows of keys. Check --keys."
            )
        for row in collected:
            rows[row.file].append(row.asDict())
    marks = KeyMarks.of(settings)
    return {path: (parse_keys(path, own, marks), len(own)) for path, own in rows.items()}


def keys_on_records(rows: DataFrame, settings: InputSettings, right_or_wrong: bool) -> dict[str, Keys]:
    """The keys that these rows carry in `key` or, where answers are only right or wrong, imply by their length."""
    key = F.repeat(F.lit(RIGHT_OR_WRONG), F.length("answers")) if right_or_wrong else F.trim("key")
    groups = (
        rows.where("reason IS NULL AND answers IS NOT NULL")
        .groupBy("file", *TEST, "form", key.alias("key"))
        .agg(F.min("line").alias("line"), F.count("*").alias("n"), F.bool_or(F.length("filler") > 0).alias("padded"))
        .where("key != ''")
        .limit(limits.KEY_ROWS)
        .collect()
    )
    by_file: dict[str, dict[Any, dict[str, Any]]] = defaultdict(dict)
    # The usual length stands for the form; the greatest, if strings may lack their ends.
    for group in sorted(groups, key=lambda group: (0 if group.padded else group.n, len(group.key))):
        form = (group.year, group.grade, group.subject, group.form.upper(), "" if right_or_wrong else group.key)
        by_file[group.file][form] = group.asDict()
    marks = KeyMarks({}, {}, 1) if right_or_wrong else KeyMarks.of(settings)
    return {path: parse_keys(path, list(forms.values()), marks) for path, forms in by_file.items()}


def parse_keys(path: str, rows: Sequence[Mapping[str, Any]], marks: KeyMarks) -> Keys:
    if not rows:
        raise InputError(f"{path}: the file has a header but no keys. Deliver it again, or leave it out.")
    forms: dict[tuple[TestId, str], list[Mapping[str, Any]]] = defaultdict(list)
    for row in sorted(rows, key=lambda row: row["line"]):
        if reason := row.get("reason"):
            remedy = reasons.REMEDIES[reason].replace("input.", "input.keys.")
            raise InputError(
                f"{path}: line {row['line']}: {reason}{': ' + row['detail'] if row['detail'] else ''}. {remedy}"
            )
        forms[TestId(row["year"], row["grade"], row["subject"]), (row.get("form") or "").upper()].append(row)
    keys: Keys = defaultdict(dict)
    for (test, _), own in forms.items():
        form = min(row.get("form") or "" for row in own)
        per_item = "position" in own[0] or "item_id" in own[0]
        if "item_id" in own[0] and not any(row.get("position") for row in own):
            own = [{name: cell for name, cell in row.items() if name != "position"} for row in own]
        in_bank = per_item and "position" not in own[0] and not form and all(row["item_id"] for row in own)
        if in_bank and (n_items := len({row["item_id"] for row in own})) > limits.ITEMS_PER_BANK:
            raise InputError(
                f"{path}: the bank of {test} has {n_items:,} items, past the limit of {limits.ITEMS_PER_BANK:,}. "
                "Leave out the items that nobody met."
            )
        keys[test][form] = (_items_from_rows if per_item else _items_from_string)(
            path, describe(test, form), own, marks
        )
        if in_bank:
            keys[test][form] = [item._replace(is_placed=False) for item in keys[test][form]]
        elif not 0 < len(keys[test][form]) <= limits.ITEMS_PER_FORM:
            raise InputError(
                f"{path}: line {own[0]['line']}: the key of {describe(test, form)} has "
                f"{len(keys[test][form]):,} items. "
                f"Give from 1 to the limit of {limits.ITEMS_PER_FORM:,}. A bank has item_id, and no position or form."
            )
    return dict(keys)


def _items_from_string(path: str, name: str, rows: Sequence[Mapping[str, Any]], marks: KeyMarks) -> list[Item]:
    first, *others = rows
    for other in others:
        if marks.split(other["key"].upper()) != marks.split(first["key"].upper()):
            raise InputError(
                f"{path}: lines {first['line']} and {other['line']} give different keys for {name}. Keep one; or add a "
                "column `form`; or, with one row per item, a column `position`."
            )
    return [
        _item(f"{path}: line {first['line']}, item {position}", {"key": key, "options": first.get("options")}, marks)
        for position, key in enumerate(marks.split(first["key"].upper()), 1)
    ]


def _items_from_rows(path: str, name: str, rows: Sequence[Mapping[str, Any]], marks: KeyMarks) -> list[Item]:
    # Keys that are all digits are marks for options, or say only what is right. Among letters, a digit was typed.
    plain = {_cell(row, "key") for row in rows if _cell(row, "status").lower() not in ("constructed", "gridded")}
    are_marks = all(re.fullmatch(r"(\d(\.0+)?)?", key) or key.upper() in marks.statuses for key in plain)
    items: dict[int, Item] = {}
    positions: dict[str, int] = {}
    for row in rows:
        place = f"{path}: line {row['line']}"
        item = _item(place, row, marks, may_be_typed=not (are_marks and _cell(row, "key")))
        item = with_numbers(place, item, partial(_cell, row), marks.scaling)
        item_id = (item.item_id or "").casefold()
        position = row["position"] if "position" in row else positions.get(item_id, len(items) + 1)
        if not position:
            raise InputError(f"{place}: the position is not a whole number from 1. Correct it.")
        if items.setdefault(position, item) != item and "position" in row:
            raise InputError(
                f"{place}: position {position} of {name} is given twice. Keep one, or add a column `form`."
            )
        if items[position] != item or (item_id and positions.setdefault(item_id, position) != position):
            raise InputError(f"{place}: item '{item.item_id}' stands twice in {name}. Give each item its own item_id.")
    if missing := next((position for position in range(1, len(items) + 1) if position not in items), None):
        raise InputError(
            f"{path}: {name} has no position {missing}. Add it, with the status `dropped` if it is not scored."
        )
    return [items[position] for position in sorted(items)]


def _cell(row: Mapping[str, Any], name: str) -> str:
    text = (row.get(name) or "").strip()
    return "" if text in NOTHING else text


def _is_typed(written: str, key: str | None, has_options: bool) -> bool:
    """Whether a key is other than one option, or any one of several."""
    if key in (None, RIGHT_OR_WRONG):
        return not written or bool(re.search(r"\w", written))
    is_list = re.search(r"\w *(?:[,;&+]|\bAND\b) *\w", written) and not re.search(r"\bOR\b", written)
    is_word = re.search(r"\w\w", re.sub(r"\bOR\b", "", written)) and max(key or "A") > LAST_USUAL_LETTER
    return bool(is_list or (is_word and not has_options and not re.fullmatch(_NOT_AN_ANSWER, written)))


def _item(place: str, row: Mapping[str, Any], marks: KeyMarks, may_be_typed: bool = False) -> Item:
    cell = partial(_cell, row)
    written = cell("key").upper()
    status = marks.statuses.get(written) or _STATUSES.get(cell("status").lower())
    if status is None:
        known = ", ".join(get_args(Status))
        raise InputError(
            f"{place}: unknown status '{cell('status')}'. Use one of {known}, or set input.keys.values.status."
        )
    flag = cell("compromised").upper().removesuffix(".0")
    if flag not in ("", *YES, *NO):
        raise InputError(f"{place}: compromised is '{flag}'. Write yes or no.")
    item = Item("", row.get("item_id"), topic=cell("topic") or None, compromised=flag in YES if flag else None)
    key = None if written in marks.statuses else marks.accepted(written)
    if status == "scored" and may_be_typed and _is_typed(written, key, bool(cell("options") or cell("option_order"))):
        return item._replace(status="constructed", accepts=marks.responses(written))
    if key is None and status == "scored":
        raise InputError(
            f"{place}: the key '{written[:10]}' is not an option. Write a letter; or declare the marks in "
            "input.coding.options; or, for an unscored item, give a status or list the mark in input.keys.marks."
        )
    if status in ("constructed", "gridded"):
        if key not in (None, RIGHT_OR_WRONG) and (status == "gridded" or (written.isalpha() and len(written) == 1)):
            return item._replace(key=(key or "")[:1], status="constructed")
        # Without a column for them, a digit in a constructed item's key is its full points.
        is_answer = written not in marks.statuses and ("max_points" in row or not re.fullmatch(r"\d(\.0+)?", written))
        return item._replace(status="constructed", accepts=marks.responses(written) if is_answer else "")
    order = "".join(marks.letters.get(mark) or "?" for mark in cell("option_order").upper()) or None
    options = _options(place, cell("options"), order, key or "", marks)
    if not options and max(key or "A") > LAST_USUAL_LETTER:  # X, or a word such as DROP
        if status == "scored":
            raise InputError(
                f"{place}: the key '{written[:10]}' is not a usual option. If the item is not scored, give it a status "
                "or list the mark in input.keys.marks. If it has so many options, say so in a column `options`."
            )
        key = None
    if key == RIGHT_OR_WRONG:
        options = order = None
    return item._replace(key=key or "", options=options, option_order=order, status=status)


def _options(place: str, text: str, order: str | None, key: str, marks: KeyMarks) -> int | None:
    """The number of options, which may be given as the options themselves: `ABCD`."""
    listed = marks.accepted(text.upper()) if text[:1].isalpha() else None
    digits = re.fullmatch(r"(\d{1,9})([.,]0*)?", text)
    options = len(listed) if listed else int(digits[1]) if digits else len(order) if order and not text else None
    if (text or order) and not 2 <= (options or 0) <= limits.OPTIONS:
        raise InputError(f"{place}: options is '{text}'. Give a number from 2 to the limit of {limits.OPTIONS}.")
    if order and "".join(sorted(order)) != LETTERS[:options]:
        raise InputError(f"{place}: option_order '{order}' must hold each of {LETTERS[:options]} once. Correct it.")
    if options and key != RIGHT_OR_WRONG and set(key) - set(LETTERS[:options]):
        raise InputError(f"{place}: the key {key} is not among the item's {options} options. Correct one of them.")
    return options
