"""What each detector made of a room, in a plain sentence."""

from collections.abc import Callable
from typing import NamedTuple

from scoreaudit.report.contents import Contents
from scoreaudit.report.source import RoomId, Row
from scoreaudit.report.words import DETECTOR_NAMES, UNUSUAL_BELOW, count, listed, one_in, sentence

UNUSUAL_SHARE = 0.001  # of students; a room of 25 holds a 1-in-100 student too often to remark on
_NO_GAIN = "too few students have a score from the year before"
_RARELY = f"(as only 1 in {1 / UNUSUAL_SHARE:,.0f} do)"


class Result(NamedTuple):
    check: str
    status: str  # a key of STATUS_NAMES
    words: str


class NotAnalysed(Exception):
    """Its message completes "Not analysed, because"."""


def room_results(contents: Contents, room: RoomId) -> list[Result]:
    """One result for every detector, whether it ran or not."""
    results = []
    for detector, name in DETECTOR_NAMES.items():
        try:
            if detector not in ("tampering", "gains"):  # these look at the room's own row first
                _require_coverage(contents, room, detector)
            results.append(Result(name, *_DESCRIBE[detector](contents, room)))
        except NotAnalysed as reason:
            results.append(not_analysed(name, str(reason)))
    if (retest := contents.row("retest_rooms", **room._asdict())) and retest["p_value"] is not None:
        words = (
            f"On the retest, {count(retest['n_retested'], 'student')} fell by {abs(retest['drop']):.2f} "
            f"{'more' if retest['drop'] > 0 else 'less'} than the control rooms did. "
            f"Of those rooms, {one_in(retest['p_value'], contents.finding(room)['longest_odds'])} would fall so far."
        )
        results.append(Result("Retest", _status(retest["p_value"]), words))
    return results


def not_analysed(check: str, reason: str) -> Result:
    return Result(check, "not_analysed", sentence(f"not analysed, because {reason}"))


def _require_coverage(contents: Contents, room: RoomId, detector: str) -> None:
    coverage = contents.row("coverage", **room.test._asdict(), detector=detector)
    if coverage is None or not coverage["analysed"]:
        raise NotAnalysed(coverage["reason"] if coverage else "the run did not include this check")


def group_result(check: str, finding: Row | None, missing: str, unit: str = "room") -> Result:
    """finding: a school's, district's or teacher's; or a proctor's, whose unit is the session."""
    if finding is None or finding["status"] == "not_analysed":
        return not_analysed(check, finding["reason"] if finding else missing)
    years = " to ".join(map(str, sorted({finding["first_year"], finding["last_year"]})))
    rooms = f"{count(finding['n_analysed'], unit)} analysed in {years}"
    if finding["status"] == "clear":
        return Result(check, "clear", f"No pattern is flagged across the {rooms}, beyond any {unit}'s own flag.")
    words = (
        f"Of {rooms}, {finding['n_unusual']:,} had somewhat unusual answers, where {finding['expected_unusual']:,.1f} "
        "would be usual. "
    )
    when = f", most of all in {finding['strongest_year']:.0f}" if finding["strongest_year"] else ""
    words += f"The evidence is spread across {unit}s{when}: by chance, {_odds(finding)} would show so much."
    return Result(check, "flagged", words)


def gain_words(gain: Row) -> tuple[str, str]:
    """gain: a row of `gain_rooms` or `gain_schools`, of which any part may be missing."""
    parts = []
    if gain["p_value"] is not None:
        excess = gain["excess_gain"]
        words = f"The mean score was {abs(excess):.2f} {'above' if excess > 0 else 'below'} what earlier scores predict"
        parts.append(words + _how_rare(gain, "p_value", "gain so much") + ".")
        if gain["p_value"] < UNUSUAL_BELOW:
            parts.append("A large gain alone is most often good teaching.")
    if gain["fall_back_p"] is not None:
        extra = gain["fall_back"] - gain["expected_fall_back"]
        words = f"The next year these students did {abs(extra):.2f} {'worse' if extra > 0 else 'better'} than is usual"
        parts.append(words + " after such a year" + _how_rare(gain, "fall_back_p", "fall back so far") + ".")
    if gain["bunching_p"] is not None:
        parts.append(
            f"Of {count(gain['n_near_cut'], 'student')} near the cut score, {gain['n_just_above']:.0f} reached it, "
            f"where {gain['expected_just_above']:.0f} would be usual{_how_rare(gain, 'bunching_p', 'have so many')}."
        )
    if not parts:
        raise NotAnalysed(_NO_GAIN)
    if gain["p_value"] is None:
        parts.append(sentence(f"the gain itself was not analysed, because {_NO_GAIN}"))
    return _status(gain["p_value"], gain["fall_back_p"], gain["bunching_p"]), " ".join(parts)


