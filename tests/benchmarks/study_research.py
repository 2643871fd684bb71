"""The figures of docs/research.md and docs/simulator.md, from simulated states.

python -m tests.benchmarks.study_research [--seeds 101 102 103] [--schools 300]
"""

import argparse
from dataclasses import replace

import numpy as np
import pandas as pd
from tests.analysing import analyse, sheets_of, standard_items
from tests.pooling import prevalence

from scoreaudit.detectors.pooled.topics import topic_checks
from scoreaudit.settings import Settings
from scoreaudit.studies.research.formulas import parse_formula
from scoreaudit.studies.research.incentives import add_variables, incentives
from scoreaudit.studies.research.patterns import patterns
from scoreaudit.studies.research.retest_scores import planned_students, with_retests
from scoreaudit.studies.research.retests import KEYS, PERIODS, SHARES, plan_retest, retest_groups, retest_rooms
from scoreaudit.studies.research.rooms import room_variables
from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.state import State
from scoreaudit.warehouse.schema import ROOM, TEST

SETTINGS = Settings(detectors="paper,tampering")
INTERVAL = ["estimate", "ci_low", "ci_high"]


def run(simulated, settings=SETTINGS, tests=None):
    return with_truth(analyse(simulated.responses, simulated.items, settings, tests), simulated)


def with_truth(tables, simulated):
    """The result tables, and `rooms`: each finding with its measures and its truth."""
    rooms = tables["classroom_findings"].merge(tables["classroom_measures"].drop(columns="n_students"), how="left")
    tables["rooms"] = rooms.merge(simulated.truth_rooms[[*KEYS, "scenario", "cheating"]])
    return tables


def variables_of(simulated, tables):
    known = (tables[name] for name in ("classrooms", "classroom_findings", "classroom_measures"))
    return add_variables(room_variables(*known, standard_items(simulated.items)), simulated.policies, "policies")


def shuffled(simulated, seed):
    """The same students, dealt into the same rooms at random."""
    rng, rows = np.random.default_rng(seed), simulated.responses.copy()
    seats = [*ROOM, "district_id", "teacher_id"]
    for at in rows.groupby(TEST).indices.values():
        rows.loc[at, seats] = rows.loc[rng.permutation(at), seats].to_numpy()
    return replace(simulated, responses=rows)


def headline_prevalence(rooms):
    rows = prevalence(rooms, SETTINGS)
    rows = rows[rows.breakdown.isna() & (rows.answers_cutoff.fillna(0) == rows.score_cutoff.fillna(0))]
    rows = rows[(rows.method != "paper_linear") & (rows.answers_cutoff != 0.9)].fillna({"answers_cutoff": 0})
    any_subject = rooms.groupby(["year", "grade", *ROOM]).cheating.any().mean()
    rows["planted"] = np.where(rows.scope == "per_test", rooms.cheating.mean(), any_subject)
    return 100 * rows.set_index(["method", "scope", "answers_cutoff"])[["planted", *INTERVAL]]


def retest(simulated, tables, seed, budget=120, flag="ours"):
    """The plan, Table IV and the rooms' drops for the last year."""
    year = simulated.responses.year.max()
    rooms = tables["rooms"][(tables["rooms"].year == year) & tables["rooms"].gain.notna()]
    plan = plan_retest(rooms, budget, seed, flag)
    sheets = sheets_of(simulated.responses[simulated.responses.year >= year - 1], simulated.items)
    students = pd.concat(
        planned_students(sheet, plan)
        for test, sheet in sheets.items()
        if test in set(plan[TEST].itertuples(index=False))
    )
    students, _ = with_retests(students, simulated.retests[simulated.retests.year == year], "retests")
    return plan, retest_groups(plan, students, rooms), retest_rooms(plan, students)


def study(state):
    """Yields titles and frames."""
    simulated = simulate_state(state)
    tables = run(simulated)
    rooms = tables["rooms"]
    yield (
        "Paper's rule, % flagged",
        100 * rooms.astype({"paper_flag": float}).pivot_table("paper_flag", "scenario", "mode"),
    )
    yield "Prevalence %, cheating", headline_prevalence(rooms)
    rows = patterns(variables_of(simulated, tables), ["mixture", "flagged", "paper_flag"]).query("model == 5")
    yield f"Persistence, planted {state.persistence}", rows.set_index("outcome")[INTERVAL]
    checks = topic_checks(rooms[rooms.status == "flagged"], standard_items(simulated.items)).merge(
        rooms[[*KEYS, "cheating"]]
    )
    yield (
        "Flagged rooms whose items share a topic",
        checks.groupby(["subject", "cheating"]).shares_topic.agg(["mean", "size"]),
    )
    _, groups, drops = retest(simulated, tables, state.seed)
    table = groups[groups.subject.isna()].pivot(index="group_name", columns="period", values="gain")
    yield "Retest, in standard deviations", table.loc[list(SHARES), PERIODS]
    drops = drops.merge(rooms[[*KEYS, "cheating"]])
    yield "Retested rooms with q < 0.05", (drops.q_value < 0.05).groupby(drops.cheating).agg(["mean", "size"])

    only_full = run(shuffled(simulated, state.seed), Settings(detectors="paper"), lambda test: test.grade in (4, 5))
    yield "Prevalence %, shuffled", headline_prevalence(only_full["rooms"]).loc[["paper"], INTERVAL]
    yield "Prevalence %, honest", headline_prevalence(run(simulate_state(state.honest()))["rooms"])

    simulated = simulate_state(state.model_copy(update={"cheating_share": 0.035, "policy_effect": 0.04}))
    formula = parse_formula("probation | year^grade^subject + school_id")
    rooms = variables_of(simulated, run(simulated)).merge(simulated.truth_rooms[[*KEYS, "cheating"]])
    rows = incentives(rooms, ["cheating", "mixture", "flagged", "paper_flag"], [formula])
    yield "Probation, planted 0.04", rows.set_index("outcome")[INTERVAL]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, nargs="+", default=[101, 102, 103])
    parser.add_argument("--schools", type=int, default=300)
    arguments, results = parser.parse_args(), {}
    for seed in arguments.seeds:
        for title, frame in study(
            State(seed=seed, schools=arguments.schools, years=4, grades=(3, 4, 5, 6), retests=True)
        ):
            results.setdefault(title, {})[seed] = frame
    for title, frames in results.items():
        table = pd.concat(frames, axis=1)
        means = table.T.groupby(level=1, sort=False).mean().T
        print(f"\n{title}\n{pd.concat(frames | {'mean': means}, axis=1).round(3).to_string()}")


if __name__ == "__main__":
    main()
