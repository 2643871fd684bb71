"""One simulated state in every format, shape and coding gives the same rows, and so the same measures."""

import pandas as pd
import pytest
from tests.ingest import writing
from tests.ingest.loading import CONTENT, load

from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.state import State

WRITERS = writing.TEXT_FORMATS | writing.OTHER_FORMATS | writing.CODINGS


@pytest.fixture(scope="module")
def small_state(tmp_path_factory):
    state = simulate_state(
        State(seed=5, schools=1, years=2, grades=(3, 4), items=20, several_marks=True, not_presented=True)
    )
    rows = state.responses[writing.COLUMNS].groupby(["year", "grade", "student_id"]).filter(lambda own: len(own) == 2)
    rows = rows.sort_values(writing.COLUMNS[:6], ignore_index=True)
    rows = rows.assign(scale_score=rows.scale_score + 0.5).astype(
        dict.fromkeys(rows.select_dtypes(exclude="number"), object)
    )
    rows.loc[0, "answers"] = "..." + rows.answers[0][3:-2] + ".."
    rows.loc[1, ["answers", "scale_score"]] = None
    state.keys.to_csv(keys := tmp_path_factory.mktemp("keys") / "keys.csv", index=False)
    assert set("ABCD.*-") == set("".join(rows.answers.dropna()))
    return rows, state.keys, keys


@pytest.fixture(scope="module")
def plain(spark, small_state, tmp_path_factory):
    rows, keys, keys_path = small_state
    path, _ = writing.delimited()(rows.sample(frac=1, random_state=0), keys, tmp_path_factory.mktemp("plain") / "plain")
    return load(spark, path, keys_path)


def assert_same(loaded, plain):
    pd.testing.assert_frame_equal(loaded.used[CONTENT], plain.used[CONTENT])
    pd.testing.assert_frame_equal(loaded.items, plain.items)
    assert loaded.tests == plain.tests
    assert loaded.rejected.empty


def test_the_default_layout_gives_the_state_itself(plain, small_state):
    rows = small_state[0].astype(object)
    assert plain.used[writing.COLUMNS].values.tolist() == rows.where(rows.notna(), None).values.tolist()
    assert len({test["fingerprint"] for test in plain.tests}) == 8


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "comma"])
def test_gives_the_same_rows(spark, small_state, plain, tmp_path, name):
    rows, keys, keys_path = small_state
    path, settings = WRITERS[name](rows, keys, tmp_path / name)
    assert_same(load(spark, path, keys_path, **settings), plain)


def test_tables_and_folders_of_parts(spark, small_state, plain, tmp_path):
    rows, _, keys_path = small_state
    frame = spark.createDataFrame(rows)
    frame.where("year = 2022 AND grade = 3").write.format("delta").save(str(tmp_path / "all" / "delta"))
    frame.where("year = 2022 AND grade = 4").write.partitionBy("school_id").parquet(str(tmp_path / "all" / "hive"))
    frame.where("year = 2023 AND grade = 3").repartition(3).write.csv(str(tmp_path / "all" / "a [b] c"), header=True)
    frame.where("year = 2023 AND grade = 4").createOrReplaceTempView("delivered")
    (tmp_path / "all" / "README.txt").write_text("Not data.")
    loaded = load(spark, [tmp_path / "all", "table:delivered"], keys_path)
    assert_same(loaded, plain)
    assert sorted({path.rpartition("/")[2] for path in loaded.used.file}) == [
        "a [b] c",
        "delta",
        "hive",
        "table:delivered",
    ]
    assert not loaded.used.duplicated(["file", "line"]).any()


def test_a_roster_supplies_the_rooms(spark, small_state, plain, tmp_path):
    rows, _, keys_path = small_state
    rows.drop(columns=["classroom_id", "school_id"]).to_csv(tmp_path / "vendor.csv", index=False)
    links = rows[["year", "subject", "student_id", "school_id", "classroom_id"]].assign(weight=0.7)
    pd.concat([links.head(5).assign(classroom_id="0", weight=0.3), links]).to_csv(tmp_path / "roster.csv", index=False)
    loaded = load(spark, tmp_path / "*.csv", keys_path, roster={"files": str(tmp_path / "roster.csv")})
    assert_same(loaded, plain)
    [roster] = [file for file in loaded.summary.files if file.role == "roster"]
    assert (roster.rows_read, roster.rows_used) == (len(rows) + 5, len(rows))


@pytest.mark.parametrize("with_keys", [False, True])
def test_right_or_wrong_needs_no_key(spark, small_state, plain, tmp_path, with_keys):
    rows, keys, keys_path = small_state
    path, settings = writing.right_or_wrong(rows, keys, tmp_path / "scored")
    loaded = load(spark, path, keys_path if with_keys else None, **settings)
    assert loaded.used.answers.fillna("").tolist() == pd.read_csv(path, dtype=str).answers.fillna("").tolist()
    pd.testing.assert_frame_equal(loaded.items, plain.items.assign(key="1").astype(object))
