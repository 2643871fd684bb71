"""One spelling for each answer that is more than a letter, in keys and responses alike."""

import re
from collections.abc import Mapping
from functools import lru_cache

BETWEEN_PARTS = ";"  # their order counts; that of options with a comma between does not
RISING_OPTIONS = "A?B?C?D?E?F?G?H?"
LONGEST = 24
MOST_DIGITS = 8  # in anything but one number: more may be a telephone number
_BETWEEN = r"(?:\bAND\b|[\s,;|/&+])"
_SIGNS = str.maketrans("\u2212\u2013\u00d7\u00b7\u00f7\u2044", "--**//")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_MATHS = re.compile(
    r"[-+*/^=<>()\[\]{}.,:;%$ 0-9A-Z\u00a3\u00b0\u00b2\u00b3\u00bc-\u00be\u03a0\u20ac\u221a\u2264\u2265]+"
)
_FUNCTIONS = re.compile(r"(?<![A-Z])(SQRT|SIN|COS|TAN|LOG|ABS|EXP)(?![A-Z])")


def chosen_options(text: str, letters: Mapping[str, str], in_order: bool = False, joined: bool = False) -> str | None:
    """`c, a` as `A,C`, or None if the text is no list of options. letters: by mark.

    in_order: each answers another part, unless `;` shows where parts end. joined: `CA` is a list too, as `AC` is.
    """
    parts = text.upper().split(BETWEEN_PARTS) if in_order else [text.upper()]
    chosen = []
    for part in parts:
        words = re.split(_BETWEEN, re.sub(r"""[][(){}"']""", "", part))
        runs = [word not in letters and (joined or re.fullmatch(RISING_OPTIONS, word)) for word in words]
        marks = [mark for word, is_run in zip(words, runs, strict=True) for mark in (word if is_run else [word])]
        chosen.append([letters.get(mark, "") for mark in marks])
    if not any(chosen) or not all(map(all, chosen)):
        return None
    if in_order and len(chosen) == 1:
        return BETWEEN_PARTS.join(chosen[0])
    return BETWEEN_PARTS.join(",".join(sorted(part)) for part in chosen)


@lru_cache(2**16)
def entry(text: str, decimal: str | None) -> str:
    """`+ 12.50` as `12.5`, and ` x = .5` as `X=0.5`."""
    text = " ".join(text.upper().translate(_SIGNS).split())
    text = re.sub(r" ?([^\w ]) ?", r"\1", re.sub(r"(?<=\d) (?=[A-Z])", "", text)).removeprefix("+")
    group = r"\." if decimal == "," else ","
    if re.fullmatch(rf"-?[1-9]\d{{0,2}}({group}\d{{3}})+((?!{group})[.,]\d*)?", text):
        text = re.sub(group, "", text)
    if decimal == ",":
        text = re.sub(r"(?<![A-Z)]),(?=\d)", ".", text)
    text = re.sub(r"(?<![\d.:])(?<!\d,(?=0\d))(?=\.?\d)(\d*)(?:\.(\d*))?", _plain_number, text)
    return "0" if text == "-0" else text


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def is_mathematical(text: str) -> bool:
    """Whether an `entry` is a number or a short formula, and so cannot be something that a child wrote in words."""
    if len(text) > LONGEST or not _MATHS.fullmatch(text):
        return False
    has_words = re.search(r"[A-Z]{3}|[A-Z][ .,:;][A-Z]", _FUNCTIONS.sub("F", text))
    has_figures = re.search(r"[\d+*/^=<>\u00bc-\u00be\u03a0]|^-?[A-Z]([-][A-Z])*$", text)
    return is_number(text) or bool(has_figures and not has_words and sum(map(str.isdigit, text)) <= MOST_DIGITS)


def _plain_number(number: re.Match[str]) -> str:
    return f"{number[1].lstrip('0') or '0'}.{number[2] or ''}".rstrip("0").rstrip(".")
