import json
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from deltalake import DeltaTable, write_deltalake
from tests.deliveries import assert_same_tables, table

import scoreaudit
from scoreaudit.errors import InputError
from scoreaudit.pipeline import sealing
from scoreaudit.warehouse.store import Warehouse
from scoreaudit.warehouse.tables.runs import RUNS
from scoreaudit.warehouse.upkeep import vacuum

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def sealed(warehouse, tmp_path_factory):
    """A seal whose warehouse is gone, moved since it was written."""
    folder = tmp_path_factory.mktemp("seal")
    shutil.copytree(warehouse.root, folder / "warehouse")
    checksum = scoreaudit.seal(folder / "warehouse", folder / "first")
    shutil.rmtree(folder / "warehouse")
    return (folder / "first").rename(folder / "moved"), checksum


def alter_one_score(seal):
    rows = DeltaTable(seal / "classroom_findings").to_pyarrow_table()
    scores = rows["tamper_score"]
    altered = pc.if_else(pc.equal(scores, pc.max(scores)), pc.multiply(scores, pa.scalar(1.001)), scores)
    place = rows.column_names.index("tamper_score")
    write_deltalake(seal / "classroom_findings", rows.set_column(place, rows.field(place), altered), mode="overwrite")


def test_verify_finds_the_one_altered_result_and_nothing_else(sealed, spark, tmp_path):
    seal = Path(shutil.copytree(sealed[0], tmp_path / "seal"))
    alter_one_score(seal)
    damage = scoreaudit.verify(seal, checksum=sealed[1]).damage
    assert damage
    assert all(line.startswith("classroom_findings/") for line in damage)

    manifest = json.loads((seal / "seal.json").read_text()) | {
        "sha256": sealing._checksums(Warehouse(spark, str(seal)))
    }
    (seal / "seal.json").write_text(json.dumps(manifest))
    assert scoreaudit.verify(seal, checksum=sealed[1]).damage == ["seal.json does not have the checksum that was given"]
    verdict = scoreaudit.verify(seal)
    assert verdict.same_code
    assert verdict.tables_compared > 20
    assert [(found.table, found.only_first, found.only_second) for found in verdict.differences] == [
        ("classroom_findings", 1, 1)
    ]


def test_a_seal_is_never_written_to(sealed, warehouse):
    with pytest.raises(InputError, match="replaces nothing"):
        scoreaudit.seal(warehouse.root, sealed[0])
    with pytest.raises(InputError, match="this is a seal"):
        scoreaudit.run([], None, sealed[0])


def test_maintenance_changes_no_row_and_leaves_only_current_files(warehouse, warehouse_copy):
    root = Path(warehouse_copy.root)
    before = set(root.glob("runs/*.parquet"))
    vacuum(warehouse_copy, [RUNS], keep_old_versions=True)
    assert set(root.glob("runs/*.parquet")) == before
    assert len(before) > 1
    scoreaudit.maintain(root, keep_old_versions=False)
    assert len(list(root.glob("runs/*.parquet"))) == len(list(root.glob("classroom_findings/*.parquet"))) == 1
    assert len(table(root, "runs")) == 1
    assert_same_tables(warehouse.root, root)
