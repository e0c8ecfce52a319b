"""Whether two computations agree, and what a function of a frame depends on."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.rows import Array, spaced

# Relative differences that rounding explains.
DOUBLE = 1e-9  # after a long sum in float64
SINGLE = 1e-5  # in a model or a column that is held in float32
FLOAT32 = 4e-6  # of one prediction that was summed in float32
WHOLE = 1e-4  # the distance from a whole number that such rounding explains


def is_rowwise(function: Callable[[Array], Array], rows: Array, tolerance: float = DOUBLE) -> bool:
    """Whether `function(rows)` gives a row the same value in other company.

    `rows` should be in the order of a value that matters, so that its ends differ from the whole.
    """
    whole = function(rows)
    third = max(len(rows) // 3, 1)
    for part in (np.arange(third)[::-1], np.arange(len(rows) - third, len(rows))):
        part = np.append(part, part[0])
        if not agree(function(rows[part]), whole[part], tolerance):
            return False
    return True


def agree(found: Array, wanted: Array, tolerance: float) -> bool:
    """Equal within a tolerance relative to the largest value, with missing values alike."""
    if found.shape != wanted.shape:
        return False
    if found.dtype.kind not in "iufb" or wanted.dtype.kind not in "iufb":
        missing = pd.isna(wanted)
        return bool(
            (pd.isna(found) == missing).all() and (found[~missing] == wanted[~missing]).all()
        )
    found, wanted = found.astype(float), wanted.astype(float)
    size = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
    return bool(np.allclose(found, wanted, rtol=0, atol=tolerance * size, equal_nan=True))


def columns_read(function: Callable[[pd.DataFrame], Any], frame: pd.DataFrame) -> list[str]:
    """The columns without which a function of a frame fails, or answers otherwise."""
    whole = np.asarray(function(frame.copy()))

    def needs(name: str) -> bool:
        try:
            return not agree(np.asarray(function(frame.drop(columns=[name]))), whole, 1e-6)
        except Exception:
            return True

    return [name for name in frame.columns if needs(name)]


def is_whole(values: Array) -> bool:
    """Whether values are counts, perhaps divided by an exposure and multiplied by it again."""
    return not (np.abs(values - values.round()) > WHOLE).any()


def is_monotone(first: Array, second: Array) -> bool:
    """Whether one column is a rising function of the other, such as its logarithm or a cap."""
    some = spaced(len(first), 2000)
    order = some[np.lexsort((second[some], first[some]))]
    steps, rises = np.diff(first[order]), np.diff(second[order])
    return bool((rises >= 0).all() and not rises[steps == 0].any())
