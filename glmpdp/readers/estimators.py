"""Models in the manner of scikit-learn: its own, pipelines, glum, and anything with `predict`."""

import re
from dataclasses import replace
from typing import Any

import pandas as pd

from glmpdp.data.agreement import columns_read
from glmpdp.data.grid import MAX_POINTS
from glmpdp.data.rows import spaced
from glmpdp.errors import GlmpdpError
from glmpdp.models.model import Input, Model, with_offset
from glmpdp.readers.columns import (
    NUMBER,
    Request,
    categories,
    event_of,
    match_columns,
    multiclass,
    own_mean,
)
from glmpdp.readers.read_sklearn import read_trees
from glmpdp.structure.ensemble import Unreadable
from glmpdp.structure.families import Family, tweedie
from glmpdp.structure.links import IDENTITY, LINKS, LOG, LOGIT, Link

# Words by which a class, loss or objective says that it has a log link, with the Tweedie power.
LOG_LOSSES = {"poisson": 1.0, "gamma": 2.0, "tweedie": 1.5}
POWER_NAMES = ("power", "tweedie_variance_power")


def read_estimator(model: Any, request: Request) -> Model:
    if getattr(model, "n_outputs_", 1) > 1:
        raise multiclass(type(model).__name__)
    if type(model).__module__.startswith("glum"):
        return _read_glum(model, request)
    stored, count = (
        getattr(model, "feature_names_in_", None),
        getattr(model, "n_features_in_", None),
    )
    if stored is None and count is None:
        return read_function(lambda frame: own_mean(model, frame), request, model)
    names = match_columns(stored, len(stored) if stored is not None else count or 0, request)
    link, family = _link_and_family(model)

    def predict(frame: pd.DataFrame) -> Any:
        return own_mean(
            model, frame.to_numpy() if stored is None else frame.set_axis(stored, axis=1)
        )

    read = Model(
        kind=type(model).__name__,
        inputs=_pipeline_inputs(model, names, stored),
        predict=with_offset(predict, link or request.link),
        link=link,
        family=family,
        event=event_of(model),
    )
    try:
        inputs, ensemble = read_trees(model, names)
    except Unreadable as reason:
        return replace(read, why_batched=str(reason))
    return replace(
        read, inputs=inputs, ensemble=ensemble, native=link or IDENTITY, why_batched=None
    )


def _pipeline_inputs(model: Any, names: list[str], stored: Any) -> dict[str, Input]:
    """Take the levels from a first step that encodes, which may else price an unseen one as 0."""
    inputs = dict.fromkeys(names, Input())
    if stored is None or not hasattr(model, "steps"):
        return inputs
    column = dict(zip(stored, names))
    first = model.steps[0][1]
    steps = [step for _, step, _ in getattr(first, "transformers_", [(None, first, None)])]
    steps = [step for step in steps if step != "drop"]
    if all(hasattr(step, "feature_names_in_") for step in steps):
        read = {name for step in steps for name in step.feature_names_in_}
        inputs = {column[name]: Input(used=name in read) for name in stored}
    for step in steps:
        given = getattr(step, "feature_names_in_", [])
        for name, levels in zip(given, getattr(step, "categories_", [])):
            inputs[column[name]] = Input(levels=pd.Index(levels[~pd.isna(levels)]))
    return inputs


