"""A room's page."""

from typing import Any

import numpy as np

from scoreaudit.report import plots
from scoreaudit.report.contents import Contents
from scoreaudit.report.evidence import RoomEvidence
from scoreaudit.report.grids import (
    Grid,
    ItemCounts,
    Positions,
    commonest_form,
    item_counts,
    room_grid,
    suspect_positions,
    suspects,
)
from scoreaudit.report.pseudonyms import Pseudonyms
from scoreaudit.report.sentences import group_result, room_results
from scoreaudit.report.site import Site
from scoreaudit.report.source import RoomId, Row
from scoreaudit.report.words import UNUSUAL_BELOW, count
from scoreaudit.stats.arrays import Ints

LARGE_ROOM, ROWS_AT_FIRST = 100, 50  # a larger room opens on a sample
SIDE_BY_SIDE_UP_TO = 50  # items
MOST_FORMS_APART = 3  # with more, each has too few sheets for a chart
MOST_CHANGED = MOST_SHARING = 10


def room_page(site: Site, room: RoomId) -> str:
    contents = site.contents
    finding = contents.finding(room)
    figures = room_figures(contents, room, site.pseudonyms, site.show_answers)
    results = room_results(contents, room)
    missing = "no finding over all its rooms is in this report"
    if finding["teacher_id"]:
        results.append(group_result("The teacher's rooms", _teacher_finding(contents, finding), missing))
    results.append(group_result("The whole school", contents.row("school_findings", school_id=room.school_id), missing))
    return site.render(
        "room.html",
        room=room,
        provisional=contents.is_provisional(room),
        finding=finding,
        results=results,
        clusters=site.clusters_by_room.get(room, []),
        **_sharing(site, finding),
        most_changed=_most_changed(site, room),
        related=_related(contents, finding),
        cautions=_cautions(contents, room, finding),
        run=contents.run_of(finding),
        **figures,
    )


def room_figures(contents: Contents, room: RoomId, pseudonyms: Pseudonyms, letters: bool = False) -> dict[str, Any]:
    """The page's plots, and the facts that their captions give. A plot that the data does not allow is empty."""
    sheets = contents.evidence[room]
    typical = contents.evidence[contents.typical[room]] if room in contents.typical else None
    finding = contents.finding(room)
    has_pattern = finding["status"] == "flagged" and finding["n_suspect_students"] is not None
    touched = contents.rows("tampering_students", **room._asdict()) if has_pattern else []
    stored = dict(finding["suspect_positions"]) if has_pattern and finding["suspect_positions"] is not None else None
    suspect, positions = suspects(sheets, touched)[0], suspect_positions(sheets, touched, stored)
    counts = counts_to_chart(sheets, positions)
    return {
        "n_shown": int(sheets.answered.sum()),
        "n_marked": int(suspect.sum()),
        "n_without_answers": int((~sheets.answered).sum()),
        "form": commonest_form(sheets) if len(set(sheets.forms[sheets.answered])) > 1 else None,
        "side_by_side": sheets.options.shape[1] <= SIDE_BY_SIDE_UP_TO,
        "knows_options": sheets.knows_options,
        "positions": positions,
        "suspect_items": _suspect_items(list(counts.values())),
        "item_charts": {form: plots.item_chart(own) for form, own in counts.items()},
        "score_chart": plots.score_chart(sheets.scores, room.year, suspect, typical.scores if typical else None),
        **_grids(room, sheets, typical, touched, pseudonyms, letters),
    }


def counts_to_chart(sheets: RoomEvidence, positions: Positions) -> dict[str | None, ItemCounts]:
    """The whole room's, under None; or each form's, where they have different suspect items."""
    pooled, forms = item_counts(sheets, stored=positions), sorted(set(sheets.forms[sheets.answered].tolist()))
    if pooled is None:
        return {}
    if len(forms) > MOST_FORMS_APART or all(len(positions.get(form, [])) == pooled.suspect.sum() for form in forms):
        return {None: pooled}
    return {form: own for form in forms if (own := item_counts(sheets.take(sheets.forms == form), stored=positions))}


def _grids(
    room: RoomId,
    sheets: RoomEvidence,
    typical: RoomEvidence | None,
    touched: list[Row],
    pseudonyms: Pseudonyms,
    letters: bool,
) -> dict[str, str]:
    figures = dict.fromkeys(["grid", "whole_grid", "legend", "typical_grid", "typical_item_chart"], "")
    if not sheets.answered.any():
        return figures
    grids = [room_grid(sheets, pseudonyms, touched, letters)]
    figures["grid"] = plots.answer_grid(grids[0], room.year, rows=(first := _first_rows(grids[0])))
    if len(first) < len(grids[0].labels):
        figures["whole_grid"] = plots.answer_grid(grids[0], room.year)
    if typical and typical.answered.any():
        grids.append(room_grid(typical, pseudonyms.unrecorded(), letters=letters))
        figures["typical_grid"] = plots.answer_grid(grids[1], room.year, named=False, rows=_first_rows(grids[1]))
        if counts := item_counts(typical, form=commonest_form(sheets)):
            figures["typical_item_chart"] = plots.item_chart(counts)
    return figures | {"legend": plots.grid_legend(*grids)}


