"""From a row per student and item to one per student and test."""

from collections.abc import Collection, Mapping, Sequence

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoreaudit.errors import InputError
from scoreaudit.ingest import reasons
from scoreaudit.ingest.keys import Item, Keys, default_id, may_be_bank
from scoreaudit.ingest.keys.marking import join_forms
from scoreaudit.ingest.rows.coding import Decoder
from scoreaudit.ingest.rows.fields import NOTHING, known_time, number
from scoreaudit.ingest.rows.item_cells import CELL, GIVEN, CellReader, Lookup, Rule
from scoreaudit.ingest.sql import NO_TEXT, case, is_in, literal, with_columns
from scoreaudit.settings.inputs import ResponsesLayout
from scoreaudit.spark.frames import sql_type
from scoreaudit.warehouse.schema import ROOM, TEST
from scoreaudit.warehouse.tables.inputs import MET

# An accommodation may be recorded only on the items for which it was used.
_EVERY_CODE = "nullif(array_join(array_sort(collect_set(accommodations)), ';'), '')"
_NEVER = "double('inf')"
_BEYOND_STRINGS = ("visits", "answered_at", "session_id", "proctor_id")
_FIRST = ("first_mark", "first_response", "first_points")


def gathered_items(rows: DataFrame, path: str, layout: ResponsesLayout, decoder: Decoder, keys: Keys) -> DataFrame:
    """With `met`, and on a form with the strings, which are still in the file's coding."""
    columns = set(rows.columns)
    if not columns & {"position", "item_id"}:
        raise InputError(f"{path}: header: there is no column 'position' or 'item_id'. Name one in input.columns.")
    if not columns & {"answers", "response", "points"}:
        raise InputError(f"{path}: header: there is no column 'response' or 'points'. Name one in input.columns.")
    rows, fields = _with_cells(rows, layout, decoder, keys)
    same = [
        name
        for name in ("file", *TEST, "student_id", *ROOM, "form", "attempt", "coding", "reason", "detail")
        if name in rows.columns
    ]
    others = [name for name in rows.columns if name not in (*same, "line", "item", "is_untimed")]
    alone = F.expr(f"IF(reason IS NULL OR reason = {literal(reasons.VOIDED)}, 0, line)").alias("alone")
    gathered = rows.groupBy(*same, alone).agg(
        F.min("line").alias("line"),
        F.count("*").cast("int").alias("n_rows"),
        F.count_if("is_untimed").cast("int").alias("n_untimed"),
        F.sort_array(F.collect_list("item")).alias("items"),
        *(F.expr(_EVERY_CODE if name == "accommodations" else f"max({name})").alias(name) for name in others),
    )
    if "classroom_id" in same:
        gathered = _across_sittings(gathered, [name for name in same if name != "classroom_id"])
    gathered = _once_each(gathered, fields)
    if "position" in columns and {"session_id", "answered_at"} & columns:
        gathered = with_columns(gathered, {"items": _across_restarts("session_id" in columns)})
    # An export may give a skipped item 0 points. That can be told only where responses are on file.
    omits = "size(array_compact(items.response)) > 0 AND NOT coalesce(array_max(items.bare) > 0, false)"
    gathered = with_columns(gathered, {"omits": omits, "in_order": "items.place = sort_array(items.place)"})
    gathered = with_columns(gathered, {"met": _met(fields)})
    return _with_strings(gathered, fields, layout, decoder).drop("items", "omits", "in_order", "alone")


