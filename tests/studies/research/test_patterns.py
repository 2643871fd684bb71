from itertools import product

import numpy as np
import pandas as pd
import pytest

from scoreaudit.studies.research.patterns import patterns, related_flags


def some_rooms(with_teachers):
    rng = np.random.default_rng(1)
    cells = product([2021, 2022, 2023], ["a", "b"], ["1", "2", "3"], ["math", "reading", "science"])
    rooms = pd.DataFrame(cells, columns=["year", "school_id", "classroom_id", "subject"]).assign(grade=4)
    # Teachers change rooms every year, and both schools use the same ids.
    rooms["teacher_id"] = ((rooms.classroom_id.astype(int) + rooms.year) % 3).astype(str) if with_teachers else None
    return rooms.assign(flagged=rng.choice([0, 1, np.nan], len(rooms), p=[0.5, 0.4, 0.1]))


@pytest.mark.parametrize("with_teachers", [False, True])
def test_variables_agree_with_a_loop(with_teachers):
    found = related_flags(some_rooms(with_teachers), "flagged")
    for row in found.itertuples():
        flags = found.flagged[found.school_id == row.school_id]
        now, last, past = found.year == row.year, found.year == row.year - 1, found.year < row.year
        room, subject = found.classroom_id == row.classroom_id, found.subject == row.subject
        who = found.teacher_id == row.teacher_id if with_teachers else room
        last_year = flags[last & who & subject].max()
        expected = {
            "one_other_subject": flags[now & room & ~subject].sum() == 1,
            "two_other_subjects": flags[now & room & ~subject].sum() == 2,
            "school_rate_this_subject": flags[now & ~room & subject].mean(),
            "school_rate_other_subjects": flags[now & ~room & ~subject].mean(),
            "last_year_this_subject": last_year,
            "last_year_other_subjects": flags[last & who].sum() - last_year,
            "ever_in_the_past": flags[past & who].max(),
            "school_rate_in_the_past": flags[past & ~room].mean(),
        }
        np.testing.assert_allclose([getattr(row, name) for name in expected], list(expected.values()))


def test_one_year_of_one_subject_says_which_terms_it_lacks():
    rows = patterns(some_rooms(False).query("year == 2021 and subject == 'math'"), ["flagged"])
    assert set(rows[rows.term.str.contains("last_year|past") & (rows.model < 5)].note) == {
        "left out: no room has a value"
    }
    assert (rows.estimate.notna() | rows.note.notna()).all()
