"""A simulated state as pandas frames, built from independent blocks of schools."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import pandas as pd

from scoreaudit.studies.simulate.booklets import item_rows, key_strings
from scoreaudit.studies.simulate.conduct import Conduct
from scoreaudit.studies.simulate.people import People
from scoreaudit.studies.simulate.sitting import Sitting
from scoreaudit.studies.simulate.state import State
from scoreaudit.warehouse.schema import TestId

Tables = dict[str, pd.DataFrame]


@dataclass(frozen=True)
class Simulated:
    """docs/simulator.md describes the columns."""

    responses: pd.DataFrame  # the default input layout
    items: pd.DataFrame  # the keys, one row per item, with topics
    keys: pd.DataFrame  # the keys, one string per test and form
    truth_rooms: pd.DataFrame
    truth_students: pd.DataFrame
    truth_copiers: pd.DataFrame
    policies: pd.DataFrame
    retests: pd.DataFrame | None = None


def stack(parts: Iterable[Tables]) -> Tables:
    frames = defaultdict(list)
    for part in parts:
        for name, frame in part.items():
            frames[name].append(frame)
    return {name: pd.concat(pieces, ignore_index=True) for name, pieces in frames.items()}


def _block_parts(state: State, block: int) -> Iterator[Tables]:
    people = People(state, block)
    conduct = Conduct(people)
    for year in state.all_years:
        if year > state.first_year:
            people.next_year()
        yield {"policies": conduct.policies()}
        scenarios = conduct.draw_year()
        for grade in state.grades:
            for subject, scenario_by_room in zip(state.subjects, scenarios.T, strict=True):
                sitting = Sitting(people, TestId(year, grade, subject), scenario_by_room)
                if len(sitting.students):
                    yield sitting.run()


def simulate_block(state: State, block: int) -> Tables:
    """All years of one block of schools. It depends on nothing but the state and the block's number."""
    return stack(_block_parts(state, block))


def simulate_state(state: State) -> Simulated:
    items = item_rows(state)
    tables = stack(simulate_block(state, block) for block in range(state.n_blocks))
    return Simulated(items=items, keys=key_strings(items), **tables)
