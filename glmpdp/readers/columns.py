"""Matching the columns that a model was trained on to those of the user's frame."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.errors import GlmpdpError, did_you_mean
from glmpdp.readers.base import Request
from glmpdp.structure.inputs import Input

NUMBER = Input(np.dtype(float), numeric=True)


def match_columns(names: Sequence[Any] | None, count: int, request: Request) -> list[str]:
    """The frame's column for each of the model's inputs, in the model's order."""
    columns = request.frame.columns
    if names is not None and not _made_up(names, columns):
        return [_match(name, columns) for name in names]
    if len(request.candidates) != count:
        raise GlmpdpError(
            f"The model was trained on {count} unnamed columns, and the data has "
            f"{len(request.candidates)}. List them in the training order with features=."
        )
    return [_match(name, columns) for name in request.candidates]


def _made_up(names: Sequence[Any], columns: pd.Index) -> bool:
    """Whether a library numbered the columns of an array."""
    numbered = all(
        str(name) in (f"Column_{k}", f"{k}", f"_col_{k}") for k, name in enumerate(names)
    )
    return numbered and not {*map(str, names)} <= {*map(str, columns)}


def _match(name: Any, columns: pd.Index) -> str:
    if name in columns:
        return name
    # LightGBM stores "driver age" as "driver_age".
    found = [column for column in columns if re.sub(r"\s", "_", str(column)) == name]
    found = found or [column for column in columns if str(column) == name]
    if len(found) != 1:
        raise GlmpdpError(
            f"The model needs a column {name!r}, which the data does not have. "
            + did_you_mean(name, columns)
        )
    return found[0]


def categories(levels: Any) -> Input:
    levels = pd.Index(list(levels))
    return Input(pd.CategoricalDtype(levels), levels)


def event_of(model: Any) -> Any:
    """The class whose probability a binary classifier gives; None for a regression."""
    classes = getattr(model, "classes_", None)
    if classes is None or not len(classes):
        return None
    if len(classes) != 2 or np.ndim(classes[0]):
        raise multiclass(type(model).__name__)
    return np.asarray(classes).tolist()[1]


def multiclass(kind: str) -> GlmpdpError:
    return GlmpdpError(
        f"This {kind} is a multiclass or multi-output model, which has no single prediction. Pass "
        "a function that picks one, such as lambda d: model.predict_proba(d)[:, 2]."
    )


def own_mean(model: Any, frame: Any) -> Any:
    """A scikit-learn style model's prediction: for a classifier, the probability of its event."""
    return model.predict(frame) if event_of(model) is None else model.predict_proba(frame)[:, 1]


def stored_columns(model: Any, request: Request) -> tuple[list[str], Callable[[Any], Any]]:
    """A scikit-learn style model's columns in the frame, and how to hand them to it."""
    stored = getattr(model, "feature_names_in_", None)
    names = match_columns(stored, model.n_features_in_ if stored is None else len(stored), request)
    return (
        names,
        lambda frame: frame.to_numpy() if stored is None else frame.set_axis(stored, axis=1),
    )
