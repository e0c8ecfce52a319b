"""CatBoost's splits on categorical features, as tables that its own leaf indexes fill.

Such a split thresholds a statistic of hashed levels, perhaps joined with numeric splits. Whatever
the statistic, the answer depends only on those levels and on the sides of those splits.
"""

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.column import locate, plain
from glmpdp.data.rows import Array
from glmpdp.errors import GlmpdpError
from glmpdp.structure.ensemble import Encoder, Ensemble, Oblivious, Question, as_float32

MAX_CELLS = 2_000_000  # of all the tables together
# By feature: the borders of a number that a split joins in, or None for a feature's levels.
Projection = tuple[tuple[int, tuple[float, ...] | None], ...]


def read_questions(
    model: Any, dump: dict[str, Any], names: list[str], data: pd.DataFrame
) -> Ensemble | str:
    """The ensemble; or why it cannot be read."""
    info, trees = dump["features_info"], dump.get("oblivious_trees")
    if not trees or not any(tree["splits"] for tree in trees):
        return "its trees are not oblivious, and split on statistics of categorical features"
    floats, hashed = (info.get(kind, []) for kind in ("float_features", "categorical_features"))
    borders = {f["flat_feature_index"]: as_float32(f["borders"] or []) for f in floats}
    levels = {
        k: plain(pd.Index(data[names[k]].unique()))
        for k in (f["flat_feature_index"] for f in hashed)
    }
    if any(values.dtype.kind == "f" for values in levels.values()):
        return "a categorical feature holds floats"
    wanted: dict[Projection, dict[int, tuple[int, int]]] = {}
    questions: dict[int, Question] = {}
    for t, tree in enumerate(trees):
        for d, split in enumerate(tree["splits"] or []):
            if split["split_type"] != "FloatFeature":
                wanted.setdefault(_projection(split, info), {})[split["split_index"]] = t, d
            elif split["split_index"] not in questions:
                k = floats[split["float_feature_index"]]["flat_feature_index"]
                classes = _sides(borders[k], (split["border"],))
                questions[split["split_index"]] = Question({k: classes}, np.array([0, 1]))
    sizes = (math.prod(len(levels[k]) if c is None else len(c) + 1 for k, c in p) for p in wanted)
    if sum(sizes) > MAX_CELLS:
        return "its categorical features make too many combinations to tabulate"
    for projection, places in wanted.items():
        classes_of = {
            k: np.arange(len(levels[k])) if c is None else _sides(borders[k], c)
            for k, c in projection
        }
        for index, answers in _answers(model, projection, levels, places).items():
            questions[index] = Question(classes_of, answers)
    encoders: dict[int, Encoder] = {
        k: partial(_level, names[k], known) for k, known in levels.items()
    }
    for one in floats:
        k = one["flat_feature_index"]
        encoders[k] = partial(_bin, borders[k], one["nan_value_treatment"] == "AsTrue")
    scale, bias = dump["scale_and_bias"]
    read = [
        Oblivious(
            [questions[s["split_index"]] for s in tree["splits"] or []],
            scale * np.array(tree["leaf_values"]),
        )
        for tree in trees
    ]
    return Ensemble(
        (), {name: encoders[k] for k, name in enumerate(names)}, float(np.sum(bias)), oblivious=read
    )


def _projection(split: dict[str, Any], info: dict[str, Any]) -> Projection:
    floats, hashed = info.get("float_features", []), info["categorical_features"]
    elements = [split]
    if split["split_type"] == "OnlineCtr":  # numbered after the numeric and one-hot splits
        before = sum(len(f.get("borders") or f.get("values") or []) for f in floats + hashed)
        stops = before + np.cumsum([len(ctr["borders"]) for ctr in info["ctrs"]])
        elements = info["ctrs"][np.searchsorted(stops, split["split_index"], "right")]["elements"]
    found: dict[int, Any] = {}
    for one in elements:
        if "cat_feature_index" in one:
            found[hashed[one["cat_feature_index"]]["flat_feature_index"]] = None
        else:
            k = floats[one["float_feature_index"]]["flat_feature_index"]
            found[k] = tuple(sorted({*found.get(k, ()), one["border"]}))
    return tuple(sorted(found.items()))


def _sides(borders: Array, own: tuple[float, ...]) -> Array:
    """For each bin between all of a feature's borders, how many of these it lies above."""
    return np.append(0, np.searchsorted(as_float32(own), borders, side="right"))


def _answers(
    model: Any,
    projection: Projection,
    levels: dict[int, pd.Index],
    places: dict[int, tuple[int, int]],
) -> dict[int, Array]:
    """Ask the model itself, on one row for each combination."""
    from catboost import Pool

    def above(borders: tuple[float, ...]) -> Array:
        with np.errstate(over="ignore"):  # the border that sets missing values apart is the largest
            return np.nextafter(np.array(borders, np.float32), np.inf)

    axes = {k: levels[k] if c is None else pd.Index([-np.inf, *above(c)]) for k, c in projection}
    shape = [len(axis) for axis in axes.values()]
    codes = dict(zip(axes, np.indices(shape).reshape(len(shape), -1)))
    first = np.zeros(math.prod(shape), np.intp)
    columns = {
        name: axes.get(k, levels.get(k, pd.Index([0.0]))).take(codes.get(k, first))
        for k, name in enumerate(model.feature_names_)
    }
    pool = Pool(pd.DataFrame(columns), cat_features=list(levels))
    return {
        index: (model.calc_leaf_indexes(pool, t, t + 1, thread_count=1) >> d & 1).reshape(shape)
        for index, (t, d) in places.items()
    }


def _bin(borders: Array, missing_is_high: bool, values: pd.Index) -> Array:
    numbers = as_float32(values)
    return np.where(
        np.isnan(numbers), len(borders) * missing_is_high, np.searchsorted(borders, numbers)
    )


def _level(name: str, levels: pd.Index, values: pd.Index) -> Array:
    found = locate(values, levels)
    if found.min(initial=0) < 0:
        raise GlmpdpError(
            f"CatBoost cannot be given {name} = {values[found < 0][0]!r}: it does not occur in "
            "the data. Leave it out."
        )
    return found
