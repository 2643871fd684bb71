"""The warehouse accumulates: deliveries, corrections, withdrawals, erasure and kills."""

import itertools
import os
import random
import shutil
from dataclasses import asdict

import pytest
from tests.ingest.loading import HEADER, load
from tests.ingest.nights import KEYS, SETTINGS, deliver, night, stored

from scoreaudit.errors import InputError
from scoreaudit.ingest import delivery as ingest
from scoreaudit.settings import Settings
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables.inputs import REJECTED_ROWS, RESPONSES

pytestmark = pytest.mark.filterwarnings("ignore:The pyarrow engine")


def in_order(rows, names):
    return sorted(([row[name] for name in names] for row in rows), key=repr)


def assert_as_fresh(warehouse, inputs):
    keys = inputs / "keys"
    fresh = load(warehouse.spark, inputs / "responses", keys if any(keys.iterdir()) else None, SETTINGS)
    for table, rows in ((RESPONSES, fresh.used), (REJECTED_ROWS, fresh.rejected)):
        expected = [
            row | {name: row[name] and row[name].asDict() for name in ("as_read", "scored_by")}
            for row in rows.to_dict("records")
        ]
        assert in_order(stored(warehouse, table.name), table.names) == in_order(expected, table.names)
    names = list(fresh.items)
    assert in_order(stored(warehouse, "items"), names) == in_order(fresh.items.to_dict("records"), names)
    names = ["year", "grade", "subject", "n_students", "fingerprint"]
    assert in_order(stored(warehouse, "loaded_tests"), names) == in_order(fresh.tests, names)
    return fresh


@pytest.fixture
def loaded(spark, tmp_path):
    """Two districts, and a correction to one student of the first."""
    folder = tmp_path / "responses"
    deliver(
        folder / "north.csv",
        HEADER,
        "2024,3,math,N,1,n1,A+,1",
        "2024,3,math,N,1,S1234567,BB,2",
        "2024,4,math,N,1,n3,,3",
    )
    deliver(
        folder / "south.csv",
        HEADER,
        "2024,3,math,S,1,n1,CC,4",
        "2024,5,math,S,1,s2,++,5",
        "2024,UG,math,S,1,S1234567,,6",
    )
    deliver(folder / "fix.csv", HEADER, "2024,3,math,N,2,n1,DD,7")
    keys = deliver(tmp_path / "keys" / "keys.csv", KEYS, "2024,3,math,AB")
    warehouse = Warehouse(spark, str(tmp_path / "warehouse"))
    night(warehouse, [str(folder)], keys, "first")
    return warehouse


def answers(warehouse):
    return {(row["school_id"], row["student_id"]): row["answers"] for row in stored(warehouse, "responses")}


def files_of(warehouse):
    return sorted(os.path.join(folder, name) for folder, _, names in os.walk(warehouse.root) for name in names)  # noqa: PTH118


def test_corrections_late_keys_and_withdrawals(loaded, tmp_path):
    folder = tmp_path / "responses"
    assert answers(loaded) == {("N", "n1"): "DD", ("N", "S1234567"): "BB", ("N", "n3"): None, ("S", "n1"): "CC"}
    [superseded] = [row for row in stored(loaded, "rejected_rows") if row["reason"] == "superseded"]
    assert (superseded["file"], superseded["line"], superseded["detail"]) == (
        f"{folder}/north.csv",
        2,
        f"by {folder}/fix.csv",
    )

    before = files_of(loaded)
    summary = night(loaded, [str(tmp_path)], str(tmp_path / "keys"))  # the warehouse and the keys are passed over
    assert {file["state"] for file in asdict(summary)["files"]} == {"unchanged"}
    assert (summary.rows_read, summary.rows_used, sum(summary.set_aside.values())) == (7, 4, 3)
    with pytest.raises(InputError, match="cannot be used"):
        night(loaded, [deliver(tmp_path / "bad.csv", HEADER, "2024,3,math,N,1,n1,ABC,1")], settings=Settings())
    with pytest.raises(InputError, match="holds no such file"):
        ingest.withdraw(loaded, [str(tmp_path / "bad.csv")], "run")
    assert files_of(loaded) == before

    # The files themselves are not needed again.
    shutil.move(folder, tmp_path / "away")
    night(loaded, [], deliver(tmp_path / "keys" / "late.csv", KEYS, "2024,5,math,CD", "2024,3,math,AC"), "keys")
    ingest.withdraw(loaded, [str(folder / "fix.csv")], "withdrawal")
    assert answers(loaded).items() >= {(("N", "n1"), "AC"), (("S", "s2"), "CD")}
    assert {row["grade"]: row["run_id"] for row in stored(loaded, "responses")} == {
        3: "withdrawal",
        4: "first",
        5: "keys",
    }
    shutil.move(tmp_path / "away", folder)
    (folder / "fix.csv").unlink()
    assert_as_fresh(loaded, tmp_path)


