"""Run every chosen detector on one test's real, shuffled and planted rooms and sessions."""

import math
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from scoreaudit.detectors.base import Frames
from scoreaudit.detectors.steps import fit_models, joined, judge_test, reasons_for, score_bundle
from scoreaudit.settings import Settings
from scoreaudit.sheets.bundles import bundle_rows
from scoreaudit.sheets.drawing import in_drawn_order
from scoreaudit.sheets.met import SESSION
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.stats.arrays import Ints, chunks
from scoreaudit.stats.copying.number_wrong_groups import NumberWrongGroups
from scoreaudit.studies.simulate.kinds import ALL_CHEATS, EARLY_TOPIC, KINDS, SHARED_LEAK
from scoreaudit.studies.simulate.planting import SCENARIOS
from scoreaudit.studies.validation.alarms import alarms, session_alarms, sessions_in
from scoreaudit.studies.validation.altered import PLANTED, in_place_of, planted, shuffled
from scoreaudit.studies.validation.altered_sessions import BESIDE, COACHED, OPEN_ITEMS, coached
from scoreaudit.studies.validation.real_exam import RealExam
from scoreaudit.warehouse.schema import ROOM
from scoreaudit.warehouse.tables.classrooms import ROOM_STATISTICS

CHEATS_AT_ONCE = 0.04  # as a share of the real rooms, since flags depend on how common cheating is
FEWER_OF_A_KIND = 4  # kinds of drawn sizes are many, and are read mostly as a mean
MOST_REFITS = 3  # of one test, each with another leak and another early topic
MOST_STUDENTS = 40_000  # a larger test is represented by some of its schools
MOST_LEVELS = 6  # of a covariate


def run_trials(sheet: Sheet, settings: Settings, rooms_per_scenario: int) -> Iterator[Frames]:
    """For each trial: its rooms' `alarms` and `room_statistics`, and the `traits` of those that it counts."""
    settings = settings.model_copy(update={"copying": settings.copying.model_copy(update={"keep": "notable"})})
    rng = np.random.default_rng([settings.seed, zlib.crc32(str(sheet.test).encode())])
    sheet = in_drawn_order(sheet)
    sheet = sheet.take((sheet.students.school.to_numpy() - 1) % math.ceil(len(sheet) / MOST_STUDENTS) == 0)
    real, strangers = Analysis(sheet, settings), Analysis(shuffled(sheet, rng), settings)
    found = real.judge()
    for condition, analysis, results in (("as_delivered", real, found), ("shuffled", strangers, strangers.judge())):
        yield _trial(results, analysis.sheet.rooms.join(analysis.fifths(rng)).assign(condition=condition))
        if len(sessions := sessions_in(results)):
            yield _session_trial(results, _session_fifths(analysis.sheet, sessions, rng).assign(condition=condition))
    yield from _planted_trials(real, found["classroom_findings"], rooms_per_scenario, rng)
    yield from _coached_trials(real, sessions_in(found), rooms_per_scenario, rng)


class Analysis:
    """A sheet's models and scores, against which further rooms can be judged."""

    def __init__(self, sheet: Sheet, settings: Settings) -> None:
        self.sheet, self.settings = sheet, settings
        self.models: dict[str, Any] = fit_models(sheet, settings)
        self.scored = [score_bundle(sheet.take(rows), self.models, settings) for rows in bundle_rows(sheet)]

    def judge(self, *further: Sheet) -> Frames:
        frames = defaultdict(list)
        # A planted sheet may fit in none of the real number-wrong groups, so it gets its own. No alarm rests on them.
        models = {name: model for name, model in self.models.items() if not isinstance(model, NumberWrongGroups)}
        for scored in [*self.scored, *(score_bundle(sheet, models, self.settings) for sheet in further)]:
            for name, frame in scored.items():
                frames[name].append(frame)
        statistics = joined(frames.pop(ROOM_STATISTICS.name, [pd.DataFrame()]))
        return judge_test(frames, reasons_for(self.models), self.settings) | {ROOM_STATISTICS.name: statistics}

    def fifths(self, rng: np.random.Generator) -> pd.DataFrame:
        """Each room's fifth of the test's rooms, from 1, by each trait. Ties fall at random."""
        sheet, prior = self.sheet, self.sheet.own_subject("prior")
        traits = {
            "room size": sheet.room_sums(sheet.took_part),
            "achievement": sheet.room_means(prior if np.isfinite(prior).any() else sheet.students.score),
        }
        for covariate in self.settings.paper.covariates:
            values = sheet.students[covariate]
            for level in values.value_counts().index[:MOST_LEVELS]:
                traits[f"{covariate}={level}"] = sheet.room_means((values == level).fillna(False))
        return _in_fifths(pd.DataFrame(traits), rng)


