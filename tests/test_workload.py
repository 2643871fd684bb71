import time

from scoreaudit.spark.workload import SMALL_BYTES, is_small_night


def write(path, size):
    time.sleep(0.02)  # files are told apart by their times
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.truncate(size)


def test_a_night_is_small_if_little_has_changed(tmp_path):
    night = [str(tmp_path / "inbox")], str(tmp_path / "keys.csv"), str(tmp_path / "warehouse")
    write(tmp_path / "inbox/all.csv", 2 * SMALL_BYTES)
    assert not is_small_night(*night)
    write(tmp_path / "warehouse/responses/part", 2 * SMALL_BYTES)
    write(tmp_path / "warehouse/loaded_files/part", 1)
    write(tmp_path / "inbox/late.csv", 1000)
    assert is_small_night(*night)
    assert not is_small_night([f"file:{tmp_path}/inbox"], *night[1:])
    write(tmp_path / "keys.csv", 1)
    assert not is_small_night(*night)