def test_a_correction_is_seen_although_the_file_keeps_its_size_and_time(loaded, tmp_path):
    fix = tmp_path / "responses" / "fix.csv"
    was = fix.stat()
    fix.write_bytes(fix.read_bytes().replace(b"DD", b"DA"))
    os.utime(fix, ns=(was.st_atime_ns, was.st_mtime_ns))
    night(loaded, [str(fix)])
    assert answers(loaded)["N", "n1"] == "DA"


def test_an_erased_student_stays_out(loaded, tmp_path):
    assert ingest.erase(loaded, ["S1234567"], "erasure").rows_erased == 2
    north = tmp_path / "responses" / "north.csv"
    summary = night(loaded, [deliver(north, *north.read_text().splitlines(), "2025,4,math,N,1,S1234567,,8")])
    assert summary.set_aside["erased"] == 3
    assert answers(loaded)["N", "n1"] == "AB"  # north.csv is now the newer file
    for table in os.listdir(loaded.root):  # noqa: PTH208
        assert "S1234567" not in repr(stored(loaded, table))


class Killed(Exception):
    pass


def killed_at(warehouse, fatal_write):
    commits = itertools.count()

    class Doomed(Warehouse):
        def _write(self, *arguments, **options):
            if next(commits) >= fatal_write:
                raise Killed
            super()._write(*arguments, **options)

    return Doomed(warehouse.spark, warehouse.root)


@pytest.mark.slow
@pytest.mark.parametrize("fatal_write", range(1, 7))
def test_a_killed_load_is_mended_by_the_next(loaded, tmp_path, fatal_write):
    """One stored row leaves `responses` and another returns to it."""
    fix = deliver(tmp_path / "responses" / "fix.csv", HEADER, "2024,3,math,N,1,S1234567,DD,7")
    keys = deliver(tmp_path / "keys" / "keys.csv", KEYS, "2024,3,math,AD", "2024,5,math,AA")
    with pytest.raises(Killed):
        night(killed_at(loaded, fatal_write), [fix], keys, accept=[fix])
    night(loaded, [fix] if fatal_write % 2 else [], keys if fatal_write % 2 else None, accept=[fix])
    assert len(assert_as_fresh(loaded, tmp_path).used) == 5


@pytest.mark.slow
def test_a_killed_first_load_leaves_nothing_behind(spark, tmp_path):
    warehouse = Warehouse(spark, str(tmp_path / "warehouse"))
    with pytest.raises(Killed):
        night(killed_at(warehouse, 4), [deliver(tmp_path / "old.csv", HEADER, "2023,3,math,N,1,a,,1")])
    night(warehouse, [deliver(tmp_path / "responses" / "new.csv", HEADER, "2024,3,math,N,1,b,,1")])
    (tmp_path / "keys").mkdir()
    assert len(assert_as_fresh(warehouse, tmp_path).used) == 1


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "steps"), [(0, 4), (1, 10), (2, 10)])
def test_any_sequence_ends_as_a_fresh_run_would(loaded, tmp_path, seed, steps):
    rng = random.Random(seed)
    pick = rng.choice

    def row():
        student, marks = f"{pick('NNS')},{pick('12')},n{pick('123')}", pick(["A+", "++", "CD", "ABC", ""])
        return f"2024,{pick('33345U')},math,{student},{marks},{pick('12')}"

    for _ in range(steps):
        held = sorted(path for path in tmp_path.glob("[rk]*/*.csv") if path.name != "south.csv")
        step = pick(["deliver", "deliver", "deliver", "keys", "withdraw" if held else "keys"])
        if step == "deliver":
            name = pick(["north", "fix", "east"])
            files = [deliver(tmp_path / "responses" / f"{name}.csv", HEADER, *(row() for _ in range(8)))]
            night(loaded, files, accept=files)
        elif step == "keys":
            name, grades = pick([("keys", [3, 4]), ("late", [3, 5])])
            keys = [f"2024,{grade},math,{pick(['AB', 'DC', 'ABD'])}" for grade in grades]
            path = deliver(tmp_path / "keys" / f"{name}.csv", KEYS, *keys)
            night(loaded, [], path, accept=[path])
        else:
            ingest.withdraw(loaded, [str(path := pick(held))], "run")
            path.unlink()
    assert len(assert_as_fresh(loaded, tmp_path).used) > 0
