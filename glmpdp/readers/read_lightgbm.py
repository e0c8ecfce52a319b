"""LightGBM's Booster and scikit-learn wrappers."""

import itertools
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.column import encode
from glmpdp.data.rows import Array
from glmpdp.errors import GlmpdpError
from glmpdp.models.model import Input, Model, with_offset
from glmpdp.readers.columns import NUMBER, Request, categories, event_of, match_columns, multiclass
from glmpdp.structure.ensemble import (
    Encoder,
    Ensemble,
    Tree,
    as_float64,
    by_position,
    set_bits,
)
from glmpdp.structure.families import Family, tweedie
from glmpdp.structure.links import IDENTITY, LOG, LOGIT

PLAIN = ("regression", "regression_l1", "huber", "fair", "quantile", "mape")
LINKS = {"poisson": LOG, "gamma": LOG, "tweedie": LOG, "binary": LOGIT, "cross_entropy": LOGIT}
FAMILIES = {"regression": "gaussian", "binary": "binomial", "cross_entropy": "binomial"}
ZERO = 1.0000000180025095e-35  # LightGBM reads anything this small as zero


def read(model: Any, request: Request) -> Model:
    booster = getattr(model, "booster_", model)
    body, _, tail = booster.model_to_string().partition("\nend of trees")
    head, *trees = (_fields(block) for block in body.split("\nTree="))
    objective, *options = head.get("objective", "custom").split()
    if head["num_tree_per_iteration"] != "1":
        raise multiclass("LightGBM model")
    names = match_columns(booster.feature_name(), booster.num_feature(), request)
    inputs = _inputs(names, head["feature_infos"].split(), booster.pandas_categorical, request)
    link = LINKS.get(objective, IDENTITY if objective in PLAIN and "sqrt" not in options else None)
    custom = objective == "custom"

    def predict(frame: pd.DataFrame) -> Array:
        scores = booster.predict(_numbers(frame, inputs))
        # With a custom objective LightGBM returns raw scores, whatever their link.
        return request.link.inverse(scores) if custom and request.link else scores

    scale = next((float(o.split(":")[1]) for o in options if o.startswith("sigmoid:")), 1.0)
    predictor = with_offset(predict, link or request.link)
    read = Model(
        kind=f"LightGBM ({objective})",
        inputs=inputs,
        predict=lambda frame, offset: predictor(frame, None if offset is None else offset * scale),
        link=link,
        family=_family(objective, tail),
        event=event_of(model),
    )
    if link is None:
        return replace(read, why_batched=f"the link of its objective, {objective}, is not known")
    if any(tree.get("is_linear") == "1" for tree in trees):
        return replace(read, why_batched="its trees are linear, not constant, in their leaves")
    return replace(read, why_batched=None, ensemble=_ensemble(head, trees, inputs, scale))


def _fields(block: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in block.splitlines())


def _family(objective: str, parameters: str) -> Family | None:
    if objective == "tweedie":
        power = re.search(r"\[tweedie_variance_power: ([\d.]+)\]", parameters)
        return tweedie(float(power[1]) if power else 1.5)
    name = objective if objective in ("poisson", "gamma") else FAMILIES.get(objective)
    return Family(name) if name else None


def _numbers(frame: pd.DataFrame, inputs: dict[str, Input]) -> Array:
    """What LightGBM makes of its own training frame: categories by position, all in float64."""
    return np.column_stack(
        [
            frame[name].cat.codes.where(frame[name].notna())
            if isinstance(given.dtype, pd.CategoricalDtype)
            else frame[name]
            for name, given in inputs.items()
        ]
    ).astype(float)


def _inputs(
    names: list[str], infos: list[str], lists: list[list[Any]] | None, request: Request
) -> dict[str, Input]:
    """LightGBM keeps the categories of each pandas column, in order, but not whose they are."""
    inputs = dict.fromkeys(names, NUMBER)
    for name, info in zip(names, infos):
        if info != "none" and not info.startswith("["):  # declared categorical, and given as codes
            inputs[name] = replace(NUMBER, as_levels=True)
    if lists:
        for k, levels in zip(_owners(names, infos, lists, request.frame), lists):
            inputs[names[k]] = categories(levels)
    return inputs


