"""The calibrated judgement of every room's and every session's tampering score, which sets its status."""

import numpy as np
import pandas as pd

from scoreaudit.detectors.ability import ABILITY, ROOM_EFFECTS, SHARED
from scoreaudit.detectors.base import Detector, Evidence, Frames, Work, list_column
from scoreaudit.detectors.blame import blamed
from scoreaudit.detectors.checks import with_check
from scoreaudit.detectors.coaching import HONEST_CLASSES, HONEST_SESSIONS
from scoreaudit.detectors.credit import CREDIT
from scoreaudit.detectors.findings import JUDGED_ROOMS, JUDGED_SESSIONS, NOTABLE_P, RELIEVED_ROOMS, RELIEVED_SESSIONS
from scoreaudit.detectors.groupings import Found
from scoreaudit.detectors.item_parameters import item_parameters
from scoreaudit.detectors.sensitivity import PLANTED, PlantedRooms, sensitivity
from scoreaudit.sheets.met import SESSION
from scoreaudit.stats.calibration import COACHING_FAR_SLOPE, FAR_SLOPE, RoomCalibration, q_values
from scoreaudit.stats.tampering.answer_changes import usual_evidence
from scoreaudit.warehouse.schema import ROOM
from scoreaudit.warehouse.tables.classrooms import CALIBRATION, SENSITIVITY, SHARED_PATTERNS, TAMPERING_STUDENTS
from scoreaudit.warehouse.tables.item_parameters import ITEM_PARAMETERS
from scoreaudit.warehouse.tables.sessions import SESSION_STUDENTS

SCORED_ROOMS, SCORED_SESSIONS, PLANTED_SESSIONS = "scored_rooms", "scored_sessions", "planted_sessions"
TRAITS = ["tamper_score", "size", "achievement"]
FEWEST_AGAINST_A_REFERENCE = 150  # or one flag in a small district would make a second far too easy
STRONG_P, OVERWHELMING_P = 1e-4, 2e-6
BEYOND_TEACHING = np.log(10_000)  # a ratio to the unusual honest rooms, with their prior weights
BY_ERASURES = np.log(20)


def score_groups(work: Work) -> Frames:
    sheet, found, has_patterns = work.sheet, blamed(work), work.has(ABILITY)
    # Every bundle gives the planted groups and the shared patterns alike.
    frames = {
        SCORED_ROOMS: sheet.rooms.join(found.rooms.groups, how="inner"),
        TAMPERING_STUDENTS.name: _students(work, found.rooms, [*ROOM, "student_id", "form"]),
        PLANTED.name: _planted(work[PLANTED] if has_patterns else work[HONEST_CLASSES].planted),
    }
    if has_patterns:
        pattern, item = np.nonzero(work[SHARED].items)
        items = list_column(sheet.forms.items.item_id.to_numpy(str)[item], pattern, len(work[SHARED].items))
        frames[SHARED_PATTERNS.name] = pd.DataFrame({"shared_pattern": np.arange(len(items)) + 1.0, "items": items})
        frames |= item_parameters(work)
    if found.sessions is not None:
        ids, students = sheet.sessions[SESSION], _students(work, found.sessions, [*ROOM, "student_id"])
        frames |= {
            SCORED_SESSIONS: ids.join(found.sessions.groups, how="inner"),
            SESSION_STUDENTS.name: students.assign(session_id=ids.session_id.array[found.sessions.students.index]),
            PLANTED_SESSIONS: _planted(work[HONEST_SESSIONS].planted),
            RELIEVED_ROOMS: sheet.rooms.join(found.relieved_rooms[TRAITS], how="inner"),
            RELIEVED_SESSIONS: ids.iloc[found.relieved_sessions],
        }
    return frames


def _students(work: Work, found: Found, ids: list[str]) -> pd.DataFrame:
    rows = found.students.reset_index(drop=True)
    return work.sheet.students[ids].iloc[rows.pop("student")].reset_index(drop=True).join(rows)


def _planted(planted: PlantedRooms) -> pd.DataFrame:
    return pd.DataFrame(vars(planted)).reset_index()


def judge_groups(evidence: Evidence) -> Frames:
    frames = evidence.frames
    rooms = _judge(evidence, frames[SCORED_ROOMS], frames[PLANTED.name], "tampering", "rooms")
    frames[TAMPERING_STUDENTS.name] = _of_notable(frames[TAMPERING_STUDENTS.name], rooms, ROOM)
    if SHARED_PATTERNS.name in frames:
        rooms["shared_pattern"] = rooms.shared_pattern.where(rooms.get("flagged", rooms["size"] < 0))
        frames[SHARED_PATTERNS.name] = _shared_patterns(frames[SHARED_PATTERNS.name], rooms)
    if SCORED_SESSIONS not in frames:
        return {JUDGED_ROOMS: rooms}
    scored = frames[SCORED_SESSIONS]
    sessions = _judge(evidence, scored, frames[PLANTED_SESSIONS], "sessions", "sessions")
    students = _of_notable(frames[SESSION_STUDENTS.name], sessions, SESSION)
    sessions = sessions.assign(proctor_p=sessions.get("p_value", np.nan), flagged=sessions.get("flagged", False))
    small = scored.loc[scored.proctor_p.notna(), [*SESSION, "achievement", "proctor_p"]].assign(flagged=False)
    return {JUDGED_ROOMS: rooms, JUDGED_SESSIONS: pd.concat([sessions, small]), SESSION_STUDENTS.name: students}


