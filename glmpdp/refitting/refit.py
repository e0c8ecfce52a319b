"""Refitting a GLM on its stored design: with fewer columns, fewer rows or more columns.

A refit starts near its answer, at the full fit. So many can go together, each taking its steps
from the full fit's information matrix, in one product with the design for each pass.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from glmpdp.data.rows import ALL, Array, spans
from glmpdp.errors import GlmpdpError
from glmpdp.evidence import Evidence
from glmpdp.explainer import Explainer
from glmpdp.structure.design import Design
from glmpdp.structure.estimability import whitener
from glmpdp.structure.likelihood import Likelihood, gram
from glmpdp.structure.links import LOG, LOGIT

# A refit is done when the next step would gain less deviance than this, at a dispersion of 1.
TIGHT = 1e-14  # for coefficients
LOOSE = 1e-7  # for deviances and tests
PASSES = 25  # together, after which a refit goes on alone
ITERATIONS = 60
LONGEST_STEP = 3.0  # of a linear predictor: from a mean near zero, the first step is astronomical
CELLS = 2**15  # refits x rows that are worked on at once


@dataclass(frozen=True, eq=False)
class Fit:
    """A design, with coefficients and the likelihood at them."""

    exog: Array
    params: Array
    likelihood: Likelihood

    @cached_property
    def information(self) -> Array:
        return gram(self.exog, self.likelihood.information)

    @cached_property
    def root(self) -> Array:
        """R, where R R' is the inverse of the information."""
        return whitener(self.information)

    @property
    def rank(self) -> int:
        return self.root.shape[1]

    @cached_property
    def deviance(self) -> float:
        return float(self.likelihood.deviances.sum())

    @cached_property
    def scale(self) -> float:
        """The size of one unit of evidence, which must not be 0 even for an exact fit."""
        fit = self.likelihood
        rounding = 1e-14 * fit.information @ (1 + np.abs(fit.eta)) ** 2
        return max(
            fit.independent_scores() @ fit.independent_scores() / (fit.information.sum() or 1),
            rounding,
        )

    def at(self, params: Array) -> Fit:
        eta = self.likelihood.eta + self.exog @ (params - self.params)
        return Fit(self.exog, params, self.likelihood.at(eta))

    def on(self, rows: Array) -> Fit:
        return Fit(self.exog[rows], self.params, self.likelihood.take(rows))

    def widened(self, columns: Array) -> Fit:
        params = np.append(self.params, np.zeros(columns.shape[1]))
        return Fit(np.hstack([self.exog, columns]), params, self.likelihood)

    def maximised(self, tolerance: float = LOOSE, free: Array | slice = ALL) -> Fit:
        """By Fisher scoring, with steps halved as needed. Only the `free` coefficients move."""
        fit = self
        for _ in range(ITERATIONS):
            root = fit.root if free is ALL else whitener(fit.information[free][:, free])
            gain = root.T @ (fit.likelihood.scores @ fit.exog)[free]
            if not gain @ gain > tolerance * fit.scale:
                break
            step = np.zeros(len(fit.params))
            step[free] = root @ gain
            if fit.likelihood.link.onto is not None and fit.likelihood.link.name != "identity":
                step *= min(1.0, LONGEST_STEP / np.abs(fit.exog @ step).max())
            trials = (fit.at(fit.params + step / 2**k) for k in range(12))
            is_near = gain @ gain < LOOSE * fit.scale  # where rounding hides any gain
            better = next((t for t in trials if is_near or not t.is_worse(fit)), None)
            if better is None:
                break
            fit = better
        return fit

    def is_worse(self, other: Fit) -> bool:
        mine, theirs = self.likelihood, other.likelihood
        if mine.family.own_variance is None and mine.family.allows(mine.actual[mine.used]).all():
            return not self.deviance <= other.deviance * (1 + 1e-12)
        # There is no deviance, so go by the mean slope of the quasi-likelihood along the step.
        rise = (mine.scores + theirs.scores) @ (mine.eta - theirs.eta)
        return not (rise >= 0 and np.isfinite(self.deviance))


def obstacle(explainer: Explainer) -> str | None:
    """Why a model cannot be refitted; None if it can."""
    training = explainer.model.training
    if training is None or explainer.model.glm is None:
        return "it is not a single statsmodels fit"
    if training.likelihood is None:
        return "the fit has no family, or its data were removed"
    if not training.estimation.maximises:
        return "the fit is penalised or constrained, or has a working correlation"
    return None


def fit_of(evidence: Evidence, purpose: str) -> Fit:
    """The model on the evidence's records, with its coefficients as they are."""
    explainer = evidence.explainer
    glm, training = explainer.model.glm, evidence.training
    if glm is None:
        raise GlmpdpError(f"{purpose} needs a GLM, with terms and coefficients.")
    if training is not None:
        exog = training.exog
    else:
        records = explainer.records
        exog = Design(explainer.terms or (), records.column, len(records)).matrix(ALL).T
    return Fit(exog, glm.params, evidence.likelihood)


