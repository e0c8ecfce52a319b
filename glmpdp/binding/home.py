"""A bound model on the records that it was fitted on, and a product's two sides."""

from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from glmpdp.binding.bind import bind
from glmpdp.errors import GlmpdpError, unwarned
from glmpdp.explainer import Explainer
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
        try:
            with unwarned():
                _homes[explainer] = bind(
                    replace(given, frame=None, lead=None, rows=None, **foreign)
                )
        except GlmpdpError:  # a design without its frame, say
            _homes[explainer] = None
    return _homes[explainer] or explainer


def sides_of(explainer: Explainer) -> dict[str, Explainer]:
    """The frequency and severity models of a product, each on its own records."""
    given = explainer.specification
    sides = given.source
    if not isinstance(sides, Sides):
        return {}
    own = {"target": sides.count, "family": sides.family, "features": sides.features}
    with unwarned():
        return {
            "frequency": bind(replace(given, source=sides.frequency, label=None, lead=None, **own)),
            "severity": bind(sides.severity),
        }
