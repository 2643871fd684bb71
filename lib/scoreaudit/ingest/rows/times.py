"""A date and time, as people write it, in seconds since 1970 on the clock that it was written by."""

import re
from datetime import datetime, timedelta
from math import inf, nan

# A typed column's times become the same text in any session, and those that pandas wrote can be read at all.
STORED_TIMES = {"spark.sql.session.timeZone": "UTC", "spark.sql.legacy.parquet.nanosAsLong": "true"}
OTHER_ORDER = -inf  # a date that can be read only with day and month the other way round
_EPOCH, _DAY = datetime(1970, 1, 1), 86_400
_EARLIEST, _LATEST = 20 * 365 * _DAY, 130 * 365 * _DAY
_SPREADSHEET_EPOCH = 25_569  # in days
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WRITTEN = re.compile(
    r"(\d{1,4}|[a-z]{3,9})([-/. ]*)(\d{1,2}|[a-z]{3,9})[-/., ]*(\d{1,4})[ t:,]+"
    r"(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))? *(?:([ap])\.?m\.?)? *[a-z]{0,4} *(?:[-+]\d\d?:?(?:\d\d)?)?"
)


def clock_seconds(text: str, order: str | None) -> float:
    """NaN if it cannot be read, or has no time of day. An offset is passed over."""
    try:
        seconds = _seconds(text, order)
    except (ValueError, OverflowError):
        return nan
    return seconds if seconds == OTHER_ORDER or (_EARLIEST < seconds < _LATEST and seconds % _DAY) else nan


def _seconds(text: str, order: str | None) -> float:
    if text[4:5] == "-" or text[8:9] == "T":
        try:
            return (datetime.fromisoformat(text).replace(tzinfo=None) - _EPOCH).total_seconds()
        except ValueError:
            pass
    if not (found := _WRITTEN.fullmatch(text.lower())):
        if len(text) == 19 and text.isdigit():  # Parquet's nanoseconds, which Spark reads as a whole number
            return int(text) // 1000 / 1e6
        return round((float(text.replace(",", ".")) - _SPREADSHEET_EPOCH) * _DAY, 2)
    first, between, second, year, hour, minute, seconds, half = found.groups()
    if len(first) == 4 and first.isdigit():
        year, month, day = first, second, year
    elif first.isalpha() or (second.isdigit() and (order or ("dmy" if between == "." else "mdy")) == "mdy"):
        month, day = first, second
    else:
        day, month = first, second
    number = _MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month)
    if number > 12 >= int(day) and not order:
        return OTHER_ORDER
    hours = int(hour) % 12 + 12 * (half == "p") if half else int(hour)
    start = datetime(int(year) + 2000 * (len(year) == 2), number, int(day), hours, int(minute))
    return (start - _EPOCH + timedelta(seconds=float((seconds or "0").replace(",", ".")))).total_seconds()
