"""The analysis without Spark, for quick tests and studies: the same sheets and detectors, on pandas frames."""

from collections import defaultdict

import pandas as pd
import pyarrow as pa

from scoreaudit.detectors.steps import RESULT_TABLES, fit_models, judge_test, reasons_for, score_bundle
from scoreaudit.settings import Settings
from scoreaudit.sheets.bundles import STUDENT_COLUMNS, bundle_rows, make_sheet
from scoreaudit.sheets.history import link_scores, linked_tests
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.warehouse.schema import TEST, TestId
from scoreaudit.warehouse.tables.inputs import ITEMS, RESPONSES


def standard_items(keys):
    """Clean keys, one row per test or per item, as rows of `items`."""
    keys = keys.assign(form=keys.get("form", ""))
    if "position" not in keys:
        keys = keys.assign(key=keys.key.map(list)).explode("key", ignore_index=True)
        keys["position"] = keys.groupby([*TEST, "form"]).cumcount() + 1
    defaults = {"item_id": keys.form + ":" + keys.position.astype(str), "status": "scored", "compromised": False}
    keys = keys.assign(**{name: value for name, value in defaults.items() if name not in keys})
    return ITEMS.conform(keys.astype({"compromised": bool})).to_pandas()


def sheets_of(responses, keys, settings=None):
    """Every test's sheet, with histories. responses: clean rows in the default layout."""
    responses = responses.assign(**{name: responses.get(name, "") for name in ("classroom_id", "form")})
    responses = responses.astype({name: "string" for name in ("sex", "race", "free_lunch") if name in responses})
    items = ITEMS.arrow_schema.empty_table().to_pandas() if keys is None else standard_items(keys)
    plain = {}
    for key, rows in responses.groupby(TEST):
        test = TestId(int(key[0]), int(key[1]), key[2])
        own_items = items[(items[TEST] == list(test)).all(axis=1)].drop(columns=TEST)
        students = RESPONSES.conform(rows.filter(RESPONSES.names)).select(STUDENT_COLUMNS)
        plain[test] = make_sheet(test, students, own_items, settings or Settings())
    scores = {test: pa.Table.from_pandas(sheet.students[["student_id", "score"]]) for test, sheet in plain.items()}
    sheets = {}
    for test, sheet in plain.items():
        others = {other: scores[other] for other in linked_tests(test, plain)}
        history = link_scores(test, scores[test]["student_id"], others)
        sheets[test] = Sheet(test, sheet.students.assign(**history), sheet.forms)
    return sheets


def analyse_sheet(sheet, settings=None):
    """One test's result tables, by name."""
    settings = settings or Settings()
    models, scored = fit_models(sheet, settings), defaultdict(list)
    for rows in bundle_rows(sheet):
        for name, frame in score_bundle(sheet.take(rows), models, settings).items():
            scored[name].append(frame)
    frames = judge_test(scored, reasons_for(models), settings)
    return {
        name: RESULT_TABLES[name].conform(frame.assign(**sheet.test._asdict())).to_pandas()
        for name, frame in frames.items()
    }


def analyse(responses, keys, settings=None, tests=None):
    """Every result table, by name, for all tests or those for which `tests(test)` is true."""
    sheets = sheets_of(responses, keys, settings)
    results = [analyse_sheet(sheet, settings) for test, sheet in sheets.items() if tests is None or tests(test)]
    return {
        name: pd.concat(
            [result[name] for result in results if len(result.get(name, ()))]
            or [table.arrow_schema.empty_table().to_pandas()],
            ignore_index=True,
        )
        for name, table in RESULT_TABLES.items()
    }
