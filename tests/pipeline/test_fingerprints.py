from scoreaudit.detectors.pooled.finding_changes import KEY, compare
from scoreaudit.pipeline import fingerprints
from scoreaudit.pipeline.fingerprints import Backlog, by_test, wanted_rows
from scoreaudit.settings import Settings, load_settings
from scoreaudit.warehouse.schema import TestId

LOADED = {
    TestId(year, grade, subject): {"n_students": 1000, "fingerprint": "first"}
    for year in range(2020, 2025)
    for grade in range(3, 9)
    for subject in ("math", "reading")
}
MIDDLE = TestId(2022, 5, "math")
COHORT = [TestId(2022 + step, 5 + step, subject) for step in (-1, 0, 1) for subject in ("math", "reading")]
STORED = wanted_rows(LOADED, Settings())


def backlog(loaded=LOADED, overrides=(), stored=STORED):
    return Backlog(wanted_rows(loaded, load_settings(None, overrides)), stored)


def test_a_change_reaches_the_same_children_s_adjacent_tests_only():
    assert backlog().scope() == []
    changed = backlog(LOADED | {MIDDLE: {"n_students": 1000, "fingerprint": "second"}})
    assert changed.scope() == COHORT
    assert backlog({test: row for test, row in LOADED.items() if test != MIDDLE}).scope() == COHORT


def test_settings_and_code_redo_what_depends_on_them(monkeypatch):
    assert backlog(overrides=["paper.min_students=12"]).scope() is None
    assert backlog(overrides=["research.replicates=500", "input.max_unusable=0.5"]).scope() == []
    monkeypatch.setattr(fingerprints, "code_fingerprint", lambda: "other")
    assert backlog().scope() is None


def test_tests_of_a_killed_run_stay_stale_when_the_files_go_back():
    extra = TestId(2030, 3, "art")
    changed = {"n_students": 1000, "fingerprint": "second"}
    after_kill = backlog(stored=by_test(backlog(LOADED | {MIDDLE: changed, extra: changed}).under_way()))
    assert after_kill.scope() == [*COHORT, extra]


def test_only_a_test_far_below_its_earlier_years_is_provisional():
    sizes = {TestId(2024, 3, "math"): 600, TestId(2024, 4, "math"): 900, TestId(2020, 5, "math"): 100}
    wanted = backlog(LOADED | {test: {"n_students": size, "fingerprint": ""} for test, size in sizes.items()}).wanted
    assert [test for test, row in wanted.items() if row["provisional"]] == [TestId(2024, 3, "math")]


def test_flags_are_new_changed_or_withdrawn():
    def flag(room, q_value=0.01, pattern="block", change="new", run_number=1):
        return dict.fromkeys([*KEY, "district_id"]) | {"classroom_id": room} | locals()

    history = [*map(flag, ["same", "moved", "other", "gone", "back"]), flag("back", change="withdrawn", run_number=2)]
    now = [flag("same", 0.012), flag("moved", 0.04), flag("other", pattern="run"), flag("back"), flag("first")]
    changes = {row["classroom_id"]: row["change"] for row in compare(history, now)}
    assert changes == {"moved": "changed", "other": "changed", "gone": "withdrawn", "back": "new", "first": "new"}
