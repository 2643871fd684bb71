"""Smarter Balanced's Test Results Transmission XML."""

import re

import pytest
from tests.ingest.loading import load, prepared, write
from tests.ingest.reports import BIRTH, NAME, item, report, tag

from scoreaudit.errors import InputError
from scoreaudit.ingest import reasons
from scoreaudit.ingest.files import Files
from scoreaudit.ingest.formats.trt.report import Unreadable, read_report
from scoreaudit.ingest.formats.trt.responses import short_response
from scoreaudit.ingest.keys import Item, to_json
from scoreaudit.ingest.ledger import KEYS, RESPONSES, Ledger, LoadedFile, Tally
from scoreaudit.warehouse.schema import TestId


def read(items=(), **changes):
    return read_report(report("S123456", items, **changes).encode())


def column(name, items, **changes):
    return [row.get(name) for row in read(items, **changes)["items"]]


def test_a_report_gives_the_default_fields_and_no_name_or_prose():
    codes = ["ENU", "TDS_TTS0", "TDS_Highlight1", "TDS_WL_Glossary", "TDS_TTS_Stim&TDS_TTS_Item", f"NEDS_Other({NAME})"]
    found = read(
        [item(1), item(2, f"<p>{NAME}</p>", 2, format="SA"), item(3, NAME, format="NEW")],
        facts={"Sex": "Female", "White": "Yes", "HispanicOrLatinoEthnicity": "Yes", "LanguageCode": "spa"},
        inside="".join(tag("Accommodation", type="t", value=NAME, code=code, segment=0) for code in codes),
    )
    assert NAME not in repr(found) and BIRTH not in repr(found)
    expected = {"year": "2025", "grade": "04", "subject": "Math", "student_id": "S123456", "school_id": "007"}
    expected |= {"district_id": "01", "scale_score": "2450", "attempt": "1", "voided": "no", "race": "hispanic"}
    expected |= {"sex": "Female", "language": "spa", "accommodations": "NEDS_Other;TDS_TTS_Item;TDS_TTS_Stim"}
    assert found.items() >= expected.items()
    expected = {"item_id": "200-1", "position": "1", "response": "B", "points": "1", "seconds": "30.5000"}
    expected |= {"visits": "2", "answered_at": "2025-04-14T09:10:00", "session_id": "BLUE-1", "proctor_id": "t1"}
    assert found["items"][0].items() >= expected.items()


def test_only_items_that_count_are_kept_and_only_scored_ones_have_an_answer():
    items = [
        item(1, operational=0),
        item(2, dropped=1),
        item(3, None, 0, isSelected=0, pageVisits=0),
        item(4, "C", 0, isSelected=0),
        item(5, "C", -1),
        item(6, "C", 0, scoreStatus="WAITINGFORMACHINESCORE"),
        item(7, "C", 0),
    ]
    assert column("item_id", items) == ["200-4", "200-5", "200-6", "200-7"]
    assert (column("response", items), column("points", items)) == ([None] * 3 + ["C"], [None] * 3 + ["0"])


def test_the_items_of_a_page_share_its_time():
    page = {"responseDuration": None, "pageNumber": 1, "pageTime": 90_000}
    items = [item(1, **page), item(2, **page), item(3, operational=0, **page), item(4, responseDuration=0, pageTime=-5)]
    assert column("seconds", items) == ["30.0000", "30.0000", None]


@pytest.mark.parametrize(
    ("changes", "n_in_session"),
    [
        ({}, 3),
        ({"pauseCount": 1}, 2),
        ({"dateCompleted": "2025-04-16T09:00:00"}, 0),
        ({"dateCompleted": "2025-05-30T09:00:00", "dateForceCompleted": "2025-05-30T09:00:00"}, 3),
    ],
)
def test_the_last_proctor_does_not_answer_for_earlier_sittings(changes, n_in_session):
    times = ["14T09:00:00", "15T09:00:00", "15T13:00:00-07:00", "15T13:05:00.123-07:00"]
    items = [item(number, at=f"2025-04-{time}") for number, time in enumerate(times, 1)]
    assert column("proctor_id", items, **changes) == [None] * (4 - n_in_session) + ["t1"] * n_in_session
    assert column("answered_at", items, **changes)[2] == "2025-04-15T13:00:00"


