"""Settle rows that claim the same student and test."""

from collections.abc import Iterable, Mapping

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoreaudit.ingest import reasons
from scoreaudit.ingest.rows.columns import TRAITS
from scoreaudit.ingest.sql import case, is_in, literal, matches, with_columns
from scoreaudit.spark.frames import json_rows
from scoreaudit.warehouse.tables.inputs import MET


def _gaps(values: Iterable[str]) -> str:
    """The hash skips nulls, so their places are hashed too."""
    return " + ".join(f"IF({value} IS NULL, {1 << place}, 0)" for place, value in enumerate(values))


_CONTENT = (
    *("school_id", "classroom_id", "student_id", "district_id", "teacher_id", "form", "answers", "first_answers"),
    *("wrong_to_right", "seconds", "scale_score", *TRAITS, "map_entries(other_covariates)"),
    *("met", f"transform(met, item -> {_gaps(f'item.{name}' for name in MET.names)})", "to_json(sessions)"),
)
_NULLS = _gaps(value for value in _CONTENT if not value.startswith("transform"))
# A bank's items as a string, by which sheets are compared.
_MARK = "IF(item.response IS NULL AND item.points IS NULL, '.', char(65 + pmod(hash(item.item_id, item.response), 26)))"
_MARKS = f"coalesce(answers, array_join(transform(met, item -> {_MARK}), ''))"
_POSITIONS = "filter(sequence(1, length(answers)), place -> substring(answers, place, 1) != '-')"
_SEEN = f"coalesce(CAST({_POSITIONS} AS ARRAY<STRING>), met.item_id)"
_ROW = ["file", "line", "subject"]
_ID = "year, grade, subject, student_id"
_STUDENT = f"{_ID}, school_id"
_PLACEHOLDER = "(?i)^(0{5,}|9{5,}|x{3,}|unknown|missing|tbd|temp|new)$"
MOST_UNDATED_SITTINGS = 2  # more differing sheets under one id in a room are other children's
MOST_TO_BROADCAST = 1_000_000
MOST_IN_ONE_TASK = 20_000  # for so few, planning a shuffle for each window takes longer than the work


def with_hashes(rows: DataFrame) -> DataFrame:
    """Adds `content`, and `identity` for the rows that can clash."""
    can_clash = f"reason IS NULL OR reason = {literal(reasons.VOIDED)}"
    unknown_times = "IF(seconds IS NULL, NULL, array_position(seconds, array_max(seconds)))"
    hashes = {
        "content": f"xxhash64({', '.join(_CONTENT)}, {_NULLS}, {unknown_times})",
        "identity": f"IF({can_clash}, xxhash64({_ID}), NULL)",
    }
    return with_columns(rows, hashes)


def clashes(rows: DataFrame) -> DataFrame:
    """The values of `identity` that occur more than once. Only this one narrow column is shuffled."""
    return rows.where("identity IS NOT NULL").groupBy("identity").count().where("count > 1").select("identity")


def verdicts(contested: DataFrame, ages: Mapping[str, int], retests: str) -> DataFrame:
    """The rows that give way, with `verdict` and `winner`, or take a `donor`'s score. ages: of files, oldest lowest."""
    files = json_rows(
        contested.sparkSession, [{"file": file, "age": age} for file, age in ages.items()], "file: string, age: int"
    )
    rows = contested.join(F.broadcast(files), "file").selectExpr(
        *_STUDENT.split(", "),
        *("classroom_id", "attempt", "file", "line", "age", "content", f"{_MARKS} AS answers", "scale_score"),
        *("reason IS NOT NULL AS voided", "n_rows", f"IF(reason IS NULL, {_SEEN}, NULL) AS seen"),
    )
    rows = _with_donors(_ranked(_in_latest_school(rows), retests))
    return rows.select(*_ROW, "verdict", "winner", "donor").where("verdict IS NOT NULL OR donor IS NOT NULL")


def with_verdicts(rows: DataFrame, decided: DataFrame) -> DataFrame:
    settled = {
        "reason": "coalesce(verdict, reason)",
        "detail": "coalesce(winner, detail)",
        "scale_score": "coalesce(donor.scale_score, scale_score)",
        "scored_by": "IF(donor IS NULL, NULL, struct(donor.file AS file, scale_score AS own_score))",
    }
    return with_hashes(with_columns(rows.join(decided, _ROW, "left"), settled).drop("verdict", "winner", "donor"))


def _in_latest_school(rows: DataFrame) -> DataFrame:
    """An id in two files and two schools is a child who was moved, if such ids mostly bring their sheets along."""
    in_file = f"OVER (PARTITION BY {_ID}, file)"
    rows = with_columns(rows, {"alone": f"min(school_id) {in_file} = max(school_id) {in_file}"})
    facts = "answers IS NOT NULL AS has_answers, age, alone, school_id, answers, scale_score"
    rows = with_columns(rows, {"latest": f"max(struct({facts})) OVER (PARTITION BY {_ID})"})
    elsewhere = "alone AND latest.alone AND age < latest.age AND school_id != latest.school_id"
    close = "levenshtein(answers, latest.answers) <= length(answers) / 5"
    alike = f"IF({elsewhere}, int(coalesce({close}, scale_score = latest.scale_score, false)), NULL)"
    two_files, sheet = "OVER (PARTITION BY year, grade, subject, age, latest.age)", "xxhash64(answers, scale_score)"
    # A score that everybody has tells nobody apart.
    is_telling = f"count({alike}) {two_files} < 3 OR min({sheet}) {two_files} != max({sheet}) {two_files}"
    moved = f"{elsewhere} AND avg({alike}) {two_files} > 0.5 AND ({is_telling})"
    return with_columns(rows, {"school_id": f"IF({moved}, latest.school_id, school_id)"})