def participation_words(row: Row) -> tuple[str, str]:
    parts = []
    if row["unscored_p"] is not None:
        parts.append(
            f"{row['unscored_share']:.0%} of the students on file have no score, against "
            f"{row['prior_unscored_share']:.0%} the year before{_how_rare(row, 'unscored_p', 'rise so much')}."
        )
    if row["cohort_p"] is not None:
        parts.append(
            f"{count(row['n_scored'], 'student was', 'students were')} scored, where last year's grade below would "
            f"ordinarily yield {row['expected_scored']:,.0f}{_how_rare(row, 'cohort_p', 'lose so many')}."
        )
    if not parts:
        raise NotAnalysed("there is too little from the year before to compare with")
    return _status(row["unscored_p"], row["cohort_p"]), " ".join(parts)


def _status(*p_values: float | None) -> str:
    return "unusual" if any(p is not None and p < UNUSUAL_BELOW for p in p_values) else "ordinary"


def _odds(row: Row, name: str = "p_value") -> str:
    return one_in(row[name], row["longest_odds"])


def _how_rare(row: Row, name: str, do_this: str) -> str:
    return f"; by chance, {_odds(row, name)} would {do_this}" if row[name] < 0.05 else ""


def _own_row(contents: Contents, table: str, room: RoomId, missing: str) -> Row:
    if (row := contents.row(table, **room._asdict())) is None:
        raise NotAnalysed(missing)
    return row | {"longest_odds": contents.finding(room)["longest_odds"]}


def _require_answers(contents: Contents, room: RoomId) -> None:
    if not contents.finding(room)["n_students"]:
        raise NotAnalysed("the room has no answers on file")


def _tampering(contents: Contents, room: RoomId) -> tuple[str, str]:
    finding = contents.finding(room)
    if finding["status"] == "not_analysed":
        raise NotAnalysed(finding["reason"])
    odds = f"Among honest rooms of this size and achievement, {_odds(finding)} would look this unusual."
    if finding["status"] == "flagged" and (finding["points_gained"] or 0) >= 1:
        odds += f" If the pattern is real, it added about {count(finding['points_gained'], 'point')}."
    return finding["status"], f"{sentence(finding['reason'])} {odds}"


def _changes(contents: Contents, room: RoomId) -> tuple[str, str]:
    row = _own_row(contents, "change_rooms", room, "the room has no record of changed answers")
    words = f"{count(row['wrong_to_right'], 'answer was', 'answers were')} changed from wrong to right"
    if row["expected_wrong_to_right"] is not None:
        words += f", where {row['expected_wrong_to_right']:,.0f} would be usual for these students"
    if row["p_value"] is not None:
        words += _how_rare(row, "p_value", "show so much")
    if row["state_rule_flag"]:
        words += ". The standard-error rule that many states use would pick this room out"
    return _status(row["p_value"]), words + "."


