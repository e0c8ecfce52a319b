"""The records that a model was fitted on, and how it was fitted."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from glmpdp.data.book import Book
from glmpdp.data.rows import Array, spaced
from glmpdp.structure.design import Design
from glmpdp.structure.families import Family
from glmpdp.structure.likelihood import Likelihood, gram
from glmpdp.structure.links import Link

SEEN_ROWS = 2000  # that are looked for among the training rows
CHANCE = 0.8  # where unseen rows would match this often, a match says nothing
Outcomes = tuple[Array, Array | None]  # the response, and the trials of a two-column binomial


@dataclass(frozen=True, eq=False)
class Response:
    """The left side of a formula."""

    name: str
    columns: tuple[str, ...]
    event: object
    read: Callable[[Book], Outcomes | None]
    ratio: tuple[str, str] | None = None  # its two columns, where it is one over the other
    undo_log: Callable[[Array], Array] | None = None  # where it is the logarithm of an amount


@dataclass(frozen=True, eq=False)
class Estimation:
    """How the coefficients and their covariance were arrived at."""

    family: Family | None
    link: Link
    names: tuple[str, ...]  # of the coefficients
    rank: float
    scale: float  # the dispersion as the fit reports it
    scale_from: str | None  # "pearson" or "deviance"; None where the dispersion is fixed
    is_robust: bool  # whether the fit's covariance is a sandwich
    converged: bool
    maximises: bool  # whether the coefficients are the plain maximum of the (quasi-)likelihood
    criteria: Callable[[], tuple[float, float]]  # AIC and BIC, which can be slow to work out
    corrects: bool  # whether a clustered covariance has the small-sample correction
    penalty: Array | None = None  # what a smoothing penalty adds to X'WX
    formulaic: bool = False  # whether the formula is in that library's dialect, not patsy's


@dataclass(frozen=True, eq=False)
class Training:
    """The records of a statsmodels fit, checked against its stored design."""

    book: Book
    has_frame: bool  # whether `book` is the user's own frame, and not made from the design
    design: Design
    eta: Array  # without offset or exposure
    exog: Array
    vectors: Mapping[str, Array]  # exposure, offset, var_weights, freq_weights, as far as given
    vector_names: Mapping[str, str]  # of the Series that they were given as, where known
    response: Response
    endog: Array | None  # None after `remove_data`
    trials: Array | None
    clusters: Array | None  # of a clustered covariance or a GEE
    estimation: Estimation

    def holds(self, book: Book) -> bool:
        """Whether a book has exactly these records."""
        return book.key is self.book.key

    def seen_share(self, book: Book) -> float | None:
        """About what share of a book's records these are; None where that cannot be told."""
        if self.holds(book):
            return 1.0
        # Rows are known by their values, since a copy may have other labels.
        names = [n for n in book.frame.columns.drop_duplicates(keep=False) if n in self.book]
        names = [n for n in names if {book.dtype(n).kind, self.book.dtype(n).kind} <= {*"iufb"}]
        if not names:
            return None

        def keys(own: Book, rows: Array) -> pd.Series:
            return pd.util.hash_pandas_object(
                own.frame[names].take(rows).astype(float), index=False
            )

        seen = keys(self.book, self.book.positions)
        found = (
            keys(book, book.positions[spaced(len(book), SEEN_ROWS)]).isin(seen.to_numpy()).mean()
        )
        # A new row matches by chance as often as a training row has a twin.
        chance = seen.duplicated(keep=False).mean()
        return None if chance > CHANCE else float(max(found - chance, 0) / (1 - chance))

    @cached_property
    def likelihood(self) -> Likelihood | None:
        family, vectors = self.estimation.family, self.vectors
        if family is None or self.endog is None:
            return None
        ones = np.ones(len(self.eta))
        prior = vectors.get("var_weights", ones)
        eta = self.eta + vectors["offset"] if "offset" in vectors else self.eta
        with np.errstate(divide="ignore"):
            eta = eta + np.log(vectors["exposure"]) if "exposure" in vectors else eta
        return Likelihood(
            family,
            self.estimation.link,
            self.endog,
            prior if self.trials is None else prior * self.trials,
            vectors.get("freq_weights", ones),
            eta,
        )

    @cached_property
    def information(self) -> Array:
        """X'WX at the fit, with any penalty."""
        assert self.likelihood is not None
        found, penalty = gram(self.exog, self.likelihood.information), self.estimation.penalty
        return found if penalty is None else found + penalty

    @cached_property
    def dispersion(self) -> float:
        """The fit's own, but counted again: statsmodels misses trials and some weights."""
        likelihood, how = self.likelihood, self.estimation
        if likelihood is None or how.scale_from is None or likelihood.count <= how.rank:
            return how.scale
        if how.scale_from == "deviance":
            return float(likelihood.deviances.sum() / (likelihood.count - how.rank))
        return likelihood.dispersion(how.rank)
