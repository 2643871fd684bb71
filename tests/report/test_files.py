import json

import openpyxl
import pandas as pd
import pytest
from tests.report.reading import everything_in, read_csv

from scoreaudit.errors import InputError
from scoreaudit.report.folder import MANIFEST, check_folder, rewriting
from scoreaudit.report.spreadsheets import write_csv, write_workbook

TEXTS = ["=1+1", "+1", "-1", "@A1", " =1", "\t=1", "007", "1E5", "3-4", "https://example.org", 'a,"b"\nc', "ñ"]


def write(folder, **files):
    with rewriting(folder) as draft:
        for name, text in files.items():
            (draft / name).parent.mkdir(exist_ok=True)
            (draft / name).write_text(text)


def names(folder):
    return set(everything_in(folder)) - {MANIFEST}


def test_text_stays_text_in_a_workbook(tmp_path):
    write_workbook({"Sheet": pd.DataFrame({"id": TEXTS, "p": -0.5, "none": None})}, tmp_path / "a.xlsx")
    _, *rows = openpyxl.load_workbook(tmp_path / "a.xlsx").active.rows
    assert [(row[0].value, row[0].data_type, row[0].number_format) for row in rows] == [(t, "s", "@") for t in TEXTS]
    assert {(row[1].value, row[2].value) for row in rows} == {(-0.5, None)}


def test_no_csv_cell_runs_as_a_formula(tmp_path):
    write_csv(pd.DataFrame({"id": [*TEXTS, None], "p": -0.5}), tmp_path / "a.csv")
    rows = read_csv(tmp_path / "a.csv")
    assert rows.id.tolist() == [f"'{text}" for text in TEXTS[:6]] + TEXTS[6:] + [""]
    assert set(rows.p) == {"-0.5"}


def test_the_exports_hold_the_findings(source, report):
    flagged = source.tables["classroom_findings"].query("status == 'flagged'")
    book = pd.read_excel(report.out / "findings.xlsx", sheet_name=None, dtype=object)
    assert sorted(book["Rooms"].classroom_id) == sorted(flagged.classroom_id) and "=1+1" in set(flagged.classroom_id)
    assert len(book["Leaked items"]) == source.tables["preknowledge"].flagged.eq(True).sum() > 0
    assert all((report.out / page).exists() for page in [*book["Rooms"].page, *book["Pairs"].page])
    assert "007" in set(read_csv(report.out / "all_rooms.csv").school_id)


def test_a_rerun_removes_stale_pages_and_keeps_the_users_files(tmp_path):
    write(tmp_path, **{"index.html": "1", "rooms/a.html": "1", "rooms/b.html": "1", "pairs/c.html": "1"})
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "rooms" / "mine.html").write_text("mine")
    (tmp_path / "rooms" / "b.html").unlink()
    write(tmp_path, **{"index.html": "2"})
    assert names(tmp_path) == {"index.html", "notes.txt", "rooms/mine.html"}
    assert (tmp_path / "index.html").read_text() == "2" and not (tmp_path / "pairs").exists()


def test_a_users_file_or_edit_is_never_overwritten(tmp_path):
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(InputError, match="no report wrote this"):
        write(tmp_path, **{"a.csv": "1", "index.html": "1"})
    assert names(tmp_path) == {"index.html"} and (tmp_path / "index.html").read_text() == "mine"
    write(tmp_path, **{"a.csv": "1"})
    (tmp_path / "a.csv").write_text("with my notes")
    with pytest.raises(InputError, match="edited after the last report"):
        write(tmp_path, **{"a.csv": "2"})
    assert (tmp_path / "a.csv").read_text() == "with my notes"


def test_a_report_that_fails_leaves_the_last_one(tmp_path):
    write(tmp_path, **{"index.html": "1"})
    with pytest.raises(ZeroDivisionError), rewriting(tmp_path) as draft:
        (draft / "index.html").write_text(str(1 / 0))
    assert names(tmp_path) == {"index.html"} and (tmp_path / "index.html").read_text() == "1"


def test_the_list_of_files_cannot_reach_outside_the_folder(tmp_path):
    write(tmp_path / "other", **{"index.html": "1"})
    checksums = json.loads((tmp_path / "other" / MANIFEST).read_text())["index.html"]
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / MANIFEST).write_text(json.dumps({"../other/index.html": checksums}))
    write(tmp_path / "out", **{"index.html": "2"})
    assert (tmp_path / "other" / "index.html").exists()


def test_out_must_be_a_local_folder(tmp_path):
    (tmp_path / "file").touch()
    for out, cause in ((tmp_path / "file", "this is a file"), (type(tmp_path)("s3://bucket/report"), "not a URI")):
        with pytest.raises(InputError, match=cause):
            check_folder(out)
