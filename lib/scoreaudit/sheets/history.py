"""Link a test's students to their other scores."""

from collections.abc import Collection, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from scoreaudit.warehouse.schema import TestId

WHEN = {-1: "prior", 0: "now", 1: "next"}


def linked_tests(test: TestId, on_file: Collection[TestId]) -> list[TestId]:
    """The other tests that the same children sat. Years link only where the grade rose by one."""
    return sorted(
        other
        for other in on_file
        if other != test and other.year - test.year == other.grade - test.grade and other.year - test.year in WHEN
    )


def link_scores(test: TestId, student_ids: pa.ChunkedArray, others: Mapping[TestId, pa.Table]) -> dict[str, np.ndarray]:
    """A column of scores per linked test, in the order of `student_ids`. others: `student_id` and `score`.

    An id that two children share, in either test, links to nothing.
    """
    is_shared = _is_shared(student_ids)
    columns = {}
    for other, scores in sorted(others.items()):
        known = np.where(_is_shared(scores["student_id"]), np.nan, scores["score"].to_numpy())
        row = pc.index_in(student_ids, scores["student_id"].combine_chunks()).fill_null(-1).to_numpy()
        linked = np.where((row < 0) | is_shared, np.nan, known[row])
        if np.isfinite(linked).any():
            columns[f"{WHEN[other.year - test.year]}:{other.subject}"] = linked
    return columns


def _is_shared(student_ids: pa.ChunkedArray) -> np.ndarray:
    codes = student_ids.combine_chunks().dictionary_encode().indices.to_numpy()
    return np.bincount(codes)[codes] > 1
