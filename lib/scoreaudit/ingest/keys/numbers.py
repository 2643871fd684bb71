"""The numbers that a key may give an item: its part, its points and the vendor's parameters."""

import re
import unicodedata
from collections.abc import Callable

from scoreaudit.errors import InputError
from scoreaudit.ingest import limits
from scoreaudit.ingest.keys import RIGHT_OR_WRONG, Item

_METRIC = "in the logistic metric, where abilities have a spread of about 1"
# The least and the most of each, and what to give.
_RANGES = {
    "part": (1, limits.PARTS, f"a whole number from 1 to {limits.PARTS}"),
    "max_points": (1, limits.POINTS, f"a whole number from 1 to the limit of {limits.POINTS}"),
    "a": (0.001, 20, f"a discrimination above 0 and up to 20, {_METRIC}"),
    "b": (-30, 30, f"a difficulty from -30 to 30, {_METRIC}"),
    "c": (0, 0.99, "a chance from 0 to below 1"),
    "steps": (-30, 30, f"difficulties from -30 to 30 with spaces between, {_METRIC}"),
}


def with_numbers(place: str, item: Item, cell: Callable[[str], str], scaling: float) -> Item:
    """cell: the row's text for a field. Of an item that does not count, only the part is read."""

    def number(name: str, text: str) -> float:
        least, most, wanted = _RANGES[name]
        text = unicodedata.normalize("NFKC", text).replace("\u2212", "-")
        is_number = re.fullmatch(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", text)
        value = float(text.replace(",", ".")) if is_number else None
        if value is None or not least <= value <= most or (wanted.startswith("a whole") and value % 1):
            raise InputError(
                f"{place}: {name} is '{cell(name)[:30]}'. Give {wanted}; or leave it empty; or, if the column holds "
                f'something else, set input.keys.columns.{name} = "".'
            )
        return value

    def single(name: str) -> float | None:
        return number(name, text) if (text := cell(name)) not in ("", ".") else None

    item = item._replace(part=int(single("part") or 0) or None)
    if item.status not in ("scored", "constructed"):
        return item
    a, b, c = map(single, "abc")
    steps = [number("steps", text) for text in re.split(r"[\s;|/]+|,(?=[\s-])", cell("steps").strip("[]")) if text]
    most = int(single("max_points") or len(steps)) or None
    if steps and (len(steps) != most or most > limits.POINTS):
        raise InputError(f"{place}: there are {len(steps)} steps. Give one for each of the item's max_points.")
    if item.status == "scored" and (most or 1) > 1:
        letters = item.key.replace(RIGHT_OR_WRONG, "")
        item = item._replace(status="constructed", key=letters if len(letters) == 1 else "", accepts="|".join(letters))
    return item._replace(max_points=most, a=a and a * scaling, b=b, c=c, steps=steps or None)
