"""The paper's ranks within each test, by window functions."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from scoreaudit.stats.paper_measures import paper_flag, paper_indices
from scoreaudit.warehouse.schema import TEST


def mid_rank(value: Column) -> Column:
    """(average rank - 1) / (n - 1) among a test's values that are not null."""
    in_test = Window.partitionBy(*TEST)
    ordered = in_test.orderBy(value.asc_nulls_last())
    below, at_or_below = F.rank().over(ordered) - 1, F.count(value).over(ordered)
    return F.when(value.isNotNull(), F.try_divide((below + at_or_below - 1) / 2, F.count(value).over(in_test) - 1))


def with_paper_ranks(measures: DataFrame) -> DataFrame:
    has_next_year = (F.col("mode") == "full").cast("int")
    columns = {name: F.col(name) for name in measures.columns} | {"next_gain": F.coalesce("next_gain", F.lit(0.0))}
    return (
        measures.withColumns(paper_indices(columns, mid_rank, has_next_year))
        .withColumns({f"{index}_rank": mid_rank(F.col(f"{index}_index")) for index in ("answers", "score")})
        .withColumn("paper_flag", _null_without_both_ranks(paper_flag(F.col("answers_rank"), F.col("score_rank"))))
    )


def _null_without_both_ranks(flag: Column) -> Column:
    """In SQL, null AND false is false, which would read as clear."""
    return F.when(F.col("answers_rank").isNotNull() & F.col("score_rank").isNotNull(), flag)
