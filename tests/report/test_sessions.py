import html
import re
from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from tests.report.in_memory_source import OnlineSource
from tests.report.reading import everything_in, read_csv, words_of

from scoreaudit.report import plots
from scoreaudit.report.build import write_report
from scoreaudit.report.contents import gather_contents
from scoreaudit.report.delivered_grids import common_items_grid
from scoreaudit.report.grids import Mark
from scoreaudit.report.names import name_of_test, room_path, school_path, session_path
from scoreaudit.report.pages.room import room_page
from scoreaudit.report.pages.session import session_page
from scoreaudit.report.pseudonyms import Pseudonyms
from scoreaudit.report.public import public_totals, write_public_report
from scoreaudit.report.site import Site
from scoreaudit.report.source import RoomId, SessionId
from scoreaudit.settings import Settings
from scoreaudit.studies.simulate.online.frames import simulate_online
from scoreaudit.studies.simulate.online.state import OnlineState
from scoreaudit.warehouse.schema import NO_GRADE, records

PLANTED = {"coached_share": 0.03, "after_hours_share": 0.01, "class_share": 0.03, "copier_share": 0.02}
PSEUDONYM = r"\b[A-Z]{5}-[A-Z]{5}\b"


def reported(folder, settings, **shape):
    simulated = simulate_online(OnlineState(seed=3, schools=30, **PLANTED, **shape))
    source = OnlineSource(simulated, settings)
    written = write_report(source, folder / "out", folder / "private")
    flagged = records(source.tables["session_findings"].query("status == 'flagged'"))
    crosswalk = read_csv(written.crosswalk)
    return SimpleNamespace(
        out=folder / "out", rows=simulated.responses, source=source, flagged=flagged, crosswalk=crosswalk
    )


@pytest.fixture(scope="module")
def bank(tmp_path_factory):
    return reported(tmp_path_factory.mktemp("bank"), Settings())


@pytest.fixture
def drawn(monkeypatch):
    """The grids whose timelines are drawn."""
    grids, draw = [], plots.timeline
    monkeypatch.setattr(plots, "timeline", lambda grid, *rest: grids.append(grid) or draw(grid, *rest))
    return grids


def table_of(path, name):
    table = re.search(rf'(?s)<table id="{name}".*?</table>', path.read_text("utf-8"))[0]
    heads, *rows = (
        [
            html.unescape(re.sub("<[^>]*>", "", cell)).strip()
            for cell in re.findall(r"(?s)<t[hd]\b[^>]*>(.*?)</t[hd]>", row)
        ]
        for row in table.split("<tr")[1:]
    )
    return pd.DataFrame(rows, columns=heads)


def test_a_sessions_page_lists_what_the_tables_hold(bank):
    assert {name for name in everything_in(bank.out) if name.startswith("sessions/")} == {
        session_path(SessionId.of(row)) for row in bank.flagged
    }
    assert len(bank.flagged) > 3
    students, proctors = (bank.crosswalk.set_index(name).pseudonym for name in ("student_id", "proctor_id"))
    for finding in bank.flagged:
        path, key = bank.out / session_path(SessionId.of(finding)), pd.DataFrame([SessionId.of(finding)._asdict()])
        words, listed = words_of(path), table_of(path, "students").set_index("Student")
        stored = bank.source.tables["session_students"].merge(key)
        assert sorted(listed.index) == sorted(students[stored.student_id])
        marked = stored[stored.touched_chance > 0.5]
        gained = listed["Points gained, if so"][listed["Fits the pattern"] == "Yes"]
        assert gained.to_dict() == dict(
            zip(students[marked.student_id], marked.points_gained.map("{:.1f}".format), strict=True)
        )
        assert f"fits {finding['n_suspect_students']:.0f} of its {finding['n_students']} students" in words
        assert f"Proctor {proctors[finding['proctor_id']]}" in words and finding["strength"].capitalize() in words
        facts = bank.source.tables["clock_facts"].merge(key)
        assert all(detail in words for detail in facts.detail) and ("No fact from" in words) == facts.empty


