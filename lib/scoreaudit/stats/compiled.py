"""Compile a kernel with numba, keeping the machine code between runs where that is safe."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Kernel = TypeVar("Kernel", bound=Callable[..., Any])

# Reordering lets sums use vector instructions. NaN and infinity keep their meaning.
_REORDER_ARITHMETIC = {"reassoc", "contract", "arcp", "nsz"}


def compiled(function: Kernel) -> Kernel:
    # numba's cache fails for code that is shipped in a zip or has nowhere to write.
    source = Path(function.__code__.co_filename)
    can_cache = source.is_file() and os.access(source.parent, os.W_OK)
    return cast(Kernel, numba.njit(cache=can_cache, fastmath=_REORDER_ARITHMETIC, error_model="numpy")(function))