@pytest.mark.parametrize(
    ("changes", "field", "value"),
    [
        *(({"status": status}, "voided", "yes") for status in ("reset", "invalidated")),
        ({"validity": "invalid"}, "voided", "yes"),
        ({"administrationCondition": "IN"}, "voided", "yes"),
        ({"test": {"grade": "3-12"}}, "grade", "05"),
        ({"test": {"testId": "SBAC-MATH-PT-4"}}, "subject", "Math pt"),
        ({"test": {"assessmentType": "Interim", "testId": "IAB-Fractions-4"}}, "subject", "IAB-Fractions-4"),
    ],
)
def test_which_test_it_is_and_whether_it_counts(changes, field, value):
    assert read(**changes)[field] == value


@pytest.mark.parametrize(
    ("kind", "text", "short"),
    [
        ("MC", '["c"]', "C"),
        ("MS", "F, A", "A,F"),
        ("MS", "[]", None),
        ("EBSR", 'RESPONSE-PART-A=["B"] RESPONSE-PART-B=["D","A"]', "B;A,D"),
        ("EBSR", '<itemResponse><response id="1"/><response id="2"><value>C</value></response></itemResponse>', ";C"),
        ("EQ", '<response><math title="-1.5">\n<mo>\u2212</mo> <mn>1</mn><mn>.5</mn></math></response>', "-1.5"),
        ("EQ", "<response><math/></response>", None),
        ("WER", "7", None),
    ],
)
def test_responses_are_made_short(kind, text, short):
    assert short_response(kind, text) == short


def test_built_responses_match_only_where_they_are_the_same():
    drawn = [f"<!-- made at {hour} -->\n<AnswerSet>{' ' * hour}<P>{x}</P></AnswerSet>" for hour, x in enumerate("112")]
    first, same, other = (short_response("GI", text) for text in drawn)
    assert first == same != other
    fraction = short_response("EQ", "<response><math><mfrac><mn>1</mn><mn>2</mn></mfrac></math></response>")
    assert re.fullmatch(r"\[[0-9]{1,8}\]", fraction)


def test_encodings_and_namespaces_change_nothing():
    text = report("É1", [item(1), item(2, "A,C", format="MS")])
    prefixed = re.sub("<(/?)", r"<\1t:", text).replace("<t:TDSReport", '<t:TDSReport xmlns:t="urn:trt"')
    for content in (
        text.replace("\n", "\r\n").encode("utf-8-sig"),
        text.encode("utf-16"),
        f'<?xml version="1.0" encoding="windows-1252"?>{text}'.encode("windows-1252"),
        prefixed.encode(),
        text.replace("taId", "TAID").encode(),
    ):
        assert read_report(content) == read_report(text.encode())


def test_a_doctype_or_damage_is_refused_without_quoting_the_file(tmp_path):
    text = report("S123456", [item(1)])
    (other := tmp_path / "other.txt").write_text("B")
    uses_entity = text.replace(">B<", ">&e;<")
    for content, cause in {
        f'<!DOCTYPE TDSReport [<!ENTITY e SYSTEM "{other.as_uri()}">]>{uses_entity}': "DOCTYPE",
        f'<!DOCTYPE TDSReport [<!ENTITY e "B">]>{uses_entity}': "DOCTYPE",
        uses_entity: "undefined entity",
        text[:-40]: "at its line",
        f'<?xml version="1.0" encoding="S123456"?>{text}': "encoding",
        "<S123456/>": "not a TDSReport",
    }.items():
        with pytest.raises(Unreadable, match=cause) as refusal:
            read_report(content.encode())
        assert "S123456" not in str(refusal.value)


def test_a_folder_of_reports_is_one_file_however_it_is_named(spark, tmp_path):
    folder = tmp_path / "day [1]"
    own = [str(write(folder / name, name)) for name in ("a.xml", "b.XML")]
    write(folder / "school" / "c.xml", "c"), write(folder / "schema.xsd", "x"), write(folder / "d.xml.part", "x")
    files = Files(spark)

    def found(*patterns):
        return {file.path.removeprefix(str(folder)): len(file.parts) for file in files.find(patterns)}

    assert found(folder) == found(f"{tmp_path}/*") == {"/*.xml": 2, "/school/*.xml": 1}
    assert found(f"{folder}/*.xml") == found(*own) == {"/*.xml": 2}
    assert found(own[0]) == {"/a.xml": 1}
    assert files.exists(f"{folder}/*.xml") and not files.exists(f"{tmp_path}/*.xml")
    before = files.fingerprints(files.find([folder]))
    after = files.fingerprints(files.find([folder.rename(tmp_path / "moved")]))
    assert list(before.values()) == list(after.values())


