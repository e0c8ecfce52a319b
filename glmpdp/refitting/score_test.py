"""Rao's score test of extra design columns against a fitted GLM."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from glmpdp.data.rows import Array, spans
from glmpdp.explainer import Explainer
from glmpdp.refitting.candidates import Candidate
from glmpdp.statistics.dispersion import Fit
from glmpdp.structure.design import Design
from glmpdp.structure.estimability import whitener
from glmpdp.structure.terms import CodedFactor, Term

KEPT_CELLS = 2**25
LEAST_CLAIMS = 5  # expected in a cell, under which its score is far from normal


@dataclass(frozen=True)
class Test:
    statistic: float
    df: int

    @property
    def p_value(self) -> float:
        from scipy.special import chdtrc

        return float(chdtrc(self.df, self.statistic)) if self.df else 1.0

    @property
    def z(self) -> float:
        """Wilson and Hilferty's normal score, which still orders tests whose p-values are all 0."""
        spread = 2 / (9 * self.df)
        return ((self.statistic / self.df) ** (1 / 3) - 1 + spread) / np.sqrt(spread)


def _parts(candidates: Sequence[Candidate]) -> set[CodedFactor]:
    return {part for candidate in candidates for part in candidate.parts}


class Scorer:
    """The fitted model, to which accepted terms are added."""

    _kept: list[Array] | None

    def __init__(self, explainer: Explainer) -> None:
        assert explainer.model.glm is not None
        records, self.link = explainer.records, explainer.evaluator.link
        self.fit = Fit.of(explainer, "suggest")
        self.design = Design(explainer.model.glm.terms, records.column, len(records))
        self.blocks = [term.parts for term in self.design.terms]
        self._chunks, self._kept = spans(len(records), 4096), None
        self.weights = self.fit.prior * self.fit.frequency
        with np.errstate(all="ignore"):
            self.eta = np.where(self.weights > 0, self.link.forward(self.fit.mean), np.nan)
        self.eta[self.weights == 0] = np.nanmean(self.eta)
        self.size = np.sum((self._working(self.eta)[0] * (1 + np.abs(self.eta))) ** 2)
        if not explainer.is_training:  # the test assumes that the model's own score is zero
            self._refit()

    def accept(self, candidate: Candidate) -> None:
        self.blocks.append(candidate.parts)
        self._kept = None
        self._refit()

    @property
    def _matrices(self) -> Iterable[Array]:
        """The design, chunk by chunk; kept between passes unless it is large."""
        if self._kept is not None:
            return self._kept
        matrices = (
            np.concatenate([self.design.block(parts, rows) for parts in self.blocks])
            for rows in self._chunks
        )
        if self._width * len(self.eta) > KEPT_CELLS:
            return matrices
        self._kept = list(matrices)
        return self._kept

    @property
    def _width(self) -> int:
        return sum(Term(parts, 0).width for parts in self.blocks)

    def _working(self, eta: Array) -> tuple[Array, Array]:
        """The root of each record's working weight, and its Pearson residual."""
        with np.errstate(all="ignore"):
            mean = self.link.inverse(eta)
            root = np.sqrt(self.weights / self.fit.family.variance(mean))
            return root * self.link.slope(eta, mean), root * (self.fit.actual - mean)

    def _deviance(self, eta: Array) -> float:
        with np.errstate(all="ignore"):
            unit = self.fit.family.deviance(self.fit.actual, self.link.inverse(eta))
        return float(self.weights[self.weights > 0] @ unit[self.weights > 0])

    def _refit(self) -> None:
        """Fisher scoring from the current fit, which is near, with steps halved as needed."""
        deviance = self._deviance(self.eta)
        for _ in range(30):
            root, residual = self._working(self.eta)
            products, score = 0, 0
            for rows, plain in zip(self._chunks, self._matrices):
                matrix = plain * root[rows]
                products, score = products + matrix @ matrix.T, score + matrix @ residual[rows]
            inverse = whitener(np.asarray(products))
            gain = inverse.T @ score
            change = np.concatenate([inverse @ gain @ matrix for matrix in self._matrices])
            # From a mean near zero the first step is astronomical, so go by stages.
            whole = min(1.0, 3 / max(np.abs(change).max(), 1e-9)) if self._counts else 1.0
            for step in whole * 0.5 ** np.arange(8):
                if (better := self._deviance(self.eta + step * change)) <= deviance:
                    self.eta, deviance = self.eta + step * change, better
                    break
            else:
                break
            # Each step roughly squares the relative error, so a small one is the last needed.
            if gain @ gain < 10 * deviance / max(self.fit.df, 1):
                break

    def _supported(
        self, candidate: Candidate, information: Array, known: dict[Any, Array]
    ) -> Array:
        """The columns whose level, or pair of levels, has enough expected claims."""
        parts = candidate.parts[::-1]
        coded = tuple(part for part in parts if part.coding is not None)
        sizes = [part.width if part in coded else 1 for part in parts]
        if coded not in known:
            levels = [np.asarray(self.design.values(part.factor).index) for part in coded]
            cells = np.ravel_multi_index(levels, [part.width for part in coded])
            known[coded] = np.bincount(cells, information, np.prod(sizes)) >= LEAST_CLAIMS
        return np.broadcast_to(known[coded].reshape(sizes), [part.width for part in parts]).ravel()

    def _dispersion(self, residual: Array) -> float:
        """Estimated even for a Poisson fit, or overdispersion would pass for missing terms."""
        if self.fit.family.name == "binomial" and (self.fit.prior <= 1).all():
            return 1.0
        # The floor keeps rounding error in a perfect fit from passing for a signal.
        return max(residual @ residual, 1e-16 * self.size) / max(self.fit.df, 1)

    def tests(self, candidates: Sequence[Candidate]) -> list[Test]:
        """U' V^- U / dispersion, with V the information that the model's own columns leave."""
        root, residual = self._working(self.eta)
        places = np.cumsum([0, *(candidate.width for candidate in candidates)])
        columns = [slice(start, stop) for start, stop in pairwise(places)]
        width = self._width + 1
        own, crossed = np.zeros((width, width)), np.zeros((places[-1], width))
        squares = [np.zeros((candidate.width,) * 2) for candidate in candidates]
        for rows, matrix in zip(self._chunks, self._matrices):
            matrix = np.vstack([matrix * root[rows], residual[rows]])
            own += matrix @ matrix.T
            plain = {part: self.design.block([part], rows) for part in _parts(candidates)}
            scaled = {part: block * root[rows] for part, block in plain.items()}
            blocks = np.empty((places[-1], matrix.shape[1]))
            for candidate, at, square in zip(candidates, columns, squares):
                first, *rest = candidate.parts
                second = plain[rest[0]][:, None] if rest else 1.0
                np.multiply(scaled[first], second, out=blocks[at].reshape(-1, *scaled[first].shape))
                square += blocks[at] @ blocks[at].T
            crossed += blocks @ matrix.T
        inverse, dispersion = whitener(own[:-1, :-1]), self._dispersion(residual)
        explained = crossed[:, :-1] @ inverse
        scores = crossed[:, -1] - explained @ (inverse.T @ own[:-1, -1])
        information, found = root**2 / dispersion, []
        supported: dict[Any, Array] = {}
        for candidate, at, square in zip(candidates, columns, squares):
            size = np.sqrt(np.diag(square))
            kept = size > 0
            if any(part.coding is not None for part in candidate.parts) and self._counts:
                kept &= self._supported(candidate, information, supported)
            left = (square - explained[at] @ explained[at].T)[kept][:, kept]
            values, vectors = np.linalg.eigh(left / np.outer(size[kept], size[kept]))
            new = values > 1e-9
            along = vectors[:, new].T @ (scores[at][kept] / size[kept])
            found.append(Test(float(along**2 @ (1 / values[new]) / dispersion), int(new.sum())))
        return found

    @property
    def _counts(self) -> bool:
        """Whether a cell's information is about its expected number of claims."""
        return self.link.name in ("log", "logit", "cloglog") and self.fit.family.name != "gaussian"
