"""A pack's page for each feature: its chart, its banded table and its findings."""

from functools import partial

import numpy as np
import pandas as pd

from glmpdp.data.column import Column, at_values, locate
from glmpdp.data.rows import Array
from glmpdp.evidence import Evidence
from glmpdp.explainer import Explainer
from glmpdp.pricing.tariff import Tariff
from glmpdp.reports import figures
from glmpdp.reports.audience import Audience
from glmpdp.reports.pack import Exhibit, Section
from glmpdp.statistics.partial_result import Partial
from glmpdp.statistics.segments import segments
from glmpdp.text import labels
from glmpdp.validation.chart import BINS, feature_chart

FEWEST = 30  # records, under which actual over expected is only noise
FORMATS = {"Share": "%", "Relativity": "x", "Low": "x", "High": "x", "A/E": "x", "Holdout A/E": "x"}


def feature_section(readers: Audience, curve: Partial, rates: Tariff | None) -> Section:
    name, model = curve.features[0], readers.model
    draw = partial(figures.small_panels, readers.named(curve).plot, 1)
    if model.records.target is not None:
        draw = partial(
            feature_chart, model, readers.found.holdout, name, None, curve, readers.names
        )
    table = _by_band(readers, name, rates) if rates else _by_bin(readers, curve)
    formats = FORMATS if rates else {key: FORMATS[key] for key in ("Share", "A/E", "Holdout A/E")}
    partners = [
        readers.name(other) for other in model.partners_of([name]) if other not in model.controls
    ]
    notes = [
        f"These relativities are for the base band of {' and '.join(partners)}; the two-way tables "
        "under Tariff give the rest."
    ] * bool(rates and partners)
    count = len(model.records.distribution(name).weight)
    if curve.levelled[0] and len(curve.table) < count and not rates:
        table = table.dropna(subset="Effect")
        notes.append(
            f"The effect is traced for the {len(curve.table)} largest of {count:,} levels."
        )
    exhibit = Exhibit(
        "", table.rename_axis(readers.name(name)), draw, notes, formats, list(table)[:1]
    )
    own = [one for one in readers.found.findings if name in one.features]
    return Section(
        name, readers.name(name), (), [exhibit], items=[*map(readers.item, own)], is_feature=True
    )


def _ratios(sample: Explainer, codes: Array, count: int) -> Array:
    """Actual over expected by group; a code of -1 is in none."""
    evidence = Evidence(sample, "actual against expected")
    actual, expected = (
        np.bincount(codes + 1, evidence.weights * values, count + 1)[1:]
        for values in (evidence.actual, sample.fitted)
    )
    is_enough = np.bincount(codes + 1, sample.records.sizes, count + 1)[1:] >= min(
        FEWEST, sample.records.size / 20
    )
    return np.divide(
        actual,
        expected,
        out=np.full(count, np.nan),
        where=is_enough & (np.abs(expected) > 1e-6 * np.abs(expected).mean()),
    )


def _by_band(readers: Audience, name: str, rates: Tariff) -> pd.DataFrame:
    bands, own = rates.bands[name], rates.tables[name,]
    table = own[["relativity", "lower", "upper"]].set_axis(["Relativity", "Low", "High"], axis=1)
    table["Share"] = own["weight"] / own["weight"].sum()
    for title, sample in readers.samples.items():
        column = "Holdout A/E" if title == "Holdout" else "A/E"
        table[column] = _ratios(sample, bands.codes(sample.records.column(name)), len(bands))
    return table.set_axis(bands.labels)


def _by_bin(readers: Audience, curve: Partial) -> pd.DataFrame:
    """Where there is no tariff: the model's effect in the unit, averaged within each bin."""
    name, records = curve.features[0], readers.model.records
    column, groups = records.column(name), segments(records, name, BINS).groups
    count, codes = len(groups.values), groups.codes.astype(np.intp)
    weight = np.bincount(codes, records.weights, count)
    with np.errstate(all="ignore"):
        means = {
            title: np.bincount(
                codes, records.weights * at_values(column, curve.table[key])[column.codes], count
            )
            / weight
            for title, key in (("Effect", "estimate"), ("Low", "lower"), ("High", "upper"))
        }
    table = pd.DataFrame({**means, "Share": weight / weight.sum()}, labels(groups.values))
    by_value = codes[column.holders]
    for title, sample in readers.samples.items():
        own = sample.records.column(name)
        at = _nearest(own, column)
        table["Holdout A/E" if title == "Holdout" else "A/E"] = _ratios(
            sample, np.where(at < 0, -1, by_value[at])[own.codes], count
        )
    return table[weight > 0]


def _nearest(own: Column, known: Column) -> Array:
    """For each value, its place among the known ones: the same level, or the next number."""
    if known.categorical:
        return locate(own.values, known.values)
    last = len(known.values) - 1
    at = np.searchsorted(known.numbers, own.numbers).clip(0, last - known.missing[-1])
    return np.where(own.missing, last if known.missing[-1] else -1, at)