def test_folders_of_reports_load_with_no_keys(spark, tmp_path):
    drawing, scoring = "<AnswerSet>1</AnswerSet>", tag("ScoreInfo", maxScore=4, scorePoint=2)
    others = [
        item(5, "A,C", 0, format="MS"),
        item(4, NAME, 2, format="WER", inside=scoring),
        item(3, drawing, format="GI"),
    ]
    reports = {
        "1/a": report("s1", [*others, item(2, "D", 0), item(1)]),
        "1/b": report("s1", [item(1, "A", -1)], statusDate="2025-04-19T12:00:00"),
        "1/c": report("s2", [item(1, "A", 0)]),
        "1/d": report("s3", []),
        "1/S123456": report("S123456", [item(1)])[:-9],
        "1/z": "",
        "1/e": report("s2", [], status="reset"),
        "2/b": report("s4", [item(2, "C"), item(6)]),
    }
    for name, text in reports.items():
        write(tmp_path / f"{name}.xml", text, end="")
    loaded = load(spark, tmp_path, max_unusable=0.4)
    set_aside = {reasons.UNREADABLE: 2, reasons.SENT_AGAIN: 2, reasons.VOIDED: 1}
    assert loaded.summary.set_aside == set_aside and not loaded.summary.notes
    met = loaded.by_student("met")
    assert {student: len(own or ()) for student, own in met.items()} == {"s1": 5, "s3": 0, "s4": 2}
    kept = [("B", 1), ("D", 0), (short_response("GI", drawing), 1), (None, 2), ("A,C", 0)]
    assert [(one.response, one.points) for one in met["s1"]] == kept
    assert [met["s1"][0][name] for name in ("seconds", "visits", "session_id", "proctor_id")] == [
        30.5,
        2,
        "BLUE-1",
        "t1",
    ]
    assert (loaded.by_student("school_id")["s1"], loaded.by_student("scale_score")["s3"]) == ("007", 2450)
    bank = [[f"200-{n}", key.strip(), 4 if n == 4 else 1, None] for n, key in enumerate("BC   B", 1)]
    assert loaded.items[["item_id", "key", "max_points", "position"]].values.tolist() == bank
    assert sorted(loaded.rejected.line[loaded.rejected.reason == reasons.UNREADABLE]) == [1, 7]
    assert not re.search(
        f"{NAME}|S123456", repr([loaded.rejected.values.tolist(), loaded.used.values.tolist(), loaded.summary])
    )


def test_earlier_folders_are_read_again_for_a_key_file_but_not_as_the_bank_grows():
    def entry(path, role, item_id):
        bank = to_json({test: {"": [Item.implied(item_id, "B", 1, None)]}})
        return LoadedFile(path, role, items_by="item_id", tallies=(Tally(test, None, 1),), keys=bank)

    def first_under(*others):
        return Ledger({own.file: own for own in (first, *others)}).under_its_keys(first)

    test = TestId(2025, 4, "math")
    first = entry("1/*.xml", RESPONSES, "1")
    assert first_under() == first_under(entry("2/*.xml", RESPONSES, "2")) != first_under(entry("k.csv", KEYS, "1"))


def test_a_bank_is_used_if_given_and_broken_reports_are_counted_as_reports(spark, tmp_path):
    write(tmp_path / "in" / "a.xml", report("s1", [item(number) for number in range(1, 31)]))
    keys = write(tmp_path / "k.csv", "year,grade,subject,item_id,key", *(f"2025,4,math,200-{n},B" for n in range(40)))
    write(tmp_path / "in" / "b.xml", "<!DOCTYPE TDSReport>", report("s2", []))
    with pytest.raises(InputError, match=r"in/\*\.xml: 1 of 2 reports .* line 2: it has a DOCTYPE"):
        prepared(spark, tmp_path / "in", keys)
    loaded = load(spark, tmp_path / "in" / "a.xml", keys)
    assert (len(loaded.items), len(loaded.by_student("met")["s1"])) == (40, 30)
