"""A bound model on the records that it was fitted on, and a product's two sides."""

from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from glmpdp.binding.bind import bind
from glmpdp.errors import GlmpdpError, unwarned
from glmpdp.explainer import Explainer
from glmpdp.models.model import Model
from glmpdp.models.training import Training
from glmpdp.specification import ROLES, Sides

_homes: WeakKeyDictionary[Explainer, Explainer | None] = WeakKeyDictionary()


def at_home(explainer: Explainer) -> Explainer:
    """The model on its training records, where it has kept them; else as it is."""
    training = (explainer.model.parts or [explainer.model])[0].training
    if training is None or training.holds(explainer.records.book):
        return explainer
    if explainer not in _homes:
        given = explainer.specification
        roles = {role: getattr(given, role) for role in ROLES}
        foreign: dict[str, Any] = {
            role: "auto" if role == "weights" else None
            for role, value in roles.items()
            if not (
                value is None
                or value is False
                or (isinstance(value, str) and value in training.book)
            )
        }
        if explainer.model.training is not None and not training.has_frame:
            foreign["reading"] = _with_sources(explainer, training)
        try:
            with unwarned():
                _homes[explainer] = bind(
                    replace(given, frame=None, lead=None, rows=None, **foreign)
                )
        except GlmpdpError:  # a design without its frame, say
            _homes[explainer] = None
    return _homes[explainer] or explainer


def _with_sources(explainer: Explainer, training: Training) -> Model:
    """A fit of dummies does not know what its reference level is called, but other data does."""
    frame, derived = training.book.frame, explainer.derived
    for source in {name for rule in derived.values() for name in rule.sources} - {*frame.columns}:
        rules = [r for r in derived.moved_by([source]) if r.name in frame and len(r.sources) == 1]
        column = explainer.records.column(source)
        if rules and column.categorical:
            levels = column.recoded(np.arange(len(column.values)))
            spelt = pd.DataFrame({rule.name: rule({source: levels}).series() for rule in rules})
            keys, own = (
                pd.MultiIndex.from_frame(f[list(spelt)].astype(float)) for f in (spelt, frame)
            )
            if keys.is_unique and (at := keys.get_indexer(own)).min() >= 0:
                frame = frame.assign(**{source: column.values.take(at)})
    known = replace(training, book=training.book.widened(frame, ()))
    return replace(explainer.model, training=known)  # type: ignore[call-arg]


def sides_of(explainer: Explainer) -> dict[str, Explainer]:
    """The frequency and severity models of a product, each on its own records."""
    given = explainer.specification
    sides = given.source
    if not isinstance(sides, Sides):
        return {}
    own = {"target": sides.count, "family": sides.family, "features": sides.features}
    reads = (explainer.derived.raw(part.read_columns) for part in explainer.model.parts)
    first, second = ({k: v for k, v in explainer.controls.items() if k in used} for used in reads)
    frequency = replace(given, source=sides.frequency, label=None, lead=None, controls=first, **own)
    with unwarned():
        return {
            "frequency": bind(frequency),
            "severity": bind(replace(sides.severity, controls=second)),
        }