def _first_rows(grid: Grid) -> Ints:
    """An even sample of a large room, up to half of it marked sheets. Its top rows alone would all look suspect."""
    if len(grid.labels) <= LARGE_ROOM:
        return np.arange(len(grid.labels))

    def evenly(rows: Ints, most: int) -> Ints:
        return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int)]

    marked = evenly(np.flatnonzero(grid.suspect), ROWS_AT_FIRST // 2)
    return np.union1d(marked, evenly(np.flatnonzero(~grid.suspect), ROWS_AT_FIRST - len(marked)))


def _suspect_items(counts: list[ItemCounts]) -> dict[str, float] | None:
    answered, right, expected = (
        sum(getattr(own, name)[own.suspect].sum() for own in counts) for name in ("answered", "right", "expected")
    )
    return {"right": right / answered, "expected": expected / answered} if answered else None


def _sharing(site: Site, finding: Row) -> dict[str, Any]:
    """The room's shared pattern, if any, and some of its other rooms, the nearest first."""
    pattern = site.shared_patterns.get((*RoomId.of(finding).test, finding["shared_pattern"]))
    if pattern is None or finding["status"] != "flagged":
        return {"shared": None}
    others = [room for room in pattern.rooms if room is not finding]
    others.sort(key=lambda room: [room[name] != finding[name] for name in ("school_id", "district_id")])
    return {"shared": pattern, "sharing": others[:MOST_SHARING]}


def _most_changed(site: Site, room: RoomId) -> list[Row]:
    """The sheets with the most wrong-to-right changes, if the room's changes are unusual."""
    changes = site.contents.row("change_rooms", **room._asdict())
    if changes is None or changes["p_value"] is None or changes["p_value"] >= UNUSUAL_BELOW:
        return []
    rows = site.contents.rows("change_students", **room._asdict())
    named: list[Row] = [row | {"student_id": site.pseudonyms(row["student_id"])} for row in rows]
    return sorted(named, key=lambda row: (-row["wrong_to_right"], row["student_id"]))[:MOST_CHANGED]


def _teacher_finding(contents: Contents, finding: Row) -> Row | None:
    statewide = contents.latest_run.settings.groups.teacher_ids == "statewide"
    school = {} if statewide else {"school_id": finding["school_id"]}
    return contents.row("teacher_findings", teacher_id=finding["teacher_id"], **school)


def _related(contents: Contents, finding: Row) -> list[Row]:
    """The same room in other subjects and years. A room's id may pass to another teacher, so a teacher's id decides."""

    def is_same(other: Row) -> bool:
        same_teacher = finding["teacher_id"] and other["teacher_id"] == finding["teacher_id"]
        if finding["teacher_id"] and other["teacher_id"] and other["year"] != finding["year"]:
            return same_teacher
        return same_teacher or all(other[name] == finding[name] for name in ("classroom_id", "grade"))

    return [other for other in contents.rows("classroom_findings", school_id=finding["school_id"]) if is_same(other)]


def _cautions(contents: Contents, room: RoomId, finding: Row) -> list[str]:
    """Innocent explanations for which this room's own data gives a reason."""
    cautions = []
    if (topic := contents.row("topic_checks", **room._asdict())) and topic["shares_topic"]:
        cautions.append(
            f"{topic['n_in_topic']} of the {topic['n_items']} suspect items are on one topic, “{topic['topic']}”. "
            "Ask whether it was taught just before the test."
        )
    suspect_items = [] if finding["suspect_items"] is None else finding["suspect_items"]
    items = [contents.row("item_parameters", **room.test._asdict(), item_id=item) for item in suspect_items]
    if doubted := sum(bool(item and item["suspect_key"]) for item in items):
        cautions.append(
            f"The key may be wrong for {count(doubted, 'suspect item')}: strong students elsewhere prefer another "
            "option. Have the key checked first."
        )
    if (described := contents.row("classrooms", **room._asdict())) and described["filled_endings"]:
        cautions.append(
            f"{count(described['filled_endings'], 'sheet ends', 'sheets end')} in a run of one letter, as when "
            "students are told to leave nothing blank. That is not tampering, and was left out."
        )
    return cautions
