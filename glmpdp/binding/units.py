"""The unit rules: each record's exposure, offset, weight and target."""

from typing import Any

import numpy as np

from glmpdp.binding.stored import Stored, Vector, cluster_codes, split_offset
from glmpdp.data.book import Book, floats
from glmpdp.data.records import Records
from glmpdp.data.rows import Array
from glmpdp.data.sizes import sized
from glmpdp.data.unit import Unit
from glmpdp.errors import GlmpdpError
from glmpdp.models.model import Model
from glmpdp.readers.statsmodels_fits.response import as_event
from glmpdp.specification import Specification
from glmpdp.text import counted


def make_records(model: Model, book: Book, given: Specification) -> Records:
    exposure = _given(book, given.exposure, "exposure", weighs=True)
    offset = given_offset(model, book, given)
    weight = None if given.weighs_automatically else _given(book, given.weights, "weights", True)
    stored = None if model.training is None else Stored(model.training, book)
    if stored is None:
        exposure, rest = split_offset(model.link, book, exposure, offset)
        factors, prior, frequency, is_rate = [exposure], None, None, True
    else:
        exposure, rest, is_rate = stored.exposure_and_offset(exposure, offset)
        factors, prior, frequency = stored.weights(given.weighs_automatically, exposure, is_rate)
    named = [f for f in (factors if given.weighs_automatically else [weight]) if f is not None]
    weights = np.ones(len(book))
    for factor in named:
        weights *= factor.values
    per = exposure if is_rate else None
    if weight is not None and prior is None and (stored is None or stored.lost_weights):
        prior = weights if per is None else weights / np.where(per.values > 0, per.values, 1)
    clusters, cluster_name = _clusters(book, given.cluster, stored)
    roles = {*given.role_columns, cluster_name, *(f.column for f in [*factors, per] if f)}
    roles |= set() if stored is None else {*stored.training.response.columns, *stored.columns}
    records = Records(
        book,
        weights,
        exposure=None if per is None else per.values,
        offset=rest,
        target=_target(model, book, given.target, stored),
        prior=prior,
        frequency=frequency,
        clusters=clusters,
        per=None if per is None else per.name,
        weight_names=tuple(factor.name for factor in named),
        cluster_name=cluster_name,
        roles=frozenset(name for name in roles if name is not None),
    )
    unknown = np.isnan(weights if per is None else weights + per.values)
    unknown |= False if rest is None else ~np.isfinite(rest)
    records = records.without(unknown, "exposure, offset or weight is missing")
    _require_weights(records.weights, records.weight_name)
    return sized(records, model.family is not None and model.family.has_unit_dispersion)


def given_offset(model: Model, book: Book, given: Specification) -> Vector | None:
    if given.offset is not None and model.link is None:
        raise GlmpdpError('An offset acts on the link scale. Name the link too, as in link="log".')
    return _given(book, given.offset, "offset")


def _given(book: Book, given: Any, argument: str, weighs: bool = False) -> Vector | None:
    if given is None:
        return None
    series = book.aligned(given, argument)
    values = floats(series, f"{argument}=")
    if weighs:
        _require_weights(values, f"{argument}=")
    elif np.isnan(values).any():
        raise GlmpdpError(f"{argument}= has missing values. Fill them, or drop those rows.")
    name = series.name if isinstance(series.name, str) else None
    return Vector(name or argument, values, name)


def _require_weights(values: Array, name: str) -> None:
    for fault, found in (("missing or infinite", ~np.isfinite(values)), ("negative", values < 0)):
        if found.any():
            raise GlmpdpError(
                f"{name} is {fault} for {counted(int(found.sum()))}, and so cannot serve as "
                "weights. "
                "Correct those rows, or drop them."
            )
    if not values.any():
        raise GlmpdpError(f"{name} is zero for every record. Some weights must be positive.")


def _target(model: Model, book: Book, given: Any, stored: Stored | None) -> Array | None:
    if given is None:
        return None if stored is None or stored.outcomes is None else stored.outcomes[0]
    series = book.aligned(given, "target")
    is_label = series.dtype.kind in "Ob" or (model.event not in (None, 1) and stored is None)
    if model.event is not None and is_label:
        return as_event(series, model.event)
    return floats(series, "target=")


def _clusters(book: Book, given: Any, stored: Stored | None) -> tuple[Array | None, str | None]:
    if given is None or given is False:
        return (None, None) if stored is None or given is False else stored.clusters()
    series = book.aligned(given, "cluster")
    return cluster_codes(series), series.name if isinstance(series.name, str) else "cluster"


def unit_of(model: Model, records: Records, target: Any) -> Unit:
    name = getattr(target, "name", target)
    name = model.response or (name if isinstance(name, str) else None)
    per = records.per if model.has_curves else None
    ratio = None if model.training is None else model.training.response.ratio
    if per is None and ratio is not None and ratio[1] in records.weight_names:
        name, per = ratio
    return Unit(name, model.event, per, records.offset is not None and bool(records.offset.any()))
