"""Models that are made of other models: frequency x severity, and a severity fitted in logs."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.agreement import SINGLE
from glmpdp.data.column import encode
from glmpdp.data.records import Records
from glmpdp.data.rows import Array
from glmpdp.derivation.derived import Derived
from glmpdp.engines.base import Engine
from glmpdp.engines.product import ProductEngine
from glmpdp.models.linear import Linear
from glmpdp.models.model import Model
from glmpdp.models.opaque import Opaque
from glmpdp.structure.families import Family
from glmpdp.structure.glm import Glm
from glmpdp.structure.inputs import Caller, Input, Predictor
from glmpdp.structure.links import IDENTITY, LOG
from glmpdp.structure.terms import Term


@dataclass(frozen=True, eq=False, kw_only=True)
class Composite(Model):
    """The product of two models, each on its own engine."""

    parts: tuple[Model, ...]
    formula: str | None = None
    takes_frame: bool = False

    tolerance = 10 * SINGLE  # each side has passed its own self-test, at its own tolerance

    def fast_engine(self, records: Records, derived: Derived) -> tuple[Engine | None, str]:
        first = self.parts[0].engine(records, derived)[0]
        second = self.parts[1].engine(replace(first.records, offset=None), derived)[0]
        if len(second.records) < len(first.records):
            kept = np.isin(first.records.book.positions, second.records.book.positions)
            reason = "the severity model cannot price them"
            return self.fast_engine(first.records.keep(kept, reason), derived)
        why = f"it multiplies a model on the {first.name} engine by one on the {second.name} engine"
        return ProductEngine(first, second, self.link or LOG), why


def multiplied(first: Model, second: Model, family: Family) -> Model:
    """Under log links two linear predictors add, so the product of two such GLMs is a GLM."""
    parts = first, second
    shared: dict[str, Any] = {
        "name": "frequency x severity",
        "inputs": {name: _stricter(parts, name) for name in {**first.inputs, **second.inputs}},
        "predict": _product(first.caller, second.caller),
        "link": LOG,
        "family": family,
        "formula": "; ".join(model.formula for model in parts if model.formula) or None,
        "takes_frame": any(model.caller.columns != list(model.inputs) for model in parts),
        "parts": parts,
    }
    if first.glm is None or second.glm is None or not first.link == second.link == LOG:
        return Composite(**shared)
    tolerance = max(first.tolerance, second.tolerance)
    return Linear(**shared, glm=first.glm.plus(second.glm), tolerance=tolerance)


def _product(first: Caller, second: Caller) -> Predictor:
    def side(caller: Caller, frame: pd.DataFrame, offset: Array | None) -> Array:
        dtypes = {name: i.dtype for name, i in caller.inputs.items() if i.dtype is not None}
        frame = frame.copy(deep=False)
        for name, dtype in dtypes.items():
            frame[name] = encode(frame[name]).series(dtype)
        return caller.predict(frame if caller.columns is None else frame[caller.columns], offset)

    return lambda frame, offset: side(first, frame, offset) * side(second, frame, None)


def _stricter(parts: tuple[Model, ...], name: str) -> Input:
    given = [model.inputs[name] for model in parts if name in model.inputs]
    lists = [one.levels for one in given if one.levels is not None]
    return Input(
        levels=lists[0][lists[0].isin(lists[-1])] if lists else None,
        as_levels=any(one.as_levels for one in given),
        takes_missing=all(one.takes_missing for one in given),
        used=any(one.used is not False for one in given),
    )


def in_money(model: Model) -> Model:
    """A fit of log amounts as a model of amounts, with Duan's (1983) smearing factor."""
    training, glm = model.training, model.glm
    assert training is not None and glm is not None
    undo, likelihood = training.response.undo_log, training.likelihood
    assert undo is not None and likelihood is not None
    floor = float(undo(np.array(-np.inf)))  # -1 for log1p, and else 0
    rate = float(np.log(undo(np.array(1.0)) - floor))  # the logarithm of the base
    errors = np.exp(rate * (likelihood.actual - likelihood.mean))
    smearing = float(np.average(errors, weights=likelihood.weights))

    def predict(frame: pd.DataFrame, offset: Array | None) -> Array:
        return smearing * np.exp(rate * model.predict(frame, offset)) + floor

    shared: dict[str, Any] = {
        "name": f"{model.name}, smeared by {smearing:.3f}",
        "inputs": model.inputs,
        "predict": predict,
        "link": LOG,
    }
    if floor or model.link != IDENTITY:
        return Opaque(**shared)
    covariance = None if glm.covariance is None else rate**2 * glm.covariance
    factor = Glm((Term((), 0),), np.log([smearing]), np.zeros((1, 1)))
    scaled = replace(glm, params=rate * glm.params, covariance=covariance)
    return Linear(**shared, glm=scaled.plus(factor), formula=model.formula)
