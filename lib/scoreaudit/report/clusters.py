"""Flagged pairs, gathered into the clusters that get a page each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from scoreaudit.report.contents import Contents
from scoreaudit.report.evidence import RoomEvidence
from scoreaudit.report.names import cluster_path
from scoreaudit.report.pseudonyms import Pseudonyms
from scoreaudit.report.source import RoomId, Row, grouped
from scoreaudit.warehouse.schema import TEST


@dataclass(frozen=True)
class Cluster:
    rooms: list[RoomId]  # each student's
    labels: list[str]  # their pseudonyms, in order
    students: RoomEvidence
    pairs: list[Row]  # each once, strongest first, with `rows`: the copier's and the source's place in `students`
    path: str

    @property
    def room(self) -> RoomId:
        return min(self.rooms)


def find_clusters(contents: Contents, pseudonyms: Pseudonyms) -> list[Cluster]:
    groups = grouped(contents.rows("copying_pairs"), *TEST, "cluster").values()
    return sorted(filter(None, (_cluster(rows, contents, pseudonyms) for rows in groups)), key=lambda one: one.path)


def _cluster(rows: list[Row], contents: Contents, pseudonyms: Pseudonyms) -> Cluster | None:
    ways = {
        ((row["copier_id"], row["classroom_id"]), (row["source_id"], row["source_classroom_id"])): row for row in rows
    }
    # In a district's extract, one of the two may be gone.
    ways = {pair: row for pair, row in ways.items() if pair[::-1] in ways}
    members = sorted({copier for copier, _ in ways}, key=lambda member: (pseudonyms(member[0]), member[1]))
    if not members:
        return None
    rooms = [RoomId.of(rows[0])._replace(classroom_id=classroom) for _, classroom in members]
    left_out = {copier: row["left_out"] for (copier, _), row in ways.items()}
    sheets = [
        _as_compared(contents.evidence[room], member[0], left_out[member])
        for room, member in zip(rooms, members, strict=True)
    ]
    place = {member: number for number, member in enumerate(members)}
    pairs: list[Row] = [
        row | {"rows": (place[copier], place[source])}
        for (copier, source), row in ways.items()
        if row["direction"] == "as_named" or (row["direction"] == "unclear" and place[copier] < place[source])
    ]
    pairs.sort(key=lambda pair: (-pair["pair_score"], pair["rows"]))
    labels = [pseudonyms(student) for student, _ in members]
    return Cluster(rooms, labels, sheets[0].followed_by(sheets[1:]), pairs, cluster_path(min(rooms), labels))


def _as_compared(room: RoomEvidence, student: str, left_out: Sequence[int] | None) -> RoomEvidence:
    """One sheet, on which all that the score left out counts as filled in. An older run stored no such list."""
    sheet = room.take(np.flatnonzero(room.student_ids == student)[:1])
    positions, listed = np.arange(sheet.options.shape[1]) + 1, [] if left_out is None else left_out
    return replace(sheet, filled_in=sheet.filled_in | np.isin(positions, listed))
