"""What a model takes, and how its own `predict` is called."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.rows import Array
from glmpdp.errors import GlmpdpError
from glmpdp.structure.links import Link

# A frame and an offset on the link scale, to predictions on the response scale.
Predictor = Callable[[Any, Array | None], Array]


@dataclass(frozen=True, eq=False)
class Input:
    """What a model can take in one column."""

    dtype: Any = None  # the dtype that its `predict` wants; None: that of the data
    levels: pd.Index | None = None  # the only values that it can price
    numeric: bool = False
    as_levels: bool = False  # numbers that are labels, with no order
    takes_missing: bool = True
    base: Any = None  # the level that the formula names as the reference
    used: bool | None = True  # False: it is dropped unread; None: no use of it was seen


@dataclass(frozen=True, eq=False)
class Caller:
    """A model's own `predict`, with the columns that it must be given."""

    inputs: Mapping[str, Input]
    predict: Predictor
    columns: Sequence[str] | None  # None: every column of the data


def as_predictions(result: Any, count: int) -> Array:
    """A model's output as one float per row."""
    try:
        values = np.asarray(result, dtype=float)
    except (TypeError, ValueError) as error:
        raise GlmpdpError(
            "The model's predictions are not numbers. For a classifier, pass a function that "
            "returns the probability of the event."
        ) from error
    if values.shape not in ((count,), (count, 1)):
        raise GlmpdpError(
            f"The model returned predictions of shape {values.shape} for {count:,} rows. It must "
            "return one number a row; for a multiclass model, pass a function that picks a class."
        )
    return values.reshape(count)


def with_offset(predict: Callable[[Any], Any], link: Link | None) -> Predictor:
    """A predictor for a model whose own `predict` knows no offset."""

    def predictor(frame: Any, offset: Array | None) -> Array:
        mean = as_predictions(predict(frame), frame.shape[0])
        if offset is None or link is None:
            return mean
        return link.inverse(link.forward(mean) + offset)

    return predictor
