"""Keys, on the driver: merged across files, checked, and turned into the rows of `items`."""

import json
from collections.abc import Iterable, Mapping
from string import ascii_uppercase as LETTERS
from typing import Any, NamedTuple

from scoreaudit.errors import InputError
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

    @property
    def unscrambled_key(self) -> set[str]:
        return {self.option_order[LETTERS.index(letter)] for letter in self.key} if self.option_order else set(self.key)


Forms = dict[str, list[Item]]
Keys = dict[TestId, Forms]


def describe(test: TestId, form: str) -> str:
    return f"{test}, form {form}" if form else str(test)


def to_json(keys: Keys) -> str:
    return json.dumps([[test, sorted(forms.items())] for test, forms in sorted(keys.items())], separators=(",", ":"))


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
    for path, keys in (*from_records, *from_key_files):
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
        {**test._asdict(), "form": form, "position": position, **item._asdict()}
        | {"item_id": item.item_id or (f"{form}-{position}" if form else str(position))}
        | ({"key": ""} if item.status == "constructed" else {})
        for test, forms in sorted(keys.items())
        for form, items in sorted(forms.items())
        for position, item in enumerate(items, 1)
    ]


def item_order(keys: Mapping[TestId, Forms], tests: Iterable[TestId]) -> str:
    """A fingerprint of where these tests' named items stand."""
    named = [
        [test, form, [item.item_id for item in items]]
        for test in sorted(tests)
        for form, items in sorted(keys.get(test, {}).items())
        if any(item.item_id for item in items)
    ]
    return digest(named)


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
