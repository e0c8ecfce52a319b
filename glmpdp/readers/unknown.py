"""Models that no reader knows: functions, and any object with `predict`."""

from typing import Any

import pandas as pd

from glmpdp.data.agreement import columns_read
from glmpdp.data.grid import MAX_POINTS
from glmpdp.data.rows import spaced
from glmpdp.errors import GlmpdpError
from glmpdp.models.model import Model
from glmpdp.models.opaque import Opaque
from glmpdp.readers.base import Output, Request
from glmpdp.readers.columns import event_of, match_columns, multiclass, own_mean, stored_columns
from glmpdp.structure.families import Family
from glmpdp.structure.inputs import Input, with_offset
from glmpdp.structure.links import Link

PROBES = 200  # rows on which a function is tried, to see which columns it reads
FEW_LEVELS = 50  # text with no more values than this is never a label


def describe(model: Any, link: Link | None) -> Output:
    if getattr(model, "n_outputs_", 1) > 1:
        raise multiclass(type(model).__name__)
    if not hasattr(model, "predict"):
        return Output("function", with_offset(model, link))
    event = event_of(model)
    mean = with_offset(lambda given: own_mean(model, given), link)
    family = None if event is None else Family("binomial")
    return Output(type(model).__name__, mean, None, family, event)


def read(model: Any, request: Request) -> Model:
    output = describe(model, request.link)
    if hasattr(model, "feature_names_in_") or hasattr(model, "n_features_in_"):
        names, prepare = stored_columns(model, request)
        why = "it is not a tree ensemble or a GLM"
        return output.opaque(dict.fromkeys(names, Input()), prepare, why)
    return read_function(output, request)


def read_function(output: Output, request: Request) -> Model:
    """A model of a whole frame. Every column that has no other role is a feature."""
    frame = request.frame
    listed = match_columns(request.candidates, len(request.candidates), request)
    some = frame.take(spaced(len(frame), PROBES))
    try:
        used = columns_read(lambda given: output.mean(given, None), some)
    except Exception as error:
        # Such as pyGAM, which takes its columns by position, and no others.
        if request.features is not None and _works(output, some[listed]):
            inputs = dict.fromkeys(listed, Input())
            return Opaque(**output.fields(inputs, _as_given))
        if isinstance(error, GlmpdpError):
            raise
        raise GlmpdpError(
            f"The model fails on the data ({type(error).__name__}: {error}). It must take a "
            "DataFrame with these columns and return one number a row. If it takes only its own "
            "columns, list them in order with features=."
        ) from error
    if request.features is None:
        listed = [name for name in listed if not _is_label(frame[name])]
    names = [name for name in frame.columns if name in used or name in listed]
    inputs = {name: Input(used=True if name in used else None) for name in names}
    return Opaque(**output.fields(inputs, _as_given), takes_frame=True)


def _as_given(frame: pd.DataFrame) -> pd.DataFrame:
    return frame


def _works(output: Output, frame: pd.DataFrame) -> bool:
    try:
        output.mean(frame, None)
    except Exception:
        return False
    return True


def _is_label(series: pd.Series) -> bool:
    """Text that names records, or has too many values to be drawn."""
    if series.ndim > 1 or series.dtype.kind != "O":
        return False
    return series.astype(str).nunique() > min(max(len(series) // 2, FEW_LEVELS), MAX_POINTS)
