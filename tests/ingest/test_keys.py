import pytest
from tests.ingest.loading import HEADER, load, write

from scoreaudit.errors import InputError
from scoreaudit.ingest import reasons
from scoreaudit.ingest.keys import Item, from_json, item_rows, merge
from scoreaudit.ingest.keys.files import KeyMarks, parse_keys
from scoreaudit.settings.inputs import InputSettings
from scoreaudit.warehouse.schema import TestId

MATH = TestId(2024, 3, "math")


def parsed(*rows, **inputs):
    rows = [{**MATH._asdict(), "line": line, **row} for line, row in enumerate(rows, 2)]
    return parse_keys("keys.csv", rows, KeyMarks.of(InputSettings.model_validate(inputs)))


@pytest.mark.parametrize("text", ["BD", "db", "B|D", "B/D", "B or D", "24"])
def test_two_accepted_answers(text):
    assert parsed({"position": 1, "key": text}, coding={"options": "1234"})[MATH][""] == [Item("BD")]


@pytest.mark.parametrize("text", ["ABXD", "a b x d", "A,B,X,D", "ABX D", "A|B|X|D|"])
def test_a_key_string_with_a_dropped_item(text):
    items = parsed({"key": text}, keys={"marks": {"X": "dropped"}})[MATH][""]
    assert items == [Item("A"), Item("B"), Item("", status="dropped"), Item("D")]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([{"key": "AB?D"}], "line 2, item 3: the key '.' is not an option"),
        ([{"key": "1234"}], "declare the marks"),
        ([{"key": "ABXD"}], "item 3: the key 'X' is not a usual option"),
        ([{"position": 1, "key": "drop"}], "not a usual option"),
        ([{"position": place, "key": str(place)} for place in (1, 2)], "declare the marks"),
        ([{"item_id": f"m{number}", "key": "A"} for number in range(20_001)], "20,001 items, past the limit of 20,000"),
        ([{"item_id": "m", "key": key} for key in "AB"], "line 3: item 'm' stands twice"),
        *(
            ([{"item_id": "m", "key": "A", name: text}], f"{name} is '{text}'. Give")
            for name, text in {"a": "-1", "b": "450", "c": "25", "steps": "0 nan", "max_points": "1.5"}.items()
        ),
        ([{"item_id": "m", "steps": "0 1", "max_points": "3"}], "2 steps. Give one for each"),
        ([{"key": ""}], "has 0 items"),
        ([{"key": "A" * 2001}], "limit of 2,000"),
        ([{"key": "AB"}, {"key": "BA"}], "lines 2 and 3 give different keys"),
        ([{"position": 2, "key": "A"}], "no position 1"),
        ([{"position": 1, "key": "A"}, {"position": 1, "key": "B"}], "given twice"),
        ([{"position": place, "key": "A", "item_id": "m"} for place in (1, 2)], "stands twice"),
        ([{"position": 1, "key": "C", "options": "2"}], "not among the item's 2 options"),
        ([{"position": 1, "key": "C", "options": "27"}], "limit of 26"),
        ([{"position": 1, "key": "A", "option_order": "AAB"}], "each of ABC once"),
        ([{"position": 1, "key": "A", "status": "maybe"}], "unknown status"),
        ([{"position": 1, "form": form, "key": form, "item_id": "m"} for form in "AB"], "'m' has another key"),
    ],
)
def test_faulty_keys_are_refused(rows, cause):
    with pytest.raises(InputError, match=f"^keys.csv: .*{cause}"):
        merge([("keys.csv", parsed(*rows))], [])


@pytest.mark.parametrize(
    ("row", "status", "key", "most"),
    [
        *(({"key": key}, "constructed", "A,C", None) for key in ("A,C", "c, a", "A and C", "A&C")),
        ({"key": "c; a"}, "constructed", "C;A", None),
        ({"key": "12.50 or 25/2"}, "constructed", "12.5|25/2", None),
        ({"key": "1"}, "constructed", "1", None),
        ({"key": "Triangle"}, "constructed", "TRIANGLE", None),
        ({"key": "", "steps": "-1 0,5"}, "constructed", "", 2),
        ({"key": "B", "max_points": "2"}, "constructed", "B", 2),
        ({"key": "4", "status": "constructed"}, "constructed", "", None),
        ({"key": "4", "status": "constructed", "max_points": "1"}, "constructed", "4", 1),
        ({"key": "B or D", "max_points": "1.0"}, "scored", "BD", 1),
    ],
)
def test_the_key_tells_the_type_of_an_item(row, status, key, most):
    item, _ = item_rows(parsed({"item_id": "m"} | row, {"item_id": "n", "key": "A"}))
    assert (item["status"], item["key"], item["max_points"], item["position"]) == (status, key, most, None)


