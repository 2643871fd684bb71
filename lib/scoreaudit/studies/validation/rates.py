"""`sheets` and `histories` to `validation`: each test's trials run in one call of a UDF."""

import math

import pandas as pd
from pyspark.sql import functions as F
from statsmodels.stats.proportion import proportion_confint

from scoreaudit.stages.models import read_bundles
from scoreaudit.stages.scope import Scope
from scoreaudit.stages.workers import unpack_sheet, which_test, worker_task
from scoreaudit.studies.validation.trials import COUNTED_BY, count_alarms
from scoreaudit.warehouse.tables.validation import VALIDATION

_COUNTS = "condition string, rule string, breakdown string, fifth long, n_rooms long, n_alarms long"


def write_validation(scope: Scope, rooms_per_scenario: int) -> pd.DataFrame:
    """The rooms of each scenario are shared out among the tests by their size. Returns the table."""
    settings, total = scope.settings, sum(scope.sizes.values())
    quotas = {test: math.ceil(rooms_per_scenario * size / total) for test, size in scope.sizes.items()}

    def run_trials(rows: pd.DataFrame) -> pd.DataFrame:
        with worker_task():
            return count_alarms(unpack_sheet(rows), settings, quotas[which_test(rows)])

    by_test = scope.by_test(read_bundles(scope)).applyInPandas(run_trials, _COUNTS)
    counts: pd.DataFrame = (
        by_test.groupBy(COUNTED_BY).agg(*(F.sum(name).alias(name) for name in ("n_rooms", "n_alarms"))).toPandas()
    )
    low, high = proportion_confint(counts.n_alarms, counts.n_rooms, method="wilson")
    rates = counts.assign(rate=counts.n_alarms / counts.n_rooms, ci_low=low, ci_high=high).sort_values(COUNTED_BY)
    scope.warehouse.store(VALIDATION, rates, scope.run_id)
    return rates
