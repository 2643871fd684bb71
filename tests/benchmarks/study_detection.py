"""Catch and false-alarm rates of the tampering and copying scores: the figures of docs/accuracy.md."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from tests import real_data
from tests.benchmarks import copying_trials
from tests.in_memory import linked, unlinked_sheets
from threadpoolctl import threadpool_limits

from scoreaudit.settings import load_settings
from scoreaudit.spark.frames import sql_columns
from scoreaudit.spark.session import get_spark
from scoreaudit.stages.ranks import ranked
from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.planting import SCENARIOS
from scoreaudit.studies.simulate.state import State
from scoreaudit.studies.validation.trials import Analysis
from scoreaudit.warehouse.schema import ROOM, TEST, TestId
from scoreaudit.warehouse.tables import all_tables
from scoreaudit.warehouse.tables.classrooms import ROOM_STATISTICS

SHARED = Path(__file__).resolve().parents[3] / "shared"
OF_FLAGS = load_settings(overrides=["detectors=tampering,copying"])
OF_ROOMS = load_settings(overrides=["detectors=paper,tampering"])
WIDE = {"schools": 250, "years": 5, "grades": (3, 4, 5, 6, 7)}


def is_full(test):
    return 2022 < test.year < 2026 and 3 < test.grade < 7


def in_memory(responses, keys, settings, tests=None):
    """The product's steps, without a Spark job for each of hundreds of tests."""
    sheets, tables = unlinked_sheets(responses, keys, settings), {}
    results = {test: Analysis(linked(test, sheets), settings).judge() for test in filter(tests, sheets)}
    for name in ("classroom_findings", "copying_pairs", ROOM_STATISTICS.name):
        parts = [own.get(name, pd.DataFrame()).assign(**test._asdict()) for test, own in results.items()]
        tables[name] = pa.concat_tables(map(all_tables()[name].conform, parts)).to_pandas()
    return tables


def with_truth(tables, state):
    statistics = ROOM_STATISTICS.conform(tables[ROOM_STATISTICS.name])
    statistics = get_spark(small=True).createDataFrame(statistics, sql_columns(ROOM_STATISTICS.arrow_schema))
    measures = ranked(statistics).select(*TEST, *ROOM, "paper_flag").toPandas()
    truth = state.truth_rooms[[*TEST, *ROOM, "scenario", "cheating"]]
    return tables["classroom_findings"].merge(truth).merge(measures, how="left")


def against_the_paper(rooms):
    """On the rooms that both judge, with our cut-off set to give the paper's rule's false-alarm rate."""
    rooms = rooms.dropna(subset=["paper_flag", "p_value"]).astype({"paper_flag": bool})
    honest = rooms[rooms.scenario == "honest"]
    rooms["ours"] = rooms.tamper_score > honest.tamper_score.quantile(1 - honest.paper_flag.mean())
    table = rooms.groupby("scenario").agg(rooms=("ours", "size"), paper=("paper_flag", "mean"), ours=("ours", "mean"))
    mean = table.loc[list(SCENARIOS)].mean()
    print(table.loc[[*SCENARIOS, "good_teacher", "honest"]].round(4).to_string())
    print(f"mean: paper {mean.paper:.1%}, ours {mean.ours:.1%}, {mean.ours / mean.paper:.2f} times")


def flags(rooms):
    flagged = rooms.status == "flagged"
    print(
        f"{rooms.cheating.mean():.1%} of {len(rooms):,} rooms cheat; "
        f"{flagged[rooms.cheating].mean():.1%} of them flagged; "
        f"{1 - rooms.cheating[flagged].mean():.1%} of flags false; "
        f"{flagged[rooms.scenario == 'good_teacher'].sum()} of {(rooms.scenario == 'good_teacher').sum()} good teachers"
    )


