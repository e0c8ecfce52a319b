"""Several models' curves for one feature, and the distance between their shapes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmpdp.data.column import locate
from glmpdp.data.distribution import heaviest
from glmpdp.data.grid import Grid
from glmpdp.data.rows import Array
from glmpdp.engines.base import Mean
from glmpdp.errors import GlmpdpError, did_you_mean
from glmpdp.explainer import Explainer
from glmpdp.results import Result
from glmpdp.statistics.effects import stacked
from glmpdp.statistics.partial import partials
from glmpdp.statistics.partial_result import Partial
from glmpdp.statistics.scales import base_point, computed_on

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Means = dict[str, dict[str, Mean]]  # by feature, then model


@dataclass(frozen=True, eq=False, repr=False)
class Overlay(Result):
    """Each model's PDP on one grid, indexed by model and value."""

    partials: tuple[Partial, ...]

    @property
    def support(self) -> pd.DataFrame:
        return self.partials[0].support

    @property
    def title(self) -> str:
        return self.partials[0].title

    def _shown(self) -> pd.DataFrame:
        shown = pd.DataFrame({p.context.label: p.table["estimate"] for p in self.partials})
        return pd.concat([shown, self.partials[0].table[["share", "thin"]]], axis=1)

    @property
    def notes(self) -> list[str]:
        return self.partials[0].notes

    def plot(
        self,
        ax: Axes | None = None,
        *,
        tails: bool = False,
        limits: tuple[float, float] | None = None,
    ) -> Axes:
        """The curves, on the band of the first model that has one."""
        from glmpdp.plots.curves import curves

        first = self.partials[0]
        banded = next((p for p in self.partials if p.table["lower"].notna().any()), None)
        tables = {
            p.context.label: p.table if p is banded else p.table[["estimate"]]
            for p in self.partials
        }
        one = 1.0 if first.scale == "relativity" else None
        steps = {p.context.label: p.steps for p in self.partials}
        backdrop = first.backdrop(0, tails)
        return curves(
            tables, backdrop, first.axis, ax, first.level, one, steps=steps, limits=limits
        )


def users(models: Mapping[str, Explainer], name: Any) -> list[Explainer]:
    found = [one for one in models.values() if isinstance(name, str | int) and name in one.inputs]
    if not found:
        known = dict.fromkeys(feature for one in models.values() for feature in one.inputs)
        raise GlmpdpError(
            f"{name!r} is a feature of none of the models. {did_you_mean(name, known)}"
        )
    return found


def shared_points(
    models: Mapping[str, Explainer],
    name: str,
    grid: Any = None,
    points: int = 50,
    brief: bool = False,
) -> pd.Index:
    """A grid that every model which uses the feature can price."""
    grids = [
        one.outline(name) if brief else one.points(name, grid, points)
        for one in users(models, name)
    ]
    levelled = [g for g, one in zip(grids, users(models, name)) if one.levels(name) is not None]
    return min(levelled or grids, key=len)


def all_means(models: Mapping[str, Explainer], axes: Mapping[str, pd.Index], scale: str) -> Means:
    """One pass for each model. A model is flat, at its mean, in a feature that it does not use."""
    found: Means = {name: {} for name in axes}
    for label, one in models.items():
        if not one.model.has_curves:
            continue
        read = {*one.used_columns, *(one.chosen or ())}
        own = [name for name in axes if name in one.inputs and (name in read or len(axes) == 1)]
        grids = [Grid.over({name: axes[name]}) for name in own]
        means = dict(zip(own, one.pricer.means(grids, computed_on(scale), gradient=True)))
        level = (
            one.records.mean(one.pricer.predict(scale=computed_on(scale)))
            if len(own) < len(axes)
            else 0
        )
        for name, axis in axes.items():
            found[name][label] = means.get(name) or Mean(np.full(len(axis), level))
    return found


def overlay(
    models: Mapping[str, Explainer],
    axis: pd.Index,
    means: Mapping[str, Mean],
    scale: str,
    base: Any = None,
) -> Overlay:
    name = axis.name
    if scale == "relativity":
        user = users(models, name)[0]
        point = base_point(user, name, axis, base)
        if base is None and locate(point, axis)[0] < 0:  # the training base, on a holdout's grid
            point = axis[[heaviest(user.records.distribution(name).shares(axis))]]
        base, found_at = point.tolist()[0], locate(point, axis)[0]
        if found_at < 0:
            raise GlmpdpError(f"base={base!r} is not on the grid of {name!r}. Add it to grid=.")
    found = [
        partials(models[label], [{name: axis}], scale, [base], means=[mean])[0]
        for label, mean in means.items()
    ]
    table = stacked({p.context.label: p.table for p in found}, ("model", name))
    context = replace(found[0].context, label=", ".join(map(str, means)))
    return Overlay(table, context, tuple(found))


def gap_table(overlays: Sequence[Overlay], models: Mapping[str, Explainer]) -> pd.DataFrame:
    """Each feature's widest gap between the first curve and another, the largest first."""
    rows = {}
    for one in overlays:
        first, name = one.partials[0], one.partials[0].features[0]
        candidates = [_gap(first, other) for other in one.partials[1:]]
        used = ", ".join(user.label for user in users(models, name))
        if candidates:
            rows[name] = {**max(candidates, key=lambda row: row["gap"]), "used_by": used}
    columns = ["gap", "model", "start", "stop", "difference", "supported", "used_by"]
    table = pd.DataFrame(
        list(rows.values()), pd.Index(list(rows), name="feature"), columns, dtype=object
    )
    table = table.astype({"gap": float, "difference": float, "supported": bool})
    return table.sort_values("gap", ascending=False, kind="stable")


def _gap(first: Partial, other: Partial) -> dict[str, Any]:
    table = first.table
    one, two = table["estimate"].to_numpy(), other.table["estimate"].to_numpy()
    known = np.isfinite(one + two)
    shares = np.where(known, table["share"], 0.0)
    shares = shares / (shares.sum() or 1)
    one, two = np.where(known, one, 1.0), np.where(known, two, 1.0)
    # Shapes, not levels: the log of the ratio less its mean, or else the difference over its size.
    positive = (one > 0).all() and (two > 0).all()
    apart = np.log(two / one) if positive else (two - one) / (shares @ np.abs(one) or 1)
    if positive:  # or one level that a model prices at zero would outweigh all else
        apart = apart.clip(*(np.log(shares @ two / (shares @ one or 1) or 1) + np.log([0.2, 5])))
    apart = np.where(known, apart - shares @ apart, 0.0)
    run = _widest_run(apart, shares, first.levelled[0])
    weak = (
        table["thin"].to_numpy()
        | (first.support["unsupported"] >= first.limits.extrapolation).to_numpy()
    )
    held = shares[run] / (shares[run].sum() or 1)
    return {
        "gap": float(np.sqrt(shares @ apart**2)),
        "model": other.context.label,
        "start": table.index.tolist()[run.start],
        "stop": table.index.tolist()[run.stop - 1],
        "difference": float(np.expm1(held @ apart[run]) if positive else held @ apart[run]),
        "supported": bool(held @ weak[run] < 0.5),
    }


def _widest_run(apart: Array, shares: Array, single: bool) -> slice:
    """The stretch on one side of zero that adds most to the gap."""
    part = shares * apart**2
    if single:
        return slice(heaviest(part), heaviest(part) + 1)
    run = np.cumsum(np.diff(apart > 0, prepend=apart[0] > 0))
    members = np.flatnonzero(run == heaviest(np.bincount(run, part)))
    return slice(members[0], members[-1] + 1)
