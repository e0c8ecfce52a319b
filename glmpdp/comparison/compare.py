"""`compare`: several models on the same records."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmpdp.comparison.alignment import align, suspects
from glmpdp.comparison.double_lift import DoubleLift, double_lift
from glmpdp.comparison.overlay import Overlay, all_means, gap_table, overlay, shared_points
from glmpdp.comparison.pairs import PairStrengths, pair_strengths
from glmpdp.comparison.policy import Policy, policy
from glmpdp.errors import GlmpdpError, did_you_mean, require_count, require_level
from glmpdp.evidence import Evidence
from glmpdp.explainer import IN_SAMPLE, Explainer
from glmpdp.plots.backdrop import value_range
from glmpdp.results import Deferred, Result
from glmpdp.statistics.breakdown import Breakdown, breakdown
from glmpdp.statistics.scales import axis_label, critical
from glmpdp.statistics.scores import Score, balance, deviance, gini
from glmpdp.text import counted, listing, percent, show
from glmpdp.wording import comparison as words
from glmpdp.wording.sentence import Sentence, say

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SCORES = ("deviance", "gini", "balance")
LEAST_GAP = 0.005  # between two curves' shapes, that is worth a sentence
PARTLY = 0.25  # the share of the records that a model was fitted on, that is worth a remark


@dataclass(eq=False)
class _Breakdowns:
    """Worked out once, when first wanted."""

    models: dict[str, Explainer]

    @functools.cached_property
    def found(self) -> dict[str, Breakdown]:
        return {k: breakdown(one) for k, one in self.models.items() if one.model.has_curves}


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Result):
    """Scores by model, and the curves and gaps between models. See `compare`.

    Attributes
    ----------
    table
        By model: `deviance`, the mean per unit of weight in the first model's family; `gini`; and
        `balance`, total expected over total actual. For each, `_diff`, `_lower` and `_upper` give
        the difference from the first model and its paired interval.
    gaps
        By feature, how far apart the curves' shapes are, and where.
    models
        Each model, bound to the shared records.
    """

    gaps: pd.DataFrame
    level: float
    remarks: tuple[str, ...]
    _models: dict[str, Explainer]
    _overlays: dict[tuple[str, str], Deferred[Overlay]]  # by feature and scale
    _interactions: Deferred[PairStrengths]
    _double_lift: Deferred[DoubleLift] | None
    _breakdowns: _Breakdowns

    @property
    def models(self) -> dict[str, Explainer]:
        """Each model, bound to the shared records."""
        return dict(self._models)

    @property
    def title(self) -> str:
        return f"Comparison of {self.context.unit}"

    def _shown(self) -> pd.DataFrame:
        return self.table[[*SCORES, "deviance_diff", "deviance_lower", "deviance_upper"]]

    @property
    def notes(self) -> list[str]:
        return [*self.verdicts, *self.remarks]

    @property
    def verdicts(self) -> list[str]:
        """What the scores and the gaps say, in sentences."""
        return [str(sentence) for sentence in (*self.score_sentences(), *self.gap_sentences())]

    def score_sentences(self) -> list[Sentence]:
        table, said = self.table, []
        for label, row in table.iloc[1:].dropna(subset="deviance_diff").iterrows():
            lower, upper = row["deviance_lower"], row["deviance_upper"]
            template = words.BETTER if upper < 0 else words.WORSE if lower > 0 else words.ALIKE
            verdict = say(template, model=label, first=table.index[0])
            facts = {"difference": row["deviance_diff"], "lower": lower, "upper": upper}
            said.append(say(words.DEVIANCE, verdict=verdict, level=self.level * 100, **facts))
        return said

    def gap_sentences(self) -> list[Sentence]:
        return [
            say(
                words.GAP,
                feature=name,
                gap=row["gap"],
                where=" to ".join(dict.fromkeys([show(row["start"]), show(row["stop"])])),
                model=row["model"],
                difference=abs(row["difference"]),
                side="higher" if row["difference"] > 0 else "lower",
                weak="" if row["supported"] else words.WEAK,
            )
            for name, row in self.gaps[self.gaps["gap"] > LEAST_GAP].head(3).iterrows()
        ]

    def partial(
        self,
        feature: str,
        *,
        grid: Any = None,
        points: int = 50,
        scale: str = "response",
        base: Any = None,
    ) -> Overlay:
        """Every model's PDP on one grid. A model that does not use the feature is flat."""
        if grid is None and points == 50 and base is None and (feature, scale) in self._overlays:
            return self._overlays[feature, scale]()
        models = self.models
        require_count("points", points, 2)
        axis = shared_points(models, feature, grid, points)
        if base is not None and scale == "relativity":
            point = shared_points(models, feature, [base])
            axis = axis if point.isin(axis).all() else axis.append(point).sort_values()
        return overlay(
            models, axis, all_means(models, {feature: axis}, scale)[feature], scale, base
        )

    def breakdown(self, row: Any) -> Policy:
        """The record labelled `row` under every model that has features."""
        return policy(self._models, self._breakdowns.found, row)

    def interactions(self) -> PairStrengths:
        return self._interactions()

    def double_lift(
        self, first: str | None = None, second: str | None = None, *, bins: int = 10
    ) -> DoubleLift:
        """By default for the first two models."""
        if first is None and second is None and bins == 10 and self._double_lift is not None:
            return self._double_lift()
        models = self.models
        require_count("bins", bins, 1, 1000)
        first = next(name for name in models if name != second) if first is None else first
        second = next(name for name in models if name != first) if second is None else second
        for name in (first, second):
            if name not in models:
                raise GlmpdpError(f"No model is called {name!r}. {did_you_mean(name, models)}")
        return double_lift(models[first], models[second], bins)

    def plot(self, ax: Axes | Sequence[Axes] | None = None, *, scale: str = "response") -> Figure:
        """The overlaid curves of every feature, the widest gap first."""
        from glmpdp.plots.style import panels

        names = list(self.gaps.index) or list(dict.fromkeys(name for name, _ in self._overlays))
        if not names:
            raise GlmpdpError("Columns of rates have no curves. Plot .double_lift() instead.")
        overlays = [self.partial(name, scale=scale) for name in names]
        limits = value_range((p.table, p.backdrop()) for one in overlays for p in one.partials)
        draws = [functools.partial(one.plot, limits=limits) for one in overlays]
        return panels(draws, axis_label(self.context, scale), ax)


