"""What the residuals show: the variance function, dispersion, and records that decide a price."""

import numpy as np

from glmpdp.data.rows import Array
from glmpdp.refitting.refit import Fit, refit_together
from glmpdp.refitting.terms import columns_of, written_terms
from glmpdp.statistics.residuals import leverages
from glmpdp.statistics.scales import critical
from glmpdp.structure.likelihood import Likelihood, gram
from glmpdp.validation.faults import described
from glmpdp.validation.finding import Case, Finding, Skipped, found
from glmpdp.wording import findings as words
from glmpdp.wording.sentence import together

BINS = 12
LEAST_RECORDS = 20 * BINS
POWER_GAP = 0.6  # in the power of the variance function, that calls for another family
UNEVEN = 1.5  # the ratio of the dispersions of dear and cheap risks that matters
EXCESS = 1.1  # of the dispersion, that is worth a note
MOST_RECORDS = 5  # that are left out together
DECIDES = 0.25  # the change in a price, from which those records decide it
SHIFT = 2.5  # standard errors by which they must move it
SLIGHT = 0.1  # of the material share of total expected: a small level's price counts too


def variance(case: Case, fit: Fit) -> list[Finding]:
    """The slope of log squared residuals on log mean, in bins. `fit` has the missing terms."""
    own, family = fit.likelihood, fit.likelihood.family
    if family.name == "binomial":
        raise Skipped(words.BINARY)
    rates = case.model.records.per_exposure(own.mean)
    rows = np.flatnonzero(own.used & (rates > 1e-3 * np.abs(rates).mean()))
    if len(rows) < LEAST_RECORDS:
        raise Skipped(words.TOO_FEW)
    rows = rows[np.argsort(rates[rows])]
    squares, assumed, frequency = (
        own.independent_scores()[rows] ** 2,
        own.information[rows],
        own.frequency[rows],
    )
    running = np.cumsum(assumed)
    bins = ((running - assumed / 2) / running[-1] * BINS).astype(int)
    used = np.bincount(bins, squares, BINS) > 0

    def summed(values: Array) -> Array:
        return np.bincount(bins, values, BINS)[used]

    ratios, x = (
        summed(squares) / summed(assumed),
        summed(assumed * np.log(rates[rows])) / summed(assumed),
    )
    x, y = x - x.mean(), np.log(ratios) - np.log(ratios).mean()
    if used.sum() < BINS / 2 or not x @ x > 1e-6:
        return []
    slope = float(x @ y / (x @ x))
    within = (summed(squares**2 / frequency) / summed(squares) ** 2).mean()
    error = float(np.sqrt(max(within, np.sum((y - slope * x) ** 2) / (len(x) - 2)) / (x @ x)))
    if abs(slope) < max(POWER_GAP, case.critical * error, float(np.log(UNEVEN) / np.ptp(x))):
        return []
    means = np.average(own.mean[rows], weights=assumed) * np.array([1, 1.01])
    power = float(np.diff(np.log(family.variance(means)))[0] / np.log(1.01))
    facts = {"seen": round(power + slope, 1) + 0.0, "assumed": round(power, 2), "family": family}
    return [found("variance", None, np.nan, words.VARIANCE, **facts)]


def dispersion(case: Case, fit: Fit) -> list[Finding]:
    evidence, own = case.evidence, fit.likelihood
    if not evidence.has_fixed_dispersion:
        raise Skipped(words.FREE_DISPERSION)
    squares = evidence.squares(own.scores)[0]
    ratio = squares.sum() / own.information.sum() / evidence.dispersion
    ratio *= own.count / max(own.count - fit.rank, 1)
    error = np.sqrt(np.sum((squares - squares.mean()) ** 2)) / squares.sum()
    if ratio < EXCESS or ratio * (1 - critical(0.95) * error) < 1:
        return []
    return [found("dispersion", None, np.nan, words.DISPERSION, ratio=ratio, family=own.family)]


