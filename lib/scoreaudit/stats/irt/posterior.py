"""Students' abilities given item curves: the E step of every item response model (Bock & Aitkin 1981).

A table of log chances is (items, options, nodes), on the nodes of GRID. A binary model's table has two options,
wrong and right, and goes with `scored(answers)`.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import DTypeLike, NDArray

from scoreaudit.stats.answers import NOT_PRESENTED, Answers
from scoreaudit.stats.arrays import Floats, Ints, chunks

GRID = np.linspace(-6, 6, 61)
_SPACING = GRID[1] - GRID[0]
_POWERS = GRID ** np.arange(3)[:, None]
_BLOCK_STUDENTS = 1024  # a block's work stays in the processor's cache
_SMALLEST_LOG = -60.0  # keeps impossible options finite, and weights clear of slow subnormal numbers


def scored(answers: Answers, blanks_wrong: bool = False) -> Answers:
    """The same test with options 0 for wrong and 1 for right. Blanks and several marks stay missing, or are wrong."""
    scores = np.full_like(answers.options, NOT_PRESENTED)
    for students, items, options in answers.by_form():
        right = np.zeros(options.shape, bool)
        for option in range(answers.n_options):
            right |= (options == option) & answers.key[items, option]
        missing = options == NOT_PRESENTED if blanks_wrong else options < 0
        scores[students, : len(items)] = right + options * missing
    key = np.tile([False, True], (answers.n_items, 1))
    return replace(answers, options=scores, key=key, option_counts=np.full(answers.n_items, 2))


@dataclass(frozen=True)
class Block:
    """Some students of one form, as one row of bits for each item and option that any of them chose.

    Option 0 is implied where no bit is set, and "missing" is one more option, after the real ones.
    """

    students: Ints  # (n,)
    items: Ints  # (length,)
    row_places: Ints  # (rows,)
    row_options: Ints  # (rows,)
    bits: NDArray[np.uint8]  # (rows, n / 8)


def blocks(answers: Answers) -> Iterator[Block]:
    missing = answers.n_options
    for students, items, options in answers.by_form():
        offered = answers.option_counts[items].astype(np.uint8)
        unusable = options.view(np.uint8) >= offered  # negative codes wrap round to large ones
        # Students who answered everything go together, as their blocks need no rows for "missing".
        order = np.argsort(unusable.any(axis=1), kind="stable")
        for chunk in chunks(len(order), _BLOCK_STUDENTS):
            rows = order[chunk]
            codes = np.ascontiguousarray(np.where(unusable[rows], np.int8(missing), options[rows]).T)
            bits = np.packbits(codes == np.arange(1, missing + 1, dtype=np.int8)[:, None, None], axis=2)
            row_options, row_places = np.nonzero(bits.any(axis=2))
            yield Block(students[rows], items, row_places, row_options + 1, bits[row_options, row_places])


@dataclass(frozen=True)
class Posterior:
    mean: Floats  # (students,)
    sd: Floats  # (students,)
    log_likelihood: Floats  # (students,): of their answers, with ability integrated out
    weights: Floats  # (students, nodes), each row summing to 1; no rows unless asked for
    counts: Floats  # (items, options, nodes): expected students at each node who chose each option; likewise


def posterior(
    answers: Answers,
    log_chances: Floats,
    prior_mean: Floats | float = 0.0,
    prior_sd: Floats | float = 1.0,
    *,
    keep_weights: bool = False,
    dtype: DTypeLike = np.float64,
) -> Posterior:
    """Each student's ability given their answers and a normal prior, whose sd should be at least 0.15.

    log_chances: (items, options, nodes). float32 is twice as fast and good to about 1e-5.
    """
    if log_chances.shape != (*answers.key.shape, len(GRID)):
        raise ValueError("The table does not match the answers. A binary model's table goes with scored(answers).")
    return expectation(blocks(answers), len(answers), log_chances, prior_mean, prior_sd, dtype, keep_weights, False)


def expectation(
    student_blocks: Iterator[Block] | list[Block],
    n_students: int,
    log_chances: Floats,
    prior_mean: Floats | float,
    prior_sd: Floats | float,
    dtype: DTypeLike = np.float32,
    keep_weights: bool = False,
    keep_counts: bool = True,
) -> Posterior:
    """`posterior` for blocks that were made once, with the expected counts that a fit needs."""
    n_items, n_options, n_nodes = log_chances.shape
    table = np.zeros((n_items, n_options + 1, n_nodes))
    table[:, :-1] = np.maximum(log_chances, _SMALLEST_LOG)
    against_first = (table - table[:, :1]).astype(dtype)
    precision = np.broadcast_to(1 / np.square(prior_sd), n_students)
    # The log prior is quadratic in ability, so it joins the matrix product as three more rows.
    prior_rows = np.stack([np.ones(n_students), prior_mean * precision, -precision / 2]).astype(dtype)
    powers = _POWERS.astype(dtype)

    peaks, moments = np.empty(n_students), np.empty((3, n_students))
    weights = np.empty((n_students if keep_weights else 0, n_nodes), dtype)
    counts = np.zeros((n_items if keep_counts else 0, n_options + 1, n_nodes))
    for block in student_blocks:
        row_items, size = block.items[block.row_places], len(block.students)
        design = np.empty((3 + len(row_items), size), dtype)
        design[:3] = prior_rows.take(block.students, axis=1)
        design[3:] = np.unpackbits(block.bits, axis=1, count=size)
        terms = np.concatenate([powers, against_first[row_items, block.row_options]])
        terms[0] = table[block.items, 0].sum(axis=0)

        joint = terms.T @ design  # (nodes, students): reductions over nodes run along whole rows
        peaks[block.students] = peak = joint.max(axis=0)
        joint -= peak
        np.exp(np.maximum(joint, np.full(size, _SMALLEST_LOG, dtype), out=joint), out=joint)
        moments[:, block.students] = sums = powers @ joint
        if keep_weights or keep_counts:
            joint *= 1 / sums[0]
        if keep_weights:
            weights[block.students] = joint.T
        if keep_counts:
            totals = design @ joint.T
            counts[block.items, 0] += totals[0]
            counts[row_items, block.row_options] += totals[3:]
    counts[:, 0] -= counts[:, 1:].sum(axis=1)

    mean = moments[1] / moments[0]
    sd = np.sqrt(np.maximum(moments[2] / moments[0] - mean**2, 0))
    prior_constant = np.log(_SPACING / np.sqrt(2 * np.pi) / prior_sd) - np.square(prior_mean / prior_sd) / 2
    log_likelihood = peaks + np.log(moments[0]) + prior_constant
    return Posterior(mean, sd, log_likelihood, weights, np.maximum(counts[:, :-1], 0))


def option_totals(answers: Answers) -> Floats:
    """How many students chose each option. Returns (items, options)."""
    totals = np.zeros(answers.key.shape)
    for _, items, options in answers.by_form():
        for option in range(answers.n_options):
            totals[items, option] += (options == option).sum(axis=0, dtype=np.int32)
    return totals
