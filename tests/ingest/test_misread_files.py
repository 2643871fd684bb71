"""Files as spreadsheets, scanners and statistics programs leave them."""

import openpyxl
import pandas as pd
import pyreadstat
import pytest
from tests.ingest.loading import HEADER, load, prepared, write

from scoreaudit.errors import InputError
from scoreaudit.ingest import reasons
from scoreaudit.settings import load_settings

TEST = {"year": 2024, "grade": 3, "subject": "math"}
DIGITS = {"options": "1234", "blank": "9", "not_presented": "6"}


@pytest.fixture
def keys(tmp_path):
    return write(tmp_path / "keys" / "keys.csv", "year,grade,subject,key", "2024,3,math,ABCD")


def test_ids_and_codes_that_passed_through_floats_or_are_missing(spark, tmp_path, keys):
    path = write(
        tmp_path / "rows.csv",
        f"{HEADER},teacher_id,sex,form",
        "2024,3,math,71.0,4.0,100.00,ABCD,1,9.0,1.0,NA",
        "2024,3,math,71,4.10,1.05,ABCD,1,#N/A,NA,",
        *(f"2024,3,math,71,{code},{n},ABCD,1,.,NULL," for n, code in enumerate(["NA", "#N/A", "n/a", "."])),
        "2024,3,math,NULL,1,lost,ABCD,1,,,",
    )
    loaded = load(spark, path, keys, max_unusable=1)
    assert loaded.used[["school_id", "classroom_id", "student_id", "teacher_id", "sex"]].values.tolist() == [
        *(["71", "", str(n), None, None] for n in range(4)),
        *[["71", "4", "100", "9", "1"], ["71", "4.10", "1.05", None, None]],
    ]
    assert loaded.reasons() == {"lost": reasons.NO_SCHOOL}


def test_children_under_one_id_are_no_retest(spark, tmp_path, keys):
    sheets = {"9999999999": ["ABCD", "ABCA"], "17": ["ABCD", "BBBB", "CCCC"], "18": ["ABCD", "AB.."]}
    lines = [f"2024,3,math,1,1,{student},{answers},1" for student, own in sheets.items() for answers in own]
    loaded = load(spark, write(tmp_path / "rows.csv", HEADER, *lines), keys, max_unusable=1)
    assert loaded.summary.set_aside == {reasons.SHARED_ID: 5, reasons.RETEST: 1}


def test_school_codes_that_districts_share(spark, tmp_path):
    lines = [f"2024,3,math,050,1,{n},,1,D{n % 3}" for n in range(24)]
    path = write(tmp_path / "rows.csv", f"{HEADER},district_id", *lines)
    with pytest.raises(InputError, match=r'rows.csv: school 050 has many .* = \["district_id", "school_id"\]'):
        prepared(spark, path)
    joined = load(spark, path, columns={"school_id": ["district_id", "school_id"]})
    assert joined.used.school_id.value_counts().to_dict() == {"D0/050": 8, "D1/050": 8, "D2/050": 8}
    visitors = [line.replace(",D1", ",D0").replace(",D2", ",D0") for line in lines[:21]] + lines[21:]
    assert load(spark, write(path, f"{HEADER},district_id", *visitors)).summary.notes == []


def test_dates_of_attempts(spark, tmp_path):
    def read(dates, **inputs):
        lines = [f'2024,3,math,1,1,{n:02},,1,"{date}"' for n, date in enumerate(dates)]
        return load(spark, write(tmp_path / "rows.csv", f"{HEADER},attempt", *lines), **inputs).used.attempt.tolist()

    plain = ["2024-04-30", "2024/4/30", "20240430", "2024-04-30T08:15:00", "4/30/2024", "30.04.24", "04302024"]
    plain += ["4302024", "4/30/24 8:15 AM", "30-Apr-2024", "30APR2024", "April 30, 2024", "043024"]
    assert read([*plain, "2", "5/5/2024"]) == [20240430] * len(plain) + [2, 20240505]
    assert read(["12052023", "12/5/23"], date_order="mdy") == [20231205] * 2
    assert read(["12052023", "12/5/23"], date_order="dmy") == [20230512] * 2
    with pytest.raises(InputError, match=r"ambiguous date .* line 42\). Set input.date_order"):
        read(["04302024"] * 40 + ["12052023"])


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "sav"])
def test_answers_that_were_rounded_as_a_number(spark, tmp_path, suffix):
    rows = pd.DataFrame([{**TEST, "school_id": 1, "student_id": 7, "answers": 2.21442113341223e19}])
    savers = {"csv": rows.to_csv, "xlsx": rows.to_excel, "parquet": rows.to_parquet}
    savers.get(suffix, lambda path: pyreadstat.write_sav(rows, path))(path := tmp_path / f"rows.{suffix}")
    with pytest.raises(InputError, match=r"answers rounded as a number .* only 15 digits"):
        prepared(spark, path, coding=DIGITS)


