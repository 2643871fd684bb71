import hashlib
import re
import stat

import numpy as np
import pytest
from tests.report.reading import everything_in, read_csv, words_of

from scoreaudit.errors import InputError
from scoreaudit.report.build import write_report
from scoreaudit.report.contents import gather_contents
from scoreaudit.report.pseudonyms import PrivateFolder, Pseudonyms

PSEUDONYM = r"\b[A-Z]{5}-[A-Z]{5}\b"


def test_no_student_id_is_in_any_file(source, report):
    texts = everything_in(report.out)
    assert [name for name, text in texts.items() if "pupil" in text] == []
    digits = set(re.findall(r"\d{11}", "".join(texts.values())))
    assert not digits & set(source.responses.student_id.str.removeprefix("pupil"))


def test_the_crosswalk_names_just_those_who_are_shown(source, report):
    crosswalk = read_csv(report.crosswalk)
    shown = set(re.findall(PSEUDONYM, "".join(everything_in(report.out).values())))
    assert set(crosswalk.pseudonym) == shown and len(shown) == len(crosswalk) > 100
    assert set(crosswalk.student_id) <= set(source.responses.student_id)


def test_the_key_and_crosswalk_are_the_owners_alone(report):
    assert not report.crosswalk.is_relative_to(report.out)
    assert stat.S_IMODE(report.private.stat().st_mode) == 0o700
    for path in (report.crosswalk, report.private / "pseudonym.key"):
        assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_pseudonyms_last_and_depend_on_the_key(tmp_path):
    first, again, other = (
        PrivateFolder(tmp_path / private, tmp_path / out).pseudonyms()("007")
        for private, out in (("one", "a"), ("one", "b"), ("two", "a"))
    )
    assert first == again != other
    pseudonyms = Pseudonyms(hashlib.sha256(b"key").digest())
    assert len({pseudonyms(str(number)) for number in range(20_000)}) == 20_000
    assert pseudonyms("007") != pseudonyms("7")


def test_the_key_is_never_inside_the_report_nor_replaced(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    assert PrivateFolder(None, tmp_path / "out").path == tmp_path / "data" / "scoreaudit"
    (tmp_path / "out").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "out")
    for private, out in ((None, tmp_path), (tmp_path / "link" / "keys", tmp_path / "out")):
        with pytest.raises(InputError, match="inside the report"):
            PrivateFolder(private, out)
    (tmp_path / "pseudonym.key").write_text("")
    with pytest.raises(InputError, match="not a pseudonym key"):
        PrivateFolder(tmp_path, tmp_path / "out").pseudonyms()


def test_letters_appear_only_when_asked_for(source, report, tmp_path):
    write_report(source, tmp_path / "out", report.private, show_answers=True)
    for folder, expected in ((report.out, False), (tmp_path / "out", True)):
        text = "".join(everything_in(folder).values())
        assert bool(re.search(r">[A-D.]{8,}<", text.replace(".", ""))) == expected
        assert ("reveals the answer key" in text) == expected


@pytest.fixture(scope="module")
def extract(source, report, tmp_path_factory):
    out = tmp_path_factory.mktemp("extract")
    write_report(source, out, report.private, district="east-district")
    return out


def test_an_extract_names_nothing_of_another_district(source, report, extract):
    assert "west0" in "".join(everything_in(report.out).values())
    texts = everything_in(extract)
    assert [name for name, text in texts.items() if re.search("west[0-]|pupil", text)] == []
    own = source.tables["classroom_findings"].query("district_id == 'east-district' and status == 'flagged'")
    assert sum(name.startswith("rooms/") for name in texts) == len(own) > 0
    assert "Can the chances be trusted" not in words_of(extract / "index.html")


def test_an_extract_does_not_depend_on_other_districts_rows(source, report, extract, tmp_path):
    """All but the number of false flags to expect, which follows from the test's threshold."""

    def own(rows):
        return rows[~rows.school_id.str.startswith("west", na=False)] if "school_id" in rows else rows

    alone = source.changed(**{name: own(rows) for name, rows in source.tables.items()})
    alone.put("prevalence", source.tables["prevalence"].query("level == 'east-district'"))
    alone.put("district_findings", source.tables["district_findings"].query("district_id == 'east-district'"))
    for name in ("calibration", "prevalence_curve"):
        alone.put(name, [])
    write_report(alone, tmp_path, report.private, district="east-district")
    first, second = (
        {name: re.sub(r"(?s)expected to flag.*?here\.", "", text) for name, text in everything_in(folder).items()}
        for folder in (extract, tmp_path)
    )
    assert [name for name in first | second if first[name] != second[name] and not name.startswith(".")] == []


def test_an_extract_leaves_out_visitors_and_scores_earned_elsewhere(source):
    whole = gather_contents(source, "east-district")
    room = next(room for room in whole.shown if room.year == 2023)
    sheets = whole.evidence[room]
    visitor, mover = sheets.student_ids[np.isfinite(sheets.scores).all(axis=1)][:2]
    copier = whole.tables["copying_pairs"].copier_id.iloc[0]
    rows, moved = source.responses, source.changed()
    elsewhere = rows.student_id.isin([visitor, copier]) | ((rows.student_id == mover) & (rows.year == 2024))
    moved.responses = rows.assign(district_id=rows.district_id.mask(elsewhere, "west-district"))
    contents = gather_contents(moved, "east-district")
    sheets = contents.evidence[room]
    assert visitor not in sheets.student_ids
    assert np.isfinite(sheets.scores[sheets.student_ids == mover]).tolist() == [[True, True, False]]
    assert not contents.tables["copying_pairs"][["copier_id", "source_id"]].eq(copier).any(axis=None)


def test_an_extracts_reasons_count_nobody_elses_rooms(source):
    reasons = {
        "the test has 27 rooms of 5 or more students, and calibration needs 30": "27",
        "1,234 students could be tested, and calibration needs 2000": "234",
        "copying.keep=all would store 12,345,678 pairs, and the limit is 10,000,000 a test": "345",
    }
    test = {"year": 2023, "grade": 4, "subject": "math", "analysed": False}
    coverage = [test | {"detector": str(number), "reason": reason} for number, reason in enumerate(reasons)]
    reworded = gather_contents(source.changed(coverage=coverage), "east-district").tables["coverage"].reason
    for (reason, figure), words in zip(reasons.items(), reworded, strict=True):
        assert figure not in words and words.endswith(reason[-12:])


def test_an_unknown_district_writes_nothing(source, tmp_path):
    with pytest.raises(InputError, match="--district north: the warehouse has no room"):
        write_report(source, tmp_path / "out", tmp_path / "private", district="north")
    assert list(tmp_path.iterdir()) == []
