"""Apply the keys to rows: find each row's form, finish decoding its marks, and check that they fit."""

from collections import Counter
from collections.abc import Callable, Mapping
from itertools import groupby
from string import ascii_uppercase as LETTERS
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoreaudit.ingest import limits, reasons
from scoreaudit.ingest.keys import Forms, Item, Keys, is_right_or_wrong
from scoreaudit.ingest.rows.coding import RIGHT, UNKNOWN, decoded
from scoreaudit.ingest.sql import case, is_in, literal, matches, new_stage, with_columns
from scoreaudit.spark.frames import json_rows
from scoreaudit.warehouse.schema import NO_GRADE, TEST, TestId
from scoreaudit.warehouse.tables.inputs import RESPONSES

USUAL_OPTIONS = 5  # where the key does not say, a later letter is taken for a code that was not declared
COMPILED_PATTERNS = 20  # Spark compiles a pattern once only if it is a constant
AS_READ = ("form", "answers", "first_answers", "seconds")
HOW_TO_READ = ("coding", "filler", "gap")
_POINTS = "#"


def join_forms(
    rows: DataFrame, keys: Keys, schema: str, values: Callable[[TestId, str], Mapping[str, Any]]
) -> DataFrame:
    """The rows with `key_form`, null if they have no key, and with the given values of that form."""
    forms = [
        {f"key_{name}": value for name, value in zip(TEST, test, strict=True)}
        | {"key_form": form, "only_form": len(own) == 1, **values(test, form)}
        for test, own in keys.items()
        for form in own
    ]
    names = f"key_year: int, key_grade: int, key_subject: string, key_form: string, only_form: boolean, {schema}"
    same_test = " AND ".join(f"{name} = key_{name}" for name in TEST)
    same_form = "form = key_form OR (only_form AND '' IN (form, key_form)) OR upper(form) = upper(key_form)"
    joined = rows.join(
        F.broadcast(json_rows(rows.sparkSession, forms, names)), F.expr(f"{same_test} AND ({same_form})"), "left"
    )
    return joined.drop("key_year", "key_grade", "key_subject", "only_form")


def apply_keys(rows: DataFrame, keys: Keys, may_mark_right: bool) -> DataFrame:
    """From standard rows as read, to the columns of `responses` with `reason` and `detail`.

    may_mark_right: whether any row's coding has a mark such as `+`. If none has, the slow step for it is left out.
    """
    patterns = {
        (test, form): _pattern(items[: limits.ITEMS_PER_FORM], forms)
        for test, forms in keys.items()
        for form, items in forms.items()
    }
    compiled = [pattern for pattern, _ in Counter(patterns.values()).most_common(COMPILED_PATTERNS)]

    def about(test: TestId, form: str) -> dict[str, Any]:
        items, pattern = keys[test][form][: limits.ITEMS_PER_FORM], patterns[test, form]
        return {
            "key_length": len(keys[test][form]),
            "n_parts": max(item.part or 1 for item in items),
            "worths": "".join(str(min(item.max_points or 1, 9)) for item in items),
            "misfit": pattern,
            "misfit_number": compiled.index(pattern) if pattern in compiled else -1,
            "rules": "".join(_rule(item) for item in items),
            "has_points": any(item.status == "constructed" for item in items),
        }

    strings = ("answers", "first_answers")
    schema = "key_length: int, misfit: string, misfit_number: int, rules: string, has_points: boolean"
    schema += ", n_parts: int, worths: string"
    rows = join_forms(
        with_columns(new_stage(rows), {f"_{name}": decoded(name) for name in strings}), keys, schema, about
    )
    rows = with_columns(rows, {f"_{name}": _with_gap(f"_{name}") for name in strings})
    if may_mark_right or any(
        item.status == "constructed" for forms in keys.values() for items in forms.values() for item in items
    ):
        rows = with_columns(rows, {f"_{name}": _by_item(name) for name in strings})
    fitted = {f"_{name}": _fitted(f"_{name}") for name in strings}
    rows = with_columns(rows, fitted | {"_form": "coalesce(key_form, '')", "_seconds": _fitted_seconds()})

    def misfits(name: str) -> str:
        known = ((f"misfit_number = {number}", matches(name, pattern)) for number, pattern in enumerate(compiled))
        return case(known, f"rlike({name}, misfit)")

    later_sessions = "slice(sessions.session_id, n_parts + 1, size(sessions))"
    problems = [
        ("reason IS NOT NULL OR (answers IS NULL AND met IS NULL)", "reason"),
        ("key_form IS NULL", literal(reasons.NO_KEY)),
        ("answers IS NULL", "reason"),
        ("length(_answers) != key_length", literal(reasons.LENGTH)),
        (misfits("_answers"), literal(reasons.MARK)),
        (f"length(_first_answers) != key_length OR {misfits('_first_answers')}", literal(reasons.FIRST_ANSWERS)),
        ("size(_seconds) != key_length AND _seconds IS NOT NULL", literal(reasons.SECONDS)),
        (f"sessions IS NOT NULL AND array_max({later_sessions}) IS NOT NULL", literal(reasons.PARTS)),
    ]
    rows = with_columns(rows, {"reason": case(problems), "_first_answers": "IF(answers IS NULL, NULL, _first_answers)"})
    grade = f"IF(grade = {NO_GRADE}, '', concat(' grade ', grade))"
    test = f"concat(year, {grade}, ' ', subject, IF(form = '', '', concat(', form ', left(form, 20))))"
    stray = f"regexp_extract(_answers, {literal(f'[^A-E.*{UNKNOWN}-]')}, 0)"
    details = {
        reasons.NO_KEY: f"concat('for ', {test})",
        reasons.LENGTH: f"concat(length(_answers), ' marks where the key of ', {test}, ' has ', key_length)",
        reasons.MARK: f"concat('in ', {test}, IF({stray} = '', '', concat(', such as ', {stray})))",
        reasons.SECONDS: f"concat(size(_seconds), ' times where the key of ', {test}, ' has ', key_length)",
    }
    detail = case(
        [("reason IS NULL", "NULL"), *((f"reason = {literal(r)}", text) for r, text in details.items())], "detail"
    )
    unchanged = " AND ".join(
        [*(f"{name} IS NULL" for name in HOW_TO_READ), *(f"{name} <=> _{name}" for name in AS_READ)]
    )
    differences = [f"IF({name} <=> _{name}, NULL, {name}) AS {name}" for name in AS_READ]
    special = {name: f"_{name}" for name in AS_READ} | {
        "as_read": f"IF({unchanged}, NULL, struct({', '.join([*differences, *HOW_TO_READ])}))"
    }
    stored = [f"{special.get(name, name)} AS {name}" for name in RESPONSES.names]
    return rows.selectExpr(*stored, "reason", f"{detail} AS detail", "was_used", "unmatched", "n_untimed")