def compare(models: Mapping[str, Any], data: Any = None, *, level: float = 0.95) -> Comparison:
    """Score several models on the same records, and find where their curves differ.

    Parameters
    ----------
    models
        By label. Those that are neither statsmodels fits nor bound with `explain` take their data,
        exposure, weights and target from the first that is.
    data
        The records to compare on, preferably a holdout. By default those of that first model.
    level
        The confidence level of the intervals.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> import glmpdp as gp, statsmodels.formula.api as smf
    >>> book = gp.datasets.motor(20_000)
    >>> fit = smf.poisson("nclaims ~ age + zone", book, exposure=book.expo).fit(disp=0)
    >>> gp.compare({"glm": fit, "truth": "true_rate"}).table.deviance.idxmin()
    'truth'
    """
    if not isinstance(models, Mapping) or len(models) < 2:
        raise GlmpdpError('Pass at least two models in a dict, as in {"glm": fit, "gbm": booster}.')
    require_level(level)
    return compared(models, data, level)


def compared(
    models: Mapping[str, Any],
    data: Any = None,
    level: float = 0.95,
    quiet: bool = False,
    brief: bool = False,
) -> Comparison:
    """`quiet`: the models may be at different levels, as a premium and a cost are.

    `brief`: a long list of levels is cut to its outline.
    """
    bound, lead = align(models, data)
    remarks = [] if quiet else suspects(bound, lead)
    first, second = list(bound.values())[:2]
    # A function is handed every column, but only those that it reads have curves.
    read = {name for one in bound.values() for name in one.used_columns}
    names = dict.fromkeys(
        name for one in bound.values() for name in one.features if name in read or one.chosen
    )
    varied = [name for name in names if not first.records.distribution(name).is_constant]
    axes = {name: shared_points(bound, name, brief=brief) for name in varied}
    means = all_means(bound, axes, "response")

    def deferred(name: str, scale: str) -> Deferred[Overlay]:
        return Deferred(lambda: overlay(bound, axes[name], means[name], scale))

    overlays = {
        (name, scale): deferred(name, scale)
        for name in axes
        for scale in ("response", "relativity")
    }
    has_target = first.records.target is not None
    return Comparison(
        _scores(bound, level),
        replace(first.context, label=", ".join(map(str, bound))),
        gap_table([overlays[name, "response"]() for name in axes], bound),
        level,
        (*remarks, *_remarks(bound)),
        bound,
        overlays,
        Deferred(lambda: pair_strengths(bound)),
        Deferred(lambda: double_lift(first, second, 10)) if has_target else None,
        _Breakdowns(bound),
    )


