"""An attempt as a number that sorts: its own, or its date as YYYYMMDD."""

from scoreaudit.ingest.sql import case, literal, matches

_MONTH, _DAY, _YEAR, _TIME = "(0?[1-9]|1[0-2])", "(0?[1-9]|[12][0-9]|3[01])", "((?:19|20)[0-9]{2})", "(?:[ T:].*)?$"
_ANY_YEAR = "((?:19|20)?[0-9]{2})"
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_NAME = f"({_MONTHS.replace(' ', '|')})[a-z]*"
_TWO = "([0-9]{2})"
# Each pattern, and the order of its groups.
_PLAIN = {
    f"^{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}{_TIME}": "ymd",
    f"^{_YEAR}(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])(?:[.,]0*)?$": "ymd",
    f"(?i)^{_DAY}[-/ .]*{_NAME}[-/ .,]*{_ANY_YEAR}{_TIME}": "dmy",
    f"(?i)^{_NAME}[-/ .]*{_DAY}[-/ ,]+{_ANY_YEAR}{_TIME}": "mdy",
}
_COUNT = "^([0-9]{1,5}|(?:19|20)[0-9]{2}(?:0[1-9]|1[0-2]))(?:[.,]0*|[+])?$"  # also a spreadsheet's day, or YYYYMM


def attempt_number(order: str | None) -> str:
    """SQL. Without an order, a date such as 4/5/2024 is null."""
    known = [(matches("attempt", pattern), _date(pattern, groups)) for pattern, groups in _PLAIN.items()]
    known.append((matches("attempt", _COUNT), f"regexp_extract(attempt, {literal(_COUNT)}, 1)"))
    month_first, day_first = _in_order("mdy"), _in_order("dmy")
    either = f"IF({month_first} != {day_first}, NULL, coalesce({month_first}, {day_first}))"
    numbers = [(condition, f"double({value})") for condition, value in known]
    return case(numbers, f"double({_in_order(order) if order else either})")


def is_ambiguous_date(order: str | None) -> str:
    return "false" if order else f"{_in_order('mdy')} != {_in_order('dmy')}"


def _in_order(order: str) -> str:
    first, second = (_MONTH, _DAY) if order == "mdy" else (_DAY, _MONTH)
    patterns = (
        f"^{first}[-/.]{second}[-/.]{_ANY_YEAR}{_TIME}",
        f"^{first}{second.replace('0?', '0')}{_YEAR}(?:[.,]0*)?$",
        f"^{first}{second.replace('0?', '0')}{_TWO}$",
    )
    return case([(matches("attempt", pattern), _date(pattern, order)) for pattern in patterns], "NULL")


def _date(pattern: str, order: str) -> str:
    year, month, day = (f"regexp_extract(attempt, {literal(pattern)}, {order.index(part) + 1})" for part in "ymd")
    number = f"(instr('{_MONTHS}', lower({month})) + 3) DIV 4" if _NAME in pattern else f"int({month})"
    return f"((pmod(int({year}) - 60, 100) + 1960) * 10000 + {number} * 100 + int({day}))"
