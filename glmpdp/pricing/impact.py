"""`impact`: who pays more, and who less, under new prices."""

from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmpdp.binding.bind import bind
from glmpdp.binding.explain import explain
from glmpdp.comparison.alignment import align
from glmpdp.data.records import Records
from glmpdp.data.rows import Array
from glmpdp.errors import GlmpdpError, unwarned
from glmpdp.explainer import Explainer
from glmpdp.pricing.drivers import parts_of_change
from glmpdp.pricing.tariff import RateTables, Tariff
from glmpdp.readers.registry import carries_data
from glmpdp.results import Deferred, Result
from glmpdp.statistics.segments import read_edges, segments
from glmpdp.text import listing, percent, show

if TYPE_CHECKING:
    from matplotlib.figure import Figure

EDGES = (-0.5, -0.25, -0.1, -0.05, 0.05, 0.1, 0.25, 0.5)
LARGE = 0.25  # a change that the summary counts
STILL = 0.001  # the spread of changes under which nothing drives them
SEGMENTS = 10
PER_RECORD = 0.7  # the slope on log exposure, from which a column holds amounts and not rates


@dataclass(frozen=True, eq=False, repr=False)
class Impact(Result):
    """Proposed prices against current ones. See `impact`.

    Attributes
    ----------
    changes : Series
        Each record's proposed over current, less 1.
    table : DataFrame
        By band of change: `records`, `weight`, and the totals `current` and `proposed`; with a
        target also `actual`, `loss_ratio_current` and `loss_ratio_proposed`.
    drivers : DataFrame
        By feature, largest first: the `spread` of its part in the log change, and its `share` of
        the variance of that change. Both are before any cap.
    parts : DataFrame
        Records by feature, "other" and any "cap". A row adds up to the record's log(1 + change).
    factor : float
        By which the proposed prices were scaled.
    """

    changes: pd.Series
    factor: float
    cap: tuple[float, float] | None
    capped: float  # the share of the weight that is held at a cap
    _records: Records
    _current: Array
    _parts: Deferred[pd.DataFrame]

    @property
    def parts(self) -> pd.DataFrame:
        return self._parts()

    @property
    def drivers(self) -> pd.DataFrame:
        weights = self._records.weights / self._records.weights.sum()
        parts = self.parts if self.cap is None else self.parts.iloc[:, :-1]
        parts = parts - weights @ parts
        change = parts.sum(axis=1).to_numpy()
        found = {
            "spread": np.sqrt(weights @ parts**2),
            "share": (weights * change) @ parts / (weights @ change**2 or 1),
        }
        is_still = weights @ change**2 < STILL**2
        table = pd.DataFrame(found).iloc[: 0 if is_still else -1].rename_axis("feature")
        return table.sort_values("spread", ascending=False, kind="stable")

    @property
    def explained(self) -> str:
        shares = self.drivers["share"]
        return (
            "The factors' one-way effects together explain "
            f"{np.clip(shares.sum(), 0, 1):.0%} of it."
            + " Some offset others, and so have negative shares."
            * bool(shares.min() < -0.01)
        )

    @property
    def title(self) -> str:
        return f"Impact on {self.context.unit}"

    def share_moving(self, beyond: float) -> tuple[float, float]:
        """The shares of the weight whose price falls, and rises, by more than `beyond`."""
        changes = self.changes.to_numpy()
        return self._records.mean(1.0 * (changes < -beyond)), self._records.mean(
            1.0 * (changes > beyond)
        )

    @property
    def labels(self) -> list[str]:
        """Of the bands of change."""
        return [_label(band) for band in self.table.index]

    def _shown(self) -> pd.DataFrame:
        return self.table.set_axis(pd.Index(self.labels, name="change"))

    @property
    def notes(self) -> list[str]:
        down, up = self.share_moving(LARGE)
        notes = [
            f"{percent(up)} of the weight rises by over {LARGE:.0%}, and {percent(down)} falls "
            "by as much."
        ]
        if self.factor != 1:
            notes.append(f"The proposed prices are scaled by {show(self.factor)}.")
        if self.cap is not None:
            notes.append(
                f"{percent(self.capped)} of the weight is held at a cap, with the total kept."
            )
        drivers = self.drivers
        if len(drivers):
            leading = (
                f"{name} ({percent(share)})" for name, share in drivers["share"].head(3).items()
            )
            notes.append(
                "Largest shares of the variance of the "
                f"change{' before the cap' * bool(self.cap)}: "
                f"{listing(leading)}. {self.explained}"
            )
        return notes

    def by(self, column: Any, *, bins: Any = SEGMENTS) -> pd.DataFrame:
        """The same totals by segment, with its `change` and the shares going `up` and `down`."""
        groups, changes = segments(self._records, column, bins).groups, self.changes.to_numpy()
        index = groups.values.rename(
            getattr(column, "name", column)
            if np.ndim(column) == 0 or hasattr(column, "name")
            else None
        )
        table = _totals(self._records, self._current, changes, groups.codes, index)
        with np.errstate(all="ignore"):
            table["change"] = table["proposed"] / table["current"] - 1
            for name, moved in (("up", changes > 0), ("down", changes < 0)):
                table[name] = (
                    np.bincount(groups.codes, self._records.weights * moved, len(index))
                    / table["weight"]
                )
        return table[table["records"] > 0]

    def plot(self, ax: Any = None) -> Figure:
        """The histogram of changes and, with a target, each band's loss ratio on both prices."""
        from glmpdp.plots.prices import impact_panels

        sides = [1 if band.left >= 0 else -1 if band.right <= 0 else 0 for band in self.table.index]
        return impact_panels(self._shown(), sides, self.context.weight, ax)


