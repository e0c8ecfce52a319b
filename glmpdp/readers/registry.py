"""Choosing the reader for a model, by its type."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from glmpdp.data.book import floats
from glmpdp.errors import GlmpdpError, did_you_mean
from glmpdp.models.model import Model
from glmpdp.models.opaque import Rates
from glmpdp.readers import (
    pipelines,
    read_catboost,
    read_glum,
    read_lightgbm,
    read_sklearn,
    read_xgboost,
    unknown,
)
from glmpdp.readers.base import Describe, Output, Read, Request
from glmpdp.readers.columns import own_mean
from glmpdp.readers.statsmodels_fits import fit
from glmpdp.snapshots import snapshot
from glmpdp.structure.inputs import with_offset
from glmpdp.structure.links import Link


@dataclass(frozen=True)
class Reader:
    read: Read
    describe: Describe = unknown.describe
    copy: Callable[[Any], Any] = snapshot
    carries_data: bool = False


def _read_pipeline(model: Any, request: Request) -> Model:
    return pipelines.read(model, request, describe, read)


def _describe_pipeline(model: Any, link: Link | None) -> Output:
    return pipelines.describe(model, link, describe)


STATSMODELS = Reader(fit.read, copy=fit.private_copy, carries_data=True)
# A class, or its dotted name: no library is imported for the sake of this table.
READERS: dict[type | str, Reader] = {
    "statsmodels.base.wrapper.ResultsWrapper": STATSMODELS,
    "statsmodels.base.model.Results": STATSMODELS,
    "statsmodels.base.model.Model": STATSMODELS,
    "lightgbm.Booster": Reader(read_lightgbm.read, read_lightgbm.describe),
    "lightgbm.LGBMModel": Reader(read_lightgbm.read, read_lightgbm.describe),
    "lightgbm.CVBooster": Reader(read_lightgbm.refuse_folds, copy=lambda model: model),
    "xgboost.Booster": Reader(read_xgboost.read, read_xgboost.describe),
    "xgboost.XGBModel": Reader(read_xgboost.read, read_xgboost.describe),
    "catboost.CatBoost": Reader(read_catboost.read, read_catboost.describe),
    "glum.GeneralizedLinearRegressor": Reader(read_glum.read, read_glum.describe),
    "glum.GeneralizedLinearRegressorCV": Reader(read_glum.read, read_glum.describe),
    "sklearn.pipeline.Pipeline": Reader(_read_pipeline, _describe_pipeline),
    **{name: Reader(*functions) for name, functions in read_sklearn.READERS.items()},
}
# Wrappers that predict with one fitted model, and the attribute that holds it.
WRAPPERS: dict[type | str, str] = {
    "sklearn.model_selection._search.BaseSearchCV": "best_estimator_",
    "sklearn.frozen.FrozenEstimator": "estimator",
}


def register(kind: type) -> Callable[[Read], Read]:
    """Make a function the reader of a class and its subclasses. docs/architecture.md shows how."""

    def decorate(function: Read) -> Read:
        READERS[kind] = Reader(function)
        return function

    return decorate


def _lookup(model: Any, table: dict[type | str, Any]) -> tuple[Any, bool]:
    """The entry for the model's nearest class, and whether a subclass has its own `predict`."""

    def resolved(key: type | str) -> Any:
        if isinstance(key, type):
            return key
        module, _, name = key.rpartition(".")
        return getattr(sys.modules.get(module), name, None)

    entries = {resolved(key): entry for key, entry in table.items()}
    lineage = type(model).__mro__
    for k, kind in enumerate(lineage):
        if kind in entries:
            library = kind.__module__.partition(".")[0]
            foreign = [c for c in lineage[:k] if c.__module__.partition(".")[0] != library]
            return entries[kind], any({"predict", "predict_proba"} & {*vars(c)} for c in foreign)
    return None, False


def unwrapped(model: Any) -> Any:
    attribute, overridden = _lookup(model, WRAPPERS)
    if attribute is None or overridden:
        return model
    if not hasattr(model, attribute):
        raise GlmpdpError(
            f"This {type(model).__name__} holds no fitted model. Call its fit first, with refit on."
        )
    return unwrapped(getattr(model, attribute))


def carries_data(model: Any) -> bool:
    reader = _lookup(model, READERS)[0]
    return reader is not None and reader.carries_data


def private_copy(model: Any) -> Any:
    """The model as it is now, checked to be one, and safe from a later refit."""
    model = unwrapped(model)
    _require_model(model)
    reader = _lookup(model, READERS)[0]
    return snapshot(model) if reader is None else reader.copy(model)


def _require_model(model: Any) -> None:
    if isinstance(model, type):
        raise GlmpdpError(f"{model.__name__} is a class, not a fitted model. Make one and fit it.")
    if not (isinstance(model, str) or hasattr(model, "predict") or callable(model)):
        raise GlmpdpError(
            f"A {type(model).__name__} is not a model that glmpdp supports. Pass a statsmodels "
            "result, an object with predict, a function of a DataFrame, or a column name."
        )
    kind = type(model)
    says = getattr(kind, "is_fitted", None) or getattr(kind, "__sklearn_is_fitted__", None)
    if callable(says):
        is_fitted = says(model)
    else:
        is_sklearn = kind.__module__.startswith("sklearn.")
        is_fitted = not is_sklearn or any(name.endswith("_") for name in vars(model))
    if not is_fitted:
        raise GlmpdpError(f"This {kind.__name__} is not fitted. Call its fit first.")


def describe(model: Any, link: Link | None) -> Output:
    model = unwrapped(model)
    reader, overridden = _lookup(model, READERS)
    if reader is None:
        return unknown.describe(model, link)
    output = reader.describe(model, link)
    if overridden:
        return replace(output, mean=unknown.describe(model, output.link or link).mean)
    return output


def read(model: Any, request: Request) -> Model:
    """Any model that `explain` takes."""
    if isinstance(model, str):
        return _read_rates(model, request)
    model = unwrapped(model)
    reader, overridden = _lookup(model, READERS)
    if reader is None:
        return unknown.read(model, request)
    found = reader.read(model, request)
    if overridden and not reader.carries_data:  # the self-test will tell whether it matters
        own = with_offset(lambda frame: own_mean(model, frame), found.link or request.link)
        return replace(found, predict=own)
    return found


def _read_rates(name: str, request: Request) -> Model:
    if name not in request.frame.columns:
        raise GlmpdpError(
            f"The data has no column {name!r} of rates. {did_you_mean(name, request.frame.columns)}"
        )
    predict = with_offset(lambda frame: floats(frame[name], "Rates"), request.link)
    return Rates(name=f"column {name}", inputs={}, predict=predict, response=name, column=name)
