"""The first half of binding: reading one model, and finding its records in the data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.binding.controls import at_known_levels, read_controls, with_controls
from glmpdp.binding.covariance import with_covariance
from glmpdp.binding.origins import NUDGE, trace
from glmpdp.binding.stored import cluster_codes
from glmpdp.binding.units import make_records, unit_of
from glmpdp.data.agreement import SINGLE, agree
from glmpdp.data.book import Book
from glmpdp.data.records import Records
from glmpdp.data.rows import Array
from glmpdp.data.unit import Unit
from glmpdp.derivation.derived import Derived, read_derived, with_derived
from glmpdp.derivation.discovery import discovered
from glmpdp.errors import GlmpdpError, require_choice
from glmpdp.models.model import Model
from glmpdp.models.training import Training
from glmpdp.readers import registry
from glmpdp.readers.base import Request
from glmpdp.specification import ROLES, Specification
from glmpdp.structure.families import read_family
from glmpdp.structure.links import LOG, read_link


@dataclass(frozen=True, eq=False)
class Prepared:
    """All of an `Explainer` but its engine."""

    specification: Specification
    model: Model
    records: Records
    derived: Derived
    unit: Unit


def prepare(given: Specification) -> Prepared:
    given, model, book, derived = read(given)
    records = make_records(model, book, given)
    return Prepared(given, model, records, derived, unit_of(model, records, given.target))


def read(
    given: Specification, roles: frozenset[str] = frozenset()
) -> tuple[Specification, Model, Book, Derived]:
    """The model, and its book with every derived column. The `roles` are no features."""
    controls = read_controls(given.controls)
    link = None if given.link is None else read_link(given.link)
    frame = None if given.frame is None else with_controls(given.frame, controls)
    stated = Derived()
    if frame is not None and not registry.carries_data(given.source):
        stated = read_derived(given.derived, frame)
        frame = with_derived(frame, stated)
    request = Request(frame, given.features, {*given.role_columns, *roles}, link)
    model = given.reading or registry.read(given.source, request)
    training = model.training
    if training is not None:
        given = replace(given, reading=model if training.has_frame else None)
        teacher = training.book.frame if training.has_frame or frame is None else frame
        stated = read_derived(given.derived, teacher)
    frame = None if frame is None else at_known_levels(frame, controls, model)
    book, derived = _book(given, model, frame, stated)
    if given.family is not None:
        model = replace(model, family=read_family(given.family))
    model = model if link is None else model.viewed_through(link)
    return by_name(given, book), _with_bands(model, given, book), book, derived


def _book(
    given: Specification, model: Model, frame: pd.DataFrame | None, derived: Derived
) -> tuple[Book, Derived]:
    training = model.training
    own = None if training is None else training.book
    data = own.frame if own is not None and frame is None else frame
    assert data is not None
    teacher = own if own is not None and all(n in own for n in model.read_columns) else Book(data)
    teacher.declare(n for n, i in model.inputs.items() if i.as_levels or i.levels is not None)
    if given.derived is None or given.derived:
        derived, data = discovered(teacher, data, model.read_columns, given.companions, derived)
    data = with_derived(data, derived)
    if training is not None and (frame is None or _is_training(training, model, data)):
        return training.book.widened(data, model.inputs), derived
    if training is None:
        return teacher.widened(data, model.inputs), derived
    return Book(data), derived


def _is_training(training: Training, model: Model, frame: pd.DataFrame) -> bool:
    """By content: a copy of the training frame is the training data, and an edited one is not."""
    book = training.book
    if frame is book.frame:
        return True
    if not all(name in book for name in model.inputs) or not book.agrees_with(frame, model.inputs):
        return False
    found = training.response.read(Book(frame, book.rows))
    if found is None or training.endog is None or not agree(found[0], training.endog, SINGLE):
        return False
    is_log = training.estimation.link == LOG
    origins = [trace(v, book, is_log and role == "offset") for role, v in training.vectors.items()]
    return book.agrees_with(frame, [origin.column for some in origins for origin in some])


def by_name(given: Specification, book: Book) -> Specification:
    """Values that are a column of the data go by its name, and so carry over to other data."""
    settled: dict[str, Any] = {}
    for role in ROLES:
        values = getattr(given, role)
        name = getattr(values, "name", None)
        if isinstance(name, str) and name in book and book.frame[name].equals(values):
            settled[role] = name
    return replace(given, **settled)


def _with_bands(model: Model, given: Specification, book: Book) -> Model:
    require_choice("covariance", given.covariance, ("auto", "fit"))
    training = model.training
    if training is None or model.glm is None or given.covariance == "fit":
        return model
    glm = with_covariance(model.glm, training, _stated_clusters(training, given.cluster, book))
    return replace(model, glm=glm)  # type: ignore[call-arg]


def _stated_clusters(training: Training, given: Any, book: Book) -> Array | None:
    """Those of the training records, where the user's differ from the fit's own."""
    if given is None or given is False:
        return None
    if training.holds(book):
        codes = cluster_codes(book.aligned(given, "cluster"))
    elif isinstance(given, str) and given in training.book:
        codes = cluster_codes(training.book.series(given))
    else:
        return None
    return None if np.array_equal(codes, training.clusters) else codes  # type: ignore[arg-type]


def following(given: Specification, lead: Prepared) -> Prepared:
    """A model that may leave it to the lead to say what its columns are for."""
    given, model, book, derived = read(given, lead.records.roles)
    if model.training is None and all(
        v is None for v in (given.offset, given.exposure, given.target)
    ):
        own = Records(book, np.ones(len(book)))
    else:
        own = _own_records(model, book, given, lead)
    return Prepared(given, model, own, derived, unit_of(model, own, given.target))


def beside(found: Prepared, lead: Prepared) -> Prepared:
    """A model on the rows of another, with that one's weights, outcomes and unit."""
    own, shared, given = found.records, lead.records, found.specification
    model = replace(found.model, family=found.model.family or lead.model.family)
    missing = "another model cannot price them"
    own = own.keep(np.isin(own.book.positions, shared.book.positions), missing)
    shared = shared.keep(np.isin(shared.book.positions, own.book.positions), missing)
    _require_unit(replace(lead, records=shared), own, found.unit, given)
    records = replace(shared, book=own.book, offset=own.offset)
    return replace(found, model=model, records=records, unit=lead.unit)


def _own_records(model: Model, book: Book, given: Specification, lead: Prepared) -> Records:
    """With its own exposure and weights where the data has them, and else with the lead's."""
    try:
        return make_records(model, book, given)
    except GlmpdpError:
        if model.training is None:
            raise
        lent = replace(given, exposure=lead.specification.exposure, weights=None)
        return make_records(model, book, lent)


def _require_unit(lead: Prepared, own: Records, unit: Unit, given: Specification) -> None:
    shared = lead.records
    if own.target is None or shared.target is None:
        return
    mine, theirs = (records.per_exposure(np.asarray(records.target)) for records in (own, shared))
    if agree(mine, theirs, SINGLE):
        return
    if (
        own.exposure is not None
        and shared.exposure is not None
        and agree(own.target, shared.target, SINGLE)
        and agree(own.exposure, shared.exposure, NUDGE)  # one of them may be nudged
    ):
        return
    raise GlmpdpError(
        f"The models are in different units: {lead.specification.label!r} predicts {lead.unit}, "
        f"and {given.label!r} predicts {unit}. A count cannot be set against a rate: fit or bind "
        "both with the same target and exposure."
    )
