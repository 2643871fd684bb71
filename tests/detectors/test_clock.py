import numpy as np
import pandas as pd
import pytest
from tests.clock_times import DAY, FIRST_PART, HOUR, MINUTE, MONDAY, PART, SECOND_PART, SIZE, clock_tables, honest, room

from scoreaudit.warehouse.tables.clock import CLOCK_FACTS


def facts_of(timed, **layout):
    return clock_tables(timed.sheet(**layout))["clock_facts"]


def listed(facts):
    return set(zip(facts.classroom_id.astype(int), facts.kind, strict=True))


def hold(timed, number, part, start):
    """Move a whole room's part, absent students included."""
    times = timed.times[room(number), part]
    times += start + np.arange(SIZE)[:, None] - times.min(axis=1, keepdims=True)


def planted():
    timed, rng = honest(), np.random.default_rng(1)
    for number in range(7):
        hold(timed, number * 3, FIRST_PART, MONDAY + 9 * HOUR)
        hold(timed, number * 3, SECOND_PART, MONDAY + DAY + 9 * HOUR)
    hold(timed, 0, SECOND_PART, MONDAY + DAY + 21 * HOUR)
    hold(timed, 3, SECOND_PART, MONDAY + 5 * DAY + 9 * HOUR)
    timed.first_points[120:123, 12:16] = timed.points[120:123, 12:16]
    timed.times[120:123, 12:16] = MONDAY + 11 * HOUR + np.arange(12).reshape(3, 4) * MINUTE
    timed.put_right(slice(180, 182), slice(2, 12, 3), MONDAY + 3 * DAY + 10 * HOUR + np.arange(8).reshape(2, 4) * 30)
    timed.times[room(12), FIRST_PART] = (
        MONDAY + 9 * HOUR + rng.gamma(5, 15, PART).cumsum() + rng.normal(0, 8, (SIZE, PART))
    )
    timed.put_right(slice(300, 308), slice(1, 7, 2), MONDAY + 9 * HOUR + 9 * MINUTE + rng.uniform(0, 180, (8, 3)))
    return timed


PLANTED = {
    *((0, "outside_hours"), (3, "unusual_day"), (6, "after_session"), (9, "after_session"), (9, "reopened")),
    *((12, "in_step"), (15, "bunched_changes")),
}


@pytest.mark.parametrize("layout", [{}, {"sessions": False}, {"bank": False}])
def test_each_kind_is_listed_where_it_was_planted(layout):
    timed = planted()
    facts = facts_of(timed, **layout)
    assert listed(facts) == PLANTED
    row = facts[facts.kind == "reopened"].iloc[0]
    assert (row.n_students, row.n_answers, list(row.students)) == (2, 8, ["180", "181"])
    assert (row.started_at, row.ended_at) == ("2026-04-23 10:00:00", "2026-04-23 10:03:30")
    if not layout:
        assert (row.session_id, row.proctor_id, row.points_gained) == ("9-1", "9", 8)
        assert row.detail.endswith("The changes gained 8 points. This is so in 1 of the test's 180 sessions.")


def test_neither_bundles_nor_a_clock_in_utc_change_what_is_listed():
    timed = planted()
    sheet = timed.sheet()
    whole, halves = (CLOCK_FACTS.conform(clock_tables(sheet, cut)["clock_facts"]) for cut in (None, 600))
    assert whole.equals(halves)
    timed.times += 13 * HOUR
    assert listed(facts_of(timed)) == PLANTED


def test_an_evening_programme_time_zones_and_second_days_are_ordinary():
    timed = honest(hours=(18, 21), pace_sd=0)
    timed.times[: 3 * SIZE] -= HOUR
    timed.times[3 * SIZE : 6 * SIZE] += HOUR
    hold(timed, 10, FIRST_PART, MONDAY + 19 * HOUR)
    hold(timed, 10, SECOND_PART, MONDAY + 2 * DAY + 19 * HOUR)
    timed.times[room(10)] += DAY * (timed.times[room(10)] > MONDAY + 2 * DAY + 19 * HOUR + 5 * MINUTE)
    assert listed(facts_of(timed)) == listed(facts_of(timed, sessions=False)) == set()


def test_a_return_that_the_whole_state_allows_is_not_listed():
    timed = honest()
    timed.put_right(slice(0, None, SIZE), 2, timed.times[::SIZE, FIRST_PART].max(axis=1) + 90 * MINUTE)
    hold(timed, 5, FIRST_PART, MONDAY + 9 * HOUR)
    timed.put_right(slice(100, 106), slice(1, 9, 2), MONDAY + 12 * HOUR + np.arange(24).reshape(6, 4) * 30)
    assert listed(facts_of(timed)) == {(5, "after_session"), (5, "reopened")}


def test_stamps_that_tell_no_time_are_faults_and_never_facts():
    timed = honest()
    night = MONDAY + 5 * DAY + 2 * HOUR
    timed.times[room(0)] = night
    timed.times[room(3)] = night + np.arange(SIZE * 2 * PART).reshape(SIZE, -1) / 4
    timed.times[room(6)] //= DAY
    timed.times[room(6)] *= DAY
    timed.times[room(9)] -= MONDAY
    timed.times[room(12)] = np.nan
    timed.times[room(15)] = np.ceil(timed.times[room(15)] / (5 * MINUTE)) * 5 * MINUTE
    timed.times[18 * SIZE : 21 * SIZE] += 8 * HOUR
    tables = clock_tables(timed.sheet())
    assert listed(tables["clock_facts"]) == set()
    assert tables["data_faults"][["kind", "school_id"]].to_numpy().tolist() == [["no_clock", ""], ["other_clock", "6"]]
    assert "100 students" in tables["data_faults"].detail[0]


@pytest.mark.parametrize(
    ("stamp", "reason"),
    [
        (lambda times: times * np.nan, "no time stamps"),
        (lambda times: times // DAY * DAY, "dates alone"),
        (lambda times: times.max(axis=1, keepdims=True) + 0 * times, "many answers at once"),
        (lambda times: np.where(np.arange(len(times))[:, None] < 9, times, np.nan), "needs 30 students"),
    ],
)
def test_coverage_says_why_there_is_no_clock(stamp, reason):
    timed = honest(n_rooms=6)
    timed.times = stamp(timed.times)
    tables = clock_tables(timed.sheet())
    assert "clock_facts" not in tables
    assert reason in tables["coverage"].set_index("detector").reason["clock"]


def test_a_bundle_without_stamps_is_scored():
    timed = honest(n_rooms=9)
    timed.times[:60] = np.nan
    assert "60 students" in clock_tables(timed.sheet(), cut=60)["data_faults"].detail[0]


def test_honest_sessions_rarely_list_a_statistic():
    facts = pd.concat(facts_of(honest(n_rooms=300, seed=2, pace_sd=0.1, time_called=share)) for share in (0, 0.3))
    assert len(facts) <= 3  # of 1,200 sessions
