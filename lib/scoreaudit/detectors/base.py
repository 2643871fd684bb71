"""What a detector is: models fitted on a whole test, scores for bundles of schools, then a judgement of the test."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, Generic, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from scoreaudit.settings import Settings
from scoreaudit.sheets.sheet import Sheet
from scoreaudit.stats.arrays import Ints
from scoreaudit.stats.calibration import RoomCalibration
from scoreaudit.warehouse.schema import Table

T = TypeVar("T")
Frames = dict[str, pd.DataFrame]


class CannotFit(Exception):
    """This test's data does not allow a model. The message is stored as the reason, and the other tests go on."""


@dataclass(frozen=True)
class Model(Generic[T]):
    name: str
    kind: type[T]  # a dataclass of arrays, numbers, text, such dataclasses and tuples of them
    fit: Callable[["Work"], T]


@dataclass
class Work:
    """A sheet with its test's models. A model that is not there yet is fitted on this sheet."""

    sheet: Sheet
    settings: Settings
    models: dict[str, Any] = field(default_factory=dict)  # a model, or the CannotFit that says why there is none
    _memo: dict[Callable[..., Any], Any] = field(default_factory=dict)

    def has(self, model: Model[Any]) -> bool:
        with suppress(CannotFit):
            self[model]
        return not isinstance(self.models[model.name], CannotFit)

    def __getitem__(self, model: Model[T]) -> T:
        if model.name not in self.models:
            try:
                self.models[model.name] = model.fit(self)
            except CannotFit as reason:  # a copy, since its traceback would keep the whole sheet in memory
                self.models[model.name] = CannotFit(str(reason))
        if isinstance(self.models[model.name], CannotFit):
            raise CannotFit(str(self.models[model.name]))
        return self.models[model.name]


def once_per_sheet(function: Callable[[Work], T]) -> Callable[[Work], T]:
    """For a result that several detectors need."""

    @wraps(function)
    def remembered(work: Work) -> T:
        if function not in work._memo:
            work._memo[function] = function(work)
        return work._memo[function]

    return remembered


@dataclass(frozen=True)
class Evidence:
    """One test's frames: what every bundle's scoring gave, and what the detectors before this one made of it."""

    frames: Frames
    skipped: dict[str, str]  # by detector: why it did not run. A judge that cannot finish adds its own reason.
    settings: Settings
    room_calibration: RoomCalibration | None = None  # a reference's, in place of one from the test's own rooms


@dataclass(frozen=True)
class Detector:
    name: str
    tables: tuple[Table, ...]  # the frames of these names are published, with the test's columns added
    models: tuple[Model[Any], ...]  # all that it uses, directly or not; it is skipped if one cannot be fitted
    score: Callable[[Work], Frames]
    judge: Callable[[Evidence], Frames] = lambda evidence: {}
    optional_models: tuple[Model[Any], ...] = ()  # it runs without these, where the data does not allow them
    models_instead: tuple[Model[Any], ...] = ()  # enough on a test without a form of multiple choice


def list_column(values: np.ndarray | pd.Series, rows: Ints, n_rows: int) -> pd.arrays.ArrowExtensionArray:
    """A list for each row, of the values that belong to it. rows: each value's, in rising order."""
    offsets = np.searchsorted(rows, np.arange(n_rows + 1))
    flat = pa.array(values)
    flat = flat.combine_chunks() if isinstance(flat, pa.ChunkedArray) else flat
    return pd.arrays.ArrowExtensionArray(pa.ListArray.from_arrays(offsets, flat))