def test_keys_that_an_earlier_version_stored():
    stored = '[[[2024,3,"math"],[["",[["A","m",4,null,"scored",null,null]]]]]]'
    assert from_json(stored) == {MATH: {"": [Item("A", "m", 4)]}}


def test_a_newer_key_replaces_only_its_forms():
    old, new = parsed({"form": "a", "key": "A"}, {"form": "b", "key": "B"}), parsed({"form": "B", "key": "C"})
    assert merge([("old", old), ("new", new)], []) == {MATH: {"a": [Item("A")], "B": [Item("C")]}}
    assert merge([("old", old), ("new", parsed({"key": "D"}))], []) == {MATH: {"": [Item("D")]}}


def test_items_of_every_kind(spark, tmp_path):
    """Two- and five-option items, a trial item, scrambled forms, a gridded item coded 1 or 2, and points."""
    keys = write(
        tmp_path / "keys.csv",
        "year,grade,subject,form,position,item_id,key,options,option_order,status",
        *(
            f"2024,3,math,{row}"
            for row in [
                *[
                    "A,1,two,1,2,,",
                    "A,2,five,5,5,,",
                    "A,3,new,,,,trial",
                    "A,4,grid,1,,,gridded",
                    "A,5,essay,4,,,constructed",
                ],
                *["B,1,five,A,5,EABCD,", "B,2,two,A,2,,"],
            ]
        ),
    )
    rows = ["a,15*13,1,A", "b,24320,1,a", "c,++1+4,1,A", "d,52,1,B", "e,35110,1,A", "f,13,1,B", "g,11,1,C", "h,,1,C"]
    path = write(tmp_path / "rows.csv", f"{HEADER},form", *(f"2024,3,math,1,1,{row}" for row in rows))
    coding = {"options": "12345", "blank": "0", "not_presented": "*", "right": "+"}
    loaded = load(spark, path, keys, coding=coding, max_unusable=1)
    assert loaded.by_student("answers") == {"a": "AE-13", "b": "BDC00", "c": "AEA14", "d": "EB", "h": None}
    assert loaded.used.form.tolist() == ["A", "A", "A", "B", ""]
    assert loaded.reasons() == {"e": reasons.MARK, "f": reasons.MARK, "g": reasons.NO_KEY}
    assert loaded.items.status.tolist()[:5] == ["scored", "scored", "trial", "constructed", "constructed"]


@pytest.fixture
def bank(tmp_path):
    rows = ["A,1,m1,A", "A,2,m2,B", "A,3,m3,C", "B,1,m3,C", "B,2,m1,A"]
    return write(
        tmp_path / "keys.csv", "year,grade,subject,form,position,item_id,key", *(f"2024,3,math,{r}" for r in rows)
    )


def test_columns_named_by_item_ids(spark, tmp_path, bank):
    header = "year,grade,subject,school_id,student_id,form,M1,M2,M3,t1,t2,t3"
    path = write(tmp_path / "rows.csv", header, "2024,3,math,1,a,A,A, ,D,1,2,3", "2024,3,math,1,b,B,B,,C,4,,6")
    loaded = load(spark, path, bank, columns={"answers": "m#", "seconds": "t#"})
    assert loaded.by_student("answers") == {"a": "A.D", "b": "CB"}
    assert loaded.by_student("seconds") == {"a": [1, 2, 3], "b": [6, 4]}
    bank.write_text(bank.read_text().replace("A,2,m2", "A,2,n2"))
    with pytest.raises(InputError, match="'n2' in the key of 2024 grade 3 math, form A"):
        load(spark, path, bank, columns={"answers": "m#"}, max_unusable=1)


def test_an_adaptive_test_with_a_row_per_item(spark, tmp_path, bank):
    rows = ["a,A,m3,C,7", "a,A,M1,,2", "a,A,m3,C,7", "b,A,m2,d,5", "b,A,m9,A,1", "c,B,m1,A,1", "c,B,m1,B,1"]
    header = "year,grade,subject,school_id,student_id,form,item_id,answers,seconds"
    loaded = load(
        spark,
        write(tmp_path / "rows.csv", header, *(f"2024,3,math,1,{r}" for r in rows)),
        bank,
        shape="item",
        max_unusable=1,
    )
    assert loaded.by_student("answers") == {"a": ".-C", "b": "-D-"}
    assert loaded.by_student("seconds") == {"a": [2, None, 7], "b": [None, 5, None]}
    assert loaded.summary.set_aside == {reasons.TWO_ANSWERS: 2, reasons.ITEM: 1}
