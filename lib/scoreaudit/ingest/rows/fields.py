"""From a record's cells to typed fields. Each expression tries the usual spelling before any regular expression."""

import re
from collections.abc import Collection, Mapping

from pyspark.sql import DataFrame

from scoreaudit.ingest import limits, reasons
from scoreaudit.ingest.formats.readers import Batch
from scoreaudit.ingest.rows.columns import PER_ITEM, PER_PART, STRINGS, TRAITS, Binding
from scoreaudit.ingest.rows.dates import attempt_number, is_ambiguous_date
from scoreaudit.ingest.sql import (
    NO_TEXT,
    between,
    case,
    extract,
    is_in,
    literal,
    matches,
    new_stage,
    with_columns,
    without_point_zero,
)
from scoreaudit.settings.inputs import Layout, ResponsesLayout
from scoreaudit.warehouse.schema import NO_GRADE

BETWEEN_ITEMS = "\x1f"  # joins the cells of a field that has a column per item
NOTHING = (
    *("", "NA", "N/A", "n/a", "<NA>", "NULL", "Null", "null", "(null)", "NaN", "nan", "None", "\\N"),
    *("#N/A", "#NULL!", "#REF!", "#VALUE!", "#NAME?"),
)
NO_SCORE = (
    *(text.upper() for text in NOTHING),
    *(
        "INV",
        "INVALID",
        "DNA",
        "DNT",
        "ABS",
        "ABSENT",
        "EXEMPT",
        "VOID",
        "NS",
        "NT",
        ".",
        "-",
        "--",
        "---",
        "*",
        "\u2013",
        "\u2014",
    ),
)
YES, NO = ("1", "Y", "YES", "T", "TRUE", "X", "VOID", "VOIDED"), ("0", "N", "NO", "F", "FALSE")
IDS = ("student_id", "school_id", "classroom_id", "district_id", "teacher_id", "session_id", "proctor_id")
_WHY_UNREADABLE = f"substring(flaw, {len(reasons.UNREADABLE) + 1})"
_THOUSANDS = "-?[1-9][0-9]{0,2}(,[0-9]{3})+"
_YEAR_FROM_GRADE = re.compile(r"\s*grade\s*\+\s*(\d{4})\s*")


def read_fields(batch: Batch, layout: Layout) -> DataFrame:
    """One row per record and subject: `file`, `line`, the fields that the batch has, and `reason` and `detail`."""
    rows = _texts(batch, layout)
    present = [name for name in rows.columns if name not in ("file", "line", "flaw")]
    parsers = _parsers(layout) | {name: _code(name) for name in present if name.startswith("covariate_")}
    typed = {f"_{name}": parser for name, parser in parsers.items() if name in present}
    rows = new_stage(with_columns(new_stage(rows), typed))
    if offset := _YEAR_FROM_GRADE.fullmatch(layout.constants.get("year", "")):
        rows = with_columns(rows, {"_year": f"_grade + {offset[1]}" if "grade" in present else "CAST(NULL AS INT)"})
    elif "year" in present:
        rows = with_columns(rows, {"_year": _year("_year")})
    problems = _problems(present, layout, year_given=not offset)
    rows = with_columns(rows, {"reason": case((condition, literal(reason)) for condition, reason, _ in problems)})
    # With a cell too many or too few, any field may hold a column that must not be stored, such as a name.
    values = [f"IF(flaw IS NULL, {f'_{name}' if name in parsers else name}, NULL) AS {name}" for name in present]
    detail = case((f"reason = {literal(reason)}", detail) for _, reason, detail in problems if detail)
    return rows.selectExpr("file", "line", *values, "reason", f"{detail} AS detail")


def _texts(batch: Batch, layout: Layout) -> DataFrame:
    names = sorted({name for binding in batch.bindings for name in (*binding.columns, *binding.constants)})
    translations = {str(name): codes for name, codes in layout.values.items()}
    per_subject = [
        {name: _text(binding, name, translations.get(name, {})) for name in names} for binding in batch.bindings
    ]
    if len(per_subject) == 1:
        fields = [f"{text} AS {name}" for name, text in per_subject[0].items()]
    else:
        structs = [", ".join(f"{text} AS {name}" for name, text in texts.items()) for texts in per_subject]
        fields = [f"inline(array({', '.join(f'struct({struct})' for struct in structs)}))"]
    return batch.records.selectExpr("file", "line", "flaw", *fields)


