"""How often sessions list each fact of the clock. Run as `python -m tests.benchmarks.study_clock`."""

import time

import pandas as pd
from tests.clock_times import clock_tables, honest
from tests.in_memory import online_sheets

from scoreaudit.studies.simulate.online.frames import simulate_online
from scoreaudit.studies.simulate.online.state import OnlineState

PLANTED = {f"{name}_share": 0.015 for name in ("after_hours", "reopened", "in_step", "bunched")}


def simulated_state(state):
    simulated = simulate_online(state)
    (sheet,) = online_sheets(simulated).values()
    started = time.process_time()
    facts = clock_tables(sheet)["clock_facts"]
    print(f"{len(sheet):,} students, {time.process_time() - started:.1f} s of CPU to fit, score and judge")
    sessions = simulated.truth_sessions
    found = facts.astype({"school_id": object}).merge(sessions.drop(columns="kind"), on=["school_id", "session_id"])
    counts = pd.crosstab(found.scenario, found.kind).reindex(sessions.scenario.unique(), fill_value=0)
    print(counts.assign(sessions=sessions.scenario.value_counts()).to_string())


if __name__ == "__main__":
    simulated_state(OnlineState(seed=101, schools=300).honest())
    simulated_state(OnlineState(seed=102, schools=300, adaptive=False).honest(**PLANTED))
    for seed, (pace_sd, time_called) in enumerate([(0, 0), (0.25, 0.1), (0.25, 1)], 103):
        facts = clock_tables(honest(1_000, seed, pace_sd=pace_sd, time_called=time_called).sheet())["clock_facts"]
        print(f"2,000 honest sessions, {pace_sd=}, {time_called=}:", facts.kind.value_counts().to_dict())
