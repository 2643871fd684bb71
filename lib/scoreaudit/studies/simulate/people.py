"""The schools, teachers and students of one block, year after year."""

import numpy as np
import pandas as pd
from scipy.special import expit

from scoreaudit.studies.simulate.state import SCHOOLS_PER_BLOCK, State

RACES = np.array(["white", "black", "hispanic", "asian", "other"], object)
RETAINED, MOVED, LEFT_STATE, TEACHER_TURNOVER = 0.015, 0.07, 0.04, 0.15
DRIFT_SD, DRIFT_KEPT, TEACHING_KEPT = 0.33, 0.75, 0.5


class People:
    """`rooms` and `students` describe the current year; `next_year` moves them on.

    A student's ability in a subject is the sum of a lasting part, a part that drifts, and teaching, which fades.
    """

    def __init__(self, state: State, block: int) -> None:
        self.state, self.block, self.year = state, block, state.first_year
        self.rng = state.rng("people", block)
        self.needs_rng = state.rng("needs", block)
        self.students_made = self.teachers_made = 0
        self.schools = self._make_schools()
        self.rooms = self._make_rooms()
        self.teacher_skill = np.zeros((len(self.rooms), len(state.subjects)))
        self._hire(np.ones(len(self.rooms), bool))
        self.students = self._enrol(state.grades, 1.0)
        self._seat_and_teach()

    def columns(self, part: str) -> list[str]:
        return [f"{part}_{subject}" for subject in self.state.subjects]

    def ability(self, subject: str) -> np.ndarray:
        return self.students[[f"{part}_{subject}" for part in ("lasting", "drift", "teaching")]].to_numpy().sum(axis=1)

    def next_year(self) -> None:
        rng, students, grades = self.rng, self.students, self.state.grades
        self.year += 1
        n = len(students)
        students["grade"] += rng.random(n) >= 2 * RETAINED * expit(-2 * students.general)
        seats = self.rooms.groupby("school").seats.sum().to_numpy()
        elsewhere = rng.choice(len(seats), n, p=seats / seats.sum())
        students["school"] = np.where(rng.random(n) < MOVED, elsewhere, students.school)
        students[self.columns("last_score")] = students[self.columns("score")].to_numpy()
        students[self.columns("score")] = np.nan
        drift = self.columns("drift")
        students[drift] = DRIFT_KEPT * students[drift] + np.sqrt(1 - DRIFT_KEPT**2) * self._by_subject(n, DRIFT_SD)
        students[self.columns("teaching")] *= TEACHING_KEPT
        stay = (rng.random(n) >= LEFT_STATE) & (students.grade <= grades[-1])
        groups = [students[stay], self._enrol(grades[:1], 1.0), self._enrol(grades[1:], LEFT_STATE)]
        self.students = pd.concat([group for group in groups if len(group)] or groups[:1], ignore_index=True)
        self._hire(rng.random(len(self.rooms)) < TEACHER_TURNOVER)
        self._seat_and_teach()

    def _by_subject(self, n: int, sd: float) -> np.ndarray:
        """Effects of which half of the variance is common to all subjects. Returns (n, subjects)."""
        return sd * np.sqrt(0.5) * (self.rng.normal(size=(n, 1)) + self.rng.normal(size=(n, len(self.state.subjects))))

    def _make_schools(self) -> pd.DataFrame:
        rng, first = self.rng, self.block * SCHOOLS_PER_BLOCK
        n = min(SCHOOLS_PER_BLOCK, self.state.schools - first)
        district = np.sort(rng.choice(5, n, p=[0.45, 0.25, 0.15, 0.1, 0.05]))
        poverty = 0.6 * rng.normal(size=5)[district] + 0.8 * rng.normal(size=n)
        return pd.DataFrame(
            {
                "school_id": [f"{first + school + 1:05d}" for school in range(n)],
                "district_id": [f"{5 * self.block + number + 1:04d}" for number in district],
                "poverty": poverty,
                "level": -0.2 * poverty + rng.normal(0, 0.22, n),
                "tracking": np.where(rng.random(n) < 0.25, rng.uniform(0.5, 1.5, n), 0.1),
                "n_rooms": 1 + rng.poisson(self.state.rooms_per_grade - 1, n),
                "room_size": self.state.room_size * rng.lognormal(0, 0.12, n),
            }
        )

    def _make_rooms(self) -> pd.DataFrame:
        """One row per classroom and grade. A mixed-grade classroom has two rows, and `first_row` names the first."""
        rooms: list[tuple[int, int, str, float, int]] = []
        for school, (n_rooms, size) in enumerate(zip(self.schools.n_rooms, self.schools.room_size, strict=True)):
            for grade in self.state.grades:
                sizes = [size] * n_rooms + [size / 3] * (self.rng.random() < 0.1)
                for number, seats in enumerate(sizes, 1):
                    rooms.append((school, grade, f"{grade:02d}{number:02d}", seats, len(rooms)))
                if grade + 1 in self.state.grades and self.rng.random() < 0.08:
                    rooms += [(school, grade + up, f"{grade:02d}99", size / 2, len(rooms)) for up in (0, 1)]
        return pd.DataFrame(rooms, columns=["school", "grade", "classroom_id", "seats", "first_row"]).assign(teacher=0)

    def _hire(self, vacant: np.ndarray) -> None:
        n, first_row = len(self.rooms), self.rooms.first_row.to_numpy()
        vacant = vacant[first_row]
        self.rooms["teacher"] = np.where(vacant, self.teachers_made + first_row, self.rooms.teacher)
        self.rooms["new_teacher"] = vacant
        self.teachers_made += n
        self.teacher_skill[vacant] = self._by_subject(n, 0.8 * self.state.teacher_sd)[first_row][vacant]

    def _enrol(self, grades: tuple[int, ...], share_of_seats: float) -> pd.DataFrame:
        rng, rooms = self.rng, self.rooms[self.rooms.grade.isin(grades)]
        counts = np.maximum(rng.poisson(share_of_seats * rooms.seats), int(share_of_seats))
        school, n = np.repeat(rooms.school.to_numpy(), counts), int(counts.sum())
        poverty = self.schools.poverty.to_numpy()[school]
        free_lunch = rng.random(n) < expit(1.3 * poverty)
        leaning = np.array([0.6, -0.6, -0.2, -1.8, -2.0]) + poverty[:, None] * np.array([-0.8, 0.8, 0.5, -0.3, 0.0])
        race = (leaning + rng.gumbel(size=leaning.shape)).argmax(axis=1)
        general = self.schools.level.to_numpy()[school] - 0.35 * (free_lunch - 0.5) + rng.normal(0, 0.78, n)
        numbers = self.students_made + np.arange(n)
        self.students_made += n
        students = pd.DataFrame(
            {
                "student_id": np.array([f"{self.block:04d}{number:07d}" for number in numbers], object),
                "school": school,
                "grade": np.repeat(rooms.grade.to_numpy(), counts),
                "sex": np.array(["F", "M"], object)[rng.integers(2, size=n)],
                "race": RACES[race],
                "free_lunch": free_lunch.astype(np.int32),
                "general": general,
            }
        )
        students[self.columns("lasting")] = general[:, None] + rng.normal(0, 0.3, (n, len(self.state.subjects)))
        students[self.columns("drift")] = self._by_subject(n, DRIFT_SD)
        students[self.columns("teaching")] = self._by_subject(n, 0.5 * self.state.teacher_sd)
        students[[*self.columns("score"), *self.columns("last_score")]] = np.nan
        return students.assign(**self._needs(general, poverty)) if self.state.unusual_share else students

    def _needs(self, general: np.ndarray, poverty: np.ndarray) -> dict[str, np.ndarray]:
        """About one student in ten has extra time, half of those hear the test, and one in ten is learning English."""
        support, language = self.needs_rng.random((2, len(general)))
        supported = expit(-2.5 - general)
        return {
            "extra_time": support < supported,
            "read_aloud": support < supported / 2,
            "second_language": language < expit(-2.4 + 0.6 * poverty - 0.3 * general),
        }

    def _seat_and_teach(self) -> None:
        """Line each school's grade up, by ability as far as the school tracks, and cut the line into rooms."""
        rng, students = self.rng, self.students
        rooms = self.rooms.assign(seats=self.rooms.seats * rng.lognormal(0, 0.1, len(self.rooms)))
        rooms = rooms.sort_values(["school", "grade", "classroom_id"], ascending=[True, True, False])
        seats = rooms.groupby(["school", "grade"]).seats
        room_ends = 16 * rooms.school + rooms.grade + seats.cumsum() / seats.transform("sum")
        tracking = self.schools.tracking.to_numpy()[students.school]
        line = (tracking * students.general + rng.normal(size=len(students))).groupby([students.school, students.grade])
        places = 16 * students.school + students.grade + (line.rank() - 0.5) / line.transform("size")
        students["room"] = rooms.index.to_numpy()[np.searchsorted(room_ends, places)]
        this_year = self.teacher_skill + self._by_subject(len(rooms), 0.6 * self.state.teacher_sd)
        students[self.columns("teaching")] += this_year[students.room]
        self.students = students.sort_values(["room", "student_id"], ignore_index=True)
