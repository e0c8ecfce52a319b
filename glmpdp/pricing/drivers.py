"""Which features drive the change from one set of prices to another."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from glmpdp.data.bins import record_bins
from glmpdp.data.records import Records
from glmpdp.data.rows import Array
from glmpdp.explainer import Explainer
from glmpdp.statistics.breakdown import breakdown

BINS, LEVELS = 20, 200  # in which a column of rates is read
SWEEPS = 25
REST, CAP = "other", "cap"


def _log_parts(model: Explainer) -> dict[str, Array]:
    """Each feature's part in the logarithm of the price."""
    if not model.model.has_curves:
        return {}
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
    table = found.table.drop(columns=list(model.controls))
    parts = {name: table[name].to_numpy() * scale for name in table}
    # The breakdown averages over the records' own controls, and the price holds them fixed.
    partners = model.partners_of(model.controls) if model.terms else list(parts)
    left = np.log(model.price) - sum(parts.values())
    return _backfitted(model.records, partners, left, parts) if model.controls else parts


def _borrowed(
    rates: Explainer, names: Sequence[str], other: Explainer, parts: dict[str, Array]
) -> dict[str, Array]:
    """The parts of a column of rates. Where it is like the other model, only the gap is binned."""
    logs, gaps = np.log(rates.price), np.log(rates.price / other.price)
    left, start = (gaps, parts) if parts and gaps.var() < logs.var() else (logs, {})
    return _backfitted(rates.records, names, left, start)


def _backfitted(
    records: Records, names: Sequence[str], left: Array, start: dict[str, Array]
) -> dict[str, Array]:
    """Some parts, plus the one-way factors that come nearest to what they leave."""
    left -= records.mean(left)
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
    return start | {name: start.get(name, 0) + factors[name][own] for name, own in codes.items()}


def parts_of_change(
    current: Explainer, proposed: Explainer, factor: float, capped: Array | None
) -> pd.DataFrame:
    """Records by feature, then the rest, then the cap. A row adds up to its log change."""
    names = list(dict.fromkeys([*proposed.features, *current.features]))
    before, after = _log_parts(current), _log_parts(proposed)
    before = before if current.model.has_curves else _borrowed(current, names, proposed, after)
    after = after if proposed.model.has_curves else _borrowed(proposed, names, current, before)
    parts = {n: after.get(n, 0) - before.get(n, 0) for n in dict.fromkeys([*after, *before])}
    free = np.log(factor * proposed.price / current.price)
    parts[REST + "_" * (REST in parts)] = free - sum(parts.values())
    if capped is not None:
        parts[CAP + "_" * (CAP in parts)] = np.log1p(capped) - free
    return pd.DataFrame(parts, proposed.records.book.index)
