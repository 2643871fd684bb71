"""The bank that reports imply, for tests that have no key file."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from pyspark.sql import functions as F

from scoreaudit.errors import InputError
from scoreaudit.ingest import limits
from scoreaudit.ingest.formats.readers import Batch
from scoreaudit.ingest.formats.trt.report import BANK
from scoreaudit.ingest.keys import Item, Keys
from scoreaudit.ingest.keys.files import LAST_USUAL_LETTER
from scoreaudit.ingest.rows.fields import read_fields
from scoreaudit.ingest.sql import matches
from scoreaudit.settings.inputs import Layout
from scoreaudit.warehouse.schema import TEST, TestId, among


def implied_banks(batch: Batch, layout: Layout, keyed: Collection[TestId]) -> dict[str, Keys]:
    """By folder. The key of a multiple-choice item is whatever earned its point."""
    [binding] = batch.bindings
    binding = replace(binding, columns={**binding.columns, **{name: (batch.header.index(name),) for name in BANK}})
    rows = read_fields(replace(batch, bindings=[binding]), layout).where("reason IS NULL AND item_id IS NOT NULL")
    is_key = (
        f"item_type = 'MC' AND try_cast(points AS DOUBLE) = 1 AND {matches('response', f'^[A-{LAST_USUAL_LETTER}]$')}"
    )
    worths = (f"try_cast({name} AS DOUBLE)" for name in ("points", "max_points"))
    most = ", ".join(f"IF({worth} <= {limits.POINTS}, int({worth}), 1)" for worth in worths)
    found = (
        rows.where(f"NOT ({among(keyed)})" if keyed else "true")
        .groupBy("file", *TEST, "item_id")
        .agg(
            F.expr(f"array_join(array_sort(collect_set(IF({is_key}, response, NULL))), '')").alias("key"),
            F.expr(f"max(greatest(1, {most}))").alias("most"),
            F.expr("max(nullif(topic, ''))").alias("topic"),
        )
        .limit(limits.KEY_ROWS + 1)
        .collect()
    )
    if len(found) > limits.KEY_ROWS:
        raise InputError(
            f"{batch.files[0].path}: this and the other folders of reports list more than the limit of "
            f"{limits.KEY_ROWS:,} items between them. Give the bank in --keys, or use fewer folders."
        )
    banks: dict[str, Keys] = defaultdict(lambda: defaultdict(lambda: {"": []}))
    for row in sorted(found, key=lambda row: row.item_id):
        item = Item.implied(row.item_id, row.key, row.most, row.topic)
        banks[row.file][TestId(row.year, row.grade, row.subject)][""].append(item)
    return banks
