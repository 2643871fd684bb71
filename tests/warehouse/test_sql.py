import re
import shutil

import pytest
from deltalake import DeltaTable
from tests.deliveries import ROOT, table, versions

import scoreaudit
from scoreaudit.errors import InputError
from scoreaudit.warehouse.catalog import query
from scoreaudit.warehouse.tables import all_tables


def test_delta_rs_reads_every_table_and_every_column_has_a_comment(warehouse):
    names = versions(warehouse.root)
    assert {"classroom_measures", "classroom_findings", "copying_pairs", "prevalence", "rejected_rows", "runs"} < set(
        names
    )
    for name in names:
        stored = DeltaTable(f"{warehouse.root}/{name}")
        assert (stored.protocol().min_reader_version, stored.protocol().min_writer_version) == (1, 2)
        assert stored.to_pyarrow_table().column_names == [*all_tables()[name].names, "run_id"]
        assert all(field.metadata["comment"] for field in stored.schema().fields)


def test_the_example_queries_answer_their_questions(warehouse, state):
    texts = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/sql.md").read_text(), re.DOTALL)
    answers = [query(warehouse, text).collect() for text in texts]
    assert len(answers) == 12
    findings = table(warehouse.root, "classroom_findings")
    assert len(answers[0]) == sum(row.flagged for row in answers[1]) == (findings.status == "flagged").sum()
    assert len(answers[4]) == table(warehouse.root, "copying_pairs").flagged.sum() / 2
    assert sum(row.n_rows for row in answers[9]) == len(state.responses)
    assert all(answers[:10]) and not any(answers[10:])  # this state has no sessions


@pytest.mark.parametrize("text", ["DROP TABLE runs", "SELECT nothing FROM runs", "SELECT FROM WHERE ("])
def test_a_query_that_writes_or_is_wrong_is_refused(warehouse, text):
    with pytest.raises(InputError, match="The query"):
        query(warehouse, text)


def test_tables_are_registered_where_they_lie(warehouse, tmp_path):
    spark, root = warehouse.spark, tmp_path / "the state's 100% {own}"
    shutil.copytree(f"{warehouse.root}/coverage", root / "coverage")
    shutil.copytree(f"{warehouse.root}/runs", root / "runs")
    spark.sql(f"CREATE SCHEMA audit LOCATION '{tmp_path}/schema'")
    try:
        assert (
            scoreaudit.register(root, "audit") == scoreaudit.register(root, "audit") == ["audit.coverage", "audit.runs"]
        )
        assert spark.table("audit.coverage").count() == len(table(warehouse.root, "coverage"))
        assert all(column.description for column in spark.catalog.listColumns("audit.coverage"))
        with pytest.raises(InputError, match="another table has this name"):
            scoreaudit.register(warehouse.root, "audit")
    finally:
        spark.sql("DROP SCHEMA audit CASCADE")
