"""Guess, before Spark starts, whether it will handle few rows. The guess changes only how fast a command is."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import accumulate
from os import stat_result
from pathlib import Path

SMALL_BYTES = 10_000_000  # some 100,000 rows of CSV, or 300,000 of Parquet
CHECKSUM_COST = 1 / 200  # of a file that has not changed, against reading it


def is_small_warehouse(root: str) -> bool:
    with suppress(OSError):
        return _is_little(file.st_size for file in _files([f"{root}/responses"]))
    return False


def is_small_night(responses: Sequence[str], keys: str | None, root: str) -> bool:
    """Little has changed since the last load. New keys may mark all stored rows again."""
    with suppress(OSError):
        loaded = max((file.st_ctime for file in _files([f"{root}/loaded_files"])), default=0.0)
        if any(file.st_ctime > loaded for file in _files([keys] if keys else [])) and not is_small_warehouse(root):
            return False
        return _is_little(file.st_size * (1 if file.st_ctime > loaded else CHECKSUM_COST) for file in _files(responses))
    return False


def _files(paths: Sequence[str]) -> Iterable[stat_result]:
    if any(re.search(r"[:*?\[{]", path) for path in paths):
        raise OSError("only Hadoop can list a URI or a glob")
    return (file.stat() for path in paths for file in (Path(path), *Path(path).rglob("*")) if file.is_file())


def _is_little(sizes: Iterable[float]) -> bool:
    return all(total < SMALL_BYTES for total in accumulate(sizes))
