import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtr
from tests.pooling import group_findings

from scoreaudit.settings import Settings


def honest_rooms(seed, schools):
    """Schools of 1 to 12 teachers, whose rooms share effects of the school, the teacher and the class."""
    rng = np.random.default_rng(seed)
    school = np.repeat(np.arange(schools), 1 + np.arange(schools) % 12)
    rooms = pd.DataFrame({"school": school, "teacher": np.arange(len(school))})
    rooms = rooms.merge(pd.DataFrame({"year": [2022, 2023, 2024]}), how="cross").rename_axis("class").reset_index()
    rooms = rooms.merge(pd.DataFrame({"subject": ["math", "reading"]}), how="cross")
    shared = sum(
        rng.normal(0, sd, len(rooms))[rooms[name]] for name, sd in [("school", 0.2), ("teacher", 0.2), ("class", 0.4)]
    )
    number = (rooms.teacher - rooms.groupby("school").teacher.transform("min")).astype(str)
    return rooms.assign(
        grade=4,
        school_id=rooms.school.astype(str),
        classroom_id=number,
        teacher_id=number,
        district_id=(rooms.school // 8).astype(str),
        n_students=rng.integers(5, 40, len(rooms)),
        achievement=rng.normal(0, 0.5, schools)[rooms.school],
        z=shared + rng.normal(0, np.sqrt(0.76), len(rooms)),
    )


def findings(rooms, **settings):
    status = np.select([rooms.z > 4, rooms.z.notna()], ["flagged", "clear"], "not_analysed")
    tables = group_findings(rooms.assign(p_value=ndtr(-rooms.z), status=status), Settings(groups=settings))
    return [table.conform(rows).to_pandas() for table, rows in tables.items()]


def test_false_alarms_are_rare_and_level_across_size():
    schools, districts, teachers = findings(honest_rooms(0, 2400))
    for groups in (schools, districts, teachers):
        assert (groups.status == "flagged").sum() <= 1
        assert (groups.p_value < 0.01).mean() < 0.013
    by_size = (schools.p_value < 0.1).groupby(pd.qcut(schools.n_rooms, 3), observed=True).mean()
    assert by_size.max() < min(2 * by_size.min(), 0.11)


def test_a_lean_with_achievement_is_not_held_against_a_school():
    rooms = honest_rooms(1, 300)
    assert "flagged" not in set(findings(rooms.assign(z=rooms.z + 0.6 * rooms.achievement**2))[0].status)


def test_a_light_touch_everywhere_is_flagged_and_one_blatant_room_is_not():
    rooms = honest_rooms(2, 300)
    rooms.loc[rooms.school == 11, "z"] += 1.5
    rooms.loc[(rooms.school == 23) & (rooms.year == 2024), "z"] += 2.5
    rooms.loc[rooms[rooms.school.between(100, 140)].drop_duplicates("school").index, "z"] = 30
    schools = findings(rooms)[0].set_index("school_id")
    assert set(schools.index[schools.status == "flagged"]) == {"11", "23"}
    assert schools.strongest_year["23"] == 2024
    assert "flagged on their own" in schools.reason["100"]


def test_a_teacher_is_flagged_for_two_tampered_rooms_and_not_for_one():
    rooms = honest_rooms(5, 100)
    rooms.loc[(rooms.subject == "math") & (rooms.teacher == 0) & (rooms.year > 2022), "z"] = 6
    rooms.loc[(rooms.subject == "math") & (rooms.teacher == 1) & (rooms.year > 2023), "z"] = 30
    teachers = findings(rooms)[2]
    assert teachers.loc[teachers.status == "flagged", ["school_id", "teacher_id"]].values.tolist() == [["0", "0"]]


def test_what_was_not_analysed_is_never_clear():
    rooms = honest_rooms(3, 60)
    rooms.loc[(rooms.school == 5) | ((rooms.school == 0) & (rooms.index > 0)), "z"] = np.nan
    schools, districts, _ = findings(rooms)
    reasons = schools[schools.status == "not_analysed"].set_index("school_id").reason
    assert reasons.str[:8].to_dict() == {"0": "only one", "5": "none of "}
    assert set(districts.status) == {"not_analysed"}
    assert districts.reason.str.contains("too few").all()
    assert set(findings(rooms.assign(z=np.nan))[0].status) == {"not_analysed"}
    assert [len(each) for each in findings(rooms.assign(teacher_id=None, district_id=None))] == [60, 0, 0]
    assert [len(each) for each in findings(rooms[:0])] == [0, 0, 0]


@pytest.mark.parametrize(("ids", "n_teachers"), [("within_school", 156), ("statewide", 12)])
def test_teachers_ids_and_row_order(ids, n_teachers):
    rooms = honest_rooms(4, 24)
    teachers = findings(rooms, teacher_ids=ids)[2]
    assert len(teachers) == n_teachers
    assert teachers.equals(findings(rooms.sample(frac=1, random_state=0), teacher_ids=ids)[2])


def test_a_district_touched_throughout_is_flagged():
    rooms = honest_rooms(6, 400)
    districts = findings(rooms.assign(z=rooms.z + 1.5 * (rooms.district_id == "7")))[1]
    assert list(districts.district_id[districts.status == "flagged"]) == ["7"]
