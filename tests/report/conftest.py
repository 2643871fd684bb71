from types import SimpleNamespace

import pytest
from tests.report.in_memory_source import InMemorySource
from tests.report.reading import ODD_ROOM, ODD_SCHOOL

from scoreaudit.report.build import write_report
from scoreaudit.studies.simulate.frames import simulate_state
from scoreaudit.studies.simulate.state import State


@pytest.fixture(scope="session")
def source():
    """Every detector on two tests of two districts. Each id says whose it is, so a leak can be searched for."""
    options = {"first_answers": True, "seconds": True, "compromised_items": 6, "filled_ending_share": 0.1}
    state = simulate_state(
        State(seed=5, schools=24, subjects=("math",), cheating_share=0.15, copier_share=0.01, **options)
    )
    rows = state.responses
    side = rows.school_id.astype(int).mod(2).map({0: "east", 1: "west"})
    rows = rows.assign(
        student_id="pupil" + rows.student_id,
        district_id=side + "-district",
        school_id=(side + rows.school_id).replace({"east00002": ODD_SCHOOL, "east00004": "007"}),
        teacher_id=side + rows.teacher_id,
        classroom_id=rows.classroom_id.replace({"0401": ODD_ROOM, "0402": "=1+1"}),
    )
    return InMemorySource(rows, state.items, tests=lambda test: test.grade == 4 and test.year > 2022).with_summaries()


@pytest.fixture(scope="session")
def report(source, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    written = write_report(source, folder / "out", folder / "private", rooms=[ODD_SCHOOL])
    return SimpleNamespace(out=folder / "out", private=folder / "private", crosswalk=written.crosswalk)
