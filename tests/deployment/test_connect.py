"""Commands and Python through a Spark Connect server on loopback. The client has no JVM."""

import os
import sys

import pytest
from tests.deliveries import assert_same_tables, table
from tests.deployment.processes import BIN, Processes, free_ports, is_listening, wait_until

from scoreaudit.spark import delta_jars
from scoreaudit.spark.launcher import DELTA

pytestmark = pytest.mark.connect


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    (port,) = free_ports(1)
    properties = DELTA | {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "3g",
        "spark.driver.extraClassPath": os.pathsep.join(map(str, delta_jars.jars())),
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m",
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": 4,
    }
    with Processes(tmp_path_factory.mktemp("server"), PYSPARK_PYTHON=sys.executable) as server:
        server.start(
            *("connect", BIN / "spark-submit", "--class", "org.apache.spark.sql.connect.service.SparkConnectServer"),
            *(word for name, value in properties.items() for word in ("--conf", f"{name}={value}")),
        )
        wait_until(lambda: is_listening(port), 180)
        variables = {"SPARK_REMOTE": f"sc://127.0.0.1:{port}", "JAVA_HOME": "/no/java"}
        with Processes(tmp_path_factory.mktemp("client"), **variables) as processes:
            yield processes


def test_run_gives_the_local_results(spark, client, local):
    client.scoreaudit("run", "--responses", *local.files, "--keys", local.keys, "--warehouse", "warehouse")
    assert_same_tables(local.first, client.folder / "warehouse")
    client.scoreaudit("run", "--responses", local.correction, "--warehouse", "warehouse")
    assert_same_tables(local.corrected, client.folder / "warehouse")


def test_read_table_in_the_caller_s_session(client, local):
    code = (
        "import os, sys, scoreaudit; from pyspark.sql import SparkSession\n"
        "spark = SparkSession.builder.remote(os.environ.pop('SPARK_REMOTE')).getOrCreate()\n"
        "print(scoreaudit.read_table(sys.argv[1], 'classroom_findings', spark).where('status = \"flagged\"').count())"
    )
    flagged = (table(local.first, "classroom_findings").status == "flagged").sum()
    assert int(client.call(sys.executable, "-c", code, local.first).split()[-1]) == flagged > 0


def test_report(client, local):
    client.scoreaudit("report", "--warehouse", local.first, "--out", "report", "--private", "private")
    flagged = (table(local.first, "classroom_findings").status == "flagged").sum()
    assert len(list(client.folder.glob("report/rooms/*.html"))) == flagged


def test_bad_input_gets_its_message(client, local):
    (client.folder / "cut.parquet").write_bytes(b"PAR1 and no more")
    assert "damaged" in client.scoreaudit("check", "--responses", "cut.parquet", "--keys", local.keys, status=2)
    assert "no warehouse here" in client.scoreaudit("sql", "SELECT 1", "--warehouse", "none", status=2)
