"""A stand-in for `WarehouseSource`, on frames that a test can change."""

import copy

import pandas as pd
from tests.analysing import analyse, sheets_of
from tests.in_memory import online_sheets

from scoreaudit.detectors.pooled.registry import NEEDED_COLUMNS, POOLED_TABLES, pooled_results
from scoreaudit.detectors.steps import RESULT_TABLES, fit_models, judge_test, reasons_for, score_bundle
from scoreaudit.report.evidence import gather_evidence
from scoreaudit.report.source import RoomId
from scoreaudit.settings import Settings
from scoreaudit.warehouse.tables import all_tables


class InMemorySource:
    def __init__(self, responses, keys, settings=None, tests=None):
        self.responses, self.settings = responses, settings or Settings()
        self.sheets, self.models = sheets_of(responses, keys, settings), {}
        self.tables = {name: table.arrow_schema.empty_table().to_pandas() for name, table in all_tables().items()}
        self._results, self.asked_for = analyse(responses, keys, settings, tests), {}
        self.tables |= {name: self._results[name] for name in (*RESULT_TABLES, "classroom_measures")}

    def put(self, name, rows):
        rows = pd.DataFrame(rows)
        conformed = all_tables()[name].conform(rows.drop(columns="run_id", errors="ignore")).to_pandas()
        self.tables[name] = conformed.assign(**rows.filter(["run_id"]).reset_index(drop=True))

    def with_summaries(self):
        self.tables |= {name: self._results[name] for name in POOLED_TABLES if name != "finding_changes"}
        return self

    def changed(self, **tables):
        """A copy with other rows in these tables."""
        other = copy.copy(self)
        other.tables = dict(self.tables)
        for name, rows in tables.items():
            other.put(name, rows)
        return other

    def read(self, names, rooms=None):
        tables = {name: self.tables[name].assign(run_id=self.tables[name].get("run_id", "run-1")) for name in names}
        if rooms is None:
            return tables
        if not rooms:
            return {name: rows[:0] for name, rows in tables.items()}
        key = list(rooms[0]._fields)
        return {name: rows[pd.MultiIndex.from_frame(rows[key]).isin(set(rooms))] for name, rows in tables.items()}

    def flagged(self, names):
        return {
            name: rows[rows.get("flagged", rows.get("paper_flag")).eq(True)] for name, rows in self.read(names).items()
        }

    def evidence(self, wanted):
        self.asked_for, found = wanted, {}
        for test in {room.test for room in wanted}:
            if test not in self.models:
                self.models[test] = fit_models(self.sheets[test], self.settings)
            rooms = {room[3:]: students for room, students in wanted.items() if room.test == test}
            for room, evidence in gather_evidence(self.sheets[test], self.models[test], rooms):
                found[RoomId(*test, *room)] = evidence
        return found

    def sittings(self, student_ids):
        rows = self.responses[self.responses.student_id.isin(student_ids)]
        return rows[["student_id", "year", "subject", "school_id", "district_id"]]

    def rejected(self):
        return self.tables["rejected_rows"].groupby(["district_id", "reason"], as_index=False).n_rows.sum()

    def require_unchanged(self, run_id):
        pass


class OnlineSource(InMemorySource):
    """One test of a simulated online state, analysed without Spark."""

    def __init__(self, simulated, settings):
        self.responses, self.settings = simulated.responses.drop_duplicates("student_id"), settings
        self.sheets = online_sheets(simulated, settings)
        ((test, sheet),) = self.sheets.items()
        self.models = {test: (models := fit_models(sheet, settings))}
        self.tables = {name: table.arrow_schema.empty_table().to_pandas() for name, table in all_tables().items()}
        scored = {name: [rows] for name, rows in score_bundle(sheet, models, settings).items()}
        for name, rows in judge_test(scored, reasons_for(models), settings).items():
            self.put(name, rows.assign(**test._asdict()))
        needed = {table.name: self.tables[table.name][columns] for table, columns in NEEDED_COLUMNS.items()}
        needed["copying_pairs"] = self.tables["copying_pairs"].query("flagged == True and copier_id < source_id")
        for result in pooled_results(settings, n_subjects=1):
            for name, rows in result.combine(result.sum_up(needed)).items():
                self.put(name, rows)
