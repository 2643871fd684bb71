"""The tampering score on leaks, unusual honest rooms and cheating of drawn sizes: figures of docs/accuracy.md."""

import argparse
from itertools import product

import numpy as np
import pandas as pd
from tests.analysing import analyse
from tests.in_memory import linked, unlinked_sheets
from threadpoolctl import threadpool_limits

from scoreaudit.settings import Settings
from scoreaudit.stats.paper.prevalence import mixture_estimate, mixture_terms
from scoreaudit.studies.simulate.booklets import SCALE_POINTS_PER_GRADE
from scoreaudit.studies.simulate.cheats import CHEATS
from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.kinds import ALL_CHEATS, ALL_UNUSUAL, EARLY_TOPIC, SHARED_LEAK
from scoreaudit.studies.simulate.planting import SCENARIOS
from scoreaudit.studies.simulate.state import State
from scoreaudit.studies.simulate.unusual import UNUSUAL
from scoreaudit.studies.validation.trials import Analysis
from scoreaudit.warehouse.schema import ROOM, TEST
from scoreaudit.warehouse.tables.classrooms import CLASSROOM_FINDINGS, TAMPERING_STUDENTS

YEAR, GRADES, SUBJECTS = 2023, (4, 5, 6), ("math", "reading")  # the six tests judged, with a year on either side
CUTS = {f"{subject}:{grade}": 150 + SCALE_POINTS_PER_GRADE * grade for subject in SUBJECTS for grade in GRADES}
SETTINGS = Settings(detectors="tampering,changes", gains={"cut_scores": CUTS})
WANTED = (CLASSROOM_FINDINGS, TAMPERING_STUDENTS)
KNOWN = {"last and next year": (-1, 0, 1), "last year only": (-1, 0), "alone": (0,)}


def simulated(options, number, **settings):
    defaults = {"schools": options.schools, "grades": (3, *GRADES, 7), "cheating_share": 0.04}
    return simulate_state(State(seed=options.seed + number, **defaults | settings))


def judged(options, state, known="last and next year", topics=True, first_answers=True):
    """`classroom_findings` with the truth, less the rooms that are not analysed; and `tampering_students`."""
    rows = state.responses
    rows = rows[(rows.grade - rows.year + YEAR).isin(GRADES) & (rows.year - YEAR).isin(KNOWN[known])]
    rows = rows if first_answers else rows.drop(columns="first_answers", errors="ignore")
    keys = state.items if topics else state.items.drop(columns="topic")
    deliveries = [part for _, part in rows.groupby("subject")] if known == "alone" else [rows]
    results = [result for part in deliveries for result in (on_spark if options.spark else in_memory)(part, keys)]
    rooms, students = (pd.concat(frames, ignore_index=True) for frames in zip(*results, strict=True))
    truth = state.truth_rooms[[*TEST, *ROOM, "scenario", "cheating", "points_gained"]]
    rooms = rooms[rooms.status != "not_analysed"].merge(truth, on=[*TEST, *ROOM], suffixes=("", "_true"))
    return rooms.assign(flagged=(rooms.status == "flagged").astype(bool)), students


def on_spark(rows, keys):
    tables = analyse(rows, keys, SETTINGS, lambda test: test.year == YEAR)
    yield [tables[table.name] for table in WANTED]


def in_memory(rows, keys):
    sheets = unlinked_sheets(rows, keys, SETTINGS)
    for test in (test for test in sheets if test.year == YEAR):
        tables = Analysis(linked(test, sheets), SETTINGS).judge()
        yield [table.conform(tables[table.name].assign(**test._asdict())).to_pandas() for table in WANTED]


def share(flags):
    return f"{flags.mean():.1%} ({flags.sum()} of {len(flags):,})" if len(flags) else "none to count"


def by_kind(runs, kinds):
    """Prints the percent flagged of each kind in each run, and returns those figures."""
    chosen = {title: rooms[rooms.scenario.isin(kinds)].groupby("scenario").flagged for title, rooms in runs.items()}
    table = pd.DataFrame({title: 100 * flags.mean() for title, flags in chosen.items()}).reindex(kinds)
    print(table.assign(rooms=next(iter(chosen.values())).size()).round(1).rename_axis(None).to_string())
    return table


def leaks(options):
    print("\nThe same items leaked to a share of rooms (wanted: 90% flagged, prevalence 0.7 to 1.3 times the truth)")
    for number, leaked in enumerate((0.01, 0.04, 0.08)):
        state = simulated(options, number, cheating_share=0, leak_share=leaked)
        for known in ("last and next year", "alone"):
            rooms, _ = judged(options, state, known)
            leak = rooms.scenario == SHARED_LEAK
            prevalence = float(mixture_estimate(mixture_terms(rooms.p_value.to_numpy(float)).sum(axis=0)))
            tests = " ".join(f"{rate:.0%}" for rate in rooms[leak].groupby(TEST).flagged.mean())
            print(
                f"  {leaked:.0%}, {known}: {share(rooms.flagged[leak])} flagged, by test {tests}; "
                f"prevalence {prevalence / leak.mean():.2f} times the truth; {rooms.flagged[~leak].sum()} false flags"
            )


