"""What a reader learns of a fitted model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.book import Book
from glmpdp.data.rows import Array
from glmpdp.errors import GlmpdpError
from glmpdp.structure.design import Design
from glmpdp.structure.ensemble import Ensemble
from glmpdp.structure.families import Family
from glmpdp.structure.links import Link
from glmpdp.structure.terms import Term

# A frame and an offset on the link scale, to predictions on the response scale.
Predictor = Callable[[pd.DataFrame, Array | None], Array]


@dataclass(frozen=True, eq=False)
class Input:
    """What a model can take in one column."""

    dtype: Any = None  # the dtype that its `predict` wants; None: that of the data
    levels: pd.Index | None = None  # the only values that it can price
    numeric: bool = False
    as_levels: bool = False  # numbers that are labels, with no order
    takes_missing: bool = True
    used: bool | None = True  # False: it is dropped unread; None: no use of it was seen


@dataclass(frozen=True, eq=False)
class Glm:
    terms: tuple[Term, ...]
    params: Array
    covariance: Array | None
    df: float = np.inf  # of the t distribution of its intervals
    null: Array | None = None  # a direction in which the data does not determine `params`


@dataclass(frozen=True, eq=False)
class Training:
    """The records of a statsmodels fit, checked against its stored design."""

    book: Book
    design: Design
    eta: Array  # without offset or exposure
    exog: Array
    rank: float
    observed_weights: Callable[[], Array | None]  # of the Hessian, where not the expected ones
    vectors: Mapping[str, Array]  # exposure, offset, var_weights, freq_weights, as far as given
    response: Callable[[Book], tuple[Array, Array | None] | None]  # with trials, if it has any
    response_columns: tuple[str, ...]
    endog: Array | None  # None after `remove_data`
    trials: Array | None


@dataclass(frozen=True, eq=False)
class Model:
    kind: str  # as in "LightGBM (poisson)"
    inputs: Mapping[str, Input]
    predict: Predictor  # the model's own
    link: Link | None = None
    family: Family | None = None
    dispersion: float | None = None
    response: str | None = None
    event: Any = None  # the level whose probability is predicted
    formula: str | None = None
    formulaic: bool = False  # whether the formula is in its dialect, not in patsy's
    glm: Glm | None = None
    training: Training | None = None
    ensemble: Ensemble | None = None
    native: Link | None = None  # the scale on which the trees add up, where that is not `link`
    why_batched: str | None = "only its predictions are known"  # None: a fast engine can run
    takes_frame: bool = False  # whether `predict` gets every column, not just the inputs
    rates: str | None = None  # the column that is the whole model
    parts: tuple["Model", ...] = ()  # the two sides of a product

    @property
    def columns(self) -> list[str]:
        """Those that `predict` must be given."""
        return list(self.inputs) if self.rates is None else [self.rates]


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


def with_offset(predict: Callable[[pd.DataFrame], Any], link: Link | None) -> Predictor:
    """A predictor for a model whose own `predict` knows no offset."""

    def predictor(frame: pd.DataFrame, offset: Array | None) -> Array:
        mean = as_predictions(predict(frame), len(frame))
        if offset is None or link is None:
            return mean
        return link.inverse(link.forward(mean) + offset)

    return predictor
