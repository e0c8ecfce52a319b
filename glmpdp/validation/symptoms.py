"""Telling a mispriced segment that is a symptom of another finding from one that is its own."""

import numpy as np

from glmpdp.evidence import Evidence
from glmpdp.refitting.search import Search
from glmpdp.validation.finding import Case, Finding
from glmpdp.validation.segments import Scan, Segment

# The kinds of finding that can leave a segment mispriced.
EXPLAINING = (
    "not_converged", "zero_priced", "missing_feature", "missing_interaction", "missing_shape",
    "link", "exposure", "misfit", "overfit", "unstable", "influential",
)  # fmt: skip


def with_segments(case: Case, causes: list[Finding], search: Search | None) -> list[Finding]:
    """The causes, with the segments that they explain; and then the segments that they do not."""
    causes = list(causes)
    samples = [case.new_evidence] if case.has_holdout else []
    samples += [] if samples and case.model.records.target is None else [case.evidence]
    for evidence in samples:
        scan, mended = Scan(case, evidence), evidence.explainer.fitted
        seen = left = scan.segments(mended)
        if search is not None and (search.steps or case.fit is not case.fitted):
            mended = search.scorer.predict(evidence.explainer)
            left = scan.segments(mended) if seen else []
        outside = np.ones(len(mended), bool)
        for segment in seen:
            finding = scan.finding(segment, search is not None)
            is_left = any(one.name == segment.name for one in left)
            features = (segment.name,) if is_left else _mended_by(search, evidence, segment)
            if not _blame(causes, finding, features) and is_left:
                causes.append(finding)
            outside &= ~segment.members
        balance = scan.balance()
        if balance is not None and all(one.kind != "balance" for one in causes):
            is_own = scan.total(mended, outside) is not None
            if is_own or not _blame(causes, balance, tuple(one.name for one in seen[:1])):
                causes.append(balance)
    return causes


def _mended_by(search: Search | None, evidence: Evidence, segment: Segment) -> tuple[str, ...]:
    """The features of the accepted term that moves the segment furthest from the rest."""
    best, features = 0.0, tuple[str, ...]()
    weights = evidence.weights / evidence.total
    inside = weights * segment.members / (weights @ segment.members)
    for candidate, shift in () if search is None else search.scorer.shifts(evidence.explainer):
        if (move := (inside - weights) @ shift * np.sign(segment.actual - segment.expected)) > best:
            best, features = move, candidate.features
    return features


def _blame(causes: list[Finding], symptom: Finding, features: tuple[str, ...]) -> bool:
    """Put a symptom under a finding about these features; with none, about the whole model."""
    whole = ("not_converged", "link", "exposure")
    alike = [
        k
        for k, one in enumerate(causes)
        if one.kind in EXPLAINING
        and ({*features} <= {*one.features} if features else one.kind in whole)
    ]
    if alike:
        k = max(alike, key=lambda k: np.nan_to_num(causes[k].size))
        if all(one.feature != symptom.feature for one in causes[k].symptoms):
            causes[k] = causes[k].with_symptom(symptom)
    return bool(alike)
