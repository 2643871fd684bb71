from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from scoreaudit.errors import InputError
from scoreaudit.studies.simulate.files import write_state
from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.online.frames import simulate_online
from scoreaudit.studies.simulate.online.state import OnlineState
from scoreaudit.studies.simulate.state import State

STATE = State(schools=110, years=1, grades=(3,), subjects=("math",), room_size=5, seconds=True, copier_share=0)


def test_spark_writes_the_state_that_memory_holds_whatever_the_partitions(spark, tmp_path):
    expected = simulate_state(STATE)
    plain, seconds = expected.responses.drop(columns="seconds"), np.stack(expected.responses.seconds)

    path = write_state(spark, STATE, str(tmp_path), single_file=True, partitions=3)
    rows = pd.read_csv(path, dtype=str)
    pd.testing.assert_frame_equal(rows.drop(columns="seconds"), plain.astype(str))
    np.testing.assert_array_equal(np.genfromtxt(rows.seconds, np.float32), seconds)
    assert pd.read_csv(tmp_path / "keys.csv").equals(expected.keys)
    assert pd.read_csv(tmp_path / "truth_rooms.csv").scenario.equals(expected.truth_rooms.scenario)
    assert list(pd.read_csv(tmp_path / "truth_copiers.csv")) == list(expected.truth_copiers)

    rows = pd.read_parquet(write_state(spark, STATE, str(tmp_path), "parquet", partitions=1))
    pd.testing.assert_frame_equal(rows.drop(columns="seconds"), plain)
    np.testing.assert_array_equal(np.stack(rows.seconds), seconds)
    assert not (tmp_path / "responses.csv").exists()


def test_files_that_may_be_real_are_never_replaced(spark, tmp_path):
    (tmp_path / "keys.csv").write_text("real")
    with pytest.raises(InputError, match="was not simulated"):
        write_state(spark, STATE, str(tmp_path))
    assert [path.read_text() for path in tmp_path.iterdir()] == ["real"]


def test_an_online_state_is_written_with_its_commas_times_and_history(spark, tmp_path):
    state = OnlineState(schools=2, room_size=8)
    expected = simulate_online(state)
    for single_file in (False, True):
        path = Path(write_state(spark, state, str(tmp_path), single_file=single_file))
        rows = pd.read_csv(path if single_file else next(path.glob("*.csv")), dtype=str, parse_dates=["answered_at"])
        assert rows.response.fillna("").tolist() == expected.responses.response.fillna("").tolist()
        assert (rows.answered_at == expected.responses.answered_at).all()
    for name in ("history", "keys", "truth_sessions", "truth_proctors", "truth_items"):
        assert pd.read_csv(tmp_path / f"{name}.csv").shape == getattr(expected, name).shape