def early_topic(options):
    print("\nDistricts that teach a topic early, among 4% cheats (wanted: at most 1% flagged)")
    state = simulated(options, 3, early_topic_share=0.1)
    for known, topics in product(("last and next year", "alone"), (True, False)):
        rooms, _ = judged(options, state, known, topics)
        flagged = share(rooms.flagged[rooms.scenario == EARLY_TOPIC])
        print(f"  {known}, {'with' if topics else 'without'} topics: {flagged} flagged")


def unusual(options):
    print("\nPercent flagged of unusual honest rooms, among 4% cheats (wanted: at most 1.5, and no kind over 5)")
    kinds, cheats = list(ALL_UNUSUAL if options.held_out else UNUSUAL), (*SCENARIOS, *new_cheats(options))
    # Each kind is 1% of a test's rooms.
    settings = {"scenarios": cheats, "unusual_kinds": kinds, "unusual_share": len(kinds) / 100}
    states = [simulated(options, 10 + number, **settings) for number in range(options.states)]
    cases = {"topics": {}, "no topics": {"topics": False}, "topics, alone": {"known": "alone"}}
    runs = {title: pd.concat(judged(options, state, **case)[0] for state in states) for title, case in cases.items()}
    table = by_kind(runs, kinds)
    for title, rooms in runs.items():
        print(
            f"  {title}: {share(rooms.flagged[rooms.scenario.isin(kinds)])} flagged, "
            f"worst kind {table[title].max():.1f}%; ordinary rooms {share(rooms.flagged[rooms.scenario == 'honest'])}"
        )


def new_cheats(options):
    return list(ALL_CHEATS if options.held_out else CHEATS)


def cheats(options):
    print("\nPercent flagged of cheating of drawn sizes, in 4% of rooms, with no first answers (wanted: a mean of 70)")
    kinds = new_cheats(options)
    states = [simulated(options, 40 + number, scenarios=kinds) for number in range(options.states)]
    runs = {known: pd.concat(judged(options, state, known)[0] for state in states) for known in KNOWN}
    table = by_kind(runs, kinds)
    for known, rooms in runs.items():
        print(f"  {known}: mean {table[known].mean():.1f}%; {share(~rooms.cheating[rooms.flagged])} of flags false")


def evidence(options):
    print("\nEvidence in flagged cheating rooms, in percent (wanted: 85 for precision, recall and points)")
    print("precision: marked sheets that were touched. recall: touched sheets that are marked.")
    print("points: rooms whose points_gained is 0.6 to 1.25 times the truth.")
    print("On marked sheets, named: positions named that were changed; found: changed positions that are named.")
    for forms in (1, 2):
        settings = {"forms": forms, "first_answers": True, "scenarios": (*SCENARIOS, *new_cheats(options))}
        state = simulated(options, 70 + forms, **settings)
        for first_answers in (True, False):
            rooms, students = judged(options, state, first_answers=first_answers)
            rooms = rooms[rooms.flagged & rooms.cheating]
            groups = {"all": rooms, "the eleven": rooms[rooms.scenario.isin(SCENARIOS)]}
            groups["drawn sizes"] = rooms[~rooms.scenario.isin(SCENARIOS)]
            groups |= dict(list(rooms.groupby("scenario"))) if options.by_kind else {}
            rows = {name: accuracy(part, students, state) for name, part in groups.items()}
            print(f"\n{forms} form(s), {'with' if first_answers else 'without'} first answers")
            print(pd.DataFrame.from_dict(rows, orient="index").round(1).to_string())


def accuracy(rooms, students, state):
    sheet, flagged = [*TEST, *ROOM, "student_id"], rooms[[*TEST, *ROOM]]
    marked = students[students.touched_chance > 0.5].merge(flagged)
    touched = state.truth_students.query("answers_changed > 0").merge(flagged)
    both = marked.merge(touched[[*sheet, "positions"]], "left", on=sheet, suffixes=("", "_true"))
    named = [set(() if positions is None else positions) for positions in both.positions]
    changed = [set(map(int, positions.split())) for positions in both.positions_true.fillna("")]
    n_hits, n_both = sum(len(a & b) for a, b in zip(named, changed, strict=True)), both.positions_true.notna().sum()
    parts = {
        "precision": (n_both, len(marked)),
        "recall": (n_both, len(touched)),
        "points": ((rooms.points_gained / rooms.points_gained_true).between(0.6, 1.25).sum(), len(rooms)),
        "named": (n_hits, sum(map(len, named))),
        "found": (n_hits, sum(map(len, changed))),
    }
    return {"rooms": len(rooms)} | {name: 100 * n / of if of else np.nan for name, (n, of) in parts.items()}


if __name__ == "__main__":
    studies = {study.__name__: study for study in (leaks, early_topic, unusual, cheats, evidence)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=8000)
    parser.add_argument("--only", choices=studies)
    parser.add_argument("--held-out", action="store_true", help="plant the held-out kinds too")
    parser.add_argument("--schools", type=int, default=150, help="in a state; each has about 3 rooms in a test")
    parser.add_argument("--states", type=int, default=2, help="of six tests each, for `unusual` and `cheats`")
    parser.add_argument("--by-kind", action="store_true", help="give the evidence for each kind of cheating")
    parser.add_argument("--spark", action="store_true", help="run the same steps on Spark, which is slower")
    arguments = parser.parse_args()
    threadpool_limits(1)
    for name in [arguments.only] if arguments.only else studies:
        studies[name](arguments)
