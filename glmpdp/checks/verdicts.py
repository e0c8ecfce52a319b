"""The seven checks. Each turns what was measured of one feature into a verdict."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from glmpdp.checks.partners import find_partner
from glmpdp.checks.shapes import Observed, additive_shape
from glmpdp.data.agreement import DOUBLE, SINGLE
from glmpdp.data.rows import Array
from glmpdp.data.support import MIN_RECORDS
from glmpdp.explainer import Explainer
from glmpdp.statistics.movement import Movement
from glmpdp.statistics.partial_result import Partial
from glmpdp.structure.terms import factors_of
from glmpdp.thresholds import Thresholds
from glmpdp.wording import checks as words
from glmpdp.wording.sentence import Sentence, say, together

CHECKS = (
    "additive",
    "proportional",
    "interaction",
    "cancellation",
    "average_record",
    "extrapolation",
    "thin_ends",
)
UNBOUNDED = 100  # a standard error this many times its estimate marks a price of about zero
THIN_BEYOND = 0.25  # how far beyond its well-supported range a thin stretch must go to be a flag
THIN_DOUBT = 0.15  # and how large its standard error must be, where it has one


class Verdict(NamedTuple):
    status: str  # "pass", "note", "flag" or "skipped"
    value: float
    sentence: Sentence
    partner: str | None = None


@dataclass(frozen=True, eq=False)
class Subject:
    """One feature, with all that was measured of its curves. It has a method for each check."""

    explainer: Explainer
    name: str
    expected: str | None
    stated: bool  # whether the user gave `expected`
    observed: Observed
    movement: Movement
    partial: Partial
    average: Array | None  # the average record's curve
    size: float  # of a typical prediction, against which effects are material or not
    limits: Thresholds
    probes: Callable[[], Array]  # the records among which a partner is sought

    def _say(self, template: str, **facts: Any) -> Sentence:
        shapes = {"expected": self.expected, "observed": self.observed.shape}
        known = {key: words.SHAPES.get(shape or "") for key, shape in shapes.items()}
        return say(template, feature=self.name, link=self.explainer.link, **known, **facts)

    def _verdict(self, status: str, value: float, template: str, **facts: Any) -> Verdict:
        return Verdict(status, value, self._say(template, **facts), facts.get("partner"))

    def _skipped(self, template: str, **facts: Any) -> Verdict:
        return self._verdict("skipped", np.nan, template, **facts)

    def additive(self) -> Verdict:
        return self._shape(("parallel", "parallel_on_link", "flat"))

    def proportional(self) -> Verdict:
        return self._shape(("proportional",))

    def _shape(self, own: tuple[str, ...]) -> Verdict:
        name, expected, observed = self.name, self.expected, self.observed
        factors = factors_of(self.explainer.terms or ())
        unsafe = [f.code for f in factors if f.frozen and name in f.sources]
        if unsafe and additive_shape(self.explainer.link) in own:
            return self._verdict("flag", np.nan, words.UNSAFE, terms=unsafe)
        if self.stated and expected == "interacting" and observed.shape in own:
            return self._verdict("flag", 0.0, words.NOT_INTERACTING)
        if expected is None:
            return self._skipped(words.NO_EXPECTATION)
        if expected not in own:
            return self._skipped(words.OTHER_SHAPE)
        if (departure := observed.departure[expected]) > 0:
            template = words.NOT_AS_STATED if self.stated else words.NOT_AS_IMPLIED
            partner = self.partner if observed.shape == "interacting" else None
            return self._verdict("flag", departure, template, part=departure, partner=partner)
        if observed.misfit > 0:
            return self._verdict("flag", observed.misfit, words.NOT_AS_FITTED, part=observed.misfit)
        template = words.HAS_SHAPE if np.isnan(observed.misfit) else words.HAS_FITTED_SHAPE
        return self._verdict("pass", 0.0, template)

    @cached_property
    def partner(self) -> str | None:
        scale = "link" if np.isfinite(self.movement.unshared) else "response"
        return find_partner(self.explainer, self.name, self.movement, scale, self.probes())

    @property
    def stands_alone(self) -> bool:
        """Whether the feature interacts with nothing, so that any average has its exact shape."""
        if self.explainer.pricer.follows_terms:
            return not self.explainer.partners_of([self.name])
        is_shared = not self.movement.unshared > SINGLE * self.movement.total
        return self.observed.shape != "interacting" and (
            is_shared or self.explainer.model.link is None
        )

    def interaction(self) -> Verdict:
        movement, shape = self.movement, self.observed.shape
        explainer, link = self.explainer, self.explainer.pricer.link
        if explainer.model.link is None and shape == "proportional":
            return self._verdict("pass", 0.0, words.LOG_WOULD_EXPLAIN)
        if shape == "flat" or (explainer.pricer.follows_terms and self.stands_alone):
            return self._verdict("pass", 0.0, words.NO_INTERACTION)
        if not np.isfinite(movement.unshared):
            return self._skipped(words.OFF_SCALE)
        is_rounding = movement.unshared <= 1e-7 * movement.total
        part = 0.0 if is_rounding else movement.unshared / movement.total
        level = np.array([explainer.records.mean(explainer.fitted)])
        with np.errstate(all="ignore"):
            change = movement.unshared * abs(link.slope(link.forward(level), level)[0]) / self.size
        if not (part > self.limits.interaction and change > self.limits.material):
            return self._verdict("pass", part, words.SLIGHT_INTERACTION, part=part)
        beyond = "" if link.name == "identity" else self._say(words.BEYOND_LINK)
        facts = {"part": part, "partner": self.partner, "beyond": beyond}
        return self._verdict("flag", part, words.INTERACTION, **facts)

    def cancellation(self) -> Verdict:
        movement = self.movement
        if self.observed.shape == "flat" and not movement.ice > DOUBLE * self.size:
            return self._verdict("pass", np.nan, words.NO_EFFECT)
        if not np.isfinite(movement.ice):
            return self._skipped(words.NOT_ESTIMABLE)
        shown = movement.curve / movement.ice if movement.ice else 1.0
        hidden = (movement.ice - movement.curve) / self.size
        if shown >= self.limits.cancellation or hidden <= self.limits.material:
            return self._verdict("pass", shown, words.NO_CANCELLING)
        facts = {"curve": movement.curve if shown > DOUBLE else 0, "ice": movement.ice}
        return self._verdict("flag", shown, words.CANCELLING, partner=self.partner, **facts)

    def average_record(self) -> Verdict:
        mean, shares = self.movement.mean, self.movement.shares
        average = np.full(len(mean), np.nan) if self.average is None else self.average
        known = np.isfinite(average - mean) & (shares > 0)
        if not known.any():
            return self._skipped(words.NO_AVERAGE)
        mean, average, shares = mean[known], average[known], shares[known] / shares[known].sum()
        size = max(shares @ np.abs(mean), self.size)
        gap = shares @ np.abs(average - mean) / size
        if gap <= self.limits.average_record:
            return self._verdict("pass", gap, words.AVERAGE_IS_NEAR, gap=gap)
        # A gap that one constant or one factor would close leaves the shape as it is.
        with np.errstate(all="ignore"):
            moved = [
                average + shares @ (mean - average),
                average * (shares @ mean) / (shares @ average),
            ]
        same = (
            np.nanmin(np.abs(np.array(moved) - mean) @ shares) / size <= self.limits.average_record
        )
        return self._verdict(
            "note" if same else "flag",
            gap,
            words.AVERAGE_IS_APART,
            gap=gap,
            side="below" if (average - mean) @ shares < 0 else "above",
            shape=words.SAME_SHAPE if same else words.OTHER_AVERAGE_SHAPE,
        )

    def extrapolation(self) -> Verdict:
        if not self.explainer.support.enough:
            return self._skipped(words.TOO_FEW_TO_PAIR, least=MIN_RECORDS)
        support = self.partial.support
        worst = int(support["unsupported"].to_numpy().argmax())
        share, partner = support.iloc[worst]
        far = support["unsupported"].to_numpy() >= self.limits.extrapolation
        if not (far.any() and share > 0):
            return self._verdict("pass", share, words.SUPPORTED, share=share)
        template = words.UNSUPPORTED_BUT_EXACT if self.stands_alone else words.UNSUPPORTED
        facts = {"where": self._where(far), "worst": support.index[worst], "partner": partner}
        return self._verdict("flag", share, template, share=share, **facts)

    def _where(self, marked: Array) -> list[Any]:
        points = self.movement.points
        if self.partial.levelled[0] or points.hasnans:
            return list(points[marked])
        edges = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)
        return [pd.Interval(points[start], points[stop - 1], "both") for start, stop in edges]

    def thin_ends(self) -> Verdict:
        table, ends = self.partial.table, self.partial.ends
        thin, said, zero = table[table["thin"]], None, None
        if self.partial.levelled[0]:
            least = table["share"].min() * len(table)
            if len(thin):
                said = self._say(words.THIN_LEVEL, levels=thin.index, share=thin["share"].sum())
            unpriced = thin.index[thin["std_error"] > UNBOUNDED * thin["estimate"]]
            if len(unpriced) and self.explainer.link != "identity":
                zero = say(words.ZERO_LEVEL, levels=unpriced)
        else:
            least = ends["relative_density"].min()
            parts = [
                say(words.THIN_END, end=end, density=row["relative_density"], **row)
                for end, row in ends[ends["thin"]].iterrows()
            ]
            if parts:
                said = self._say(words.THIN_ENDS, ends=together(*parts, between="; "))
        if said is not None:
            stake = zero or self._at_stake(thin, table[~table["thin"]])
            return Verdict("flag" if stake else "note", least, together(said, stake))
        if self.explainer.records.size < self.limits.level_records:
            return self._skipped(words.TOO_FEW_FOR_ENDS)
        return self._verdict("pass", least, words.NOT_THIN)

    def _at_stake(self, thin: pd.DataFrame, firm: pd.DataFrame) -> Sentence | None:
        """Whether the curve goes far, where data is thin, on little evidence."""
        doubtful = thin.loc[~(thin["std_error"] < THIN_DOUBT * thin["estimate"].abs()), "estimate"]
        nearest = doubtful.clip(firm["estimate"].min(), firm["estimate"].max())
        beyond = ((doubtful - nearest).abs() / np.maximum(nearest.abs(), self.size / 2)).max()
        return say(words.AT_STAKE, beyond=beyond) if beyond > THIN_BEYOND else None
