"""`responses` to `sheets`: each test in order, in bundles of whole schools, with its students' other scores."""

from collections.abc import Iterator
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from scoreaudit.settings import Settings
from scoreaudit.sheets.bundles import STUDENT_COLUMNS, bundle_rows, make_sheet, other_covariates, to_frame
from scoreaudit.sheets.faults import whole_test
from scoreaudit.sheets.forms import Forms
from scoreaudit.sheets.history import link_scores, linked_tests
from scoreaudit.sheets.records import compacted, release_memory
from scoreaudit.sheets.reference import Reference
from scoreaudit.sheets.referring import referred_forms
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.stages.cells import Cell, Group, for_each, packed, together, unpacked
from scoreaudit.stages.scope import Scope
from scoreaudit.warehouse.packing import pack_rows
from scoreaudit.warehouse.schema import ROOM, TEST, TEXT
from scoreaudit.warehouse.tables.analysis import DATA_FAULTS
from scoreaudit.warehouse.tables.inputs import ITEMS, RESPONSES

SCORES, ANSWERS = "scores", "answers"  # the two halves of a bundle's columns
REFERENCE = "reference"
_IN_SCORES = [*ROOM, "student_id", "score"]
# Before format 4, `responses` kept these in `other_covariates`, and a file that is gone is never read again.
ONCE_COVARIATES = ("accommodations", "language")


def sheets(responses: DataFrame, items: DataFrame, scope: Scope, references: DataFrame | None = None) -> DataFrame:
    """responses, items: of the scope's tests, and of those linked to them. references: `loaded_references`."""
    covariates = [
        F.try_element_at("other_covariates", F.lit(name)).alias(f"covariate_{place}")
        for place, name in enumerate(other_covariates(scope.settings))
    ]
    responses = responses.withColumns(
        {name: F.coalesce(name, F.try_element_at("other_covariates", F.lit(name))) for name in ONCE_COVARIATES}
    )
    responses = responses.select(*TEST, *STUDENT_COLUMNS, *covariates)
    students = packed(responses, RESPONSES.name, shape=partial(_students, scope.settings))
    given = together(students, packed(items, ITEMS.name))
    if references is not None:
        cells = references.selectExpr(*TEST, "int(NULL) AS bundle", f"'{REFERENCE}' AS frame", "content AS rows")
        given = together(given, cells)
    bundles = for_each(scope.with_linked_tests.by_test(given), partial(_bundle, scope))
    return for_each(scope.by_test(bundles), partial(_link, scope))


def sheet_of(group: Group) -> Sheet:
    """From all or some of one test's bundles."""
    scores, answers = (pa.concat_tables(group.parts(frame)) for frame in (SCORES, ANSWERS))
    if answers["met"].null_count < len(answers):  # or taking a few students would copy all their items each time
        answers = answers.combine_chunks()
        release_memory()
    students = pa.table(scores.columns + answers.columns, scores.column_names + answers.column_names)
    forms = Forms(group.parts(ITEMS.name)[0].to_pandas(), *map(Reference, group.parts(REFERENCE)))
    return Sheet(group.test, to_frame(students), forms)


def data_faults(cells: DataFrame) -> DataFrame:
    """cells: of `sheets`."""
    return unpacked(cells.where(cells.frame == DATA_FAULTS.name), DATA_FAULTS, lambda test, rows: rows)


def _as_table(faults: list[dict[str, object]]) -> pa.Table:
    return pa.Table.from_pylist(faults, DATA_FAULTS.arrow_schema).drop_columns(TEST)


def _students(settings: Settings, rows: pa.Table) -> pa.Table:
    covariates = [(name, TEXT) for name in other_covariates(settings)]
    schema = pa.schema([*map(RESPONSES.arrow_schema.field, STUDENT_COLUMNS), *covariates])
    return compacted(rows.drop_columns(TEST).rename_columns(schema.names).cast(schema))


def _bundle(scope: Scope, group: Group) -> Iterator[Cell]:
    """The test's own cells, and its scores for each test that is linked to it."""
    test, items = group.test, group.rows(ITEMS).drop_columns(TEST).to_pandas()
    sheet, faults = make_sheet(test, pa.concat_tables(group.parts(RESPONSES.name)), items, scope.settings)
    scores = pack_rows(sheet.students[["student_id", "score"]])
    yield from (Cell(other, None, repr(test), scores) for other in linked_tests(test, scope.sizes))
    if test in scope.sizes:
        forms = referred_forms(sheet, Reference(*given)) if (given := group.parts(REFERENCE)) else sheet.forms
        yield Cell(test, None, ITEMS.name, forms.rows)
        if forms.reference:
            yield Cell(test, None, REFERENCE, forms.reference.row)
        yield Cell(test, None, DATA_FAULTS.name, _as_table(faults))
        for number, own in enumerate(bundle_rows(sheet)):
            yield Cell(test, number, SCORES, sheet.students.iloc[own][_IN_SCORES])
            yield Cell(test, number, ANSWERS, sheet.students.iloc[own].drop(columns=_IN_SCORES))


def _link(scope: Scope, group: Group) -> Iterator[Cell]:
    test, bundles, start = group.test, group.parts(SCORES), 0
    others = {other: group.parts(repr(other))[0] for other in linked_tests(test, scope.on_file)}
    own = pa.concat_tables(bundles)
    linked, doubts = link_scores(test, own["student_id"], others)
    faults = group.parts(DATA_FAULTS.name)[0].to_pylist() + [whole_test(*doubt) for doubt in doubts]
    yield Cell(test, None, DATA_FAULTS.name, _as_table(faults))
    for name, scores in linked.items():
        own = own.append_column(name, pa.array(scores))
    for number, bundle in enumerate(bundles):
        yield Cell(test, number, SCORES, own.slice(start, len(bundle)))
        start += len(bundle)
    yield from (Cell(test, None, frame, rows) for frame in (ITEMS.name, REFERENCE) for rows in group.parts(frame))
    for number, answers in enumerate(group.cells.rows[group.cells.frame == ANSWERS]):
        yield Cell(test, number, ANSWERS, answers)