def _owners(
    names: list[str], infos: list[str], lists: list[list[Any]], frame: pd.DataFrame
) -> tuple[int, ...]:
    def evidence(name: str, info: str) -> Array:
        codes = np.array(re.findall(r"[^\[\]:]+", info.replace("none", "")), dtype=float)
        fits = [((codes % 1 == 0) & (codes >= -1) & (codes < len(one))).all() for one in lists]
        if not any(fits):
            return np.full(len(lists), -np.inf)
        series = frame[name]
        values = encode(series.iloc[:: len(series) // 2000 + 1]).values.astype(object)
        known = np.array([values.isin(levels).mean() for levels in lists])
        declared = len(codes) > 0 and not info.startswith("[")
        return np.where(fits, known + 4 * (series.dtype.kind == "O") + 2 * declared, -np.inf)

    scores = np.array([evidence(name, info) for name, info in zip(names, infos)])
    possible = np.flatnonzero(np.isfinite(scores).any(axis=1))
    # Columns that are text or declared categorical come first; a few of the rest may join them.
    likely = np.sort(possible[np.argsort(-scores[possible].max(axis=1))[: len(lists) + 3]])
    ranked = sorted(
        (
            (scores[owners, range(len(lists))].sum(), owners)
            for owners in itertools.combinations(likely.tolist(), len(lists))
        ),
        reverse=True,
    )
    if not ranked or ranked[0][0] == -np.inf or (ranked[1:] and ranked[0][0] == ranked[1][0]):
        raise GlmpdpError(
            "It is not clear which columns LightGBM was given as pandas categories. Give those "
            'columns the dtype "category" in the data, as they had in training.'
        )
    return ranked[0][1]


def _ensemble(
    head: dict[str, str], trees: list[dict[str, str]], inputs: dict[str, Input], scale: float
) -> Ensemble:
    weight = scale / len(trees) if "average_output" in head else scale
    zeros: set[int] = set()
    read = [_tree(fields, weight, zeros) for fields in trees]
    encoders = {
        name: _number_encoder(k in zeros) if given.levels is None else by_position(given.levels)
        for k, (name, given) in enumerate(inputs.items())
    }
    return Ensemble(read, encoders, offset_scale=scale)


def _number_encoder(zero_is_missing: bool) -> Encoder:
    def encoder(values: pd.Index) -> Array:
        numbers = as_float64(values)
        return np.where(np.abs(numbers) <= ZERO, np.nan if zero_is_missing else 0.0, numbers)

    return encoder


def _tree(fields: dict[str, str], weight: float, zeros: set[int]) -> Tree:
    def array(name: str, dtype: Any = int) -> Array:
        return np.array(fields.get(name, "").split(), dtype=dtype)

    feature, threshold = array("split_feature"), array("threshold", float)
    leaves, decision = array("leaf_value", float), array("decision_type")
    missing_type = decision >> 2  # 0: NaN counts as zero; 1: zero counts as missing; 2: NaN
    is_set = decision & 1 > 0
    zeros.update(feature[(missing_type == 1) & ~is_set].tolist())
    missing_left = np.where(missing_type == 0, threshold >= 0, decision & 2 > 0) & ~is_set
    words, starts = array("cat_threshold"), array("cat_boundaries")
    sets = {
        int(node): set_bits(words[starts[int(threshold[node])] : starts[int(threshold[node]) + 1]])
        for node in np.flatnonzero(is_set)
    }

    def nodes(splits: Array, at_leaves: Any) -> Array:
        return np.concatenate([splits, np.full(len(leaves), at_leaves)])

    def children(name: str) -> Array:
        child = array(name)
        return nodes(np.where(child < 0, len(feature) + ~child, child), -1)

    return Tree(
        nodes(feature, -1),
        nodes(threshold, 0.0),
        children("left_child"),
        children("right_child"),
        nodes(missing_left, False),
        np.concatenate([np.zeros(len(feature)), leaves * weight]),
        sets,
    )
