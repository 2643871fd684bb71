"""A row per student and item: banks, forms and sessions."""

import re
from datetime import datetime
from pathlib import Path

import pandas as pd
import pytest
from tests.ingest.loading import load, write
from tests.ingest.nights import deliver, night, stored

from scoreaudit.errors import InputError
from scoreaudit.ingest import delivery, reasons
from scoreaudit.ingest.rows.times import OTHER_ORDER, clock_seconds
from scoreaudit.ingest.typed import entry, is_mathematical
from scoreaudit.spark.properties import with_properties
from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.state import State
from scoreaudit.warehouse.schema import NO_GRADE
from scoreaudit.warehouse.store import Warehouse

ITEMS = ["mc,B,", 'multi,"A,C",2', "two,C;A,", "typed,12.5|25/2,", "word,triangle,", "essay,,4"]


def seconds(*time):
    return (datetime(*time) - datetime(1970, 1, 1)).total_seconds()


def met_of(loaded, *fields):
    return {
        student: met and [tuple(item[name] for name in fields) for item in met]
        for student, met in loaded.by_student("met").items()
    }


@pytest.mark.parametrize(
    ("texts", "decimal", "spelt"),
    [
        (["12.50", "+12.5", " 012.5"], None, "12.5"),
        (["12,5", "12,50", "12.5"], ",", "12.5"),
        ([".5", "0.50"], None, "0.5"),
        (["1,200", "1200.0", "1200."], None, "1200"),
        (["0", "-0.0", "00"], None, "0"),
        (["1 1 / 2", "1  1/2"], None, "1 1/2"),
        (["y = 2 x \u2212 .5", "Y=2X-0.5"], None, "Y=2X-0.5"),
        (["sqrt( 2 )"], None, "SQRT(2)"),
        (["3:05"], None, "3:05"),
    ],
)
def test_one_answer_has_one_spelling(texts, decimal, spelt):
    assert {entry(text, decimal) for text in texts} == {spelt} and is_mathematical(spelt)


@pytest.mark.parametrize("text", ["Ana", "i am 9", "no", "555-010-1234", "12 Elm St", "a@b.co", "\u6211 9", "my dad"])
def test_words_are_not_mathematics(text):
    assert not is_mathematical(entry(text, None))


@pytest.mark.parametrize(
    "text",
    [
        *("2024-04-05T13:05:30", "2024-04-05 13:05:30.0000001", "2024-04-05T13:05:30Z", "2024-04-05T13:05:30-07:00"),
        *("4/5/2024 1:05:30 PM", "04/05/24 13:05:30", "2024/4/5 1:05:30 p.m. CDT", "5.4.2024 13:05:30"),
        *("05APR2024:13:05:30", "April 5, 2024 1:05:30 PM", "45387.545486111", "1712322330000000000"),
    ],
)
def test_times_keep_their_own_clock(text):
    assert clock_seconds(text, None) == pytest.approx(seconds(2024, 4, 5, 13, 5, 30), abs=0.01, rel=0)


def test_times_that_cannot_be_used():
    unknown = [clock_seconds(text, None) for text in ("2024-04-05", "13:05", "2/30/2024 9:00", "soon", "inf", "7")]
    assert all(time != time for time in unknown)
    assert clock_seconds("30/4/2024 12:10 AM", None) == OTHER_ORDER
    assert clock_seconds("30/4/2024 12:10 AM", "dmy") == seconds(2024, 4, 30, 0, 10)


