"""The check on topic emphasis (Jacob & Levitt 2003, end of section V.A): do a room's odd items share a topic?"""

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from scoreaudit.warehouse.schema import ROOM, TEST

MOST_OF_THE_ITEMS, UNLIKELY = 2 / 3, 0.05


def topic_checks(rooms: pd.DataFrame, items: pd.DataFrame) -> pd.DataFrame:
    """Rows of `topic_checks`. rooms: test, room and suspect_items. items: rows of `items`."""
    items = items[(items.status == "scored") & items.topic.notna()].sort_values("topic")
    items = items.drop_duplicates([*TEST, "item_id"])[[*TEST, "item_id", "topic"]]
    odd = rooms[[*TEST, *ROOM, "suspect_items"]].explode("suspect_items").rename(columns={"suspect_items": "item_id"})
    if items.empty or odd.item_id.isna().all():
        return pd.DataFrame()
    topics = _topic_counts(items, TEST).add_prefix("test_")
    counts = _topic_counts(odd.merge(items, on=[*TEST, "item_id"]), [*TEST, *ROOM])
    rows = counts.reset_index().merge(topics.reset_index(), on=[*TEST, "topic"]).query("items >= 2")
    rows = rows.sort_values(["in_topic", "test_in_topic", "topic"], ascending=[False, True, True])
    rows = rows.drop_duplicates([*TEST, *ROOM])
    tail = hypergeom.sf(rows.in_topic - 1, rows.test_items, rows.test_in_topic, rows["items"])
    chance = np.minimum(rows.test_topics * tail, 1)  # any of the test's topics could have been the one
    return rows[[*TEST, *ROOM, "topic"]].assign(
        n_items=rows["items"],
        n_in_topic=rows.in_topic,
        topic_size=rows.test_in_topic,
        p_value=chance,
        shares_topic=(rows.in_topic >= MOST_OF_THE_ITEMS * rows["items"]) & (chance < UNLIKELY),
        same_topic_pairs=rows.pairs,
        expected_pairs=rows.test_pairs,
    )


def _topic_counts(items: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    """For each group and topic: its items; and the group's items, topics and share of pairs within one topic."""
    in_topic = items.groupby([*by, "topic"]).size()
    total = in_topic.groupby(by).transform("sum")
    pairs = (in_topic * (in_topic - 1)).groupby(by).transform("sum") / (total * (total - 1))
    topics = in_topic.groupby(by).transform("size")
    return pd.DataFrame({"in_topic": in_topic, "items": total, "topics": topics, "pairs": pairs})
