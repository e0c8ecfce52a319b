"""CatBoost's models."""

import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.rows import Array
from glmpdp.models.model import Model
from glmpdp.readers.base import Output, Request
from glmpdp.readers.catboost_questions import read_questions
from glmpdp.readers.columns import NUMBER, event_of, match_columns, multiclass
from glmpdp.readers.objectives import meaning
from glmpdp.structure.ensemble import Ensemble, Tree, as_float32
from glmpdp.structure.families import Family
from glmpdp.structure.inputs import Input, as_predictions
from glmpdp.structure.links import IDENTITY, LOGIT, Link


def _loss(model: Any) -> dict[str, Any]:
    """A sum of models keeps the parameters of each of its members, and none of its own."""
    stored = [json.loads(v) for k, v in model.get_metadata().items() if k.endswith("params")]
    losses = [one["loss_function"] for one in stored if "loss_function" in one]
    alike = losses and all(loss == losses[0] for loss in losses)
    return losses[0] if alike else {"type": "custom", "params": {}}


def describe(model: Any, stated: Link | None) -> Output:
    loss = _loss(model)
    name, power = loss["type"], dict(loss["params"]).get("variance_power")
    if name.startswith("Multi") or name == "RMSEWithUncertainty":
        raise multiclass("CatBoost model")
    link, family = meaning(name, power and float(power))
    event = event_of(model)
    if event is not None:  # whatever the loss, `predict_proba` is the logistic of the raw score
        link, family = LOGIT, Family("binomial")
    link = link or stated

    def mean(given: Any, offset: Array | None) -> Array:
        # Raw scores, since what `predict` returns by default differs between CatBoost's classes.
        raw = as_predictions(model.predict(given, prediction_type="RawFormulaVal"), given.shape[0])
        return (link or IDENTITY).inverse(raw if offset is None else raw + offset)

    return Output(f"CatBoost ({name})", mean, link, family, event)


def read(model: Any, request: Request) -> Model:
    output = describe(model, request.link)
    names = match_columns(model.feature_names_, len(model.feature_names_), request)
    hashed = [*model.get_cat_feature_indices(), *model.get_text_feature_indices()]
    inputs = {n: Input(as_levels=True) if k in hashed else NUMBER for k, n in enumerate(names)}

    def prepare(frame: pd.DataFrame) -> pd.DataFrame:
        return frame.set_axis(model.feature_names_, axis=1)

    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        return output.opaque(inputs, prepare, "it reads text or embeddings")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json")
        dump = json.loads(path.read_bytes())
    if not hashed:
        return output.trees(inputs, prepare, _ensemble(dump, names))
    if any(request.frame[names[k]].hasnans for k in hashed):
        return output.opaque(inputs, prepare, "a categorical feature has missing values")
    ensemble = read_questions(model, dump, names, request.frame)
    if isinstance(ensemble, str):
        return output.opaque(inputs, prepare, ensemble)
    return output.trees(inputs, prepare, ensemble)


def _ensemble(dump: dict[str, Any], names: list[str]) -> Ensemble:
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
