"""A fit's own exposure, offset, weights and clusters: as stored, or found again in new data."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmpdp.binding.origins import NUDGE, Origin, by_name, trace
from glmpdp.data.agreement import SINGLE
from glmpdp.data.book import SAME, Book, floats
from glmpdp.data.column import Column, determines
from glmpdp.data.rows import Array
from glmpdp.errors import GlmpdpError
from glmpdp.models.training import Training
from glmpdp.structure.links import LOG, Link
from glmpdp.text import listing

FEWEST_CLUSTERS = 2


@dataclass(frozen=True, eq=False)
class Vector:
    name: str
    values: Array
    column: str | None = None  # that it was worked out from


def cluster_codes(series: pd.Series) -> Array:
    codes, distinct = pd.factorize(series)
    if codes.min() < 0 or len(distinct) < FEWEST_CLUSTERS:
        raise GlmpdpError(
            "cluster= must give every row a group, and have at least two groups. Fill its missing "
            "values, or name another column."
        )
    return codes


def _exposure_in(offset: Vector, origins: list[Origin]) -> Vector:
    """Under a log link, exp(offset) multiplies the prediction just as an exposure does."""
    if not origins:
        return Vector("exp(offset)", np.exp(offset.values), offset.column)
    name = origins[0].name if origins[0].logged else f"exp({origins[0].name})"
    return Vector(name, np.exp(offset.values), origins[0].column)


def split_offset(
    link: Link | None, book: Book, exposure: Vector | None, offset: Vector | None
) -> tuple[Vector | None, Array | None]:
    """The exposure, and what is left of the offset once its logarithm is taken out."""
    if offset is None or (exposure is None and link != LOG):
        return exposure, None if offset is None else offset.values
    if link != LOG:
        raise GlmpdpError("Exposure can be taken out of an offset only under a log link. Drop one.")
    whole = _exposure_in(offset, trace(offset.values, book, logged=True))
    if exposure is None:
        return whole, np.zeros(len(book))
    is_nudged = np.abs(whole.values - exposure.values).max() < NUDGE * exposure.values.mean()
    if whole.name == exposure.name or (is_nudged and whole.column is None):
        return Vector(exposure.name, whole.values, exposure.column), np.zeros(len(book))
    with np.errstate(all="ignore"):
        rest = np.where(exposure.values > 0, offset.values - np.log(exposure.values), 0.0)
    return exposure, np.zeros(len(book)) if np.abs(rest).max() < SAME else rest


class Stored:
    """What a fit knows of the records of a book, which may or may not be its own."""

    def __init__(self, training: Training, book: Book) -> None:
        self.training, self.book, self.link = training, book, training.estimation.link
        self.is_training = training.holds(book)
        self.columns: set[str] = set()  # that vectors were found in
        self.lost_weights = training.endog is None
        if self.is_training and training.endog is not None:
            self.outcomes: tuple[Array, Array | None] | None = training.endog, training.trials
        else:
            self.outcomes = training.response.read(book)

    def origins(self, role: str) -> list[Origin]:
        training, values = self.training, self.training.vectors[role]
        logged = role == "offset" and self.link == LOG
        found = trace(values, self.book if self.is_training else training.book, logged)
        if not found and not training.has_frame:
            name = training.vector_names.get(role)
            if self.is_training:
                return [] if name is None or name in self.book else [Origin(name, logged)]
            return by_name(name, values, self.book, logged)
        return found

    def find(self, role: str, argument: str, needed: bool = True) -> Vector | None:
        values = self.training.vectors.get(role)
        if values is None:
            return None
        origins = self.origins(role)
        self.columns |= {origin.column for origin in origins}
        if self.is_training:
            return (
                Vector(origins[0].name, values, origins[0].column)
                if origins
                else Vector(role, values)
            )
        found = [
            Vector(origin.name, origin.values(self.book, role), origin.column)
            for origin in origins
            if origin.column in self.book
        ]
        if found and all(np.allclose(found[0].values, f.values, SINGLE, SAME, True) for f in found):
            return found[0]
        idle = role != "exposure" and (values == int(role != "offset")).all()
        if not needed or (idle and not origins):
            return None
        columns = listing(repr(origin.column) for origin in origins)
        if found:
            cause = f"matched each of {columns} in training, and these differ in the new data"
        elif columns:
            cause = f"came from column {columns}, which the new data does not have"
        else:
            cause = "matches no column of the training frame, so it is not known for new data"
        raise GlmpdpError(f"The fit's {role} {cause}. Pass {argument}= to explain.")

    def exposure_and_offset(
        self, exposure: Vector | None, offset: Vector | None
    ) -> tuple[Vector | None, Array | None, bool]:
        """Also whether the response is a total over that exposure."""
        vectors = self.training.vectors
        if "exposure" in vectors:
            offset = offset or self.find("offset", "offset")
            exposure = exposure or self.find("exposure", "exposure")
            return exposure, None if offset is None else offset.values, True
        if offset is None and "offset" not in vectors:
            return exposure, None, False
        if offset is None:
            is_log = self.link == LOG
            enough = is_log and exposure is not None and not self._offset_exceeds(exposure)
            argument = "exposure= or offset" if is_log and exposure is None else "offset"
            offset = self.find("offset", argument, needed=not enough)
            if offset is None:
                return exposure, None, True
            if is_log and exposure is None:
                origins = self.origins("offset")
                if not origins and not vectors["offset"].any():
                    return None, None, True
                return _exposure_in(offset, origins), None, True
        exposure, rest = split_offset(self.link, self.book, exposure, offset)
        return exposure, rest if rest is not None and rest.any() else None, True

    def _offset_exceeds(self, exposure: Vector) -> bool:
        """Whether the training data shows the offset to hold more than this exposure."""
        book = self.training.book
        if exposure.column is None or exposure.column not in book:
            return False
        own = Vector(exposure.name, floats(book.series(exposure.column)), exposure.column)
        rest = split_offset(LOG, book, own, Vector("offset", self.training.vectors["offset"]))[1]
        return rest is not None and bool(rest.any())

    def weights(
        self, automatic: bool, exposure: Vector | None, is_rate: bool
    ) -> tuple[list[Vector | None], Array | None, Array | None]:
        """The factors of the weight, the prior weights and the frequency weights."""
        training = self.training
        if training.endog is None and automatic:
            raise GlmpdpError(
                "remove_data() has cleared the fit's weights, so the frame no longer gives the "
                "fitted design with its weights. Pass weights= (the exposure, or "
                "None), or fit again."
            )
        named_once = exposure is not None and not is_rate
        variance = self.find("var_weights", "weights", automatic and not named_once)
        frequency = self.find("freq_weights", "weights", automatic)
        trials = None if self.outcomes is None else self.outcomes[1]
        if trials is None and training.trials is not None and automatic:
            raise GlmpdpError(
                "The fit is weighted by the trials of its two-column response, which the new data "
                "does not have. Pass weights= to explain."
            )
        if exposure is not None and named_once and "var_weights" in training.vectors:
            variance = variance or exposure
            if np.allclose(variance.values, exposure.values, equal_nan=True):
                exposure = None
        prior = None if variance is None else variance.values
        if trials is not None:
            prior = trials if prior is None else prior * trials
        self.lost_weights |= "var_weights" in training.vectors or training.trials is not None
        factors = [
            exposure,
            variance,
            frequency,
            None if trials is None else Vector("trials", trials),
        ]
        return factors, prior, None if frequency is None else frequency.values

    def clusters(self) -> tuple[Array | None, str | None]:
        """The codes, and their column. New data that lacks the column has a name and no codes."""
        own = self.training.clusters
        if own is None:
            return None, None
        name = _grouping(self.book if self.is_training else self.training.book, own)
        if self.is_training:
            return own, name or "the fit's groups"
        if name is None or name not in self.book:
            return None, name or "the fit's groups"
        return cluster_codes(self.book.series(name)), name


def _grouping(book: Book, codes: Array) -> str | None:
    """The column that groups the records as these codes do."""
    groups = Column(pd.RangeIndex(codes.max() + 1), codes)
    head = book.frame.take(book.positions[:1000])
    names = book.frame.columns.drop_duplicates(keep=False)
    # A continuous feature can group the rows just as their policy number does.
    for name in sorted(names, key=lambda name: head[name].dtype.kind == "f"):
        try:
            if np.array_equal(pd.factorize(head[name])[0], pd.factorize(codes[:1000])[0]):
                column = book.column(name)
                if determines(column, groups) and determines(groups, column):
                    return name
        except TypeError:  # a column of lists
            continue
    return None