def test_each_cell_is_the_students_own_answer_at_its_time(bank, drawn):
    site = Site(gather_contents(bank.source), Pseudonyms())
    most, n_outlined = bank.source.sheets[2025, 5, "math"].forms.bank.set_index("item_id").max_points, 0
    for session in site.contents.sessions:
        session_page(site, session)
        grid = drawn.pop()
        for student in site.contents.rows("session_students", **session._asdict()):
            row = grid.labels.index(site.pseudonyms(student["student_id"]))
            given = bank.rows[
                (bank.rows.student_id == student["student_id"]) & (bank.rows.session_id == session.session_id)
            ]
            cells = grid.marks[row] != Mark.NONE
            assert grid.numbers[cells].tolist() == given.position.tolist()
            assert (pd.to_datetime(grid.times[row, cells], unit="s") == given.answered_at).all()
            marks, symbols = grid.marks[row, cells], grid.symbols[row, cells]
            counts, is_right = marks != Mark.FILLED_IN, given.points.to_numpy() == most[given.item_id].to_numpy()
            assert (np.isin(marks, [Mark.RIGHT, Mark.CHANGED_TO_RIGHT]) == is_right & counts).all()
            assert ((marks == Mark.WRONG) == (given.points == 0) & counts).all()
            assert ((symbols == "+") == (given.points > given.first_points) & counts).all()
            assert grid.suspect[row] == (student["touched_chance"] > 0.5)
            assert grid.numbers[grid.outlined[row]].tolist() == (
                sorted(student["positions"]) * grid.suspect[row].item()
            )
        n_outlined += grid.outlined.sum()
    assert n_outlined > 100


def test_honest_students_earn_what_is_expected_of_them(bank):
    rooms = bank.source.tables["classroom_findings"].query("p_value > 0.05")
    honest = rooms[~rooms.school_id.isin([row["school_id"] for row in bank.flagged])]
    given = [room.delivery for room in bank.source.evidence(dict.fromkeys(map(RoomId.of, records(honest)))).values()]
    points, expected = (
        np.concatenate([getattr(own, name)[own.counted] for own in given]) for name in ("points", "expected")
    )
    assert expected.mean() == pytest.approx(points.mean(), rel=0.03) and np.corrcoef(points, expected)[0, 1] > 0.3


def test_a_flagged_class_is_drawn_over_all_its_sessions(bank, drawn):
    site = Site(gather_contents(bank.source), Pseudonyms())
    assert site.contents.shown
    for room in site.contents.shown:
        room_page(site, room)
        grid, finding, path = drawn.pop(), site.contents.finding(room), bank.out / room_path(room)
        assert grid.marks.shape == (finding["n_students"], 36) and grid.suspect.sum() == finding["n_suspect_students"]
        given = bank.rows[(bank.rows.school_id == room.school_id) & (bank.rows.classroom_id == room.classroom_id)]
        sat = table_of(path, "sessions").set_index("Session")["Of these students"].astype(int)
        assert sat.to_dict() == given.groupby("session_id").student_id.nunique().to_dict()
        assert "hard items \N{EN DASH} Not analysed Not analysed, because the method needs a fixed form" in words_of(
            path
        )


def test_a_pair_on_a_bank_is_drawn_on_the_items_that_were_compared(bank):
    site = Site(gather_contents(bank.source), Pseudonyms())
    assert site.clusters
    for cluster in site.clusters:
        for pair in cluster.pairs:
            grid, matched = common_items_grid(cluster.students.delivery, cluster.labels, [pair["rows"]], True)
            counts = [cells.any(axis=0).sum() for cells in (grid.marks != Mark.NONE, matched, grid.outlined)]
            assert counts == [pair["items_compared"], pair["matches"], pair["wrong_matches"]]
    for page in (bank.out / "pairs").iterdir():
        assert "need a fixed form, and do not apply" in words_of(page) and "When the answers" in words_of(page)


def test_an_online_report_gives_away_nothing_and_speaks_of_no_paper(bank):
    texts, drifted = everything_in(bank.out), bank.source.tables["item_drift"].query("flagged == True").item_id
    text = "".join(texts.values())
    assert not set(re.findall(r"\d+", text)) & set(bank.rows.student_id)
    staff = set(bank.rows.proctor_id) - set(bank.rows.teacher_id)  # a teacher is named as such
    assert staff and [name for name in staff if name in text] == []
    assert {name for name in bank.rows.item_id.unique() if name in text} == set(drifted) != set()
    assert set(re.findall(PSEUDONYM, text)) == set(bank.crosswalk.pseudonym)
    for page in bank.out.rglob("*.html"):
        assert not re.search(r"(?i)sheet|scann|eras|\bnan\b", words_of(page)), page.name
        for link in re.findall(r'href="([^#"]+)', texts[page.relative_to(bank.out).as_posix()]):
            assert (page.parent / link).exists()


