"""The tests of a finished warehouse that a command's options name."""

from typing import TYPE_CHECKING

from scoreaudit.errors import InputError

if TYPE_CHECKING:
    from scoreaudit.pipeline.steps import Steps
    from scoreaudit.warehouse.store import Warehouse


def steps_of(store: "Warehouse", year: int | None, grade: int | None, subject: str | None) -> "Steps":
    """An option that is left out matches every test."""
    from scoreaudit.pipeline.steps import finished_steps, sizes_on_file

    wanted = year, grade, subject and subject.strip().lower()
    sizes = sizes_on_file(store)
    tests = [test for test in sizes if all(want in (None, has) for want, has in zip(wanted, test, strict=True))]
    if not tests:
        raise InputError(f"{store.root}: no test has that year, grade and subject. The table loaded_tests lists them.")
    return finished_steps(store, tests)
