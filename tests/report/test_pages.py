import re
from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pytest
from tests.report.in_memory_source import InMemorySource
from tests.report.reading import ODD_ROOM, ODD_SCHOOL, everything_in, read_csv, words_of

from scoreaudit.errors import InputError
from scoreaudit.report.build import write_report
from scoreaudit.report.contents import gather_contents, gather_room, read_summary, room_ids
from scoreaudit.report.names import room_path, school_path, slug
from scoreaudit.report.public import write_public_report
from scoreaudit.report.source import ROOM_KEY, RoomId
from scoreaudit.report.words import DETECTOR_NAMES, one_in, spans
from scoreaudit.settings import Settings, load_settings
from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.state import State


def flagged_rooms(source):
    return source.tables["classroom_findings"].query("status == 'flagged'")


def with_suspect_items(source):
    rooms = flagged_rooms(source)
    return rooms[rooms.suspect_items.str.len() > 0]


def test_every_finding_and_school_has_a_page(source, report):
    rooms = source.tables["classroom_findings"]
    shown = rooms[(rooms.status == "flagged") | (rooms.school_id == ODD_SCHOOL)]
    pages = set(everything_in(report.out))
    assert {name for name in pages if name.startswith("rooms/")} == {room_path(room) for room in room_ids(shown)}
    assert {name for name in pages if name.startswith("schools/")} == set(map(school_path, rooms.school_id))
    assert sum(name.startswith("pairs/") for name in pages) == len(source.tables["copying_clusters"]) > 3


def test_every_page_reminds_and_shows_no_missing_value(report):
    for page in report.out.rglob("*.html"):
        assert "A flag is a reason to look, not a finding of guilt." in words_of(page)
        assert not re.search(r"\b(nan|NaN|inf|NaT)\b|(?<!muted\">)\bNone\b(?! of)", page.read_text("utf-8")), page.name


def test_a_rooms_page_gives_every_detectors_result(source, report):
    for room in room_ids(flagged_rooms(source)):
        words = words_of(report.out / room_path(room))
        results = words[words.index("What each check found") :]
        for check in [*DETECTOR_NAMES.values(), "The teacher's rooms", "The whole school"]:
            assert re.search(rf"{check} \S (Flagged|Not flagged|Unusual|Noted|Ordinary|Not analysed) \S", results)
        assert "Innocent explanations" in words and "A typical room" in words and "run-1" in words
    for row in with_suspect_items(source).to_dict("records"):
        items = spans(int(item.removeprefix("i")) for item in row["suspect_items"])
        assert f"students, on item{'s' * (len(row['suspect_items']) > 1)} {items}." in words_of(
            report.out / room_path(RoomId.of(row))
        )


def test_a_room_on_request_is_not_made_to_look_suspect(source, report):
    rooms = source.tables["classroom_findings"]
    for room in room_ids(rooms[(rooms.school_id == ODD_SCHOOL) & (rooms.status == "clear")]):
        assert "was not flagged" in words_of(report.out / room_path(room))
        assert 'class="outline"' not in (report.out / room_path(room)).read_text("utf-8")


def test_the_overview_counts_what_the_tables_hold(source, report):
    words, rooms = words_of(report.out / "index.html"), source.tables["classroom_findings"]
    analysed, pairs = (rooms.status != "not_analysed").sum(), source.tables["copying_pairs"].flagged.eq(True).sum() // 2
    assert f"{len(flagged_rooms(source))} flagged for tampering of {analysed} rooms analysed" in words
    assert f"{pairs} flagged for copying" in words
    assert (
        f"{source.tables['classroom_measures'].paper_flag.eq(True).sum()} room"
        in words[: words.index("is not a flag")][-60:]
    )
    assert len(read_csv(report.out / "pairs.csv")) == pairs
    assert len(read_csv(report.out / "all_rooms.csv")) == len(rooms)


def test_false_flags_are_expected_even_where_there_is_no_flag(source):
    rooms = source.tables["classroom_findings"]
    honest = source.changed(classroom_findings=rooms.assign(status=rooms.status.replace("flagged", "clear")))
    assert read_summary(honest)[0]["classroom_findings"].false_flags.sum() == pytest.approx(2 * 0.05)
    expected = read_summary(source)[0]["classroom_findings"].false_flags.sum()
    assert expected == pytest.approx(0.05 * (len(flagged_rooms(source)) + 2))


def test_only_the_students_on_a_page_are_fetched(source):
    contents = gather_contents(source)
    whole = {room for room, students in source.asked_for.items() if students is None}
    assert whole == {*contents.shown, *contents.typical.values()}
    named = set().union(*filter(None, source.asked_for.values()))
    assert named and named <= set(source.tables["copying_pairs"].query("flagged == True").copier_id)
    for room, typical in contents.typical.items():
        assert typical.test == room.test and contents.finding(typical)["status"] == "clear"


