"""Find and read files through Spark, so that a path may be any URI that the cluster reaches."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, DataFrameReader, SparkSession

from scoreaudit.errors import InputError
from scoreaudit.spark.properties import STRICT_READING

_URI = re.compile(r"(?:([a-zA-Z][\w+.-]*):(?=/)(?://([^/]*))?)?(.*)", re.DOTALL)
_JAVA_ERROR = re.compile(r"(?:\w+\.)+(\w+(?:Exception|Error)\b[^\n]*)")


def anchored(path: str) -> str:
    """A relative path follows Python's folder, which may be neither the JVM's nor on the same machine."""
    return path if path.startswith("/") or split(path)[0] else f"file:{Path.cwd()}/{path}"


def split(path: str) -> tuple[str, str, str]:
    """The scheme, the authority and the rest. A URL's parser would take # and ? for more than characters."""
    scheme, authority, rest = _URI.findall(path)[0]
    return scheme, authority, rest


def spelling(spark: SparkSession, path: str) -> str:
    """The one name of a path: a whole URI, or a plain path on a machine whose default file system is its disk."""
    scheme, authority, rest = split(anchored(path))
    default_scheme, default_authority, _ = split(_default_file_system(spark))
    if not scheme or (scheme == default_scheme and not authority):
        scheme, authority = default_scheme, default_authority
    rest = posixpath.normpath(f"/{rest.lstrip('/')}")
    return rest if scheme == default_scheme == "file" else f"{scheme}:{authority and '//'}{authority}{rest}"


@cache
def _default_file_system(spark: SparkSession) -> str:
    return spark.sql("SET fs.defaultFS").collect()[0].value


def without_globs(path: str) -> str:
    """The path as Spark's readers must be given it, if it is to mean just one file."""
    return re.sub(r"([\\{}\[\]*?])", r"\\\1", path)


def strict_reader(spark: SparkSession) -> DataFrameReader:
    return spark.read.options(**STRICT_READING)


def files_under(spark: SparkSession, glob: str) -> list[str]:
    """The files that match, or lie under a folder that does. Spark passes over names that start with _ or a dot."""
    try:
        found = spark.read.format("binaryFile").option("recursiveFileLookup", True).load(anchored(glob)).inputFiles()
    except AnalysisException as error:
        if "PATH_NOT_FOUND" not in str(error):
            raise
        return []
    return sorted(spelling(spark, unquote(uri)) for uri in found)


def whole_files(spark: SparkSession, paths: Iterable[str], **options: str) -> DataFrame:
    """`path`, `modificationTime`, `length` and `content` of each file that is not empty."""
    reader = strict_reader(spark).options(**options).format("binaryFile")
    return reader.load([without_globs(anchored(path)) for path in paths])


def content_of(spark: SparkSession, path: str) -> bytes:
    return b"".join(row.content for row in whole_files(spark, [path]).select("content").collect())


def sha256_of(spark: SparkSession, paths: list[str]) -> dict[str, str]:
    """Of the files that are not empty."""
    return checksums(whole_files(spark, paths)) if paths else {}


def checksums(files: DataFrame) -> dict[str, str]:
    """The SHA-256 of each of `whole_files`."""
    rows = files.selectExpr("path", "sha2(content, 256)").collect()
    return {spelling(files.sparkSession, path): checksum for path, checksum in rows}


@contextmanager
def usable(path: str, remedy: str = "Give a folder or URI that you may write to.") -> Iterator[None]:
    """Report a file system's refusal as bad input. Only for steps that touch no row, since it quotes the error."""
    try:
        yield
    except Exception as error:
        if not isinstance(error, OSError) and not type(error).__module__.startswith(("py4j", "pyspark")):
            raise
        cause = [str(error).partition("\n")[0], *_JAVA_ERROR.findall(str(error))][-1]
        raise InputError(f"'{path}': cannot be used: {cause.rstrip('.')}. {remedy}") from None
