"""scikit-learn's tree ensembles."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.models.model import Input
from glmpdp.readers.columns import NUMBER, categories
from glmpdp.structure.ensemble import (
    Ensemble,
    Tree,
    Unreadable,
    as_float32,
    as_float64,
    by_position,
    set_bits,
)

FORESTS = ("RandomForest", "ExtraTrees", "DecisionTree", "ExtraTree")


def read_trees(model: Any, names: list[str]) -> tuple[dict[str, Input], Ensemble]:
    kind = type(model).__name__.removesuffix("Regressor").removesuffix("Classifier")
    if not type(model).__module__.startswith("sklearn."):
        raise Unreadable("only its predictions are known")
    if kind == "HistGradientBoosting":
        return _histogram(model, names)
    if kind == "GradientBoosting":
        inputs = dict.fromkeys(names, replace(NUMBER, takes_missing=False))
        return inputs, _boosted(model, names)
    if kind in FORESTS:
        members = getattr(model, "estimators_", [model])
        trees = [_tree(member.tree_, 1 / len(members)) for member in members]
        return dict.fromkeys(names, NUMBER), Ensemble(trees, dict.fromkeys(names, as_float32))
    if kind == "Pipeline":
        raise Unreadable("it is a pipeline, whose steps transform the columns")
    raise Unreadable("it is not a tree ensemble or a statsmodels GLM")


def _tree(tree: Any, weight: float) -> Tree:
    values = tree.value[:, 0, :]
    value = values[:, 0] if values.shape[1] == 1 else values[:, 1] / values.sum(axis=1)
    return Tree(
        np.where(tree.children_left < 0, -1, tree.feature),
        tree.threshold,
        tree.children_left,
        tree.children_right,
        np.asarray(tree.missing_go_to_left, dtype=bool),
        value * weight,
    )


def _boosted(model: Any, names: list[str]) -> Ensemble:
    if model.init not in (None, "zero"):
        raise Unreadable("it starts from another model's predictions")
    scale = 2.0 if model.loss == "exponential" else 1.0
    trees = [_tree(stage[0].tree_, scale * model.learning_rate) for stage in model.estimators_]
    base = scale * model._raw_predict_init(np.zeros((1, len(names)), np.float32)).item()
    return Ensemble(trees, dict.fromkeys(names, as_float32), base=base)


def _histogram(model: Any, names: list[str]) -> tuple[dict[str, Input], Ensemble]:
    inputs = dict.fromkeys(names, NUMBER)
    order = np.arange(len(names))
    if getattr(model, "_preprocessor", None) is not None:
        # Categorical columns are moved to the front, and recoded in sorted order.
        order = np.argsort(~model.is_categorical_, kind="stable")
        found = model._preprocessor.named_transformers_["encoder"].categories_
        for k, levels in zip(order, found):
            inputs[names[k]] = categories(levels[~pd.isna(levels)])
    trees = []
    for (predictor,) in model._predictors:
        nodes = predictor.nodes
        sets = {
            int(node): set_bits(predictor.raw_left_cat_bitsets[nodes["bitset_idx"][node]])
            for node in np.flatnonzero(nodes["is_categorical"] & ~nodes["is_leaf"])
        }
        feature = np.where(nodes["is_leaf"], -1, order[nodes["feature_idx"]])
        links = [nodes[side].astype(int) for side in ("left", "right")]
        missing_left = nodes["missing_go_to_left"].astype(bool)
        trees.append(
            Tree(
                feature,
                nodes["num_threshold"],
                links[0],
                links[1],
                missing_left,
                nodes["value"],
                sets,
            )
        )
    encoders = {
        name: as_float64 if given.levels is None else by_position(given.levels)
        for name, given in inputs.items()
    }
    return inputs, Ensemble(trees, encoders, base=model._baseline_prediction.item())
