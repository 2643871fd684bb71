"""Score every pair of classmates for copying, keep those worth a look, and judge them against all that were tested."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from scoreaudit.detectors.accounts import tampering
from scoreaudit.detectors.base import Detector, Evidence, Frames, Work
from scoreaudit.detectors.checks import with_check
from scoreaudit.detectors.copying.every_type import RARITY, joined_pairs, sitting_together
from scoreaudit.detectors.copying.indices import pairing_groups
from scoreaudit.detectors.copying.pairs import FORM_MODELS, described, has_form, scored_pairs
from scoreaudit.detectors.credit import CREDIT
from scoreaudit.detectors.findings import JUDGED_ROOMS, JUDGED_SESSIONS, is_among
from scoreaudit.detectors.item_parameters import item_parameters
from scoreaudit.sheets.met import SESSION
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.stats.arrays import Ints, group_bounds
from scoreaudit.stats.calibration import PAIR_SCORE_EDGES, count_pair_scores, pair_p_values, q_values
from scoreaudit.stats.copying.score import PairScores
from scoreaudit.warehouse.schema import ROOM
from scoreaudit.warehouse.tables.classrooms import CALIBRATION
from scoreaudit.warehouse.tables.copying import COPYING_CLUSTERS, COPYING_PAIRS, COPYING_ROOMS
from scoreaudit.warehouse.tables.item_parameters import ITEM_PARAMETERS

PAIR_COUNTS, SEATS = "pair_score_counts", "pair_sessions"
NOTABLE_SCORE, ALWAYS_KEPT = 5.0, 25  # the pairs stored by default: those above this score, and each test's highest
SIMILAR_SCORE, CLEAR_DIRECTION = np.log(10), np.log(1000)
TAMPERED_ABOVE = 6.0  # a tamper score
FEWEST_PAIRS = 1_000
TAMPERED_NOTE = "the room shows signs of tampering, which makes answers alike"
SESSION_NOTE = "a session of one of the two shows signs of tampering, which makes answers alike"
CHECKED_LEVELS = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6)


def score_pairs(work: Work) -> Frames:
    sheet, keep_all = work.sheet, work.settings.copying.keep == "all"
    kept, counts = [], np.zeros(len(PAIR_SCORE_EDGES), np.int64)
    tested, similar = np.zeros((2, len(sheet.rooms)), np.int64)
    items = sitting_together(work) if work.has(RARITY) else None
    for pairs in scored_pairs(work, items, group_bounds(pairing_groups(work))):
        scores = pairs.either_copied
        counts += count_pair_scores(scores)
        for students in (pairs.first, pairs.second):
            tested += sheet.room_sums(np.bincount(students, minlength=len(sheet)))
            similar += sheet.room_sums(np.bincount(students[scores > SIMILAR_SCORE], minlength=len(sheet)))
        is_kept = _worth_a_look(scores) | keep_all
        kept.append(PairScores._make(column[is_kept] for column in pairs))
    tamper_score = tampering(work).score if has_form(work) else np.nan
    rooms = sheet.rooms.assign(pairs_tested=tested, pairs_similar=similar, tamper_score=tamper_score)
    stored = joined_pairs(kept)
    return {
        COPYING_PAIRS.name: described(work, items, stored),
        COPYING_ROOMS.name: rooms[tested > 0],
        PAIR_COUNTS: pd.DataFrame({"bin": np.arange(len(counts)), "pairs": counts}),
        **_seats(sheet, np.append(stored.first, stored.second)),
        **(item_parameters(work) if has_form(work) else {}),
    }


def _seats(sheet: Sheet, stored: Ints) -> Frames:
    """The sessions of each stored student, and with no `student_id` those of the rest of each room."""
    if sheet.students[["met", "sessions"]].isna().all(axis=None) or not len(sheet.sessions):
        return {}
    sessions = sheet.met.sessions
    rows, places = np.nonzero((sessions >= 0) & (np.diff(sessions, prepend=-1) != 0))
    seats = (
        sheet.students[[*ROOM, "student_id"]]
        .iloc[rows]
        .assign(session_id=sheet.sessions.session_id.to_numpy()[sessions[rows, places]])
    )
    return {SEATS: seats.assign(student_id=seats.student_id.where(np.isin(rows, stored))).drop_duplicates()}


def _worth_a_look(scores: np.ndarray) -> np.ndarray:
    lowest_of_best = np.partition(scores, -ALWAYS_KEPT)[-ALWAYS_KEPT] if len(scores) > ALWAYS_KEPT else -np.inf
    return scores >= min(NOTABLE_SCORE, lowest_of_best)


def total_counts(counts: pd.DataFrame) -> Ints:
    return counts.groupby("bin").pairs.sum().to_numpy()


def judge_pairs(evidence: Evidence) -> Frames:
    pairs, counts = evidence.frames[COPYING_PAIRS.name], total_counts(evidence.frames[PAIR_COUNTS])
    if evidence.settings.copying.keep != "all":
        pairs = pairs[np.repeat(_worth_a_look(pairs.pair_score.to_numpy()[::2]), 2)].reset_index(drop=True)
    rooms = evidence.frames[COPYING_ROOMS.name]
    rooms = rooms.assign(
        similar_rate=rooms.pairs_similar / rooms.pairs_tested,
        test_similar_rate=rooms.pairs_similar.sum() / max(rooms.pairs_tested.sum(), 1),
    )
    if counts.sum() < FEWEST_PAIRS:
        evidence.skipped["copying"] = f"the test has {counts.sum()} pairs, and calibration needs {FEWEST_PAIRS:,}"
        pairs = pairs.assign(note=evidence.skipped["copying"])
        return {COPYING_PAIRS.name: pairs, COPYING_ROOMS.name: rooms.drop(columns="tamper_score")}
    is_tampered = _is_tampered(rooms, evidence)
    seats = _in_flagged_sessions(evidence)
    why_withheld = {
        TAMPERED_NOTE: is_among(pairs[ROOM], rooms.loc[is_tampered, ROOM]),
        SESSION_NOTE: is_among(pairs[[*ROOM, "copier_id"]], seats[[*ROOM, "student_id"]].dropna()),
    }
    pairs = _judged(pairs, counts, why_withheld, evidence)
    flagged = pairs[pairs.flagged.fillna(False)]
    by_room = flagged.groupby(ROOM).size().reindex(pd.MultiIndex.from_frame(rooms[ROOM]), fill_value=0)
    p_values = pair_p_values(PAIR_SCORE_EDGES, counts)
    return {
        COPYING_PAIRS.name: pairs,
        COPYING_CLUSTERS.name: _clusters(flagged),
        COPYING_ROOMS.name: rooms.drop(columns="tamper_score").assign(
            pairs_flagged=np.where(is_tampered | (is_among(rooms[ROOM], seats[ROOM]) & (by_room == 0)), np.nan, by_room)
        ),
        CALIBRATION.name: with_check(evidence, "copying", p_values, counts, CHECKED_LEVELS),
    }


def _is_tampered(rooms: pd.DataFrame, evidence: Evidence) -> np.ndarray:
    """Flagged, or with a high score where tampering was not judged."""
    judged = evidence.frames.get(JUDGED_ROOMS, pd.DataFrame())
    if "flagged" not in judged:
        return (rooms.tamper_score > TAMPERED_ABOVE).to_numpy()
    return rooms[ROOM].merge(judged[[*ROOM, "flagged"]], on=ROOM, how="left").flagged.eq(True).to_numpy()


def _in_flagged_sessions(evidence: Evidence) -> pd.DataFrame:
    judged = evidence.frames.get(JUDGED_SESSIONS, pd.DataFrame())
    if SEATS not in evidence.frames or "flagged" not in judged:
        return pd.DataFrame(columns=[*ROOM, "student_id"])
    seats = evidence.frames[SEATS]
    return seats[is_among(seats[SESSION], judged.loc[judged.flagged.eq(True).fillna(False), SESSION])]


def _judged(pairs: pd.DataFrame, counts: Ints, why_withheld: dict[str, np.ndarray], evidence: Evidence) -> pd.DataFrame:
    """Rows 2i and 2i + 1 are the same pair, which is one test. why_withheld: by note, the rows that it is true of."""
    causes = np.array([rows.reshape(-1, 2).any(axis=1) for rows in why_withheld.values()])
    is_withheld = causes.any(axis=0)
    notes = np.array(list(why_withheld), object)[causes.argmax(axis=0)]
    p_values = np.where(is_withheld, np.nan, pair_p_values(pairs.pair_score.to_numpy()[::2], counts))
    q = np.repeat(q_values(p_values, int(counts.sum())), 2)
    is_flagged = q <= evidence.settings.copying.false_discovery_rate
    scores = pairs.copy_score.to_numpy().reshape(-1, 2)
    lead = (scores - scores[:, ::-1]).ravel()
    direction = np.select([lead > CLEAR_DIRECTION, lead < -CLEAR_DIRECTION], [1, 2], 0)
    cluster = np.full(len(pairs), np.nan)
    cluster[is_flagged] = _cluster_numbers(pairs[is_flagged])
    return pairs.assign(
        p_value=np.repeat(p_values, 2),
        q_value=q,
        flagged=pd.arrays.BooleanArray(is_flagged, np.isnan(q)),
        direction=np.array(["unclear", "as_named", "reversed", None], object)[np.where(is_flagged, direction, 3)],
        note=np.where(np.isnan(q), np.repeat(notes, 2), np.array(pairs.get("note"), object)),
        cluster=cluster,
    )


def _cluster_numbers(flagged: pd.DataFrame) -> Ints:
    student = flagged.groupby([*ROOM, "copier_id"]).ngroup().to_numpy()
    links = coo_array((np.ones(len(student) // 2), (student[::2], student[1::2])), shape=(len(student), len(student)))
    return pd.factorize(connected_components(links, directed=False)[1][student])[0] + 1


def _clusters(flagged: pd.DataFrame) -> pd.DataFrame:
    clusters = flagged.groupby("cluster").agg(
        school_id=("school_id", "first"),
        classroom_id=("classroom_id", "first"),
        n_students=("copier_id", "nunique"),
        n_pairs=("copier_id", "size"),
        pair_score=("pair_score", "max"),
        q_value=("q_value", "min"),
    )
    students: dict[float, set[str]] = {cluster: set() for cluster in clusters.index}
    for cluster, student in zip(flagged.cluster, flagged.copier_id, strict=True):
        students[cluster].add(student)
    return clusters.assign(n_pairs=clusters.n_pairs // 2, students=list(map(sorted, students.values()))).reset_index()


COPYING = Detector(
    "copying",
    (COPYING_PAIRS, COPYING_CLUSTERS, COPYING_ROOMS, CALIBRATION, ITEM_PARAMETERS),
    FORM_MODELS,
    score_pairs,
    judge_pairs,
    optional_models=(RARITY,),
    models_instead=(RARITY, CREDIT),
)
