"""Which features drive the change from one set of prices to another."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from glmpdp.data.bins import record_bins
from glmpdp.data.rows import Array
from glmpdp.explainer import Explainer
from glmpdp.statistics.breakdown import breakdown

BINS, LEVELS = 20, 200  # in which a column of rates is read
SWEEPS = 25
REST = "other"


def log_parts(model: Explainer, lent: Sequence[str]) -> dict[str, Array]:
    """Each feature's part in the logarithm of the price. A column of rates borrows features."""
    if not model.model.has_curves:
        return _backfitted(model, lent)
    found = breakdown(model)
    scale: Array | float = 1.0
    if model.link != "log":
        # Share the logarithm's distance from the base in the proportions of the link's.
        link, eta, base = (
            model.pricer.link,
            model.pricer.predict(scale="link"),
            np.array(found.base),
        )
        with np.errstate(all="ignore"):
            chord = np.log(model.fitted / link.inverse(base)) / (eta - base)
            tangent = link.slope(eta, model.fitted) / model.fitted
        scale = np.where(np.abs(eta - base) > 1e-9, chord, tangent)
    parts = found.table.drop(columns=list(model.controls))
    return {name: column.to_numpy() * scale for name, column in parts.items()}  # type: ignore[misc]


def _backfitted(model: Explainer, names: Sequence[str]) -> dict[str, Array]:
    """The one-way factors that come nearest to a column of rates."""
    records = model.records
    left = np.log(model.fitted) - records.mean(np.log(model.fitted))
    codes = {
        name: record_bins(
            records.distribution(name),
            LEVELS
            if records.column(name).categorical or len(records.column(name).values) <= LEVELS // 2
            else BINS,
        ).astype(np.intp)
        for name in names
        if name in records.book
    }
    weights = {name: np.bincount(own, records.weights) for name, own in codes.items()}
    factors = {name: np.zeros(len(weight)) for name, weight in weights.items()}
    for _ in range(SWEEPS):
        largest = 0.0
        for name, own in codes.items():
            step = np.bincount(own, records.weights * left) / np.where(
                weights[name] > 0, weights[name], 1
            )
            factors[name] += step
            left -= step[own]
            largest = max(largest, np.abs(step).max())
        if largest < 1e-4:
            break
    return {name: factors[name][own] for name, own in codes.items()}


def parts_of_change(current: Explainer, proposed: Explainer, ratios: Array) -> pd.DataFrame:
    """Records by feature, and then the rest. A row adds up to the logarithm of its ratio."""
    names = list(dict.fromkeys([*proposed.features, *current.features]))
    before, after = log_parts(current, names), log_parts(proposed, names)
    parts = {n: after.get(n, 0) - before.get(n, 0) for n in dict.fromkeys([*after, *before])}
    rest = REST + "_" * (REST in parts)
    parts[rest] = np.log(ratios) - sum(parts.values())
    return pd.DataFrame(parts, proposed.records.book.index)
