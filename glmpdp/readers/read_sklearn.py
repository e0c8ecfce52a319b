"""scikit-learn's own tree ensembles and linear models."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.agreement import DOUBLE, SINGLE
from glmpdp.models.linear import Linear
from glmpdp.models.model import Model
from glmpdp.readers import unknown
from glmpdp.readers.base import Describe, Output, Read, Request
from glmpdp.readers.columns import NUMBER, categories, multiclass, stored_columns
from glmpdp.readers.objectives import meaning
from glmpdp.structure.ensemble import (
    Ensemble,
    Tree,
    as_float32,
    as_float64,
    by_position,
    set_bits,
)
from glmpdp.structure.families import Family, tweedie
from glmpdp.structure.glm import Glm
from glmpdp.structure.inputs import Input
from glmpdp.structure.links import IDENTITY, LOG, LOGIT, Link
from glmpdp.structure.terms import Term, column_term


def _described(model: Any, link: Link | None, family: Family | None, stated: Link | None) -> Output:
    output = unknown.describe(model, link or stated)
    return replace(output, link=link, family=output.family or family)


def _describe_forest(model: Any, stated: Link | None) -> Output:
    """Its trees are averaged on the response scale, so its criterion implies no link."""
    return _described(model, None, meaning(model.criterion)[1], stated)


def _describe_booster(model: Any, stated: Link | None) -> Output:
    return _described(model, *meaning(model.loss), stated)


def _describe_glm(model: Any, stated: Link | None) -> Output:
    from sklearn import linear_model

    if isinstance(model, linear_model.LogisticRegression):
        return _described(model, LOGIT, None, stated)
    if isinstance(model, linear_model.TweedieRegressor):
        is_log = model.link == "log" or (model.link == "auto" and model.power > 0)
        return _described(model, LOG if is_log else IDENTITY, tweedie(model.power), stated)
    for kind, power in ((linear_model.PoissonRegressor, 1), (linear_model.GammaRegressor, 2)):
        if isinstance(model, kind):
            return _described(model, LOG, tweedie(power), stated)
    return _described(model, IDENTITY, tweedie(0), stated)


def _read_glm(model: Any, request: Request) -> Model:
    output = _describe_glm(model, request.link)
    names, prepare = stored_columns(model, request)
    if np.size(model.coef_) != len(names):
        raise multiclass(type(model).__name__)
    terms = Term((), 0), *(column_term(name, k + 1) for k, name in enumerate(names))
    inputs = dict.fromkeys(names, replace(NUMBER, takes_missing=False))
    return Linear(
        **output.fields(inputs, prepare),
        glm=Glm(terms, np.append(model.intercept_, model.coef_).astype(float)),
        tolerance=SINGLE if model.coef_.dtype == np.float32 else DOUBLE,
    )


def _read_forest(model: Any, request: Request) -> Model:
    output = _describe_forest(model, request.link)
    names, prepare = stored_columns(model, request)
    members = getattr(model, "estimators_", [model])
    trees = [_tree(member.tree_, 1 / len(members)) for member in members]
    ensemble = Ensemble(trees, dict.fromkeys(names, as_float32))
    return output.trees(dict.fromkeys(names, NUMBER), prepare, ensemble)


def _read_booster(model: Any, request: Request) -> Model:
    output = _describe_booster(model, request.link)
    names, prepare = stored_columns(model, request)
    inputs = dict.fromkeys(names, replace(NUMBER, takes_missing=False))
    if model.init not in (None, "zero"):
        return output.opaque(inputs, prepare, "it starts from another model's predictions")
    return output.trees(inputs, prepare, _boosted(model, names))


def _read_histogram(model: Any, request: Request) -> Model:
    output = _describe_booster(model, request.link)
    names, prepare = stored_columns(model, request)
    inputs, ensemble = _histogram(model, names)
    return output.trees(inputs, prepare, ensemble)


GLMS = (
    "LinearRegression", "Ridge", "RidgeCV", "ElasticNet", "ElasticNetCV", "LassoCV",
    "LogisticRegression", "PoissonRegressor", "GammaRegressor", "TweedieRegressor",
)  # fmt: skip
TREES: dict[str, tuple[Read, Describe]] = {
    "tree.DecisionTree": (_read_forest, _describe_forest),
    "ensemble.RandomForest": (_read_forest, _describe_forest),
    "ensemble.ExtraTrees": (_read_forest, _describe_forest),
    "ensemble.GradientBoosting": (_read_booster, _describe_booster),
    "ensemble.HistGradientBoosting": (_read_histogram, _describe_booster),
}
READERS: dict[str, tuple[Read, Describe]] = {
    **{f"sklearn.linear_model.{name}": (_read_glm, _describe_glm) for name in GLMS},
    **{f"sklearn.{n}{task}": r for n, r in TREES.items() for task in ("Regressor", "Classifier")},
}


def _tree(tree: Any, weight: float) -> Tree:
    values = tree.value[:, 0, :]
    value = values[:, 0] if values.shape[1] == 1 else values[:, 1] / values.sum(axis=1)
    return Tree(
        np.where(tree.children_left < 0, -1, tree.feature),
        tree.threshold,
        tree.children_left,
        tree.children_right,
        # Before scikit-learn 1.3 trees took no missing values.
        np.asarray(getattr(tree, "missing_go_to_left", np.zeros(len(value))), dtype=bool),
        value * weight,
    )


def _boosted(model: Any, names: list[str]) -> Ensemble:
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
