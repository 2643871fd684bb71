"""A state's reference for one test: what it holds, and whether it suits a district's key."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import pandas as pd
import pyarrow as pa

from scoreaudit import __version__
from scoreaudit.source_code import digest, fingerprint_of
from scoreaudit.warehouse.schema import BOOL, TEST, TEST_COLUMNS, TEXT, TestId, records
from scoreaudit.warehouse.tables.analysis import ITEM_MODELS
from scoreaudit.warehouse.tables.inputs import ITEMS

ITEM_FACTS = ["form", "position", "item_id", "options", "topic"]
_MUST_AGREE = ["position", "item_id", "key", "option_order", "topic"]
_MODEL = pa.struct([("model", TEXT), ITEM_MODELS.arrow_schema.field("parameters")])
SCHEMA = pa.schema(
    [
        *((name, kind) for name, kind, _ in TEST_COLUMNS),
        *(("version", TEXT), ("code", TEXT), ("checksum", TEXT), ("source", TEXT)),
        ("forms", pa.list_(pa.struct([("form", TEXT), ("fingerprint", TEXT), ("is_fitted", BOOL)]))),
        ("items", pa.list_(pa.struct([ITEMS.arrow_schema.field(name) for name in ITEM_FACTS]))),
        ("models", pa.list_(_MODEL)),
    ]
)


def method_fingerprint() -> str:
    """Of the code that fits, packs and scores. A calibration holds for the scores of that code alone."""
    return fingerprint_of("detectors", "sheets", "stats", "warehouse/packing")


def form_fingerprints(items: pd.DataFrame) -> dict[str, str]:
    """items: one test's rows of `items`."""
    scored = items[items.status == "scored"].sort_values("position")
    return {str(form): digest(records(own[_MUST_AGREE])) for form, own in scored.groupby("form")}


@dataclass(frozen=True)
class Reference:
    row: pa.Table  # in SCHEMA; in a sheet, also with `unsuited`: why it cannot be used there, or null

    @classmethod
    def of(cls, test: TestId, **facts: Any) -> Self:
        facts |= test._asdict() | {"version": __version__, "code": method_fingerprint()}
        unsigned = cls(pa.Table.from_pylist([facts], SCHEMA))
        return cls(pa.Table.from_pylist([facts | {"checksum": unsigned.checksum}], SCHEMA))

    def __getitem__(self, name: str) -> Any:
        return self.row[name][0].as_py()

    @property
    def test(self) -> TestId:
        return TestId(*(self[name] for name in TEST))

    @cached_property
    def checksum(self) -> str:
        content = [self[name] for name in SCHEMA.names if name != "checksum"]
        return hashlib.sha256(json.dumps(content, default=bytes.hex).encode()).hexdigest()

    def disagreement(self, items: pd.DataFrame) -> str | None:
        """Why it does not suit this code and these rows of `items`; None if it does."""
        if self["code"] != method_fingerprint():
            return f"was made by other code than this (scoreaudit {self['version']}; this is {__version__})"
        known = {form["form"]: form["fingerprint"] for form in self["forms"]}
        for form, fingerprint in form_fingerprints(items).items():
            if form not in known:
                return f"has no form '{form}'" if form else "is for named forms, and the key names none"
            if fingerprint != known[form]:
                return "is for other items, keys or topics" + (f" on form '{form}'" if form else "")
        return None
