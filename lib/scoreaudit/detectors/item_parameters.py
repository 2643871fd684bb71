"""The rows of `item_parameters`."""

import numpy as np
import pandas as pd

from scoreaudit.detectors.ability import ABILITY, ROOM_EFFECTS
from scoreaudit.detectors.base import Frames, Work
from scoreaudit.stats.answers import LETTERS
from scoreaudit.warehouse.tables.item_parameters import ITEM_PARAMETERS


def item_parameters(work: Work) -> Frames:
    """Only the bundle that holds the test's first school gives them."""
    if work.sheet.students.school.iloc[0] > 1:
        return {}
    model, effects, forms = work[ABILITY], work[ROOM_EFFECTS], work.sheet.forms
    suspect_key = np.full(len(forms.items), None)
    if forms.knows_options:
        suspect_key[model.suspects.item] = [LETTERS[option] for option in model.suspects.likely_option]
    rows = {
        "item_id": forms.items.item_id,
        "model": model.kind,
        "slope": model.binary.slope,
        "intercept": model.binary.intercept,
        "guessing": model.binary.guessing,
        "misfit": model.binary.item_misfit,
        "room_sd": np.sqrt(effects.item_variance + (effects.topics**2).sum(axis=1)),
        "suspect_key": suspect_key,
    }
    return {ITEM_PARAMETERS.name: pd.DataFrame(rows)}
