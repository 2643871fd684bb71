"""What a changed file no longer holds. A correction may drop a few students; any other loss has to be asked for."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from pyspark.sql import Row
from pyspark.sql import functions as F

from scoreaudit.errors import InputError
from scoreaudit.ingest import ledger, reasons
from scoreaudit.ingest.files import Files
from scoreaudit.ingest.plan import Plan, has_rejected
from scoreaudit.ingest.sql import HAS_ANSWERS, literal
from scoreaudit.warehouse.schema import TEST, TestId
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables.inputs import REJECTED_ROWS, RESPONSES

FEWEST_IN_A_GRADE = 5  # a correction may well drop all of fewer students in one school and test


def count_dropped(warehouse: Warehouse, files: Files, plan: Plan, accepted: Collection[str], most: float) -> int:
    """Stored rows that tonight's files replace with nothing. most: the share of a file's that may go unasked."""
    schools = defaultdict(list)
    for school in _losses(warehouse, plan):
        schools[school.file].append(school)
    for path in sorted(schools.keys() - set(accepted)):
        if loss := _too_great(schools[path], most) or _cut_in_a_line(files, path, schools[path]):
            raise InputError(
                f"{path}: this replaces a file of the same name, and {loss}. If it was cut short, deliver it again. If "
                f"it adds to the earlier file, give it another name. If those rows should go, add --accept {path}"
            )
    return sum(school.lost for own in schools.values() for school in own)


def _losses(warehouse: Warehouse, plan: Plan) -> list[Row]:
    """By replaced file, test and school: its `students`, and those `lost`, or left without their answers."""
    still_held = {entry.fingerprint for entry in plan.after.files.values()}
    entries = plan.before.oldest_first(ledger.RESPONSES) if plan.before else []
    replaced = [entry.file for entry in entries if entry.fingerprint not in still_held]
    if not replaced or plan.before is None or plan.rows is None:
        return []
    columns = [*TEST, "student_id", "file", "school_id", f"{HAS_ANSWERS} AS had_answers"]
    stored = warehouse.read(RESPONSES, [test for test in plan.scope if test]).selectExpr(*columns)
    if has_rejected(plan.before):
        sound = warehouse.read(REJECTED_ROWS).where(F.col("reason").isin(reasons.NO_KEY, reasons.SCORE_JOINED))
        stored = stored.union(sound.selectExpr(*columns))
    tonight = (
        plan.rows.where(F.col("file").isin(*plan.fresh))
        .groupBy(*TEST, "student_id")
        .agg(F.expr(f"bool_or({HAS_ANSWERS} OR reason <=> {literal(reasons.VOIDED)})").alias("has_answers"))
    )
    is_lost = F.expr("has_answers IS NULL OR (had_answers AND NOT has_answers)")
    return (
        stored.where(F.col("file").isin(replaced))
        .join(tonight, [*TEST, "student_id"], "left")
        .groupBy("file", *TEST, "school_id")
        .agg(F.count("*").alias("students"), F.count_if(is_lost).alias("lost"))
        .collect()
    )


def _too_great(schools: Sequence[Row], most: float) -> str | None:
    students: Counter[str] = Counter()
    kept: Counter[str] = Counter()
    for row in sorted(schools):
        test = f"all of {TestId(row.year, row.grade, row.subject)}"
        in_school = [f"{test} in school {row.school_id}"] if row.students >= FEWEST_IN_A_GRADE else []
        for part in (test, f"all of school {row.school_id}", *in_school):
            students[part] += row.students
            kept[part] += row.students - row.lost
    n_students, n_lost = sum(row.students for row in schools), sum(row.lost for row in schools)
    loss = f"{n_lost:,} of that file's {n_students:,} students would lose their answers or scores"
    if gone := [part for part, _ in students.most_common() if not kept[part]]:
        return f"{loss}, among them {gone[0]}"
    return f"{loss}, above the {100 * most:g}% that input.max_dropped allows" if n_lost > most * n_students else None


def _cut_in_a_line(files: Files, path: str, schools: Sequence[Row]) -> str | None:
    n_lost = sum(row.lost for row in schools)
    return f"it lacks {n_lost:,} students and stops within a line" if n_lost and files.stops_in_a_line(path) else None