def influential(case: Case) -> list[Finding]:
    """Refit without the few outliers of greatest influence, and see what price they decided."""
    fit, evidence = case.fit, case.evidence
    own = fit.likelihood
    if evidence.records.are_cells or own.count < LEAST_RECORDS:
        raise Skipped(words.TOO_FEW)
    leverage = leverages(evidence)
    pull = np.where(
        leverage < 0.999, own.pearson**2 * leverage / (1 - leverage.clip(0, 0.999)) ** 2, 0
    )
    top = np.argsort(-pull * (own.frequency == 1))[:MOST_RECORDS]
    refit = _without(fit, top)
    top = top[_are_outliers(case, refit.likelihood, own, top)]
    if not len(top):
        return []
    refit = _without(fit, top)
    shift, best = fit.params - refit.params, None
    terms = written_terms(case.model)
    for features in dict.fromkeys(term.features for term in terms):
        columns = columns_of(term for term in terms if term.features == features)
        move = fit.exog[:, columns] @ shift[columns]
        move -= np.median(move)
        size = abs(
            own.information @ move**2 - (own.information @ move) ** 2 / own.information.sum()
        )
        if best is None or size > best[0]:
            best = size, features, move
    if best is None or best[0] < SHIFT**2 * refit.scale:
        return []
    _, features, move = best
    with np.errstate(all="ignore"):
        changes = np.nan_to_num(refit.likelihood.mean / own.mean - 1) * own.used
    decided = np.flatnonzero((np.abs(move) > np.abs(move).max() / 2) & own.used)
    change = float(np.average(changes[decided], weights=own.weights[decided]))
    size = case.stake(own.mean, refit.likelihood.mean)
    if max(change, 1 / (1 + change) - 1) < DECIDES or size < SLIGHT * case.limits.material:
        return []
    totals = evidence.weights * evidence.actual
    return [
        found(
            "influential",
            features[0] if len(features) == 1 else features,
            size,
            words.INFLUENTIAL,
            records=len(top),
            held=abs(totals[top].sum() / totals.sum()),
            where=together(*(described(case.model, n, decided) for n in features), between=" and "),
            change=abs(change),
            side="lower" if change < 0 else "higher",
            decide="decide" + "s" * (len(top) == 1),
            them="it" if len(top) == 1 else "them",
        )
    ]


def _without(fit: Fit, rows: Array) -> Fit:
    kept = np.ones((1, len(fit.exog)), bool)
    kept[0, rows] = False
    information = fit.information - gram(fit.exog[rows], fit.likelihood.information[rows])
    free = [np.arange(len(fit.params))]
    params = refit_together(fit, fit.params[None], [information], free, lambda s: kept[:, s], 1e-4)[
        0
    ]
    return Fit(fit.exog, fit.params, fit.likelihood.only(kept[0])).at(params)


def _are_outliers(case: Case, refit: Likelihood, own: Likelihood, rows: Array) -> Array:
    """Whether so large an outcome would be rare in the whole book, under the refit."""
    from scipy.special import ndtr

    scale = refit.independent_scores() @ refit.independent_scores() / refit.information.sum()
    if own.family.has_unit_dispersion:
        scale = max(scale, 1.0)
    # A claim that is alone in its level leaves a price of zero behind, which proves nothing.
    mean = (
        np.maximum(refit.mean[rows], own.mean[rows] / 5) if own.mean.min() > 0 else refit.mean[rows]
    )
    ends = own.family.probabilities(own.actual[rows], mean, own.prior[rows], scale)
    if ends is None:
        deviances = own.prior[rows] * own.family.deviance(own.actual[rows], mean)
        tails = ndtr(-np.sqrt(np.nan_to_num(deviances) / scale))
    else:
        tails = np.minimum(1 - ends[0], ends[1])
    return tails * own.count < case.limits.significance