def test_a_room_is_asked_for_by_any_of_its_names(source):
    room = RoomId(2023, 4, "math", ODD_SCHOOL, ODD_ROOM)
    assert room in gather_contents(source, requested=["/".join(map(str, room))]).shown
    assert room._replace(year=2024) in gather_contents(source, requested=[f"{ODD_SCHOOL}/{ODD_ROOM}"]).shown
    assert gather_room(source, room).shown == [room]
    with pytest.raises(InputError, match="--room 7: there is no such room"):
        gather_contents(source, requested=["7"])


def test_changes_runs_and_provisional_tests_are_shown(source, tmp_path):
    run = {
        "finished_at": datetime(2024, 6, 1, 3, tzinfo=UTC),
        "version": "9.9",
        "settings": Settings().model_dump_json(),
    }
    room = flagged_rooms(source).iloc[0][[*ROOM_KEY, "district_id"]].to_dict()
    pair = {"kind": "pair", "student_id": "pupil-gone", "other_student_id": "pupil-left", "change": "withdrawn"}
    later = source.changed(
        runs=[run | {"number": 1, "run_id": "run-0"}, run | {"number": 2, "run_id": "run-1"}],
        analysed_tests=[{"year": room["year"], "grade": 4, "subject": "math", "provisional": True}],
        finding_changes=[
            room | pair,
            room | {"kind": "room", "change": "changed", "q_value": 0.01, "previous_q_value": 0.04},
            room | {"kind": "room", "change": "withdrawn", "school_id": "closed"},
        ],
        rejected_rows=[{"district_id": "east-district", "reason": "no key", "n_rows": 3}],
    )
    write_report(later, tmp_path / "out", tmp_path / "private")
    words = words_of(tmp_path / "out" / "index.html")
    for said in ("0 new, 1 changed, 2 withdrawn", "from 4.0% to 1.0%", "No longer on file", "3 input rows were set"):
        assert said in words
    assert f"Provisional: {room['year']} grade 4 math" in words and "pupil" not in words
    page = words_of(tmp_path / "out" / room_path(RoomId.of(room)))
    assert "Provisional." in page and "finished 2024-06-01 03:00 UTC, with scoreaudit 9.9" in page
    for district in ("east-district", "west-district"):
        changes = gather_contents(later, district).tables["finding_changes"]
        assert changes.kind.tolist() == (["pair", "room", "room"] if district == room["district_id"] else [])


def test_findings_across_rooms_and_reasons_for_doubt_are_shown(source, tmp_path):
    finding = with_suspect_items(source).iloc[0]
    room, tables = finding[ROOM_KEY].to_dict(), source.tables
    flag = {"status": "flagged", "p_value": 1e-4, "strongest_year": 2023}
    keys = {"school": "school_id", "teacher": "teacher_id", "district": "district_id"}
    more = source.changed(
        **{
            f"{kind}_findings": tables[f"{kind}_findings"].query(f"{key} == '{finding[key]}'").assign(**flag)
            for kind, key in keys.items()
        },
        topic_checks=[room | {"shares_topic": True, "topic": "fractions", "n_items": 6, "n_in_topic": 5}],
        item_parameters=tables["item_parameters"].assign(suspect_key="Z"),
        retest_rooms=[room | {"n_retested": 20, "drop": 0.5, "p_value": 0.002}],
        participation=tables["participation"].assign(unscored_p=1e-3, cohort_p=None),
    )
    write_report(more, tmp_path / "out", tmp_path / "private")
    page = words_of(tmp_path / "out" / room_path(RoomId.of(room)))
    for said in ("“fractions”", "The key may be wrong", "20 students fell by 0.50 more", "The whole school ▲ Flagged"):
        assert said in page
    school = words_of(tmp_path / "out" / school_path(finding.school_id))
    assert f"Teacher {finding.teacher_id} ▲ Flagged" in school and "fewer than 1 in 10 would rise so much" in school
    overview = words_of(tmp_path / "out" / "index.html")
    assert overview.count("A pattern across") == 3 and "most of all in 2023" in overview
    assert not re.search(r"\bZ\b", page + overview)
    assert read_csv(tmp_path / "out" / "groups.csv").kind.tolist() == ["district", "school", "teacher"]