def _paper(contents: Contents, room: RoomId) -> tuple[str, str]:
    outside = "the room is outside the rule's sample, which needs enough students with scores in the adjacent years"
    row = _own_row(contents, "classroom_measures", room, outside)
    scores = "swing in scores is" if row["mode"] == "full" else "gain is"
    traits = {"answers_rank": "answers are more unusual", "score_rank": f"{scores} larger"}
    ranks = [
        f"its {trait} than in {min(int(row[name] * 100), 99)}% of the test's rooms"
        for name, trait in traits.items()
        if row[name] is not None
    ]
    if row["paper_flag"] is None:
        raise NotAnalysed("the rule needs both answers and score gains" + "".join(f"; {rank}" for rank in ranks))
    verdict = "Both pass the rule's 95%, as they do in a few honest rooms." if row["paper_flag"] else ""
    return (
        "unusual" if row["paper_flag"] else "ordinary",
        f"{sentence(', and '.join(ranks))} {verdict or 'The rule needs both to pass 95%.'}",
    )


def _gains(contents: Contents, room: RoomId) -> tuple[str, str]:
    try:
        return gain_words(_own_row(contents, "gain_rooms", room, _NO_GAIN))
    except NotAnalysed:
        _require_coverage(contents, room, "gains")
        raise


def _copying(contents: Contents, room: RoomId) -> tuple[str, str]:
    row = _own_row(contents, "copying_rooms", room, "the room has no two students with answers")
    if row["pairs_flagged"] is None:
        raise NotAnalysed("tampering would make answers alike, so no student in this room is judged")
    pairs = contents.rows("copying_pairs", **room._asdict())
    if not pairs:
        return "clear", "No two students' answers are too alike."
    students = count(len({pair["copier_id"] for pair in pairs}), "student has", "students have")
    return "flagged", f"{students} answers too like a classmate's. That is no evidence against the teacher."


def _unusual_students(rows: list[Row], traits: dict[str, str]) -> list[str]:
    found = {
        words: sum(row[name] is not None and row[name] < UNUSUAL_SHARE for row in rows)
        for name, words in traits.items()
    }
    return [f"{count(number, 'student')} {words}" for words, number in found.items() if number]


def _about_students(parts: list[str], nothing: str) -> tuple[str, str]:
    if not parts:
        return "ordinary", nothing
    return "noted", f"{sentence(listed(parts))} This has many innocent causes, and flags nobody."


def _person_fit(contents: Contents, room: RoomId) -> tuple[str, str]:
    _require_answers(contents, room)
    traits = {
        "lz_star_share": f"got hard items right and easy ones wrong {_RARELY}",
        "change_share": f"changed sharply part-way through the test {_RARELY}",
    }
    parts = _unusual_students(contents.rows("person_fit", **room._asdict()), traits)
    return _about_students(parts, "No student stands out for an odd mix of easy and hard items.")


def _preknowledge(contents: Contents, room: RoomId) -> tuple[str, str]:
    _require_answers(contents, room)
    if contents.finding(room)["status"] == "flagged":
        raise NotAnalysed("in a flagged room the answers may not be the children's own")
    if flagged := contents.rows("preknowledge", **room._asdict()):
        return "flagged", f"{count(len(flagged), 'student')} did too well on the items that are known to have leaked."
    return "clear", "No student did too well on the items that are known to have leaked."


def _timing(contents: Contents, room: RoomId) -> tuple[str, str]:
    _require_answers(contents, room)
    if not contents.evidence[room].timed.any():
        raise NotAnalysed("the room has no times on file")
    rows = contents.rows("timing", **room._asdict())
    parts = _unusual_students(
        rows, {"speed_share": f"worked very fast {_RARELY}", "misfit_share": f"kept a very uneven pace {_RARELY}"}
    )
    if rushed := sum(row["effort"] is not None and row["effort"] < 0.9 for row in rows):
        parts.append(f"{count(rushed, 'student')} answered over a tenth of the items too fast to have read them")
    if pairs := contents.rows("timing_pairs", **room._asdict()):
        parts.append(f"{count(len(pairs), 'pair')} of classmates gave many of the same answers quickly")
    return _about_students(parts, "No student's pace stands out.")


_DESCRIBE: dict[str, Callable[[Contents, RoomId], tuple[str, str]]] = {
    "tampering": _tampering,
    "changes": _changes,
    "paper": _paper,
    "gains": _gains,
    "copying": _copying,
    "person_fit": _person_fit,
    "preknowledge": _preknowledge,
    "timing": _timing,
}
