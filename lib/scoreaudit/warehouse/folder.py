"""Small files in a folder at any Hadoop URI."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

from py4j.protocol import Py4JJavaError
from pyspark.errors import IllegalArgumentException
from pyspark.sql import SparkSession

from scoreaudit.errors import InputError


class Folder:
    def __init__(self, spark: SparkSession, root: str) -> None:
        self._apache = spark._jvm.org.apache  # type: ignore[union-attr]
        self._path, self._file_util = self._apache.hadoop.fs.Path, self._apache.hadoop.fs.FileUtil
        self._arrays = self._apache.commons.lang3.ArrayUtils
        with usable(root):
            self._system = self._path(root).getFileSystem(spark._jsparkSession.sessionState().newHadoopConf())
            self._root = self._system.makeQualified(self._path(root))
        self.uri: str = self._root.toString()
        if self._system.getScheme() == "file":  # without checksum files, which would make an edited file unreadable
            self._system = self._system.getRawFileSystem()

    def exists(self, name: str = ".") -> bool:
        return self._system.exists(self._at(name))

    def is_file(self, name: str = ".") -> bool:
        return self._system.isFile(self._at(name))

    def modified(self, name: str = ".") -> dict[str, float]:
        """The entries of a subfolder, each with its time in seconds by the file system's clock."""
        entries = self._system.listStatus(self._at(name)) if self.exists(name) else []
        return {entry.getPath().getName(): entry.getModificationTime() / 1000 for entry in entries}

    def files(self, name: str = ".") -> list[str]:
        """The path from the root of every file under a subfolder."""
        found = []
        for entry in self._system.listStatus(self._at(name)):
            path = f"{name}/{entry.getPath().getName()}".removeprefix("./")
            found += self.files(path) if entry.isDirectory() else [path]
        return sorted(found)

    def names(self, name: str, pattern: str) -> list[str]:
        """The entries of a subfolder that match a regular expression, in few calls to the JVM however many they are."""
        if not self.exists(name):
            return []
        listing = self._arrays.toString(self._file_util.stat2Paths(self._system.listStatus(self._at(name))))
        return sorted(re.findall(rf"/({pattern})(?:,|}}$)", listing))

    def sizes(self, pattern: str) -> dict[str, int]:
        """The files that a glob matches, each by its path from the root."""
        found = self._system.globStatus(self._path(f"{without_globs(self.uri)}/{pattern}")) or []
        depth = pattern.count("/") + 1
        return {"/".join(entry.getPath().toString().split("/")[-depth:]): entry.getLen() for entry in found}

    def read(self, name: str) -> bytes:
        with closing(self._system.open(self._at(name))) as stream:
            return bytes(stream.readAllBytes())

    def read_text(self, name: str) -> str:
        return self.read(name).decode("utf-8-sig", "replace")

    def write(self, name: str, content: bytes) -> None:
        with closing(self._system.create(self._at(name), True)) as stream:
            stream.write(content)

    def write_whole(self, name: str, content: bytes) -> bool:
        """For a new file that must never be seen half written. Says whether the name was free."""
        folder, slash, own = name.rpartition("/")
        draft = f"{folder}{slash}.{own}.tmp"
        self.write(draft, content)
        return not self.exists(name) and self._system.rename(self._at(draft), self._at(name))

    def move(self, name: str, new_name: str) -> None:
        if not self.exists(folder := new_name.rpartition("/")[0]):
            self._system.mkdirs(self._at(folder))
        if not self._system.rename(self._at(name), self._at(new_name)):
            raise OSError(f"{self.uri}/{name} could not be moved")

    def sha256(self, name: str) -> str:
        with closing(self._system.open(self._at(name), 1 << 20)) as stream:
            return self._apache.commons.codec.digest.DigestUtils.sha256Hex(stream)

    def delete(self, name: str) -> None:
        self._system.delete(self._at(name), True)

    def _at(self, name: str) -> Any:
        return self._path(self._root, name)


def without_globs(path: str) -> str:
    """The path as Spark's readers must be given it, if it is to mean just one file."""
    return re.sub(r"([\\{}\[\]*?])", r"\\\1", path)


@contextmanager
def usable(path: str) -> Iterator[None]:
    """Report a file system's refusal as bad input."""
    try:
        yield
    except (Py4JJavaError, IllegalArgumentException) as error:
        cause = error.java_exception.getMessage() if isinstance(error, Py4JJavaError) else error
        raise InputError(f"'{path}': cannot be used: {cause}. Give a folder or URI that you may write to.") from None