def _text(binding: Binding, name: str, codes: Mapping[str, str]) -> str:
    if name not in binding.columns:
        return literal(binding.constants[name].strip()) if name in binding.constants else NO_TEXT
    cells = [f"coalesce(c{place}, '')" for place in binding.columns[name]]
    if name in PER_ITEM:  # spaces may be marks
        return f"concat_ws({literal(BETWEEN_ITEMS)}, {', '.join(cells)})" if len(cells) > 1 else cells[0]
    trimmed = [f"trim(replace(replace({cell}, {literal(chr(0xA0))}, ' '), '\\t', ' '))" for cell in cells]
    parts = ", ".join(f"coalesce({_code(cell)}, '')" for cell in trimmed)
    together = f"concat_ws(';', {', '.join(map(_code, trimmed))})" if name == "accommodations" else None
    text = trimmed[0] if len(cells) == 1 else together or f"concat_ws('/', {parts})"
    if not codes:
        return text
    pairs = {code.strip().lower(): meaning for code, meaning in codes.items()}
    lookup = ", ".join(f"{literal(code)}, {literal(meaning)}" for code, meaning in pairs.items())
    return f"coalesce(try_element_at(map({lookup}), lower({text})), {text})"


def _code(text: str) -> str:
    """An id or a category, or null. SAS and Stata write a full stop for none."""
    return f"IF({is_in(text, (*NOTHING, '.'))}, NULL, {without_point_zero(text)})"


def _codes(text: str) -> str:
    return f"transform(split({text}, {literal(BETWEEN_ITEMS)}), cell -> {_code('trim(cell)')})"


def _parsers(layout: Layout) -> dict[str, str]:
    return {
        "year": _year_digits(),
        "grade": _grade(),
        "subject": f"IF(length(subject) > {limits.SUBJECT_LENGTH}, NULL, lower({_code('subject')}))",
        **{name: _code(name) for name in (*IDS, *TRAITS, "item_id")},
        "form": f"coalesce({_code('form')}, '')",
        "scale_score": f"IF({_no_score(layout)}, NULL, {number('scale_score', layout.decimal)})",
        "weight": number("weight", layout.decimal or ","),
        "wrong_to_right": _whole("wrong_to_right"),
        "position": _whole("position"),
        "visits": f"IF({_whole('visits')} < 32768, {_whole('visits')}, NULL)",
        **{name: _codes(name) for name in PER_PART},
        "attempt": attempt_number(layout.date_order),
        "voided": case(
            [(is_in("upper(voided)", YES), "true"), (is_in("upper(voided)", NO + NOTHING), "false")], "NULL"
        ),
    }


def _problems(present: Collection[str], layout: Layout, year_given: bool) -> list[tuple[str, str, str | None]]:
    """The condition, reason and detail of each fault that a row can have on its own. The first that holds counts."""
    ids = [name for name in (*IDS, "subject", "form") if name in present]
    rounded = " OR ".join(_is_rounded(name) for name in ids if name in IDS)
    no_score = f"_scale_score IS NULL AND NOT {_no_score(layout)}"
    checks = [
        ("", f"flaw = {literal(reasons.OPEN_QUOTE)}", reasons.OPEN_QUOTE, None),
        ("", f"flaw = {literal(reasons.SENT_AGAIN)}", reasons.SENT_AGAIN, None),
        ("", f"startswith(flaw, {literal(reasons.UNREADABLE)})", reasons.UNREADABLE, _WHY_UNREADABLE),
        ("", "flaw IS NOT NULL", reasons.CELLS, "flaw"),
        (
            "",
            " OR ".join(f"contains({name}, {literal(chr(0xFFFD))})" for name in ids) or "false",
            reasons.ENCODING,
            None,
        ),
        ("year" if year_given else "-", "_year IS NULL", reasons.YEAR, _shown("year")),
        ("grade", "_grade IS NULL", reasons.GRADE, _shown("grade")),
        ("subject", "_subject IS NULL", reasons.SUBJECT, None),
        ("student_id", "_student_id IS NULL", reasons.NO_STUDENT, None),
        ("", rounded or "false", reasons.ROUNDED_ID, None),
        *((name, _is_rounded(name), reasons.ROUNDED_ANSWERS, None) for name in STRINGS),
        ("voided", "_voided IS NULL", reasons.VOID_FLAG, _shown("voided")),
        ("voided", "_voided", reasons.VOIDED, None),
        (
            "scale_score",
            f"{no_score} AND {matches('scale_score', f'^{_THOUSANDS}$')}",
            reasons.AMBIGUOUS_SCORE,
            _shown("scale_score"),
        ),
        ("scale_score", no_score, reasons.SCORE, _shown("scale_score")),
        ("wrong_to_right", f"_wrong_to_right IS NULL AND NOT {is_in('wrong_to_right', NOTHING)}", reasons.COUNT, None),
        ("attempt", f"_attempt IS NULL AND {is_ambiguous_date(layout.date_order)}", reasons.AMBIGUOUS_DATE, None),
        ("attempt", f"_attempt IS NULL AND NOT {is_in('attempt', NOTHING)}", reasons.ATTEMPT, None),
    ]
    return [(condition, reason, detail) for needs, condition, reason, detail in checks if not needs or needs in present]


def _is_rounded(name: str) -> str:
    """In scientific notation, as Excel, R, Python or Java write it."""
    scientific = "^ *[0-9]([.,][0-9]+[Ee][+]?|[Ee][+])[0-9]{1,3} *$"
    has_point = " OR ".join(f"contains({name}, '{sign}')" for sign in ".,+")
    return f"({name} < 'A' AND ({has_point}) AND {matches(name, scientific)})"