def _in_fifths(traits: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    ranks = traits.sample(frac=1, random_state=rng).rank(method="first", pct=True).sort_index()
    return np.ceil(ranks * 5).assign(all=0)


def _session_fifths(sheet: Sheet, findings: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """The sessions that were judged, in the order in which students first meet them, indexed by row of `sessions`."""
    met = pd.unique(sheet.met.sessions[sheet.met.sessions >= 0])
    rows = sheet.sessions[SESSION].merge(findings, "left", SESSION).iloc[met].query("status in ['flagged', 'clear']")
    traits = pd.DataFrame({"room size": rows.n_students, "achievement": rows.achievement}, dtype=float)
    return rows[SESSION].join(_in_fifths(traits, rng))


def _planted_trials(
    real: Analysis, findings: pd.DataFrame, per_scenario: int, rng: np.random.Generator
) -> Iterator[Frames]:
    findings = real.sheet.rooms.merge(findings, on=ROOM)
    usable = np.flatnonzero(
        (findings.n_students >= real.settings.tampering.min_students) & (findings.status != "flagged")
    )
    if not len(usable) or not real.sheet.answers.n_items:
        return
    sheet, exam, fifths = real.sheet, RealExam(real.sheet, real.settings, rng), real.fifths(rng)
    ranks = pd.Series(sheet.room_means(exam.ability)).rank(pct=True).to_numpy()

    def traits(copies: Sheet, rooms: Ints, scenarios: list[str]) -> pd.DataFrame:
        return copies.rooms.join(fifths.iloc[rooms].reset_index(drop=True).assign(condition=scenarios))

    # Rounded at random, since each of many tests may be asked for just one room.
    counts = [int(per_scenario / FEWER_OF_A_KIND + rng.random()) if name in KINDS else per_scenario for name in PLANTED]
    scenarios = rng.permutation(np.repeat(PLANTED, counts)).tolist()
    rooms = np.array(
        [KINDS[name].pick_room(ranks, usable, rng) if name in KINDS else rng.choice(usable) for name in scenarios]
    )
    cheats = np.isin(scenarios, [*SCENARIOS, *ALL_CHEATS]).mean()
    for batch in chunks(len(rooms), math.ceil(CHEATS_AT_ONCE / cheats * len(findings))):
        copies = planted(sheet, exam, rooms[batch], scenarios[batch], rng)
        yield _trial(real.judge(copies), traits(copies, rooms[batch], scenarios[batch]))

    # What many rooms share could teach the models that it is normal, so these are fitted again with it.
    scenarios = [SHARED_LEAK, EARLY_TOPIC] * math.ceil(CHEATS_AT_ONCE * len(findings))
    for _ in range(min(math.ceil(2 * per_scenario / len(scenarios)), MOST_REFITS)):
        rooms = rng.permutation(usable)[: len(scenarios)]
        copies = planted(sheet, RealExam(sheet, real.settings, rng), rooms, scenarios[: len(rooms)], rng)
        refitted = Analysis(in_place_of(sheet, rooms, copies), real.settings)
        yield _trial(refitted.judge(), traits(copies, rooms, scenarios[: len(rooms)]))


def _coached_trials(
    real: Analysis, findings: pd.DataFrame, per_scenario: int, rng: np.random.Generator
) -> Iterator[Frames]:
    sheet = real.sheet
    if not (findings.status == "clear").any():
        return
    judged = _session_fifths(sheet, findings, rng)
    usable = judged[judged.merge(findings, "left", SESSION).status.to_numpy() == "clear"]
    kinds = [COACHED, OPEN_ITEMS] if (sheet.forms.bank.status == "constructed").any() else [COACHED]
    drawn = usable.sample(per_scenario * len(kinds), replace=True, random_state=rng)
    drawn = drawn.assign(condition=np.tile(kinds, per_scenario))
    for batch in chunks(len(drawn), math.ceil(CHEATS_AT_ONCE * len(judged))):
        chosen = drawn.iloc[batch]
        copies = coached(sheet, chosen.index.to_numpy(), chosen.condition.tolist(), rng)
        chosen = chosen.assign(school_id=copies.students.school_id.unique().tolist())
        others = copies.sessions[SESSION].merge(chosen[SESSION], "left", indicator=True).query("_merge == 'left_only'")
        yield _session_trial(real.judge(copies), pd.concat([chosen, others[SESSION].assign(condition=BESIDE, all=0)]))


def _session_trial(results: Frames, counted: pd.DataFrame) -> Frames:
    """Sessions are counted as rooms are, in a trial of their own."""
    without_rooms = results | {ROOM_STATISTICS.name: results[ROOM_STATISTICS.name][:0]}
    return _trial(without_rooms, counted.rename(columns={"session_id": "classroom_id"}), session_alarms)


def _trial(results: Frames, counted: pd.DataFrame, alarms_in: Callable[[Frames], pd.DataFrame] = alarms) -> Frames:
    return {
        "alarms": alarms_in(results).merge(counted[ROOM], on=ROOM),
        "traits": counted.melt([*ROOM, "condition"], var_name="breakdown", value_name="fifth").dropna(),
        ROOM_STATISTICS.name: results[ROOM_STATISTICS.name],
    }