def test_a_bank_needs_no_settings_grade_or_school(spark, tmp_path):
    keys = write(tmp_path / "bank.csv", "year,subject,item_id,key,max_points", *(f"2024,law,{row}" for row in ITEMS))
    nine, ten = "2024-04-30 09:00:00", "2024-04-30 10:00:00"
    rows = {
        "ana": [
            *(f'2,multi,"c, a",,A,{nine},s1,', f"1,MC,b,1,c,{nine},s1,", "3,two,A;C,,,at noon,s1,"),
            *("4,typed,12.50,,,,s1,", "5,word,Triangle,,,,s1,", "6,essay,My name is Ana,3,Ana,,s1,"),
        ],
        "ben": [f"1,mc,A,,,{nine},,p", f"3,mc,B,,,{ten},,p", "2,typed,,0,,,,p", f"4,word,my dog,,,{ten},,p"],
        "cal": ["1,mc,D,0,,,day2,", "2,multi,A,0,,,day1,", "1,typed,3/4,,,,day1,"],
        "dee": ["1,essay,,2.5,,,,", "2,multi,A,3,,,,", "3,typed,1,-1,,,,", "4,new,A,1,,,,", "5,mc,7,,,,,"],
        "eve": [",,,,,,,"],
    }
    header = "year,subject,Test Center,student_id,position,item_id,response,points,first_response,answered_at"
    lines = [f"2024,law,c1,{student},{row}" for student, own in rows.items() for row in own]
    loaded = load(spark, write(tmp_path / "rows.csv", f"{header},session_id,proctor_id", *lines), keys, max_unusable=1)
    assert met_of(loaded, "item_id", "response", "points", "first_response") == {
        "ana": [
            *[("mc", "B", 1, "C"), ("multi", "A,C", None, "A"), ("two", "A;C", None, None)],
            *[("typed", "12.5", None, None), ("word", "TRIANGLE", None, None), ("essay", None, 3, None)],
        ],
        "ben": [("mc", "B", None, "A"), ("typed", None, None, None), ("word", None, 0, None)],
        "cal": [("typed", "3/4", None, None), ("multi", "A", 0, None), ("mc", "D", 0, None)],
        "eve": None,
    }
    assert met_of(loaded, "session_id", "answered_at")["ben"][:2] == [
        *[("p 2024-04-30", seconds(2024, 4, 30, 10)), ("p 2024-04-30", None)]
    ]
    assert loaded.summary.set_aside == {reasons.POINTS: 3, reasons.ITEM: 1, reasons.RESPONSE: 1}
    assert "1 rows have an answered_at that is not a date" in loaded.summary.notes[0]
    assert loaded.used.answers.isna().all() and loaded.items.position.isna().all()
    assert loaded.used[["grade", "school_id"]].drop_duplicates().values.tolist() == [[NO_GRADE, "c1"]]
    assert not re.search(
        "Ana|ANA|(?i:name is|my dog)", repr([loaded.used.values.tolist(), loaded.rejected.values.tolist()])
    )


def test_a_form_keeps_its_items_only_where_strings_cannot_say_all(spark, tmp_path):
    items = [f"2024,3,math,{place},{row},{1 + place // 3}" for place, row in enumerate(ITEMS[::5] + ITEMS[3:4], 1)]
    keys = write(tmp_path / "keys.csv", "year,grade,subject,position,item_id,key,max_points,part", *items)
    rows = {
        "plain": ["1,mc,C,0", "2,essay,So it is,3", "3,typed,,0"],
        "turned": ["2,mc,B,", "1,essay,,0"],
        "typed": ["1,mc,,0", "3,typed,12.5,"],
        "credited": ["1,mc,C,1"],
    }
    header = "year,grade,subject,school_id,student_id"
    lines = [f"2024,3,math,1,{student},{row}" for student, own in rows.items() for row in own]
    by_item = write(tmp_path / "rows.csv", f"{header},position,item_id,response,points", *lines)
    strings = ["paper,B41,mon,tue,,p,", "third,B41,mon,tue,wed,,"]
    on_paper = write(
        tmp_path / "paper.csv",
        f"{header},answers,session_id_1,session_id_2,session_id_3,proctor_id,points",
        *(f"2024,3,math,1,{row}" for row in strings),
    )
    loaded = load(spark, [by_item, on_paper], keys, max_unusable=1)
    assert loaded.by_student("answers") == {
        **{"plain": "C3.", "turned": "B0-", "typed": ".-1", "credited": "C--", "paper": "B41"}
    }
    assert met_of(loaded, "item_id", "response", "points") == {
        **{"plain": None, "paper": None, "credited": [("mc", "C", 1)]},
        "turned": [("essay", None, 0), ("mc", "B", None)],
        "typed": [("mc", None, None), ("typed", "12.5", None)],
    }
    assert [tuple(part) for part in loaded.by_student("sessions")["paper"][:2]] == [("mon", "p"), ("tue", "p")]
    assert loaded.reasons() == {"third": reasons.PARTS}
    keys.write_text(keys.read_text().replace("position", "number"))
    with pytest.raises(InputError, match=r"paper.csv: it has strings .* give its key a column `position`"):
        load(spark, [by_item, on_paper], keys, max_unusable=1)


