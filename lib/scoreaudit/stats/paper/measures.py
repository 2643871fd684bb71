"""Jacob & Levitt's (2003) four measures of a room's answers, and the two indices made from ranks."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from scoreaudit.stats.answers import NOT_PRESENTED, Answers
from scoreaudit.stats.arrays import Bools, Floats, Ints, chunks
from scoreaudit.stats.compiled import compiled
from scoreaudit.stats.paper.item_logit import CHUNK, ItemLogit

SHORTEST_BLOCK, LONGEST_BLOCK = 3, 7
FLAG_ABOVE_RANK = 0.95


@dataclass(frozen=True)
class ScoreGroups:
    share_right: Floats  # (forms, number right, places): eq. 8


class RoomMeasures(NamedTuple):
    log_m1: Floats  # (rooms,)
    m2: Floats
    m3: Floats
    m4: Floats
    block_start: Ints  # (rooms,): the first place of M1's block
    block_length: Ints  # (rooms,): 0 where there is no block
    in_block: Bools  # (students,)


def fit_score_groups(answers: Answers) -> ScoreGroups:
    n_forms, n_places = answers.form_items.shape
    right, presented = np.zeros((2, n_forms * (n_places + 1), n_places))
    for rows in chunks(len(answers), 50_000):
        some = answers.take(rows)
        _count_by_group(some.form * (n_places + 1) + some.right.sum(axis=1), some.options, some.right, right, presented)
    return ScoreGroups((right / np.maximum(presented, 1)).reshape(n_forms, n_places + 1, n_places))


def room_measures(
    answers: Answers, predictors: Floats, room_bounds: Ints, logit: ItemLogit, groups: ScoreGroups, masked: Bools
) -> RoomMeasures:
    """M1 to M4 for rooms whose students are consecutive rows. masked: (students, places), the cells to leave out."""
    shown = answers.hide(masked)
    chances = np.zeros((answers.n_options, *answers.options.shape[::-1]), np.float32)
    for students, items, _ in answers.by_form():
        for rows in chunks(len(students), CHUNK):
            columns = students[rows] if len(students) < len(answers) else rows  # a slice is much the quicker
            chances[:, : len(items), columns] = logit.chances(items, predictors[students[rows]])[:-1]
    options, items = shown.options.T.copy(), answers.items.T.copy()
    chosen, m2, m3 = _agreement(options, items, chances, room_bounds, answers.n_items)
    log_m1, start, length, in_block = _least_likely_blocks(answer_symbols(shown).T.copy(), np.log(chosen), room_bounds)
    m4 = _unusual_patterns(shown.options, answers.right, answers.form, groups.share_right, room_bounds)
    return RoomMeasures(log_m1, m2, m3, m4, start, length, in_block)


def answer_symbols(answers: Answers) -> Ints:
    """Small numbers, equal at a place where two students chose the same option of the same item; -1 for no option."""
    first_form_with_item = (answers.form_items[:, None] == answers.form_items).argmax(axis=1).astype(np.int16)
    symbols = first_form_with_item[answers.form] * np.int16(answers.n_options) + answers.options
    return np.where(answers.options >= 0, symbols, np.int16(-1))


@compiled
def _count_by_group(group: Ints, options: Ints, right: Bools, right_counts: Floats, presented_counts: Floats) -> None:
    for student in range(len(group)):
        for place in range(options.shape[1]):
            right_counts[group[student], place] += right[student, place]
            presented_counts[group[student], place] += options[student, place] != NOT_PRESENTED


@compiled
def _agreement(options: Ints, items: Ints, chances: Floats, room_bounds: Ints, n_items: int) -> tuple[Floats, ...]:
    """Each chosen option's chance (eq. 2), and M2 and M3 (eqs. 5 to 7). options, items: (places, students)."""
    n_options, n_rooms = len(chances), len(room_bounds) - 1
    chosen = np.ones(options.shape, np.float32)
    m2, m3 = np.full(n_rooms, np.nan), np.full(n_rooms, np.nan)
    lean, counts = np.zeros((n_items, n_options)), np.zeros(n_items)
    for room in range(n_rooms):
        for place in range(len(options)):
            for student in range(room_bounds[room], room_bounds[room + 1]):
                option, item = options[place, student], items[place, student]
                if option == NOT_PRESENTED:
                    continue
                counts[item] += 1
                for other in range(n_options):
                    lean[item, other] -= chances[other, place, student]
                if option >= 0:
                    lean[item, option] += 1
                    chosen[place, student] = max(chances[option, place, student], 1e-30)
        seen = total = squares = 0.0
        for item in range(n_items):
            if counts[item] > 0:
                agreement = 0.0
                for option in range(n_options):
                    agreement += lean[item, option] ** 2 / counts[item]
                    lean[item, option] = 0
                seen, total, squares, counts[item] = seen + 1, total + agreement, squares + agreement**2, 0
        if seen:
            m2[room], m3[room] = total / seen, squares / seen - (total / seen) ** 2
    return chosen, m2, m3


