"""Start Spark with Delta on this machine, or in the JVM that spark-submit has started. Only this reaches the JVM."""

import logging
import os
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import psutil
from pyspark import SparkConf, SparkContext
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from scoreaudit.errors import SetupError
from scoreaudit.privacy import is_debugging
from scoreaudit.spark import delta_jars
from scoreaudit.spark.properties import PREFERRED

CLASS_ARCHIVE = delta_jars.OWN_FOLDER / "classes.jsa"
OWN_JAVA = delta_jars.OWN_FOLDER / "java"

JAVA_OPTIONS = (
    "-XX:InitialRAMPercentage=10",
    "-XX:MetaspaceSize=400m",
    "-XX:ReservedCodeCacheSize=256m",
    # Hadoop starts `chmod` for every local file.
    *(["-Djdk.lang.Process.launchMechanism=VFORK"] if sys.platform == "linux" else []),
)
# This halves the optimising compiler's time, and costs the rows little.
SHALLOW_INLINING = ("-XX:MaxInlineLevel=8", "-XX:FreqInlineSize=150", "-XX:InlineSmallCode=1000", "-XX:LoopOptsCount=5")
FOR_SMALL_WORK = ("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Xmn512m")
FOR_LARGE_WORK = (
    "-XX:+UseParallelGC",
    "-XX:MaxTenuringThreshold=1",  # what outlives one collection is mostly cached rows, which would be copied again
    # Only code that handles rows is worth the optimising compiler's time, not the planner's.
    "-XX:Tier4InvocationThreshold=100000",
    "-XX:Tier4MinInvocationThreshold=12000",
    "-XX:Tier4CompileThreshold=300000",
    "-XX:Tier4BackEdgeThreshold=400000",
    *SHALLOW_INLINING,
    *(["-XX:+UseTransparentHugePages"] if sys.platform == "linux" else []),
)

_PRIVATE: dict[str, Any] = {"umask": 0o077} if os.name == "posix" else {}  # Spark's scratch files hold students' rows

DELTA = {
    "spark.sql.extensions": "io.delta.sql.DeltaSparkSessionExtension",
    "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
}

# Wherever the job runs, unless the user sets them.
DEFAULTS = {
    "spark.app.name": "scoreaudit",
    "spark.ui.showConsoleProgress": "false",
    "spark.hadoop.fs.permissions.umask-mode": "077",
    "spark.sql.codegen.cache.maxEntries": "2000",
    "spark.sql.sources.parallelPartitionDiscovery.parallelism": "4",
    "spark.sql.icu.caseMappings.enabled": "false",  # as in Spark 3.5; loading ICU takes over a second
    "spark.python.sql.dataFrameDebugging.enabled": "false",  # several calls to the JVM for every column
}

# Unless the user sets them.
ON_ONE_MACHINE = {
    "spark.sql.ui.explainMode": "simple",
    "spark.buffer.pageSize": "2m",  # or every small sort and sum starts by clearing 64 MB
    "spark.sql.artifact.isolation.enabled": "false",  # or generated code is compiled again for each query
    "spark.sql.sources.parallelPartitionDiscovery.threshold": "100000",  # a job takes longer than a local listing
    # These guard against the loss of an executor, and here there is none to lose.
    "spark.sql.shuffle.orderIndependentChecksum.enabled": "false",
    "spark.sql.shuffle.orderIndependentChecksum.enableFullRetryOnMismatch": "false",
}


def local_spark(properties: Mapping[str, str] | None = None, small: bool = False) -> SparkSession:
    """A Spark on all of this machine's cores, on loopback only. small: quicker to warm up, but slower for each row."""
    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    if OWN_JAVA.is_dir():
        os.environ["JAVA_HOME"] = str(OWN_JAVA)
    chosen = DELTA | DEFAULTS | PREFERRED | _quiet() | _local_properties(small) | dict(properties or {})
    if SparkContext._gateway is None:
        SparkContext._ensure_initialized(gateway=_launch(chosen))
    return SparkSession.builder.config(map=dict(chosen)).getOrCreate()


def delta_coordinates() -> str:
    """Maven's, for the installed pyspark and delta-spark."""
    from delta import configure_spark_with_delta_pip

    return configure_spark_with_delta_pip(SparkSession.Builder())._options["spark.jars.packages"]


def class_archive_options() -> list[str]:
    return [f'"-XX:SharedArchiveFile={CLASS_ARCHIVE}"'] if CLASS_ARCHIVE.exists() else []


