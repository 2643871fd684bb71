"""One test in one block of schools: honest sheets, then what students and teachers do to them."""

import numpy as np
import pandas as pd

from scoreaudit.stats.answers import LETTERS, NOT_PRESENTED
from scoreaudit.stats.arrays import Bools, Floats, Ints, group_bounds
from scoreaudit.studies.simulate.booklets import make_booklet, make_exam
from scoreaudit.studies.simulate.conduct import GOOD_TEACHER, HONEST
from scoreaudit.studies.simulate.kinds import KINDS
from scoreaudit.studies.simulate.people import People
from scoreaudit.studies.simulate.planting import PLANTINGS, copied_places, copy_answers, teach_well
from scoreaudit.studies.simulate.room import READ_ALOUD, SECOND_LANGUAGE, Room
from scoreaudit.studies.simulate.sheets import honest_sheets, marks_before_changes, seconds_spent
from scoreaudit.studies.simulate.unusual import hear_the_test, read_in_second_language
from scoreaudit.warehouse.schema import ROOM, TEST, TestId

ABSENT = 0.025
GAIN_THAT_LASTS = 0.5
FEW_ERASURES = 0.09  # share of tampered rooms where the answers are given out during the test
RETEST_SLUMP = 0.05  # nothing is at stake for the students, in standard deviations

_CHARACTERS = np.frombuffer(f"{LETTERS}-*.".encode(), np.uint8)  # negative codes count from the end


def encode(options: Ints) -> np.ndarray:
    """The answer strings. Returns (students,)."""
    return np.ascontiguousarray(_CHARACTERS[options]).view(f"S{options.shape[1]}")[:, 0].astype(str).astype(object)


def _positions(cells: Bools) -> np.ndarray:
    return np.array([" ".join(map(str, np.flatnonzero(row) + 1)) for row in cells], object)