def as_read(stored: DataFrame) -> DataFrame:
    """Stored rows as they were before `apply_keys`, so that they can be judged again."""
    revocable = is_in("reason", reasons.REVOCABLE)
    restored = {name: f"coalesce(as_read.{name}, {name})" for name in AS_READ}
    restored |= {name: f"as_read.{name}" for name in HOW_TO_READ}
    restored |= {name: f"IF({revocable}, NULL, {name})" for name in ("reason", "detail")}
    restored["scale_score"] = "IF(scored_by IS NULL, scale_score, scored_by.own_score)"
    restored["scored_by"] = "IF(false, scored_by, NULL)"
    return with_columns(stored, restored | {"unmatched": "false", "n_untimed": "int(NULL)"}).drop("as_read", "run_id")


def _pattern(items: list[Item], forms: Forms) -> str:
    """A regular expression that finds something in a string of this length only if a mark does not fit its item."""
    letters = {letter for own in forms.values() for item in own for letter in item.key if letter in LETTERS}
    most = max(USUAL_OPTIONS, LETTERS.index(max(letters, default="A")) + 1)
    right_or_wrong = is_right_or_wrong(forms)
    allowed = [
        "0-9"
        if item.status == "constructed"
        else "01"
        if right_or_wrong
        else f"A-{LETTERS[(item.options or most) - 1]}"
        for item in items
    ]
    if len(set(allowed)) == 1:
        return f"^[{allowed[0]}.*-]*+(?s:.)"
    return "^(?!" + "".join(f"[{marks}.*-]{{{len(list(run))}}}" for marks, run in groupby(allowed)) + ")"


def _rule(item: Item) -> str:
    """What `+` stands for; for a constructed item, the letter that earns the point (in lower case), or _POINTS."""
    return item.key.lower() or _POINTS if item.status == "constructed" else item.key[:1] or "-"


def _by_item(name: str) -> str:
    raw = f"substring({_with_gap(name)}, place + 1, 1)"
    rule = "substring(rules, place + 1, 1)"
    mark = case(
        [
            (
                f"{rule} < 'a' AND {rule} != {literal(_POINTS)}",
                f"IF(mark = '{RIGHT}' AND coding IS NOT NULL, {rule}, mark)",
            ),
            (f"mark = '{RIGHT}' OR mark = upper({rule})", "substring(worths, place + 1, 1)"),
            ("mark NOT BETWEEN 'A' AND 'Z'", f"IF({raw} = '0' AND {rule} = {literal(_POINTS)}, '0', mark)"),
            (f"{rule} != {literal(_POINTS)}", "'0'"),
            (f"{raw} BETWEEN '0' AND '9'", raw),  # points, although the same digits stand for options elsewhere
        ],
        "mark",
    )
    each = f"array_join(transform(split(_{name}, ''), (mark, place) -> {mark}), '')"
    return f"IF(has_points OR (contains(_{name}, '{RIGHT}') AND key_form IS NOT NULL), {each}, _{name})"


def _with_gap(marks: str) -> str:
    lacks_them = f"gap IS NOT NULL AND length({marks}) = key_length - gap[1]"
    return f"IF({lacks_them}, overlay({marks}, repeat('-', gap[1]), gap[0], 0), {marks})"


def _fitted(marks: str) -> str:
    return case(
        [
            ("filler IS NULL", marks),
            (f"length({marks}) < key_length AND filler != ''", f"rpad({marks}, key_length, filler)"),
            (
                f"length({marks}) > key_length AND ltrim('.-', substring({marks}, key_length + 1)) = ''",
                f"left({marks}, key_length)",
            ),
        ],
        marks,
    )


def _fitted_seconds() -> str:
    padding = "array_repeat(CAST(NULL AS FLOAT), key_length - size(seconds))"
    return case(
        [
            ("seconds IS NULL OR answers IS NULL", "NULL"),
            ("size(seconds) < key_length AND filler != ''", f"concat(seconds, {padding})"),
            (
                "size(seconds) > key_length AND array_max(slice(seconds, key_length + 1, size(seconds))) IS NULL",
                "slice(seconds, 1, key_length)",
            ),
        ],
        "seconds",
    )
