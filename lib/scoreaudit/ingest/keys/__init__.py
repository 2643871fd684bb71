"""Keys, on the driver: merged across files, checked, and turned into the rows of `items`."""

import json
from collections.abc import Iterable, Sequence
from functools import lru_cache
from string import ascii_uppercase as LETTERS
from typing import Any, NamedTuple

from scoreaudit.errors import InputError
from scoreaudit.ingest import limits
from scoreaudit.source_code import digest
from scoreaudit.warehouse.schema import TestId

RIGHT_OR_WRONG = "1"  # the key of an item whose options are unknown


class Item(NamedTuple):
    key: str  # for a constructed item: the letter that stands for right, or '' where points are given
    item_id: str | None = None
    options: int | None = None
    option_order: str | None = None
    status: str = "scored"
    topic: str | None = None
    compromised: bool | None = None
    accepts: str = ""  # for a constructed item: the responses that earn all its points, with | between
    part: int | None = None
    max_points: int | None = None
    a: float | None = None
    b: float | None = None
    c: float | None = None
    steps: list[float] | None = None
    is_placed: bool = True  # whether the key gives it a position

    @classmethod
    def implied(cls, item_id: str | None, key: str, most: int, topic: str | None) -> "Item":
        """An item of a bank, as scored responses show it. key: the options that earned a point."""
        key = "".join(sorted(set(key))) if most == 1 else ""
        return cls(
            key, item_id, status="scored" if key else "constructed", topic=topic, max_points=most, is_placed=False
        )

    @property
    def unscrambled_key(self) -> set[str]:
        return {self.option_order[LETTERS.index(letter)] for letter in self.key} if self.option_order else set(self.key)


Forms = dict[str, list[Item]]
Keys = dict[TestId, Forms]


def describe(test: TestId, form: str) -> str:
    return f"{test}, form {form}" if form else str(test)


def default_id(form: str, position: int) -> str:
    return f"{form}-{position}" if form else str(position)


def may_be_bank(items: Sequence[Item]) -> bool:
    """A key without positions is a bank for rows that name their items. For strings it is a form, in its order."""
    return not items[0].is_placed


def settled(keys: Keys, with_item_rows: set[TestId]) -> Keys:
    """The keys, with no item left without a position unless it is in a bank."""

    def placed(test: TestId, items: list[Item]) -> list[Item]:
        stays = not may_be_bank(items) or test in with_item_rows or len(items) > limits.ITEMS_PER_FORM
        return items if stays else [item._replace(is_placed=True) for item in items]

    return {test: {form: placed(test, items) for form, items in forms.items()} for test, forms in keys.items()}


def to_json(keys: Keys) -> str:
    return json.dumps([[test, sorted(forms.items())] for test, forms in sorted(keys.items())], separators=(",", ":"))


@lru_cache(8)
def from_json(text: str) -> Keys:
    return {
        TestId(*test): {form: [Item(*item) for item in items] for form, items in forms}
        for test, forms in json.loads(text)
    }


def merge(from_key_files: Iterable[tuple[str, Keys]], from_records: Iterable[tuple[str, Keys]]) -> Keys:
    """Each argument is oldest first. A newer key replaces an older one form by form; a key file's beats a record's."""
    merged: Keys = {}
    sources: dict[TestId, list[str]] = {}
    from_records = list(from_records)
    for path, keys in (*_with_whole_banks(from_records), *from_key_files):
        for test, forms in keys.items():
            # One key for all students, and keys by form, do not mix.
            replaced = {form.upper() for form in forms}
            kept = {
                form: items
                for form, items in merged.get(test, {}).items()
                if form.upper() not in replaced and set(forms) != {""} and form
            }
            merged[test] = kept | forms
            sources.setdefault(test, []).append(path)
    for test in {test for _, keys in from_records for test, forms in keys.items() if is_right_or_wrong(forms)}:
        merged[test] = {form: [_without_options(item) for item in items] for form, items in merged[test].items()}
    for test, forms in merged.items():
        _check_shared_items(sources[test][-1], test, forms)
    return merged


def is_right_or_wrong(forms: Forms) -> bool:
    return any(item.key == RIGHT_OR_WRONG for items in forms.values() for item in items)


def item_rows(keys: Keys) -> list[dict[str, Any]]:
    return [
        {**test._asdict(), "form": form, "position": position if item.is_placed else None}
        | {name: value for name, value in zip(Item._fields, item, strict=True) if name not in ("accepts", "is_placed")}
        | {"item_id": item.item_id or default_id(form, position)}
        | ({"key": item.accepts} if item.status == "constructed" else {})
        for test, forms in sorted(keys.items())
        for form, items in sorted(forms.items())
        for position, item in enumerate(items, 1)
    ]


def item_order(keys: Keys, tests: Iterable[TestId], has_item_rows: bool) -> str:
    """A fingerprint of where these tests' named items stand."""
    named = [
        [test, form, [item.item_id for item in items]]
        for test in sorted(tests)
        for form, items in sorted(keys.get(test, {}).items())
        if any(item.item_id for item in items) and not (has_item_rows and may_be_bank(items))
    ]
    return digest(named)


def item_rules(keys: Keys, tests: Iterable[TestId]) -> str:
    """A fingerprint of all else in these tests' keys that bears on how a row per item is read."""
    return digest(
        [
            [test, form, [[i.item_id, i.status, i.key, i.accepts, i.max_points, i.options] for i in items]]
            for test in sorted(tests)
            for form, items in sorted(keys.get(test, {}).items())
        ]
    )


def _with_whole_banks(from_records: Sequence[tuple[str, Keys]]) -> list[tuple[str, Keys]]:
    """Each folder of reports shows only the part of a bank that its students met."""
    banks: dict[TestId, dict[str, Item]] = {}
    for test, forms in (pair for _, keys in from_records for pair in keys.items()):
        for item in forms[""] if "" in forms and may_be_bank(forms[""]) else ():
            bank, name = banks.setdefault(test, {}), (item.item_id or "").lower()
            if (old := bank.setdefault(name, item)) != item:
                most = max(old.max_points or 1, item.max_points or 1)
                bank[name] = Item.implied(item.item_id, old.key + item.key, most, item.topic or old.topic)
    whole = {test: {"": [bank[name] for name in sorted(bank)]} for test, bank in banks.items()}
    return [(path, {test: whole.get(test, forms) for test, forms in keys.items()}) for path, keys in from_records]


def _without_options(item: Item) -> Item:
    return item._replace(key="" if item.status == "constructed" else RIGHT_OR_WRONG, options=None, option_order=None)


def _check_shared_items(path: str, test: TestId, forms: Forms) -> None:
    scored = [(form, item) for form, items in sorted(forms.items()) for item in items if item.status == "scored"]
    if is_right_or_wrong(forms) and any(item.key != RIGHT_OR_WRONG for _, item in scored):
        raise InputError(f"{path}: {test}: some keys are 1 and others are letters. Write all of them in one way.")
    first: dict[str, tuple[str, Item]] = {}
    for form, item in scored:
        other_form, other = first.setdefault(item.item_id, (form, item)) if item.item_id else (form, item)
        if item.unscrambled_key != other.unscrambled_key or item.options != other.options:
            raise InputError(
                f"{path}: {test}: item '{item.item_id}' has another key or number of options "
                f"on form {form} than on form "
                f"{other_form}. Correct the key or the item_id, or give option_order where options are scrambled."
            )
