"""Find and fingerprint input files. All goes through Hadoop's file systems, so a path may be any URI."""

import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.errors import IllegalArgumentException
from pyspark.sql import SparkSession

from scoreaudit.errors import InputError
from scoreaudit.warehouse.folder import without_globs

TABLE_PREFIX = "table:"
FORMATS = {
    **dict.fromkeys(["csv", "tsv", "tab", "psv", "txt", "dat", "asc", "prn"], "delimited"),
    **{"parquet": "parquet", "pq": "parquet", "xlsx": "xlsx", "xlsm": "xlsx", "sas7bdat": "sas", "xpt": "xport"},
    **{"sav": "spss", "zsav": "spss", "dta": "stata"},
}
_NOT_DATA = re.compile(r"(?i)[._~].*|readme.*|thumbs\.db|.*\.(md|toml|pdf|docx?|log|crc|md5|sha\d*)")
_WRITTEN_BY_SPARK = re.compile(r"part-\d{5}-[0-9a-f]{8}-.*")


@dataclass(frozen=True)
class InputFile:
    """What is loaded, replaced or withdrawn as one: a file, a table, or a folder of parts written together."""

    path: str
    format: str
    parts: tuple[str, ...]
    size: int = 0
    modified: int = 0


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


class Files:
    def __init__(self, spark: SparkSession) -> None:
        self.spark = spark
        self._apache = spark._jvm.org.apache  # type: ignore[union-attr]
        self._path = self._apache.hadoop.fs.Path
        self._zip, self._consume = spark._jvm.java.util.zip, self._apache.commons.io.IOUtils.consume  # type: ignore[union-attr]
        self._sha256 = self._apache.commons.codec.digest.DigestUtils.sha256Hex
        self._configuration = spark._jsparkSession.sessionState().newHadoopConf()

    def name(self, path: str) -> str:
        """The one spelling by which the warehouse knows a path."""
        if path.startswith(TABLE_PREFIX):
            return path
        with self._at(path) as (system, place):
            return self._spelling(system.makeQualified(place))

    def find(self, patterns: Iterable[str]) -> list[InputFile]:
        """What these paths, folders, globs and `table:` names hold, each once."""
        found = {file.path: file for pattern in patterns for file in self._find(str(pattern))}
        return [found[path] for path in sorted(found)]

    def exists(self, path: str) -> bool:
        if path.startswith(TABLE_PREFIX):
            return self.spark.catalog.tableExists(path.removeprefix(TABLE_PREFIX))
        with self._at(path) as (system, place):
            return system.exists(place)

    def fingerprint(self, file: InputFile) -> str:
        if file.format == "table":
            rows = self.spark.table(file.path.removeprefix(TABLE_PREFIX))
            content = "sum(CAST(xxhash64(to_json(struct(*))) AS DECIMAL(38, 0)))"
            return digest([rows.columns, str(rows.selectExpr("count(*)", content).first())])
        sums = [self._checksum(part) for part in file.parts]
        if file.parts == (file.path,):
            return sums[0]
        folders = [part.removeprefix(file.path).rpartition("/")[0] for part in file.parts]
        return digest(sorted(zip(folders, sums, strict=True)))

    def crc(self, file: InputFile) -> str:
        """Shows that a file is as it was, at a tenth of the cost of its fingerprint. Empty for a table."""
        crc = self._zip.CRC32C()
        for part in file.parts:
            with self._at(part) as (system, place), closing(system.open(place, 1 << 20)) as stream:
                self._consume(self._zip.CheckedInputStream(stream, crc))
        return digest([file.parts, file.size, file.modified, crc.getValue()]) if file.parts else ""

    def head(self, path: str, size: int) -> bytes:
        """The first bytes, decompressed if the name says so."""
        with self._at(path) as (system, place), closing(system.open(place)) as stream:
            codec = self._codecs.getCodec(place)
            return bytes((stream if codec is None else codec.createInputStream(stream)).readNBytes(size))

    @cached_property
    def _codecs(self) -> Any:
        return self._apache.hadoop.io.compress.CompressionCodecFactory(self._configuration)

    def _checksum(self, path: str) -> str:
        with self._at(path) as (system, place), closing(system.open(place, 1 << 20)) as stream:
            return self._sha256(stream)

    def _find(self, pattern: str) -> list[InputFile]:
        if pattern.startswith(TABLE_PREFIX):
            if not re.fullmatch(r"[\w.]+", pattern.removeprefix(TABLE_PREFIX)) or not self.exists(pattern):
                raise InputError(f"{pattern}: the catalog has no such table. Write table:DATABASE.NAME.")
            return [InputFile(pattern, "table", (), modified=2**62)]  # a table has no date: it counts as current
        with self._at(pattern) as (system, place):
            if system.exists(place):
                named = system.getFileStatus(place)
                found = self._within(system, named) if named.isDirectory() else [self._file(named)]
            else:
                found = self._among(system, system.globStatus(place) or [])
        if not found:
            raise InputError(f"{pattern}: there is no such file, or no data file in it. Check the path.")
        return found

    def _among(self, system: Any, entries: Iterable[Any]) -> list[InputFile]:
        wanted = [entry for entry in entries if not _NOT_DATA.fullmatch(entry.getPath().getName())]
        return [
            file for one in wanted for file in (self._within(system, one) if one.isDirectory() else [self._file(one)])
        ]

    def _within(self, system: Any, folder: Any) -> list[InputFile]:
        path = self._spelling(folder.getPath())
        entries = {entry.getPath().getName(): entry for entry in system.listStatus(folder.getPath())}
        if "_delta_log" in entries:
            commits = system.globStatus(self._path(f"{without_globs(path)}/_delta_log/[0-9]*[0-9].json"))
            last = max(map(self._file, commits), key=lambda commit: commit.path, default=None)
            return [InputFile(path, "delta", (last.path,), modified=last.modified)] if last else []
        found = self._among(system, entries.values())
        names = [name for name in entries if not _NOT_DATA.fullmatch(name)]
        in_parts = all(_WRITTEN_BY_SPARK.fullmatch(name) for name in names)
        partitioned = all("=" in name for name in names) and {file.format for file in found} == {"parquet"}
        if not found or not (in_parts or partitioned):
            return found
        parts = tuple(sorted(part for file in found for part in file.parts))
        size, modified = sum(file.size for file in found), max(file.modified for file in found)
        return [InputFile(path, found[0].format, parts, size, modified)]

    def _file(self, entry: Any) -> InputFile:
        path = self._spelling(entry.getPath())
        suffix = path.lower().rpartition(".")[2]
        return InputFile(path, FORMATS.get(suffix, "delimited"), (path,), entry.getLen(), entry.getModificationTime())

    def _spelling(self, place: Any) -> str:
        local_by_default = self._configuration.get("fs.defaultFS", "file:").startswith("file:")
        return place.toString().removeprefix("file:") if local_by_default else place.toString()

    @contextmanager
    def _at(self, path: str) -> Iterator[tuple[Any, Any]]:
        if not path:
            raise InputError("A path is empty. Name a file, a folder or a glob.")
        try:
            place = self._path(path)
            yield place.getFileSystem(self._configuration), place
        except (Py4JJavaError, IllegalArgumentException) as error:
            cause = error.java_exception.getMessage() if isinstance(error, Py4JJavaError) else error
            raise InputError(f"{path}: cannot be read: {cause}. Check the path, and that the file is whole.") from None
