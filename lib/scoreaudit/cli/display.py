"""A run's progress on standard error, and its closing summary on standard output."""

import json
import logging
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scoreaudit.cli import explain
from scoreaudit.errors import InputError

if TYPE_CHECKING:
    from scoreaudit.pipeline.summary import Summary

MOST_WARNINGS = 10


class _Progress(logging.Handler):
    """A spinner on a terminal; elsewhere plain lines, each with its time."""

    def __init__(self) -> None:
        from rich.console import Console

        super().__init__()
        self.console = Console(stderr=True, highlight=False)
        self.spinner = self.console.status("starting Spark") if sys.stderr.isatty() else None

    def emit(self, record: logging.LogRecord) -> None:
        under_way = getattr(record, "under_way", None)
        if self.spinner and under_way:
            self.spinner.update(under_way)
        elif self.spinner:
            self.console.print(record.getMessage(), markup=False)
        elif not (under_way or "").startswith("ingest"):  # bad input gets one message and nothing else
            print(time.strftime("%Y-%m-%d %H:%M:%S"), record.getMessage(), file=sys.stderr, flush=True)


@contextmanager
def progress() -> Iterator[None]:
    log, handler = logging.getLogger("scoreaudit"), _Progress()
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        with handler.spinner or nullcontext():
            yield
    finally:
        log.removeHandler(handler)


def show_run(work: Callable[[], "Summary"], json_to: str | None) -> None:
    """Do the work, and say how it went. A scheduler gets its JSON whether or not it went well."""
    if (
        json_to
        and json_to != "-"
        and "://" not in json_to
        and (Path(json_to).is_dir() or not Path(json_to).parent.is_dir())
    ):
        raise InputError(f"--json {json_to}: a file cannot be written there. Name a file in a folder that exists.")
    if json_to != "-":  # a run that is killed must not leave last night's word standing
        _write_json({"status": "running"}, json_to)
    try:
        with progress():
            summary = work()
    except Exception as error:
        status, message = explain(error)
        with suppress(Exception):  # the first error is the one to report
            _write_json({"status": "refused" if status == 2 else "failed", "error": message}, json_to)
        raise
    if json_to != "-":
        print("\n".join(summary_lines(summary)))
    _write_json(asdict(summary), json_to)


def _write_json(values: Mapping[str, Any], place: str | None) -> None:
    text = json.dumps(values, indent=2) + "\n"
    if place == "-":
        print(text, end="")
    elif place and "://" in place:
        from scoreaudit.spark.named_files import write_file
        from scoreaudit.spark.session import get_spark

        write_file(get_spark(), place, [text.encode()])
    elif place:
        Path(place).write_text(text, encoding="utf-8")


def summary_lines(summary: "Summary") -> Iterator[str]:
    found, set_aside = summary.findings, sum(summary.rows_set_aside.values())
    yield f"Run {summary.run_id} {'finished' if summary.status == 'finished' else 'is waiting for its next stage'}."
    yield f"Files    {_listed(summary.files) or 'none'}"
    yield f"Rows     {summary.rows_read:,} read = {summary.rows_used:,} used + {set_aside:,} set aside"
    yield from _reasons(summary.rows_set_aside)
    if summary.rows_dropped:
        yield f"Dropped  {summary.rows_dropped:,} rows that corrected files no longer have"
    yield from (f"Setting  {change}" for change in summary.settings_changed)
    if summary.status == "finished":
        yield f"Tests    {summary.tests_on_file:,} on file, {summary.tests_analysed:,} analysed in this run"
        for detector, reasons in found.tests_not_covered.items():
            yield from _reasons({f"without {detector}: {reason}": count for reason, count in reasons.items()})
        yield _statuses("Rooms", found.rooms_flagged, found.rooms_clear, sum(found.rooms_not_analysed.values()))
        yield from _reasons(found.rooms_not_analysed)
        if any(sessions := (found.sessions_flagged, found.sessions_clear, sum(found.sessions_not_analysed.values()))):
            yield _statuses("Sessions", *sessions)
            yield from _reasons(found.sessions_not_analysed)
        if found.proctors:
            yield _statuses("Proctors", *(found.proctors.get(name, 0) for name in ("flagged", "clear", "not_analysed")))
        if "paper" in found.tests_covered:
            yield f"Paper    {found.paper_flags:,} by Jacob & Levitt's rule, which some rooms meet in an honest state"
        yield (
            f"Pairs    {found.pairs_flagged:,} flagged" if "copying" in found.tests_covered else "Pairs    not analysed"
        )
        yield f"Faults   {_listed(found.data_faults) or 'none found'}"
        yield f"Changes  {_listed(summary.changes) or 'none'}"
    yield from (f"Note     {note}" for note in summary.notes)
    yield from (f"Warning  {warning}" for warning in found.warnings[:MOST_WARNINGS])
    if len(found.warnings) > MOST_WARNINGS:
        yield f"Warning  {len(found.warnings) - MOST_WARNINGS:,} more are in the tables `data_faults` and `runs`."
    yield f"Tables   {summary.warehouse}"


def _statuses(title: str, flagged: int, clear: int, not_analysed: int) -> str:
    return f"{title:9}{flagged:,} flagged, {clear:,} clear, {not_analysed:,} not analysed"


def _listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in sorted(counts.items()))


def _reasons(counts: Mapping[str, int]) -> Iterator[str]:
    return (f"{'':11}{count:,} {reason}" for reason, count in counts.items())
