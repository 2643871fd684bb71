"""Describe a failure without its message, which may quote a student's id or answers."""

import os
import re
import traceback

DEBUG = "SCOREAUDIT_DEBUG"

# Only these shapes are taken from the text of an error that came through Spark.
_FRAME = re.compile(r'^\s*File "[^"\n]+\.py", line \d+, in [\w<>]+$', re.MULTILINE)
_KIND = re.compile(r"^(?:Caused by: |: |[\w.]*TaskFailure: )?((?:\w+\.)*[A-Z]\w*(?:Error|Exception))\b", re.MULTILINE)
_SPARK_CLASS = re.compile(r"(?:^|Exception: )\[([A-Z]+(?:[_.][A-Z]+)+)\]", re.MULTILINE)
_KNOWN_CAUSES = ("No space left on device", "Permission denied", "Java heap space", "Python worker exited unexpectedly")


class TaskFailure(Exception):
    """An error in a Python worker, reduced to its kind and place."""


def is_debugging() -> bool:
    return os.environ.get(DEBUG, "") not in ("", "0")


def describe(error: BaseException) -> str:
    """The kinds of error involved, and the lines of code that led to them."""
    try:
        text = str(error)
    except Exception:  # a Java error's text is fetched from the JVM, which may be gone
        text = ""
    own = [f'File "{at.filename}", line {at.lineno}, in {at.name}' for at in traceback.extract_tb(error.__traceback__)]
    frames = [frame.strip() for frame in (*own, *_FRAME.findall(text)) if "scoreaudit" in frame]
    causes = [cause for cause in _KNOWN_CAUSES if cause in text]
    kinds = [type(error).__name__, *_KIND.findall(text), *_SPARK_CLASS.findall(text), *causes]
    return "\n  ".join([", ".join(dict.fromkeys(kinds)), *dict.fromkeys(frames)])
