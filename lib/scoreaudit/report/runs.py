"""The record of the runs behind a report."""

from dataclasses import dataclass, field

import pandas as pd

from scoreaudit.settings import Settings
from scoreaudit.warehouse.schema import records


@dataclass(frozen=True)
class Run:
    """Names no file and counts no row, so a district's extract can show it."""

    run_id: str = ""
    finished: str = ""  # empty if it did not finish
    version: str = ""
    code: str = ""
    settings: Settings = field(default_factory=Settings)


def read_runs(runs: pd.DataFrame) -> dict[str, Run]:
    """By id, oldest first. runs: the table, with times in UTC."""
    return {
        row["run_id"]: Run(
            row["run_id"],
            f"{row['finished_at']:%Y-%m-%d %H:%M} UTC" if row["finished_at"] else "",
            row["version"],
            (row["code_fingerprint"] or "")[:12],
            Settings.model_validate_json(row["settings"]),
        )
        for row in records(runs.sort_values("number"))
    }


def latest(runs: dict[str, Run]) -> Run:
    return list(runs.values())[-1] if runs else Run()


def is_first(runs: dict[str, Run]) -> bool:
    return sum(bool(run.finished) for run in runs.values()) <= 1
