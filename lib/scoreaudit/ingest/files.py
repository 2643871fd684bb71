"""Find and fingerprint input files. All goes through Spark, so a path may be any URI that the cluster reaches."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from urllib.parse import unquote

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from scoreaudit.errors import InputError
from scoreaudit.source_code import digest
from scoreaudit.spark.frames import side_by_side, stacked
from scoreaudit.spark.paths import checksums, files_under, spelling, strict_reader, usable, whole_files, without_globs

TABLE_PREFIX = "table:"
ALL_REPORTS = "/*.xml"  # after a folder, it names the reports in it, which are too many to be known one by one
FORMATS = {
    **dict.fromkeys(["csv", "tsv", "tab", "psv", "txt", "dat", "asc", "prn"], "delimited"),
    **{"parquet": "parquet", "pq": "parquet", "xlsx": "xlsx", "xlsm": "xlsx", "sas7bdat": "sas", "xpt": "xport"},
    **{"sav": "spss", "zsav": "spss", "dta": "stata", "xml": "trt"},
}
_NOT_DATA = re.compile(r"(?i)[._~].*|readme.*|thumbs\.db|.*\.(md|toml|pdf|docx?|xsd|log|crc|md5|sha\d*)")
_UNFINISHED = re.compile(  # as programs name a file that they are still copying or editing
    r"(?i).*(\.(filepart|part|partial|crdownload|download|incomplete|inprogress|uploading|te?mp|sw[op]|lock|_copying_)"
    r"|\.(csv|txt|tsv|xlsx|parquet|xml)\.(bak|old|orig)|~)"
)
_WRITTEN_BY_SPARK = re.compile(r"part-\d{5}-[0-9a-f]{8}-.*")
MOST_BYTES_AT_ONCE = 2**26  # a task holds a file whole to take its SHA-256 or its head; a larger one is read by lines
FITS_IN_A_TASK = f"length <= {MOST_BYTES_AT_ONCE}"
HEADS_AT_ONCE = 200
_REMEDY = "Check the path, and that the file is whole."
_DAMAGED = re.compile(
    r"FAILED_READ_FILE|CANNOT_READ_FILE_FOOTER|MALFORMED_CHARACTER|EOFException|ZipException|is not a Parquet file"
)


@dataclass(frozen=True)
class InputFile:
    """What is loaded, replaced or withdrawn as one: a file, a table, or a folder of parts or of reports."""

    path: str
    format: str
    parts: tuple[str, ...] = ()
    size: int = 0
    modified: int = 0
    version: int = 0  # of a Delta table


@contextmanager
def reading(paths: Sequence[str]) -> Iterator[None]:
    """Turns Spark's report of a damaged file into ours, which quotes none of the content."""
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError) or not _DAMAGED.search(report := unquote(str(error))):
            raise
        path = next((path for path in paths if path in report), paths[0])
        raise InputError(f"{path}: the file is damaged, cut short or of another format. Deliver it again.") from None