def _judge(evidence: Evidence, groups: pd.DataFrame, planted: pd.DataFrame, name: str, noun: str) -> pd.DataFrame:
    """Those that are large enough, with p, q and `flagged` if there are enough of them. Adds to the test's checks."""
    settings, lent = evidence.settings.tampering, evidence.room_calibration
    groups = _with_usual_changes(groups[groups["size"] >= settings.min_students].reset_index(drop=True))
    if len(groups) < (settings.min_rooms if lent is None else 1):
        evidence.skipped[name] = (
            f"the test has {len(groups)} {noun} of {settings.min_students} or more students, "
            f"and calibration needs {settings.min_rooms}"
        )
        return groups
    traits = groups[TRAITS].to_numpy(float).T
    holds_coaching = "confined" in groups
    calibration = lent or RoomCalibration.fit(*traits, far_slope=COACHING_FAR_SLOPE if holds_coaching else FAR_SLOPE)
    p_values = calibration.p_values(*traits)
    if noun == "rooms" and (relieved := evidence.frames.get(RELIEVED_ROOMS)) is not None:
        relieved["p_with_sessions"] = calibration.p_values(*relieved[TRAITS].to_numpy(float).T)
    n_tested = len(groups) if lent is None else max(len(groups), FEWEST_AGAINST_A_REFERENCE)
    seen = sensitivity(planted.drop_duplicates("index"), calibration, p_values, n_tested, settings.false_discovery_rate)
    evidence.frames[SENSITIVITY.name] = pd.concat([evidence.frames.get(SENSITIVITY.name), seen], ignore_index=True)
    evidence.frames[CALIBRATION.name] = with_check(evidence, name, p_values)
    groups = groups.assign(
        p_value=p_values,
        q_value=q_values(p_values, n_tested),
        sensitivity=seen.n_flagged.sum() / seen.n_planted.sum() if len(seen) else np.nan,
    )
    groups["flagged"] = groups.q_value <= settings.false_discovery_rate
    return groups.join(_strengths(groups[groups.flagged]))


def _with_usual_changes(groups: pd.DataFrame) -> pd.DataFrame:
    """A group whose changes are not known gets what ordinary ones add."""
    known = groups.from_changes.to_numpy(float)
    added = np.where(np.isnan(known), usual_evidence(known), known)
    without = groups.tamper_score - np.nan_to_num(known)
    return groups.assign(
        tamper_score=without + added,
        from_changes=added,
        pattern=groups.pattern.astype(object).mask(added > np.maximum(without, 0), "changes"),
    )


def _of_notable(students: pd.DataFrame, groups: pd.DataFrame, ids: list[str]) -> pd.DataFrame:
    if "flagged" not in groups:
        return students[:0]
    return students.merge(groups.loc[groups.flagged | (groups.p_value < NOTABLE_P), ids], on=ids)


def _strengths(flagged: pd.DataFrame) -> pd.DataFrame:
    """No teaching leaves erasures. Nothing is overwhelming that teaching could explain, whatever its p-value."""
    is_beyond = (flagged.over_unusual > BEYOND_TEACHING) | (flagged.from_changes > BY_ERASURES)
    levels = [is_beyond & (flagged.p_value < OVERWHELMING_P), flagged.p_value < STRONG_P]
    strength = np.select(levels, ["overwhelming", "strong"], "borderline")
    return pd.DataFrame({"strength": strength, "teaching_could_explain": ~is_beyond.astype("boolean")}, flagged.index)


def _shared_patterns(patterns: pd.DataFrame, rooms: pd.DataFrame) -> pd.DataFrame:
    counts = rooms.groupby("shared_pattern", as_index=False).school_id.agg(n_rooms="size", n_schools="nunique")
    return patterns.drop_duplicates("shared_pattern").merge(counts, on="shared_pattern")


TAMPERING = Detector(
    "tampering",
    (TAMPERING_STUDENTS, SESSION_STUDENTS, SHARED_PATTERNS, SENSITIVITY, CALIBRATION, ITEM_PARAMETERS),
    (ABILITY, ROOM_EFFECTS, SHARED, PLANTED),
    score_groups,
    judge_groups,
    optional_models=(CREDIT, HONEST_CLASSES, HONEST_SESSIONS),
    models_instead=(CREDIT, HONEST_CLASSES),
)
