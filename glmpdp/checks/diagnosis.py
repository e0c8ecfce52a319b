"""`check`: every check on every feature."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmpdp.binding.explain import as_explainer
from glmpdp.checks.average_record import average_curves
from glmpdp.checks.partners import RECORDS
from glmpdp.checks.shapes import SHAPES, expected_shape, observe, probe_rows
from glmpdp.checks.verdicts import CHECKS, Subject, Verdict
from glmpdp.data.rows import Array
from glmpdp.engines.base import Mean
from glmpdp.errors import GlmpdpError, require_choice
from glmpdp.explainer import Explainer
from glmpdp.results import Deferred, Result
from glmpdp.statistics.effects import Effects, gather
from glmpdp.statistics.movement import movements
from glmpdp.statistics.partial import partials
from glmpdp.text import counted, listing, percent
from glmpdp.thresholds import DEFAULT, Thresholds

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLUMNS = ["feature", "check", "status", "value", "partner", "message"]
# The first flag that a feature has decides its plot.
PLOTS = {
    "cancellation": ("ice", "the PDP hides curves that cancel"),
    "interaction": ("two_way", "the effect depends on another feature"),
    "extrapolation": ("ale", "the PDP averages over combinations that do not occur"),
}
NOTES = {
    "average_record": "the average record's curve has the PDP's shape at another level",
    "thin_ends": "an end or a level has little data, which does not decide the curve,",
}
PLOT_NAMES = {"ice": "ICE curves", "two_way": "the two-way plot", "ale": "ALE", "pdp": "the PDP"}


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(Result):
    """The verdict of every check on every feature. See `check`.

    Attributes
    ----------
    table
        `feature`, `check`, `status` ("pass", "note", "flag" or "skipped"), `value`, `partner` and
        `message`.
    flags
        Its flagged rows.
    shapes
        By feature: the `expected` and `observed` shape, the `plot` to report, and the `reason`.
    effects
        The curves that were checked.
    """

    shapes: pd.DataFrame
    overview: pd.DataFrame
    effects: Effects  # the curves that were checked
    thresholds: Thresholds
    verdicts: Mapping[str, Mapping[str, Verdict]]  # by feature and check
    caveat: str | None

    @property
    def flags(self) -> pd.DataFrame:
        return self.table[self.table["status"] == "flag"]

    @property
    def title(self) -> str:
        return f"Diagnosis of {self.context.unit}"

    def _shown(self) -> pd.DataFrame:
        return self.overview

    @property
    def notes(self) -> list[str]:
        flags, shapes = self.flags, self.shapes
        counts = self.table["status"].value_counts()
        notes = [
            "low, high: the density of records at each end against the middle (* thin). "
            "extrapolated: the greatest share of weight that is unsupported at any value.",
            f"{counted(len(flags), 'flag')}; {counted(counts.get('note', 0), 'note')}, "
            f"{counts.get('pass', 0)} passed, "
            f"{counts.get('skipped', 0)} skipped as not applying (see .table).",
        ]
        for name in CHECKS:
            found = flags[flags["check"] == name]
            if name == "average_record" and len(found) > 1:  # one fact, seen from each feature
                worst = found["message"].iloc[found["value"].argmax()]
                notes.append(f"[{name}] {worst} Flagged for {listing(found['feature'], 20)}.")
            else:
                notes += [f"[{name}] {message}" for message in found["message"]]
        noted = self.table[self.table["status"] == "note"]
        for name, found in noted.groupby("check", sort=False):
            notes.append(f"Note, {name}: {NOTES[name]} for {listing(found['feature'], 20)}.")
        for (plot, reason), names in shapes.groupby(["plot", "reason"], sort=False):
            notes.append(f"Report {PLOT_NAMES[plot]} for {listing(names.index, 20)}: {reason}.")
        return notes + [self.caveat or ""] * bool(self.caveat)

    def plot(self, ax: Axes | None = None) -> Axes:
        """The verdicts, as features by checks."""
        from glmpdp.plots.rankings import verdicts

        status = self.table["status"].to_numpy().reshape(-1, len(CHECKS))
        return verdicts(pd.DataFrame(status, self.shapes.index, CHECKS), ax)


def check(
    model: Any,
    features: Sequence[str] | None = None,
    *,
    expect: Mapping[str, str] | None = None,
    thresholds: Thresholds | Mapping[str, float] = DEFAULT,
) -> Diagnosis:
    """Check each feature's curves against theory, and against the data behind them.

    Parameters
    ----------
    model
        A statsmodels fit or an `Explainer`.
    features
        Column names. By default every feature that varies.
    expect
        Shapes that the curves should have, in place of those that the formula and link imply:
        "parallel", "proportional", "parallel_on_link", "interacting" or "flat".
    thresholds
        A `Thresholds`, or a dict of some of its fields.

    Returns
    -------
    Diagnosis

    Examples
    --------
    >>> import glmpdp as gp, statsmodels.formula.api as smf
    >>> book = gp.datasets.motor(20_000)
    >>> fit = smf.poisson("nclaims ~ age + zone", book, exposure=book.expo).fit(disp=0)
    >>> gp.check(fit).shapes.observed.tolist()
    ['proportional', 'proportional']
    """
    explainer = as_explainer(model)
    names, limits = explainer.selected(features), read_thresholds(thresholds)
    stated = _stated(explainer, expect)
    names += [name for name in stated if name not in names]
    return diagnosed(explainer, {name: explainer.points(name) for name in names}, stated, limits)


def diagnosed(
    explainer: Explainer, axes: dict[str, pd.Index], stated: Mapping[str, str], limits: Thresholds
) -> Diagnosis:
    names = list(axes)
    expected = {name: stated.get(name) or expected_shape(explainer, name) for name in names}
    movement = movements(explainer, axes, on_link=True)
    known = None if explainer.pricer.follows_terms else [Mean(movement[n].mean) for n in names]
    curves = partials(explainer, [{n: axes[n]} for n in names], limits=limits, means=known)
    observed, averages = observe(explainer, names, expected), _averages(explainer, axes)
    size, probes = _typical_size(explainer), Deferred(lambda: probe_rows(explainer, RECORDS))
    rows, shapes, overview, verdicts = [], [], [], {}
    for name, partial in zip(names, curves):
        subject = Subject(
            explainer,
            name,
            expected[name],
            name in stated,
            observed[name],
            movement[name],
            partial,
            averages[name],
            size,
            limits,
            probes,
        )
        found: dict[str, Verdict] = {key: getattr(subject, key)() for key in CHECKS}
        rows += [
            (name, k, f.status, float(f.value), f.partner, str(f.sentence))
            for k, f in found.items()
        ]
        verdicts[name] = found
        keys = [key for key in PLOTS if key != "extrapolation" or not subject.stands_alone]
        flagged = (PLOTS[key] for key in keys if found[key].status == "flag")
        plot = next(flagged, ("pdp", "nothing distorts its shape"))
        shapes.append((expected[name], observed[name].shape, *plot))
        overview.append(_overview(subject, found, plot[0]))
    index = pd.Index(names, name="feature")
    return Diagnosis(
        pd.DataFrame(rows, columns=COLUMNS, dtype=object).astype({"value": float}),
        explainer.context,
        pd.DataFrame(shapes, index, ["expected", "observed", "plot", "reason"]),
        pd.DataFrame(overview, index.rename(None)),
        gather(curves),
        limits,
        verdicts,
        explainer.support.caveat,
    )


def read_thresholds(given: Any) -> Thresholds:
    if isinstance(given, Thresholds):
        return given
    if not isinstance(given, Mapping):
        raise GlmpdpError(
            'thresholds must be a dict such as {"interaction": 0.2}, or a Thresholds.'
        )
    for name in given:
        require_choice("threshold", name, list(vars(DEFAULT)))
    return Thresholds(**given)


def _stated(explainer: Explainer, expect: Any) -> dict[str, str]:
    if not isinstance(expect or {}, Mapping):
        raise GlmpdpError('expect must be a dict, as in expect={"age": "proportional"}.')
    for name, shape in (expect or {}).items():
        require_choice(f"expect[{explainer.feature(name)!r}]", shape, SHAPES)
    return dict(expect or {})


def _averages(explainer: Explainer, axes: dict[str, pd.Index]) -> Mapping[str, Array | None]:
    try:
        return average_curves(explainer, axes)
    except GlmpdpError:  # a model may look a whole number up in a table, say
        return dict.fromkeys(axes)


def _typical_size(explainer: Explainer) -> float:
    """The mean prediction. An identity link's zero may be arbitrary: at most 4 SD there."""
    records, fitted = explainer.records, explainer.fitted
    size = records.mean(np.abs(fitted))
    if explainer.link == "identity":
        size = min(size, 4 * np.sqrt(records.mean((fitted - records.mean(fitted)) ** 2))) or size
    return size or 1.0


def _overview(subject: Subject, found: dict[str, Verdict], plot: str) -> dict[str, str]:
    ends, far = subject.partial.ends, found["extrapolation"]
    named = [f.partner for key, f in found.items() if f.partner and key != "extrapolation"]
    partners = subject.explainer.partners_of([subject.name]) or list(dict.fromkeys(named))
    density = {
        end: f"{value:.3f}{'*' if thin else ' '}" if not subject.partial.levelled[0] else "- "
        for end, value, thin in zip(ends.index, ends["relative_density"], ends["thin"])
    }
    return {
        "shape": subject.observed.shape,
        "partners": ", ".join(map(str, partners)) or "-",
        **density,
        "extrapolated": "-" if far.status == "skipped" else percent(far.value),
        "plot": plot,
    }
