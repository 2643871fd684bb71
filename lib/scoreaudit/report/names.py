"""What things are called on a page, and where their pages are."""

import hashlib
import re
import unicodedata
from collections.abc import Sequence

from scoreaudit.report.source import RoomId, SessionId
from scoreaudit.warehouse.schema import TestId

WHOLE_GRADE = "All students"  # the room of a test that has no classes


def slug(*words: object, identity: object = None) -> str:
    """Safe in any file system and link. The hash tells apart names that differ only in case or punctuation."""
    plain = unicodedata.normalize("NFKD", " ".join(map(str, words))).encode("ascii", "ignore").decode().lower()
    digest = hashlib.sha256(repr(identity or [str(word) for word in words]).encode()).hexdigest()
    return f"{'-'.join(re.findall('[a-z0-9]+', plain))[:60]}-{digest[:10]}".lstrip("-")


def room_path(room: RoomId) -> str:
    return f"rooms/{slug(*room)}.html"


def session_path(session: SessionId) -> str:
    return f"sessions/{slug(*session)}.html"


def cluster_path(room: RoomId, pseudonyms: Sequence[str]) -> str:
    return f"pairs/{slug(*room, identity=[*map(str, room), *sorted(pseudonyms)])}.html"


def school_path(school_id: str) -> str:
    return f"schools/{slug(school_id)}.html"


def grade_name(grade: int) -> str:
    """Empty in a programme without grades."""
    return "kindergarten" if grade == 0 else str(TestId(0, grade, "")).removeprefix("0").strip()


def grade_label(grade: int) -> str:
    """For a column of grades."""
    return "K" if grade == 0 else grade_name(grade).removeprefix("grade ") or "\N{EN DASH}"


def name_of_test(year: int, grade: int, subject: str) -> str:
    return " ".join(filter(None, [str(year), grade_name(grade), subject]))


def room_name(classroom_id: str) -> str:
    return f"Room {classroom_id}" if classroom_id else WHOLE_GRADE
