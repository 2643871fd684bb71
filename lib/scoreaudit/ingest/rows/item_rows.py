"""From a row per student and item to one per student and test."""

from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoreaudit.errors import InputError
from scoreaudit.ingest import limits, reasons
from scoreaudit.ingest.keys import Keys
from scoreaudit.ingest.keys.marking import join_forms
from scoreaudit.ingest.rows.coding import Decoder
from scoreaudit.ingest.rows.columns import STRINGS
from scoreaudit.ingest.rows.fields import known_time, number
from scoreaudit.ingest.sql import case, literal, with_columns
from scoreaudit.settings.inputs import ResponsesLayout
from scoreaudit.spark.frames import json_rows
from scoreaudit.warehouse.schema import ROOM, TEST

# An accommodation may be recorded only on the items for which it was used.
_EVERY_CODE = "nullif(array_join(array_sort(collect_set(accommodations)), ';'), '')"


def gathered_items(rows: DataFrame, path: str, layout: ResponsesLayout, decoder: Decoder, keys: Keys) -> DataFrame:
    if "item_id" in rows.columns:
        rows = _with_positions(rows, keys)
    elif "position" not in rows.columns:
        raise InputError(f"{path}: header: there is no column 'position' or 'item_id'. Name one in input.columns.")
    strings = [name for name in STRINGS if name in rows.columns]
    cell = "upper(trim({}))" if decoder.ignores_case else "trim({})"
    marks = {name: decoder.character(cell.format(name)) for name in strings}
    marks |= (
        {"seconds": known_time(f"float({number('trim(seconds)', layout.decimal or ',')})")}
        if "seconds" in rows.columns
        else {}
    )
    marks |= {"wrong_to_right": "wrong_to_right"} if "wrong_to_right" in rows.columns else {}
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
        *(F.expr(_EVERY_CODE if name == "accommodations" else f"max({name})").alias(name) for name in others),
    )
    if "classroom_id" in same:
        gathered = _across_sittings(gathered, [name for name in same if name != "classroom_id"])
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
    if "wrong_to_right" in marks:
        counts = "array_compact(items.wrong_to_right)"
        total = f"aggregate({counts}, 0, (total, count) -> total + count)"
        # The same count on every row is the student's own total, repeated.
        is_repeated = f"array_min({counts}) = array_max({counts}) AND (array_min({counts}) > 1 OR size({counts}) >= 10)"
        joined["wrong_to_right"] = (
            f"IF(size({counts}) = 0 OR (size({counts}) = size(items) AND {is_repeated}), array_max({counts}), {total})"
        )
    twice = "reason IS NULL AND NOT whole AND size(array_distinct(items.position)) < size(items)"
    return with_columns(
        gathered, joined | {"filler": literal(filler), "reason": f"IF({twice}, {literal(reasons.TWO_ANSWERS)}, reason)"}
    )


def _across_sittings(parts: DataFrame, student: Sequence[str]) -> DataFrame:
    """A test that was paused and resumed in another room is one test, in the room that had most of it.

    The item that was open at a pause may be in both. Parts with more in common are two children's.
    """
    own = f"OVER (PARTITION BY {', '.join(student)}, alone"
    parts = parts.selectExpr(
        "*",
        f"count(*) {own}) AS n_parts",
        f"flatten(collect_list(items) {own})) AS all_items",
        f"int(sum(n_rows) {own})) AS all_rows",
        f"row_number() {own} ORDER BY size(items) DESC, items, classroom_id) AS part",
    )
    n_items = "size(array_distinct(all_items.position))"
    parts = with_columns(parts, {"resumed": f"n_parts > 1 AND size(all_items) - {n_items} < least(n_parts, {n_items})"})
    merged = {"items": "IF(resumed, sort_array(all_items), items)", "n_rows": "IF(resumed, all_rows, n_rows)"}
    return with_columns(parts.where("NOT resumed OR part = 1"), merged)


def _with_positions(rows: DataFrame, keys: Keys) -> DataFrame:
    """Where the key names its items, `position` is only the order in which the student met them."""
    places = [
        {**test._asdict(), "key_form": form, "lower_id": item.item_id.lower(), "key_position": position}
        for test, forms in keys.items()
        for form, items in forms.items()
        for position, item in enumerate(items, 1)
        if item.item_id
    ]
    schema = "year: int, grade: int, subject: string, key_form: string, lower_id: string, key_position: int"
    has_ids = join_forms(
        rows, keys, "has_ids: boolean", lambda test, form: {"has_ids": any(item.item_id for item in keys[test][form])}
    )
    formed = has_ids.withColumn("lower_id", F.lower("item_id"))
    joined = formed.join(
        F.broadcast(json_rows(rows.sparkSession, places, schema)), [*TEST, "key_form", "lower_id"], "left"
    )
    position = "IF(has_ids, key_position, position)" if "position" in rows.columns else "key_position"
    joined = with_columns(joined, {"position": position})
    named = f"concat({literal(chr(39))}, left(item_id, 40), {literal(chr(39))})"
    return with_columns(joined, {"detail": f"IF(reason IS NULL AND position IS NULL, {named}, detail)"}).select(
        *dict.fromkeys([*rows.columns, "position"])
    )
