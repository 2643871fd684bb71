"""The fitted item response models, readable with SQL."""

import pyarrow as pa

from scoreaudit.warehouse.schema import BOOL, DOUBLE, INT, TEST_COLUMNS, TEXT, Column, Table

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

ITEM_CURVES = Table(
    "item_curves",
    "test and item, of a bank or of a form with constructed items, sessions or rows for each item",
    (
        *TEST_COLUMNS,
        Column("item_id", TEXT, "The item, as in `items`."),
        Column("model", TEXT, "`3pl`, `2pl`, or `gpcm` (generalised partial credit)."),
        Column(
            "origin",
            TEXT,
            "`vendor`: its parameters, on this scale. `fitted`: it gave none. `refitted`: its own did not fit.",
        ),
        Column("n_students", INT, "Considered answers that the fit saw. A very large test is sampled."),
        Column("slope", DOUBLE, "The log odds of k points against k - 1 are slope x ability + the kth intercept."),
        Column("intercepts", pa.list_(DOUBLE), "One for each point. Ability has mean 0 and sd 1."),
        Column("guessing", DOUBLE, "The chance of a right answer at the lowest ability."),
    ),
)

ITEM_DRIFT = Table(
    "item_drift",
    "test and item of `item_curves` for which the vendor gave parameters",
    (
        *TEST_COLUMNS,
        Column("item_id", TEXT, "The item, as in `items`."),
        Column("n_students", INT, "Considered answers that the fit saw."),
        Column("observed", DOUBLE, "Their mean points."),
        Column("expected", DOUBLE, "The mean points that the vendor's curve expects of the same students."),
        Column("shift", DOUBLE, "How much easier it is than that curve, in logits."),
        Column("z", DOUBLE, "The shift, against chance and how much this test's items ordinarily differ."),
        Column("slope_change", DOUBLE, "How much steeper it is than that curve."),
        Column("slope_z", DOUBLE, "The same for the change of slope."),
        Column("direction", TEXT, "`easier`, `harder`, `steeper` or `flatter`, by the larger z."),
        Column("p_value", DOUBLE, "Chance that an ordinary item strays as far in either way."),
        Column("q_value", DOUBLE, "Lowest false discovery rate, over the test's items, that flags it."),
        Column("flagged", BOOL, "It drifted, leaked or is miskeyed: read it. Null if it could not be judged."),
        Column("note", TEXT, "Why it was not judged, or how the vendor's parameters were read."),
    ),
)
