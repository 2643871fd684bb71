"""The job on a real standalone cluster on loopback. It has what `make dist` makes, and nothing else of ours."""

import json
import sys
import time
from types import SimpleNamespace

import psutil
import pytest
from tests.deliveries import ROOT, assert_same_tables
from tests.deployment.processes import BIN, Processes, free_ports, wait_until

pytestmark = pytest.mark.cluster
DIST = ROOT / "dist"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder, master = tmp_path_factory.mktemp("cluster"), f"spark://127.0.0.1:{free_ports(1)[0]}"
    python = folder / "python/bin/python"
    variables = {
        "PYSPARK_PYTHON": str(python),
        "PYTHONPATH": "",
        "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
    }
    with Processes(folder, **variables) as nodes:
        nodes.call(BIN / "uv", "venv", "--python", sys.executable, "python")
        nodes.call(
            BIN / "uv", "pip", "install", "--compile-bytecode", "--python", python, "-r", DIST / "requirements.txt"
        )
        for absent in ("scoreaudit", "pyspark", "delta", "deltalake"):
            nodes.call(python, "-c", f"import {absent}", status=1)

        def daemon(name, kind, *arguments):
            options = ["--host", "127.0.0.1", "--webui-port", "0", *arguments]
            return nodes.start(name, BIN / "spark-class", f"org.apache.spark.deploy.{kind.lower()}.{kind}", *options)

        daemon("master", "Master", "--port", master.rpartition(":")[2])
        wait_until(lambda: "ALIVE" in nodes.log("master"), 120)
        workers = [
            daemon(name, "Worker", "-c", "1", "-m", "2g", "-d", folder / name, master) for name in ("one", "two")
        ]
        wait_until(lambda: nodes.log("master").count("Registering worker") == 2, 120)
        yield SimpleNamespace(folder=folder, master=master, workers=workers, start=nodes.start)


def submit(cluster, local, name):
    (events := cluster.folder / f"{name}-events").mkdir()
    properties = {
        "driver.host": "127.0.0.1",
        "ui.enabled": "false",
        "driver.memory": "1g",
        "executor.memory": "1g",
        "executor.cores": "1",
        "sql.shuffle.partitions": "5",
        "driver.extraJavaOptions": "-XX:TieredStopAtLevel=1",  # five JVMs share this machine
        "executor.extraJavaOptions": "-XX:TieredStopAtLevel=1",
        "eventLog.enabled": "true",
        "eventLog.compress": "false",
        "eventLog.rolling.enabled": "false",
        "eventLog.dir": events.as_uri(),
    }
    return cluster.start(
        name,
        *(BIN / "spark-submit", "--master", cluster.master, "--properties-file", DIST / "conf/cluster.properties"),
        *(part for key, value in properties.items() for part in ("--conf", f"spark.{key}={value}")),
        *("--py-files", DIST / "scoreaudit.zip", "--jars", ",".join(map(str, DIST.glob("jars/*.jar")))),
        *(DIST / "jobs/run_nightly.py", "--responses", *local.files, "--keys", local.keys),
        *("--warehouse", (cluster.folder / name).as_uri()),
    )


def events_of(cluster, name, kind):
    [log] = (cluster.folder / f"{name}-events").glob("app-*")
    return [json.loads(line) for line in log.read_text().splitlines() if line.startswith(f'{{"Event":"{kind}"')]


def test_both_executors_work_and_give_the_local_results_although_one_is_killed(spark, cluster, local):
    job, log = submit(cluster, local, "hurt"), cluster.folder / "hurt.log"
    wait_until(lambda: "models: started" in log.read_text() or job.poll() is not None)
    time.sleep(2)  # the kernels are being compiled, so tasks are under way
    children = psutil.Process(cluster.workers[0].pid).children()
    [executor] = [child for child in children if child.status() != psutil.STATUS_ZOMBIE]  # not the launcher's remains
    executor.kill()
    assert job.wait(1200) == 0, log.read_text()
    assert events_of(cluster, "hurt", "SparkListenerExecutorRemoved")
    tasks = [event["Task Info"] for event in events_of(cluster, "hurt", "SparkListenerTaskEnd")]
    in_python = [
        task for task in tasks if any("Python workers" in str(part.get("Name")) for part in task["Accumulables"])
    ]
    assert len({task["Executor ID"] for task in in_python}) >= 2
    assert_same_tables(local.first, cluster.folder / "hurt")
