"""The three steps that take one test through every chosen detector: fit, score, judge."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import pandas as pd

from scoreaudit.detectors.base import CannotFit, Evidence, Frames, Work
from scoreaudit.detectors.findings import classroom_findings
from scoreaudit.detectors.registry import CLASSROOM_DESCRIPTIONS, DETECTORS, chosen_detectors
from scoreaudit.settings import Settings
from scoreaudit.sheets.drawing import in_drawn_order
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.warehouse.schema import Table
from scoreaudit.warehouse.tables.analysis import COVERAGE, DATA_FAULTS
from scoreaudit.warehouse.tables.classrooms import CLASSROOM_FINDINGS

MODELS = {model.name: model for each in DETECTORS for model in (*each.models, *each.optional_models)}
RESULT_TABLES: dict[str, Table] = {
    table.name: table
    for table in (CLASSROOM_FINDINGS, COVERAGE, DATA_FAULTS, *(table for each in DETECTORS for table in each.tables))
}


def fit_models(sheet: Sheet, settings: Settings) -> dict[str, Any]:
    """By name, each model that the chosen detectors need, or the CannotFit that says why there is none."""
    sheet = in_drawn_order(sheet)
    work = Work(sheet, settings)
    for detector in chosen_detectors(settings):
        with suppress(CannotFit):
            for model in detector.models:
                work[model]
            for model in detector.optional_models:
                with suppress(CannotFit):
                    work[model]
    return work.models


def score_bundle(sheet: Sheet, models: Mapping[str, Any], settings: Settings) -> Frames:
    work = Work(sheet, settings, dict(models))
    frames: Frames = {}
    skipped = skipped_detectors(reasons_for(models), settings)
    for detector in chosen_detectors(settings):
        if detector.name not in skipped:
            frames |= detector.score(work)
    return frames


def judge_test(scored: Mapping[str, Sequence[pd.DataFrame]], unfitted: Mapping[str, str], settings: Settings) -> Frames:
    """scored: by name, the frames of the bundles in their order. Returns the result tables, less the test's columns."""
    frames = {name: joined(parts) for name, parts in scored.items()}
    evidence = Evidence(frames, skipped_detectors(unfitted, settings), settings)
    for detector in chosen_detectors(settings):
        if detector.name not in evidence.skipped:
            frames |= detector.judge(evidence)
    frames[CLASSROOM_FINDINGS.name] = classroom_findings(evidence)
    frames[COVERAGE.name] = _coverage(evidence.skipped)
    return {name: rows for name, rows in frames.items() if name in RESULT_TABLES}


def reasons_for(models: Mapping[str, Any]) -> dict[str, str]:
    """By name, why each model that is missing could not be fitted."""
    return {name: str(model) for name, model in models.items() if isinstance(model, CannotFit)}


def skipped_detectors(unfitted: Mapping[str, str], settings: Settings) -> dict[str, str]:
    skipped = {}
    for detector in DETECTORS:
        if detector not in chosen_detectors(settings):
            skipped[detector.name] = f"the {detector.name} detector is turned off"
        elif reasons := [unfitted[model.name] for model in detector.models if model.name in unfitted]:
            skipped[detector.name] = reasons[0]
    return skipped


def joined(parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)


def _coverage(skipped: Mapping[str, str]) -> pd.DataFrame:
    names = [detector.name for detector in DETECTORS if detector is not CLASSROOM_DESCRIPTIONS]
    reasons = [skipped.get(name) for name in names]
    return pd.DataFrame({"detector": names, "analysed": [reason is None for reason in reasons], "reason": reasons})
