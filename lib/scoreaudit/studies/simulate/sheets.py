"""Honest answer sheets, with the departures from item response models that real rooms show."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from scoreaudit.stats.answers import BLANK, NOT_PRESENTED, SEVERAL_MARKS
from scoreaudit.stats.arrays import Bools, Floats, Ints
from scoreaudit.studies.simulate.booklets import Booklet
from scoreaudit.studies.simulate.state import State

ROOM_EFFECT_SD, MISCONCEPTION_SD, PASSAGE_SD = 0.2, 0.27, 0.4  # logits
OUT_OF_TIME, OMITTED = 0.06, 0.004


@dataclass
class Sheets:
    """One test's sheets in one block, sorted by room. Cells are (students, places), in the order of each one's form."""

    room: Ints  # (students,), from 0 with no gaps
    form: Ints  # (students,)
    items: Ints
    key: Ints
    options: Ints
    guessed_quickly: Bools
    unreached: Bools  # left blank for lack of time


def _wrong_options(state: State, booklet: Booklet, ability: Floats, room: Ints, rng: Generator) -> Ints:
    """The option that each student would pick on missing each item. Returns (students, items)."""
    leaning = state.misconceptions * MISCONCEPTION_SD * rng.normal(size=(state.options - 1, room[-1] + 1, state.items))
    logits = (booklet.lure[:, None] + leaning)[:, room] + booklet.lure_slope[:, None] * ability[:, None]
    weights = np.exp(logits, dtype=np.float32).cumsum(axis=0)
    steps = (weights[:-1] < rng.random(weights.shape[1:], np.float32) * weights[-1]).sum(axis=0, dtype=np.int8)
    return (booklet.key + 1 + steps) % np.int8(state.options)


def _considered_answers(state: State, booklet: Booklet, ability: Floats, room: Ints, rng: Generator) -> Ints:
    """Each student's answers, given time enough. Returns (students, items)."""
    by_topic, by_item = state.room_effects * ROOM_EFFECT_SD * rng.normal(size=(2, room[-1] + 1, state.items))
    by_passage = rng.normal(0, PASSAGE_SD, (len(room), booklet.passage[-1] + 1))
    chance = booklet.chance_right(
        ability, (by_topic[:, booklet.topic] + by_item)[room] + by_passage[:, booklet.passage]
    )
    return np.where(rng.random(chance.shape) < chance, booklet.key, _wrong_options(state, booklet, ability, room, rng))


def honest_sheets(state: State, booklet: Booklet, ability: Floats, room: Ints, slow: Bools, rng: Generator) -> Sheets:
    """ability, room: (students,), sorted by room. slow: (rooms,), rooms in which many run out of time."""
    n, places = len(room), np.arange(state.items)
    form = (np.arange(n) % state.forms).astype(np.int32)
    items = booklet.form_items[form]
    options = np.take_along_axis(_considered_answers(state, booklet, ability, room, rng), items, axis=1)

    room_pace = np.where(slow, 8, rng.lognormal(-0.18, 0.6, len(slow)))
    out_of_time = rng.random(n) < OUT_OF_TIME * room_pace[room] * np.exp(-0.4 * ability)
    late = out_of_time[:, None] & (places >= state.items * (1 - rng.beta(2.5, 9, n))[:, None])
    guesses = (rng.random(n) < 0.45) & ~slow[room]
    guessed = rng.integers(state.options, size=options.shape, dtype=np.int8)
    guessed = np.where(rng.random((n, 1)) < 0.2, guessed[:, :1], guessed)  # some put one letter all the way down
    options = np.where(late, np.where(guesses[:, None], guessed, np.int8(BLANK)), options)

    slip = rng.random(options.shape) / rng.gamma(0.5, 2, (n, 1))  # a few students make most of the slips
    options[slip < OMITTED] = BLANK
    skipped_passage = np.where(rng.random(n) < 0.03, rng.integers(booklet.passage[-1] + 1, size=n), -1)
    if state.several_marks:
        options[slip < OMITTED / 3] = SEVERAL_MARKS
    if state.not_presented:
        options[booklet.passage[items] == skipped_passage[:, None]] = NOT_PRESENTED
    return Sheets(
        room,
        form,
        items,
        booklet.key[items],
        options,
        late & guesses[:, None] & (options >= 0),
        late & (options == BLANK),
    )


def marks_before_changes(state: State, sheets: Sheets, rng: Generator) -> Ints:
    """First marks of students who change some of their own answers, mostly for the better, more in some rooms."""
    options, right = sheets.options, sheets.options == sheets.key
    rate = 0.011 * rng.lognormal(0, 0.35, sheets.room[-1] + 1)[sheets.room] * rng.gamma(2, 0.5, len(options))
    changed = (rng.random(options.shape) < rate[:, None]) & (options >= 0) & ~sheets.guessed_quickly
    another = (options + rng.integers(1, state.options, options.shape, dtype=np.int8)) % np.int8(state.options)
    was_right = ~right & (rng.random(options.shape) < 0.25)
    return np.where(changed, np.where(was_right, sheets.key, another), options)


def seconds_spent(booklet: Booklet, sheets: Sheets, ability: Floats, haste: Floats, rng: Generator) -> Floats:
    """Lognormal times (van der Linden 2006) multiplied by `haste`; NaN for an item that was never seen."""
    n = len(ability)
    speed = 0.06 * ability + rng.normal(0, 0.22, n) + rng.normal(0, 0.08, sheets.room[-1] + 1)[sheets.room]
    noise = rng.normal(size=sheets.options.shape)
    spread = 0.45 * rng.lognormal(0, 0.12, (n, 1))
    seconds = haste * np.exp(booklet.log_seconds[sheets.items] - speed[:, None] + spread * noise)
    seconds = np.where(sheets.guessed_quickly, 2.5 * np.exp(0.4 * noise), seconds)
    unseen = sheets.unreached | (sheets.options == NOT_PRESENTED)
    return np.where(unseen, np.nan, np.maximum(seconds, 0.1).round(1)).astype(np.float32)
