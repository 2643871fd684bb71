"""Coached sessions of online tests, against the rule that vendors publish: figures of docs/accuracy.md."""

import argparse

import numpy as np
import pandas as pd
from tests.benchmarks.study_beyond import share
from tests.benchmarks.vendors_rule import vendors_rule
from tests.in_memory import online_sheets
from threadpoolctl import threadpool_limits

from scoreaudit.detectors.pooled.groups import SESSION_FACTS, proctor_findings, proctor_sums
from scoreaudit.settings import Settings
from scoreaudit.sheets.met import SESSION
from scoreaudit.studies.simulate.online.frames import simulate_online
from scoreaudit.studies.simulate.online.state import OnlineState
from scoreaudit.studies.validation.trials import Analysis
from scoreaudit.warehouse.schema import ROOM, TEST
from scoreaudit.warehouse.tables.classrooms import CLASSROOM_FINDINGS
from scoreaudit.warehouse.tables.sessions import SESSION_FINDINGS

FALSE_ALARMS = 0.002
RULES = {"vendors_t": "the vendors' rule", "vendors_even": "with its signs evened", "vendors_z": "and as z-scores"}


def states(options, **settings):
    """Honest, but for the shares that are named."""
    for seed in range(options.seed, options.seed + options.states):
        yield OnlineState(seed=seed, schools=options.schools, history=options.history).honest(**settings)


def findings(state):
    """The simulated state, and its `session_findings` and `classroom_findings`."""
    simulated, settings, found = simulate_online(state), Settings(detectors="tampering,changes"), []
    for test, sheet in online_sheets(simulated, settings).items():
        tables = Analysis(sheet, settings).judge()
        wanted = SESSION_FINDINGS, CLASSROOM_FINDINGS
        found.append([table.conform(tables[table.name].assign(**test._asdict())).to_pandas() for table in wanted])
    return simulated, *(pd.concat(frames, ignore_index=True) for frames in zip(*found, strict=True))


def with_truth(rows, truth, keys):
    rows = truth.merge(rows, "left", keys, suffixes=("", "_found"))
    return rows.assign(flagged=(rows.status == "flagged").fillna(False).astype(bool))


def judged(options, **settings):
    """Sessions and classes of all the states, with the truth. One that was not analysed counts as not flagged."""
    sessions, rooms = [], []
    for state in states(options, **settings):
        simulated, own_sessions, own_rooms = findings(state)
        sessions.append(with_truth(own_sessions, simulated.truth_sessions, [*TEST, *SESSION]))
        if not state.strings:
            sessions[-1] = sessions[-1].merge(vendors_rule(simulated), "left", SESSION)
        rooms.append(with_truth(own_rooms, simulated.truth_rooms, [*TEST, *ROOM]))
        rooms[-1]["by_session"] = (
            rooms[-1].set_index(ROOM).index.isin(own_sessions.query("status == 'flagged'").set_index(ROOM).index)
        )
    return pd.concat(sessions, ignore_index=True), pd.concat(rooms, ignore_index=True)


def caught(sessions, score):
    """Of the regular sessions, at FALSE_ALARMS among those whose students were helped nowhere."""
    regular = sessions[sessions.kind == "regular"]
    values = regular[score].astype(float).fillna(-np.inf)
    untouched = values[~regular.cheating & (regular.points_elsewhere == 0)]
    return (values > np.quantile(untouched, 1 - FALSE_ALARMS, method="higher"))[regular.cheating]


def print_blame(sessions, rooms):
    flagged, honest = sessions[sessions.flagged], sessions[~sessions.cheating & (sessions.kind == "regular")]
    print(f"    flagged {share(sessions.flagged[sessions.cheating])}; false flags {share(~flagged.cheating)}")
    print(f"    honest other sessions of helped students: {share(honest.flagged[honest.points_elsewhere > 0])}")
    print(f"    honest classes of helped students: {share(rooms.flagged[~rooms.cheating & (rooms.points_gained > 0)])}")


