"""Link a test's students to their other scores."""

from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scoreaudit.warehouse.schema import TestId

WHEN = {-1: "prior", 0: "now", 1: "next"}
FEW_LINKS = 0.5  # of the smaller test's students


def linked_tests(test: TestId, on_file: Collection[TestId]) -> list[TestId]:
    """The other tests that the same children sat. Years link only where the grade rose by one."""
    return sorted(
        other
        for other in on_file
        if other != test and other.year - test.year == other.grade - test.grade and other.year - test.year in WHEN
    )


def link_scores(
    test: TestId, student_ids: pa.ChunkedArray, others: Mapping[TestId, pa.Table]
) -> tuple[dict[str, np.ndarray], list[tuple[str, str]]]:
    """A column of scores per linked test, in the order of `student_ids`; and the kind and detail of each doubt.

    others: `student_id` and `score`. An id that two children share, in either test, links to nothing.
    """
    is_shared = _is_shared(student_ids)
    columns, doubts = {}, []
    for other, scores in sorted(others.items()):
        known = np.where(_is_shared(scores["student_id"]), np.nan, scores["score"].to_numpy())
        row, n_loose = _rows_in(student_ids, scores["student_id"])
        linked = np.where((row < 0) | is_shared, np.nan, known[row])
        if np.isfinite(linked).any():
            columns[f"{WHEN[other.year - test.year]}:{other.subject}"] = linked
        if n_loose and other < test:
            detail = f"{n_loose:,} ids match those of {other} but for leading zeros or case, and were linked to them."
            doubts.append(("ids_written_two_ways", detail))
        share = (row >= 0).sum() / min(len(row), len(known))
        if share < FEW_LINKS and other == (test.year - 1, test.grade - 1, test.subject):
            doubts.append(
                ("few_links", f"{share:.0%} of the students link to {other}. Check that ids are written alike.")
            )
    return columns, doubts


def loose_ids(ids: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without what a spreadsheet or a typist changes."""
    return pc.ascii_upper(pc.ascii_ltrim(ids, "0"))


def _rows_in(ids: pa.ChunkedArray, others: pa.ChunkedArray) -> tuple[np.ndarray, int]:
    """Each id's row, or -1. Those left over on both sides may match loosely; also returns how many did."""
    row = pc.index_in(ids, others.combine_chunks()).fill_null(-1).to_numpy().copy()
    ours, theirs = np.flatnonzero(row < 0), np.flatnonzero(np.bincount(row + 1, minlength=len(others) + 1)[1:] == 0)
    if not len(ours) or not len(theirs):
        return row, 0
    our_ids, their_ids = loose_ids(ids.take(ours)), loose_ids(others.take(theirs))
    found = pc.index_in(our_ids, their_ids.combine_chunks()).fill_null(-1).to_numpy()
    is_match = (found >= 0) & ~_is_shared(our_ids) & ~_is_shared(their_ids)[found]
    row[ours[is_match]] = theirs[found[is_match]]
    return row, int(is_match.sum())


def _is_shared(student_ids: pa.ChunkedArray) -> np.ndarray:
    codes = student_ids.combine_chunks().dictionary_encode().indices.to_numpy()
    return np.bincount(codes)[codes] > 1