def test_the_order_of_rows_changes_nothing(source, report, tmp_path):
    shuffled = source.changed(**{name: rows.sample(frac=1, random_state=1) for name, rows in source.tables.items()})
    write_report(shuffled, tmp_path, report.private, rooms=[ODD_SCHOOL])
    again, first = everything_in(tmp_path), everything_in(report.out)
    assert [name for name in first if again[name] != first[name] and not name.startswith(".")] == []


def test_scores_only_never_reads_as_clear(source, tmp_path):
    rows = source.responses.drop(columns=["answers", "first_answers", "seconds"])
    scores_only = InMemorySource(rows, None, tests=lambda test: test == (2023, 4, "math")).with_summaries()
    write_report(scores_only, tmp_path / "out", tmp_path / "private", rooms=["007"])
    assert "nothing could be analysed for tampering or copying" in words_of(tmp_path / "out" / "index.html")
    page = next((tmp_path / "out" / "rooms").iterdir())
    assert "not analysed for tampering, because the test has scores only" in words_of(page)
    assert "Mean scores in the year before" in page.read_text("utf-8") and "○ Not flagged" not in words_of(page)


def test_a_warehouse_with_no_rows_gives_a_report_that_says_so(source, tmp_path):
    empty = source.changed(**{name: [] for name in source.tables})
    write_report(empty, tmp_path / "out", tmp_path / "private")
    assert "nothing could be analysed" in words_of(tmp_path / "out" / "index.html")
    assert "not analysed" in words_of(write_public_report(empty, tmp_path / "out"))
    assert not (tmp_path / "out" / "schools.html").exists()


def test_a_cluster_across_rooms_has_one_page(source, tmp_path):
    rows = source.responses.query("year == 2022 and grade == 3").drop(columns=["first_answers", "seconds"])
    ring = rows.drop_duplicates("school_id").index[:5]
    rows.loc[ring, "school_id"] = "007"
    rows.loc[ring, "classroom_id"] = list("abcde")
    rows.loc[ring, "answers"] = rows.answers[ring[0]]
    settings = load_settings(overrides=["detectors=copying", "copying.within=school"])
    keys = source.sheets[2022, 3, "math"].forms.rows.assign(year=2022, grade=3, subject="math")
    written = write_report(InMemorySource(rows, keys, settings), tmp_path / "out", tmp_path / "private")
    labels = set(read_csv(written.crosswalk).set_index("student_id").pseudonym[rows.student_id[ring]])
    (words,) = [words for words in map(words_of, (tmp_path / "out" / "pairs").iterdir()) if min(labels) in words]
    assert all(label in words for label in labels) and "is listed in room" in words and "Further pairs" in words


def test_long_tests_many_forms_and_rooms_of_any_size(tmp_path):
    shape = {"items": 170, "forms": 3, "several_marks": True, "not_presented": True, "cheating_share": 0}
    state = simulate_state(State(seed=2, schools=14, years=1, grades=(4,), subjects=("reading",), **shape))
    rows = state.responses.reset_index(drop=True)
    rows.loc[:799, ["school_id", "classroom_id"]] = "large", ""
    rows.loc[800:804, ["school_id", "classroom_id"]] = "small", "1"
    source = InMemorySource(rows, state.items, Settings(detectors=("tampering",)))
    write_report(source, tmp_path / "out", tmp_path / "private", rooms=["large", "small"])
    for school, classroom, size in (("large", "", 800), ("small", "1", 5)):
        page = tmp_path / "out" / room_path(RoomId(2022, 4, "reading", school, classroom))
        answered = rows[rows.school_id == school].answers.str.contains("[A-Z]").sum()
        assert len(set(re.findall(r"\b[A-Z]{5}-[A-Z]{5}\b", page.read_text("utf-8")))) == answered > 0.9 * size
        assert page.stat().st_size < 1_500_000 and "grouped by form" in words_of(page)
        assert ("an even sample" in words_of(page)) == (size == 800)


def test_names_that_differ_never_share_a_file():
    names = ["a", "A", "a ", "á", "a/", "../a", "", "CON", "学校", "校学", "x" * 500, "x" * 501]
    paths = [slug(name) for name in names] + [slug("a", "b c"), slug("a b", "c")]
    assert len(set(paths)) == len(paths)
    assert all(re.fullmatch(r"[a-z0-9][a-z0-9-]{9,70}", path) for path in paths)


def test_numbers_in_words():
    assert [one_in(p, 100_000) for p in (1, 0.42, 0.0123, 2.34e-5, 0)] == [
        "about 9 in 10",
        "about 4 in 10",
        "about 1 in 81",
        "about 1 in 43,000",
        "fewer than 1 in 100,000",
    ]
    assert spans(np.array([9, 3, 4, 7, 8])) == "3, 4 and 7 to 9"
    assert spans(pd.Series([2])) == "2"
