"""Rows as people type and save them, and rows that have broken other tools."""

import pytest
from tests.ingest.loading import HEADER, load, write

from scoreaudit.ingest import reasons
from scoreaudit.settings import Settings

YEARS = ["2024", "2023-24", "2023_2024", "2023/2024", "SY24", "SY 2023-24", "sy2324", "23-24", "2024.0", "2023\u201324"]
GRADES = {"03": 3, "3rd": 3, "Grade 3": 3, "3.0": 3, "K": 0, "kg": 0, "PK": -1, "12": 12, "\xa04 ": 4}
SCORES = {
    '"435,5"': 435.5,
    "435.5": 435.5,
    '"1,234.5"': 1234.5,
    '"1.234,5"': 1234.5,
    "-3": -3,
    "1.5E-4": 0.00015,
    '"1\xa0234,5"': 1234.5,
    " 7 ": 7,
}
NO_SCORES = ["INV", "DNA", "na", "", "NaN", "-"]
UNUSABLE = {
    "2024,UG,math,1,1,{},ABCD,1": reasons.GRADE,
    "2024,99,math,1,1,{},ABCD,1": reasons.GRADE,
    "2022-24,3,math,1,1,{},ABCD,1": reasons.YEAR,
    "2024-04-15,3,math,1,1,{},ABCD,1": reasons.YEAR,
    "2024,3,,1,1,{},ABCD,1": reasons.SUBJECT,
    "2024,3,math,,1,{},ABCD,1": reasons.NO_SCHOOL,
    "2024,3,math,1.23E+11,1,{},ABCD,1": reasons.ROUNDED_ID,
    "2024,3,math,1,1,{},ABCD,high": reasons.SCORE,
    "2024,3,math,1,1,{},ABCD,Infinity": reasons.SCORE,
    "2024,3,math,1,1,{},ABCD,1e999": reasons.SCORE,
    '2024,3,math,1,1,{},ABCD,"1,234"': reasons.AMBIGUOUS_SCORE,
    "2024,3,math,1,1,{},ABC,1": reasons.LENGTH,
    "2024,3,math,1,1,{},ABCDA,1": reasons.LENGTH,
    "2024,3,math,1,1,{},AB?D,1": reasons.MARK,
    "2024,3,math,1,1,{},AB+D,1": reasons.MARK,
    "2024,3,math,1,1,{},ABXD,1": reasons.MARK,
    "2024,3,art,1,1,{},ABCD,1": reasons.NO_KEY,
}
QUOTED_SUBJECT = "o'clock ${x} \\ --"


@pytest.fixture(scope="module")
def typed(spark, tmp_path_factory):
    folder = tmp_path_factory.mktemp("typed")
    lines = [
        "\ufeffSpring results, all schools",
        "",
        " Year ,GRADE,Subject,School ID,classroom-id,StudentID,Answers,Scale Score,Name",
        *(f"{year},3,Math,1,1,year{year},abcd,1," for year in YEARS),
        ",,,,,,,,",
        *(f"2024,{grade},MATH ,1,1,grade{number},,1," for number, grade in enumerate(GRADES)),
        "",
        *(f"2024,3,math,1,1,score{number},ABCD,{score}," for number, score in enumerate(SCORES)),
        *(f"2024,3,math,1,1,absent{number},,{code}," for number, code in enumerate(NO_SCORES)),
        *(line.format(f"bad{number}") + "," for number, line in enumerate(UNUSABLE)),
        '2024,3,math,007,01,000123,A.*-,1,"Smith, ""Bud"""',
        "2024,3,math,1,1,trimmed,ABCD",
        "2024,3,math,1,1,padded,ABCD,1,,,",
        f"2024,3,{QUOTED_SUBJECT},1,1,odd,,1,",
        "2024,3,math,1,Smith,Jo,shifted,ABCD,1,Jo",
        "2024,3,math,1",
    ]
    path = write(folder / "typed.csv", *lines, end="\r\n")
    path.write_bytes(
        path.read_bytes() + "2024,3,math,1,1,latin,ABCD,1,José\n2024,3,math,1,1,é,ABCD,1,\n".encode("latin-1")
    )
    keys = write(folder / "keys.csv", "Key;Year;Grade;Subject", "a b c d;SY24;03;MATH")
    return load(spark, path, keys, max_unusable=1), lines


def test_years_grades_and_subjects(typed):
    loaded, _ = typed
    assert [loaded.by_student("year")[f"year{year}"] for year in YEARS] == [2024] * len(YEARS)
    assert [loaded.by_student("grade")[f"grade{number}"] for number in range(len(GRADES))] == list(GRADES.values())
    assert set(loaded.used.subject) == {"math", QUOTED_SUBJECT}


