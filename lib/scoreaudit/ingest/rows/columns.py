"""Bind a file's columns to fields, by name."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches

from scoreaudit.errors import InputError
from scoreaudit.ingest import limits
from scoreaudit.settings.inputs import Layout, ResponsesLayout
from scoreaudit.warehouse.schema import NO_GRADE

STRINGS = ("answers", "first_answers")
TRAITS = ("sex", "race", "free_lunch", "accommodations", "language")
PER_PART = {"part_sessions": "session_id", "part_proctors": "proctor_id"}
PER_ITEM = (*STRINGS, "seconds", "key", *PER_PART)
OF_ITEM_ROWS = (
    *("position", "item_id", "response", "points", "first_response", "first_points", "visits", "answered_at"),
)
_OTHER_NAMES = {
    "school_id": (
        "centre_id",
        "center_id",
        "test_centre",
        "test_center",
        "test_centre_id",
        "test_center_id",
        "site_id",
    ),
    **{field: (f"{name}#",) for field, name in PER_PART.items()},
}


@dataclass(frozen=True)
class Role:
    """The fields that one kind of file may have, and the settings' section that describes it."""

    section: str
    required: tuple[str, ...]
    optional: tuple[str, ...]  # found under their own names
    on_request: tuple[str, ...] = ()  # only if the settings name a column
    covariates: tuple[str, ...] = ()  # columns that become the fields covariate_0, covariate_1...


@dataclass(frozen=True)
class Binding:
    columns: Mapping[str, tuple[int, ...]]  # field -> places in the header
    constants: Mapping[str, str]
    per_item: Collection[str]  # the fields with a column for each item

    def __contains__(self, field: str) -> bool:
        return field in self.columns or field in self.constants

    def without(self, fields: Collection[str]) -> "Binding":
        return replace(self, columns={field: places for field, places in self.columns.items() if field not in fields})


def plain(name: str) -> str:
    """A name without its case, spaces and punctuation: `Student ID` is `student_id`."""
    return re.sub(r"[\W_]+", "", name.casefold())


def natural_order(name: str) -> list[str | int]:
    return [int(piece) if place % 2 else piece for place, piece in enumerate(re.split(r"(\d{1,18})", plain(name)))]


def expected_names(layout: Layout, role: Role) -> set[str]:
    """The names by which a header is recognised."""
    subjects = layout.subjects.values() if isinstance(layout, ResponsesLayout) else ()
    declared = [name for columns in (layout.columns, *subjects) for names in columns.values() for name in names]
    return {plain(name) for name in (*role.required, *role.optional, *declared)} - {""}


def bind(path: str, header: Sequence[str], layout: Layout, role: Role) -> list[Binding]:
    """One binding, or one for each subject on the record."""
    columns, constants = (
        {str(k): v for k, v in layout.columns.items()},
        {str(k): v for k, v in layout.constants.items()},
    )
    if not isinstance(layout, ResponsesLayout):
        return [_bind(path, header, columns, constants, role)]
    if layout.coding.gap:
        columns["gap"] = (layout.coding.gap.column,)
    bindings = [
        _bind(path, header, columns | {str(k): v for k, v in own.items()}, constants | {"subject": subject}, role)
        for subject, own in layout.subjects.items()
    ] or [_bind(path, header, columns, constants, role)]
    return [own.without(PER_PART if has_item_rows(own, layout) else OF_ITEM_ROWS) for own in bindings]


def has_item_rows(binding: Binding, layout: ResponsesLayout) -> bool:
    return layout.shape == "item" or ("item_id" in binding and "answers" not in binding)


def _bind(
    path: str, header: Sequence[str], declared: Mapping[str, Sequence[str]], constants: dict[str, str], role: Role
) -> Binding:
    fields = (*role.required, *role.optional, *role.on_request)
    if strangers := sorted({*declared, *constants} - {*fields, "gap"}):
        raise InputError(f"{role.section}: {strangers[0]} is not a field of these files. Use: {', '.join(fields)}.")
    if both := sorted(field for field in constants if declared.get(field)):
        raise InputError(f"{role.section}: {both[0]} is given both as a column and as a constant. Keep one.")
    columns, per_item = {}, set()
    for field, names in declared.items():
        found = [_places(path, header, name) for name in names]
        if [] in found:
            raise missing_column(path, header, names[found.index([])], field, role)
        if names:
            columns[field] = tuple(place for places in found for place in places)
        if field in PER_ITEM and len(columns.get(field, ())) > 1:
            per_item.add(field)
        if len(columns.get(field, ())) > limits.ITEMS_PER_FORM:
            raise InputError(f"{path}: more than {limits.ITEMS_PER_FORM:,} columns of {field}, which is the limit.")
    for field in (*role.required, *role.optional):
        if field not in declared and field not in constants:
            usual = (_places(path, header, name) for name in (field, *_OTHER_NAMES.get(field, ())))
            if places := next(filter(None, usual), None):
                columns[field] = tuple(places)
        if field == "grade" and field in role.required and field not in columns and field not in constants:
            # A column of grades under another name must not pass for a programme that has none.
            has_some = any(re.search("grade|^gr[dl]?$|^grd", plain(name)) for name in header) and field not in declared
            if not has_some and "grade" not in constants.get("year", ""):
                constants = constants | {field: str(NO_GRADE)}
        if field in role.required and field not in columns and field not in constants:
            raise missing_column(path, header, field, field, role)
    for number, name in enumerate(role.covariates):
        if places := _places(path, header, name):
            columns[f"covariate_{number}"] = tuple(places)
    return Binding(columns, constants, per_item)


def _places(path: str, header: Sequence[str], wanted: str) -> list[int]:
    """Where a name is, or the names that match a pattern: `#` is a number and `*` any text."""
    names = [plain(name) for name in header]
    if wanted.casefold() in (spelt := [name.strip().casefold() for name in header]):
        places = [place for place, name in enumerate(spelt) if name == wanted.casefold()]
    else:
        pieces = [{"#": r"\d+", "*": ".*"}.get(piece, plain(piece)) for piece in re.split(r"([#*])", wanted)]
        places = [place for place, name in enumerate(names) if name and re.fullmatch("".join(pieces), name)]
    if len({names[place] for place in places}) < len(places):
        raise InputError(f"{path}: header: two columns are named '{wanted}'. Rename or remove one.")
    return sorted(places, key=lambda place: natural_order(header[place]))


def missing_column(path: str, header: Sequence[str], name: str, field: str, role: Role) -> InputError:
    close = get_close_matches(name.casefold(), [column.casefold() for column in header], n=1, cutoff=0.6)
    hint = f" (the nearest is '{close[0]}')" if close else ""
    return InputError(
        f"{path}: header: there is no column '{name}'{hint}. Name the file's column in {role.section}.columns.{field}, "
        f"or give a value in {role.section}.constants.{field}."
    )
