"""Answer strings as arrays: what every statistic starts from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from scoreaudit.stats.arrays import Bools, Ints

BLANK, SEVERAL_MARKS, NOT_PRESENTED = -1, -2, -3
LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

_CODES = np.full(256, NOT_PRESENTED, np.int8)
_CODES[list(LETTERS.encode())] = range(len(LETTERS))
_CODES[list(b".*01")] = BLANK, SEVERAL_MARKS, 0, 1


def decode_bytes(characters: Ints) -> Ints:
    """Each byte as an option counted from 0, or BLANK, SEVERAL_MARKS or NOT_PRESENTED."""
    return _CODES[characters]


def decode(strings: Sequence[str] | np.ndarray, width: int) -> Ints:
    """Returns (strings, width)."""
    padded = np.array(strings, dtype=f"S{max(width, 1)}")
    return decode_bytes(padded.view(np.uint8).reshape(len(strings), max(width, 1))[:, :width])


@dataclass(frozen=True)
class Answers:
    """One test's answers. A column is a place on the student's own form; `form_items` says which item is there.

    Options are numbered alike on every form, so that the same item and option is the same answer.
    """

    options: Ints  # (students, places), int8: an option from 0, or BLANK, SEVERAL_MARKS, NOT_PRESENTED
    form: Ints  # (students,)
    form_items: Ints  # (forms, places); a shorter form is padded with item 0, whose cells are NOT_PRESENTED
    form_lengths: Ints  # (forms,)
    key: Bools  # (items, options): the accepted options
    option_counts: Ints  # (items,): how many options each item offers

    @classmethod
    def from_options(cls, options: Ints, key: Ints, n_options: int | None = None) -> Self:
        """A test with one form. options: (students, items); key: (items,), the right option."""
        n_options = n_options or int(max(options.max(initial=0), key.max())) + 1
        return cls(
            options=np.ascontiguousarray(options, np.int8),
            form=np.zeros(len(options), np.int32),
            form_items=np.arange(len(key), dtype=np.int32)[None],
            form_lengths=np.array([len(key)]),
            key=np.arange(n_options) == key[:, None],
            option_counts=np.full(len(key), n_options),
        )

    @classmethod
    def from_strings(cls, strings: Sequence[str], key: str) -> Self:
        """A test with one form, from strings such as "AB.D*" and a key such as "ABCDA"."""
        if any(len(string) != len(key) for string in strings):
            raise ValueError(f"Every answer string must have {len(key)} characters, as the key has.")
        return cls.from_options(decode(strings, len(key)), decode([key], len(key))[0])

    def __len__(self) -> int:
        return len(self.options)

    @property
    def n_items(self) -> int:
        return self.key.shape[0]

    @property
    def n_options(self) -> int:
        return self.key.shape[1]

    @cached_property
    def items(self) -> Ints:
        """The item in each cell. Returns (students, places)."""
        return self.form_items[self.form]

    @cached_property
    def right(self) -> Bools:
        """Returns (students, places)."""
        accepted = (self.key << np.arange(self.n_options)).sum(axis=1).astype(np.min_scalar_type(2**self.n_options))
        chose = np.maximum(self.options, 0).astype(accepted.dtype)  # a bit for each option is quicker than a look-up
        return (accepted[self.form_items][self.form] >> chose & 1).astype(bool) & (self.options >= 0)

    def take(self, students: Ints | Bools | slice) -> Self:
        return replace(self, options=self.options[students], form=self.form[students])

    def hide(self, cells: Bools) -> Self:
        """The same answers with these cells treated as not presented."""
        return replace(self, options=np.where(cells, np.int8(NOT_PRESENTED), self.options))

    def by_form(self) -> Iterator[tuple[Ints, Ints, Ints]]:
        """For each form in use: its students (n,), its items (length,) and their options (n, length)."""
        for form in np.unique(self.form):
            students, length = np.flatnonzero(self.form == form), self.form_lengths[form]
            yield students, self.form_items[form, :length], self.options[students, :length]
