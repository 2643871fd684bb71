"""The package's own files, by which stored rows and results know the code that made them."""

import hashlib
import json
from collections.abc import Iterator
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable
from typing import Any


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def source_files(folder: Traversable | None = None, prefix: str = "") -> Iterator[tuple[str, bytes]]:
    """Whether the package lies in a folder or a zip."""
    for entry in sorted((folder or files("scoreaudit")).iterdir(), key=lambda entry: entry.name):
        if entry.is_file():
            yield prefix + entry.name, entry.read_bytes()
        elif entry.name != "__pycache__":
            yield from source_files(entry, f"{prefix}{entry.name}/")


@cache
def fingerprint_of(*parts: str) -> str:
    """Of the modules whose paths start so."""
    sources = [(name, text) for name, text in source_files() if name.startswith(parts) and name.endswith(".py")]
    return digest([(name, hashlib.sha256(text).hexdigest()) for name, text in sources])
