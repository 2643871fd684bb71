"""Write a file that must have an exact name, such as a seal's list. Spark writes only folders of parts."""

from collections.abc import Iterable

from pyarrow import fs
from pyspark.sql import SparkSession

from scoreaudit.spark.paths import spelling, split, usable

_S3_KEYS = {"access_key": "access.key", "secret_key": "secret.key", "session_token": "session.token"}
_S3_OPTIONS = _S3_KEYS | {"endpoint_override": "endpoint", "region": "endpoint.region"}


def file_system(spark: SparkSession, path: str) -> tuple[fs.FileSystem, str]:
    """Arrow's file system for a path, and the path within it. On S3 it takes the session's endpoint and keys."""
    scheme, bucket, rest = split(uri := spelling(spark, path))
    if scheme in ("", "file"):
        return fs.LocalFileSystem(), rest
    if not scheme.startswith("s3"):
        return fs.FileSystem.from_uri(uri)

    def setting(name: str) -> str | None:
        own, general = (spark.conf.get(f"spark.hadoop.fs.s3a.{of}{name}", None) for of in (f"bucket.{bucket}.", ""))
        return own or general

    options = {option: value for option, name in _S3_OPTIONS.items() if (value := setting(name))}
    if not options.keys() & {"endpoint_override", "region"}:
        options["region"] = fs.resolve_s3_region(bucket)
    return fs.S3FileSystem(**options), bucket + rest


def write_file(spark: SparkSession, path: str, parts: Iterable[bytes]) -> None:
    with usable(path):
        system, inner = file_system(spark, path)
        if system.type_name == "local":
            system.create_dir(inner.rpartition("/")[0])
        stream = system.open_output_stream(inner, compression=None)
    with stream:
        for part in parts:
            stream.write(part)
