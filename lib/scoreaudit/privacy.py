"""Describe a failure without its message, which may quote a student's id or answers."""

import os
import re
import traceback

from scoreaudit.errors import InputError

DEBUG = "SCOREAUDIT_DEBUG"

# Only these shapes are taken from the text of an error that came through Spark.
_FRAME = re.compile(r'^\s*File "[^"\n]+\.py", line \d+, in [\w<>]+$', re.MULTILINE)
_KIND = re.compile(r"^(?:Caused by: |: |[\w.]*TaskFailure: )?((?:\w+\.)*[A-Z]\w*(?:Error|Exception))\b", re.MULTILINE)
_SPARK_CLASS = re.compile(r"(?:^|Exception: )\[([A-Z]+(?:[_.][A-Z]+)+)\]", re.MULTILINE)
_FULL_DISK = re.compile("No space left on device|Disk quota exceeded|QuotaExceededException")
_KNOWN_CAUSES = ("Permission denied", "Java heap space", "Python worker exited unexpectedly")


class TaskFailure(Exception):
    """An error in a Python worker, reduced to its kind and place."""


def is_debugging() -> bool:
    return os.environ.get(DEBUG, "") not in ("", "0")


def is_disk_full(error: BaseException | None) -> bool:
    """A refusal's own text does not count, since it may quote a user's."""
    is_own = isinstance(error, InputError)
    return error is not None and (
        bool(not is_own and _FULL_DISK.search(_text_of(error))) or is_disk_full(error.__context__)
    )


def _text_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:  # a Java error's text is fetched from the JVM, which may be gone
        return ""


def describe(error: BaseException) -> str:
    """The kinds of error involved, and the lines of code that led to them."""
    text = _text_of(error)
    own = [f'File "{at.filename}", line {at.lineno}, in {at.name}' for at in traceback.extract_tb(error.__traceback__)]
    frames = [frame.strip() for frame in (*own, *_FRAME.findall(text)) if "scoreaudit" in frame]
    causes = [*(cause for cause in _KNOWN_CAUSES if cause in text), *_FULL_DISK.findall(text)]
    kinds = [type(error).__name__, *_KIND.findall(text), *_SPARK_CLASS.findall(text), *causes]
    return "\n  ".join([", ".join(dict.fromkeys(kinds)), *dict.fromkeys(frames)])