def test_scores_and_absences(typed):
    scores = typed[0].by_student("scale_score")
    assert [scores[f"score{number}"] for number in range(len(SCORES))] == list(SCORES.values())
    assert [scores[f"absent{number}"] for number in range(len(NO_SCORES))] == [None] * len(NO_SCORES)


def test_ids_keep_their_zeros_and_names_are_not_kept(typed):
    loaded, _ = typed
    row = loaded.used.set_index("student_id").loc["000123"]
    assert (row.school_id, row.classroom_id, row.answers) == ("007", "01", "A.*-")
    assert {"latin", "trimmed", "padded"} <= set(loaded.used.student_id)
    assert "Smith" not in loaded.used.to_csv() + loaded.rejected.to_csv()


def test_each_unusable_row_has_its_reason_and_line(typed):
    loaded, lines = typed
    found = dict(zip(loaded.rejected.line, loaded.rejected.reason, strict=True))
    expected = {lines.index(line.format(f"bad{n}") + ",") + 1: why for n, (line, why) in enumerate(UNUSABLE.items())}
    last = len(lines)
    assert found == expected | {last - 1: reasons.CELLS, last: reasons.CELLS, last + 2: reasons.ENCODING}


def test_quoted_line_breaks(spark, tmp_path):
    path = write(
        tmp_path / "notes.csv",
        "Title",
        "",
        f"note,{HEADER}",
        '"came late,\r\nleft early",2024,3,math,1,1,a,,1',
        '5" tall,2024,3,math,1,1,b,,2',
        "x,2024,3,math,1,1,c,,3,extra",
        end="\r\n",
    )
    loaded = load(spark, path, max_unusable=1)
    assert loaded.by_student("scale_score") == {"a": 1, "b": 2}
    assert loaded.rejected.reason.tolist() == [reasons.CELLS]


def test_lines_are_counted_across_the_pieces_of_several_files(spark, tmp_path):
    for name in ("a 1%", "b"):
        write(tmp_path / f"{name}.csv", HEADER, *(f"2024,3,math,{name},1,{line},,1" for line in range(2, 400)))
    spark.conf.set("spark.sql.files.maxPartitionBytes", "3000")
    try:
        used = load(spark, tmp_path).used
    finally:
        spark.conf.unset("spark.sql.files.maxPartitionBytes")
    assert len(used) == 2 * 398 and (used.line == used.student_id.astype(int)).all()
    assert (used.file == str(tmp_path) + "/" + used.school_id + ".csv").all()


def test_identity(spark, tmp_path):
    blank_end = "AB" + "." * 10
    path = write(
        tmp_path / "rows.csv",
        f"{HEADER},attempt,voided",
        *[f"2024,3,math,1,1,twice,{'A' * 12},1,,"] * 2,
        *(f"2024,3,math,1,{room},shared,{'A' * 12},1,," for room in (1, 2)),
        f"2024,3,math,1,9,retaken,{'B' * 12},9,2024-05-02,",
        f"2024,3,math,1,1,retaken,{'A' * 12},1,2024-04-30,",
        "2024,3,math,1,1,made_up,,DNA,1,",
        f"2024,3,math,1,1,made_up,{'A' * 12},2,2,N",
        f"2024,3,math,1,1,restarted,{blank_end},9,,",
        f"2024,3,math,1,1,restarted,{'A' * 12},3,,",
        f"2024,3,math,1,1,voided,{'A' * 12},1,,Y",
        *(f"2024,3,math,1,1,slow{number},{blank_end},4,," for number in (1, 2)),
        "2024,3,math,alone,,only_child,,,,",
    )
    loaded = load(spark, path, write(tmp_path / "keys.csv", "year,grade,subject,key", f"2024,3,math,{'A' * 12}"))
    assert sorted(zip(loaded.used.student_id, loaded.used.scale_score, strict=True)) == [
        *[("made_up", 2), ("only_child", None), ("restarted", 3), ("retaken", 1), ("shared", 1), ("shared", 1)],
        *[("slow1", 4), ("slow2", 4), ("twice", 1)],
    ]
    assert loaded.summary.set_aside == {reasons.RETEST: 3, reasons.SENT_TWICE: 1, reasons.VOIDED: 1}
    assert loaded.by_student("answers")["slow2"] == blank_end  # blanks, which never match, and not an option
    assert loaded.by_student("classroom_id")["only_child"] == ""


