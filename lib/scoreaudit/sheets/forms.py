"""A test's forms: from the strings as marked to options on items."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from scoreaudit.sheets.reference import Reference
from scoreaudit.stats.answers import LETTERS, NOT_PRESENTED, Answers, decode_bytes
from scoreaudit.stats.arrays import Floats, Ints


def string_bytes(strings: pd.Series, width: int) -> Ints:
    """Answer strings as bytes, with `-` where one is short or absent. Returns (strings, width)."""
    padded = pc.ascii_rpad(pa.array(strings, pa.string()).fill_null(""), width, "-")
    joined = padded.combine_chunks() if isinstance(padded, pa.ChunkedArray) else padded
    return np.frombuffer(joined.buffers()[2] or b"", np.uint8, len(strings) * width).reshape(len(strings), width)


@dataclass(frozen=True)
class Forms:
    """The rows of `items` for one test. A *place* is a position that holds a scored multiple-choice item."""

    rows: pd.DataFrame
    reference: Reference | None = None  # the state's, where the test is judged against one

    @cached_property
    def names(self) -> pd.Index:
        return pd.Index(sorted(set(self.rows.form)), dtype=object)

    @cached_property
    def width(self) -> int:
        return int(self.rows.position.max()) if self.rows.position.notna().any() else 0

    @property
    def is_bank(self) -> bool:
        """Whether students get items of their own from a bank. It has no places."""
        return len(self.rows) > 0 and not self.width

    @cached_property
    def bank(self) -> pd.DataFrame:
        """One row per item that counts, of any type, in the order of `Met`. On forms, those of `items` come first."""
        counted = self.rows[self.rows.status.isin(["scored", "constructed"])]
        order = ["item_id"] if self.is_bank else ["form", "position"]
        counted = counted.sort_values(["status", *order], ascending=[False, *[True] * len(order)])
        return counted.drop_duplicates("item_id").reset_index(drop=True)

    @cached_property
    def bank_items(self) -> Ints:
        """The row of `bank` at each position, or -1. Returns (forms, width)."""
        counts = self.rows.status.isin(["scored", "constructed"]).to_numpy()
        return self._by_position(np.where(counts, pd.Index(self.bank.item_id).get_indexer(self.rows.item_id), -1), -1)

    @cached_property
    def key_marks(self) -> Ints:
        """The accepted marks at each position that is a place, as bytes, and then zeros. (forms, width, marks)."""
        keys = np.array(self.rows.key.fillna("").where(self.rows.status == "scored", "").tolist(), "S")
        return self._by_position(keys[:, None].view(np.uint8), 0).astype(np.uint8)

    @cached_property
    def parts(self) -> Ints:
        """The part of the test that each position is in, from 0. Returns (forms, width)."""
        return self._by_position(self.rows.part.to_numpy(float, na_value=1).astype(int) - 1, 0)

    @cached_property
    def scored(self) -> pd.DataFrame:
        """One row per form and place, with `form_number`, `place` and `item`, each counted from 0."""
        scored = self.rows[(self.rows.status == "scored") & self.rows.position.notna()].sort_values(
            ["form", "position"]
        )
        return scored.assign(
            form_number=self.names.get_indexer(scored.form),
            place=scored.groupby("form").cumcount(),
            item=pd.factorize(scored.item_id)[0],
        )

    @cached_property
    def items(self) -> pd.DataFrame:
        """One row per item, in the order of `Answers`: `item_id`, `topic`, `compromised`, and where it first stands."""
        return self.scored.drop_duplicates("item").reset_index(drop=True)

    @cached_property
    def positions(self) -> Ints:
        """Where each place is in the string, from 1; 0 past the end of a shorter form. Returns (forms, places)."""
        return self._by_place(self.scored.position)

    @property
    def knows_options(self) -> bool:
        """False where the data says only right or wrong."""
        return not (self.scored.key == "1").any()

    def numbers(self, form: pd.Series) -> Ints:
        """Each student's form. A student without answers may name none, and counts as holding the first."""
        codes, names = pd.factorize(form)
        return np.maximum(self.names.get_indexer(names), 0).astype(np.int32)[codes]

    def at_places(self, by_position: np.ndarray, form: Ints, fill: float) -> np.ndarray:
        """Keep the columns that are places. by_position: (students, width). Returns (students, places)."""
        out = np.full((len(form), self.positions.shape[1]), fill, by_position.dtype)
        for number in np.unique(form) if len(self.names) else []:
            holds, positions = form == number, self.positions[number][self.positions[number] > 0]
            out[holds, : len(positions)] = by_position[holds].take(positions - 1, axis=1)
        return out

    def letters(self, strings: pd.Series, form: Ints) -> Ints:
        """The letters as printed on each student's form, from 0. Returns (students, places)."""
        return self.at_places(decode_bytes(string_bytes(strings, self.width)), form, NOT_PRESENTED)

    def answers(self, letters: Ints, form: Ints) -> Answers:
        key, option_of_letter = self._key_and_options
        options = letters
        if option_of_letter is not None:
            unscrambled = option_of_letter[form[:, None], np.arange(letters.shape[1]), np.maximum(letters, 0)]
            options = np.where(letters >= 0, unscrambled, letters)
        lengths = (self.positions > 0).sum(axis=1)
        return Answers(
            options, form, self._by_place(self.scored["item"]), lengths, key, self.items.options.to_numpy(int)
        )

    def points(self, strings: pd.Series, form: Ints) -> Floats:
        """Number right, with credited and constructed items. NaN for a student who marked nothing."""
        answers = self.answers(self.letters(strings, form), form)
        points, attempted = answers.right.sum(axis=1).astype(float), (answers.options >= 0).any(axis=1)
        others = self.rows[self.rows.status.isin(["constructed", "credited"]) & self.rows.position.notna()]
        characters = string_bytes(strings, self.width)
        for name, position, status in zip(others.form, others.position, others.status, strict=True):
            holds, digit = form == self.names.get_loc(name), characters[:, position - 1] - ord("0")
            points += holds * (1 if status == "credited" else np.where(digit <= 9, digit, 0))
            attempted |= holds & (digit <= 9)
        return np.where(attempted, points, np.nan)

    def with_option_counts(self, strings: pd.Series, form: Ints) -> "Forms":
        """Where the key does not say how many options an item has, take the last letter that the test uses."""
        keyed = max((_option(letter) for key in self.scored.key for letter in key), default=0)
        used = max(4 if self.is_bank else 2, keyed + 1, int(self.letters(strings, form).max(initial=0)) + 1)
        declared = self.rows.options.astype(float).fillna(
            self.rows.option_order.astype("string").str.len().astype(float)
        )
        return Forms(self.rows.assign(options=declared.fillna(used).astype(int)))

    def _by_position(self, values: Ints, fill: int) -> Ints:
        table = np.full((max(len(self.names), 1), max(self.width, 1), *values.shape[1:]), fill, np.int32)
        table[self.names.get_indexer(self.rows.form), self.rows.position.to_numpy(int) - 1] = values
        return table

    def _by_place(self, values: pd.Series) -> Ints:
        table = np.zeros((max(len(self.names), 1), int(self.scored.place.to_numpy().max(initial=-1)) + 1), np.int32)
        table[self.scored.form_number, self.scored.place] = values
        return table

    @cached_property
    def _key_and_options(self) -> tuple[np.ndarray, Ints | None]:
        """The key (items, options) and, if any form scrambles them, each letter's option (forms, places, letters)."""
        n_options = int(self.scored.options.to_numpy(int).max(initial=2))
        option_of_letter = np.tile(np.arange(n_options, dtype=np.int8), (*self.positions.shape, 1))
        scrambled = self.scored.dropna(subset="option_order")
        for form, place, order in zip(scrambled.form_number, scrambled.place, scrambled.option_order, strict=True):
            option_of_letter[form, place, : len(order)] = [_option(letter) for letter in order]
        key = np.zeros((len(self.items), n_options), bool)
        for row in self.items.itertuples():
            key[row.item, option_of_letter[row.form_number, row.place, [_option(letter) for letter in row.key]]] = True
        return key, option_of_letter if len(scrambled) else None


def _option(letter: str) -> int:
    return 1 if letter == "1" else LETTERS.index(letter)
