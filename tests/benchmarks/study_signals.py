"""The figures in the docs for changes, gains, person fit, preknowledge, timing and group findings.

python -m tests.benchmarks.study_signals [--seed N] [--schools N] [STUDY...]
"""

import argparse
import secrets
import time
from itertools import product

import numpy as np
import pandas as pd
from scipy.stats import mannwhitneyu
from tests import real_data
from tests.analysing import analyse, sheets_of, standard_items
from tests.conftest import SHARED
from tests.pooling import group_findings
from tests.real_panels import sgp_panel, star

from scoreaudit.detectors.ability import abilities
from scoreaudit.detectors.base import Evidence, Work
from scoreaudit.detectors.registry import DETECTORS
from scoreaudit.detectors.steps import fit_models
from scoreaudit.settings import Settings
from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.state import State
from scoreaudit.warehouse.schema import ROOM, TEST
from scoreaudit.warehouse.tables.groups import SCHOOL_FINDINGS

KEY = [*TEST, *ROOM]
EVERY_INPUT = {"first_answers": True, "seconds": True, "compromised_items": 10}


def by_fifth(values, trait):
    return " ".join(
        f"{share:.2%}" for share in values.groupby(pd.qcut(trait.rank(method="first"), 5), observed=True).mean()
    )


def rooms_of(tables, state):
    rooms = tables["classroom_findings"].merge(state.truth_rooms[[*KEY, "scenario", "cheating"]], on=KEY)
    return rooms.assign(flagged=rooms.status == "flagged")


def catch(name, flagged, rooms):
    print(
        f"  {name}: catches {flagged[rooms.cheating].mean():.1%} of {rooms.cheating.sum()} tampered rooms; "
        f"{1 - rooms.cheating[flagged].mean():.1%} of flags are false; "
        f"flags {flagged[rooms.scenario == 'good_teacher'].mean():.1%} of good teachers"
    )


def changes(seed, schools):
    state = simulate_state(State(seed=seed, schools=schools, first_answers=True))
    settings, marks = Settings(detectors="tampering,changes"), state.responses
    tables = analyse(marks, state.keys, settings)
    rooms = rooms_of(tables, state).merge(tables["change_rooms"][[*KEY, "state_rule_flag"]], on=KEY)
    catch("4 standard errors", rooms.state_rule_flag.astype(bool), rooms)
    catch("first answers", rooms.flagged, rooms)

    everybody = analyse(marks, state.keys, Settings(detectors="changes", changes={"keep": "all"}))["change_students"]
    counts = marks.drop(columns="first_answers").merge(everybody[[*KEY, "student_id", "wrong_to_right"]], how="left")
    rooms = rooms_of(analyse(counts, state.keys, settings), state)
    catch("counts only", rooms.flagged, rooms)

    some = marks.assign(first_answers=marks.first_answers.where(marks.school_id.astype(int) % 2 == 0))
    rooms = rooms_of(analyse(some, state.keys, settings), state)
    for name, rows in rooms.groupby(np.where(rooms.school_id.astype(int) % 2, "without", "with")):
        catch(f"half of the schools, those {name}", rows.flagged, rows)
        print(f"    honest rooms under p = 0.01: {(rows.p_value[~rows.cheating].dropna() < 0.01).mean():.2%}")


def false_alarms(tables):
    rooms = tables["classroom_findings"].dropna(subset="p_value")
    print(f"  rooms flagged: {(rooms.status == 'flagged').sum()} of {len(rooms)}")
    for trait in ("n_students", "achievement"):
        print(f"    p < 0.01 by fifth of {trait}: {by_fifth(rooms.p_value < 0.01, rooms[trait])}")
    pairs, students = (tables[name].flagged.eq(True).sum() for name in ("copying_pairs", "preknowledge"))
    print(f"  in {rooms.groupby(TEST).ngroups} tests: {pairs // 2} pairs and {students} students flagged")
    for table, groups in group_findings(tables["classroom_findings"], Settings()).items():
        groups = groups.dropna(subset="p_value")
        print(f"  {table.name}: {(groups.status == 'flagged').sum()} of {len(groups)} flagged", end="; ")
        print(f"p < 0.01: {(groups.p_value < 0.01).mean():.2%}; p < 0.1: {(groups.p_value < 0.1).mean():.1%}")


