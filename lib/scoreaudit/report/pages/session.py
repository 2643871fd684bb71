"""A flagged session's page."""

import numpy as np

from scoreaudit.report.contents import Contents
from scoreaudit.report.evidence import RoomEvidence
from scoreaudit.report.names import room_name
from scoreaudit.report.pages.delivered import delivered_figures, sessions_sat
from scoreaudit.report.sentences import Result, group_result
from scoreaudit.report.site import Site
from scoreaudit.report.source import ROOM_KEY, RoomId, Row, SessionId, grouped
from scoreaudit.report.words import sentence


def session_page(site: Site, session: SessionId) -> str:
    contents, finding = site.contents, site.contents.sessions[session]
    room, (students, found) = RoomId.of(finding), _students(contents, session)
    missing = "no finding over all of them is in this report" if finding["proctor_id"] else "no proctor is on file"
    results = [group_result("The proctor's sessions", contents.staff_finding("proctor", finding), missing, "session")]
    for own in map(contents.finding, sorted({room, *map(RoomId.of, found)})):
        results.append(Result(room_name(own["classroom_id"]), own["status"], sentence(own["reason"])))
    return site.render(
        "session.html",
        room=room,
        finding=finding,
        provisional=contents.is_provisional(room),
        on_paper=students and students.on_paper,
        delivered=students and delivered_figures(students, found, site.pseudonyms, session.year, session.session_id),
        sessions=sessions_sat(contents, room, students.delivery if students else None),
        facts=contents.rows("clock_facts", **session._asdict()),
        clock=contents.row("coverage", **room.test._asdict(), detector="clock"),
        results=results,
        run=contents.run_of(finding),
    )


def _students(contents: Contents, session: SessionId) -> tuple[RoomEvidence | None, list[Row]]:
    """From all their classes, with each one's row of `session_students`."""
    parts, found = [], []
    for room, rows in sorted(grouped(contents.rows("session_students", **session._asdict()), *ROOM_KEY).items()):
        by_id, evidence = {row["student_id"]: row for row in rows}, contents.evidence[RoomId(*room)]
        parts.append(evidence.take(np.isin(evidence.student_ids, list(by_id))))
        found += [by_id[student] for student in parts[-1].student_ids]
    return parts[0].followed_by(parts[1:]) if parts else None, found
