"""No delivery loses or reverts what the warehouse holds, unless it says so."""

import os
import shutil

import pytest
from tests.ingest.loading import HEADER, load, write
from tests.ingest.nights import KEYS, deliver, night, stored

from scoreaudit.errors import InputError
from scoreaudit.ingest import delivery as ingest
from scoreaudit.ingest import reading, reasons
from scoreaudit.settings import Settings
from scoreaudit.warehouse.store import Warehouse

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:The pyarrow engine")]
DEFAULTS = Settings()


def rows(year=2022, students=range(100), answers="ABCDABCDAB"):
    return [f"{year},3,math,{n % 20 // 5},1,s{n},{answers},{200 + n}" for n in students]


@pytest.fixture
def held(spark, tmp_path):
    """100 students in 4 schools; a correction to one of them, and to the key."""
    inbox = tmp_path / "inbox"
    deliver(inbox / "responses.csv", HEADER, *rows())
    deliver(inbox / "fix.csv", HEADER, *rows(students=[7], answers="DDDDDDDDDD"))
    deliver(tmp_path / "keys" / "keys.csv", KEYS, "2022,3,math,AAAAAAAAAA", "2023,3,math,AAAAAAAAAA")
    deliver(tmp_path / "keys" / "fixed.csv", KEYS, "2022,3,math,BAAAAAAAAA")
    warehouse = Warehouse(spark, str(tmp_path / "warehouse"))
    night(warehouse, [str(inbox)], str(tmp_path / "keys"), settings=DEFAULTS)
    return warehouse


def tonight(warehouse, *paths, keys=None, accept=()):
    return night(warehouse, list(map(str, paths)), keys and str(keys), "later", DEFAULTS, list(map(str, accept)))


def by_student(warehouse, column="answers"):
    found = stored(warehouse, "responses")
    assert len(found) == len({(row["year"], row["student_id"]) for row in found})
    return {row["student_id"]: row[column] for row in found if row["year"] == 2022}


def test_a_file_that_replaces_another_may_drop_only_a_few_students(held, tmp_path):
    path, before = tmp_path / "inbox" / "responses.csv", by_student(held)
    for lines, cause in [
        (rows(2023), "99 of that file's 99 students .* all of 2022 grade 3 math"),
        (rows()[:80], "20 of that file's 99 students .* above the 10%"),
        (rows(answers=""), "99 of that file's 99 students would lose their answers"),
    ]:
        with pytest.raises(InputError, match=f"responses.csv: .*{cause}.* --accept {path}"):
            tonight(held, deliver(path, HEADER, *lines))
    path.write_text("\n".join([HEADER, *rows()[:98]])[:-1])
    with pytest.raises(InputError, match="lacks 2 students and stops within a line"):
        tonight(held, path)
    with pytest.raises(InputError, match=r"fix\.csv: .* 1 of that file's 1 students"):  # s7 would be reverted
        tonight(held, deliver(path.with_name("fix.csv"), HEADER, *rows(students=[8], answers="CCCCCCCCCC")))
    assert by_student(held) == before
    assert tonight(held, deliver(path, HEADER, *rows()[:97])).rows_dropped == 3
    assert tonight(held, deliver(path, HEADER, *rows()[:50]), accept=[path]).rows_dropped == 47
    assert set(by_student(held)) == {f"s{n}" for n in range(50)}


def test_even_a_small_school_may_not_vanish(spark, tmp_path):
    warehouse, lines = Warehouse(spark, str(tmp_path / "warehouse")), rows(answers="")
    tonight(warehouse, deliver(tmp_path / "a.csv", HEADER, *lines, "2022,3,math,tiny,1,t,,200"))
    with pytest.raises(InputError, match="all of school tiny"):
        tonight(warehouse, deliver(tmp_path / "a.csv", HEADER, *lines))


def test_a_name_may_be_used_again_once_the_old_file_has_another(held, tmp_path):
    inbox, before = tmp_path / "inbox", by_student(held)
    shutil.copy(inbox / "responses.csv", inbox / "2022.csv")
    deliver(inbox / "responses.csv", HEADER, *rows(2024))
    deliver(tmp_path / "keys" / "fixed.csv", KEYS, "2024,3,math,CCCCCCCCCC")
    summary = tonight(held, inbox, keys=tmp_path / "keys")
    assert (summary.rows_used, summary.rows_dropped, by_student(held)) == (200, 0, before)
    assert [row["key"] for row in stored(held, "items") if (row["year"], row["position"]) == (2022, 1)] == ["B"]


