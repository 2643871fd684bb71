"""A school's page, and the list of schools."""

from collections import Counter
from collections.abc import Callable
from operator import itemgetter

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
    rooms, sessions, teachers, proctors = (
        contents.rows(f"{kind}_findings", school_id=school_id)
        for kind in ("classroom", "session", "teacher", "proctor")
    )
    missing = "no finding over all its rooms is in this report"
    results = [
        group_result("All rooms together", contents.row("school_findings", school_id=school_id), missing),
        *_staff_results("teacher", teachers, itemgetter("teacher_id"), "room"),
        *(_staff_results("proctor", proctors, site.proctor, "session") if sessions else []),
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
        low_tests=low_tests(rooms + sessions),
        n_tests=len(grouped(rooms, *TEST)),
        years={year: grouped(rows, "grade", "subject") for (year,), rows in grouped(rooms, "year").items()},
        sessions=grouped(sorted(sessions, key=itemgetter("session_id")), *TEST),
        session_counts=Counter(session["status"] for session in sessions),
        flagged_sessions=[session for session in sessions if session["status"] == "flagged"],
        proctors=[
            (proctor, contents.rows("session_findings", **contents.staff_key("proctor", proctor)))
            for proctor in proctors
            if proctor["status"] == "flagged"
        ],
        facts=contents.rows("clock_facts", school_id=school_id),
        reasons={
            unit: Counter(row["reason"] for row in rows if row["status"] == "not_analysed").most_common()
            for unit, rows in (("room", rooms), ("session", sessions))
        },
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
                "sessions": Counter(row["status"] for row in contents.rows("session_findings", school_id=school_id)),
                "clusters": clusters[school_id],
                "status": finding["status"] if finding else "not_analysed",
            }
        )
    return site.render(
        "schools.html",
        root="",
        schools=schools,
        low_tests=low_tests(contents.rows("classroom_findings") + contents.rows("session_findings")),
    )


def _staff_results(kind: str, staff: list[Row], name: Callable[[Row], str], unit: str) -> list[Result]:
    by_status, title = Counter(one["status"] for one in staff), kind.capitalize()
    results = [group_result(f"{title} {name(one)}", one, "", unit) for one in staff if one["status"] == "flagged"]
    if by_status["clear"]:
        others = f"other {kind}" if results else kind
        words = f"Of {count(by_status['clear'], others)} analysed, none is flagged for a pattern across {unit}s."
        if by_status["not_analysed"]:
            words += f" Another {by_status['not_analysed']:,} had too few {unit}s to be analysed."
        results.append(Result(f"{others.capitalize()}s", "clear", words))
    return results or [not_analysed(f"{title}s", staff[0]["reason"] if staff else f"no findings by {kind} are on file")]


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
