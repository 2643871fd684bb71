"""Bad input gets one message, with the file and the cause, and with no student's id or answers."""

import gzip

import pytest
from tests.ingest.loading import HEADER, load, prepared, write

from scoreaudit.errors import InputError
from scoreaudit.ingest import limits
from scoreaudit.settings import load_settings
from scoreaudit.spark.properties import with_properties

ROW = "2024,3,math,1,1,S1234567,,500"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "", "the file is empty"),
        ("a.csv", f"{HEADER}\n", "a header but no rows"),
        ("a.csv", f"{ROW}\n", "no header with the expected column names"),
        (
            "a.csv",
            f"{HEADER.replace('student_id', 'student')}\n{ROW}\n",
            "no column 'student_id' .the nearest is 'student'",
        ),
        ("a.csv", f"{HEADER},Answers\n{ROW},\n", "two columns are named 'answers'"),
        ("a.csv", "year,grade,subject,school_id,student_id\n2024,3,math,1,S1234567\n", "'answers' or 'scale_score'"),
        ("a.csv", f"{HEADER}\n{ROW}{' ' * limits.LINE_LENGTH}\n", "line 2 is longer than the limit"),
        ("a.csv", f'{HEADER}\n"{ROW}\n{ROW}\n{ROW}\n', "a quotation mark opens a cell"),
        ("a.csv", f"{HEADER}\n{ROW}\n".encode("utf-16"), "not utf-8 text"),
        (
            "a.csv",
            f"{HEADER}\n{ROW}\n{ROW.replace(',3,', ',UG,')}\n",
            r"1 of 2 rows \(50.0%\).*unknown grade.*line 3: 'UG'",
        ),
        ("a.csv", f"{HEADER}\n{ROW}\n{ROW.replace('math', 'Math.')}\n", "differ only in how they are typed"),
        ("a.csv.gz", gzip.compress(f"{HEADER}\n{ROW}\n".encode())[:-12], "cut short"),
        ("a.parquet", f"{HEADER}\n{ROW}\n", "damaged"),
        ("a.xlsx", f"{HEADER}\n{ROW}\n", "cannot be read as xlsx"),
        ("a.sas7bdat", f"{HEADER}\n{ROW}\n", "cannot be read as sas"),
        ("_a.csv", f"{HEADER}\n{ROW}\n", "Rename it"),
        ("a.csv", None, "no such file"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_refused(spark, tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(InputError, match=f"{name}: .*{cause}") as refusal:
        prepared(spark, tmp_path / name)
    assert "S1234567" not in str(refusal.value)


@pytest.mark.parametrize(
    ("old", "new"), [("classroom_id", "homeroom"), ("answers", "resp_2025"), ("scale_score", "pts")]
)
def test_a_column_renamed_in_next_years_file(spark, tmp_path, old, new):
    write(tmp_path / "2024.csv", HEADER, ROW)
    write(tmp_path / "2025.csv", HEADER.replace(old, new), ROW.replace("2024", "2025"))
    with pytest.raises(InputError, match=f"2025.csv: header: there is no column '{old}'.*'{new}'"):
        prepared(spark, tmp_path)


def test_a_file_that_is_cut_short_is_refused_in_a_session_that_ignores_damage(spark, tmp_path):
    lines = (ROW.replace("2024", f"2024{' ' * (number % 7)}") + f"{number * 7919 % 1009}" for number in range(50_000))
    content = gzip.compress("\n".join([HEADER, *lines]).encode())
    (tmp_path / "a.csv.gz").write_bytes(content[: len(content) * 4 // 5])
    careless = with_properties(spark, {"spark.sql.files.ignoreCorruptFiles": "true"})
    with careless, pytest.raises(InputError, match="cut short"):
        load(spark, tmp_path / "a.csv.gz")


def test_a_layout_for_the_renamed_column(spark, tmp_path):
    write(tmp_path / "2024.csv", HEADER, ROW)
    write(tmp_path / "2025.csv", HEADER.replace("classroom_id", "homeroom"), "2025,4,M,1,7,S1234567,,500")
    source = {"files": "2025*", "columns": {"classroom_id": "homeroom"}, "values": {"subject": {"m": "Math"}}}
    used = load(spark, tmp_path, sources=[source]).used
    assert used[["subject", "classroom_id"]].values.tolist() == [["math", "1"], ["math", "7"]]


def test_a_room_past_the_limit(spark, tmp_path):
    path = write(tmp_path / "a.csv", HEADER, *(f"2024,3,math,1,1,{n},A,1" for n in range(limits.STUDENTS_PER_ROOM + 1)))
    with pytest.raises(InputError, match="10,001 students in 2024 grade 3 math, past the limit"):
        prepared(spark, path, write(tmp_path / "keys.csv", "year,grade,subject,key", "2024,3,math,A"))


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["input.coding.blank=*", "input.coding.several=*"], "given for both blank and several"),
        (["input.coding.wrong=0"], "give `right` too"),
        (["input.positions.year=4-1"], "not a range"),
        (["input.columns.studnet_id=x"], "studnet_id"),
    ],
)
def test_faulty_layouts(overrides, cause):
    with pytest.raises(InputError, match=cause):
        load_settings(None, overrides)