def test_merged_cells_stand_for_each_of_their_rows(spark, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(HEADER.split(","))
    for student in range(6):
        book.active.append([2024, 3, "math", "007", f"R{student // 3}", student, None, 400])
    for cells in ("D2:D7", "E2:E4", "E5:E7"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "rows.xlsx")
    used = load(spark, tmp_path / "rows.xlsx").used
    assert (used.school_id + used.classroom_id).tolist() == ["007R0"] * 3 + ["007R1"] * 3


def test_user_missing_codes_are_marks_only_where_the_layout_says(spark, tmp_path, keys):
    rows = pd.DataFrame([{**TEST, "school_id": "1", "student_id": "a", "scale_score": 9, "q1": 1, "q2": 9, "q3": 6}])
    missing = {name: [6, 7, 9] for name in ("scale_score", "q1", "q2", "q3", "q4")}
    pyreadstat.write_sav(rows.assign(q4=7), tmp_path / "rows.sav", missing_ranges=missing)
    used = load(spark, tmp_path / "rows.sav", keys, columns={"answers": "q#"}, coding=DIGITS).used
    assert used[["answers", "scale_score"]].values.tolist() == [["A.-.", None]]


def test_several_marks_in_a_cell(spark, tmp_path, keys):
    header = "year,grade,subject,school_id,student_id,q1,q2,q3,q4"
    path = write(tmp_path / "rows.csv", header, '2024,3,math,1,a,[A|B],bd,"A, C",D', "2024,3,math,1,b,A,OMIT,C,D")
    loaded = load(spark, path, keys, columns={"answers": "q#"}, max_unusable=1)
    assert (loaded.by_student("answers"), loaded.reasons()) == ({"a": "***D"}, {"b": reasons.MARK})


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16"])
def test_mixed_line_endings_around_a_quoted_break(spark, tmp_path, encoding):
    lines = [f"note,{HEADER}", '"two\r\nlines",2024,3,math,1,O\u2019HARE,3,,1', ""]
    lines += [f"x,2024,3,math,1,1,{line},,1" for line in range(5, 14)]
    text = "".join(line + ["\r\n", "\n", "\r"][number // 4] for number, line in enumerate(lines))
    (tmp_path / "rows.csv").write_bytes(text.encode(encoding))
    loaded = load(spark, tmp_path / "rows.csv", encoding=encoding)
    assert loaded.by_student("line") == {"3": 2} | {str(line): line for line in range(5, 14)}
    assert loaded.by_student("classroom_id")["3"] == "O\u2019HARE"


def test_a_stray_comma_or_quotation_mark(spark, tmp_path):
    header, sound = "year,grade,subject,school_id,classroom_id,student_id,scale_score,name", "2024,3,math,1,1,{},200,x"
    strays = ['2024,3,math,1,Room 4,5,777,250,"Last, F"', "2024,3,math,1,Room 4,5,778,250,"]
    loaded = load(spark, write(tmp_path / "a.csv", header, *map(sound.format, "abc"), *strays), max_unusable=1)
    assert (list(loaded.used.student_id), list(loaded.rejected.reason)) == (list("abc"), [reasons.CELLS] * 2)
    assert len(load(spark, write(tmp_path / "b.csv", header, *(sound.format(n) + "," for n in "abc"))).used) == 3
    lines = [sound.format(n) for n in range(2, 200)]
    lines[20:22] = [lines[20].replace(",x", ',"Tre'), lines[21] + '"']
    with pytest.raises(InputError, match=r"a quotation mark opens a cell .* line 22\)"):
        prepared(spark, write(tmp_path / "c.csv", header, *lines))


@pytest.mark.parametrize("path", [r"C:\Users\me\roster.csv", r"C:\temp\roster.csv", r"new\roster.csv"])
def test_a_windows_path_in_the_settings(tmp_path, path):
    with pytest.raises(InputError, match=r"line 2: .* with /, or between single quotes"):
        load_settings(write(tmp_path / "a.toml", "[input.roster]", f'files = "{path}"'))
    sound = write(tmp_path / "b.toml", "[input]", 'delimiter = "\\t"', f"roster.files = '{path}'")
    assert load_settings(sound).input.roster.files == (path,)


def test_rows_per_item_meet_their_own_keys_and_survive_a_pause(spark, tmp_path):
    bank = [f"2024,3,math,{place},m{place},A" for place in range(1, 5)]
    keys = write(tmp_path / "keys.csv", "year,grade,subject,position,item_id,key", *bank)
    met = {"paused": ["s1,1,m4,D,1", "s2,2,m2,B,0", "s2,3,m1,A,2", "s2,4,m3,C,1", "s2,4,m3,C,1"]}
    met["two"] = [f"{room},{place},m{place},{mark},3" for room, mark in (("r1", "A"), ("r2", "B")) for place in (1, 2)]
    header = "year,grade,subject,school_id,student_id,classroom_id,position,item_id,answers,wrong_to_right"
    lines = [f"2024,3,math,1,{student},{row}" for student, own in met.items() for row in own]
    used = load(spark, write(tmp_path / "rows.csv", header, *lines), keys, shape="item").used
    assert used[["student_id", "classroom_id", "answers", "wrong_to_right"]].values.tolist() == [
        *[["two", "r1", "AA--", 3], ["two", "r2", "BB--", 3], ["paused", "s2", "ABCD", 4]]
    ]
