"""CatBoost's models, of which those with numeric splits only are read as trees."""

import json
import re
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.rows import Array
from glmpdp.models.model import Input, Model, as_predictions
from glmpdp.readers.columns import NUMBER, Request, event_of, match_columns, multiclass
from glmpdp.structure.ensemble import Ensemble, Tree, as_float32
from glmpdp.structure.families import Family, tweedie
from glmpdp.structure.links import IDENTITY, LOG, LOGIT

PLAIN = ("RMSE", "MAE", "Quantile", "Huber", "MAPE", "Expectile", "LogCosh", "Lq")
LINKS = {"Poisson": LOG, "Tweedie": LOG, "Logloss": LOGIT, "CrossEntropy": LOGIT}
FAMILIES = {"RMSE": "gaussian", "Poisson": "poisson", "Logloss": "binomial"}


def read(model: Any, request: Request) -> Model:
    full_loss = str(model.get_all_params().get("loss_function", "custom"))
    loss = full_loss.split(":")[0]
    if loss.startswith("Multi") or loss == "RMSEWithUncertainty":
        raise multiclass("CatBoost model")
    names = match_columns(model.feature_names_, len(model.feature_names_), request)
    hashed = [*model.get_cat_feature_indices(), *model.get_text_feature_indices()]
    inputs = {n: Input(as_levels=True) if k in hashed else NUMBER for k, n in enumerate(names)}
    link = LINKS.get(loss, IDENTITY if loss in PLAIN else None)
    power = re.search(r"variance_power=([\d.]+)", full_loss)

    def predict(frame: pd.DataFrame, offset: Array | None) -> Array:
        # Raw scores, since what `predict` returns by default differs between CatBoost's classes.
        given = frame.set_axis(model.feature_names_, axis=1)
        raw = as_predictions(model.predict(given, prediction_type="RawFormulaVal"), len(frame))
        return (link or request.link or IDENTITY).inverse(raw if offset is None else raw + offset)

    read = Model(
        kind=f"CatBoost ({loss})",
        inputs=inputs,
        predict=predict,
        link=link,
        family=tweedie(float(power[1]))
        if power
        else Family(FAMILIES[loss])
        if loss in FAMILIES
        else None,
        event=event_of(model),
    )
    if link is None:
        return replace(read, why_batched=f"the link of its loss, {loss}, is not known")
    if hashed:
        return replace(read, why_batched="it splits on statistics of categorical features")
    return replace(read, why_batched=None, ensemble=_ensemble(model, names))


def _ensemble(model: Any, names: list[str]) -> Ensemble:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json")
        dump = json.loads(path.read_bytes())
    features = dump["features_info"]["float_features"]
    missing_left = np.array([feature["nan_value_treatment"] != "AsTrue" for feature in features])
    scale, bias = dump["scale_and_bias"]
    layouts = [_oblivious(tree) for tree in dump.get("oblivious_trees", [])]
    layouts += [_nested(tree) for tree in dump.get("trees", [])]
    trees = [
        Tree(feature, as_float32(border), left, left + 1, missing_left[feature], value * scale)
        for feature, border, left, value in layouts
    ]
    return Ensemble(trees, dict.fromkeys(names, as_float32), base=float(np.sum(bias)))


def _oblivious(tree: dict[str, Any]) -> tuple[Array, ...]:
    """As a heap. Split d sets bit d of the leaf's number, so the last split is the root."""
    splits, leaves = (tree["splits"] or [])[::-1], np.array(tree["leaf_values"], dtype=float)
    widths = [*2 ** np.arange(len(splits)), len(leaves)]
    feature = np.repeat([*(split["float_feature_index"] for split in splits), -1], widths)
    border = np.repeat([*(split["border"] for split in splits), 0.0], widths)
    value = np.concatenate([np.zeros(len(leaves) - 1), leaves])
    return feature, border, 2 * np.arange(len(feature)) + 1, value


def _nested(root: dict[str, Any]) -> tuple[Array, ...]:
    nodes, rows = [root], []
    for node in nodes:
        split = node.get("split")
        if split is None:
            rows.append((-1, 0.0, -1, node["value"]))
        else:
            rows.append((split["float_feature_index"], split["border"], len(nodes), 0.0))
            nodes += [node["left"], node["right"]]
    return tuple(np.array(column) for column in zip(*rows))