def test_the_overview_schools_and_exports_count_sessions_and_proctors(bank):
    tables, words = bank.source.tables, words_of(bank.out / "index.html")
    assert (
        f"{len(bank.flagged)} flagged for tampering of {tables['session_findings'].p_value.count()} sessions" in words
    )
    kinds, proctors = (
        table_of(bank.out / "index.html", "findings-table").Kind,
        tables["proctor_findings"].query("status == 'flagged'"),
    )
    assert (kinds == "Session").sum() == len(bank.flagged) and (kinds == "Proctor").sum() == len(proctors) > 0
    assert len(table_of(bank.out / "index.html", "facts-table")) == len(tables["clock_facts"]) > 0
    book = pd.read_excel(bank.out / "findings.xlsx", sheet_name=None, dtype=object)
    assert [len(book[name]) for name in ("Sessions", "Proctors", "Clock facts")] == [
        len(bank.flagged),
        len(proctors),
        len(tables["clock_facts"]),
    ]
    assert len(read_csv(bank.out / "all_sessions.csv")) == len(tables["session_findings"])
    for school_id, proctor in zip(book["Proctors"].school_id, book["Proctors"].proctor, strict=True):
        assert f"Proctor {proctor} ▲ Flagged" in words_of(bank.out / school_path(school_id))


def test_an_extract_has_only_its_own_sessions_and_no_count_of_the_states(bank, tmp_path):
    facts, sessions = bank.source.tables["clock_facts"], bank.source.tables["session_findings"]
    district = facts.merge(sessions.query("status == 'flagged'"), on=["school_id", "session_id"]).district_id.iloc[0]
    write_report(bank.source, tmp_path / "out", tmp_path / "private", district=district)
    texts, own = everything_in(tmp_path / "out"), sessions[sessions.district_id == district]
    assert sum(name.startswith("sessions/") for name in texts) == own.status.eq("flagged").sum()
    for name in ("all_sessions", "clock_facts"):
        assert set() < set(read_csv(tmp_path / "out" / f"{name}.csv").school_id) <= set(own.school_id)
    assert set(read_csv(tmp_path / "out" / "proctors.csv").school_id) <= set(own.school_id)
    assert facts.detail.str.contains("of the test's").all()
    assert not re.search(r"\d of the test(&#39;|')s", "".join(texts.values()))


def test_public_counts_of_sessions_rest_on_enough_different_children(bank, tmp_path):
    write_public_report(bank.source, tmp_path)
    assert read_csv(tmp_path / "totals.csv").sessions_flagged[0] == str(len(bank.flagged))
    assert not re.search(rf"{PSEUDONYM}|math-s", "".join(everything_in(tmp_path).values()))
    sessions = bank.source.tables["session_findings"].assign(status="clear")
    sessions.loc[:1, ["status", "n_students"]] = "flagged", 6  # which may be the same six twice
    totals = public_totals(bank.source.tables | {"session_findings": sessions})
    assert totals.sessions_flagged[0] == "withheld" and set(totals.sessions_flagged) <= {"withheld", 0}


def test_a_sessions_changed_flags_are_listed(bank, tmp_path):
    run = {"finished_at": datetime(2025, 6, 1, tzinfo=UTC), "version": "1", "settings": Settings().model_dump_json()}
    new = bank.source.tables["finding_changes"].query("kind == 'session'")
    gone = new[:1].assign(change="withdrawn", session_id="<gone>")
    runs = [run | {"number": number, "run_id": f"run-{number}"} for number in (0, 1)]
    write_report(
        bank.source.changed(runs=runs, finding_changes=pd.concat([new, gone])), tmp_path / "out", tmp_path / "private"
    )
    changes = table_of(tmp_path / "out" / "index.html", "changes-table")
    assert changes.loc[0, ["Flag", "Detail"]].tolist() == ["Session <gone>", "No longer on file."]
    assert changes.Change.eq("New").sum() == len(bank.flagged)


def test_without_stamps_the_seconds_are_summed(bank, drawn):
    site = Site(gather_contents(bank.source), Pseudonyms())
    for room in site.contents.evidence.values():
        room.delivery.times[:] //= 86_400
        room.delivery.times[:] *= 86_400
    session = min(site.contents.sessions)
    assert "Minutes of work" in session_page(site, session)
    given = bank.rows[(bank.rows.school_id == session.school_id) & (bank.rows.session_id == session.session_id)]
    seconds = given.groupby(given.student_id.map(site.pseudonyms)).seconds.sum()
    np.testing.assert_allclose(np.nanmax(drawn[0].times, axis=1), seconds[drawn[0].labels], rtol=1e-5)


def test_a_session_on_paper_has_no_times(tmp_path):
    paper = reported(tmp_path, Settings(detectors=("tampering", "changes")), adaptive=False, strings=True)
    assert paper.flagged
    for finding in paper.flagged:
        path = paper.out / session_path(SessionId.of(finding))
        words = words_of(path)
        assert "order of the booklet" in words and "original sheets" in words and "clock" not in words
        assert table_of(path, "students")["Fits the pattern"].eq("Yes").sum() == finding["n_suspect_students"]


def test_a_programme_without_grades_is_given_none():
    assert [name_of_test(2025, grade, "law") for grade in (NO_GRADE, 0, 5)] == [
        "2025 law",
        "2025 kindergarten law",
        "2025 grade 5 law",
    ]
