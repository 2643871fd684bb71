"""From a file's fields, in any shape, to one standard row per student and test."""

import re
from collections.abc import Collection, Sequence

from pyspark.sql import DataFrame

from scoreaudit.errors import InputError
from scoreaudit.ingest import reasons
from scoreaudit.ingest.formats.readers import Batch
from scoreaudit.ingest.keys import Keys, describe
from scoreaudit.ingest.keys.marking import join_forms
from scoreaudit.ingest.rows.coding import Decoder
from scoreaudit.ingest.rows.columns import OF_ITEM_ROWS, PER_PART, STRINGS, TRAITS, Role, has_item_rows, plain
from scoreaudit.ingest.rows.fields import BETWEEN_ITEMS, known_time, read_fields
from scoreaudit.ingest.rows.item_rows import gathered_items
from scoreaudit.ingest.sql import NO_TEXT, literal, with_columns
from scoreaudit.settings.inputs import Layout, ResponsesLayout
from scoreaudit.spark.frames import sql_type
from scoreaudit.warehouse.schema import TEST, TestId
from scoreaudit.warehouse.tables.inputs import RESPONSES

_OPTIONAL = ("classroom_id", "district_id", "teacher_id", "form", *STRINGS, "wrong_to_right", "seconds", "scale_score")
# What a row has before the keys are applied.
_TYPES = {name: sql_type(kind) for name, kind, _ in RESPONSES.columns if name != "as_read"} | {
    **dict.fromkeys(["coding", "filler", "reason", "detail"], "string"),
    **dict.fromkeys(["was_used", "unmatched"], "boolean"),
    **{"gap": "array<int>", "n_untimed": "int"},
}


def role_of(layout: ResponsesLayout, section: str, has_roster: bool, covariates: Sequence[str]) -> Role:
    school = ("school_id",)
    return Role(
        section,
        required=(*TEST, "student_id", *(() if has_roster else school)),
        optional=(*school, *_OPTIONAL, *TRAITS, "attempt", "voided", *OF_ITEM_ROWS, *PER_PART.values(), *PER_PART),
        on_request=("key",),
        covariates=tuple(covariates),
    )


def items_by(batch: Batch, layout: ResponsesLayout) -> str | None:
    """The field by which a row names its item, if there is a row per item."""
    if not has_item_rows(batch.bindings[0], layout):
        return None
    return "item_id" if "item_id" in batch.bindings[0] else "position"


def names_its_items(batch: Batch, layout: ResponsesLayout) -> bool:
    """Whether the rows may depend on where the keys put each item_id."""
    if field := items_by(batch, layout):
        return field == "item_id"
    return layout.item_columns == "by_id" and any(set(own.per_item) - set(PER_PART) for own in batch.bindings)


def student_rows(batch: Batch, layout: ResponsesLayout, keys: Keys) -> DataFrame:
    """One row per student and test, with one character per item in `answers`, in the order of the key."""
    path, decoder = batch.files[0].path, Decoder(layout.coding)
    per_item = items_by(batch, layout)
    if not per_item and not all("answers" in binding or "scale_score" in binding for binding in batch.bindings):
        raise InputError(f"{path}: header: there is no column 'answers' or 'scale_score'. Name one in input.columns.")
    rows = read_fields(batch, layout)
    rows = with_columns(
        rows, {"form": "coalesce(form, '')" if "form" in rows.columns else "''", "coding": decoder.stored}
    )
    if per_item:
        return gathered_items(rows.drop("gap"), path, layout, decoder, keys)
    strings = {name: has_cells(batch, name) for name in STRINGS if name in rows.columns}
    rows = with_columns(rows, {name: decoder.cells(name, cells) for name, cells in strings.items()})
    rows = with_columns(rows, {name: decoder.characters(name, cells) for name, cells in strings.items()})
    filler = decoder.filler(strings.get("answers", False), bool(layout.positions))
    finished = {"gap": decoder.gap, "filler": NO_TEXT if filler is None else literal(filler)}
    rows = _with_sessions(with_seconds(with_columns(rows, finished), batch, layout), batch)
    return in_key_order(rows, batch, keys) if names_its_items(batch, layout) else rows


def standard(rows: DataFrame, covariates: Sequence[str]) -> DataFrame:
    """The same columns for every file, and the last of the checks that need no key."""
    given = {name: name if name in rows.columns else f"CAST(NULL AS {kind})" for name, kind in _TYPES.items()}
    if found := [
        (name, f"covariate_{place}") for place, name in enumerate(covariates) if f"covariate_{place}" in rows.columns
    ]:
        pairs = ", ".join(f"{literal(name)}, nullif({column}, '')" for name, column in sorted(found))
        given["other_covariates"] = f"map({pairs})"
    given["classroom_id"] = f"coalesce({given['classroom_id']}, '')"
    given["n_rows"] = f"coalesce({given['n_rows']}, 1)"
    given["reason"] = f"IF(reason IS NULL AND {given['school_id']} IS NULL, {literal(reasons.NO_SCHOOL)}, reason)"
    return rows.selectExpr(*(f"{value} AS {name}" for name, value in given.items()))


def has_cells(batch: Batch, field: str) -> bool:
    kinds = {field in binding.per_item for binding in batch.bindings if field in binding}
    if len(kinds) > 1:
        raise InputError(
            f"{batch.files[0].path}: {field} is a string for one subject and columns for another. Use one shape."
        )
    return kinds == {True}