def _shown(name: str) -> str:
    """The value, for a message, unless it could be an id or an answer string from a column that was mistaken."""
    harmless = f"length({name}) <= 9 AND NOT {matches(name, '[0-9]{5}|[A-J.*-]{6}')}"
    return f"IF({harmless}, concat({literal(chr(39))}, {name}, {literal(chr(39))}), NULL)"


def _whole(name: str) -> str:
    spelt = extract(name, "^([0-9]{1,6})([.,]0*)?$")
    return f"try_cast(IF(octet_length({name}) <= 2 AND {between(name, '0', '99')}, {name}, {spelt}) AS INT)"


def _year_digits() -> str:
    """The year without prefix or punctuation, as a number: 2024, 24, 2324, 202324 or 20232024."""
    extras = literal("(?i)^(?:SY|FY|AY|spring)|[ _/'\u2013-]|[.,]0*$")
    spelt = extract(f"regexp_replace(year, {extras}, '')", "^((?:[0-9]{2}){1,4})$")
    return f"try_cast(IF(octet_length(year) = 4 AND {between('year', '1950', '2099')}, year, {spelt}) AS INT)"


def _year(digits: str) -> str:
    two_years = f"pmod({digits} - {digits} DIV 100, 100) = 1 AND ({digits} < 1e4 OR {digits} DIV 10000 IN (19, 20))"
    return case(
        [
            (f"{digits} >= 1950 AND {digits} < 2100", digits),
            (f"{digits} % 10000 = {digits} DIV 10000 + 1 AND {digits} DIV 1000000 IN (19, 20)", f"{digits} % 10000"),
            (f"{digits} < 100 OR {two_years}", f"pmod({digits} - 60, 100) + 1960"),
        ],
        "NULL",
    )


def _grade() -> str:
    spelt = extract("grade", r"(?i)^(?:grade|gr[.]?|g)?[ _-]*0*(1[0-6]|[0-9])(?:[.,]0+|st|nd|rd|th)?(?: grade)?$")
    named = [
        (f"octet_length(grade) = 1 AND {between('grade', '0', '9')}", "grade"),
        (is_in("upper(grade)", ["K", "KG", "KN", "0K", "KINDERGARTEN", "GRADE K"]), "'0'"),
        (is_in("upper(grade)", ["PK", "PRE-K", "PREK", "-1"]), "'-1'"),
        (f"grade = '{NO_GRADE}'", "grade"),
    ]
    return f"int({case(named, spelt)})"


def _no_score(layout: Layout) -> str:
    declared = [code.strip().upper() for code in layout.no_score] if isinstance(layout, ResponsesLayout) else []
    codes = sorted({*NO_SCORE, *declared})
    listed = is_in("upper(coalesce(scale_score, ''))", codes)
    return listed if declared else f"(NOT coalesce({between('scale_score', '0', '99999')}, false) AND {listed})"


def number(name: str, decimal: str | None) -> str:
    """A finite number, or null. Unless `decimal` is given, `1,234` could be two numbers, and is neither."""
    point_groups = matches(name, "^-?[1-9][0-9]{0,2}([.][0-9]{3})+" + ("(,[0-9]+)?$" if decimal == "," else ",[0-9]+$"))
    comma_groups = matches(name, f"^{_THOUSANDS}" + ("([.][0-9]+)?$" if decimal == "." else "[.][0-9]+$"))
    ambiguous = {None: matches(name, f"^{_THOUSANDS}$"), ".": "true", ",": "false"}[decimal]
    space_groups = f"contains({name}, ' ') AND " + matches(name, "^-?[0-9]{1,3}( [0-9]{3})+([.,][0-9]+)?$")
    written = case(
        [
            (space_groups, f"replace(replace({name}, ' '), ',', '.')"),
            (
                f"NOT contains({name}, '{'.' if decimal == ',' else ','}')",
                f"replace({name}, ',', '.')" if decimal == "," else name,
            ),
            (point_groups, f"replace(replace({name}, '.'), ',', '.')"),
            (comma_groups, f"replace({name}, ',')"),
            (f"NOT {ambiguous}", f"replace({name}, ',', '.')"),
        ]
    )
    # Java would also take NaN, Infinity and 5d.
    huge = matches(name, "[eE][+]?[0-9]{3}|[0-9]{99}")
    may_be_huge = f"contains({name}, 'e') OR contains({name}, 'E') OR octet_length({name}) > 98"
    in_range = f"NOT ({may_be_huge}) OR NOT {huge}"
    return f"IF({between(f'right({name}, 1)', '.', '9')} AND ({in_range}), try_cast({written} AS DOUBLE), NULL)"


def known_time(time: str, unit: str = "seconds") -> str:
    seconds = f"float({time} / 1000)" if unit == "milliseconds" else time
    return f"IF({time} > 0 AND {time} < 1e9, {seconds}, NULL)"
