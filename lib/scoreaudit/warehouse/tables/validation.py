"""What `scoreaudit validate` writes."""

from scoreaudit.warehouse.schema import DOUBLE, INT, LONG, TEXT, Column, Table

VALIDATION = Table(
    "validation",
    "condition, rule and group of rooms (written by `scoreaudit validate`)",
    (
        Column("condition", TEXT, "`as_delivered`, `shuffled`, or the kind that was planted; accuracy.md lists them."),
        Column("rule", TEXT, "The detector, and its cut-off where that is not its flag."),
        Column("breakdown", TEXT, "`all`, `room size`, `achievement`, or a covariate's share, as `sex=F`."),
        Column("fifth", INT, "From 1, the lowest fifth of a test's rooms by that trait, to 5; 0 for `all`."),
        Column("n_rooms", LONG, "Rooms that the rule judged; sessions, for a rule that starts with `sessions`."),
        Column("n_alarms", LONG, "Rooms about which it raised an alarm."),
        Column("rate", DOUBLE, "Their share: the catch where cheating was planted, otherwise the false-alarm rate."),
        Column("ci_low", DOUBLE, "Lower end of its 95% Wilson interval."),
        Column("ci_high", DOUBLE, "Upper end of its 95% Wilson interval."),
    ),
)