def test_a_form_is_the_same_test_as_strings_and_as_rows_per_item(spark, tmp_path):
    """Its fingerprint covers all that the findings are made from."""
    state = simulate_state(State(seed=2, schools=2, years=1, subjects=("math",), forms=2, first_answers=True))
    students = state.responses.dropna(subset="answers")
    students.to_csv(tmp_path / "strings.csv", index=False)
    state.items.to_csv(keys := tmp_path / "keys.csv", index=False)
    rows = students.merge(state.items[["year", "grade", "subject", "form", "position", "item_id", "key"]])
    for name, column in (("answers", "response"), ("first_answers", "first_response")):
        rows[column] = [marks[place - 1].strip(".") for marks, place in zip(rows.pop(name), rows.position, strict=True)]
    rows["points"] = (rows.response == rows.pop("key")).astype(int)
    rows.sample(frac=1, random_state=0).to_csv(tmp_path / "rows.csv", index=False)
    assert load(spark, tmp_path / "rows.csv", keys).tests == load(spark, tmp_path / "strings.csv", keys).tests


def test_parquet_times_and_a_test_that_is_split_between_files(spark, tmp_path):
    keys = write(tmp_path / "bank.csv", "year,subject,item_id,key", "2024,law,m1,A", "2024,law,m2,B")
    time = pd.Timestamp("2024-04-30 09:15")
    rows = pd.DataFrame({"student_id": list("aabb"), "item_id": ["m1", "m2"] * 2, "response": "A"})
    rows = rows.assign(year=2024, subject="law", site_id="c1")
    rows.assign(answered_at=time.tz_localize("UTC").as_unit("us")).to_parquet(tmp_path / "1.parquet")
    rows[1:].assign(answered_at=time.as_unit("ns"), response="B").to_parquet(tmp_path / "2.parquet")
    with with_properties(spark, {"spark.sql.session.timeZone": "Asia/Tokyo"}):
        loaded = load(spark, tmp_path / "*.parquet", keys, max_unusable=1, newer="name")
    assert loaded.reasons() == {"a": reasons.SPLIT, "b": reasons.SUPERSEDED}
    times = {item.answered_at for met in (*loaded.used.met, *loaded.rejected.met) for item in met}
    assert times == {seconds(2024, 4, 30, 9, 15)}


@pytest.mark.filterwarnings("ignore:The pyarrow engine")
def test_a_corrected_bank_and_an_erasure(spark, tmp_path):
    warehouse, bank = Warehouse(spark, str(tmp_path / "warehouse")), "year,subject,item_id,key"
    header = "year,subject,site_id,student_id,item_id,response"
    files = [
        deliver(tmp_path / name, header, f"2024,law,c1,{name},m1,A", f"2024,law,c1,{name},m2,cube") for name in "ab"
    ]
    night(warehouse, files, deliver(tmp_path / "bank.csv", bank, "2024,law,m1,A", "2024,law,m2,square"))
    Path(files[1]).unlink()
    summary = night(warehouse, [], deliver(tmp_path / "bank.csv", bank, "2024,law,m2,cube", "2024,law,m1,B"))
    assert "It is gone" in summary.notes[0]
    assert {(row["key"], row["position"]) for row in stored(warehouse, "items")} == {("CUBE", None), ("B", None)}
    assert {
        row["student_id"]: [(item["response"], item["points"]) for item in row["met"]]
        for row in stored(warehouse, "responses")
    } == {"a": [("A", None), ("CUBE", None)], "b": [("A", None), (None, 0)]}
    delivery.erase(warehouse, ["a"], "erasure")
    left = stored(warehouse, "responses") + stored(warehouse, "rejected_rows")
    assert [row["student_id"] for row in left if row["met"]] == ["b"]
