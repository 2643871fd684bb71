"""The session to use, whoever started it."""

import os
from contextlib import suppress

from pyspark.errors import PySparkRuntimeError
from pyspark.sql import SparkSession

from scoreaudit.spark.properties import PREFERRED


def get_spark(small: bool = False) -> SparkSession:
    """The caller's session, Spark Connect's, spark-submit's, or else a local one."""
    with suppress(PySparkRuntimeError):
        return SparkSession.active()
    if "SPARK_REMOTE" in os.environ:
        return SparkSession.builder.config(map=dict(PREFERRED)).getOrCreate()
    from scoreaudit.spark.launcher import local_spark, submitted_spark  # a client of Spark Connect may have no py4j

    return submitted_spark() if "PYSPARK_GATEWAY_PORT" in os.environ else local_spark(small=small)