@compiled
def _least_likely_blocks(symbols: Ints, log_chances: Floats, room_bounds: Ints) -> tuple[Floats, Ints, Ints, Bools]:
    """ln M1 (eqs. 3 and 4). From each start, students split into ever smaller groups as the run grows.

    symbols, log_chances: (places, students).
    """
    n_places, n_rooms, n_symbols = len(symbols), len(room_bounds) - 1, symbols.max() + 1
    log_m1, starts, lengths = np.zeros(n_rooms), np.zeros(n_rooms, np.int64), np.zeros(n_rooms, np.int64)
    in_block = np.zeros(symbols.shape[1], np.bool_)
    for room in range(n_rooms):
        first, size = room_bounds[room], room_bounds[room + 1] - room_bounds[room]
        # A group is named by its first member. Group `size` holds those with a blank in the run.
        group, own, totals = np.zeros(size, np.int64), np.zeros(size), np.zeros(size + 1)
        successor, slots = np.zeros((size + 1) * (n_symbols + 1), np.int64), np.zeros(size, np.int64)
        for start in range(n_places - SHORTEST_BLOCK + 1):
            group[:], own[:] = 0, 0
            for place in range(start, min(start + LONGEST_BLOCK, n_places)):
                for student in range(size - 1, -1, -1):
                    symbol = symbols[place, first + student]
                    slots[student] = group[student] * (n_symbols + 1) + symbol + 1
                    successor[slots[student]] = size if (symbol < 0) | (group[student] == size) else student
                    own[student] += log_chances[place, first + student]
                    totals[student] = 0
                for student in range(size):
                    group[student] = successor[slots[student]]
                    totals[group[student]] += own[student]
                if place + 1 - start >= SHORTEST_BLOCK:
                    for leader in range(size):
                        if totals[leader] < log_m1[room]:
                            log_m1[room], starts[room], lengths[room] = totals[leader], start, place + 1 - start
                            for student in range(size):
                                in_block[first + student] = group[student] == leader
    return log_m1, starts, lengths, in_block


@compiled
def _unusual_patterns(options: Ints, right: Bools, form: Ints, share_right: Floats, room_bounds: Ints) -> Floats:
    """M4 (eq. 9). A score group's mean deviation on an item is q(1 - q), so masked cells simply drop out."""
    m4 = np.zeros(len(room_bounds) - 1)
    for room in range(len(m4)):
        for student in range(room_bounds[room], room_bounds[room + 1]):
            shares, excess = share_right[form[student], right[student].sum()], 0.0
            for place in range(options.shape[1]):
                deviation = (right[student, place] - shares[place]) ** 2 - shares[place] * (1 - shares[place])
                excess += deviation * (options[student, place] != NOT_PRESENTED)
            m4[room] += excess
    return m4
