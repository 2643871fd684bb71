"""The three steps that take one test through every chosen detector: fit, score, judge."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from scoreaudit.detectors.base import CannotFit, Detector, Evidence, Frames, Model, Work
from scoreaudit.detectors.coaching import HONEST_SESSIONS
from scoreaudit.detectors.findings import classroom_findings, session_findings
from scoreaudit.detectors.referred import YARDSTICK, Yardstick, as_the_state_saw_it, borrowed_models, borrows
from scoreaudit.detectors.registry import CLASSROOM_DESCRIPTIONS, DETECTORS, chosen_detectors
from scoreaudit.settings import Settings
from scoreaudit.sheets.drawing import in_drawn_order
from scoreaudit.sheets.sheet import NEEDS_A_FORM, Sheet
from scoreaudit.warehouse.packing import model_of, packed_model
from scoreaudit.warehouse.schema import Table
from scoreaudit.warehouse.tables.analysis import COVERAGE, DATA_FAULTS
from scoreaudit.warehouse.tables.classrooms import CLASSROOM_FINDINGS
from scoreaudit.warehouse.tables.sessions import SESSION_FINDINGS

MODELS = {
    model.name: model for each in DETECTORS for model in (*each.models, *each.models_instead, *each.optional_models)
}
MODEL_KINDS = {name: model.kind for name, model in MODELS.items()} | {YARDSTICK: Yardstick}
RESULT_TABLES: dict[str, Table] = {
    table.name: table
    for tables in ((CLASSROOM_FINDINGS, SESSION_FINDINGS, COVERAGE, DATA_FAULTS), *(each.tables for each in DETECTORS))
    for table in tables
}


def fit_models(sheet: Sheet, settings: Settings) -> dict[str, Any]:
    """By name, each model that the chosen detectors need, or the CannotFit that says why there is none."""
    sheet = in_drawn_order(sheet)
    work = Work(sheet, settings, borrowed_models(sheet, settings))
    for detector in chosen_detectors(settings):
        instead = detector.models_instead
        if all(map(work.has, detector.models)) or (instead and all(map(work.has, instead))):
            for model in detector.optional_models:
                work.has(model)
    return work.models


def score_bundle(sheet: Sheet, models: Mapping[str, Any], settings: Settings) -> Frames:
    work = Work(sheet, settings, dict(models))
    referred, yardstick = as_the_state_saw_it(work), models.get(YARDSTICK)
    frames: Frames = {YARDSTICK: pd.DataFrame({"packed": [packed_model(yardstick)]})} if yardstick else {}
    skipped = skipped_detectors(reasons_for(models), settings)
    for detector in chosen_detectors(settings):
        if detector.name not in skipped:
            frames |= detector.score(referred if borrows(detector, yardstick) else work)
    return frames


def judge_test(scored: Mapping[str, Sequence[pd.DataFrame]], unfitted: Mapping[str, str], settings: Settings) -> Frames:
    """scored: by name, the frames of the bundles in their order. Returns the result tables, less the test's columns."""
    evidence, yardstick = judged_evidence(scored, unfitted, settings), _yardstick(scored)
    findings = classroom_findings(evidence)
    if yardstick:
        findings.loc[findings.status != "not_analysed", "reason"] += (
            f"; judged against a reference from {yardstick.source}"
        )
    frames = evidence.frames | {
        CLASSROOM_FINDINGS.name: findings,
        SESSION_FINDINGS.name: session_findings(evidence, unfitted.get(HONEST_SESSIONS.name)),
        COVERAGE.name: _coverage(evidence.skipped, yardstick),
    }
    return {name: rows for name, rows in frames.items() if name in RESULT_TABLES}


def judged_evidence(
    scored: Mapping[str, Sequence[pd.DataFrame]], unfitted: Mapping[str, str], settings: Settings
) -> Evidence:
    frames, yardstick = {name: joined(parts) for name, parts in scored.items()}, _yardstick(scored)
    calibration = yardstick.calibration if yardstick else None
    evidence = Evidence(frames, skipped_detectors(unfitted, settings), settings, calibration)
    for detector in chosen_detectors(settings):
        if detector.name not in evidence.skipped:
            frames |= detector.judge(evidence)
    return evidence


def _yardstick(scored: Mapping[str, Sequence[pd.DataFrame]]) -> Yardstick | None:
    return model_of(scored[YARDSTICK][0].packed.iloc[0], Yardstick) if YARDSTICK in scored else None


def reasons_for(models: Mapping[str, Any]) -> dict[str, str]:
    """By name, why each model that is missing could not be fitted."""
    return {name: str(model) for name, model in models.items() if isinstance(model, CannotFit)}


def skipped_detectors(unfitted: Mapping[str, str], settings: Settings) -> dict[str, str]:
    skipped = {}
    for detector in DETECTORS:
        if detector not in chosen_detectors(settings):
            skipped[detector.name] = f"the {detector.name} detector is turned off"
        elif reason := _first_reason(detector.models, unfitted):
            other = _first_reason(detector.models_instead, unfitted) if detector.models_instead else reason
            skipped |= {detector.name: other if reason == NEEDS_A_FORM else reason} if other else {}
    return skipped


def _first_reason(models: Sequence[Model[Any]], unfitted: Mapping[str, str]) -> str:
    return next((unfitted[model.name] for model in models if model.name in unfitted), "")


def joined(parts: Sequence[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)


def _coverage(skipped: Mapping[str, str], yardstick: Yardstick | None) -> pd.DataFrame:
    def row(detector: Detector) -> tuple[object, ...]:
        ran = detector.name not in skipped
        source = yardstick.source if yardstick and ran and borrows(detector, yardstick) else None
        return detector.name, ran, skipped.get(detector.name), source

    rows = [row(detector) for detector in DETECTORS if detector is not CLASSROOM_DESCRIPTIONS]
    return pd.DataFrame(rows, columns=["detector", "analysed", "reason", "reference"])