def honest(seed, schools):
    for effects in (1, 2):
        print(f" room effects x {effects}")
        state = simulate_state(
            State(seed=seed + effects, schools=schools, room_effects=effects, **EVERY_INPUT).honest()
        )
        tables = analyse(state.responses, state.items)
        false_alarms(tables)
        checks = tables["calibration"].groupby(["detector", "level"])[["observed", "expected"]].sum()
        print((checks.observed / checks.expected).unstack().round(2).to_string())


def honest_schools(seed, schools):
    """Ten smaller states, half of them with doubled room effects, to have enough schools for a rate."""
    found = []
    for number in range(10):
        shape = {"years": 2, "grades": (3, 4), "room_effects": 1 + number % 2, "first_answers": number < 4}
        state = simulate_state(State(seed=seed + number, schools=schools, **shape).honest())
        rooms = analyse(state.responses, state.keys, Settings(detectors="tampering,changes"))["classroom_findings"]
        tables = group_findings(rooms, Settings())
        achievement = tables[SCHOOL_FINDINGS].school_id.map(rooms.groupby("school_id").achievement.mean())
        tables[SCHOOL_FINDINGS]["achievement"] = achievement
        found += [rows.assign(table=table.name) for table, rows in tables.items()]
    everything = pd.concat(found, ignore_index=True).dropna(subset="p_value")
    for name, rows in everything.groupby("table"):
        print(f"  {name}: {(rows.status == 'flagged').sum()} of {len(rows)} flagged", end="; ")
        print(f"p < 0.01: {(rows.p_value < 0.01).mean():.2%}")
    rows = everything.dropna(subset="achievement")
    for trait, level in product(("n_analysed", "achievement"), (0.01, 0.05)):
        print(f"  schools with p < {level} by fifth of {trait}: {by_fifth(rows.p_value < level, rows[trait])}")


def shuffled(seed, schools):
    candidates, key = real_data.credential(SHARED)
    timed = with_seconds(candidates)[~candidates.flagged]
    for name, (responses, keys) in {"credential_form1": (timed, key), "ENEM": real_data.enem(SHARED)}.items():
        print(f" {name}")
        false_alarms(analyse(real_data.in_random_rooms(responses, seed), keys))


def groups(seed, schools):
    for name, more in {"answers only": {}, "first answers": {"first_answers": True}}.items():
        state = simulate_state(State(seed=seed, schools=schools, light_school_share=0.04, **more))
        rooms = rooms_of(analyse(state.responses, state.keys, Settings(detectors="tampering,changes")), state)
        rooms["is_light"] = rooms.scenario == "light_school"
        print(f" {name}: {rooms.flagged[rooms.is_light].mean():.1%} of lightly touched rooms are flagged on their own")
        for table, found in group_findings(rooms, Settings()).items():
            keys = ["school_id", "teacher_id"] if table.name == "teacher_findings" else table.names[:1]
            found = found.join(rooms.groupby(keys)[["cheating", "is_light"]].sum(), on=keys)
            flagged, is_light = found.status == "flagged", found.is_light > 0
            print(
                f"  {table.name}: {flagged[is_light].sum()} of {is_light.sum()} with light rooms are flagged, and "
                f"{flagged[~is_light].sum()} others; {(found.cheating[flagged] == 0).sum()} have no tampered room"
            )
            if table.name == "teacher_findings":
                again = ~is_light & (found.cheating > 1)
                print(f"    {flagged[again].sum()} of the {again.sum()} others with several tampered rooms")
            if table.name == "school_findings":
                others = found[~is_light]
                print(f"    those others by fifth of size: {by_fifth(flagged[~is_light], others.n_analysed)}")


def preknowledge(seed, schools):
    state = simulate_state(State(seed=seed, schools=schools, years=1, seconds=True, compromised_items=10))
    knew = state.truth_students.loc[state.truth_students.preknowledge, [*KEY, "student_id"]]
    for name, responses in {"times": state.responses, "no times": state.responses.drop(columns="seconds")}.items():
        found = analyse(responses, state.items, Settings(detectors="tampering,preknowledge"))["preknowledge"]
        flagged = found[found.flagged.eq(True)]
        caught = len(flagged.merge(knew))
        print(f"  {name}: {caught / len(knew):.1%} of {len(knew)} are flagged; {len(flagged) - caught} flags are false")


