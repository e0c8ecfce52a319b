"""Inputs that are no rating factors, such as the year, and the values that they are priced at."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from glmpdp.data.column import encode, locate
from glmpdp.data.grid import require_levels
from glmpdp.errors import GlmpdpError, did_you_mean
from glmpdp.models.model import Model


def read_controls(given: Any) -> dict[str, Any]:
    if not isinstance(given or {}, Mapping) or not all(
        map(pd.api.types.is_scalar, (given or {}).values())
    ):
        raise GlmpdpError(
            'controls must be a dict of single values, as in controls={"year": 2010}.'
        )
    return dict(given or {})


def with_controls(frame: pd.DataFrame, controls: Mapping[str, Any]) -> pd.DataFrame:
    """The frame with each control that it lacks."""
    absent = {name: value for name, value in controls.items() if name not in frame.columns}
    return frame.assign(**absent) if absent else frame


def at_known_levels(frame: pd.DataFrame, controls: Mapping[str, Any], model: Model) -> pd.DataFrame:
    """The frame with the stated value wherever a control has a level that the model never saw."""
    for name, value in controls.items():
        levels = model.inputs[name].levels if name in model.inputs else None
        if levels is not None and name in frame.columns:
            stated = pd.Index([value], dtype=object)
            require_levels(name, stated, levels, "does not occur in the training data")
            column = encode(frame[name])
            unseen = (locate(column.values, levels) < 0).take(column.codes)
            if unseen.any():
                filled = frame[name].astype(object).mask(unseen, value).infer_objects()
                frame = frame.assign(**{name: filled})
    return frame


def require_inputs(controls: Mapping[str, Any], inputs: tuple[str, ...]) -> None:
    for name in controls.keys() - {*inputs}:
        raise GlmpdpError(
            f"The control {name!r} is no input of the model. {did_you_mean(name, inputs)}"
        )
