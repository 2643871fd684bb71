"""An operator's nights, mishaps included, against a plain record of what was meant."""

import os
import random

import pytest
from tests.deliveries import table
from tests.ingest.loading import write
from tests.ingest.nights import KEYS, deliver

import scoreaudit
from scoreaudit.errors import InputError

HEADER = "year,grade,subject,school_id,student_id,answers"
EVENTS = ["reuse a name", "cut short", "reset times", "move the inbox", "send scores", "correct", "drop a few"]


def lines_of(sheets):
    return [f"{year},3,math,{n % 3},{n},{answers}" for (year, n), answers in sheets.items()]


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 1])
def test_no_sequence_of_mishaps_loses_an_answer(spark, tmp_path, seed):
    rng, inbox, root = random.Random(seed), tmp_path / "inbox", tmp_path / "warehouse"
    keys = write(tmp_path / "keys.csv", KEYS, *(f"{year},3,math,ABCDABCD" for year in range(2022, 2040)))
    roster = write(tmp_path / "roster.csv", "student_id,classroom_id", *(f"{n},room{n % 2}" for n in range(60)))

    def new_sheets(students):
        return {student: "".join(rng.choices("ABCD", k=8)) for student in students}

    def night(settings=None):
        return scoreaudit.run(inbox, keys, root, settings, ingest_only=True)

    meant, scores, corrected = new_sheets((2022, n) for n in range(60)), {}, set()
    in_main = dict(meant)
    deliver(inbox / "responses.csv", HEADER, *lines_of(in_main))
    night(scoreaudit.Settings(input={"roster": {"files": str(roster)}}))  # no later night names the settings
    for number, event in enumerate(rng.sample(2 * EVENTS, 2 * len(EVENTS))):
        main = inbox / "responses.csv"
        if event in ("reuse a name", "cut short"):
            whole, next_year = main.read_bytes(), new_sheets((2023 + number, n) for n in range(60))
            deliver(main, HEADER, *lines_of(next_year)) if event == "reuse a name" else main.write_bytes(
                whole[: int(len(whole) * rng.uniform(0.3, 0.8))]
            )
            with pytest.raises(InputError, match=r"responses\.csv"):
                night()
            if event == "reuse a name":
                main.rename(inbox / f"year_{number}.csv")
                meant |= next_year
            else:
                main.write_bytes(whole)
        elif event == "reset times":
            for path in inbox.iterdir():
                os.utime(path, (moment := rng.randrange(2**31), moment))
        elif event == "move the inbox":
            inbox = inbox.rename(tmp_path / f"inbox_{number}")
        elif event == "send scores":
            sent = {student: rng.randrange(300, 500) for student in rng.sample(sorted(meant), 30)}
            deliver(inbox / f"scores_{number}.csv", HEADER.replace("answers", "scale_score"), *lines_of(sent))
            scores |= sent
        elif event == "correct":
            sent = new_sheets(rng.sample(sorted(meant), 5))
            deliver(inbox / f"fix_{number}.csv", HEADER, *lines_of(sent))
            meant, corrected = meant | sent, corrected | set(sent)
        else:
            dropped = rng.sample(sorted(in_main.keys() - corrected - scores.keys()), 2)
            meant = {student: answers for student, answers in meant.items() if student not in dropped}
            in_main = {student: meant[student] for student in in_main if student in meant}
            deliver(main, HEADER, *lines_of(in_main))
        if not main.exists():
            deliver(main, HEADER, *lines_of(in_main := {student: meant[student] for student in in_main}))
        night()
        rows = table(root, "responses")
        rows = rows.set_index([rows.year, rows.student_id.astype(int)])
        assert (len(rows), rows.answers.to_dict()) == (len(meant), meant), event
        assert rows.scale_score.dropna().to_dict() == scores, event
        assert set(rows.classroom_id) == {"room0", "room1"}, event