def arbitrary_items(seed, schools):
    """Real answers, with items marked as compromised that are not known to be."""
    candidates, key = real_data.credential(SHARED)
    real = {"credential_form1": (with_seconds(candidates)[~candidates.flagged], key), "ENEM": real_data.enem(SHARED)}
    for name, (responses, keys) in real.items():
        items, responses = standard_items(keys), real_data.in_random_rooms(responses, seed)
        place = items.position / items.position.max()
        at_random = np.random.default_rng(seed).random(len(items)) < 0.25
        for which, marked in {"first": place <= 0.25, "last": place > 0.75, "random": at_random}.items():
            tables = analyse(responses, items.assign(compromised=marked), Settings(detectors="preknowledge"))
            check = tables["calibration"].query("level == 0.001")
            print(
                f"  {name}, a {which} quarter: {tables['preknowledge'].flagged.sum()} of {check.n_tested.sum()} "
                f"flagged; {check.observed.sum()} under p = 0.001"
            )


def gains(seed, schools):
    for name, responses in {"star": star(SHARED), "sgp_panel": sgp_panel(SHARED)}.items():
        tables = analyse(responses, None, Settings(detectors="gains"))
        for table in ("gain_rooms", "gain_schools"):
            for column in ("p_value", "fall_back_p"):
                p_values = tables[table][column].dropna()
                print(f"  {name} {table}.{column}: {(p_values < 0.01).mean():.2%} of {len(p_values)} under 0.01")


def with_seconds(responses):
    seconds = pd.read_csv(
        SHARED / "real" / "credential_form1" / "seconds.csv.gz", index_col=0, dtype={"examinee_id": str}
    )
    return responses.assign(seconds=list(seconds.loc[responses.student_id].to_numpy("float32")))


def credential(seed, schools):
    responses, keys = real_data.credential(SHARED)
    settings = Settings(detectors="person_fit,timing", person_fit={"keep": "all"}, timing={"keep": "all"})
    tables = analyse(with_seconds(responses), keys, settings)
    rows = responses.merge(tables["person_fit"], on="student_id").merge(tables["timing"], on="student_id")
    suspect = ["-lz_star", "-ht", "u3", "guttman_errors", "normed_guttman_errors", "abs(change_z)"]
    for name in [*suspect, "speed", "misfit", "divergence", "rapid_answers"]:
        values = rows.eval(name)
        flagged, others = values[rows.flagged], values[~rows.flagged]
        area = mannwhitneyu(flagged, others).statistic / len(flagged) / len(others)
        print(f"  {name}: area {area:.2f} for {len(flagged)} of {len(rows)}")


def speed(seed, schools):
    state = simulate_state(State(seed=seed, schools=schools, subjects=("math", "reading"), **EVERY_INPUT))
    sheet = sheets_of(state.responses, state.items)[2023, 4, "math"]
    shared = fit_models(sheet, Settings(detectors="tampering"))
    for detector in (
        each for each in DETECTORS if each.name in ("changes", "gains", "person_fit", "preknowledge", "timing")
    ):
        costs = []
        for _ in range(3):
            work = Work(sheet.take(slice(None)), Settings(), dict(shared))
            abilities(work)  # the tampering score has paid for these
            start = time.process_time()
            for model in detector.models:
                work[model]
            detector.judge(Evidence(detector.score(work), {}, work.settings))
            costs.append(time.process_time() - start)
        print(f"  {detector.name}: {1e6 * min(costs) / len(sheet):.1f} microseconds for each of {len(sheet)} students")


STUDIES = {
    each.__name__: each
    for each in (
        changes,
        honest,
        honest_schools,
        shuffled,
        groups,
        preknowledge,
        arbitrary_items,
        gains,
        credential,
        speed,
    )
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=list(STUDIES), metavar="STUDY", help=", ".join(STUDIES))
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--schools", type=int, default=500)
    arguments = parser.parse_args()
    for study in arguments.studies:
        print(f"{study} (seed {arguments.seed})")
        STUDIES[study](arguments.seed, arguments.schools)