def _with_cells(
    rows: DataFrame, layout: ResponsesLayout, decoder: Decoder, keys: Keys
) -> tuple[DataFrame, Collection[str]]:
    """The rows with `item` in place of all that they say of it; and its fields. Items sort in the order of delivery."""
    columns, has_ids = set(rows.columns), "item_id" in rows.columns
    numbers = {form: place for place, form in enumerate((test, form) for test in keys for form in keys[test])}
    reader = CellReader(
        [_lookup(keys[test][form], form, has_ids) for test, form in numbers],
        layout,
        has_ids,
        has_responses=bool(columns & {"answers", "response"}),
        marks_are_points="answers" in columns and "points" not in columns,
    )
    given = {name: name if name in columns else NO_TEXT for name in GIVEN}
    given |= {"form_number": "coalesce(form_number, -1)", "position": "0"}
    given |= {"position": "coalesce(position, 0)"} if "position" in columns else {}
    for first in ("", "first_"):
        for name in sorted(columns & {f"{first}answers", f"{first}response"})[:1]:
            cell = f"upper(trim({name}))" if decoder.ignores_case else f"trim({name})"
            given |= {f"{first}response": f"coalesce({name}, '')", f"{first}mark": decoder.character(cell)}
    schema = ", ".join(f"{name} {kind}" for name, kind in CELL.items())
    read = F.pandas_udf(lambda *cells: reader.read(*cells), schema)  # type: ignore[call-overload]
    rows = join_forms(rows, keys, "form_number: int", lambda test, form: {"form_number": numbers[test, form]})
    rows = rows.withColumn("cell", read(*map(F.expr, given.values())))

    fields = {"turn": "coalesce(position, 2147483647)" if "position" in columns else "0"}
    fields |= {"due": f"coalesce(cell.answered_at, {_NEVER})"}
    read_here = ["place", "item_id", "mark", "response", "points", "bare", "is_met", "needs_met"]
    read_here += _FIRST if columns & {"first_answers", "first_response", "first_points"} else ()
    fields |= {name: f"cell.{name}" for name in (*read_here, *columns & {"answered_at"})}
    fields |= {name: name for name in ("visits", "session_id", "proctor_id", "wrong_to_right") if name in columns}
    if "seconds" in columns:
        fields["seconds"] = known_time(f"float({number('trim(seconds)', layout.decimal or ',')})", layout.time_unit)
    # A row that names no item and gives no answer stands for a student who was absent.
    is_empty = " AND ".join(
        [
            *(f"{name} IS NULL" for name in ("item_id", "position") if name in columns),
            *(is_in(f"trim(coalesce({given[name]}, ''))", NOTHING) for name in ("response", "points")),
        ]
    )
    named = f"concat({literal(chr(39))}, left(item_id, 40), {literal(chr(39))})" if has_ids else NO_TEXT
    is_sound = f"cell.reason IS NULL AND coalesce(reason = {literal(reasons.VOIDED)}, true)"
    settled = {
        "item": f"IF({is_sound}, {_struct(fields)}, NULL)",
        "reason": f"coalesce(reason, IF({is_empty}, NULL, cell.reason))",
        "detail": f"IF(reason IS NULL AND cell.reason IS NOT NULL, {named}, detail)",
        "is_untimed": "cell.is_untimed",
    }
    spent = (*GIVEN, *fields, "answers", "first_answers", "cell", "key", "key_form")
    return with_columns(rows, settled).drop(*spent), list(fields)


def _lookup(items: Sequence[Item], form: str, has_ids: bool) -> Lookup:
    """Where both the file and the key name their items, `position` is only the order in which the student met them."""
    in_bank, by_id = has_ids and may_be_bank(items), has_ids and any(item.item_id for item in items)
    rules: dict[Rule, Rule] = {}  # one copy of each is sent to the workers
    lookup = {}
    for place, item in enumerate(items, 1):
        name, rule = item.item_id or default_id(form, place), Rule.of(item, in_bank)
        lookup[name.lower() if by_id else place] = None if in_bank else place, name, rules.setdefault(rule, rule)
    return lookup


def _struct(fields: Mapping[str, str]) -> str:
    return f"struct({', '.join(f'{value} AS {name}' for name, value in fields.items())})"


def _across_sittings(parts: DataFrame, student: Sequence[str]) -> DataFrame:
    """A test that was paused and resumed in another room is one test, in the room that had most of it.

    The item that was open at a pause may be in both. Parts with more in common are two children's.
    """
    own = f"OVER (PARTITION BY {', '.join(student)}, alone ORDER BY size(items) DESC, items, classroom_id"
    whole = f"{own} ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)"
    parts = parts.selectExpr(
        "*",
        f"count(*) {whole} AS n_parts",
        f"flatten(collect_list(items) {whole}) AS all_items",
        f"int(sum(n_rows) {whole}) AS all_rows",
        f"row_number() {own}) AS part",
    )
    n_items = "size(array_distinct(all_items.item_id))"
    parts = with_columns(parts, {"resumed": f"n_parts > 1 AND size(all_items) - {n_items} < least(n_parts, {n_items})"})
    merged = {"items": "IF(resumed, sort_array(all_items), items)", "n_rows": "IF(resumed, all_rows, n_rows)"}
    return with_columns(parts.where("NOT resumed OR part = 1"), merged)


def _once_each(students: DataFrame, fields: Collection[str]) -> DataFrame:
    """An item that has several rows keeps its first place and its last answer. Only times can tell which that is."""
    has_answer = "(item.response IS NOT NULL OR (item.points IS NOT NULL AND NOT item.bare <=> 0))"
    own = "filter(array_distinct(items), item -> item.item_id = id)"
    by_time = f"sort_array(transform({own}, item -> struct({has_answer} AS has_answer, item.due, item)))"
    each = f"transform(array_distinct(items.item_id), id -> {by_time})"
    students = with_columns(students, {"each": f"IF(size(array_distinct(items.item_id)) < size(items), {each}, NULL)"})
    last, earliest = "element_at(own, -1).item", "coalesce(get(filter(own, one -> one.has_answer), 0), own[0]).item"
    differs = " OR ".join(f"NOT one.item.{name} <=> {last}.{name}" for name in ("response", "points"))
    is_unclear = f"one.has_answer AND ({differs}) AND (one.due = {last}.due OR {last}.due = {_NEVER})"
    merged = {name: f"{last}.{name}" for name in fields} | {"turn": "array_min(own.item.turn)"}
    if "first_mark" in fields:
        has_first = f"{earliest}.first_response IS NOT NULL OR {earliest}.first_points IS NOT NULL"
        has_first += " OR size(filter(own, one -> one.has_answer)) < 2"
        merged |= {name: f"IF({has_first}, {earliest}.{name}, {earliest}.{name[6:]})" for name in _FIRST}
    if "seconds" in fields:
        merged["seconds"] = known_time("float(aggregate(array_compact(own.item.seconds), 0D, (sum, one) -> sum + one))")
    if "visits" in fields:
        merged["visits"] = "greatest(array_max(own.item.visits), size(array_distinct(own.due)))"
    twice = f"reason IS NULL AND each IS NOT NULL AND exists(each, own -> exists(own, one -> {is_unclear}))"
    changes = {
        "items": f"IF(each IS NULL, items, transform(each, own -> {_struct(merged)}))",
        "reason": f"IF({twice}, {literal(reasons.TWO_ANSWERS)}, reason)",
    }
    return with_columns(students, changes).drop("each")


