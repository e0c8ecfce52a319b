"""`explain`: from a model and data to an `Explainer`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.binding.balance import warn_of_imbalance
from glmpdp.binding.bind import bind
from glmpdp.data.book import as_frame, owned
from glmpdp.errors import GlmpdpError
from glmpdp.explainer import Explainer
from glmpdp.readers.registry import private_copy
from glmpdp.specification import UNSET, Specification


def explain(
    model: Any,
    data: Any = None,
    *,
    exposure: Any = None,
    offset: Any = None,
    weights: Any = UNSET,
    target: Any = None,
    features: Sequence[str] | None = None,
    link: Any = None,
    family: Any = None,
    derived: Mapping[str, Any] | None = None,
    label: str | None = None,
    cluster: Any = None,
    controls: Mapping[str, Any] | None = None,
    covariance: Any = UNSET,
) -> Explainer:
    """Bind a model to records, a unit and an engine.

    Parameters
    ----------
    model
        A statsmodels result; a LightGBM, XGBoost, CatBoost or scikit-learn model; anything with
        `predict`; a function of a DataFrame; or the name of a column of rates.
    data
        A pandas or polars frame. For a statsmodels fit the default is the rows that it used.
    exposure, offset, weights, target
        A column name, or values. `weights="auto"` is exposure x the fit's own weights, `None` is
        the plain mean, and anything else is the whole weight.
    features
        The features to explain. For a model trained on an array, its columns in order.
    link, family
        Names or statsmodels objects, for a model that does not state them.
    derived
        Columns that move with their sources, as expressions or functions of the frame. Exact
        functions of one other input are found unaided; `{}` keeps every column apart.
    label
        The model's name in summaries and plots.
    cluster
        A column or values that group dependent rows, such as a policy's years. By default the
        fit's own groups; False for none. Every interval, test and fold respects it.
    controls
        Inputs that are no rating factors, with the value to price at, as in `{"year": 2010}`.
        Data that lacks one, or has a level that the fit never saw, is priced at that value.
    covariance
        "auto" is the fit's covariance, unless the data shows it to be materially wrong. "fit"
        keeps the fit's own.

    Returns
    -------
    Explainer
        Pass it to any other function. `explain(explainer, ...)` changes only what is given.

    Examples
    --------
    >>> import glmpdp as gp
    >>> book = gp.datasets.motor(1000)
    >>> gp.explain(lambda d: 0.002 * d.age, book, exposure="expo", features=["age"]).unit
    'prediction per expo'
    """
    stated = {
        "exposure": exposure,
        "offset": offset,
        "target": target,
        "features": _names(features),
        "link": link,
        "family": family,
        "derived": derived,
        "label": label,
        "cluster": cluster,
        "controls": controls,
    }
    options = {name: value for name, value in stated.items() if value is not None}
    options |= {
        n: v for n, v in (("weights", weights), ("covariance", covariance)) if v is not UNSET
    }
    if isinstance(model, Explainer) and data is None and not options:
        return model
    given = specification_of(model)
    if data is not None:
        given = given.on(owned(as_frame(data)), list(options))
    explainer = bind(given.changed(**{name: _kept(value) for name, value in options.items()}))
    if target is not None or not explainer.is_training:
        warn_of_imbalance(explainer)
    return explainer


def specification_of(model: Any) -> Specification:
    if not isinstance(model, Explainer):
        return Specification(private_copy(model))
    model.require_unchanged()
    return model.specification


def as_explainer(model: Any) -> Explainer:
    """What every statistic does with its first argument."""
    if not isinstance(model, Explainer):
        return explain(model)
    model.require_unchanged()
    return model


def _names(features: Any) -> tuple[str, ...] | None:
    if features is None or isinstance(features, str):
        return None if features is None else (features,)
    if not pd.api.types.is_list_like(features):
        raise GlmpdpError(f"features must be a list of column names, not {features!r}.")
    return tuple(features)


def _kept(value: Any) -> Any:
    """A copy of an argument that the user might edit later."""
    return value.copy() if isinstance(value, np.ndarray | pd.Series | list | dict) else value
