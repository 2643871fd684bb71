"""Make a reference from a state's test."""

from dataclasses import replace
from typing import Any

import numpy as np

from scoreaudit.detectors.answer_changes import HONEST_CHANGES
from scoreaudit.detectors.base import CannotFit
from scoreaudit.detectors.findings import JUDGED_ROOMS
from scoreaudit.detectors.referred import (
    LENT,
    NEVER_LENT,
    YARDSTICK,
    YARDSTICK_WITH_CHANGES,
    Yardstick,
    change_record,
    on_common_ground,
    shares_right,
)
from scoreaudit.detectors.steps import fit_models, judged_evidence, reasons_for, score_bundle
from scoreaudit.settings import Settings
from scoreaudit.sheets.bundles import bundle_rows
from scoreaudit.sheets.drawing import in_drawn_order
from scoreaudit.sheets.reference import Reference
from scoreaudit.sheets.referring import described_forms
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.stats.calibration import RoomCalibration
from scoreaudit.warehouse.packing import parameters_of

QUANTILES = np.linspace(0.002, 1, 101)  # the lowest score of all would be one room's own


def make_reference(sheet: Sheet, settings: Settings, for_year: int | None = None) -> Reference:
    """Raises CannotFit where the test's own rooms could not be judged."""
    if sheet.forms.reference is not None:
        raise CannotFit("it is itself judged against a reference")
    if not sheet.answered.any():
        raise CannotFit(sheet.why_no_answers)
    sheet = in_drawn_order(sheet)
    shares, changes = shares_right(sheet), change_record(sheet)
    share_right = np.array([np.nanmean(shares), np.nanstd(shares) or 1])
    settings = settings.model_copy(update={"detectors": ("tampering", "changes")})
    models = fit_models(on_common_ground(sheet, share_right, bool(changes)), settings) | NEVER_LENT
    fitted = {name: model for name, model in models.items() if name in LENT and not isinstance(model, CannotFit)}

    # A district may or may not have its changes on file, and its scores are then on one scale or the other.
    cases = {YARDSTICK: ("", models | {HONEST_CHANGES.name: CannotFit("changes are left out")})}
    if HONEST_CHANGES.name in fitted:
        cases[YARDSTICK_WITH_CHANGES] = changes, models
    for name, (record, given) in cases.items():
        calibration, n_rooms = _calibration(on_common_ground(sheet, share_right, bool(record)), given, settings)
        lent = tuple(name for name in LENT if name in given and name not in reasons_for(given))
        fitted[name] = Yardstick(f"{n_rooms:,} rooms of {sheet.test}", record, share_right, lent, calibration)
    return Reference.of(
        sheet.test._replace(year=for_year or sheet.test.year),
        source=fitted[YARDSTICK].source,
        models=[{"model": name, "parameters": list(parameters_of(model))} for name, model in fitted.items()],
        **described_forms(sheet),
    )


def _calibration(sheet: Sheet, models: dict[str, Any], settings: Settings) -> tuple[RoomCalibration, int]:
    bundles = [score_bundle(sheet.take(rows), models, settings) for rows in bundle_rows(sheet)]
    scored = {name: [each[name] for each in bundles if name in each] for frames in bundles for name in frames}
    evidence = judged_evidence(scored, reasons_for(models), settings)
    if "tampering" in evidence.skipped:
        raise CannotFit(evidence.skipped["tampering"])
    rooms = evidence.frames[JUDGED_ROOMS]
    whole = RoomCalibration.fit(*(rooms[name].to_numpy(float) for name in ("tamper_score", "size", "achievement")))
    return replace(whole, bulk=np.quantile(whole.bulk, QUANTILES)), len(rooms)
