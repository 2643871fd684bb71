"""Input, warehouse and seal on S3, which SeaweedFS serves. The tests follow one warehouse, in order."""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from pyarrow import fs
from tests.deliveries import assert_history_adds_up, assert_same_tables, places_that_hold, table
from tests.deployment.processes import SERVERS, Processes, free_ports, is_listening, stop, wait_until

import scoreaudit

pytestmark = pytest.mark.storage
WAREHOUSE = ("--warehouse", "s3a://audit/warehouse")
KEY, SECRET = "dummy", "dummydummy"


class Bucket(Processes):
    def serve(self):
        weed, roles = SERVERS / "seaweedfs/bin/weed", ("master", "volume", "filer", "s3")
        ports = dict(zip([f"{role}.port{of}" for role in roles for of in ("", ".grpc")], free_ports(8), strict=True))
        user = {
            "name": "t",
            "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
            "actions": ["Admin", "Read", "Write", "List"],
        }
        (self.folder / "s3.json").write_text(json.dumps({"identities": [user]}))
        self.start(
            *("weed", weed, "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"),
            *("-master.volumeSizeLimitMB=256", "-volume.max=20", "-s3", "-s3.ip.bind=127.0.0.1", "-s3.port.iceberg=0"),
            *("-s3.config=s3.json", *(f"-{name}={port}" for name, port in ports.items())),
        )
        wait_until(lambda: is_listening(ports["s3.port"]), 120)
        shell = [weed, "shell", f"-master=127.0.0.1:{ports['master.port']}.{ports['master.port.grpc']}"]
        subprocess.run(shell, input=b"s3.bucket.create -name audit", check=True, capture_output=True, timeout=120)
        endpoint = f"http://127.0.0.1:{ports['s3.port']}"
        self.files = fs.S3FileSystem(access_key=KEY, secret_key=SECRET, endpoint_override=endpoint, region="us-east-1")
        properties = {
            "endpoint": endpoint,
            "endpoint.region": "us-east-1",
            "path.style.access": "true",
            "connection.ssl.enabled": "false",
            "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
            "access.key": KEY,
            "secret.key": SECRET,
        }
        lines = (f"spark.hadoop.fs.s3a.{name} {value}\n" for name, value in properties.items())
        (self.folder / "spark-defaults.conf").write_text("".join(lines))
        self.environment |= {"SPARK_CONF_DIR": str(self.folder), "SPARK_DIST_CLASSPATH": f"{SERVERS}/hadoop-aws/*"}

    def put(self, path, folder="inbox"):
        fs.copy_files(str(path), f"audit/{folder}/{path.name}", destination_filesystem=self.files)

    def fetch(self, name="warehouse"):
        copy = Path(tempfile.mkdtemp(dir=self.folder))
        for entry in self.files.get_file_info(fs.FileSelector(f"audit/{name}", recursive=True)):
            if entry.is_file:
                (path := copy / entry.path.removeprefix(f"audit/{name}/")).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(self.files.open_input_file(entry.path).read())
        return copy

    def start_run(self, name):
        return self.start(
            name, sys.executable, "-m", "scoreaudit", "run", "--responses", "s3a://audit/inbox", *WAREHOUSE
        )


@pytest.fixture(scope="module")
def bucket(tmp_path_factory):
    with Bucket(tmp_path_factory.mktemp("s3")) as served:
        served.serve()
        yield served


def test_a_first_run(spark, bucket, local):
    for path in local.files:
        bucket.put(path)
    bucket.put(local.keys, "keys")
    files = ("--responses", "s3a://audit/inbox", "--keys", "s3a://audit/keys/keys.csv")
    bucket.scoreaudit("run", *files, *WAREHOUSE, "--json", "s3a://audit/last/summary.json")
    assert json.loads((bucket.fetch("last") / "summary.json").read_text())["status"] == "finished"
    assert_same_tables(local.first, bucket.fetch(), whatever_the_paths=True)


def test_a_killed_correction_is_completed_by_one_of_two_runs_at_once(spark, bucket, local):
    bucket.put(local.correction)
    killed = bucket.start_run("killed")
    wait_until(lambda: "models: started" in bucket.log("killed") or killed.poll() is not None)
    stop(killed)
    assert sorted(table(bucket.fetch(), "runs").status) == ["finished", "running"]
    runs = {name: bucket.start_run(name) for name in ("one", "two")}
    (won, _), (lost, loser) = sorted((run.wait(900), name) for name, run in runs.items())
    assert (won, lost) == (0, 1), bucket.log("one") + bucket.log("two")
    assert "is writing to" in bucket.log(loser)
    copy = bucket.fetch()
    assert list(table(copy, "runs").sort_values("number").status) == ["finished", "interrupted", "finished"]
    assert_same_tables(local.corrected, copy, whatever_the_paths=True)
    assert_history_adds_up(copy)


def test_erase_and_maintain(spark, bucket, local, tmp_path):
    student = table(local.corrected, "tampering_students").student_id.min()
    (tmp_path / "ids.txt").write_text(student)
    assert "responses" in places_that_hold(student, bucket.fetch())
    bucket.scoreaudit("erase", "--students", tmp_path / "ids.txt", *WAREHOUSE)
    assert places_that_hold(student, bucket.fetch()) == set()
    bucket.scoreaudit("maintain", *WAREHOUSE)
    scoreaudit.erase(student, shutil.copytree(local.corrected, tmp_path / "erased"))
    assert_same_tables(tmp_path / "erased", bucket.fetch(), whatever_the_paths=True)


def test_seal_verify_and_report(bucket, tmp_path):
    checksum = bucket.scoreaudit("seal", *WAREHOUSE, "--out", "s3a://audit/seal").split()[-1]
    assert "recomputed tables agree" in bucket.scoreaudit("verify", "s3a://audit/seal", "--checksum", checksum)
    bucket.files.delete_file("audit/seal/scoreaudit.zip")
    assert "scoreaudit.zip is missing" in bucket.scoreaudit("verify", "s3a://audit/seal", status=1)
    for name, warehouse in (("there", WAREHOUSE[1]), ("here", bucket.fetch())):
        bucket.scoreaudit(
            "report", "--warehouse", warehouse, "--out", tmp_path / name, "--private", tmp_path / "private"
        )
    there, here = ((tmp_path / name / "findings.csv").read_text() for name in ("there", "here"))
    assert there == here
    assert there.count("\n") > 3
