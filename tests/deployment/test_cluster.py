"""The job on a real standalone cluster on loopback, whose Python has the libraries but not scoreaudit."""

import json
import os
import socket
import subprocess
import sys
import sysconfig
import time
import venv
from contextlib import ExitStack, suppress
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from tests.deliveries import ROOT, Inbox, assert_same_tables

import scoreaudit

pytestmark = pytest.mark.cluster
BIN, DIST = Path(sys.executable).parent, ROOT / "dist"


def wait_until(condition, seconds=600):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def stop(process):
    if process.poll() is None:
        for each in [*psutil.Process(process.pid).children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                each.kill()
    process.wait()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    venv.create(folder / "python", symlinks=True)
    # A folder named in a .pth file is searched, but its own .pth files, which lead to the checkout, are not read.
    next(folder.glob("python/lib/*/site-packages")).joinpath("libraries.pth").write_text(sysconfig.get_path("purelib"))
    python = folder / "python/bin/python"
    environment = os.environ | {"PYSPARK_PYTHON": str(python), "SPARK_LOCAL_IP": "127.0.0.1", "PYTHONPATH": ""}
    assert subprocess.run(
        [python, "-c", "import scoreaudit"], env=environment, cwd=folder, capture_output=True
    ).returncode
    master = f"spark://127.0.0.1:{free_port()}"
    with ExitStack() as stack:

        def start(name, *command):
            log = stack.enter_context((folder / f"{name}.log").open("w"))
            process = subprocess.Popen(command, env=environment, cwd=folder, stdout=log, stderr=log)
            stack.callback(stop, process)
            return process

        def daemon(name, kind, *arguments):
            options = ["--host", "127.0.0.1", "--webui-port", "0", *arguments]
            return start(name, BIN / "spark-class", f"org.apache.spark.deploy.{kind.lower()}.{kind}", *options)

        environment["SPARK_MASTER_OPTS"] = "-Dspark.master.rest.enabled=false"
        daemon("master", "Master", "--port", master.rpartition(":")[2])
        wait_until(lambda: "ALIVE" in (folder / "master.log").read_text(), 120)
        workers = [
            daemon(name, "Worker", "-c", "1", "-m", "2g", "-d", folder / name, master) for name in ("one", "two")
        ]
        wait_until(lambda: (folder / "master.log").read_text().count("Registering worker") == 2, 120)
        yield SimpleNamespace(folder=folder, master=master, workers=workers, start=start)


@pytest.fixture(scope="module")
def local(spark, tmp_path_factory):
    inbox = Inbox(tmp_path_factory.mktemp("local") / "inbox")
    files = inbox.deliver_all()
    scoreaudit.run(files, inbox.keys, inbox.folder.with_name("warehouse"))
    return SimpleNamespace(files=files, keys=inbox.keys, warehouse=inbox.folder.with_name("warehouse"))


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


def test_both_executors_work_and_give_the_local_results(spark, cluster, local):
    assert submit(cluster, local, "whole").wait(1200) == 0, (cluster.folder / "whole.log").read_text()
    tasks = [event["Task Info"] for event in events_of(cluster, "whole", "SparkListenerTaskEnd")]
    in_python = [
        task for task in tasks if any("Python workers" in str(part.get("Name")) for part in task["Accumulables"])
    ]
    assert len({task["Executor ID"] for task in in_python}) == 2
    assert_same_tables(spark, local.warehouse, cluster.folder / "whole")


def test_the_results_are_the_same_when_an_executor_is_killed(spark, cluster, local):
    job, log = submit(cluster, local, "hurt"), cluster.folder / "hurt.log"
    wait_until(lambda: "models: started" in log.read_text() or job.poll() is not None)
    time.sleep(2)  # the kernels are being compiled, so tasks are under way
    children = psutil.Process(cluster.workers[0].pid).children()
    [executor] = [child for child in children if child.status() != psutil.STATUS_ZOMBIE]  # not the launcher's remains
    executor.kill()
    assert job.wait(1200) == 0, log.read_text()
    assert events_of(cluster, "hurt", "SparkListenerExecutorRemoved")
    assert_same_tables(spark, local.warehouse, cluster.folder / "hurt")
