"""The seven checks. Each turns the evidence on one feature into a verdict and a sentence.

The sentences describe the model, and never a cause in the world.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from glmpdp.checks.partners import find_partner
from glmpdp.checks.shapes import Observed, additive_shape
from glmpdp.data.density import has_levels
from glmpdp.data.rows import Array
from glmpdp.data.support import MIN_RECORDS
from glmpdp.explainer import Explainer
from glmpdp.statistics.movement import Movement
from glmpdp.statistics.partial_result import Partial
from glmpdp.structure.terms import factors_of
from glmpdp.text import counted, listing, percent, show
from glmpdp.thresholds import Thresholds

CHECKS = (
    "additive",
    "proportional",
    "interaction",
    "cancellation",
    "average_record",
    "extrapolation",
    "thin_ends",
)
MERGE = "merge it with another level, and fit again"
WORDS = {
    "parallel": "parallel",
    "proportional": "proportional",
    "parallel_on_link": "parallel on the link scale",
    "interacting": "interacting",
    "flat": "flat",
}


class Finding(NamedTuple):
    status: str
    value: float
    message: str
    partner: str | None = None


def skipped(reason: str) -> Finding:
    return Finding("skipped", np.nan, reason)


@dataclass(frozen=True, eq=False)
class Evidence:
    explainer: Explainer
    name: str
    expected: str | None
    stated: bool  # whether the user gave `expected`
    observed: Observed
    movement: Movement
    partial: Partial
    average: Array | str  # the average record's curve, or why there is none
    size: float  # of a typical prediction, against which effects are material or not
    limits: Thresholds

    def additive(self) -> Finding:
        return self._shape(("parallel", "parallel_on_link", "flat"))

    def proportional(self) -> Finding:
        return self._shape(("proportional",))

    def _shape(self, own: tuple[str, ...]) -> Finding:
        name, expected, observed = self.name, self.expected, self.observed
        natural = additive_shape(self.explainer.link)
        unsafe = [
            f.code for f in factors_of(self.explainer.terms or ()) if f.frozen and name in f.sources
        ]
        if unsafe and natural in own:
            return Finding(
                "flag",
                np.nan,
                f"fit.predict is unsafe on new data: it works out {listing(unsafe)} afresh from "
                "whichever rows it is given. The curves here hold it at its training values. Write "
                "the numbers into the formula, or use center(), before scoring with this fit.",
            )
        source = "You expected" if self.stated else "The formula and link make"
        if self.stated and expected == "interacting" and observed.shape in own:
            return Finding(
                "flag",
                0.0,
                f"You expected {name} to interact, but its curves are {WORDS[observed.shape]}.",
            )
        if expected is None:
            return skipped(
                "The model has no formula to expect a shape from; give one with expect=."
            )
        if expected not in own:
            return skipped(f"The curves of {name} are expected to be {WORDS[expected]}.")
        departure = observed.departure[expected]
        if departure > 0:
            return Finding(
                "flag",
                departure,
                f"{source} the curves of {name} {WORDS[expected]}, but the model's own predict "
                f"gives {WORDS[observed.shape]} ones: {percent(departure)} of "
                "their movement departs from that shape. Show the ICE curves.",
                self.partner if observed.shape == "interacting" else None,
            )
        if observed.misfit > 0:
            return Finding(
                "flag",
                observed.misfit,
                f"The model's own predict does not follow the fitted effect of {name}: they differ "
                f"by {percent(observed.misfit)} of its movement. Do not price "
                "from the coefficients.",
            )
        fitted = "" if np.isnan(observed.misfit) else ", and follow the fitted effect"
        return Finding("pass", 0.0, f"The curves of {name} are {WORDS[expected]}{fitted}.")

    @cached_property
    def partner(self) -> str | None:
        scale = "link" if np.isfinite(self.movement.unshared) else "response"
        return find_partner(self.explainer, self.name, self.movement, scale)

    def interaction(self) -> Finding:
        name, movement, shape = self.name, self.movement, self.observed.shape
        explainer, link = self.explainer, self.explainer.evaluator.link
        if explainer.model.link is None and shape == "proportional":
            advice = 'If the model is meant to be additive, pass link="identity".'
            return Finding("pass", 0.0, f"A log link would explain the curves of {name}. {advice}")
        if shape == "flat" or self._has_no_partners:
            return Finding("pass", 0.0, f"The curves of {name} are {WORDS[shape]}: no interaction.")
        if not np.isfinite(movement.unshared):
            return skipped(f"Some curves of {name} have no value on the {link.name} scale.")
        part = (
            movement.unshared / movement.total if movement.unshared > 1e-7 * movement.total else 0.0
        )
        level = np.array([explainer.records.mean(explainer.fitted)])
        with np.errstate(all="ignore"):
            change = movement.unshared * abs(link.slope(link.forward(level), level)[0]) / self.size
        if not (part > self.limits.interaction and change > self.limits.material):
            return Finding(
                "pass",
                part,
                f"The curves of {name} differ in {percent(part)} of their movement, "
                "too little to matter.",
            )
        beyond = "" if link.name == "identity" else f", beyond what the {link.name} link explains"
        return Finding(
            "flag",
            part,
            f"The model's effect of {name} depends on {self.partner}: its ICE curves differ in "
            f"{percent(part)} of their movement{beyond}, and the PDP averages that away. Show the "
            f"two-way plot of {name} and {self.partner}.",
            self.partner,
        )

    @property
    def _has_no_partners(self) -> bool:
        return (
            self.explainer.engine == "formula"
            and self.explainer.terms is not None
            and not self.explainer.partners_of([self.name])
        )

    def cancellation(self) -> Finding:
        name, movement = self.name, self.movement
        if self.observed.shape == "flat" and not movement.ice > 1e-9 * self.size:
            return Finding("pass", np.nan, f"{name} has no effect, so there is nothing to cancel.")
        if not np.isfinite(movement.ice):
            return skipped(f"The curve of {name} is not estimable.")
        shown = movement.curve / movement.ice if movement.ice else 1.0
        hidden = (movement.ice - movement.curve) / self.size
        if shown >= self.limits.cancellation or hidden <= self.limits.material:
            return Finding(
                "pass",
                shown,
                f"The PDP of {name} hides no material part of its ICE curves' movement.",
            )
        return Finding(
            "flag",
            shown,
            f"The PDP of {name} is nearly flat because its ICE curves cancel: it moves by "
            f"{show(movement.curve if shown > 1e-9 else 0, 3)} where they move by "
            f"{show(movement.ice, 3)}, in directions "
            f"that depend on {self.partner}. Show the ICE curves, or the two-way plot "
            f"with {self.partner}.",
            self.partner,
        )

    def average_record(self) -> Finding:
        if isinstance(self.average, str):
            return skipped(self.average)
        gaps = self.average - self.movement.mean
        known = np.isfinite(gaps) & (self.movement.shares > 0)
        if not known.any():
            return skipped("The model has no prediction for the average record.")
        shares = self.movement.shares[known]
        size = max(np.average(np.abs(self.movement.mean[known]), weights=shares), self.size)
        gap = np.average(np.abs(gaps[known]), weights=shares) / size
        if gap <= self.limits.average_record:
            return Finding(
                "pass", gap, f"The average record's curve is within {percent(gap)} of the PDP."
            )
        side = "below" if gaps[known] @ shares < 0 else "above"
        return Finding(
            "flag",
            gap,
            f"The average record's curve for {self.name} lies {percent(gap)} {side} the PDP: the "
            "prediction at the mean is not the mean prediction. Quote the PDP, "
            "not one typical risk.",
        )

    def extrapolation(self) -> Finding:
        if not self.explainer.support.enough:
            return skipped(
                f"It takes {MIN_RECORDS} records to tell which combinations do not occur."
            )
        support = self.partial.support
        worst = int(support["unsupported"].to_numpy().argmax())
        share, partner = support.iloc[worst]
        far = support["unsupported"].to_numpy() >= self.limits.extrapolation
        if not (far.any() and share > 0):
            return Finding(
                "pass",
                share,
                f"At most {percent(share)} of the weight is unsupported at any value.",
            )
        return Finding(
            "flag",
            share,
            f"The curve of {self.name} rests on combinations that do not occur {self._where(far)}. "
            f"At {show(support.index[worst])}, {percent(share)} of the weight has "
            f"values of {partner} that hardly occur with that {self.name}. Show the ALE plot.",
            partner,
        )

    def _where(self, marked: Array) -> str:
        points = self.movement.points
        if self._levelled or marked.sum() == 1:
            return f"at {listing(points[marked])}"
        edges = np.flatnonzero(np.diff(marked, prepend=False, append=False)).reshape(-1, 2)
        runs = [
            dict.fromkeys([show(points[start]), show(points[stop - 1])]) for start, stop in edges
        ]
        return "at " + listing((" to ".join(run) for run in runs), most=3)

    @property
    def _levelled(self) -> bool:
        return has_levels(self.explainer.records.distribution(self.name))

    def thin_ends(self) -> Finding:
        name, table, ends = self.name, self.partial.table, self.partial.ends
        if self._levelled:
            thin, least = table[table["thin"]], table["share"].min() * len(table)
            if len(thin):
                held = percent(thin["share"].sum())
                message = (
                    f"There is little data for {name} = {listing(thin.index)}: {held} of the "
                    "weight. Read the PDP there with its interval."
                )
                zero = thin.index[thin["std_error"] > 100 * thin["estimate"]]
                if len(zero) and self.explainer.link != "identity":
                    message += f" The model prices {listing(zero)} at about zero: {MERGE}."
                return Finding("flag", least, message)
        else:
            least = ends["relative_density"].min()
            parts = [
                f"its {end} end ({show(row.start)} to {show(row.stop)}) has "
                f"{counted(row.records)}, "
                f"at {percent(row.relative_density)} of the middle's density"
                for end, row in zip(ends.index, ends.itertuples())
                if row.thin
            ]
            if parts:
                message = (
                    f"There is little data at the edge of {name}: {'; '.join(parts)}. Read "
                    "the PDP there with its rug and band."
                )
                return Finding("flag", least, message)
        if len(self.explainer.records) < self.limits.level_records:
            return skipped("There are too few records to tell a thin end from the rest.")
        return Finding("pass", least, f"No end or level of {name} is short of data.")
