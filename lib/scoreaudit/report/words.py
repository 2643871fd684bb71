"""Numbers as a reader who is not a statistician would say them."""

from collections.abc import Iterable
from itertools import groupby

from scoreaudit.detectors.findings import NOTABLE_P
from scoreaudit.warehouse.tables.clock import KINDS

UNUSUAL_BELOW = NOTABLE_P
DETECTOR_NAMES = {
    "tampering": "Answer patterns",
    "changes": "Changed answers",
    "paper": "Jacob and Levitt's rule",
    "gains": "Score gains",
    "copying": "Copying",
    "person_fit": "Easy and hard items",
    "preknowledge": "Leaked items",
    "timing": "Timing",
}
ALL_DETECTOR_NAMES = DETECTOR_NAMES | {"clock": "The clock", "items": "Item drift"}
FACT_NAMES = KINDS
STATUS_NAMES = {
    "flagged": "Flagged",
    "clear": "Not flagged",
    "not_analysed": "Not analysed",
    "unusual": "Unusual",
    "noted": "Noted",
    "ordinary": "Ordinary",
}
STRENGTH_WORDS = {
    "borderline": "The evidence is borderline: it passes the bar for a flag, but not by much.",
    "strong": "The evidence is strong.",
    "overwhelming": "The evidence that these answers are not ordinary is overwhelming.",
}
TEACHING_WORDS = {
    True: "Unusual teaching could leave such answers too, so rule that out first.",
    False: "Teaching alone is unlikely to leave such answers.",
}


def count(number: float, one: str, many: str = "") -> str:
    return f"{number:,.0f} {one if round(number) == 1 else many or one + 's'}"


def one_in(chance: float, longest_odds: float) -> str:
    """Such as "about 1 in 4,200", to two figures. longest_odds: see `odds`."""
    if chance * longest_odds < 1:
        return f"fewer than 1 in {longest_odds:,.0f}"
    if chance > 0.15:
        return f"about {min(round(chance * 10), 9)} in 10"
    return f"about 1 in {float(f'{1 / chance:.2g}'):,.0f}"


def up_to(number: float, one: str) -> str:
    return f"fewer than 1 {one}" if number < 0.75 else f"up to about {count(number, one)}"


def percent(share: float | None, decimals: int = 1) -> str:
    return "" if share is None or share != share else f"{share:.{decimals}%}"


def false_share(q_value: float) -> str:
    return "under 1%" if q_value < 0.01 else percent(q_value)


def listed(words: Iterable[object]) -> str:
    *others, last = [*map(str, words)] or [""]
    return f"{', '.join(others)} and {last}" if others else last


def spans(numbers: Iterable[int]) -> str:
    """Such as "3, 4 and 7 to 12"."""
    parts: list[object] = []
    for _, run in groupby(enumerate(sorted(numbers)), key=lambda numbered: numbered[1] - numbered[0]):
        members = [number for _, number in run]
        parts += [f"{members[0]} to {members[-1]}"] if len(members) > 2 else members
    return listed(parts)


def period(start: str | None, end: str | None) -> str:
    """From stamps such as `2026-04-21 15:04:05`, to the minute."""
    if start is None or end is None or start[:16] == end[:16]:
        return (start or "")[:16]
    return f"{start[:16]} to {end[11 if start[:10] == end[:10] else 0 : 16]}"


def sentence(words: str) -> str:
    return f"{words[:1].upper()}{words[1:].rstrip('.')}."