def _label(band: pd.Interval) -> str:
    left, right = (f"{100 * end:+.4g}%".replace("+0%", "0%") for end in (band.left, band.right))
    return (
        f"below {right}"
        if np.isinf(band.left)
        else f"over {left}"
        if np.isinf(band.right)
        else f"{left} to {right}"
    )


def _totals(
    records: Records, current: Array, changes: Array, codes: Array, index: pd.Index
) -> pd.DataFrame:
    def total(values: Array | None) -> Array:
        return np.bincount(codes, values, len(index))

    before = records.weights * current
    columns = {
        "records": total(records.frequency).round().astype(int),
        "weight": total(records.weights),
    }
    columns |= {"current": total(before), "proposed": total(before * (1 + changes))}
    if records.target is not None:
        known = np.isfinite(records.target)
        columns["actual"] = total(
            records.weights * records.per_exposure(np.nan_to_num(records.target))
        )
        with np.errstate(all="ignore"):
            columns["loss_ratio_current"] = columns["actual"] / total(before * known)
            columns["loss_ratio_proposed"] = columns["actual"] / total(
                before * (1 + changes) * known
            )
    return pd.DataFrame(columns, index)


def impact(
    current: Any,
    proposed: Any,
    data: Any = None,
    *,
    rebalance: bool = True,
    cap: Any = None,
    edges: Any = None,
) -> Impact:
    """Set proposed prices against current ones, record by record.

    Parameters
    ----------
    current, proposed
        Each is a model as `compare` takes it, a `Tariff`, or the name of a column of rates at any
        level of loading. Controls are priced at their stated values.
    data
        The book. By default the records of whichever is an `Explainer`, or else has any; the
        proposed one where both do.
    rebalance
        Scale the proposed prices to the current total.
    cap
        The largest change either way, as in 0.2; or a pair, as in (-0.1, 0.25). The others are
        scaled so that the total is held.
    edges
        Of the bands of change, as in [-0.1, 0, 0.1].

    Returns
    -------
    Impact

    Examples
    --------
    >>> import glmpdp as gp, pandas as pd
    >>> book = pd.DataFrame({"old": [100, 100, 100], "new": [1, 2, 3]})
    >>> gp.impact("old", "new", book).changes.tolist()
    [-0.5, 0.0, 0.5]
    >>> (100 * (1 + gp.impact("old", "new", book, cap=0.2).changes)).round(6).tolist()
    [80.0, 100.0, 120.0]
    """
    limits = read_cap(cap)
    cuts = np.clip(EDGES, *limits or (-1, np.inf)) if edges is None else read_edges("edges", edges)
    old, new = _aligned(current, proposed, data)
    records = new.records
    before, after = old.price, new.price
    total = float(records.weights @ (before if rebalance else after))
    factor = total / float(records.weights @ after)
    if limits is not None:
        factor = _held_factor(records.weights * before, after / before, limits, total)
    changes = factor * after / before - 1
    capped = 0.0
    if limits is not None:
        capped = records.mean(1.0 * ((changes < limits[0]) | (changes > limits[1])))
        changes = changes.clip(*limits)
    breaks = np.unique([-np.inf, *cuts, np.inf])
    # Rounded, so that a change that is held at a cap stays on its side of that edge.
    codes = np.searchsorted(breaks, changes.round(12) + 1e-13 * (changes < 0)) - 1
    table = _totals(
        records, before, changes, codes, pd.IntervalIndex.from_breaks(breaks, name="change")
    )
    pairs = (proposed, new), (current, old)
    names = ["tariff" if isinstance(given, Tariff) else one.model.name for given, one in pairs]
    filled = np.flatnonzero(table["records"])
    return Impact(
        table.iloc[filled[0] : filled[-1] + 1],
        replace(new.context, label=" against ".join(names)),
        pd.Series(changes, records.book.index, name="change"),
        float(factor),
        limits,
        capped,
        records,
        before,
        Deferred(lambda: parts_of_change(old, new, factor, None if limits is None else changes)),
    )