def _link_and_family(model: Any) -> tuple[Link | None, Family | None]:
    """From the last step of a pipeline or the winner of a search."""
    while hasattr(model, "steps") or hasattr(model, "best_estimator_"):
        model = model.steps[-1][1] if hasattr(model, "steps") else model.best_estimator_
    kind = type(model).__name__
    averaged = any(word in kind for word in ("Forest", "Tree"))
    if event_of(model) is not None:
        logistic = any(word in kind for word in ("Logistic", "Boost", "LGBM", "XGB"))
        return LOGIT if logistic and "Ada" not in kind else None, Family("binomial")
    if type(model).__module__.startswith("glum"):
        return _glum_link_and_family(model)
    options = model.get_params() if hasattr(model, "get_params") else {}
    said = [options.get(name) for name in ("loss", "objective", "loss_function", "criterion")]
    words = " ".join([kind, *(word for word in said if isinstance(word, str))]).lower()
    for word, power in LOG_LOSSES.items():
        if word in words:
            power = next((options[n] for n in POWER_NAMES if options.get(n) is not None), power)
            stated = re.search(r"variance_power=([\d.]+)", words)  # as CatBoost writes it
            power = float(stated[1]) if stated else power
            linear = options.get("link") == "identity" or (
                options.get("link") == "auto" and power <= 0
            )
            return None if averaged else IDENTITY if linear else LOG, tweedie(power)
    squares = "squared_error" in words or kind in (
        "LinearRegression",
        "Ridge",
        "Lasso",
        "ElasticNet",
    )
    plain = not averaged and (squares or "GradientBoosting" in kind)
    return IDENTITY if plain else None, Family("gaussian") if squares else None


def _glum_link_and_family(model: Any) -> tuple[Link | None, Family | None]:
    link = LINKS.get(type(model.link_instance).__name__.removesuffix("Link").lower())
    distribution = model.family_instance
    if hasattr(distribution, "power"):
        return link, tweedie(distribution.power)
    if hasattr(distribution, "theta"):
        return link, Family("negative_binomial", alpha=distribution.theta)
    name = type(distribution).__name__.removesuffix("Distribution").lower()
    name = {"normal": "gaussian", "inversegaussian": "inverse_gaussian"}.get(name, name)
    return link, Family(name) if name in (
        "gaussian",
        "poisson",
        "gamma",
        "binomial",
        "inverse_gaussian",
    ) else None


def _read_glum(model: Any, request: Request) -> Model:
    link, family = _glum_link_and_family(model)
    levels = getattr(model, "categorical_levels_", None) or {}
    if hasattr(model, "X_model_spec_"):
        needed = model.X_model_spec_.required_variables
        stored = [name for name in request.frame.columns if name in needed]
        inputs = dict.fromkeys(stored, Input())
        for code, (_, state) in model.X_model_spec_.encoder_state.items():
            name = code.removeprefix("C(").removesuffix(")")
            if name in inputs and "categories" in state:
                inputs[name] = categories(state["categories"])
    else:
        stored = list(dict.fromkeys(model.term_names_))
        names = match_columns(stored, model.n_features_in_, request)
        inputs = {
            n: categories(levels[s]) if s in levels else NUMBER for n, s in zip(names, stored)
        }
    predict = with_offset(lambda frame: model.predict(frame.set_axis(stored, axis=1)), link)
    why = "it is a glum model, which is read through its predictions"
    return Model("glum GLM", inputs, predict, link, family, why_batched=why)


def read_function(function: Any, request: Request, model: Any = None) -> Model:
    """A function of a frame. Every column that has no other role is a feature."""
    frame = request.frame
    link, family = (None, None) if model is None else _link_and_family(model)
    try:
        used = columns_read(function, frame.take(spaced(len(frame), 200)))
    except Exception as error:
        raise GlmpdpError(
            f"The model fails on the data ({type(error).__name__}: {error}). It must take a "
            "DataFrame with these columns and return one number a row."
        ) from error
    listed = match_columns(request.candidates, len(request.candidates), request)
    if request.features is None:
        listed = [name for name in listed if not _is_label(frame[name])]
    names = [name for name in frame.columns if name in used or name in listed]
    return Model(
        kind="function" if model is None else type(model).__name__,
        inputs={name: Input(used=True if name in used else None) for name in names},
        predict=with_offset(function, link or request.link),
        link=link,
        family=family,
        event=None if model is None else event_of(model),
        takes_frame=True,
    )


def _is_label(series: pd.Series) -> bool:
    """Text that names records, or has too many values to be drawn."""
    if series.dtype.kind != "O":
        return False
    return series.astype(str).nunique() > min(max(len(series) // 2, 50), MAX_POINTS)