def refit_together(
    fit: Fit,
    starts: Array,
    informations: Sequence[Array],
    frees: Sequence[Array],
    kept: Callable[[slice], Array] | None = None,
    tolerance: float = LOOSE,
) -> Array:
    """The coefficients of several refits, as rows.

    Each has its start, its information matrix at the full fit, and the coefficients that are free.
    `kept` gives the share of each row that each one keeps, as refits x rows.
    """
    params, count = starts.copy(), len(starts)
    inverses = [
        root @ root.T for root in (whitener(h[np.ix_(f, f)]) for h, f in zip(informations, frees))
    ]
    best, least = starts.copy(), np.full(count, np.inf)
    before: list[tuple[Array, Array] | None] = [None] * count
    active, stalled = list(range(count)), []
    for _ in range(PASSES):
        if not active:
            break
        slopes = _slopes(fit, params[active], active, kept)
        for k, slope in zip([*active], slopes):
            slope = slope[frees[k]]
            if (last := before[k]) is not None:
                inverses[k] = _updated(inverses[k], last[0], last[1] - slope)
            step = inverses[k] @ slope
            gain = slope @ step
            if not gain < 4 * least[k]:
                stalled.append(k)
                active.remove(k)
                continue
            if gain < least[k]:
                best[k], least[k] = params[k], gain
            params[k, frees[k]] += step
            before[k] = step, slope
            if gain < tolerance * fit.scale:
                active.remove(k)
    for k in stalled + active:
        likelihood = fit.likelihood if kept is None else fit.likelihood.only(kept(ALL)[k])
        alone = _admissible(Fit(fit.exog, fit.params, likelihood), best[k], frees[k])
        params[k] = alone.maximised(tolerance, frees[k]).params
    return params


def _updated(inverse: Array, step: Array, fall: Array) -> Array:
    """Broyden, Fletcher, Goldfarb and Shanno's update, from how the slope fell over a step."""
    curve = step @ fall
    if not curve > 0:
        return inverse
    pull = inverse @ fall
    cross = np.outer(step, pull)
    return inverse + (np.outer(step, step) * (1 + fall @ pull / curve) - cross - cross.T) / curve


def _slopes(
    fit: Fit, params: Array, which: list[int], kept: Callable[[slice], Array] | None
) -> Array:
    own, shifts, total = fit.likelihood, params - fit.params, np.zeros(params.shape)
    family, link = own.family, own.link
    is_canonical = (family.name, link) in (
        ("poisson", LOG),
        ("binomial", LOGIT),
    ) and not family.own_variance
    with np.errstate(all="ignore"):
        for span in spans(len(fit.exog), max(CELLS // len(params), 1024)):
            block = fit.exog[span]
            eta = shifts @ block.T
            eta += own.eta[span]
            mean = link.inverse(eta)
            scores = own.actual[span] - mean
            scores *= own.weights[span]
            if not is_canonical:
                scores *= link.slope(eta, mean) / family.variance(mean)
            if kept is not None:
                scores *= kept(span)[which]
            total += scores @ block
    return total


def _admissible(fit: Fit, params: Array, free: Array) -> Fit:
    """A start with a deviance. Under an inverse link, a one-step estimate may have none."""
    start = fit.at(params)
    if np.isfinite(start.deviance):
        return start
    own = fit.likelihood
    root = whitener(fit.information[np.ix_(free, free)])
    level = np.average(own.eta, weights=own.information)
    flat = np.zeros(len(params))
    flat[free] = root @ (root.T @ (level * own.information @ fit.exog)[free])
    return fit.at(flat)


def without_columns(fit: Fit, dropped: Sequence[Array]) -> tuple[Array, list[int]]:
    """For each set of columns, the deviance and the rank of the refit without them."""
    everything, information = np.arange(len(fit.params)), fit.information
    frees = [np.setdiff1d(everything, columns) for columns in dropped]
    starts, ranks = np.zeros((len(dropped), len(everything))), []
    for start, free in zip(starts, frees):
        root = whitener(information[np.ix_(free, free)])
        start[free] = root @ (root.T @ (information[free] @ fit.params))
        ranks.append(root.shape[1])
    found = refit_together(fit, starts, [information] * len(frees), frees)
    deviances = []
    for params, free in zip(found, frees):
        refit = fit.at(params)
        if not np.isfinite(refit.deviance):
            refit = _admissible(fit, params, free).maximised(free=free)
        deviances.append(refit.deviance)
    return np.array(deviances), ranks
