"""XGBoost's Booster and scikit-learn wrappers."""

import json
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.rows import Array
from glmpdp.errors import GlmpdpError
from glmpdp.models.model import Input, Model, as_predictions
from glmpdp.readers.columns import NUMBER, Request, categories, event_of, match_columns, multiclass
from glmpdp.structure.ensemble import Encoder, Ensemble, Tree, as_float32, by_position
from glmpdp.structure.families import Family, tweedie
from glmpdp.structure.links import IDENTITY, LOG, LOGIT, Link

OBJECTIVES = {
    "reg:squarederror": (IDENTITY, "gaussian"),
    "reg:absoluteerror": (IDENTITY, None),
    "reg:pseudohubererror": (IDENTITY, None),
    "reg:quantileerror": (IDENTITY, None),
    "reg:squaredlogerror": (IDENTITY, None),
    "binary:logitraw": (IDENTITY, None),
    "count:poisson": (LOG, "poisson"),
    "reg:gamma": (LOG, "gamma"),
    "reg:tweedie": (LOG, "tweedie"),
    "binary:logistic": (LOGIT, "binomial"),
    "reg:logistic": (LOGIT, "binomial"),
}


def read(model: Any, request: Request) -> Model:
    wrapped = hasattr(model, "get_booster")
    booster = model.get_booster() if wrapped else model
    learner = json.loads(booster.save_raw("json"))["learner"]
    shape, objective = learner["learner_model_param"], learner["objective"]
    if int(shape["num_class"]) > 1 or int(shape.get("num_target", 1)) > 1:
        raise multiclass("XGBoost model")
    outer = learner["gradient_booster"]
    forest = outer.get("gbtree", outer)["model"]
    stored = booster.feature_names
    names = match_columns(stored, booster.num_features(), request)
    inputs = _inputs(names, learner, forest, request.frame)
    link, family = OBJECTIVES.get(objective["name"], (None, None))
    power = float(objective.get("tweedie_regression_param", {}).get("tweedie_variance_power", 0))

    def predict(frame: pd.DataFrame, offset: Array | None) -> Array:
        import xgboost

        given = frame.set_axis(stored, axis=1) if stored else frame.to_numpy(dtype=float)
        if not wrapped:
            matrix = xgboost.DMatrix(given, base_margin=offset, enable_categorical=True)
            found = booster.predict(matrix)
        elif event_of(model) is None:
            found = model.predict(given, base_margin=offset)
        else:
            found = model.predict_proba(given, base_margin=offset)[:, 1]
        return as_predictions(found, len(frame))

    read = Model(
        kind=f"XGBoost ({objective['name']})",
        inputs=inputs,
        predict=predict,
        link=link,
        family=tweedie(power) if family == "tweedie" else Family(family) if family else None,
        event=event_of(model),
    )
    if link is None:
        return replace(read, why_batched="the link of its objective is not known")
    if "trees" not in forest:
        return replace(read, why_batched="it is a linear booster, with no trees")
    return replace(read, why_batched=None, ensemble=_ensemble(model, learner, inputs, link))


def _inputs(names: list[str], learner: Any, forest: Any, frame: pd.DataFrame) -> dict[str, Input]:
    inputs = dict.fromkeys(names, NUMBER)
    encodings = forest.get("cats", {}).get("enc") or [None] * len(names)
    for name, kind, encoding in zip(names, learner["feature_types"], encodings):
        if kind != "c":
            continue
        if encoding:
            inputs[name] = categories(_levels(name, encoding, frame[name]))
        elif frame[name].dtype.kind in "iuf":
            inputs[name] = replace(NUMBER, as_levels=True)
        else:
            raise GlmpdpError(
                f"This XGBoost model does not record the categories of {name!r}, so they cannot "
                "be matched by value. Train it with XGBoost 3.1 or later on a pandas frame."
            )
    return inputs


def _levels(name: str, encoding: dict[str, Any], series: pd.Series) -> list[Any]:
    if "offsets" not in encoding:
        return encoding["values"]
    stored, ends = np.array(encoding["values"]).astype(np.uint8).tobytes(), encoding["offsets"]
    if stored.isascii():
        return [stored[start:stop].decode() for start, stop in pairwise(ends)]
    # XGBoost counts characters but stores bytes, which cuts accented names short. The data's own
    # levels are the model's when they would be stored the same way.
    as_given = series.astype("category").cat.categories
    for levels in (list(as_given), sorted(series.dropna().unique())):
        sizes = [[len(text) for text in levels], [len(text.encode()) for text in levels]]
        if np.diff(ends).tolist() in sizes and "".join(levels).encode().startswith(stored):
            return levels
    raise GlmpdpError(
        f"XGBoost does not store the accented categories of {name!r} whole. Give the column the "
        'dtype "category" with the same categories, in the same order, as in training.'
    )


def _ensemble(model: Any, learner: Any, inputs: dict[str, Input], link: Link) -> Ensemble:
    outer = learner["gradient_booster"]
    forest = outer.get("gbtree", outer)["model"]
    trees, best = forest["trees"], learner["attributes"].get("best_iteration")
    if best is not None and hasattr(model, "get_booster"):  # a bare Booster uses every tree
        trees = trees[: forest["iteration_indptr"][int(best) + 1]]
    weights = outer.get("weight_drop") or [1.0] * len(trees)
    missing = getattr(model, "missing", None)
    encoders = {
        name: _encoder(as_float32 if given.levels is None else by_position(given.levels), missing)
        for name, given in inputs.items()
    }
    score = np.float32(learner["learner_model_param"]["base_score"].strip("[]"))
    return Ensemble(
        [_tree(tree, weight) for tree, weight in zip(trees, weights)],
        encoders,
        base=float(link.forward(np.array(score, dtype=float))),
        offset_replaces_base=True,
        tolerance=2e-5,
    )


def _encoder(plain: Encoder, missing: float | None) -> Encoder:
    """The wrapper's `missing=` value is missing wherever it occurs, as a category's code too."""

    def encoder(values: pd.Index) -> Array:
        numbers = plain(values)
        return np.where(
            numbers == np.float32(np.nan if missing is None else missing), np.nan, numbers
        )

    return encoder


def _tree(tree: dict[str, Any], weight: float) -> Tree:
    left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
    conditions = np.array(tree["split_conditions"], dtype=np.float32)
    codes = np.array(tree["categories"], dtype=int)
    places = zip(tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"])
    # Listed categories go right, so the children of those splits change places.
    swap = np.array(tree["split_type"]) == 1
    return Tree(
        np.where(left < 0, -1, tree["split_indices"]),
        np.nextafter(conditions, np.float32(-np.inf)).astype(float),  # x < t, as x <= t'
        np.where(swap, right, left),
        np.where(swap, left, right),
        np.array(tree["default_left"], dtype=bool) ^ swap,
        conditions.astype(float) * weight,
        {node: codes[start : start + size] for node, start, size in places},
    )
