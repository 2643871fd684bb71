"""The sheets of clean pandas frames, made by the product's own steps without Spark, which is slow to start a stage."""

import numpy as np
import pandas as pd
import pyarrow as pa
from tests.analysing import standard_items

from scoreaudit.settings import Settings
from scoreaudit.sheets.bundles import STUDENT_COLUMNS, make_sheet
from scoreaudit.sheets.history import link_scores, linked_tests
from scoreaudit.sheets.referring import referred_forms
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.warehouse.schema import TEST, TestId
from scoreaudit.warehouse.tables.inputs import MET, RESPONSES


def unlinked_sheets(responses, keys, settings):
    """By test. responses: clean rows in the default layout."""
    responses = responses.assign(**{name: responses.get(name, "") for name in ("classroom_id", "form")})
    responses = responses.astype({"free_lunch": "string"} if "free_lunch" in responses else {})
    items, sheets = standard_items(keys).groupby(TEST), {}
    for (year, grade, subject), rows in responses.groupby(TEST):
        test, own = TestId(int(year), int(grade), subject), RESPONSES.conform(rows.filter(RESPONSES.names))
        sheets[test], _ = make_sheet(test, own.select(STUDENT_COLUMNS), items.get_group(test), settings)
    return sheets


def linked(test, sheets):
    """The test's sheet, with its students' scores in the other sheets."""

    def scores(sheet):
        return pa.Table.from_pandas(sheet.students[["student_id", "score"]])

    own, others = sheets[test], {other: scores(sheets[other]) for other in linked_tests(test, sheets)}
    return Sheet(test, own.students.assign(**link_scores(test, scores(own)["student_id"], others)[0]), own.forms)


def sheet_from(responses, keys, test):
    return linked(TestId(*test), unlinked_sheets(responses, keys, Settings()))


def referred(sheet, reference):
    return Sheet(sheet.test, sheet.students, referred_forms(sheet, reference))


def online_sheets(simulated, settings=None):
    """The linked sheets of a simulated online state, by test. Last year's scores are linked, and get no sheet.

        from scoreaudit.studies.simulate.online.frames import simulate_online
        from scoreaudit.studies.simulate.online.state import OnlineState

        simulated = simulate_online(OnlineState(seed=1, schools=100).honest(coached_share=0.03))
        (sheet,) = online_sheets(simulated).values()  # then set findings beside simulated.truth_sessions and so on

    A school has about 80 students. `OnlineState(adaptive=False)` is a fixed form; `strings=True` gives strings.
    """
    settings = settings or Settings()
    sheets = unlinked_sheets(*online_input(simulated), settings)
    tests = list(sheets)
    if simulated.history is not None:
        for test, rows in simulated.history.groupby(TEST):
            own = RESPONSES.conform(rows.assign(classroom_id="", form="")).select(STUDENT_COLUMNS)
            sheets[TestId(*test)], _ = make_sheet(TestId(*test), own, sheets[tests[0]].forms.rows[:0], settings)
    return {test: linked(test, sheets) for test in tests}


def online_input(simulated):
    """This year's responses and keys as ingest would store them. Simulated responses are already normalised."""
    keys, rows = simulated.keys, simulated.responses
    keys = keys.assign(key=keys.key.fillna(""), status=np.where(keys.max_points == 1, "scored", "constructed"))
    if "steps" in keys:
        keys["steps"] = keys.steps.map(lambda text: [float(step) for step in text.split()], na_action="ignore")
    if "answers" in rows:
        parts = [rows[[name, name.replace("session", "proctor")]].to_numpy() for name in rows.filter(like="session_id")]
        sessions = pa.array(
            [list(map(tuple, own)) for own in np.stack(parts, 1)], RESPONSES.arrow_schema.field("sessions").type
        )
        return rows.assign(sessions=pd.arrays.ArrowExtensionArray(sessions)), keys

    starts = np.flatnonzero(rows.position == 1)
    if "answered_at" in rows:
        rows = rows.assign(answered_at=rows.answered_at.to_numpy("datetime64[s]").astype(np.int64).astype(float))
    cells = pa.Table.from_pandas(rows.filter([field.name for field in MET]), preserve_index=False)
    fields = [
        cells[field.name].cast(field.type).combine_chunks() if field.name in rows else pa.nulls(len(rows), field.type)
        for field in MET
    ]
    met = pa.ListArray.from_arrays(np.append(starts, len(rows)), pa.StructArray.from_arrays(fields, fields=list(MET)))
    students = rows.iloc[starts].drop(columns=cells.column_names).assign(met=pd.arrays.ArrowExtensionArray(met))
    for prefix in ("", "first_") if "position" in keys else ():
        if f"{prefix}points" in rows:
            is_choice = rows.item_id.isin(keys.item_id[keys.status == "scored"])
            marks = np.where(is_choice, rows[f"{prefix}response"].fillna(""), rows[f"{prefix}points"].astype(str))
            students[f"{prefix}answers"] = ["".join(own) for own in marks.reshape(len(starts), -1).tolist()]
    return students, keys
