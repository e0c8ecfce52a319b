"""Choosing the reader for a model."""

from collections.abc import Callable
from typing import Any

from glmpdp.data.book import floats
from glmpdp.errors import GlmpdpError, did_you_mean
from glmpdp.models.model import Model, with_offset
from glmpdp.readers import read_catboost, read_lightgbm, read_xgboost
from glmpdp.readers.columns import Request
from glmpdp.readers.estimators import read_estimator, read_function

READERS: dict[str, Callable[[Any, Request], Model]] = {
    "lightgbm": read_lightgbm.read,
    "xgboost": read_xgboost.read,
    "catboost": read_catboost.read,
}


def library(model: Any) -> str:
    return type(model).__module__.partition(".")[0]


def is_statsmodels(model: Any) -> bool:
    return any(kind.__module__.startswith("statsmodels.") for kind in type(model).__mro__)


def require_model(model: Any) -> None:
    if not (isinstance(model, str) or hasattr(model, "predict") or callable(model)):
        raise GlmpdpError(
            f"A {type(model).__name__} is not a model that glmpdp supports. Pass a statsmodels "
            "result, an object with predict, a function of a DataFrame, or a column name."
        )
    fitted = getattr(model, "is_fitted", None) or getattr(model, "__sklearn_is_fitted__", None)
    if library(model) == "sklearn" and not fitted:
        fitted = lambda: any(name.endswith("_") for name in vars(model))  # noqa: E731
    if callable(fitted) and not fitted():
        raise GlmpdpError(f"This {type(model).__name__} is not fitted. Call its fit first.")


def read_other(model: Any, request: Request) -> Model:
    """Any model but a statsmodels result, which brings its own data."""
    if isinstance(model, str):
        return _read_rates(model, request)
    if library(model) in READERS:
        return READERS[library(model)](model, request)
    if hasattr(model, "predict"):
        return read_estimator(model, request)
    return read_function(model, request)


def _read_rates(name: str, request: Request) -> Model:
    if name not in request.frame.columns:
        raise GlmpdpError(
            f"The data has no column {name!r} of rates. {did_you_mean(name, request.frame.columns)}"
        )
    predict = with_offset(lambda frame: floats(frame[name], "Rates"), request.link)
    why = "it is a column of rates"
    return Model(f"column {name}", {}, predict, response=name, why_batched=why, rates=name)
