"""The sheets of clean pandas frames, made by the product's own steps without Spark, which is slow to start a stage."""

import pyarrow as pa
from tests.analysing import standard_items

from scoreaudit.settings import Settings
from scoreaudit.sheets.bundles import STUDENT_COLUMNS, make_sheet
from scoreaudit.sheets.history import link_scores, linked_tests
from scoreaudit.sheets.referring import referred_forms
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.warehouse.schema import TEST, TestId
from scoreaudit.warehouse.tables.inputs import RESPONSES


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