class Sitting:
    def __init__(self, people: People, test: TestId, scenario_by_room: np.ndarray) -> None:
        self.people, self.state, self.test = people, people.state, test
        self.booklet = make_booklet(self.state, test)
        present = self._rng("absence").random(len(people.students)) >= ABSENT
        present[0] = True  # so that even the smallest state has a row
        self.rows = np.flatnonzero((people.students.grade == test.grade) & present)
        self.students = people.students.iloc[self.rows]
        self.ability = people.ability(test.subject)[self.rows]
        self.room_rows, self.room = np.unique(self.students.room, return_inverse=True)
        self.bounds = group_bounds(self.room)
        self.scenario = scenario_by_room[self.room_rows]
        self.kinds = {room: KINDS[name] for room, name in enumerate(self.scenario) if name in KINDS}
        self.tampered = ~np.isin(self.scenario, [HONEST, GOOD_TEACHER])
        self.erased = self.tampered.copy()
        for room, kind in self.kinds.items():
            self.tampered[room], self.erased[room] = kind.cheating, kind.erased
        self.exam = make_exam(self.state, self.booklet)
        needs = self.students.reindex(columns=["read_aloud", "second_language"], fill_value=False)
        self.read_aloud, self.second_language = needs.to_numpy(bool, copy=True).T
        self.filled = self._rng("filled").random(len(self.room_rows)) < self.state.filled_ending_share

    def _rng(self, purpose: str) -> np.random.Generator:
        return self.state.rng(purpose, self.people.block, *self.test)

    def _members(self, room: int | np.integer) -> slice:
        return slice(self.bounds[room], self.bounds[room + 1])

    def _room(self, at: slice, rng: np.random.Generator) -> Room:
        """Views of these students' rows, so that what is planted lands in the sheets."""
        sheets, last_score = self.sheets, self.students[f"last_score_{self.test.subject}"].to_numpy()
        cells = (sheets.options, sheets.key, sheets.items, sheets.form)
        traits = (self.ability, last_score, self.read_aloud, self.second_language)
        by_student: list[np.ndarray] = [*cells, *traits]
        return Room(self.exam, rng, *(values[at] for values in by_student))

    def run(self) -> dict[str, pd.DataFrame]:
        """Sit the test. Returns this test's rows of each table."""
        self.sheets = honest_sheets(self.state, self.booklet, self.ability, self.room, self.filled, self._rng("sheets"))
        self.haste = np.ones(self.sheets.options.shape, np.float32)
        self._teach_well()
        self._be_unusual()
        knew_items = self._leak_items()
        copiers = self._copy()
        self._fill_endings()
        own_answers = self.sheets.options.copy()
        first_marks = (
            marks_before_changes(self.state, self.sheets, self._rng("changes")) if self.state.first_answers else None
        )
        self._tamper()
        changed = self.sheets.options != own_answers
        right = self.sheets.options == self.sheets.key
        gained = right.sum(axis=1) - (own_answers == self.sheets.key).sum(axis=1)

        rooms = self._room_ids()
        ids = rooms.iloc[self.room].reset_index(drop=True).assign(student_id=self.students.student_id.to_numpy())
        pupils = ids[[*TEST, *ROOM, "student_id"]]
        truth = pupils.assign(
            answers_changed=changed.sum(axis=1),
            points_gained=gained,
            preknowledge=knew_items,
            quick_guesses=self.sheets.guessed_quickly.sum(axis=1),
        )
        notable = ((truth.answers_changed > 0) | truth.preknowledge | (truth.quick_guesses > 0)).to_numpy()
        points = right.sum(axis=1)
        self.people.students.loc[self.rows, f"score_{self.test.subject}"] = (points - points.mean()) / (
            points.std() or 1
        )
        tables = {
            "responses": self._responses(ids, first_marks, own_answers),
            "truth_rooms": self._room_truth(rooms, changed, gained, copiers),
            "truth_students": truth[notable].assign(positions=_positions(changed[notable])),
            "truth_copiers": ids.loc[copiers[:, 0], [*TEST, *ROOM]].assign(
                copier_id=ids.student_id.to_numpy()[copiers[:, 0]],
                source_id=ids.student_id.to_numpy()[copiers[:, 1]],
                share_copied=copiers[:, 2] / self.state.items,
            ),
        }
        return tables | {"retests": pupils.assign(retest_score=self._retest())} if self.state.retests else tables

    def _teach_well(self) -> None:
        sheets, rng = self.sheets, self._rng("teaching")
        easiness, before = self.booklet.chance_right(np.zeros(1))[0], (sheets.options == sheets.key).sum(axis=1)
        for at in map(self._members, np.flatnonzero(self.scenario == GOOD_TEACHER)):
            sheets.options[at] = teach_well(
                sheets.options[at], sheets.key[at], rng, easiness=easiness[sheets.items[at]]
            )
        self._keep_learning(before, np.full(len(before), GAIN_THAT_LASTS))

    def _be_unusual(self) -> None:
        sheets, rng = self.sheets, self._rng("unusual")
        if self.state.unusual_share:
            everyone = self._room(slice(None), rng)
            hear_the_test(everyone, self.read_aloud[:, None])
            read_in_second_language(everyone, self.second_language[:, None])
        before, lasting = (sheets.options == sheets.key).sum(axis=1), np.zeros(len(self.room))
        for room, kind in self.kinds.items():
            if not kind.cheating:
                kind.plant(self._room(self._members(room), rng))
                lasting[self._members(room)] = kind.lasting
        sheets.guessed_quickly &= sheets.options >= 0
        self._keep_learning(before, lasting)

    def _keep_learning(self, points_before: Ints, lasting: Floats) -> None:
        """What will partly last until next year is all there at a retest."""
        sheets = self.sheets
        sheets.unreached &= sheets.options < 0
        learnt = ((sheets.options == sheets.key).sum(axis=1) - points_before) / self.booklet.points_per_sd
        self.ability = self.ability + learnt * (lasting > 0)
        self.people.students.loc[self.rows, f"lasting_{self.test.subject}"] += lasting * learnt

    def _leak_items(self) -> np.ndarray:
        sheets, rng = self.sheets, self._rng("leak")
        knew = (rng.random(len(self.room)) < self.state.preknowledge_share) & (self.state.compromised_items > 0)
        for student in np.flatnonzero(knew):
            seen = (sheets.options[student] != NOT_PRESENTED) & ~sheets.unreached[student]
            recalled = self.booklet.compromised[sheets.items[student]] & seen & (rng.random(self.state.items) < 0.9)
            sheets.options[student, recalled] = sheets.key[student, recalled]
            self.haste[student, recalled] = 0.4
        return knew

    def _copy(self) -> Ints:
        """Returns (copiers, 3): the copier, a classmate with the same form who does not copy, the answers copied."""
        sheets, rng, pairs = self.sheets, self._rng("copying"), []
        copies = rng.random(len(self.room)) < self.state.copier_share
        for copier in np.flatnonzero(copies):
            at = self._members(self.room[copier])
            sources = np.flatnonzero(~copies[at] & (sheets.form[at] == sheets.form[copier]))
            if len(sources):
                source, places = int(rng.choice(sources)), copied_places(self.state.items, rng)
                sheets.options[at] = copy_answers(sheets.options[at], copier - at.start, source, places)
                self.haste[copier, places] = 0.6
                pairs.append((copier, at.start + source, places.sum()))
        sheets.unreached &= sheets.options < 0
        return np.array(pairs, int).reshape(-1, 3)

    def _fill_endings(self) -> None:
        """Jacob & Levitt (2003), footnote 19."""
        letter = self._rng("letter").integers(self.state.options, size=len(self.filled), dtype=np.int8)
        cells = self.sheets.unreached & self.filled[self.room, None]
        self.sheets.options = np.where(cells, letter[self.room, None], self.sheets.options)

    def _tamper(self) -> None:
        sheets, rng, kinds_rng = self.sheets, self._rng("tampering"), self._rng("cheats")
        for room in np.flatnonzero(self.tampered).tolist():
            at = self._members(room)
            if room in self.kinds:
                before = sheets.options[at].copy()
                self.kinds[room].plant(self._room(at, kinds_rng))
                if (sheets.options[at] == before).all():  # nobody needed help
                    self.scenario[room], self.tampered[room] = HONEST, False
            else:
                sheets.options[at] = PLANTINGS[self.scenario[room]](sheets.options[at], sheets.key[at], rng)

    def _retest(self) -> Ints:
        rng, slow = self._rng("retest"), np.zeros_like(self.filled)
        the_day = rng.normal(-RETEST_SLUMP, 0.08, len(slow))[self.room]
        sheets = honest_sheets(self.state, self.booklet, self.ability + the_day, self.room, slow, rng)
        return self.booklet.scale_scores(sheets.options, sheets.key)

    def _room_ids(self) -> pd.DataFrame:
        rooms = self.people.rooms.iloc[self.room_rows]
        schools = self.people.schools.iloc[rooms.school]
        return pd.DataFrame(
            {
                **self.test._asdict(),
                "district_id": schools.district_id.to_numpy(),
                "school_id": schools.school_id.to_numpy(),
                "classroom_id": rooms.classroom_id.to_numpy(),
                "teacher_id": [f"{self.people.block:04d}{teacher:06d}" for teacher in rooms.teacher],
            }
        )

    def _responses(self, ids: pd.DataFrame, first_marks: Ints | None, own_answers: Ints) -> pd.DataFrame:
        sheets = self.sheets
        rows = ids.assign(
            **{name: self.students[name].to_numpy() for name in ("sex", "race", "free_lunch")},
            scale_score=self.booklet.scale_scores(sheets.options, sheets.key),
            answers=encode(sheets.options),
        )
        if self.state.forms > 1:
            rows["form"] = encode(sheets.form[:, None])
        if self.state.unusual_share:
            codes = np.array(["", "extra_time", READ_ALOUD, f"extra_time;{READ_ALOUD}"], object)
            rows["accommodations"] = codes[self.students.extra_time.to_numpy() + 2 * self.read_aloud]
            rows["language"] = np.where(self.second_language, SECOND_LANGUAGE, "en").astype(object)
        if first_marks is not None:
            rng = self._rng("erasures")
            visible = (np.where(rng.random(len(self.filled)) < FEW_ERASURES, 0.15, 0.95) * self.erased)[self.room, None]
            erased = (rng.random(own_answers.shape) < visible) & (own_answers >= 0)  # filling a blank leaves no trace
            untraced = (sheets.options != own_answers) & ~erased
            rows["first_answers"] = encode(np.where(untraced, sheets.options, first_marks))
        if self.state.seconds:
            rows["seconds"] = list(seconds_spent(self.booklet, sheets, self.ability, self.haste, self._rng("times")))
        return rows

    def _room_truth(self, rooms: pd.DataFrame, changed: np.ndarray, gained: Ints, copiers: Ints) -> pd.DataFrame:
        starts = self.bounds[:-1]
        places = np.logical_or.reduceat(changed, starts)
        return rooms.assign(
            n_students=np.diff(self.bounds),
            scenario=self.scenario,
            cheating=self.tampered,
            filled_ending=self.filled,
            students_touched=np.add.reduceat(changed.any(axis=1).astype(int), starts),
            points_gained=np.add.reduceat(gained, starts),
            positions=_positions(places),
            n_copiers=np.bincount(self.room[copiers[:, 0]], minlength=len(starts)),
        )