def test_digits_are_never_taken_for_a_number(spark, tmp_path):
    """`0E12` stays a string, and a key of 4 is the fourth option although nobody chose the third."""
    path = write(tmp_path / "rows.csv", HEADER, "2024,3,math,1,1,a,0E12,1", "2024,3,math,1,1,b,0004,1")
    keys = write(tmp_path / "keys.csv", "year,grade,subject,key", "2024,3,math,1514")
    loaded = load(spark, path, keys, coding={"options": ["ABCDE", "12345"], "blank": "0"})
    assert loaded.by_student("answers") == {"a": ".EAB", "b": "...D"}
    assert loaded.items.key.tolist() == ["A", "E", "A", "D"]


def test_leading_blanks_in_a_fixed_width_field(spark, tmp_path):
    path = write(tmp_path / "rows.txt", "RESULTS", "01  CD 7", "02AB   8", "03     9", "04 B")
    keys = write(tmp_path / "keys.csv", "year,grade,subject,key", "2024,3,math,ABCD")
    constants = {"year": 2024, "grade": 3, "subject": "math", "school_id": "1"}
    positions = {"student_id": "1-2", "answers": "3-6", "scale_score": "7-8"}
    loaded = load(spark, path, keys, positions=positions, constants=constants, skip_lines=1, coding={"blank": " "})
    assert loaded.by_student("answers") == {"01": "..CD", "02": "AB..", "03": None, "04": ".B.."}


def test_first_answers_times_and_other_covariates(spark, tmp_path):
    path = write(
        tmp_path / "rows.csv",
        f"{HEADER},first_answers,seconds,wrong_to_right,ELL",
        "2024,3,math,1,1,a,ABC,1,a.c,12.5 NA 0,1,y",
        '2024,3,math,1,1,b,ABC,1,,"[1, 2, 3]",,',
        "2024,3,math,1,1,c,ABC,1,AB,,,",
        "2024,3,math,1,1,d,ABC,1,,1 2,,",
    )
    keys = write(tmp_path / "keys.csv", "year,grade,subject,key", "2024,3,math,ABC")
    loaded = load(
        spark, path, keys, Settings.model_validate({"input": {"max_unusable": 1}, "paper": {"covariates": "ell"}})
    )
    assert loaded.used[["first_answers", "seconds", "wrong_to_right", "other_covariates"]].values.tolist() == [
        ["A.C", [12.5, None, None], 1, {"ell": "y"}],
        [None, [1, 2, 3], None, {"ell": None}],
    ]
    assert loaded.reasons() == {"c": reasons.FIRST_ANSWERS, "d": reasons.SECONDS}


def test_accommodations_and_language_in_either_shape(spark, tmp_path):
    keys = write(tmp_path / "keys.csv", "year,grade,subject,key", "2024,3,math,AB")
    by_student = write(
        tmp_path / "students.csv",
        f"{HEADER},acc1,acc2,Language",
        "2024,3,math,1,1,a,AB,1,ET,TTS, Spanish",
        "2024,3,math,1,1,b,AB,1,,NA,",
    )
    by_item = write(
        tmp_path / "items.csv",
        "year,grade,subject,school_id,student_id,position,answers,accommodations,language",
        "2024,3,math,1,a,1,A,TTS,Spanish",
        "2024,3,math,1,a,2,B,ET,Spanish",
        "2024,3,math,1,b,1,A,,",
    )
    for loaded in (
        load(spark, by_student, keys, columns={"accommodations": "acc#"}),
        load(spark, by_item, keys, shape="item"),
    ):
        assert loaded.by_student("accommodations") == {"a": "ET;TTS", "b": None}
        assert loaded.by_student("language") == {"a": "Spanish", "b": None}


def test_the_other_rules_for_newer_files_and_retests(spark, tmp_path):
    """Also: files named by URI, a void that corrects an older file, and a correction to one of two children."""
    header = f"{HEADER},attempt,voided"
    write(
        tmp_path / "b.csv",
        header,
        "2024,3,math,1,1,fixed,,2,,",
        "2024,3,math,1,1,voided,,1,,Y",
        "2024,3,math,1,2,shared,,5,,",
    )
    older = ["1,fixed,,1,,", "1,voided,,1,,", "1,shared,,3,,", "2,shared,,4,,", "1,retaken,,6,1,", "1,retaken,,7,2,"]
    write(tmp_path / "a.csv", header, *(f"2024,3,math,1,{row}" for row in older))
    loaded = load(spark, [f"file://{tmp_path}/*.csv", tmp_path / "a.csv"], newer="name", retests="last")
    assert sorted(loaded.used.scale_score) == [2, 3, 5, 7]
    assert loaded.summary.set_aside == {reasons.SUPERSEDED: 3, reasons.VOIDED: 1, reasons.RETEST: 1}
