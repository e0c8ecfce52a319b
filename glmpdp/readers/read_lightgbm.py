"""LightGBM's Booster and scikit-learn wrappers."""

import itertools
import re
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.column import encode
from glmpdp.data.rows import Array
from glmpdp.errors import GlmpdpError
from glmpdp.models.model import Model
from glmpdp.readers.base import Output, Request
from glmpdp.readers.columns import NUMBER, categories, event_of, match_columns, multiclass
from glmpdp.readers.objectives import meaning
from glmpdp.structure.ensemble import (
    Encoder,
    Ensemble,
    Tree,
    as_float64,
    by_position,
    set_bits,
)
from glmpdp.structure.inputs import Input, with_offset
from glmpdp.structure.links import Link

ZERO = 1.0000000180025095e-35  # LightGBM reads anything this small as zero


def describe(model: Any, stated: Link | None) -> Output:
    booster = getattr(model, "booster_", model)
    return _output(model, booster.model_to_string(num_iteration=1), stated)[0]


def _output(model: Any, text: str, stated: Link | None) -> tuple[Output, float]:
    """Also the factor by which a binary objective multiplies the raw score."""
    booster = getattr(model, "booster_", model)
    head = _fields(text.partition("\nTree=")[0])
    objective, *options = head.get("objective", "custom").split()
    if head["num_tree_per_iteration"] != "1":
        raise multiclass("LightGBM model")
    power = re.search(r"\[tweedie_variance_power: ([\d.]+)\]", text[text.rfind("end of trees") :])
    link, family = meaning(objective, float(power[1]) if power else None)
    # With a custom objective LightGBM returns raw scores, whatever their link.
    raw = stated if objective == "custom" else None
    link = None if "sqrt" in options else raw or link
    scale = next((float(o.split(":")[1]) for o in options if o.startswith("sigmoid:")), 1.0)

    def predict(given: Any) -> Array:
        scores = booster.predict(given)
        return scores if raw is None else raw.inverse(scores)

    shifted = with_offset(predict, link or stated)

    def mean(given: Any, offset: Array | None) -> Array:
        return shifted(given, None if offset is None else offset * scale)

    return Output(f"LightGBM ({objective})", mean, link, family, event_of(model)), scale


def read(model: Any, request: Request) -> Model:
    booster = getattr(model, "booster_", model)
    text = booster.model_to_string()
    output, scale = _output(model, text, request.link)
    head, *trees = map(_fields, text.partition("\nend of trees")[0].split("\nTree="))
    names = match_columns(booster.feature_name(), booster.num_feature(), request)
    inputs = _inputs(names, head["feature_infos"].split(), booster.pandas_categorical, request)
    prepare = partial(_numbers, inputs=inputs)
    if output.link is None:
        return output.opaque(inputs, prepare, "the link of its objective is not known")
    if any(tree.get("is_linear") == "1" for tree in trees):
        return output.opaque(inputs, prepare, "its trees are linear, not constant, in their leaves")
    return output.trees(inputs, prepare, _ensemble(head, trees, inputs, scale))


def refuse_folds(model: Any, request: Request) -> Model:
    raise GlmpdpError(
        "A CVBooster holds one model for each fold, and so has no single prediction. Pass one of "
        "its .boosters, or a function that averages them."
    )


def _fields(block: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in block.splitlines())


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