def _across_restarts(has_sessions: bool) -> str:
    """Where positions start again in each part of the test."""
    start = "array_min(filter(items, other -> other.session_id <=> item.session_id).due), item.session_id"
    keyed = f"transform(items, item -> struct({start if has_sessions else 'item.due'}, item))"
    return f"IF(size(array_distinct(items.turn)) < size(items), sort_array({keyed}).item, items)"


def _met(fields: Collection[str]) -> str:
    values = {name: f"item.{name}" if name in fields else "NULL" for name in MET.names}
    values["points"] = "IF(omits AND item.bare = 0, NULL, item.points)"
    if "proctor_id" in fields:
        same_proctor = "filter(items, other -> other.proctor_id = item.proctor_id)"
        time = f"coalesce(item.answered_at, array_min({same_proctor}.answered_at))"
        day = f"date_from_unix_date(int({time} / 86400))" if "answered_at" in fields else NO_TEXT
        own = f"IF(item.proctor_id IS NULL, NULL, concat_ws(' ', item.proctor_id, string({day})))"
        values["session_id"] = f"coalesce({values['session_id']}, {own})"
    typed = {name: f"CAST({value} AS {sql_type(MET.field(name).type)})" for name, value in values.items()}
    says_more = [
        "items[0].place IS NULL OR NOT in_order OR array_max(items.needs_met)",
        *(f"array_max(items.{name}) IS NOT NULL" for name in _BEYOND_STRINGS if name in fields),
    ]
    met = "IF(array_min(items.is_met), items, filter(items, item -> item.is_met))"
    is_stored = f"size(items) > 0 AND array_max(items.is_met) AND ({' OR '.join(says_more)})"
    return f"IF({is_stored}, transform({met}, item -> {_struct(typed)}), NULL)"


def _with_strings(students: DataFrame, fields: Collection[str], layout: ResponsesLayout, decoder: Decoder) -> DataFrame:
    by_place = "sort_array(transform(items, item -> struct(item.place, item))).item"
    on_form = case([("get(items, 0).place IS NULL", "NULL"), ("in_order", "items")], by_place)
    students = with_columns(students, {"placed": on_form})
    filler = "." if layout.coding.no_row == "blank" else "-"
    skipped = "item.place - coalesce(get(placed, number - 1).place, 0) - 1"
    is_whole = "size(placed) = element_at(placed, -1).place"

    def string(mark: str, is_plain: str, own: str) -> str:
        filled = f"concat(repeat({literal(decoder.mark_for(filler))}, {skipped}), {own})"
        return f"array_join(IF({is_plain}, placed.{mark}, transform(placed, (item, number) -> {filled})), '')"

    own = f"IF(omits AND item.bare = 0, {literal(decoder.mark_for('.'))}, item.mark)"
    joined = {"answers": string("mark", f"{is_whole} AND array_max(placed.bare) IS NULL", own)}
    if "first_mark" in fields:
        has_none = "coalesce(array_max(items.{0}response), string(array_max(items.{0}points))) IS NULL"
        is_absent = f"{has_none.format('first_')} AND NOT {has_none.format('')}"
        joined["first_answers"] = f"IF({is_absent}, NULL, {string('first_mark', is_whole, 'item.first_mark')})"
    if "seconds" in fields:
        padded = f"concat(array_repeat(float(NULL), {skipped}), array(item.seconds))"
        spread = f"flatten(transform(placed, (item, number) -> {padded}))"
        joined["seconds"] = f"IF(array_max(placed.seconds) IS NULL, NULL, IF({is_whole}, placed.seconds, {spread}))"
    if "wrong_to_right" in fields:
        counts = "array_compact(items.wrong_to_right)"
        total = f"aggregate({counts}, 0, (total, count) -> total + count)"
        # The same count on every row is the student's own total, repeated.
        is_repeated = f"array_min({counts}) = array_max({counts}) AND (array_min({counts}) > 1 OR size({counts}) >= 10)"
        joined["wrong_to_right"] = (
            f"IF(size({counts}) = 0 OR (size({counts}) = size(items) AND {is_repeated}), array_max({counts}), {total})"
        )
    return with_columns(students, joined | {"filler": f"IF(placed IS NULL, NULL, {literal(filler)})"}).drop("placed")
