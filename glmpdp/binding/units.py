"""The unit rules: each record's exposure, offset, weight and target."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from glmpdp.data.book import Book, floats
from glmpdp.data.records import Records
from glmpdp.data.rows import Array
from glmpdp.errors import GlmpdpError
from glmpdp.models.model import Model, Training
from glmpdp.readers.statsmodels_fits.response import as_event
from glmpdp.structure.links import LOG
from glmpdp.text import counted, listing


@dataclass(frozen=True, eq=False)
class Arguments:
    exposure: Any = None
    offset: Any = None
    weights: Any = "auto"
    target: Any = None

    @property
    def automatic(self) -> bool:
        return isinstance(self.weights, str) and self.weights == "auto"

    @property
    def columns(self) -> list[str]:
        given = [self.exposure, self.offset, self.target, None if self.automatic else self.weights]
        names = (getattr(value, "name", value) for value in given)
        return [name for name in names if isinstance(name, str)]


@dataclass(frozen=True, eq=False)
class Vector:
    name: str
    values: Array


def make_records(model: Model, book: Book, given: Arguments) -> Records:
    exposure = _given(book, given.exposure, "exposure", weighs=True)
    offset = _given(book, given.offset, "offset")
    if offset is not None and model.link is None:
        raise GlmpdpError('An offset acts on the link scale. Name the link too, as in link="log".')
    stored = None if model.training is None else _Stored(model.training, book)
    if stored is None:
        exposure, rest = _split_offset(model, book, exposure, offset)
        factors, prior, frequency, is_rate = [exposure], None, None, True
    else:
        exposure, rest, is_rate = stored.exposure_and_offset(model, exposure, offset)
        factors, prior, frequency = stored.weights(given, exposure, is_rate)
    if not given.automatic:
        factors = [_given(book, given.weights, "weights", weighs=True)]
    named = [factor for factor in factors if factor is not None]
    weights = np.ones(len(book))
    for factor in named:
        weights *= factor.values
    per = exposure if is_rate else None
    if prior is None and stored is None and given.weights is not None and not given.automatic:
        prior = weights if per is None else weights / np.where(per.values > 0, per.values, 1)
    records = Records(
        book,
        weights,
        exposure=None if per is None else per.values,
        offset=rest,
        target=_target(model, book, given.target, stored),
        prior=prior,
        frequency=frequency,
        per=None if per is None else per.name,
        weight_name=" x ".join(factor.name for factor in named) or "records",
    )
    unknown = np.isnan(weights if per is None else weights + per.values)
    unknown |= False if rest is None else ~np.isfinite(rest)
    records = records.without(unknown, "exposure, offset or weight is missing")
    _require_weights(records.weights, records.weight_name)
    return records


def _given(book: Book, given: Any, argument: str, weighs: bool = False) -> Vector | None:
    if given is None:
        return None
    series = book.aligned(given, argument)
    values = floats(series, f"{argument}=")
    if weighs:
        _require_weights(values, f"{argument}=")
    elif np.isnan(values).any():
        raise GlmpdpError(f"{argument}= has missing values. Fill them, or drop those rows.")
    return Vector(series.name if isinstance(series.name, str) else argument, values)


def _require_weights(values: Array, name: str) -> None:
    for fault, found in (("missing or infinite", ~np.isfinite(values)), ("negative", values < 0)):
        if found.any():
            raise GlmpdpError(
                f"{name} is {fault} for {counted(found.sum())}, and so cannot serve as weights. "
                "Correct those rows, or drop them."
            )
    if not values.any():
        raise GlmpdpError(f"{name} is zero for every record. Some weights must be positive.")


def _split_offset(
    model: Model, book: Book, exposure: Vector | None, offset: Vector | None
) -> tuple[Vector | None, Array | None]:
    """Take the log of exposure out of an offset that contains it."""
    if offset is None:
        return exposure, None
    if exposure is None:
        logged = book.matching(np.exp(offset.values)) if model.link is LOG else []
        if not logged:
            return None, offset.values
        return Vector(logged[0], floats(book.series(logged[0]))), np.zeros(len(book))
    if model.link is not LOG:
        raise GlmpdpError("Exposure can be taken out of an offset only under a log link. Drop one.")
    with np.errstate(all="ignore"):
        rest = np.where(exposure.values > 0, offset.values - np.log(exposure.values), 0.0)
    return exposure, np.zeros(len(book)) if np.abs(rest).max() < 2e-6 else rest


def _target(model: Model, book: Book, given: Any, stored: "_Stored | None") -> Array | None:
    if given is None:
        return None if stored is None or stored.outcomes is None else stored.outcomes[0]
    series = book.aligned(given, "target")
    is_label = series.dtype.kind in "Ob" or (model.event not in (None, 1) and stored is None)
    if model.event is not None and is_label:
        return as_event(series, model.event)
    return floats(series, "target=")


class _Stored:
    """A fit's own vectors: as stored, or on new data from the columns that they matched."""

    def __init__(self, training: Training, book: Book) -> None:
        self.training, self.book = training, book
        self.is_training = book is training.book
        if self.is_training and training.endog is not None:
            self.outcomes: tuple[Array, Array | None] | None = training.endog, training.trials
        else:
            self.outcomes = training.response(book)

    def find(self, role: str, argument: str, needed: bool = True) -> Vector | None:
        values = self.training.vectors.get(role)
        if values is None:
            return None
        names = self.training.book.matching(values)
        logged = self.training.book.matching(np.exp(values)) if role == "offset" else []
        if self.is_training:
            return Vector([*names, *logged, role][0], values)
        found = [Vector(n, floats(self.book.series(n), role)) for n in names if n in self.book]
        with np.errstate(all="ignore"):
            found += [
                Vector(n, np.log(floats(self.book.series(n), role)))
                for n in logged
                if n in self.book
            ]
        if found and all(np.allclose(found[0].values, f.values, 1e-5, 2e-6, True) for f in found):
            return found[0]
        idle = role != "exposure" and (values == int(role != "offset")).all()
        if not needed or (idle and not names + logged):
            return None
        columns = listing(map(repr, names + logged))
        if found:
            cause = f"matched each of {columns} in training, and these differ in the new data"
        elif columns:
            cause = f"came from column {columns}, which the new data does not have"
        else:
            cause = "matches no column of the training frame, so it is not known for new data"
        raise GlmpdpError(f"The fit's {role} {cause}. Pass {argument}= to explain.")

    def exposure_and_offset(
        self, model: Model, exposure: Vector | None, offset: Vector | None
    ) -> tuple[Vector | None, Array | None, bool]:
        """Also whether the response is a total over that exposure."""
        vectors = self.training.vectors
        if "exposure" in vectors:
            offset = offset or self.find("offset", "offset")
            exposure = exposure or self.find("exposure", "exposure")
            return exposure, None if offset is None else offset.values, True
        if offset is None and "offset" not in vectors:
            return exposure, None, False
        logged = []
        if model.link is LOG and "offset" in vectors:
            logged = self.training.book.matching(np.exp(vectors["offset"]))
        offset = offset or self.find("offset", "offset", needed=not (logged and exposure))
        if offset is None:  # the exposure given stands in for the column that the fit logged
            return exposure, None, True
        if logged and exposure is None:
            return Vector(logged[0], np.exp(offset.values)), None, True
        exposure, rest = _split_offset(model, self.book, exposure, offset)
        return exposure, rest if rest is not None and rest.any() else None, True

    def weights(
        self, given: Arguments, exposure: Vector | None, is_rate: bool
    ) -> tuple[list[Vector | None], Array | None, Array | None]:
        """The factors of the weight, the prior weights and the frequency weights."""
        if self.training.endog is None and given.automatic:
            raise GlmpdpError(
                "remove_data() has cleared the fit's weights, so the frame no longer gives the "
                "fitted design with its weights. Pass weights= (the exposure, or "
                "None), or fit again."
            )
        named_once = exposure is not None and not is_rate
        variance = self.find("var_weights", "weights", given.automatic and not named_once)
        frequency = self.find("freq_weights", "weights", given.automatic)
        trials = None if self.outcomes is None else self.outcomes[1]
        if trials is None and self.training.trials is not None and given.automatic:
            raise GlmpdpError(
                "The fit is weighted by the trials of its two-column response, which the new data "
                "does not have. Pass weights= to explain."
            )
        if exposure is not None and named_once and "var_weights" in self.training.vectors:
            variance = variance or exposure
            if np.allclose(variance.values, exposure.values, equal_nan=True):
                exposure = None
        prior = None if variance is None else variance.values
        if trials is not None:
            prior = trials if prior is None else prior * trials
        factors = [
            exposure,
            variance,
            frequency,
            None if trials is None else Vector("trials", trials),
        ]
        return factors, prior, None if frequency is None else frequency.values


def unit_of(model: Model, records: Records, target: Any) -> str:
    name = getattr(target, "name", target)
    name = model.response or (name if isinstance(name, str) else None)
    if model.event is not None:
        unit = f"P({name or 'class'} = {model.event})"
    else:
        unit = name or "prediction"
    if records.per is not None and model.rates is None:
        unit += f" per {records.per}"
    if records.offset is not None and records.offset.any():
        unit += ", with each record's offset"
    return unit
