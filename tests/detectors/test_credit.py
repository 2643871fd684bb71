import numpy as np
import pandas as pd
import pytest
from tests.in_memory import sheet_from
from tests.stats.made_up_banks import TEST, adaptive_state, bank_sheet, on_vendor_scale

from scoreaudit.detectors.base import CannotFit, Work
from scoreaudit.detectors.credit import CREDIT, Credit, considered_met, credit_prior
from scoreaudit.detectors.steps import fit_models, score_bundle
from scoreaudit.settings import Settings
from scoreaudit.warehouse.packing import model_of, packed_model
from scoreaudit.warehouse.tables.item_parameters import ITEM_CURVES, ITEM_DRIFT


def work_on(students, statuses, keys="ABCD" * 3):
    rows = [TEST | {"school_id": "s", "student_id": f"{number:03}"} | row for number, row in enumerate(students)]
    form = {"position": np.arange(len(statuses)) + 1, "key": list(keys), "status": statuses}
    return Work(sheet_from(pd.DataFrame(rows), pd.DataFrame(TEST | form), TEST.values()), Settings())


def test_a_bank_gives_a_storable_model_a_prior_and_hides_what_was_not_read():
    state = adaptive_state(1, 1000, 150)
    is_choice = state.bank.blind_guess[state.items] > 0
    seconds = state.rng.lognormal(3.7, 0.3, state.items.shape).astype(np.float32)
    seconds[0, -6:] = 1
    letters = state.rng.choice(list("ABCD"), state.items.shape)
    letters[1], state.points[1] = "C", 0
    cells = {"seconds": seconds, "response": np.where(is_choice, letters, "12")}
    work = Work(bank_sheet(state, on_vendor_scale(state.bank, 2, 1.5), **cells), Settings())
    work.models["credit"] = model_of(packed_model(work[CREDIT]), Credit)
    assert work[CREDIT].fit.is_given.all() and work[CREDIT].curves.chances().shape == (150, 4, 61)
    mean, sd = credit_prior(work)
    assert np.std((state.ability - mean) / sd) == pytest.approx(1, abs=0.1) and sd.mean() < 0.7
    hidden = ~considered_met(work).answered
    assert hidden[0].tolist() == [False] * 30 + [True] * 6
    assert hidden[1].tolist() == is_choice[1].tolist()
    assert hidden[2:].mean() < 0.01


def test_a_form_is_fitted_only_with_sessions_or_other_types_of_item():
    rng = np.random.default_rng(0)
    students = [{"answers": "".join(rng.choice(list("ABCD"), 12))} for _ in range(40)]
    with pytest.raises(CannotFit, match="fixed form of multiple choice"):
        work_on(students, ["scored"] * 12)[CREDIT]
    with pytest.raises(CannotFit, match="need 30 students"):
        work_on([row | {"sessions": [{"session_id": "a"}]} for row in students[:20]], ["scored"] * 12)[CREDIT]
    students = [{"answers": str(rng.integers(3)) + row["answers"][1:]} for row in students]
    work = work_on([{"answers": "2ABCDDDDDDDD"}, *students], ["constructed"] + ["scored"] * 11)
    assert work[CREDIT].curves.max_points.tolist() == [1] * 11 + [2]
    assert considered_met(work).answered[0].tolist() == [True] * 4 + [False] * 8


def test_the_items_tables_name_the_item_that_drifted():
    state, settings = adaptive_state(2, 1500, 120), Settings(detectors="items")
    steps = state.bank.steps.copy()
    steps[60] += 1.5
    steps[:10] = np.nan
    sheet = bank_sheet(state, on_vendor_scale(state.bank._replace(steps=steps), 0, 1, metric=1.7))
    frames = score_bundle(sheet, fit_models(sheet, settings), settings)
    curves, drift = (table.conform(frames[table.name]).to_pandas() for table in (ITEM_CURVES, ITEM_DRIFT))
    assert curves.origin.value_counts().to_dict() == {"vendor": 109, "fitted": 10, "refitted": 1}
    assert curves.sort_values("item_id").intercepts.map(len).tolist() == state.bank.max_points.tolist()
    (row,) = drift[drift.flagged.eq(True)].itertuples()
    assert (row.item_id, row.direction, len(drift)) == ("i00060", "easier", 110)
    assert row.observed > row.expected and "multiplied by 1." in row.note
