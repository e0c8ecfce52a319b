"""A finding as data, and the case that every test looks at."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from glmpdp.data.rows import Array
from glmpdp.evidence import Evidence
from glmpdp.explainer import Explainer
from glmpdp.refitting.eligibility import Unused
from glmpdp.refitting.refit import Fit, fit_of, obstacle
from glmpdp.statistics.scales import critical, odds_against
from glmpdp.thresholds import Thresholds
from glmpdp.wording import findings as words
from glmpdp.wording.sentence import Names, Sentence, say

FAULTS = ("not_converged", "zero_priced", "aliased")
CONCERNS = (
    "missing_feature", "missing_interaction", "missing_shape", "misfit", "exposure", "link",
    "variance", "influential", "collinear", "overfit", "unstable", "reversal", "balance",
    "challenger",
)  # fmt: skip
SEVERITIES = ("fault", "concern", "note")


@dataclass(frozen=True, eq=False)
class Finding:
    kind: str
    feature: Any  # None, a name, or a pair
    size: float  # the share of total expected that is at stake; NaN where that has no meaning
    message: Sentence
    remedy: Sentence
    term: str | None = None  # formula text that would put it right
    symptoms: tuple[Finding, ...] = ()
    part: str | None = None  # the side of a product that it is about

    @property
    def severity(self) -> str:
        return "fault" if self.kind in FAULTS else "concern" if self.kind in CONCERNS else "note"

    @property
    def features(self) -> tuple[Any, ...]:
        if self.feature is None:
            return ()
        return self.feature if isinstance(self.feature, tuple) else (self.feature,)

    def with_symptom(self, symptom: Finding) -> Finding:
        return replace(self, symptoms=(*self.symptoms, symptom))

    def words(self, names: Names | None = None) -> str:
        side = "" if self.part is None else words.PART.format(part=self.part.capitalize())
        return side + self.message.words(names)


def found(kind: str, feature: Any, size: float, form: tuple[str, str], **facts: Any) -> Finding:
    """`form` is the templates of the message and the remedy."""
    facts = {"feature": feature, "size": size, **facts}
    return Finding(kind, feature, float(size), say(form[0], **facts), say(form[1], **facts))


class Skipped(Exception):
    """A test does not apply. The message says why."""


@dataclass(eq=False)
class Case:
    """A model on its own records and on a holdout, with what the tests share."""

    model: Explainer
    holdout: Explainer | None
    thresholds: Thresholds
    excluded: list[str] = field(default_factory=list)
    period: str | None = None
    directions: Mapping[str, str] | None = None

    @cached_property
    def limits(self) -> Thresholds:
        own, odds = self.thresholds, odds_against(self.model)
        return replace(own, material=own.material * odds, price_change=own.price_change * odds)

    @cached_property
    def evidence(self) -> Evidence:
        if self.model.records.target is None:
            raise Skipped(words.NO_OUTCOMES)
        return Evidence(self.model, "validation")

    @cached_property
    def new_evidence(self) -> Evidence:
        if self.holdout is None:
            raise Skipped(words.NO_HOLDOUT)
        if self.holdout.records.target is None:
            raise Skipped(words.NO_OUTCOMES)
        return Evidence(self.holdout, "validation")

    @property
    def has_holdout(self) -> bool:
        return self.holdout is not None and self.holdout.records.target is not None

    @cached_property
    def unused(self) -> Unused:
        return Unused(self.model, [*self.excluded, *filter(None, [self.period])])

    @cached_property
    def fitted(self) -> Fit:
        """With the coefficients as they are."""
        if why := obstacle(self.model):
            raise Skipped(why)
        return fit_of(self.evidence, "validation")

    @cached_property
    def fit(self) -> Fit:
        """At its maximum."""
        return self.fitted.maximised()

    @property
    def critical(self) -> float:
        return critical(1 - self.limits.significance)

    def stake(self, before: Array, after: Array) -> float:
        """The share of total expected that moves, on prices that move materially.

        Both are the means of the model's own records as the family sees them.
        """
        evidence = self.evidence
        weights = evidence.weights
        if self.model.models_totals:
            weights = evidence.records.per_exposure(weights)
        moves = np.nan_to_num(np.abs(after - before))
        moves[moves < self.limits.price_change * np.abs(before)] = 0
        return float(weights @ moves / (weights @ np.abs(before) or 1))
