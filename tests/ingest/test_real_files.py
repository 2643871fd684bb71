"""Real files load as they are, by the shipped layouts alone."""

import numpy as np
import pandas as pd
import pytest
from tests.ingest.loading import LAYOUTS, layout, load, prepared

from scoreaudit.settings import load_settings


@pytest.mark.parametrize("path", sorted(LAYOUTS.glob("*.toml")), ids=lambda path: path.stem)
def test_shipped_layouts_are_valid_and_commented(path):
    assert load_settings(path).input != load_settings().input
    assert path.read_text().startswith("# ")


def test_chicago_as_printed(spark, shared):
    folder = shared / "real" / "chicago_figure1"
    loaded = load(spark, folder / "responses.csv", folder / "key.csv", layout("chicago_figure1"))
    expected = pd.read_csv(folder / "responses.csv").set_index("student_id").answers.str.replace("?", "-")
    assert loaded.by_student("answers") == expected.to_dict()


def test_enem_in_ineps_layout(spark, shared):
    folder = shared / "real" / "enem_itacoatiara"
    loaded = load(spark, folder / "sample_inep_layout.csv", None, layout("enem"))
    assert (loaded.summary.rows_read, loaded.summary.rows_used) == (800, 800)
    raw = pd.read_csv(folder / "sample_inep_layout.csv", sep=";", encoding="latin-1", dtype=str).set_index(
        "NU_INSCRICAO"
    )
    assert loaded.used.answers.notna().sum() == raw.filter(like="TX_RESPOSTAS").notna().sum().sum() < 800
    for row in loaded.used.query("subject == 'lc'").dropna(subset="answers").itertuples():
        marked, is_english = raw.TX_RESPOSTAS_LC[row.student_id], raw.TP_LINGUA[row.student_id] == "0"
        assert row.answers == (marked[:5] + "-----" if is_english else "-----" + marked[:5]) + marked[5:]
    official = pd.read_csv(folder / "key.csv", dtype=str).query("year == '2023'").set_index("form").key
    found = loaded.items.groupby("form").key.agg("".join)
    assert len(found) >= 16 and found.to_dict() == official[found.index].to_dict()


def test_credential_with_its_times(spark, shared):
    folder = shared / "real" / "credential_form1"
    timings = [f"files={folder / 'seconds.csv.gz'}", "columns.seconds=q#", "columns.student_id=examinee_id"]
    settings = layout("credential_form1", *(f"input.timings.{setting}" for setting in timings))
    loaded = load(spark, folder / "responses.csv.gz", folder / "key.csv", settings)
    raw = pd.read_csv(folder / "responses.csv.gz", index_col=0).filter(regex=r"^q\d")
    assert loaded.by_student("answers") == raw.fillna(".").agg("".join, axis=1).to_dict()
    times = pd.read_csv(folder / "seconds.csv.gz", index_col=0).loc[loaded.used.student_id].replace(0, np.nan)
    np.testing.assert_array_equal(np.array(loaded.used.seconds.tolist(), float), times)
    assert (loaded.used.school_id.nunique(), loaded.items.item_id.tolist()) == (308, list(raw))


def test_star_has_no_year(spark, shared):
    delivery = prepared(spark, shared / "real" / "star" / "scores.csv.gz", None, layout("star"))
    unscored = delivery.plan.rows.where("scale_score IS NULL").groupBy("subject").count().collect()
    delivery.discard()
    assert (delivery.summary.rows_used, delivery.summary.set_aside) == (2 * 26_796, {})
    assert dict(unscored) == {"reading": 2534, "math": 2183}
    assert {(test["year"], test["grade"]) for test in delivery.plan.after.loaded_tests()} == {
        (1986 + g, g) for g in range(4)
    }


@pytest.mark.slow
def test_sgp_panel_with_its_teacher_links(spark, shared):
    folder = shared / "real" / "sgp_panel"
    settings = layout("sgp_panel", f"input.roster.files={folder / 'teacher_links.csv.gz'}")
    delivery = prepared(spark, folder / "scores.csv.gz", None, settings)
    rows = delivery.plan.rows
    counts = rows.selectExpr(
        "min(year)", "max(year)", "count(scale_score)", "sum(try_cast(classroom_id AS LONG))"
    ).first()
    delivery.discard()
    student = ["student_id", "year", "subject"]
    heaviest = pd.read_csv(folder / "teacher_links.csv.gz").sort_values(
        ["weight", "teacher_id"], ascending=[False, True]
    )
    linked = pd.read_csv(folder / "scores.csv.gz").merge(heaviest.drop_duplicates(student), on=student)
    assert counts == (2020, 2024, 368_301 - 2106, linked.teacher_id.sum())
    scores, links = delivery.summary.files
    assert (scores.rows_used, scores.set_aside) == (368_301, {})
    assert (links.rows_read, links.rows_used) == (496_688, len(linked))
    across_districts, unmatched = delivery.summary.notes
    assert "school 4318 has many students from each of several districts" in across_districts
    assert f"{368_301 - len(linked):,} rows have no match in the roster" in unmatched
