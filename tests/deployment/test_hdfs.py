"""A warehouse and its input on HDFS, with a NameNode and a DataNode on loopback."""

import pyspark
import pytest
from tests.deliveries import assert_same_tables
from tests.deployment.processes import SERVERS, Processes, free_ports, is_listening, wait_until

pytestmark = pytest.mark.storage


def test_a_first_run_and_a_correction(spark, local, tmp_path):
    (port,) = free_ports(1)
    addresses = ("namenode.http-address", "datanode.address", "datanode.ipc.address", "datanode.http.address")
    settings = {
        "fs.defaultFS": f"hdfs://127.0.0.1:{port}",
        "hadoop.tmp.dir": tmp_path / "hadoop",
        "dfs.replication": 1,
        "dfs.datanode.hostname": "127.0.0.1",
        **{f"dfs.{name}": "127.0.0.1:0" for name in addresses},
    }
    listed = "".join(
        f"<property><name>{name}</name><value>{value}</value></property>" for name, value in settings.items()
    )
    for name in ("core-site.xml", "hdfs-site.xml"):
        (tmp_path / name).write_text(f"<configuration>{listed}</configuration>")
    jars = f"{tmp_path}:{SERVERS}/hadoop-client-minicluster/*:{pyspark.__path__[0]}/jars/*"
    java, server = ("java", "-XX:TieredStopAtLevel=1", "-Xmx1g", "-cp", jars), "org.apache.hadoop.hdfs.server"
    with Processes(tmp_path, HADOOP_CONF_DIR=str(tmp_path)) as hdfs:

        def shell(*arguments):
            return hdfs.call(*java, "org.apache.hadoop.fs.FsShell", *arguments)

        hdfs.call(*java, f"{server}.namenode.NameNode", "-format")
        hdfs.start("namenode", *java, f"{server}.namenode.NameNode")
        wait_until(lambda: is_listening(port), 120)
        hdfs.start("datanode", *java, f"{server}.datanode.DataNode")
        wait_until(
            lambda: "Live datanodes (1)" in hdfs.call(*java, "org.apache.hadoop.hdfs.tools.DFSAdmin", "-report"), 120
        )
        shell("-put", local.keys.parent, "/inbox")
        # HDFS is the default file system here, so a plain path is on it.
        hdfs.scoreaudit("run", "--responses", "/inbox", "--keys", "/inbox/keys.csv", "--warehouse", "hdfs:///warehouse")
        shell("-get", "/warehouse", tmp_path / "first")
        shell("-put", local.correction, "/inbox")
        said = hdfs.scoreaudit(
            "run", "--responses", "hdfs:///inbox/2*.csv", "--warehouse", f"hdfs://127.0.0.1:{port}/warehouse"
        )
        assert f"1 kept, 1 new, {len(local.files)} unchanged" in said
        shell("-get", "/warehouse", tmp_path / "corrected")
    for name in ("first", "corrected"):
        assert_same_tables(getattr(local, name), tmp_path / name, whatever_the_paths=True)