def _aligned(current: Any, proposed: Any, data: Any) -> tuple[Explainer, Explainer]:
    """Both on the records where each has a price above zero."""
    models = {"proposed": proposed, "current": current}
    tariffs = {k: one for k, one in models.items() if isinstance(one, Tariff)}
    leads = {k: one for k, one in models.items() if isinstance(one, Explainer)}
    leads = leads or {k: one for k, one in models.items() if carries_data(one)}
    if tariffs and not leads:  # its model knows the records, the weights and the outcomes
        leads = {"the tariff's model": next(iter(tariffs.values())).model}
    for label, rates in tariffs.items():
        frame = rates.model.records.book.frame if data is None else data
        models[label] = explain(RateTables(rates), frame, link="log")
    if not leads:
        if data is None:
            raise GlmpdpError(
                "Neither set of prices has records of its own. Pass the book as data=."
            )
        models["proposed"] = explain(models["proposed"], data)
    bound, _ = align(leads | models, data)
    new, old = bound["proposed"], bound["current"]
    usable = (old.price > 0) & (new.price > 0)
    if not usable.all():
        kept = new.records.without(
            ~usable, "a price is zero or negative", "A change needs two prices."
        )
        with unwarned():
            old, new = (
                bind(replace(one.specification, rows=kept.book.positions)) for one in (old, new)
            )
    for one in (old, new):
        _require_rates(one)
    return old, new


def _require_rates(one: Explainer) -> None:
    records = one.records
    exposure = records.prior if records.exposure is None else records.exposure
    if one.model.has_curves or exposure is None or not np.ptp(exposure[exposure > 0]):
        return
    slope = np.polyfit(np.log(exposure[exposure > 0]), np.log(one.price[exposure > 0]), 1)[0]
    if slope > PER_RECORD:
        raise GlmpdpError(
            f"{one.model.response!r} grows in proportion to {one.context.weight}, so it is "
            "an amount for each record and not a rate. Divide it by the exposure."
        )


def read_cap(cap: Any) -> tuple[float, float] | None:
    if cap is None:
        return None
    ends: Any = (-float(cap), cap) if isinstance(cap, Real) else cap
    is_pair = isinstance(ends, tuple | list) and len(ends) == 2
    if not (
        is_pair
        and all(isinstance(end, Real) for end in ends)
        and -1 <= ends[0] <= 0 <= ends[1]
        and ends[0] < ends[1]
    ):
        raise GlmpdpError(
            f"cap must be a share such as 0.2, or a pair such as (-0.1, 0.25), not {cap!r}."
        )
    return float(ends[0]), float(ends[1])


def _held_factor(premiums: Array, ratios: Array, cap: tuple[float, float], total: float) -> float:
    """The scaling at which the capped prices still add up to the total."""
    from scipy.optimize import brentq

    def excess(log_factor: float) -> float:
        return premiums @ (np.exp(log_factor) * ratios).clip(1 + cap[0], 1 + cap[1]) / total - 1

    low, high = -np.log(ratios.max()) - 20, -np.log(ratios.min()) + 20
    if excess(low) > 1e-12 or excess(high) < -1e-12:
        raise GlmpdpError(
            f"The proposed total is {total / premiums.sum() - 1:+.1%} on the current one, which no "
            "prices within the cap can reach. Widen cap=, or leave rebalance on."
        )
    ends = [end for end in (low, high) if abs(excess(end)) <= 1e-12]
    return float(np.exp(ends[0] if ends else brentq(excess, low, high, xtol=1e-14)))
