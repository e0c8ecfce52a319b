"""Rao's score test of extra design columns against a fitted GLM."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from glmpdp.data.rows import ALL, Array, spans
from glmpdp.evidence import FEWEST_DF, Evidence
from glmpdp.explainer import Explainer
from glmpdp.refitting.candidates import Candidate
from glmpdp.refitting.refit import Fit
from glmpdp.refitting.terms import p_value
from glmpdp.structure.design import Design
from glmpdp.structure.terms import Values

ROWS_EACH = 20  # rows for each coefficient, under which a table is small
NEW = 1e-9  # the part of a column that the model's own must leave, for it to add anything
UNEVEN = 1.25  # times the pooled dispersion, beyond which a test's own is used


@dataclass(frozen=True)
class Test:
    statistic: float
    df: int
    residual_df: float = np.inf
    gain: float = 0.0  # in deviance, not scaled
    singles: tuple[float, ...] = ()  # the gain of each column alone

    @cached_property
    def p_value(self) -> float:
        return p_value(self.statistic, self.df, self.residual_df) if self.df > 0 else np.nan

    @property
    def z(self) -> float:
        """A normal score, which still orders tests whose p-values are all 0."""
        excess = self.statistic - self.df * (1 + np.log(max(self.statistic / self.df, 1e-300)))
        return float(np.sign(self.statistic - self.df) * np.sqrt(max(excess, 0)))


class Noise:
    """The dispersion that a test is judged by. It is estimated even for a Poisson fit."""

    def __init__(self, evidence: Evidence, fit: Fit, groups: Array | None = None) -> None:
        own = fit.likelihood
        self.df = own.count - fit.rank
        self.is_small = evidence.records.are_cells or own.count < ROWS_EACH * fit.rank
        self.is_small &= evidence.clusters is None
        rounding = 1e-14 * own.information @ (1 + np.abs(own.eta)) ** 2 / max(own.count, 1)
        self.floor = evidence.dispersion if evidence.has_fixed_dispersion else rounding
        self.pearson = float(own.frequency @ own.pearson**2)
        seen = evidence.squares(own.scores, groups)[0].sum() / own.information.sum()
        self.pooled = max(seen * own.count / max(self.df, 1), self.floor)
        # Under these links a cell's information is about its expected number of claims.
        is_counting = own.link.name in ("log", "logit", "cloglog") and own.family.name != "gaussian"
        self.least_information = (self.floor if self.is_small else self.pooled) * is_counting
        self.has_floor = evidence.has_fixed_dispersion

    def test(self, gain: float, df: int) -> Test:
        if not self.is_small:
            return Test(gain / self.pooled, df, gain=gain)
        # Under the larger model, or in a small table a missing effect would hide itself.
        left = self.df - df
        scale = (self.pearson - gain) / left if left >= FEWEST_DF else 0.0
        if scale > self.floor:
            return Test(gain / scale, df, left, gain)
        is_known = self.has_floor or left >= FEWEST_DF
        return Test(gain / self.floor if is_known else 0.0, df, gain=gain)


class Scorer:
    """The fitted model, to which accepted terms are added."""

    def __init__(self, evidence: Evidence, fit: Fit) -> None:
        """`fit` must be at its maximum."""
        self.evidence, self.fit, self.noise = evidence, fit, Noise(evidence, fit)
        self.design = _design(evidence.explainer)
        self.accepted: list[Candidate] = []

    def columns(self, candidate: Candidate, explainer: Explainer | None = None) -> Array:
        """As rows x columns. On other records a new level is 0, and a lost column its mean."""
        design = self.design if explainer is None else _design(explainer)
        names = [name for part in candidate.parts for name in part.factor.sources]
        if explainer is not None and not all(name in explainer.records.book for name in names):
            return np.tile(self.columns(candidate).mean(axis=0), (design.size, 1))
        _prepare(design, candidate, explainer or self.evidence.explainer)
        return np.nan_to_num(design.block(candidate.parts, ALL)).T

    def accept(self, candidate: Candidate) -> None:
        self.accepted.append(candidate)
        self.fit = self.fit.widened(self.columns(candidate)).maximised(1e-3)
        self.noise = Noise(self.evidence, self.fit)

    def shifts(self, explainer: Explainer) -> Iterator[tuple[Candidate, Array]]:
        """Each accepted term's part in the linear predictor of the same model's other records."""
        start = len(self.fit.params) - sum(candidate.width for candidate in self.accepted)
        for candidate in self.accepted:
            own = self.fit.params[start : (start := start + candidate.width)]
            yield candidate, self.columns(candidate, explainer) @ own

    def predict(self, explainer: Explainer) -> Array:
        """Their rates under the model with the accepted terms."""
        glm, link = explainer.model.glm, explainer.pricer.link
        assert glm is not None
        eta = _design(explainer).linear(self.fit.params[: len(glm.params)] - glm.params)
        eta += explainer.pricer.predict(scale="link")
        eta += sum(shift for _, shift in self.shifts(explainer))
        with np.errstate(all="ignore"):
            rates = link.inverse(eta)
        return np.where(np.isfinite(rates), rates, explainer.fitted)

    def tests(self, candidates: Sequence[Candidate]) -> list[Test]:
        """U' V^- U / dispersion, with V the information that the model's own columns leave."""
        fit, own = self.fit, self.fit.likelihood
        root = np.sqrt(own.information)
        residual = np.divide(own.scores, root, out=np.zeros(len(root)), where=root > 0)
        places = np.cumsum([0, *(candidate.width for candidate in candidates)])
        columns = [slice(start, stop) for start, stop in pairwise(places)]
        crossed = np.zeros((places[-1], len(fit.params) + 1))
        squares = [np.zeros((candidate.width,) * 2) for candidate in candidates]
        parts = {part for candidate in candidates for part in candidate.parts}
        for candidate in candidates:
            _prepare(self.design, candidate, self.evidence.explainer)
        for rows in spans(len(root), 4096):
            matrix = np.column_stack([fit.exog[rows] * root[rows, None], residual[rows]])
            plain = {part: self.design.block([part], rows) for part in parts}
            scaled = {part: block * root[rows] for part, block in plain.items()}
            blocks = np.empty((places[-1], len(matrix)))
            for candidate, at, square in zip(candidates, columns, squares):
                first, *rest = candidate.parts
                second = plain[rest[0]][:, None] if rest else 1.0
                np.multiply(scaled[first], second, out=blocks[at].reshape(-1, *scaled[first].shape))
                square += blocks[at] @ blocks[at].T
            crossed += blocks @ matrix
        explained = crossed[:, :-1] @ fit.root
        scores = crossed[:, -1] - explained @ (own.scores @ fit.exog @ fit.root)
        return [
            self._test(square, explained[at], scores[at], candidate.usable)
            for candidate, at, square in zip(candidates, columns, squares)
        ]

    def _test(self, square: Array, explained: Array, scores: Array, usable: Array | None) -> Test:
        size = np.sqrt(np.diag(square))
        kept = (size > 0) & np.isfinite(size) & (True if usable is None else usable)
        left = (square - explained @ explained.T)[kept][:, kept] / np.outer(size[kept], size[kept])
        scores, alone = scores[kept] / size[kept], np.diag(left)
        values, vectors = np.linalg.eigh(left)
        new = values > NEW
        gain = float((scores @ vectors[:, new]) ** 2 @ (1 / values[new]))
        singles = np.zeros(len(size))
        singles[kept] = np.divide(scores**2, alone, out=np.zeros(len(alone)), where=alone > NEW)
        return replace(self.noise.test(gain, int(new.sum())), singles=tuple(singles))

    def confirmed(self, candidate: Candidate, test: Test) -> tuple[Test, Array]:
        """The test by the noise of the very rows that drive it; and its step in each predictor.

        So one huge claim, or one large fleet, cannot make a term significant.
        """
        fit, own = self.fit, self.fit.likelihood
        added = self.columns(candidate)
        shared = fit.root @ (fit.root.T @ (fit.exog.T @ (added * own.information[:, None])))
        size = np.sqrt(own.information @ added**2)
        added = (added - fit.exog @ shared) / np.where(size > 0, size, 1)
        values, vectors = np.linalg.eigh(added.T @ (added * own.information[:, None]))
        basis = vectors[:, values > NEW] / np.sqrt(values[values > NEW])
        step = added @ (basis @ (own.scores @ added @ basis))
        if not self.noise.is_small and step.any():
            seen = self.evidence.squares(own.scores * step)[0].sum() / (own.information @ step**2)
            if seen > UNEVEN * self.noise.pooled:
                test = replace(test, statistic=test.gain / seen)
        return test, step


def _design(explainer: Explainer) -> Design:
    return Design(explainer.terms or (), explainer.records.column, len(explainer.records))


def _prepare(design: Design, candidate: Candidate, explainer: Explainer) -> None:
    factor = candidate.parts[0].factor
    if candidate.values is not None and factor not in design.known:
        design.known[factor] = Values(candidate.values(explainer)[None], None)
