"""The tests of a finished warehouse that a command's options name."""

from typing import TYPE_CHECKING

from scoreaudit.errors import InputError

if TYPE_CHECKING:
    from scoreaudit.stages.scope import Scope
    from scoreaudit.warehouse.store import Warehouse


def scope_of(store: "Warehouse", year: int | None, grade: int | None, subject: str | None) -> "Scope":
    """An option that is left out matches every test."""
    from scoreaudit.stages.scope import Scope, sizes_on_file
    from scoreaudit.warehouse.runs import finished_run, settings_of

    run, wanted = finished_run(store), (year, grade, subject and subject.strip().lower())
    sizes = sizes_on_file(store)
    tests = [test for test in sizes if all(want in (None, has) for want, has in zip(wanted, test, strict=True))]
    if not tests:
        raise InputError(f"{store.root}: no test has that year, grade and subject. The table loaded_tests lists them.")
    return Scope(store, settings_of(run), run["run_id"], sizes, tests)