def _ranked(rows: DataFrame, retests: str) -> DataFrame:
    """A file that has no answers for a student competes with none that has: its row `is_donor`."""
    answered = f"bool_or(answers IS NOT NULL AND NOT voided) OVER (PARTITION BY {_STUDENT}{{}})"
    rows = with_columns(rows, {"is_donor": f"NOT voided AND {answered.format('')} AND NOT {answered.format(', file')}"})
    rivals = f"{_STUDENT}, is_donor"
    newest = "max(struct(age, file, seen)) OVER (PARTITION BY {}, attempt)"
    # A file that has the id in several rooms of a school has several children, and each is superseded only in its room.
    rooms = f"OVER (PARTITION BY {rivals}, file)"
    one_child = f"min(classroom_id) {rooms} = max(classroom_id) {rooms}"
    winner = f"IF({one_child}, {newest.format(rivals)}, {newest.format(rivals + ', classroom_id')})"
    sheets = f"size(collect_set(IF(voided, NULL, answers)) OVER (PARTITION BY {rivals}{{}}))"
    is_shared = (
        f"{sheets.format(', file, classroom_id, attempt')} > {MOST_UNDATED_SITTINGS} "
        f"OR ({matches('student_id', _PLACEHOLDER)} AND {sheets.format(', classroom_id, attempt')} > 1)"
    )
    rows = with_columns(rows, {"newest": winner, "is_shared": is_shared})
    rows = with_columns(rows, {"out": "voided OR is_shared OR newest.age > age"})
    took_part, n_marked = "answers IS NOT NULL OR scale_score IS NOT NULL", "length(translate(answers, '.-', ''))"
    attempt = f"attempt {'ASC' if retests == 'first' else 'DESC'} NULLS LAST"
    by_content = "xxhash64(answers), content, line"  # `content` alone would follow the ids
    order = f"ORDER BY ({took_part}) DESC, {attempt}, age DESC, {n_marked} DESC, scale_score DESC, {by_content}"
    in_room = f"PARTITION BY {rivals}, out, classroom_id"
    rows = with_columns(
        rows,
        {
            "copy": f"row_number() OVER ({in_room}, attempt, content ORDER BY age DESC, line)",
            "place": f"row_number() OVER ({in_room} {order})",
            "other_attempt": f"attempt != first(attempt) OVER (PARTITION BY {rivals}, out {order})",
        },
    )
    is_mostly_lost = "3 * size(array_intersect(seen, newest.seen)) < 2 * size(seen)"
    verdict = case(
        [
            ("voided", "NULL"),
            (f"is_shared AND (newest.age = age OR {matches('student_id', _PLACEHOLDER)})", literal(reasons.SHARED_ID)),
            (f"out AND n_rows > 1 AND newest.seen IS NOT NULL AND {is_mostly_lost}", literal(reasons.SPLIT)),
            ("out", literal(reasons.SUPERSEDED)),
            ("copy > 1", literal(reasons.SENT_TWICE)),
            ("place > 1 OR other_attempt", literal(reasons.RETEST)),
        ]
    )
    return with_columns(rows, {"verdict": verdict})


def _with_donors(rows: DataFrame) -> DataFrame:
    """The newest score that came alone goes to the answers, unless those came later and with a score."""
    student, stands = f"OVER (PARTITION BY {_STUDENT})", "NOT is_donor AND NOT voided AND verdict IS NULL"
    offer = (
        "IF(is_donor AND scale_score IS NOT NULL, struct(age, scale_score, file, line, attempt, classroom_id), NULL)"
    )
    rows = with_columns(
        rows,
        {
            "offers": f"collect_list({offer}) {student}",
            "n_children": f"count_if({stands}) {student}",
            "answers_from": f"max(IF(is_donor, NULL, struct(age, file))) {student}",
        },
    )
    fits = (
        "(offer.age > age OR scale_score IS NULL) AND coalesce(offer.attempt = attempt, true) "
        "AND (n_children = 1 OR offer.classroom_id = classroom_id)"
    )
    rows = with_columns(rows, {"donor": f"IF({stands}, array_max(filter(offers, offer -> {fits})), NULL)"})
    is_taken = f"array_contains(collect_list(concat(donor.line, ' ', donor.file)) {student}, concat(line, ' ', file))"
    of_donor = f"IF({is_taken}, {literal(reasons.SCORE_JOINED)}, {literal(reasons.SUPERSEDED)})"
    rows = with_columns(rows, {"verdict": f"IF(is_donor, {of_donor}, verdict)"})
    winner = "concat('by ', IF(is_donor AND newest.age = age, answers_from.file, newest.file))"
    return with_columns(
        rows, {"winner": f"IF({is_in('verdict', [reasons.SUPERSEDED, reasons.SPLIT])}, {winner}, NULL)"}
    )