def _scores(models: dict[str, Explainer], level: float) -> pd.DataFrame:
    first = next(iter(models.values()))
    columns = [*SCORES, *(f"{s}_{part}" for s in SCORES for part in ("diff", "lower", "upper"))]
    table = pd.DataFrame(np.nan, pd.Index(list(models), name="model"), columns)
    if first.records.target is None:
        return table
    evidence = Evidence(first, "the comparison")
    family = next((one.model.family for one in models.values() if one.model.family), None)
    if family is not None:
        evidence.require_possible(family)
    reference: dict[str, Score] = {}
    for k, one in enumerate(models.values()):
        scores = {
            "gini": gini(evidence, one.price),
            "balance": balance(evidence, one.fitted),
        }
        if family is not None:
            scores["deviance"] = deviance(evidence, family, one.fitted)
        reference = reference or scores
        for name, score in scores.items():
            paired = score - reference[name]
            diff, half = paired.value, critical(level) * paired.error(evidence)
            at = [columns.index(name + part) for part in ("", "_diff", "_lower", "_upper")]
            table.iloc[k, at] = [score.value, diff, diff - half, diff + half]
    return table


def _remarks(models: dict[str, Explainer]) -> list[str]:
    first, said = next(iter(models.values())), []
    families = [one.model.family for one in models.values() if one.model.family]
    if first.records.target is None:
        said.append(
            "There are no scores, for want of a target. Pass target= to explain "
            "for the first model."
        )
    elif not families:
        said.append(
            "There is no deviance, for want of a family. Pass family= to explain "
            "for the first model."
        )
    else:
        low, high = families[0].means
        said += [
            f"{label} predicts values that a {families[0]} mean cannot take, so it "
            "may have no deviance."
            for label, one in models.items()
            if one.fitted.min() <= low or one.fitted.max() >= high
        ]
    seen = {label: one.seen for label, one in models.items()}
    fitted = [label for label, share in seen.items() if share is not None and share > IN_SAMPLE]
    partly = {
        label: share
        for label, share in seen.items()
        if share is not None and PARTLY < share <= IN_SAMPLE
    }
    if fitted:
        said.append(
            f"The scores are in-sample: {listing(fitted)} was fitted on these records, which "
            "flatters the more flexible model. Pass a holdout as data=."
        )
    elif partly:
        label, share = next(iter(partly.items()))
        said.append(
            f"The scores may be partly in-sample: {percent(share)} of the records match ones "
            f"that {label} was fitted on."
        )
    said += [
        f"{counted(count)} left out for all models: {why}."
        for why, count in first.records.left_out.items()
    ]
    return said