class Files:
    def __init__(self, spark: SparkSession) -> None:
        self.spark = spark
        self._sizes: dict[str, int] = {}
        self.unfinished: set[str] = set()  # passed over

    def name(self, path: str) -> str:
        """The one spelling by which the warehouse knows a path."""
        if not path:
            raise InputError("A path is empty. Name a file, a folder or a glob.")
        return path if path.startswith(TABLE_PREFIX) else spelling(self.spark, path)

    def find(self, patterns: Iterable[str], outside: str | None = None, may_wait: bool = False) -> list[InputFile]:
        """What these paths, folders, globs and `table:` names hold, each once.

        outside: a folder to pass over. may_wait: whether it is no fault if all are still arriving.
        """
        patterns = self._as_folders(list(map(str, patterns)))
        found = {file.path: file for pattern in patterns for file in self._find(pattern, outside)}
        self.unfinished |= set(filter(_UNFINISHED.fullmatch, found))
        if found and found.keys() <= self.unfinished and not may_wait:
            raise InputError(f"{min(found)}: the name is that of an unfinished or spare copy. Wait, or rename it.")
        found = {path: file for path, file in found.items() if path not in self.unfinished}
        modified: dict[str, int] = {}
        if any(file.parts for file in found.values()):
            with usable(next(file.path for file in found.values() if file.parts), _REMEDY):
                facts = self.whole(list(found.values())).selectExpr("path", "length", "unix_millis(modificationTime)")
                for path, size, time in facts.collect():
                    self._sizes[self.name(path)], modified[self.name(path)] = size, time
        return [
            replace(
                file,
                size=sum(self._sizes.setdefault(part, 0) for part in file.parts),
                modified=max((modified.get(part, 0) for part in file.parts), default=file.modified),
            )
            for _, file in sorted(found.items())
        ]

    def exists(self, path: str) -> bool:
        if path.startswith(TABLE_PREFIX):
            return self.spark.catalog.tableExists(path.removeprefix(TABLE_PREFIX))
        return bool(self._reports(path) or files_under(self.spark, without_globs(path)))

    def size(self, part: str) -> int:
        return self._sizes[part]

    def whole(self, found: Sequence[InputFile]) -> DataFrame:
        """As `whole_files`, of their parts, and perhaps of other reports under the same folders.

        A folder of reports is listed at once, where a store would be asked twice about each file that is named.
        """
        folders = [file.path.removesuffix(ALL_REPORTS) for file in found if file.path.endswith(ALL_REPORTS)]
        parts = [part for file in found if not file.path.endswith(ALL_REPORTS) for part in file.parts]
        frames = [whole_files(self.spark, parts)] if parts else []
        if folders:
            frames.append(whole_files(self.spark, folders, recursiveFileLookup="true", pathGlobFilter="*.[xX][mM][lL]"))
        return stacked(frames)

    def fingerprints(self, found: Sequence[InputFile]) -> dict[str, str]:
        parts = [part for file in found for part in file.parts]
        large = [part for part in parts if self._sizes[part] > MOST_BYTES_AT_ONCE]
        small = [replace(file, parts=tuple(sorted(set(file.parts).difference(large)))) for file in found]
        with reading([file.path for file in found]):
            sums = checksums(self.whole(small).where(FITS_IN_A_TASK)) if len(parts) > len(large) else {}
            sums |= zip(large, side_by_side(partial(self._digest_of_lines, part) for part in large), strict=True)
        return {file.path: self._fingerprint(file, sums) for file in found}

    def heads(self, paths: Sequence[str], n_lines: int, n_bytes: int, is_wide: bool = False) -> Iterator[bytes]:
        """The start of each file, decompressed if its name says so. is_wide: a character takes two bytes."""
        head = f"binary(substring_index(string(substring(content, 1, {n_bytes})), '\\n', {n_lines}))"

        def by_lines(path: str) -> bytes:
            lines = strict_reader(self.spark).text(without_globs(path), lineSep="\n" if is_wide else None)
            rows = lines.selectExpr(f"substring(binary(value), 1, {n_bytes})").limit(n_lines).collect()
            return b"\n".join(row[0] for row in rows)

        for start in range(0, len(paths), HEADS_AT_ONCE):
            some = paths[start : start + HEADS_AT_ONCE]
            plain = [path for path in some if _suffix(path) in FORMATS and self._sizes[path] <= MOST_BYTES_AT_ONCE]
            others = [path for path in some if path not in plain]
            with reading(some):
                rows = whole_files(self.spark, plain).selectExpr("path", head).collect() if plain else []
                found = {self.name(path): bytes(content) for path, content in rows}
                found |= zip(others, side_by_side(partial(by_lines, path) for path in others), strict=True)
            yield from (found.get(path, b"") for path in some)

    def stops_in_a_line(self, path: str) -> bool:
        """Known only of plain text that a task can hold whole."""
        if FORMATS.get(_suffix(path)) != "delimited" or not 0 < self._sizes.get(path, 0) <= MOST_BYTES_AT_ONCE:
            return False
        return whole_files(self.spark, [path]).selectExpr("substring(content, -1)").collect()[0][0] not in b"\r\n\0\x1a"

    def _fingerprint(self, file: InputFile, sums: Mapping[str, str]) -> str:
        if file.format == "table":
            rows = self.spark.table(file.path.removeprefix(TABLE_PREFIX))
            content = "sum(CAST(xxhash64(to_json(struct(*))) AS DECIMAL(38, 0)))"
            return digest([rows.columns, str(rows.selectExpr("count(*)", content).first())])
        own = [sums.get(part, hashlib.sha256().hexdigest()) for part in file.parts]
        if file.parts == (file.path,):
            return own[0]
        folders = [part.removeprefix(file.path.removesuffix(ALL_REPORTS)).rpartition("/")[0] for part in file.parts]
        return digest(sorted(zip(folders, own, strict=True)) or [file.version, file.modified])

    def _digest_of_lines(self, path: str) -> str:
        hashes = strict_reader(self.spark).text(without_globs(path)).selectExpr("xxhash64(value) AS hash")
        totals = hashes.selectExpr("count(*)", "bit_xor(hash)", "sum(shiftright(hash, 32))").collect()[0]
        return digest([self._sizes[path], *totals])

    def _find(self, pattern: str, outside: str | None) -> list[InputFile]:
        if pattern.startswith(TABLE_PREFIX):
            if not re.fullmatch(r"[\w.]+", pattern.removeprefix(TABLE_PREFIX)) or not self.exists(pattern):
                raise InputError(f"{pattern}: the catalog has no such table. Write table:DATABASE.NAME.")
            return [InputFile(pattern, "table", modified=2**62)]  # a table has no date: it counts as current
        with usable(pattern, _REMEDY):
            name = self.name(pattern)
            if reports := self._reports(name):
                return reports
            named = files_under(self.spark, without_globs(name))
            paths = named or (files_under(self.spark, name) if name != without_globs(name) else [])
            paths = [path for path in paths if not (outside and path.startswith(f"{outside}/"))]
            found = [_one_file(name)] if named == [name] else self._among(paths, name.count("/"), bool(named))
            found = _by_folder(found) if name.endswith((ALL_REPORTS, "/*")) else found
        if not found and name.rpartition("/")[2].startswith(("_", ".")):
            raise InputError(f"{pattern}: Spark passes over files whose names start with _ or a dot. Rename it.")
        if not found:
            raise InputError(f"{pattern}: there is no such file, or no data file in it. Check the path.")
        return found

    def _as_folders(self, patterns: list[str]) -> list[str]:
        """A shell turns `folder/*.xml` into the name of every report."""
        siblings = defaultdict(set)
        for pattern in (pattern for pattern in patterns if _suffix(pattern) == "xml"):
            siblings[self.name(pattern).rpartition("/")[0] + ALL_REPORTS].add(self.name(pattern))
        folders: dict[str, str] = {}
        for folder, names in siblings.items():
            with usable(folder, _REMEDY):
                if len(names) > 1 and [set(file.parts) for file in self._reports(folder)] == [names]:
                    folders |= dict.fromkeys(names, folder)
        return list(dict.fromkeys(folders.get(self.name(pattern), pattern) for pattern in patterns))

    def _reports(self, name: str) -> list[InputFile]:
        """What `folder/*.xml` names, if the folder is no pattern itself."""
        folder = name.removesuffix(ALL_REPORTS)
        paths = files_under(self.spark, without_globs(folder)) if folder != name else []
        own = [path for path in paths if _suffix(path) == "xml" and path.rpartition("/")[0] == folder]
        return _by_folder(self._among(own, folder.count("/") + 1))

    def _among(self, paths: Sequence[str], depth: int, is_named: bool = False) -> list[InputFile]:
        """What the entries at this depth hold. paths: every file under them."""
        entries = defaultdict(list)
        for path in paths:
            entries["/".join(path.split("/")[: depth + 1])].append(path)
        return [
            file
            for entry, own in entries.items()
            if is_named or not _NOT_DATA.fullmatch(entry.rpartition("/")[2])
            for file in ([_one_file(entry)] if own == [entry] else self._within(entry, own))
        ]

    def _within(self, folder: str, paths: Sequence[str]) -> list[InputFile]:
        has_parquet = any(_suffix(path) == "parquet" for path in paths)
        if has_parquet and "=" not in folder.rpartition("/")[2] and (table := self._delta_table(folder)):
            return [table]
        found = self._among(paths, folder.count("/") + 1)
        names = {file.path.removeprefix(folder).split("/")[1] for file in found}
        in_parts = all(_WRITTEN_BY_SPARK.fullmatch(name) for name in names)
        partitioned = all("=" in name for name in names) and {file.format for file in found} == {"parquet"}
        if not found or not (in_parts or partitioned):
            return _by_folder(found)
        return [InputFile(folder, found[0].format, tuple(sorted(part for file in found for part in file.parts)))]

    def _delta_table(self, folder: str) -> InputFile | None:
        try:
            history = self.spark.sql(f"DESCRIBE HISTORY delta.`{folder.replace('`', '``')}` LIMIT 1")
            version, modified = history.selectExpr("version", "unix_millis(timestamp)").collect()[0]
        except AnalysisException:
            return None
        return InputFile(folder, "delta", modified=modified, version=version)


def _suffix(path: str) -> str:
    return path.lower().rpartition(".")[2]


def _by_folder(found: Sequence[InputFile]) -> list[InputFile]:
    """The same, with the reports of each folder as one."""
    reports = defaultdict(list)
    for part in sorted(part for file in found if file.format == "trt" for part in file.parts):
        reports[part.rpartition("/")[0] + ALL_REPORTS].append(part)
    folders = [InputFile(path, "trt", tuple(parts)) for path, parts in reports.items()]
    return [*(file for file in found if file.format != "trt"), *folders]


def _one_file(path: str) -> InputFile:
    return InputFile(path, FORMATS.get(_suffix(path), "delimited"), (path,))
