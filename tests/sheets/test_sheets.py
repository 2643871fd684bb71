import numpy as np
import pandas as pd
import pytest
from tests.analysing import sheets_of

from scoreaudit.settings import Settings
from scoreaudit.sheets import bundles
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.stats.answers import BLANK, NOT_PRESENTED, SEVERAL_MARKS

TEST = {"year": 2024, "grade": 4, "subject": "math"}


def test_forms_meet_on_items_and_options():
    items = pd.DataFrame(
        [
            ("A", 1, "x", "A", "scored", None),
            ("A", 2, "t", "", "trial", None),
            ("A", 3, "y", "BD", "scored", None),
            ("A", 4, "w", "", "constructed", None),
            ("B", 1, "y", "AB", "scored", "DBAC"),
            ("B", 2, "x", "A", "scored", None),
            ("B", 3, "z", "C", "scored", None),
        ],
        columns=["form", "position", "item_id", "key", "status", "option_order"],
    ).assign(**TEST)
    rows = {"form": ["A", "B", "B", "A"], "answers": ["ACD3", "A.*", "CA-", None], "student_id": list("1234")}
    (sheet,) = sheets_of(pd.DataFrame({**TEST, **rows, "school_id": "s"}), items, Settings(scores="reported")).values()
    assert list(sheet.forms.items.item_id) == ["x", "y", "z"]
    assert sheet.answers.items[:2, :2].tolist() == [[0, 1], [1, 0]]
    assert sheet.answers.options.tolist() == [
        [0, 3, NOT_PRESENTED],
        [3, BLANK, SEVERAL_MARKS],
        [0, 0, NOT_PRESENTED],
        [NOT_PRESENTED] * 3,
    ]
    np.testing.assert_array_equal(sheet.students.score, [5, 1, 1, np.nan])


def test_who_has_an_accommodation_and_who_shares_a_language():
    none = [None, "", " NONE ", "n", "No;0", "N/A", "[]", ";"]
    students = pd.DataFrame({"accommodations": [*none, "TTS", "none; ET", "10"]})
    assert Sheet(None, students, None).accommodated.tolist() == [False] * len(none) + [True] * 3
    students = pd.DataFrame({"language": ["Spanish", " SPANISH ", "en", None, " "]})
    assert Sheet(None, students, None).language.tolist() == ["spanish", "spanish", "en", "", ""]


def test_a_language_that_an_older_warehouse_kept_as_a_covariate_is_still_known():
    rows = scores([(2024, 4, "s", "new", 1), (2024, 4, "s", "old", 2)])
    rows = rows.assign(language=["Hmong", None], other_covariates=[None, {"language": "Somali"}])
    (sheet,) = sheets_of(rows, None, Settings(paper={"covariates": "language"})).values()
    assert sheet.students.language.tolist() == ["Hmong", "Somali"]


def scores(rows):
    return pd.DataFrame(rows, columns=["year", "grade", "school_id", "student_id", "scale_score"]).assign(
        subject="math"
    )


def test_years_link_only_for_one_child_whose_grade_rose_by_one():
    rows = scores(
        [
            *[(2023, 3, "old", "moved", 10), (2024, 4, "new", "moved", 11)],
            *[(2023, 4, "s", "retained", 20), (2024, 4, "s", "retained", 21)],
            *[(2022, 2, "s", "gap", 30), (2024, 4, "s", "gap", 31)],
            *[(2023, 3, "s", "twins", 40), (2024, 4, "s", "twins", 41), (2024, 4, "t", "twins", 42)],
            *[(2023, 3, "s", "namesake", 50), (2023, 3, "t", "namesake", 51), (2024, 4, "s", "namesake", 52)],
        ]
    )
    students = sheets_of(rows, None, Settings(scores="reported"))[2024, 4, "math"].students
    assert len(students) == 6
    assert students.set_index("student_id")["prior:math"].dropna().to_dict() == {"moved": 10}


def test_numbers_right_are_standardised_within_forms():
    rng = np.random.default_rng(0)
    is_right = rng.random((200, 10)) < np.repeat([0.35, 0.7], 100)[:, None]
    marks = np.where(is_right, "A", rng.choice(list("BCD"), is_right.shape))
    rows = {"answers": list(map("".join, marks)), "form": np.repeat(["hard", "easy"], 100)}
    responses = pd.DataFrame({**TEST, **rows, "school_id": "s", "student_id": np.arange(200).astype(str)})
    (sheet,) = sheets_of(responses, pd.DataFrame({**TEST, "form": ["hard", "easy"], "key": "A" * 10})).values()
    np.testing.assert_allclose(sheet.students.groupby("form").score.agg(["mean", "std"]), [[0, 1], [0, 1]], atol=1e-9)


@pytest.mark.parametrize("seed", range(5))
def test_bundles_hold_whole_schools_and_everybody(seed, monkeypatch):
    monkeypatch.setattr(bundles, "STUDENTS_PER_BUNDLE", 40)
    schools = np.random.default_rng(seed).zipf(1.5, 300)
    (sheet,) = sheets_of(scores([(2024, 4, str(school), str(n), n) for n, school in enumerate(schools)]), None).values()
    parts = [sheet.students.school_id[rows] for rows in bundles.bundle_rows(sheet)]
    assert 1 < len(parts) <= bundles.bundle_count(300)
    assert sum(map(len, parts)) == 300
    assert sum(part.nunique() for part in parts) == len(set(schools))
