"""`room_statistics` to `classroom_measures`: Jacob & Levitt's percentile ranks, by window functions."""

from collections.abc import Sequence

from pyspark.sql import DataFrame

from scoreaudit.stats.paper.measures import FLAG_ABOVE_RANK
from scoreaudit.warehouse.schema import TEST


def ranked(rooms: DataFrame, within: Sequence[str] = TEST) -> DataFrame:
    """Adds ANSWERS (eq. 4), SCORE (eq. 3), their ranks, and the flag, which is null without both."""
    peers = f"PARTITION BY {', '.join(within)}"

    def mid_rank(value: str) -> str:
        """(average rank - 1) / (n - 1), among the finite values."""
        finite = f"IF(abs({value}) < double('infinity'), {value}, NULL)"
        ordered = f"OVER ({peers} ORDER BY {finite} NULLS LAST)"
        average = f"(rank() {ordered} + count({finite}) {ordered}) / 2"
        return f"IF({finite} IS NULL, NULL, try_divide({average} - 1, count({finite}) OVER ({peers}) - 1))"

    m1, m2, m3, m4, gain = (f"pow({mid_rank(value)}, 2)" for value in ("-log_m1", "m2", "m3", "m4", "gain"))
    indices = rooms.selectExpr(
        "*",
        f"{m1} + ({m2} + {m3} + {m4}) AS answers_index",
        f"{gain} + coalesce(pow(1 - {mid_rank('next_gain')}, 2), 0) AS score_index",
    )
    ranks = indices.selectExpr("*", *(f"{mid_rank(f'{name}_index')} AS {name}_rank" for name in ("answers", "score")))
    is_high = f"least(answers_rank, score_rank) > {FLAG_ABOVE_RANK}D"
    return ranks.selectExpr("*", f"IF(answers_rank + score_rank IS NULL, NULL, {is_high}) AS paper_flag")