def false_alarms(tables):
    rooms = tables["classroom_findings"].dropna(subset="p_value")
    pairs, n_tests = tables["copying_pairs"].query("flagged == True"), rooms.groupby(TEST).ngroups
    most = pairs.groupby(TEST).size().to_numpy().max(initial=0) // 2
    print(
        f"{(rooms.status == 'flagged').sum()} of {len(rooms):,} rooms flagged; "
        f"{len(pairs) // 2} pairs in {n_tests} tests, "
        f"at most {most} in one; p < 0.01 for {(rooms.p_value < 0.01).mean():.2%}"
    )
    for trait in ("n_students", "achievement"):
        fifth = np.ceil(rooms.groupby(TEST)[trait].rank(method="first", pct=True) * 5)
        rates = (rooms.p_value < 0.01).groupby(fifth).mean()
        print(
            f"  by {trait}: {' '.join(f'{rate:.2%}' for rate in rates)}; "
            f"ratio {rates.max() / max(rates.min(), 1e-9):.2f}"
        )


def tampering(seed):
    for effects in (1, 2):
        state = simulate_state(
            State(
                seed=seed + effects, room_effects=effects, misconceptions=effects, **WIDE | {"schools": 550 // effects}
            )
        )
        rows, full = state.responses, [test for test in state.responses.groupby(TEST).groups if is_full(TestId(*test))]
        runs = {
            "with next year": [(rows, is_full)],
            "without next year": [
                (rows[rows.year <= year], lambda test, year=year: is_full(test) and test.year == year)
                for year in {test[0] for test in full}
            ],
            "one test alone": [(rows.groupby(TEST).get_group(test), None) for test in full],
        }
        for title, inputs in runs.items():
            print(f"\nRoom effects x {effects}, {title}")
            rooms = pd.concat(
                with_truth(in_memory(known, state.keys, OF_ROOMS, tests), state) for known, tests in inputs
            )
            flags(rooms)
            if effects == 1 and title != "one test alone":
                against_the_paper(rooms)


def honest_states(seed):
    for effects in (1, 2):
        print(f"\nHonest state, room effects x {effects}")
        state = simulate_state(
            State(seed=seed + 2 + effects, room_effects=effects, misconceptions=effects, **WIDE).honest()
        )
        false_alarms(in_memory(state.responses, state.keys, OF_FLAGS))


def real_strangers(seed):
    for name, shuffles in [("enem", 40), ("credential", 300)] if SHARED.is_dir() else []:
        print(f"\n{name}, shuffled into rooms {shuffles} times")
        responses, keys = getattr(real_data, name)(SHARED)
        responses = responses[~responses.flagged] if name == "credential" else responses
        # Each shuffle is a test of its own, in a year too far from the others to be linked to them.
        years = {3 * number: real_data.in_random_rooms(responses, seed + number) for number in range(shuffles)}
        shuffled = pd.concat(rows.assign(year=rows.year + later) for later, rows in years.items())
        false_alarms(in_memory(shuffled, pd.concat(keys.assign(year=keys.year + later) for later in years), OF_FLAGS))


def copying(seed, n_tests=24):
    trials = [copying_trials.trial(seed + 100 + number) for number in range(n_tests)]
    pairs = pd.concat(trials, ignore_index=True)
    print(f"\nCopying: {pairs.kind.value_counts().to_dict()} ordered pairs. Caught at one false alarm in 10,000:")
    print((rates := copying_trials.caught(pairs)).round(3).to_string())
    # Tests differ in their items, so the standard error comes from leaving out each test in turn.
    others = pd.concat(
        copying_trials.caught(pd.concat(trials[:n] + trials[n + 1 :], ignore_index=True)) for n in range(n_tests)
    )
    for name in copying_trials.SCORES:
        errors = (others[name] / others.s2_p).groupby("kind").std(ddof=0) * np.sqrt(n_tests - 1)
        flagged = pairs.groupby("kind")[f"flagged {name}"]
        for kind, ratio in (rates[name] / rates.s2_p).items():
            print(f"{kind}, {name}: {ratio:.2f} +- {errors[kind]:.2f} times S2; {flagged.mean()[kind]:.1%} flagged")
        print(f"  and {flagged.sum()['honest'] // 2} honest pairs")


if __name__ == "__main__":
    studies = {study.__name__: study for study in (tampering, honest_states, real_strangers, copying)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=7000)
    parser.add_argument("--only", choices=studies)
    arguments = parser.parse_args()
    threadpool_limits(1)
    for name, study in studies.items():
        if arguments.only in (None, name):
            study(arguments.seed)