def coached(options):
    print("\nCoached sessions (wanted: 3.5 times the vendors' catch, and twice with first answers; half flagged,")
    print("at most 8% of flags false, and at most 1% of honest other sessions)")
    for first_answers in (False, True):
        sessions, rooms = judged(options, coached_share=0.04, first_answers=first_answers)
        print(f"  {'with' if first_answers else 'without'} first answers, at {FALSE_ALARMS:.1%} false alarms:")
        ours = caught(sessions, "tamper_score")
        print(f"    the score: {share(ours)}")
        for rule, name in RULES.items():
            theirs = caught(sessions, rule)
            times = f"; the score catches {ours.sum() / theirs.sum():.1f} times that" if theirs.any() else ""
            print(f"    {name}: {share(theirs)}{times}")
        print_blame(sessions, rooms)


def honest(options):
    print("\nHonest adaptive states (wanted: at most 1 session in 5,000)")
    for first_answers in (False, True):
        sessions, rooms = judged(options, first_answers=first_answers)
        analysed = sessions[sessions.status != "not_analysed"]
        print(
            f"  {'with' if first_answers else 'without'} first answers: sessions flagged {share(analysed.flagged)}, "
            f"with p < 0.01 {share(analysed.p_value < 0.01)}; classes flagged {share(rooms.flagged)}"
        )


def item_types(options):
    print("\nThe same points on rubric and typed items, and on multiple choice (wanted: caught as often)")
    sessions, _ = judged(options, open_items_share=0.03, choice_items_share=0.03, first_answers=False)
    for scenario, rows in (
        sessions.assign(caught=caught(sessions, "tamper_score")).query("cheating").groupby("scenario")
    ):
        print(
            f"  {scenario}, {rows.points_gained.sum() / rows.n_students.sum():.2f} points a student: "
            f"{share(rows.caught.astype(bool))} at {FALSE_ALARMS:.1%} false alarms; flagged {share(rows.flagged)}"
        )


def second_day(options):
    print("\nA fixed form on which only day 2's proctors cheat")
    for strings in (False, True):
        print("  as strings:" if strings else "  as a row per item:")
        form = {"adaptive": False, "strings": strings, "first_answers": False, "times": False}
        print_blame(*judged(options, **form, coached_share=0.08, cheating_part=2))


def classes(options):
    print("\nClasses that are helped in both sessions")
    _, rooms = judged(options, class_share=0.04, first_answers=False)
    print(f"  flagged {share(rooms.flagged[rooms.cheating])}; false flags {share(~rooms.cheating[rooms.flagged])}")
    print(f"  the class or one of its sessions: {share((rooms.flagged | rooms.by_session)[rooms.cheating])}")


def proctors(options):
    print("\nProctors and scribes who help in all their sessions of two subjects")
    found = []
    planted = {"proctor_share": 0.02, "scribe_share": 0.15, "first_answers": False, "subjects": "math,reading"}
    for state in states(options, **planted):
        simulated, sessions, _ = findings(state)
        truth = simulated.truth_proctors.groupby("proctor_id", as_index=False)[["scribe", "cheating"]].any()
        (rows,) = proctor_findings(proctor_sums(sessions[SESSION_FACTS]), Settings()).values()
        found.append(with_truth(rows, truth, ["proctor_id"]))
    for (scribe, cheating), rows in pd.concat(found).groupby(["scribe", "cheating"]):
        print(f"  {'cheating' if cheating else 'honest'} {'scribes' if scribe else 'others'}: {share(rows.flagged)}")


if __name__ == "__main__":
    studies = {study.__name__: study for study in (coached, honest, item_types, second_day, classes, proctors)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=16_000)
    parser.add_argument("--only", choices=studies)
    parser.add_argument("--schools", type=int, default=300, help="in a state; each has about 6 regular sessions")
    parser.add_argument("--states", type=int, default=3, help="for each figure")
    parser.add_argument("--no-history", dest="history", action="store_false", help="withhold last year's scores")
    arguments = parser.parse_args()
    threadpool_limits(1)
    for name in [arguments.only] if arguments.only else studies:
        studies[name](arguments)
