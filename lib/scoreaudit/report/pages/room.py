"""A room's page."""

from typing import Any

import numpy as np

from scoreaudit.report import plots
from scoreaudit.report.contents import Contents
from scoreaudit.report.evidence import RoomEvidence
from scoreaudit.report.grids import (
    ItemCounts,
    Positions,
    commonest_form,
    first_rows,
    is_marked,
    item_counts,
    room_grid,
    suspect_positions,
)
from scoreaudit.report.pages.delivered import delivered_figures, sessions_sat
from scoreaudit.report.pseudonyms import Pseudonyms
from scoreaudit.report.sentences import group_result, room_results
from scoreaudit.report.site import Site
from scoreaudit.report.source import RoomId, Row
from scoreaudit.report.words import UNUSUAL_BELOW, count

OF_EVERY_TYPE = ("coached", "open_items", "changes")  # patterns that a grid of multiple choice may not show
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
        results.append(group_result("The teacher's rooms", contents.staff_finding("teacher", finding), missing))
    results.append(group_result("The whole school", contents.row("school_findings", school_id=room.school_id), missing))
    return site.render(
        "room.html",
        room=room,
        provisional=contents.is_provisional(room),
        finding=finding,
        results=results,
        sessions=sessions_sat(contents, room, contents.evidence[room].delivery),
        facts=contents.rows("clock_facts", **room._asdict()),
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
    by_id = {row["student_id"]: row for row in touched}
    suspect = np.isin(sheets.student_ids, [row["student_id"] for row in touched if is_marked(row)])
    delivered = delivered_figures(sheets, [by_id.get(one) for one in sheets.student_ids], pseudonyms, room.year)
    n_shown = len(delivered["students"]) if delivered else int(sheets.answered.sum())
    of_every_type = has_pattern and finding["pattern"] in OF_EVERY_TYPE and finding["suspect_items"] is None
    drawn = sheets.take(np.arange(0)) if delivered and (of_every_type or not sheets.answered.any()) else sheets
    positions = suspect_positions(drawn, touched, stored)
    counts = counts_to_chart(drawn, positions)
    return {
        "delivered": delivered,
        "on_paper": sheets.on_paper,
        "n_shown": n_shown,
        "n_marked": int(suspect.sum()),
        "n_without_answers": len(suspect) - n_shown,
        "form": commonest_form(sheets) if len(set(sheets.forms[sheets.answered])) > 1 else None,
        "side_by_side": sheets.options.shape[1] <= SIDE_BY_SIDE_UP_TO,
        "knows_options": sheets.knows_options,
        "positions": positions,
        "suspect_items": _suspect_items(list(counts.values())),
        "item_charts": {form: plots.item_chart(own) for form, own in counts.items()},
        "score_chart": plots.score_chart(sheets.scores, room.year, suspect, typical.scores if typical else None),
        **_grids(room, drawn, typical, touched, pseudonyms, letters),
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
    figures["grid"] = plots.answer_grid(grids[0], room.year, rows=(first := first_rows(grids[0].suspect)))
    if len(first) < len(grids[0].labels):
        figures["whole_grid"] = plots.answer_grid(grids[0], room.year)
    if typical and typical.answered.any():
        grids.append(room_grid(typical, pseudonyms.unrecorded(), letters=letters))
        figures["typical_grid"] = plots.answer_grid(grids[1], room.year, named=False, rows=first_rows(grids[1].suspect))
        if counts := item_counts(typical, form=commonest_form(sheets)):
            figures["typical_item_chart"] = plots.item_chart(counts)
    return figures | {"legend": plots.grid_legend(*grids)}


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
            f"{count(described['filled_endings'], 'student ends', 'students end')} with a run of one letter, as when "
            "students are told to leave nothing blank. That is not tampering, and was left out."
        )
    return cautions
