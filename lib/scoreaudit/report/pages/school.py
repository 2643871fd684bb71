"""A school's page, and the list of schools."""

from collections import Counter
from collections.abc import Callable

from scoreaudit.report.contents import Contents
from scoreaudit.report.names import name_of_test
from scoreaudit.report.sensitivity import low_tests
from scoreaudit.report.sentences import NotAnalysed, Result, gain_words, group_result, not_analysed, participation_words
from scoreaudit.report.site import Site
from scoreaudit.report.source import RoomId, Row, grouped
from scoreaudit.report.words import count
from scoreaudit.warehouse.schema import TEST


def school_ids(contents: Contents) -> list[str]:
    return sorted(contents.tables["classroom_findings"].school_id.unique())


def school_page(site: Site, school_id: str) -> str:
    contents = site.contents
    rooms, teachers = (
        contents.rows(table, school_id=school_id) for table in ("classroom_findings", "teacher_findings")
    )
    missing = "no finding over all its rooms is in this report"
    results = [
        group_result("All rooms together", contents.row("school_findings", school_id=school_id), missing),
        *_teacher_results(teachers),
        *_by_test("Score gains", contents.rows("gain_schools", school_id=school_id), gain_words),
        *_by_test("Participation", contents.rows("participation", school_id=school_id), participation_words),
    ]
    clusters = {one.path: one for room in rooms for one in site.clusters_by_room.get(RoomId.of(room), [])}
    leaked = [
        row | {"student_id": site.pseudonyms(row["student_id"])}
        for row in contents.rows("preknowledge", school_id=school_id)
    ]
    return site.render(
        "school.html",
        school_id=school_id,
        districts=sorted({room["district_id"] for room in rooms} - {None}),
        counts=Counter(room["status"] for room in rooms),
        flagged=[room for room in rooms if room["status"] == "flagged"],
        low_tests=low_tests(rooms),
        n_tests=len(grouped(rooms, *TEST)),
        years={year: grouped(rows, "grade", "subject") for (year,), rows in grouped(rooms, "year").items()},
        reasons=Counter(room["reason"] for room in rooms if room["status"] == "not_analysed").most_common(),
        results=results,
        clusters=list(clusters.values()),
        leaked=sorted(leaked, key=lambda row: (RoomId.of(row), row["student_id"])),
    )


def schools_page(site: Site) -> str:
    contents, schools = site.contents, []
    clusters = Counter(cluster.room.school_id for cluster in site.clusters)
    for school_id in school_ids(contents):
        rooms = contents.rows("classroom_findings", school_id=school_id)
        finding = contents.row("school_findings", school_id=school_id)
        schools.append(
            {
                "school_id": school_id,
                "district_id": rooms[-1]["district_id"],
                "counts": Counter(room["status"] for room in rooms),
                "clusters": clusters[school_id],
                "status": finding["status"] if finding else "not_analysed",
            }
        )
    return site.render(
        "schools.html", root="", schools=schools, low_tests=low_tests(contents.rows("classroom_findings"))
    )


def _teacher_results(teachers: list[Row]) -> list[Result]:
    by_status = Counter(teacher["status"] for teacher in teachers)
    results = [
        group_result(f"Teacher {teacher['teacher_id']}", teacher, "")
        for teacher in teachers
        if teacher["status"] == "flagged"
    ]
    if by_status["clear"]:
        words = f"Of {count(by_status['clear'], 'teacher')} analysed, none is flagged for a pattern across rooms."
        if by_status["not_analysed"]:
            words += f" Another {by_status['not_analysed']:,} had too few rooms to be analysed."
        results.append(Result("Other teachers" if results else "Teachers", "clear", words))
    missing = teachers[0]["reason"] if teachers else "no findings by teacher are on file"
    return results or [not_analysed("Teachers", missing)]


def _by_test(check: str, rows: list[Row], describe: Callable[[Row], tuple[str, str]]) -> list[Result]:
    """The tests that stand out, a line each, and one line for the rest."""
    results, ordinary = [], 0
    for row in rows:
        try:
            status, words = describe(row)
        except NotAnalysed:
            continue
        ordinary += status == "ordinary"
        if status == "unusual":
            results.append(Result(f"{check}, {name_of_test(*(row[name] for name in TEST))}", status, words))
    if ordinary:
        words = (
            f"Nothing stands out in the {count(ordinary, 'other test' if results else 'test')} that could be checked."
        )
        results.append(Result(check, "ordinary", words))
    return results or [not_analysed(check, "the check is turned off, or nothing from the year before is on file")]
