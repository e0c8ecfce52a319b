"""What the coefficients' covariance shows: overlapping features, idle terms and noise."""

from typing import Any

import numpy as np

from glmpdp.refitting.terms import Written, columns_of, containing, p_value, wald, written_terms
from glmpdp.structure.estimability import whitener
from glmpdp.structure.glm import Glm
from glmpdp.validation.finding import Case, Finding, Skipped, found
from glmpdp.wording import findings as words

INFLATION = 10.0  # of a variance, from which two features cannot be read apart
IDLE = 0.10  # the p-value over which a term adds nothing that can be shown
MANY = 20  # coefficients of one feature, from which its noise can be measured
NOISE = 0.5  # the share of an effect that may be noise
MEAN_SIZE = np.sqrt(2 / np.pi)  # of a standard normal


def _tested(case: Case) -> tuple[Glm, list[Written]]:
    glm = case.model.model.glm
    if glm is None or glm.covariance is None or case.model.model.training is None:
        raise Skipped(words.NO_TERMS)
    return glm, written_terms(case.model)


def collinear(case: Case) -> list[Finding]:
    """Between features, on main effects: a feature's own powers overlap by design."""
    fit, terms = case.fit, written_terms(case.model)
    names = list(dict.fromkeys(t.features[0] for t in terms if len(t.features) == 1))
    if len(names) < 2:
        raise Skipped(words.ONE_TERM)
    own = fit.likelihood.information
    sums = own @ fit.exog
    centred = fit.information - np.outer(sums, sums) / own.sum()
    bases = []
    for name in names:
        columns = columns_of(term for term in terms if term.features == (name,))
        # A level that is priced at zero has no information, and so no correlation to speak of.
        columns = columns[np.diag(centred)[columns] > 1e-12 * np.diag(fit.information)[columns]]
        root = whitener(centred[np.ix_(columns, columns)], 1e-10)
        bases.append(np.zeros((len(fit.params), root.shape[1])))
        bases[-1][columns] = root
    basis = np.hstack(bases)
    correlation = basis.T @ centred @ basis
    stops = np.cumsum([one.shape[1] for one in bases])
    spans = {n: slice(stop - b.shape[1], stop) for n, b, stop in zip(names, bases, stops) if b.size}
    values, vectors = np.linalg.eigh(correlation)
    if not len(values) or values[0] > 1 / INFLATION:
        return []
    inverse = (vectors / values.clip(1e-9)) @ vectors.T
    inflations = {n: np.linalg.eigvalsh(inverse[s, s])[-1] for n, s in spans.items()}
    high = [name for name, inflation in inflations.items() if inflation > INFLATION]
    if case.model.model.glm is not None and case.model.model.glm.null is not None:
        high = [name for name in high if inflations[name] < 1e7]  # those are aliased
    findings, told = [], set[str]()
    for name in sorted(high, key=lambda name: -inflations[name]):
        others = (other for other in spans if other != name)
        other = max(others, key=lambda o: np.linalg.norm(correlation[spans[name], spans[o]], 2))
        if not {name, other} & told:
            first, second = sorted((name, other), key=names.index)
            size = MEAN_SIZE * np.sqrt(inflations[name] * fit.scale / own.sum()) * _relative(case)
            facts = {"first": first, "second": second, "factor": np.sqrt(inflations[name])}
            if size >= case.limits.material:
                findings.append(found("collinear", (first, second), size, words.COLLINEAR, **facts))
        told |= {name, other}
    return findings


def _relative(case: Case) -> float:
    """The relative change in prices that a unit of the linear predictor makes."""
    own = case.evidence.likelihood
    return float(
        own.weights @ np.abs(own.link.slope(own.eta, own.mean)) / (own.weights @ np.abs(own.mean))
    )


def idle_terms(case: Case, busy: set[Any]) -> list[Finding]:
    """`busy` are features that have a finding, which may be why they seem idle."""
    glm, terms = _tested(case)
    if glm.null is not None:
        raise Skipped(words.ALIASED)
    outer = [term for term in terms if not containing(term, terms)]
    findings = []
    for features in dict.fromkeys(term.features for term in outer):
        own = [term for term in terms if {*features} <= {*term.features}]
        is_spared = bool({*features} & {*case.model.controls, *busy})
        if not is_spared and p_value(*wald(glm, columns_of(own)), glm.df) > IDLE:
            form = words.IDLE_TERM if len(features) == 1 else words.IDLE_PAIR
            feature = features[0] if len(features) == 1 else features
            findings.append(found("idle_term", feature, np.nan, form, features=features))
    return findings


def noisy(case: Case) -> list[Finding]:
    """By van Houwelingen and le Cessie's (1990) shrinkage: df of a chi-squared is noise."""
    glm, terms = _tested(case)
    fit = case.fit
    sets = {
        name: columns_of(term for term in terms if name in term.features)
        for name in case.model.features
    }
    findings: list[Finding] = []
    for name, columns in [*sets.items(), (None, columns_of(terms))]:
        if len(columns) < MANY * (2 if name is None else 1) or (name is None and findings):
            continue
        statistic, df = wald(glm, columns)
        size = (
            MEAN_SIZE * np.sqrt(df * fit.scale / fit.likelihood.information.sum()) * _relative(case)
        )
        if df > NOISE * statistic and size >= case.limits.price_change:
            form = words.OVERFIT_MODEL if name is None else words.OVERFIT_TERM
            findings.append(found("overfit", name, size, form, df=df, noise=min(df / statistic, 1)))
    return findings
