"""The attempts in `rejected_rows`, beside those in use, to rows of `clock_facts`."""

from collections.abc import Iterator

from pyspark.sql import DataFrame

from scoreaudit.detectors.retakes import ATTEMPT_COLUMNS, retaken
from scoreaudit.stages.cells import Cell, Group, for_each, packed, table_cell, together, unpacked
from scoreaudit.stages.scope import Scope
from scoreaudit.warehouse.schema import TEST
from scoreaudit.warehouse.tables.clock import CLOCK_FACTS
from scoreaudit.warehouse.tables.inputs import ITEMS, REJECTED_ROWS, RESPONSES


def retakes(others: DataFrame, responses: DataFrame, items: DataFrame, scope: Scope) -> DataFrame:
    """others: the attempts that gave way to one in `responses`."""

    def list_them(group: Group) -> Iterator[Cell]:
        if REJECTED_ROWS.name in group.frames:
            used, aside = (group.rows(table, ATTEMPT_COLUMNS) for table in (RESPONSES, REJECTED_ROWS))
            keys = group.rows(ITEMS).drop_columns(TEST).to_pandas()
            yield table_cell(CLOCK_FACTS, retaken(group.test, used, aside, keys, scope.on_file[group.test]), group.test)

    student = [*TEST, "school_id", "student_id"]
    used = responses.join(others.select(student), student, "left_semi")
    given = together(
        packed(used.select(*TEST, *ATTEMPT_COLUMNS), RESPONSES.name),
        packed(others.select(*TEST, *ATTEMPT_COLUMNS), REJECTED_ROWS.name),
        packed(items, ITEMS.name),
    )
    return unpacked(for_each(Scope(scope.settings, scope.on_file).by_test(given), list_them), CLOCK_FACTS)
