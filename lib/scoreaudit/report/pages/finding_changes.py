"""The overview's list of flags that the latest run raised, changed or withdrew."""

from scoreaudit.report.names import name_of_test, room_name
from scoreaudit.report.site import Site
from scoreaudit.report.source import RoomId, Row, SessionId
from scoreaudit.report.words import STATUS_NAMES, false_share

ORDER = ("withdrawn", "changed", "new")


def flag_changes(site: Site) -> list[Row]:
    lines = [_line(site, row) for row in site.contents.rows("finding_changes")]
    return sorted(lines, key=lambda line: (ORDER.index(line["change"]), line["test"], line["school_id"], line["what"]))


def _line(site: Site, row: Row) -> Row:
    room = RoomId.of(row)
    what, path = room_name(room.classroom_id), site.link(row)
    if row["kind"] == "pair":
        labels = sorted(site.pseudonyms(row[name]) for name in ("student_id", "other_student_id"))
        what = f"{what}: {' and '.join(labels)}"
        path = next((one.path for one in site.clusters_by_room.get(room, []) if set(labels) <= set(one.labels)), None)
    elif row["kind"] == "session":
        what, path = f"Session {row['session_id']}", site.session_link(row)
    line = {"change": row["change"], "school_id": room.school_id, "test": name_of_test(*room.test)}
    return line | {"what": what, "path": path, "detail": _detail(site, row)}


def _detail(site: Site, row: Row) -> str:
    if row["change"] == "withdrawn" and row["kind"] != "pair":
        table, key = ("classroom", RoomId.of(row)) if row["kind"] == "room" else ("session", SessionId.of(row))
        finding = site.contents.row(f"{table}_findings", **key._asdict())
        return f"Now {STATUS_NAMES[finding['status']].lower()}." if finding else "No longer on file."
    if row["change"] != "changed":
        return ""
    if row["pattern"] != row["previous_pattern"]:
        return "Another pattern now fits best." if row["kind"] != "pair" else "Who likelier copied has changed."
    before, now = false_share(row["previous_q_value"]), false_share(row["q_value"])
    if before == now:
        return f"The evidence is now {'stronger' if row['q_value'] < row['previous_q_value'] else 'weaker'}."
    return f"The share of such flags that are expected to be false went from {before} to {now}."
