"""Faults, with which a model's numbers cannot be used."""

import numpy as np
import pandas as pd

from glmpdp.data.column import is_number
from glmpdp.data.rows import Array
from glmpdp.explainer import Explainer
from glmpdp.refitting.refit import obstacle
from glmpdp.refitting.terms import written_terms
from glmpdp.structure.estimability import left_free
from glmpdp.structure.likelihood import gram
from glmpdp.validation.finding import Case, Finding, Skipped, found
from glmpdp.wording import findings as words
from glmpdp.wording.sentence import Sentence, say, together

UNFINISHED = 1.0  # the deviance, at a dispersion of 1, that a converged fit cannot still gain
NEAR_ZERO = 1e-4  # of the mean prediction
UNBOUNDED = 10.0  # a standard error of a linear predictor that no single claim would leave
LOADING = 1e-6  # of a null direction, from which a column takes part in it


def not_converged(case: Case) -> list[Finding]:
    training = case.model.model.training
    if training is None:
        raise Skipped(words.NO_TERMS)
    try:
        before, after = case.fitted, case.fit
    except Skipped:
        is_done, size = training.estimation.converged, np.nan
    else:
        gain = (before.deviance - after.deviance) / after.scale
        is_done = training.estimation.converged and not gain > UNFINISHED
        means = before.likelihood.mean, after.likelihood.mean
        weights = before.likelihood.weights
        size = weights @ np.abs(means[1] - means[0]) / (weights @ np.abs(means[0]))
    return [] if is_done else [found("not_converged", None, size, words.NOT_CONVERGED)]


def zero_priced(case: Case) -> list[Finding]:
    model, family = case.model, case.model.model.family
    if family is None or not np.isfinite(family.means[0]):
        raise Skipped(words.NO_FAMILY if family is None else words.NO_VOLUME)
    weights = model.records.weights
    for sample in filter(None, (model, case.holdout)):
        records, rates = sample.records, sample.fitted
        # A GLM's prices of nearly zero are traced to their term below.
        floor = (
            NEAR_ZERO**2 * abs(records.mean(rates)) if obstacle(model) else -np.finfo(float).tiny
        )
        lost = (records.weights > 0) & (rates <= floor)
        if lost.any():
            size, where = records.mean(1.0 * lost), " of the holdout" * (sample is not model)
            return [
                found("zero_priced", None, size, words.ZERO_PRICE, records=lost.sum(), sample=where)
            ]
    if obstacle(model):
        return []
    fit = case.fit
    own, findings = fit.likelihood, []
    rates = model.records.per_exposure(own.mean)
    for end in filter(np.isfinite, family.means):
        distance = np.abs(rates - end)
        rows = np.flatnonzero(
            own.used & (own.actual == end) & (distance < NEAR_ZERO * model.records.mean(distance))
        )
        errors = np.sqrt(((fit.exog[rows] @ fit.root) ** 2).sum(axis=1) * fit.scale)
        rows = rows[(errors > UNBOUNDED) | _are_alone(fit.exog, own.used, rows)]
        for features, members in _causes(
            model, fit.exog, fit.params, rows, 1 if end else -1
        ).items():
            findings.append(
                found(
                    "zero_priced",
                    features[0] if len(features) == 1 else features,
                    weights[members].sum() / weights.sum(),
                    words.ZERO_LEVEL,
                    where=together(
                        *(described(model, n, members) for n in features), between=" and "
                    ),
                    records=own.frequency[members].sum(),
                    price="certainty" if end else "nearly zero",
                    lacks="went the other way"
                    if end
                    else "had an event"
                    if family.name == "binomial"
                    else "had a claim",
                )
            )
    return findings


def _are_alone(exog: Array, used: Array, rows: Array) -> Array:
    """Which rows lie in a direction that no other row determines."""
    if not len(rows):
        return np.zeros(0, bool)
    others = used.astype(float)
    others[rows] = 0
    return (
        np.abs(exog[rows] @ left_free(gram(exog, others / len(exog)))).max(axis=1, initial=0)
        > LOADING
    )


def _causes(
    model: Explainer, exog: Array, params: Array, rows: Array, sign: int
) -> dict[tuple[str, ...], Array]:
    """The rows, by the features of the term that takes each of them furthest from the rest."""
    terms = written_terms(model)
    if not len(rows) or not terms:
        return {}
    usual = np.median(exog[:: len(exog) // 2000 + 1], axis=0)
    moves = np.array(
        [(exog[rows][:, t.columns] - usual[t.columns]) @ params[t.columns] for t in terms]
    )
    causes = [terms[k].features for k in (sign * moves).argmax(axis=0)]
    return {cause: rows[[one == cause for one in causes]] for cause in dict.fromkeys(causes)}


def described(model: Explainer, name: str, rows: Array) -> Sentence:
    """The values that some records have."""
    column = model.records.column(name)
    values = column.values[np.unique(column.codes[rows])]
    if is_number(column) and len(values) > 2:
        return say(words.IS_BETWEEN, feature=name, start=values.min(), stop=values.max())
    return say(words.IS_LEVEL, feature=name, levels=values)


def aliased(case: Case) -> list[Finding]:
    glm, training = case.model.model.glm, case.model.model.training
    if glm is None or training is None:
        raise Skipped(words.NO_TERMS)
    how = training.estimation
    if glm.null is None or not (how.maximises or glm.covariance is not None):
        return []
    used = (
        np.ones(len(training.eta))
        if training.likelihood is None
        else training.likelihood.used * 1.0
    )
    products = gram(training.exog, used)
    free = left_free(products)
    size = np.sqrt(np.diag(products))
    loadings = np.abs(free) * np.where(size > 0, size, 1)[:, None]
    involved = loadings.max(axis=1, initial=0) > LOADING
    terms = [term for term in written_terms(case.model) if involved[term.columns].any()]
    features = tuple(dict.fromkeys(name for term in terms for name in term.features))
    raw = tuple(dict.fromkeys(n for t in glm.terms if involved[t.columns].any() for n in t.sources))
    is_apart = len(raw) > 1 and not any(len(term.features) > 1 for term in terms)
    is_apart &= not all(pd.Index(raw).isin([*case.model.derived]))
    return [
        found(
            "aliased",
            features[0] if len(features) == 1 else features or None,
            np.nan,
            words.ALIASED_TERMS if is_apart else words.ALIASED_CELLS,
            features=raw if is_apart else features,
            lost=free.shape[1],
        )
    ]
