"""From a file's fields, in any shape, to one standard row per student and test."""

import re
from collections.abc import Collection, Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoreaudit.errors import InputError
from scoreaudit.ingest import limits, reasons
from scoreaudit.ingest.formats.readers import Batch
from scoreaudit.ingest.keys import Keys, describe
from scoreaudit.ingest.keys.marking import join_forms
from scoreaudit.ingest.rows.coding import Decoder
from scoreaudit.ingest.rows.columns import Role, plain
from scoreaudit.ingest.rows.fields import BETWEEN_ITEMS, number, read_fields
from scoreaudit.ingest.sql import NO_TEXT, case, literal, with_columns
from scoreaudit.settings.inputs import Layout, ResponsesLayout
from scoreaudit.spark.frames import json_rows, sql_type
from scoreaudit.warehouse.schema import ROOM, TEST, TestId
from scoreaudit.warehouse.tables.inputs import RESPONSES

STRINGS = ("answers", "first_answers")
_OPTIONAL = ("classroom_id", "district_id", "teacher_id", "form", *STRINGS, "wrong_to_right", "seconds", "scale_score")
# What a row has before the keys are applied.
_TYPES = {name: sql_type(kind) for name, kind, _ in RESPONSES.columns if name != "as_read"} | {
    **dict.fromkeys(["coding", "filler", "reason", "detail"], "string"),
    **dict.fromkeys(["was_used", "unmatched"], "boolean"),
    "gap": "array<int>",
}


def role_of(layout: ResponsesLayout, section: str, has_roster: bool, covariates: Sequence[str]) -> Role:
    school = ("school_id",)
    per_item = ("position", "item_id") if layout.shape == "item" else ()
    return Role(
        section,
        required=(*TEST, "student_id", *(() if has_roster else school), *(("answers",) if per_item else ())),
        optional=(*school, *_OPTIONAL, "sex", "race", "free_lunch", "attempt", "voided", *per_item),
        on_request=("key",),
        covariates=tuple(covariates),
    )


def names_its_items(batch: Batch, layout: ResponsesLayout) -> bool:
    """Whether the rows may depend on where the keys put each item_id."""
    if layout.shape == "item":
        return "position" not in batch.bindings[0]
    return layout.item_columns == "by_id" and any(binding.per_item for binding in batch.bindings)


def student_rows(batch: Batch, layout: ResponsesLayout, keys: Keys) -> DataFrame:
    """One row per student and test, with one character per item in `answers`, in the order of the key."""
    path, decoder = batch.files[0].path, Decoder(layout.coding)
    if not all("answers" in binding or "scale_score" in binding for binding in batch.bindings):
        raise InputError(f"{path}: header: there is no column 'answers' or 'scale_score'. Name one in input.columns.")
    rows = read_fields(batch, layout)
    rows = with_columns(
        rows, {"form": "coalesce(form, '')" if "form" in rows.columns else "''", "coding": decoder.stored}
    )
    if layout.shape == "item":
        return _gathered(rows.drop("gap"), path, layout, decoder, keys)
    strings = {name: has_cells(batch, name) for name in STRINGS if name in rows.columns}
    rows = with_columns(rows, {name: decoder.cells(name, cells) for name, cells in strings.items()})
    rows = with_columns(rows, {name: decoder.characters(name, cells) for name, cells in strings.items()})
    filler = decoder.filler(strings.get("answers", False), bool(layout.positions))
    finished = {"gap": decoder.gap, "filler": NO_TEXT if filler is None else literal(filler)}
    rows = with_seconds(with_columns(rows, finished), batch, layout)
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
    rows = with_columns(rows, {"seconds": f"transform(try_cast({cells} AS ARRAY<FLOAT>), time -> {_known('time')})"})
    return with_columns(rows, {"seconds": "IF(array_max(seconds) IS NULL, NULL, seconds)"})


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


def _known(time: str) -> str:
    return f"IF({time} > 0 AND {time} < 1e9, {time}, NULL)"


