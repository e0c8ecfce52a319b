"""Choosing a model's engine, and testing a fast one against the model's own `predict`."""

from dataclasses import replace

import numpy as np

from glmpdp.binding.inputs import missing_in, priced, require_finite, without_missing
from glmpdp.data.agreement import agree, is_rowwise
from glmpdp.data.grid import Replaced
from glmpdp.data.records import Records
from glmpdp.data.rows import ALL, Array, sample, spaced
from glmpdp.derivation.derived import Derived
from glmpdp.engines.base import Engine
from glmpdp.engines.batched import BatchedEngine
from glmpdp.engines.formula import FormulaEngine
from glmpdp.engines.product import ProductEngine
from glmpdp.engines.trees import TreeEngine
from glmpdp.errors import GlmpdpError
from glmpdp.models.model import Model
from glmpdp.structure.design import Design
from glmpdp.structure.links import IDENTITY, REAL, Link
from glmpdp.structure.terms import through


def make_engine(model: Model, records: Records, derived: Derived) -> tuple[Engine, str]:
    """The engine, on the records that the model can price, and the reason for it."""
    link, why = model.link or IDENTITY, model.why_batched
    if model.glm is not None:
        formula = _formula(model, records, link, derived)
        if why is None:
            return formula, "the curves follow from the fitted terms"
        records = formula.records
    elif model.parts:
        first, second = (
            make_engine(part, side, derived)[0]
            for part, side in zip(model.parts, (records, replace(records, offset=None)))
        )
        why = f"it multiplies a model on the {first.name} engine by one on the {second.name} engine"
        return ProductEngine(first, second, link), why
    elif model.ensemble is not None:
        native = model.native or link
        trees = TreeEngine(model.ensemble, records, link, native, derived)
        if _trees_agree(model, trees, derived):
            return trees, "the trees as read agree with the model's own predict"
        why = "the trees as read do not agree with the model's own predict"
    return _batched(model, records, link, derived), f"{why}: each grid value costs one predict"


def _formula(model: Model, records: Records, link: Link, derived: Derived) -> FormulaEngine:
    glm, training = model.glm, model.training
    assert glm is not None
    if training is not None and records.book is training.book and not derived and glm.null is None:
        design, eta = training.design, training.eta
    else:
        design = Design(through(glm.terms, derived), records.column, len(records))
        if training is not None and records.book is training.book:
            design.known.update(training.design.known)
        records, design, eta = priced(glm, records, design)
    means = REAL if model.family is None else model.family.means
    return FormulaEngine(glm, design, eta, records, link, means)


def _trees_agree(model: Model, trees: TreeEngine, derived: Derived) -> bool:
    """On records as they are, and with their features shuffled to reach other leaves."""
    assert model.ensemble is not None
    records, random = trees.records, np.random.default_rng(0)
    some = sample(len(records), 250, seed=0)
    shuffled: Replaced = {
        name: records.column(name).take(
            np.append(some, random.integers(len(records), size=len(some)))
        )
        for name in model.inputs
        if name not in derived
    }
    rows = np.tile(some, 2)
    own = BatchedEngine(model, records, trees.link, derived).predict(rows, shuffled)
    return agree(trees.predict(rows, shuffled), own, model.ensemble.tolerance)


def _batched(model: Model, records: Records, link: Link, derived: Derived) -> Engine:
    used = [name for name, given in model.inputs.items() if given.used]
    used = used if model.rates is None else [model.rates]
    engine = BatchedEngine(model, records, link, derived)
    gaps = missing_in(records, used)[1]
    try:
        predictions = engine.predict(ALL)
        unpriced = gaps & np.isnan(predictions)
    except GlmpdpError:
        if not gaps.any():
            raise
        unpriced = gaps
    if unpriced.any():
        fatal = [name for name in used if unpriced[missing_in(records, [name])[1]].all()]
        names = missing_in(records, fatal)[0] or used
        return _batched(model, without_missing(records, names), link, derived)
    require_finite(predictions)
    _require_rowwise(engine, predictions)
    engine.fitted = predictions
    return engine


def _require_rowwise(engine: Engine, predictions: Array) -> None:
    rows = np.argsort(predictions, kind="stable")[spaced(len(predictions), 24)]
    same = agree(engine.predict(rows), predictions[rows], 1e-5)
    if not (same and is_rowwise(engine.predict, rows, 1e-5)):
        raise GlmpdpError(
            "The model's prediction for a record depends on the other records in the frame, or on "
            "chance, so it has no curves. Replace statistics of a column, such as its mean, by "
            "fixed numbers, and compute only from the frame that is passed in."
        )
