"""What only new records can show: whether the spread of prices is real, and who predicts better."""

import numpy as np

from glmpdp.comparison.compare import Comparison
from glmpdp.data.rows import Array
from glmpdp.evidence import Evidence
from glmpdp.refitting.refit import Fit
from glmpdp.refitting.search import Search
from glmpdp.statistics import scores
from glmpdp.statistics.scales import critical
from glmpdp.structure.likelihood import Likelihood
from glmpdp.structure.links import IDENTITY, LOG, LOGIT, POSITIVE, UNIT
from glmpdp.validation.finding import Case, Finding, Skipped, found
from glmpdp.wording import findings as words
from glmpdp.wording.sentence import say

BORNE_OUT = 0.8  # the least calibration slope of a model that is not overfitted
FLOOR = 1e-3  # of the mean, under which a prediction is a fault of its own


def overfit(case: Case) -> list[Finding]:
    """The slope of the outcomes on the predictions, on the link scale."""
    evidence = case.new_evidence
    family, rates = evidence.explainer.model.family, evidence.explainer.fitted
    if family is None:
        raise Skipped(words.NO_FAMILY)
    link, own = {POSITIVE: LOG, UNIT: LOGIT}.get(family.means, IDENTITY), evidence.likelihood
    with np.errstate(all="ignore"):
        x, eta = link.forward(rates), link.forward(evidence.as_modelled(rates))
    used = own.used & np.isfinite(x + eta) & family.allows(own.actual)
    used &= link == IDENTITY or rates > FLOOR * evidence.records.mean(rates)
    if not used.any() or not np.ptp(x[used]):
        return []
    x, eta = (np.where(used, values, values[used].mean()) for values in (x, eta))
    start = Likelihood(family, link, own.actual, own.prior, own.frequency * used, eta)
    x = x - np.average(x, weights=start.information)
    fit = Fit(np.column_stack([np.ones(len(x)), x]), np.zeros(2), start)
    level = fit.maximised(free=np.array([0]))
    fit = level.maximised()
    influence = fit.exog @ (fit.root @ fit.root[1]) * fit.likelihood.scores
    error = max(evidence.error(influence), np.sqrt(fit.root[1] @ fit.root[1] * fit.scale))
    slope = 1 + fit.params[1]
    if slope + critical(1 - 2 * case.limits.significance) * error >= BORNE_OUT:
        return []
    before, after, weights = level.likelihood.mean, fit.likelihood.mean, start.weights
    size = weights @ np.abs(after - before) / (weights @ np.abs(before))
    return [found("overfit", None, size, words.OVERFIT_HOLDOUT, slope=max(slope, 0))] * int(
        size >= case.limits.material
    )


def challenged(case: Case, comparisons: list[Comparison], search: Search | None) -> list[Finding]:
    """Each rival is scaled to the total of actual, as is the model: level is a finding apart."""
    if not comparisons:
        raise Skipped(words.NO_CHALLENGER)
    if not case.has_holdout:
        raise Skipped(words.IN_SAMPLE)
    findings = []
    groups = [list(comparison.models.values()) for comparison in comparisons]
    for model, rival in ((group[0], rival) for group in groups for rival in group[1:]):
        evidence, family = Evidence(model, "validation"), model.model.family
        if family is None:
            raise Skipped(words.NO_FAMILY)
        ours, theirs = (_levelled(evidence, one.fitted) for one in (model, rival))
        own = scores.deviance(evidence, family, ours)
        gap = scores.deviance(evidence, family, theirs) - own
        size = evidence.weights @ np.abs(theirs - ours) / (evidence.weights @ np.abs(ours))
        reach = critical(1 - 2 * case.limits.significance) * gap.error(evidence)
        if not (gap.value + reach < 0 and size >= case.limits.material):
            continue
        closed: object = ""
        if search is not None and any(step.candidate.text for step in search.steps):
            mended = _levelled(evidence, search.scorer.predict(model))
            share = (scores.deviance(evidence, family, mended).value - own.value) / gap.value
            closed = words.ALL_CLOSED if share >= 1 else say(words.CLOSED, share=max(share, 0))
        ginis = {
            "ours": scores.gini(evidence, model.price).value,
            "theirs": scores.gini(evidence, rival.price).value,
        }
        facts = {"label": rival.label, "gain": -gap.value / own.value, "closed": closed, **ginis}
        findings.append(found("challenger", None, size, words.CHALLENGER, **facts))
    return findings


def _levelled(evidence: Evidence, rates: Array) -> Array:
    family, weights = evidence.explainer.model.family, evidence.weights
    actual, expected = weights @ evidence.actual, weights @ rates
    if family is None or family.means not in (POSITIVE, UNIT) or not actual > 0 < expected:
        return rates + (actual - expected) / evidence.total
    floor = FLOOR * actual / evidence.total
    return (rates * actual / expected).clip(floor, family.means[1] - floor * (family.means == UNIT))