def _gathered(rows: DataFrame, path: str, layout: ResponsesLayout, decoder: Decoder, keys: Keys) -> DataFrame:
    """From one row per item."""
    if "position" not in rows.columns:
        if "item_id" not in rows.columns:
            raise InputError(f"{path}: header: there is no column 'position' or 'item_id'. Name one in input.columns.")
        rows = _with_positions(rows, keys)
    strings = [name for name in STRINGS if name in rows.columns]
    cell = "upper(trim({}))" if decoder.ignores_case else "trim({})"
    marks = {name: decoder.character(cell.format(name)) for name in strings}
    marks |= (
        {"seconds": _known(f"float({number('trim(seconds)', layout.decimal or ',')})")}
        if "seconds" in rows.columns
        else {}
    )
    placed = f"coalesce(position BETWEEN 1 AND {limits.ITEMS_PER_FORM}, false)"
    no_item = "position IS NULL AND trim(answers) = ''" + (" AND item_id IS NULL" if "item_id" in rows.columns else "")
    reason = case([(f"reason IS NULL AND NOT {placed} AND NOT ({no_item})", literal(reasons.ITEM))], "reason")
    cells = ", ".join(f"{mark} AS {name}" for name, mark in marks.items())
    rows = with_columns(rows, {"item": f"IF({placed}, struct(position, {cells}), NULL)", "reason": reason})
    same = [
        name
        for name in ("file", *TEST, "student_id", *ROOM, "form", "attempt", "coding", "reason", "detail")
        if name in rows.columns
    ]
    others = [
        name for name in rows.columns if name not in (*same, *marks, "line", "item", "position", "item_id", "key")
    ]
    alone = F.expr(f"IF(reason IS NULL OR reason = {literal(reasons.VOIDED)}, 0, line)").alias("alone")
    gathered = rows.groupBy(*same, alone).agg(
        F.min("line").alias("line"),
        F.count("*").cast("int").alias("n_rows"),
        F.sort_array(F.collect_list("item")).alias("items"),
        *(F.max(name).alias(name) for name in others),
    )
    whole = "size(items) = get(items.position, size(items) - 1) AND items.position = sequence(1, size(items))"
    gathered = with_columns(gathered, {"whole": f"size(items) > 0 AND {whole}"})
    gathered = with_columns(gathered, {"items": "IF(whole, items, array_distinct(items))"})
    filler = "." if layout.coding.no_row == "blank" else "-"
    skipped = "item.position - coalesce(get(items, place - 1).position, 0) - 1"
    joined = {
        name: f"nullif(array_join(IF(whole, items.{name}, transform(items, (item, place) -> "
        f"concat(repeat({literal(decoder.mark_for(filler))}, {skipped}), item.{name}))), ''), '')"
        for name in strings
    }
    if "seconds" in marks:
        padded = f"concat(array_repeat(float(NULL), {skipped}), array(item.seconds))"
        spread = f"flatten(transform(items, (item, place) -> {padded}))"
        joined["seconds"] = f"IF(array_max(items.seconds) IS NULL, NULL, IF(whole, items.seconds, {spread}))"
    twice = "reason IS NULL AND NOT whole AND size(array_distinct(items.position)) < size(items)"
    return with_columns(
        gathered, joined | {"filler": literal(filler), "reason": f"IF({twice}, {literal(reasons.TWO_ANSWERS)}, reason)"}
    )


def _with_positions(rows: DataFrame, keys: Keys) -> DataFrame:
    places = [
        {**test._asdict(), "key_form": form, "lower_id": item.item_id.lower(), "position": position}
        for test, forms in keys.items()
        for form, items in forms.items()
        for position, item in enumerate(items, 1)
        if item.item_id
    ]
    schema = "year: int, grade: int, subject: string, key_form: string, lower_id: string, position: int"
    formed = join_forms(rows, keys, "unused: int", lambda test, form: {}).withColumn("lower_id", F.lower("item_id"))
    joined = formed.join(
        F.broadcast(json_rows(rows.sparkSession, places, schema)), [*TEST, "key_form", "lower_id"], "left"
    )
    named = f"concat({literal(chr(39))}, left(item_id, 40), {literal(chr(39))})"
    return with_columns(joined, {"detail": f"IF(reason IS NULL AND position IS NULL, {named}, detail)"}).select(
        *rows.columns, "position"
    )
