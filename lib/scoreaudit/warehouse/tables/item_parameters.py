"""The fitted item response models, readable with SQL."""

from scoreaudit.warehouse.schema import DOUBLE, TEST_COLUMNS, TEXT, Column, Table

ITEM_PARAMETERS = Table(
    "item_parameters",
    "test and scored item, where the tampering or copying detector ran",
    (
        *TEST_COLUMNS,
        Column("item_id", TEXT, "The item, as in `items`."),
        Column("model", TEXT, "`3pl`; for small tests `2pl` or `rasch`."),
        Column("slope", DOUBLE, "P(right) = guessing + (1 - guessing) / (1 + exp(-slope x ability - intercept))."),
        Column("intercept", DOUBLE, "See `slope`. Ability has mean 0 and sd 1."),
        Column("guessing", DOUBLE, "See `slope`."),
        Column("misfit", DOUBLE, "Root mean square gap between the share right and the fitted curve."),
        Column("room_sd", DOUBLE, "Standard deviation of honest rooms' effects on this item, in logits."),
        Column("suspect_key", TEXT, "An option that strong students prefer to the key: read this item. Usually null."),
    ),
)