def with_seconds(rows: DataFrame, batch: Batch, layout: Layout) -> DataFrame:
    """`seconds` as a list. A time that is not above zero is unknown."""
    if "seconds" not in rows.columns:
        return rows
    if has_cells(batch, "seconds"):
        cells = f"split(replace(seconds, ',', '.'), {literal(BETWEEN_ITEMS)})"
    else:
        listed = f"trim({literal('[]{}() ')}, seconds)"
        commas = (
            f"IF(contains(seconds, ';') OR {str(layout.decimal == ',').lower()}, replace({listed}, ',', '.'), {listed})"
        )
        spaces_only = " AND ".join(f"NOT contains(seconds, '{between}')" for between in (",", ";", "|", "  "))
        cells = f"IF({spaces_only}, split({listed}, ' '), split({commas}, {literal(' *[,;|] *| +')}))"
    rows = with_columns(
        rows,
        {"seconds": f"transform(try_cast({cells} AS ARRAY<FLOAT>), time -> {known_time('time', layout.time_unit)})"},
    )
    return with_columns(rows, {"seconds": "IF(array_max(seconds) IS NULL, NULL, seconds)"})


def _with_sessions(rows: DataFrame, batch: Batch) -> DataFrame:
    """One for each part of the test, or one for all. A proctor alone makes a session, on each day that is known."""
    lists = [name for name in PER_PART if name in rows.columns]
    if not lists and not set(PER_PART.values()) & set(rows.columns):
        return rows
    for places in (binding.columns.get(name, ()) for binding in batch.bindings for name in lists):
        numbers = [int(found[0]) for place in places if (found := re.search(r"\d{1,9}$", batch.header[place].strip()))]
        if len(numbers) == len(places) and numbers != list(range(1, len(places) + 1)):
            raise InputError(
                f"{batch.files[0].path}: header: '{batch.header[places[0]]}' and its like must be numbered from 1, "
                "one for each part of the test. Add the missing column."
            )
    session, proctor = (
        f"coalesce({f'try_element_at({each}, part)' if each in lists else NO_TEXT}, "
        f"{one if one in rows.columns else NO_TEXT})"
        for each, one in PER_PART.items()
    )
    day = "IF(attempt > 19000000, string(bigint(attempt)), NULL)" if "attempt" in rows.columns else NO_TEXT
    n_parts = f"greatest(1, 1, {', '.join(f'size({name})' for name in lists) or 1})"
    own = f"concat_ws(' ', {proctor}, {day}, IF({n_parts} > 1, concat('part ', part), NULL))"
    is_named = "array_max(part_sessions) IS NOT NULL" if "part_sessions" in lists else "false"
    session = f"coalesce({session}, IF({proctor} IS NULL OR {is_named}, NULL, {own}))"
    one = f"struct({session} AS session_id, {proctor} AS proctor_id)"
    rows = with_columns(rows, {"sessions": f"transform(sequence(1, {n_parts}), part -> {one})"})
    return with_columns(rows, {"sessions": "IF(array_max(sessions.session_id) IS NULL, NULL, sessions)"})


def in_key_order(
    rows: DataFrame, batch: Batch, keys: Keys, fields: Collection[str] = (*STRINGS, "seconds")
) -> DataFrame:
    """Where columns bear the key's item ids, take each form's items from them by name."""
    fields = [name for name in fields if name in rows.columns and has_cells(batch, name)]
    orders = {(test, form): _order(batch, test, form, keys, fields) for test, forms in keys.items() for form in forms}
    if not any(any(order.values()) for order in orders.values()):
        return rows
    schema = ", ".join(["stray: string", *(f"{name}_places: array<int>" for name in fields)])
    joined = join_forms(rows, keys, schema, lambda test, form: orders[test, form])
    moved = {name: f"array_join(transform({name}_places, place -> substring({name}, place, 1)), '')" for name in fields}
    if "seconds" in moved:
        moved["seconds"] = "transform(seconds_places, place -> try_element_at(seconds, place))"
    changes = {name: f"IF({name}_places IS NULL OR {name} IS NULL, {name}, {value})" for name, value in moved.items()}
    is_stray = "reason IS NULL AND stray IS NOT NULL"
    changes |= {
        "reason": f"IF({is_stray}, {literal(reasons.STRAY_ITEM)}, reason)",
        "detail": f"IF({is_stray}, stray, detail)",
    }
    return with_columns(joined, changes).select(rows.columns)


def _order(batch: Batch, test: TestId, form: str, keys: Keys, fields: Sequence[str]) -> dict[str, object]:
    """For each field, the column of each of the form's items, from 1; nothing if they stand in order."""
    subject = [
        b for b in batch.bindings if len(batch.bindings) == 1 or b.constants["subject"].strip().lower() == test.subject
    ]
    items = keys[test][form]
    ids = [plain(item.item_id or "") for item in items]
    order: dict[str, object] = {}
    for name in (name for binding in subject[:1] for name in fields if name in binding.per_item):
        columns = [plain(batch.header[place]) for place in subject[0].columns[name]]
        places = {column: place for place, column in enumerate(columns, 1)}
        if not places.keys() & set(ids):
            numbers = [int(found[1]) for column in columns if (found := re.search(r"(\d{1,9})\D*$", column))]
            if name != "answers":
                order[f"{name}_places"] = order.get("answers_places")
            elif len(set(numbers)) == len(columns) > len(items) and numbers[len(items) - 1] - numbers[0] == len(items):
                order["stray"] = f"the columns for {describe(test, form)} skip a number"
        elif stray := next((item for item, item_id in zip(items, ids, strict=True) if item_id not in places), None):
            order["stray"] = f"'{stray.item_id}' in the key of {describe(test, form)}"
        elif ids != columns:
            order[f"{name}_places"] = [places[item_id] for item_id in ids]
    return order
