"""Strength, odds, sensitivity and shared patterns: what the pages say of how much a finding means."""

import re
from types import SimpleNamespace

import pandas as pd
import pytest
from tests.report.reading import everything_in, read_csv, words_of

from scoreaudit.detectors.findings import PATTERN_WORDS
from scoreaudit.report.build import write_report
from scoreaudit.report.findings import PATTERN_NAMES
from scoreaudit.report.names import room_path, school_path
from scoreaudit.report.public import write_public_report
from scoreaudit.report.source import RoomId

NEW_COLUMNS = ["strength", "teaching_could_explain", "sensitivity", "shared_pattern", "suspect_positions"]
LOW = "Low sensitivity: most tampering could not be seen on 2024 grade 4 math."


@pytest.fixture(scope="module")
def made(source, report, tmp_path_factory):
    """2023's flagged rooms share a pattern, 2024 has low sensitivity, and one room narrowly misses its flag."""
    rooms, folder = (
        source.tables["classroom_findings"].astype(dict.fromkeys(NEW_COLUMNS, object)),
        tmp_path_factory.mktemp("weight"),
    )
    is_flagged = rooms.status == "flagged"
    shares = is_flagged & (rooms.year == 2023)
    near_miss = rooms.index[(rooms.status == "clear") & (rooms.year == 2023)][0]
    rooms.loc[near_miss, ["p_value", "reason"]] = 2e-4, "no sign of tampering"
    rooms.loc[is_flagged, ["strength", "teaching_could_explain", "p_value"]] = "borderline", True, 1e-30
    rooms.loc[shares, ["strength", "teaching_could_explain"]] = "overwhelming", False
    rooms = rooms.assign(
        sensitivity=rooms.year.map({2023: 0.8, 2024: 0.1}),
        shared_pattern=shares.map({True: 1}),
        suspect_positions=[[("", [3, 7, 8, 9] if one else [])] for one in shares],
    )
    pattern = {"year": 2023, "grade": 4, "subject": "math", "shared_pattern": 1, "items": ["<i>", "i007"]}
    changed = source.changed(classroom_findings=rooms, shared_patterns=[pattern | {"n_rooms": 987, "n_schools": 654}])
    clear = RoomId.of(rooms.loc[near_miss])
    write_report(changed, folder / "state", report.private, rooms=["/".join(map(str, clear))])
    write_report(changed, folder / "east", report.private, district="east-district")
    write_public_report(changed, folder / "public")
    return SimpleNamespace(
        folder=folder,
        out=folder / "state",
        sharing=[RoomId.of(row) for _, row in rooms[shares].iterrows()],
        alone=RoomId.of(rooms[is_flagged & ~shares & (rooms.n_suspect_students > 0)].iloc[0]),
        near_miss=clear,
    )


def test_every_pattern_has_a_name():
    assert set(PATTERN_WORDS) <= set(PATTERN_NAMES)


def test_a_flags_strength_and_teaching_are_in_lists_and_on_its_page(made):
    page = words_of(made.out / room_path(made.alone))
    assert "evidence is borderline" in page and "Unusual teaching could leave such answers too" in page
    assert "is overwhelming. Teaching alone is unlikely" in words_of(made.out / room_path(made.sharing[0]))
    for listing in ("index.html", school_path(made.alone.school_id)):
        assert "Borderline teaching could explain it" in words_of(made.out / listing)
    flags = read_csv(made.out / "findings.csv")
    assert set(flags.strength + flags.teaching_could_explain) == {"borderlineTrue", "overwhelmingFalse"}


def test_the_items_named_are_the_findings_own(made):
    assert "students, on items 3 and 7 to 9." in words_of(made.out / room_path(made.sharing[0]))
    assert "no suspect items in common" in words_of(made.out / room_path(made.alone))
    assert set(read_csv(made.out / "findings.csv").suspect_positions) == {"", "3 and 7 to 9"}


def test_no_odds_are_longer_than_the_number_compared(source, made):
    rooms = source.tables["classroom_findings"]
    for path in (made.out / "rooms").iterdir():
        odds = re.findall(r"(?:about|fewer than) 1 in ([\d,]*\d)", words_of(path))
        assert 0 < max(int(number.replace(",", "")) for number in odds) <= rooms.groupby("year").p_value.count().max()
    n_pairs = source.tables["copying_rooms"].groupby("year").pairs_tested.sum().max() / 2
    for path in (made.out / "pairs").iterdir():
        assert int(re.search(r"1 in ([\d,]*\d)", words_of(path))[1].replace(",", "")) <= n_pairs
    assert "million" not in "".join(everything_in(made.out).values())


def test_a_near_miss_never_reads_as_no_sign(made):
    page = words_of(made.out / room_path(made.near_miss))
    assert "unusual, but not enough for a flag" in page and "no sign" not in page.lower()
    rooms = read_csv(made.out / "all_rooms.csv")
    assert not rooms.reason[pd.to_numeric(rooms.p_value) < 0.01].str.contains("no sign").any()


def test_rooms_that_share_a_pattern_are_shown_together(made):
    overview, (first, *others) = (made.out / "index.html").read_text("utf-8"), made.sharing
    together = overview[overview.index('id="shared"') : overview.index('id="changes"')]
    assert set(re.findall(r'href="(rooms/.*?)"', together)) == set(map(room_path, made.sharing))
    assert "&lt;i&gt; and i007" in together
    page = (made.out / room_path(first)).read_text("utf-8")
    assert sum(room_path(other) in page for other in others) == min(len(others), 10) > 0
    assert f'id="{re.search("#(shared-[a-z0-9-]+)", page)[1]}"' in together
    assert "A shared pattern" not in words_of(made.out / room_path(made.alone))


def test_an_extract_lists_and_counts_only_its_own_rooms_of_a_pattern(made):
    own = [room for room in made.sharing if not room.school_id.startswith("west")]
    assert 0 < len(own) < len(made.sharing)
    assert f"2023 grade 4 math: {len(own)} room" in words_of(made.folder / "east" / "index.html")
    assert not re.search("west[0-]", "".join(everything_in(made.folder / "east").values()))


def test_low_sensitivity_is_said_wherever_the_tests_rooms_are(made):
    pages = ["index.html", "schools.html", school_path(made.alone.school_id), room_path(made.alone)]
    for path in [
        *(made.out / page for page in pages),
        made.folder / "east/index.html",
        made.folder / "public/index.html",
    ]:
        assert LOW in words_of(path)
    assert "Low sensitivity:" not in words_of(made.out / room_path(made.sharing[0]))
    assert re.search(r"2023 grade 4 math \d+ 80% 2024 grade 4 math \d+ 10% low", words_of(made.out / "index.html"))
    for name, year in (("state/all_rooms.csv", "year"), ("state/findings.csv", "year"), ("public/totals.csv", "level")):
        rows = read_csv(made.folder / name)
        assert set(rows.note[rows[year] == "2024"]) == {LOW} and set(rows.note[rows[year] == "2023"]) == {""}
    assert LOW in everything_in(made.out)["findings.xlsx"]


def test_an_older_runs_report_claims_nothing_that_it_did_not_measure(source, report, tmp_path):
    older = source.changed(
        classroom_findings=source.tables["classroom_findings"].drop(columns=NEW_COLUMNS), shared_patterns=[]
    )
    write_report(older, tmp_path, report.private)
    assert "Not measured" in words_of(tmp_path / "index.html")
    words = " ".join(map(words_of, tmp_path.rglob("*.html")))
    assert "students, on items" in words and not re.search("Low sensitivity|[Tt]eaching (could|alone|is unl)", words)
