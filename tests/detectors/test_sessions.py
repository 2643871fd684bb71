"""Sessions, classes and proctors of online tests, and sessions on paper. The product's steps, off Spark."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from tests.in_memory import online_sheets

from scoreaudit.detectors.base import CannotFit
from scoreaudit.detectors.pooled.groups import proctor_findings, proctor_sums, with_sessions
from scoreaudit.detectors.steps import MODEL_KINDS, RESULT_TABLES, fit_models, judge_test, reasons_for, score_bundle
from scoreaudit.settings import Settings
from scoreaudit.sheets.bundles import to_frame
from scoreaudit.sheets.met import SESSION
from scoreaudit.sheets.sheet import NEEDS_A_FORM, Sheet
from scoreaudit.studies.simulate.online.frames import simulate_online
from scoreaudit.studies.simulate.online.state import OnlineState
from scoreaudit.warehouse.packing import model_of, pack_rows, packed_model, unpack_rows
from scoreaudit.warehouse.schema import ROOM

SETTINGS = Settings(detectors="tampering,changes")


def simulated(seed, schools=40, **settings):
    return simulate_online(OnlineState(seed=seed, schools=schools, bank=200).honest(**settings))


def sheet_of(state):
    (sheet,) = online_sheets(state).values()
    return sheet


def as_tables(results, test):
    return {
        name: RESULT_TABLES[name].conform(rows.assign(**test._asdict())).to_pandas()
        for name, rows in results.items()
        if name in RESULT_TABLES
    }


def as_on_spark(sheet, settings, *further):
    """Models and frames are packed between the steps, which changes their types."""
    models = {
        name: model if isinstance(model, CannotFit) else model_of(packed_model(model), MODEL_KINDS[name])
        for name, model in fit_models(sheet, settings).items()
    }
    frames = defaultdict(list)
    for bundle in (sheet, *further):
        for name, rows in score_bundle(bundle, models, settings).items():
            frames[name].append(to_frame(unpack_rows(pack_rows(rows))))
    return as_tables(judge_test(frames, reasons_for(models), settings), sheet.test)


def judged(state, settings=SETTINGS):
    """Sessions and classes with the truth, and all the tables."""
    tables = as_on_spark(sheet_of(state), settings)
    found = (
        tables[name].merge(truth, "outer", ids, suffixes=("", "_true"))
        for name, truth, ids in (
            ("session_findings", state.truth_sessions, SESSION),
            ("classroom_findings", state.truth_rooms, ROOM),
        )
    )
    return *(rows.assign(flagged=rows.status == "flagged") for rows in found), tables


@pytest.fixture(scope="module")
def coached():
    state = simulated(1, coached_share=0.08)
    return state, *judged(state, Settings())


def test_coached_sessions_are_flagged_and_not_the_same_students_other_groups(coached):
    _, sessions, rooms, _ = coached
    assert sessions.status.notna().all() and rooms.status.notna().all()
    assert sessions.flagged[sessions.cheating].mean() > 0.6
    assert sessions.flagged[~sessions.cheating].sum() <= 2
    assert rooms.flagged.sum() <= 2
    assert rooms.reason.str.contains("suspect session").sum() >= 5
    assert (with_sessions(rooms).p_value < 0.01).sum() >= (rooms.p_value < 0.01).sum() + 5
    assert set(sessions.status[sessions.n_students < 5]) == {"not_analysed"}
    assert sessions.proctor_id.equals(sessions.proctor_id_true.astype(sessions.proctor_id.dtype))


def test_the_account_names_the_students_and_the_points(coached):
    state, sessions, _, tables = coached
    flagged = sessions[sessions.flagged & sessions.cheating]
    marked = tables["session_students"].query("touched_chance > 0.5").merge(flagged[SESSION])
    helped = state.truth_students.query("points_gained > 0").merge(flagged[SESSION])
    both = marked.merge(helped, on=[*SESSION, "student_id"])
    assert len(both) > 0.8 * max(len(marked), len(helped))
    assert (flagged.points_gained / flagged.points_gained_true).between(0.6, 1.25).mean() > 0.75
    cells = marked.explode("positions").dropna(subset="positions").astype({"positions": int})
    cells = cells.merge(state.responses, left_on=["student_id", "positions"], right_on=["student_id", "position"])
    assert len(cells) > 100
    assert (cells.points > cells.first_points).all() and (cells.session_id_x == cells.session_id_y).all()


def test_methods_that_need_a_form_say_so(coached):
    coverage = coached[3]["coverage"].set_index("detector")
    assert coverage.analysed[["tampering", "changes", "copying", "gains"]].all()
    assert set(coverage.reason[["paper", "person_fit", "timing", "preknowledge"]]) == {NEEDS_A_FORM}


def test_no_finding_depends_on_the_names_of_sessions_or_schools(coached):
    state, sessions, *_ = coached

    def renamed(rows):
        return rows.assign(**{name: rows[name].str[::-1] for name in SESSION if name in rows})

    other = replace(state, responses=renamed(state.responses), history=renamed(state.history))
    again = renamed(judged(other)[2]["session_findings"]).merge(sessions, on=SESSION)
    assert len(again) == len(sessions) and again.status_x.equals(again.status_y)
    assert np.allclose(again.p_value_x, again.p_value_y, rtol=0.01, equal_nan=True)


def test_on_paper_the_second_days_proctor_is_blamed_and_not_the_first():
    form = {"adaptive": False, "strings": True, "first_answers": False, "times": False}
    sessions, rooms, _ = judged(simulated(2, **form, coached_share=0.2, cheating_part=2))
    assert sessions.flagged[sessions.cheating].mean() > 0.4
    assert not sessions.flagged[sessions.part == 1].any()
    assert rooms.flagged.sum() <= 1


def test_rooms_given_the_points_of_open_items_are_flagged_on_a_form_without_sessions():
    state = simulated(3, adaptive=False, first_answers=False, times=False)
    rows = state.responses.drop(columns=["session_id", "proctor_id"])
    room, most = rows.groupby(ROOM).ngroup(), rows.item_id.map(state.keys.set_index("item_id").max_points)
    is_raised = (room % 30 == 0) & (most > 1) & (np.random.default_rng(0).random(len(rows)) < 0.9)
    sheet = sheet_of(replace(state, responses=rows.assign(points=rows.points.mask(is_raised, most))))
    tables = as_on_spark(sheet, SETTINGS)
    flagged = tables["classroom_findings"].query("status == 'flagged'")
    assert set(flagged.pattern) == {"open_items"}
    assert set(map(tuple, flagged[ROOM].to_numpy())) == set(map(tuple, rows.loc[is_raised, ROOM].to_numpy()))
    assert tables["session_findings"].empty


def test_a_class_helped_in_sessions_that_it_shares_takes_the_blame():
    state = simulated(4, class_share=0.06, first_answers=False)
    rows = state.responses
    # Each school's students are dealt into three sessions for each part, whatever their class.
    mixed = (pd.factorize(rows.student_id)[0] % 3).astype(str)
    rows = rows.assign(session_id=np.where(rows.position > 18, "second", "first") + mixed, proctor_id=mixed)
    sessions, rooms, _ = judged(replace(state, responses=rows))
    large = rooms.groupby("school_id").classroom_id.transform("size") > 1
    plain = rooms[rooms.cheating & large & (rooms.points_gained_true > 5 * rooms.n_students)]
    assert len(plain) >= 2 and plain.flagged.all()
    blamed = rooms.school_id[rooms.flagged & large]
    assert not sessions.flagged[sessions.school_id.isin(blamed)].any()


def test_a_scribe_who_helps_children_one_at_a_time_is_flagged(coached):
    state = coached[0]
    rows, most = state.responses, state.keys.set_index("item_id").max_points
    school = rows.school_id == rows.school_id.iloc[0]
    alone = rows.student_id.isin(rows.student_id[school].unique()[:40:3]) & (rows.position > 18)
    is_raised = alone & (np.random.default_rng(0).random(len(rows)) < 0.6)
    rows = rows.assign(
        session_id=rows.session_id.mask(alone, "alone " + rows.student_id),
        proctor_id=rows.proctor_id.mask(alone, "the scribe"),
        points=rows.points.mask(is_raised, rows.item_id.map(most)),
    ).drop(columns=["first_points", "first_response"])
    sessions = judged(replace(state, responses=rows))[2]["session_findings"]
    (proctors,) = proctor_findings(proctor_sums(sessions), SETTINGS).values()
    assert set(sessions.status[sessions.proctor_id == "the scribe"]) == {"not_analysed"}
    assert proctors.set_index("proctor_id").status["the scribe"] == "flagged"
    assert (proctors.status == "flagged").sum() <= 3


@pytest.mark.parametrize("adaptive", [True, False])
def test_awkward_bundles_are_accounted_for(adaptive):
    sheet = sheet_of(simulated(5, schools=20, adaptive=adaptive))
    students = sheet.take(sheet.students.school.to_numpy() == 1).students

    def emptied(*names):
        return {name: pd.Series(None, students.index, students[name].dtype) for name in names}

    further = [
        students.assign(school_id="scores only", **emptied("met", "answers", "first_answers", "seconds")),
        students.assign(school_id="no rows", **emptied("met")),
        students[:1].assign(school_id="one child"),
    ]
    further = [Sheet(sheet.test, each.astype({"school_id": students.school_id.dtype}), sheet.forms) for each in further]
    tables = as_on_spark(sheet, Settings(), *further)
    rooms, sessions = (tables[name].set_index("school_id") for name in ("classroom_findings", "session_findings"))
    assert set(rooms.status[["scores only", "one child"]]) == set(sessions.status[["one child"]]) == {"not_analysed"}
    assert set(rooms.status[["no rows"]]) <= ({"not_analysed"} if adaptive else {"clear", "flagged"})


def test_every_session_is_listed_where_none_can_be_judged():
    state = simulated(6, schools=2)
    for settings, why in ((SETTINGS, "calibration needs 30"), (Settings(detectors="gains"), "turned off")):
        sessions, _, _ = judged(state, settings)
        assert set(sessions.status) == {"not_analysed"}
        assert sessions.reason.str.contains(why).all()
