"""Every finding as a line of one list, for the overview."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from scoreaudit.report.names import room_name, room_path, school_path, session_path
from scoreaudit.report.site import Site
from scoreaudit.report.source import ROOM_KEY, RoomId, Row, grouped
from scoreaudit.report.words import count

PATTERN_NAMES = {
    "block": "A block of right answers",
    "run": "Runs of right answers",
    "scattered": "The same items right",
    "spread": "Unexpected right answers",
    "own_blocks": "A different block for each student",
    "chosen": "Extra right answers for chosen students",
    "narrowed": "Choices narrowed to two",
    "same_sheets": "Identical answers throughout",
    "leak": "The same items right in several rooms",
    "wrong_key": "Identical answers, some wrong",
    "changes": "Wrong-to-right changes",
    "coached": "More points than expected",
    "open_items": "High marks on constructed items",
}
KINDS = ("District", "School", "Teacher", "Proctor", "Room", "Session", "Copying", "Leaked items")


@dataclass(frozen=True)
class Finding:
    kind: str
    path: str
    seen: str
    row: Row  # with `p_value` and `longest_odds`
    district_id: str | None
    school_id: str = ""
    who: str = ""
    years: str = ""
    grade: int | None = None
    subject: str = ""


def all_findings(site: Site) -> list[Finding]:
    """By kind, and then strongest first."""
    findings = [*_groups(site), *_in_rooms(site)]
    return sorted(findings, key=lambda one: (KINDS.index(one.kind), one.row["p_value"], one.path))


def _groups(site: Site) -> Iterator[Finding]:
    for kind in ("District", "School", "Teacher", "Proctor"):
        for row in site.contents.rows(f"{kind.lower()}_findings", status="flagged"):
            name = site.proctor(row) if kind == "Proctor" else row.get("teacher_id")
            yield Finding(
                kind,
                school_path(row["school_id"]) if "school_id" in row else "index.html#districts",
                f"A pattern across {count(row['n_analysed'], 'session' if kind == 'Proctor' else 'room')}",
                row,
                row["district_id"],
                row.get("school_id", ""),
                who=f"{kind} {name}" if name else "",
                years=" to ".join(map(str, sorted({row["first_year"], row["last_year"]}))),
            )


def _in_rooms(site: Site) -> Iterator[Finding]:
    contents = site.contents

    def found(kind: str, room: RoomId, path: str, seen: str, row: Row) -> Finding:
        place = contents.finding(room)["district_id"], room.school_id, room_name(room.classroom_id)
        return Finding(kind, path, seen, row, *place, str(room.year), room.grade, room.subject)

    for row in contents.rows("classroom_findings", status="flagged"):
        room = RoomId.of(row)
        yield found("Room", room, room_path(room), PATTERN_NAMES.get(row["pattern"]) or row["reason"], row)
    for session, row in contents.sessions.items():
        line = found(
            "Session", RoomId.of(row), session_path(session), PATTERN_NAMES.get(row["pattern"]) or row["reason"], row
        )
        yield replace(line, who=f"Session {session.session_id}")
    for cluster in site.clusters:
        seen = " and ".join(cluster.labels) if len(cluster.labels) == 2 else f"{len(cluster.labels)} students"
        yield found("Copying", cluster.room, cluster.path, f"{seen} alike", cluster.pairs[0])
    for key, rows in grouped(contents.rows("preknowledge"), *ROOM_KEY).items():
        room, seen = RoomId(*key), f"{count(len(rows), 'student')} too good on leaked items"
        path = f"{school_path(room.school_id)}#leaked"
        yield found("Leaked items", room, path, seen, min(rows, key=lambda row: row["p_value"]))
