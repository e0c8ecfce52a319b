"""XGBoost's Booster and scikit-learn wrappers."""

import json
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.rows import Array
from glmpdp.errors import GlmpdpError
from glmpdp.models.model import Model
from glmpdp.readers.base import Output, Request
from glmpdp.readers.columns import NUMBER, categories, event_of, match_columns, multiclass
from glmpdp.readers.objectives import meaning
from glmpdp.structure.ensemble import Encoder, Ensemble, Tree, as_float32, by_position
from glmpdp.structure.inputs import Input, as_predictions
from glmpdp.structure.links import IDENTITY, Link

UNFITTED_BASES = (0.0, 0.5)  # XGBoost estimates its base score only for its own objectives


def describe(model: Any, stated: Link | None) -> Output:
    return _output(model, json.loads(_booster(model).save_config())["learner"], stated)[0]


def _booster(model: Any) -> Any:
    return model.get_booster() if hasattr(model, "get_booster") else model


def _base_score(learner: Any) -> float:
    return float(np.float32(learner["learner_model_param"]["base_score"].strip("[]")))


def _output(model: Any, learner: Any, stated: Link | None) -> tuple[Output, bool]:
    """Also whether its `predict` and base score are raw scores, not means."""
    booster, shape, objective = (
        _booster(model),
        learner["learner_model_param"],
        learner["objective"],
    )
    if int(shape["num_class"]) > 1 or int(shape.get("num_target", 1)) > 1:
        raise multiclass("XGBoost model")
    name, event = objective["name"], event_of(model)
    power = objective.get("tweedie_regression_param", {}).get("tweedie_variance_power")
    link, family = meaning(name, power and float(power))
    is_raw = name == "binary:logitraw"
    if callable(getattr(model, "objective", None)) and event is None:
        name, link, family, is_raw = "custom", stated, None, True
    elif (
        booster is model
        and name == "reg:squarederror"
        and stated not in (None, IDENTITY)
        and _base_score(learner) in UNFITTED_BASES
    ):
        raise GlmpdpError(
            "This Booster may have been trained with obj=, which XGBoost does not record, so its "
            "predictions may be raw scores or means. Pass a function that returns the mean, as in "
            "lambda d: np.exp(booster.predict(xgboost.DMatrix(d[columns])))."
        )

    def mean(given: Any, offset: Array | None) -> Array:
        import xgboost

        if booster is model:
            matrix = xgboost.DMatrix(given, base_margin=offset, enable_categorical=True)
            found = booster.predict(matrix, output_margin=is_raw)
        elif event is None or is_raw:
            found = model.predict(given, base_margin=offset, output_margin=is_raw)
        else:
            found = model.predict_proba(given, base_margin=offset)[:, 1]
        found = as_predictions(found, given.shape[0])
        return link.inverse(found) if is_raw and link else found

    return Output(f"XGBoost ({name})", mean, link, family, event), is_raw


def read(model: Any, request: Request) -> Model:
    booster = _booster(model)
    learner = json.loads(booster.save_raw("json"))["learner"]
    output, is_raw = _output(model, learner, request.link)
    outer = learner["gradient_booster"]
    forest = outer.get("gbtree", outer)["model"]
    stored = booster.feature_names
    names = match_columns(stored, booster.num_features(), request)
    inputs = _inputs(names, learner, forest, request.frame)

    def prepare(frame: pd.DataFrame) -> Any:
        return frame.set_axis(stored, axis=1) if stored else frame.to_numpy(dtype=float)

    if output.link is None:
        return output.opaque(inputs, prepare, "the link of its objective is not known")
    if "trees" not in forest:
        return output.opaque(inputs, prepare, "it is a linear booster, with no trees")
    ensemble = _ensemble(model, learner, inputs, IDENTITY if is_raw else output.link)
    return output.trees(inputs, prepare, ensemble)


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
    weights = outer.get("weight_drop") or forest.get("weight_drop") or [1.0] * len(trees)
    missing = getattr(model, "missing", None)
    encoders = {
        name: _encoder(as_float32 if given.levels is None else by_position(given.levels), missing)
        for name, given in inputs.items()
    }
    return Ensemble(
        [_tree(tree, weight) for tree, weight in zip(trees, weights)],
        encoders,
        absent=np.nan,
        base=float(link.forward(np.array(_base_score(learner)))),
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
