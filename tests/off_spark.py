"""One simulated test as a sheet, with its students' other scores. It needs no Spark."""

import pyarrow as pa
from tests.analysing import standard_items

from scoreaudit.settings import Settings
from scoreaudit.sheets.bundles import STUDENT_COLUMNS, make_sheet
from scoreaudit.sheets.history import link_scores, linked_tests
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.warehouse.schema import TEST, TestId
from scoreaudit.warehouse.tables.inputs import RESPONSES


def sheet_from(responses, keys, test, settings=None):
    """responses, keys: clean rows in the default layout, of this test and of any that are linked to it."""
    responses = responses.assign(**{name: responses.get(name, "") for name in ("classroom_id", "form")})
    responses = responses.astype(dict.fromkeys(responses.filter(["sex", "race", "free_lunch"]), "string"))
    by_test, items = dict(list(responses.groupby(TEST))), dict(list(standard_items(keys).groupby(TEST)))

    def alone(test):
        rows = RESPONSES.conform(by_test[test].filter(STUDENT_COLUMNS)).select(STUDENT_COLUMNS)
        return make_sheet(test, rows, items[test].drop(columns=TEST), settings or Settings())[0]

    def scores(sheet):
        return pa.Table.from_pandas(sheet.students[["student_id", "score"]])

    sheet = alone(test := TestId(*test))
    others = {other: scores(alone(other)) for other in linked_tests(test, [TestId(*each) for each in by_test])}
    linked, _ = link_scores(test, scores(sheet)["student_id"], others)
    return Sheet(test, sheet.students.assign(**linked), sheet.forms)
