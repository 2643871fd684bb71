"""Faults in the data, planted in one test's rows in the default layout."""

import numpy as np
import pandas as pd
import pyarrow as pa
from tests.analysing import standard_items

from scoreaudit.settings import Settings
from scoreaudit.sheets.bundles import STUDENT_COLUMNS, make_sheet
from scoreaudit.warehouse.schema import ROOM, TEST, TestId
from scoreaudit.warehouse.tables.inputs import RESPONSES

FEWEST_IN_A_ROOM = 10


def shifted(room, rng):
    """By one item either way, from the start or from somewhere in the first half."""
    start = rng.choice([0, rng.integers(len(room.answers.dropna().iloc[0]) // 2)])
    head, tail = room.answers.str[:start], room.answers.str[start:]
    return room.assign(answers=head + ("." + tail.str[:-1] if rng.random() < 0.5 else tail.str[1:] + "."))


def other_form_codes(room, rng):
    forms = sorted(set(room.form))
    return room.assign(form=room.form.map(dict(zip(forms, np.roll(forms, 1), strict=True))))


def one_form_code(room, rng):
    return room.assign(form=rng.choice(sorted(set(room.form))))


def sent_again(room, rng):
    """Into the same room, or as a room of its own."""
    again = room.assign(student_id="new" + room.student_id.str[::-1])
    return pd.concat([room, again if rng.random() < 0.5 else again.assign(classroom_id=again.classroom_id + "b")])


def score_code(room, rng):
    return room.assign(scale_score=room.scale_score.astype(float).mask(np.arange(len(room)) < 4, 9999))


IN_ROOMS = {
    shifted: "shifted_answers",
    other_form_codes: "wrong_form",
    one_form_code: "wrong_form",
    sent_again: "repeated_sheets",
    score_code: "score_code",
}


def in_rooms(rows, plants, rng):
    """The rows with each fault in a room of its own, and those rooms with their `kind`."""
    rooms = [room for _, room in rows.groupby([*TEST, *ROOM]) if room.answers.count() >= FEWEST_IN_A_ROOM]
    chosen = [rooms[number] for number in rng.choice(len(rooms), len(plants), replace=False)]
    altered = [plant(room, rng) for plant, room in zip(plants, chosen, strict=True)]
    truth = pd.concat(room[TEST + ROOM].head(1) for room in chosen).assign(
        kind=[IN_ROOMS[plant] for plant in plants], plant=[plant.__name__ for plant in plants]
    )
    return pd.concat([rows.drop(pd.concat(chosen).index), *altered], ignore_index=True), truth


def shifted_key(keys, rng):
    step = rng.choice([-1, 1])
    return keys.assign(key=keys.key.str[step:] + keys.key.str[:step])


def found_in(rows, keys):
    """One test's sheet and its `data_faults`, without Spark."""
    rows = rows.assign(**{name: rows.get(name, "") for name in ("classroom_id", "form")})
    table = RESPONSES.conform(rows.filter(STUDENT_COLUMNS).drop(columns=["sex", "race", "free_lunch"], errors="ignore"))
    items = standard_items(keys.merge(rows[TEST].head(1))).drop(columns=TEST)
    sheet, faults = make_sheet(TestId(*rows[TEST].iloc[0]), pa.table(table).select(STUDENT_COLUMNS), items, Settings())
    return sheet, pd.DataFrame(faults, columns=[*ROOM, "kind", "detail", "n_left_out"])