def _local_properties(small: bool) -> dict[str, str]:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    spare_gigabytes = psutil.virtual_memory().total // 2**30 - cores  # each Python worker may need one
    java_options = [*JAVA_OPTIONS, *(FOR_SMALL_WORK if small else (*FOR_LARGE_WORK, f"-Xmn{min(cores, 16) * 256}m"))]
    if jars := delta_jars.jars():
        delta = {"spark.driver.extraClassPath": os.pathsep.join(map(str, jars))}
    else:
        delta = {"spark.jars.packages": delta_coordinates(), "spark.jars.excludes": ",".join(delta_jars.IN_SPARK)}
    return (
        delta
        | ON_ONE_MACHINE
        | {
            "spark.master": "local[*]",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.memory": os.environ.get("SCOREAUDIT_MEMORY", f"{min(max(spare_gigabytes // 3, 2), 31)}g"),
            "spark.driver.extraJavaOptions": " ".join([*java_options, *class_archive_options()]),
            "spark.ui.enabled": "false",
            # A worker keeps the memory that it frees, rather than ask the system again for every array.
            "spark.executorEnv.MALLOC_TRIM_THRESHOLD_": str(2**27),
            "spark.executorEnv.MALLOC_MMAP_THRESHOLD_": str(2**25),
            "spark.sql.shuffle.partitions": str(2 * cores),
            **({"spark.python.daemon.module": "scoreaudit.daemon"} if os.name == "posix" else {}),
            **({} if "SPARK_CONF_DIR" in os.environ else {"spark.sql.warehouse.dir": tempfile.gettempdir()}),
        }
    )


def _quiet() -> dict[str, str]:
    """Spark logs the text of an error, which may quote a student's row."""
    if is_debugging():
        return {"spark.log.level": "WARN"}
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")  # the parts that we use are tested
    for name in ("DataFrameQueryContextLogger", "SQLQueryContextLogger", "py4j"):
        logging.getLogger(name).disabled = True
    return {"spark.log.level": "OFF", "spark.executor.syncLogLevel.enabled": "true"}


def _launch(properties: Mapping[str, str]) -> Any:
    """Start the JVM with its chatter, and Ivy's, kept off the terminal."""
    if not shutil.which("java", path=(os.environ.get("JAVA_HOME") and f"{os.environ['JAVA_HOME']}/bin") or None):
        raise SetupError("there is no Java. Install Java 25 (17 for Spark 3.5), or set JAVA_HOME.")
    with tempfile.TemporaryFile() as chatter:
        streams = {} if is_debugging() else {"stdout": chatter, "stderr": chatter}
        try:
            return launch_gateway(SparkConf(loadDefaults=False).setAll(list(properties.items())), streams | _PRIVATE)
        except RuntimeError:
            raise SetupError(_why_no_start(chatter)) from None


def _why_no_start(chatter: IO[bytes]) -> str:
    chatter.seek(0)
    said = chatter.read().decode(errors="replace")
    if "unresolved dependency" in said or "download failed" in said:
        return f"Spark could not download {delta_coordinates()}. Set SCOREAUDIT_JARS to a folder with Delta's jars."
    last_lines = [line for line in said.splitlines() if line.strip() and not line.startswith("\tat ")][-3:]
    return f"Spark did not start; it needs Java 25 (17 for Spark 3.5). Java said: {' '.join(last_lines)}"


@contextmanager
def _private_scratch(places: Sequence[str]) -> Iterator[None]:
    """Close the scratch folders that Spark makes as it starts, since spark-submit's JVM has its user's umask."""

    def folders() -> set[Path]:
        return {folder for place in places for folder in Path(place).glob("blockmgr-*")}

    earlier = folders()
    yield
    for folder in folders() - earlier:
        with suppress(PermissionError, FileNotFoundError):  # another job's
            folder.chmod(0o700)


def submitted_spark() -> SparkSession:
    """spark-submit's options stand. Delta is added if they lack it."""
    SparkContext._ensure_initialized()
    given = SparkConf()
    master = str(given.get("spark.master", "local"))
    is_local = master.partition("[")[0] == "local"
    wanted = DELTA | DEFAULTS | PREFERRED | _quiet() | (ON_ONE_MACHINE if is_local else {})
    chosen = {name: value for name, value in wanted.items() if not given.contains(name)}
    if DELTA["spark.sql.extensions"] not in (extensions := given.get("spark.sql.extensions", "")) and extensions:
        chosen["spark.sql.extensions"] = f"{extensions},{DELTA['spark.sql.extensions']}"
    jvm: Any = SparkContext._jvm
    loader = jvm.Thread.currentThread().getContextClassLoader()
    if loader.getResource("io/delta/tables/DeltaTable.class") is None:
        if not (jars := [jar.as_uri() for jar in delta_jars.jars()]):
            raise SetupError("Spark has no Delta. Give spark-submit --packages or --jars, as docs/cluster.md shows.")
        for jar in jars:
            loader.addURL(jvm.java.net.URL(jar))
        chosen["spark.jars"] = ",".join(filter(None, [given.get("spark.jars", ""), *jars]))
    if master.startswith("local") and "PYSPARK_PYTHON" not in os.environ:
        os.environ["PYSPARK_PYTHON"] = sys.executable
    places = os.environ.get("SPARK_LOCAL_DIRS") or given.get(
        "spark.local.dir", jvm.System.getProperty("java.io.tmpdir")
    )
    with _private_scratch(places.split(",") if is_local else []):
        spark = SparkSession.builder.config(map=dict(chosen)).getOrCreate()
    if not given.contains("spark.sql.shuffle.partitions") and is_local:
        spark.conf.set("spark.sql.shuffle.partitions", str(2 * spark.sparkContext.defaultParallelism))
    return spark
