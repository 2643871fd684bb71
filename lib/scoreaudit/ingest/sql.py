"""Small pieces of Spark SQL. Expressions are built as text, which costs one call to the JVM instead of hundreds."""

import re
from collections.abc import Iterable, Mapping

from pyspark.sql import DataFrame

from scoreaudit.spark.properties import with_properties

NO_TEXT = "CAST(NULL AS STRING)"
HAS_ANSWERS = "(answers IS NOT NULL OR met IS NOT NULL)"
# Where a stage is still too long to compile (see `new_stage`), as with a column per item, Spark then splits it itself.
COMPILABLE_METHODS = {"spark.sql.codegen.hugeMethodLimit": "8000"}


def literal(text: str) -> str:
    """Anything but plain words goes in as hex, so that no text can be read as SQL."""
    return f"'{text}'" if re.fullmatch(r"[\w .,*+-]*", text, re.ASCII) else f"CAST(X'{text.encode().hex()}' AS STRING)"


def is_in(value: str, texts: Iterable[str]) -> str:
    listed = ", ".join(literal(text) for text in texts)
    return f"{value} IN ({listed})" if listed else "false"


def between(value: str, first: str, last: str) -> str:
    """Spark's own BETWEEN costs a step in the plan."""
    return f"{value} >= {literal(first)} AND {value} <= {literal(last)}"


def matches(value: str, pattern: str) -> str:
    return f"rlike({value}, {literal(pattern)})"


def extract(value: str, pattern: str) -> str:
    """The pattern's first group, or null."""
    return f"get(regexp_extract_all({value}, {literal(pattern)}, 1), 0)"


def without_point_zero(value: str) -> str:
    """A whole number that passed through a column of floats, as it was before."""
    return (
        f"IF(contains({value}, '.0'), regexp_replace({value}, {literal('^([0-9]+)[.]0+$')}, {literal('$1')}), {value})"
    )


def case(branches: Iterable[tuple[str, str]], otherwise: str = NO_TEXT) -> str:
    whens = " ".join(f"WHEN {condition} THEN {value}" for condition, value in branches)
    return f"CASE {whens} ELSE {otherwise} END" if whens else otherwise


def with_columns(rows: DataFrame, expressions: Mapping[str, str]) -> DataFrame:
    kept = [f"`{name}`" for name in rows.columns if name not in expressions]
    return rows.selectExpr(*kept, *(f"{expression} AS `{name}`" for name, expression in expressions.items()))


def new_stage(rows: DataFrame) -> DataFrame:
    """The same rows, in the same partitions, but Spark starts a new method of generated code here.

    It would put all the steps in one, and the JVM never compiles a method of over 8,000 bytes.
    """
    return rows.coalesce(2**31 - 1)


def cached(rows: DataFrame) -> DataFrame:
    """Uncompressed, since compressing costs as much as parsing and the rows are read only two or three times."""
    with with_properties(rows.sparkSession, {"spark.sql.inMemoryColumnarStorage.compressed": "false"}):
        return rows.persist()