def test_touched_moved_and_linked_files_are_the_same_files(held, tmp_path):
    inbox, before = tmp_path / "inbox", by_student(held)
    for path in (inbox / "responses.csv", tmp_path / "keys" / "keys.csv"):
        os.utime(path)
    write(inbox / "r.csv.filepart", HEADER, "2022,3,math,0,1,s3,ABCDABCDAB,20")
    summary = tonight(held, inbox, keys=tmp_path / "keys")
    assert {file.state for file in summary.files} == {"unchanged"}
    assert summary.notes == [f"{inbox}/r.csv.filepart: not read, as the name is that of an unfinished or spare copy."]

    renamed, link = inbox.rename(tmp_path / "renamed"), tmp_path / "link"
    link.symlink_to(renamed)
    summary = tonight(held, renamed, link, keys=(tmp_path / "keys").rename(tmp_path / "other_keys"))
    assert (summary.rows_read, {file.state for file in summary.files}) == (101, {"moved"})
    assert (by_student(held), by_student(held, "scale_score")["s3"], before["s7"]) == (before, 203, "DDDDDDDDDD")
    assert [row["key"] for row in stored(held, "items") if (row["year"], row["position"]) == (2022, 1)] == ["B"]

    other_name = renamed if by_student(held, "file")["s7"].startswith(str(link)) else link
    ingest.withdraw(held, [str(other_name / "fix.csv")], "withdrawal")
    assert any("fix.csv and 1 more: not read, as it was withdrawn" in n for n in tonight(held, renamed, link).notes)
    assert by_student(held)["s7"] == "ABCDABCDAB"
    tonight(held, link, accept=[link / "fix.csv"])
    assert by_student(held)["s7"] == "DDDDDDDDDD"


def test_scores_that_come_later_join_the_answers_until_they_are_withdrawn(held, tmp_path):
    answers, scores = by_student(held), by_student(held, "scale_score")
    lines = [f"2022,3,math,{n % 20 // 5},s{n},{'' if n == 1 else 500 + n}" for n in range(101)]
    path = deliver(tmp_path / "scores.csv", "year,grade,subject,school_id,student_id,scale_score", *lines)
    assert tonight(held, path).set_aside == {reasons.SCORE_JOINED: 99, reasons.SUPERSEDED: 2}
    assert by_student(held) == answers | {"s100": None}
    assert by_student(held, "scale_score") == {f"s{n}": 201 if n == 1 else 500 + n for n in range(101)}
    ingest.withdraw(held, [path], "withdrawal")
    assert (by_student(held), by_student(held, "scale_score")) == (answers, scores)


def test_a_child_is_moved_by_a_correction_but_a_namesake_is_not(spark, tmp_path):
    keys = write(tmp_path / "keys.csv", KEYS, "2022,3,math,AAAAAAAAAA")
    deliver(tmp_path / "a.csv", "year,grade,subject,school_id,student_id,scale_score", "2022,3,math,0,s2,777")
    deliver(tmp_path / "b.csv", HEADER, *rows(students=[0, 1]), "2022,3,math,0,1,s2,ABCDABCDAB,")
    deliver(tmp_path / "c.csv", HEADER, "2022,3,math,new,4,s0,ABCDABCDAA,210")
    deliver(tmp_path / "d.csv", HEADER, "2022,3,math,far,4,s1,CDABDDCABB,333")
    used = load(spark, tmp_path, keys).used
    assert sorted(used[["student_id", "school_id", "scale_score"]].values.tolist()) == [
        *[["s0", "new", 210], ["s1", "0", 201], ["s1", "far", 333], ["s2", "0", 777]]
    ]


def test_other_reading_code_reads_the_files_again(held, tmp_path, monkeypatch):
    (tmp_path / "inbox" / "fix.csv").unlink()
    monkeypatch.setattr(reading, "reader_fingerprint", lambda: "mended")
    summary = tonight(held)
    assert {row["file"].rpartition("/")[2]: row["reader"] == "mended" for row in stored(held, "loaded_files")} == {
        **dict.fromkeys(["responses.csv", "keys.csv", "fixed.csv"], True),
        "fix.csv": False,
    }
    assert "fix.csv: its rows stand as another version" in summary.notes[0]
    assert by_student(held)["s7"] == "DDDDDDDDDD"


def test_erasure_finds_an_id_in_any_column_and_says_which_matched_nobody(spark, tmp_path):
    garbled = ["2022,3,math,S7654321,1,,,200", "2022,S7654321,math,0,1,a,,200", "2022,3,math,0,1,b,s7654321,200"]
    garbled += ["2022,3,S7654321,0,1,c,ABCD,200", "2022,UG,math,0,1,d,,424242"]
    warehouse = Warehouse(spark, str(tmp_path / "warehouse"))
    keys = deliver(tmp_path / "keys.csv", KEYS, "2022,3,math,AAAAAAAAAA")
    night(warehouse, [deliver(tmp_path / "a.csv", HEADER, *rows(), *garbled)], keys)
    summary = ingest.erase(warehouse, ["S7654321", "", "nobody", "s5", "424242"], "erasure")
    assert (summary.rows_erased, summary.ids_not_found) == (5, 1)
    assert summary.notes[0].startswith("1 of the 4 ids matched nobody, on these lines of the list: 3.")
    for table in ("rejected_rows", "responses", "loaded_files"):
        assert not any(text in repr(stored(warehouse, table)) for text in ("7654321", "424242", "'s5'"))
