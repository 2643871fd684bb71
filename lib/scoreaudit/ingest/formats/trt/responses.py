"""A response in a report, as short text that is the same wherever the answer is."""

import hashlib
import re

from scoreaudit.ingest.typed import BETWEEN_PARTS, MOST_DIGITS

_CHOICES, _STRUCTURED = ("MC", "MS", "EBSR"), ("EQ", "GI", "HTQ", "MI", "TI")
_PARTS = re.compile(r"\[([^][]*)\]|<response\b[^<>]*/>|<response\b(.*?)</response>", re.DOTALL)
_LETTER = re.compile(r'(?:"|<value>)\s*([A-Za-z])\s*(?:"|</value>)')
_NOT_THE_ANSWER = re.compile(r"<!--.*?-->|<\?.*?\?>|[\s\ufeff]+", re.DOTALL)  # a comment may hold the time
_PLAIN_TAGS = re.compile(r"</?(?:response|math|mstyle|mrow|mn|mo)\b[^<>]*>")
_LONGEST = 20_000  # past this nobody gives the same answer, and a pattern might take long


def short_response(item_format: str, text: str) -> str | None:
    """Letters, a number, or a checksum of anything else that is built on screen. None for prose and unknown formats."""
    if len(text) > _LONGEST or item_format not in (*_CHOICES, *_STRUCTURED):
        return None
    if item_format in _CHOICES and (letters := _letters(text)):
        return letters
    bare = _NOT_THE_ANSWER.sub("", text)
    if item_format == "EQ":
        typed = _NOT_THE_ANSWER.sub("", _PLAIN_TAGS.sub("", text)).replace("\u2212", "-")
        if re.fullmatch(r"(-?[0-9]{0,8}\.?[0-9]{1,6})?", typed):
            return typed or None
    checksum = int.from_bytes(hashlib.sha256(bare.encode()).digest()) % 10**MOST_DIGITS
    return None if bare in ("", "[]") else f"[{checksum}]"  # in a shape that is kept, as a short formula is


def _letters(text: str) -> str | None:
    """`A,C`, `["A","C"]` and the older `<value>` lists."""
    if re.fullmatch(r"[A-Za-z](\s*,\s*[A-Za-z])*", text):
        parts = [re.findall("[A-Za-z]", text)]
    else:
        parts = [_LETTER.findall(listed or marked_up) for listed, marked_up in _PARTS.findall(text)]
    return BETWEEN_PARTS.join(",".join(sorted(map(str.upper, part))) for part in parts) if any(parts) else None
