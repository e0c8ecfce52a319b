"""A pack's section for each feature."""

from functools import partial as bind
from typing import Any

import pandas as pd

from glmpdp.checks.diagnosis import PLOT_NAMES, Diagnosis
from glmpdp.explainer import Explainer
from glmpdp.reports.pack import Exhibit, Section
from glmpdp.statistics.actual import ActualVsExpected
from glmpdp.statistics.ale import ale
from glmpdp.statistics.ice import ice
from glmpdp.statistics.partial import partial
from glmpdp.statistics.partial_result import Partial
from glmpdp.statistics.relativities import Relativities
from glmpdp.text import labels

NO_TARGET = "is not shown: the actual outcomes are not known. Pass target= to explain."


def feature_section(
    explainer: Explainer,
    name: str,
    diagnosis: Diagnosis,
    rating: Relativities,
    found: ActualVsExpected | None,
) -> Section:
    flags = diagnosis.flags[diagnosis.flags["feature"] == name]
    shape = diagnosis.shapes.loc[name]
    plot, curve = shape["plot"], diagnosis.effects[name]
    partners = flags.loc[flags["check"].isin(["cancellation", "interaction"]), "partner"].dropna()
    partner = next((p for p in partners if p in diagnosis.shapes.index), None)
    text = [f"The plot to read is {PLOT_NAMES[plot]}, because {shape['reason']}."]
    if plot == "two_way" and partner is None:
        plot, text = "ice", [*text, "Its partner cannot be drawn, so the ICE curves stand in."]
    table = curve.table.assign(unsupported=curve.support["unsupported"].to_numpy())
    drawn = curve.plot if plot == "pdp" else None
    exhibits = [
        Exhibit(
            str(name), curve.title, table, (), drawn, ["estimate", "lower", "upper"], curve.axis
        )
    ]
    if plot != "pdp":
        exhibits.insert(0, _instead(explainer, name, plot, partner))
    own = next(one for one in rating.partials if one.features == (name,))
    exhibits.append(Exhibit("", f"Relativities of {name}: {own.axis}", _rated(own, explainer)))
    if found is None:
        text.append(f"Actual against expected {NO_TARGET}")
    else:
        exhibits.append(
            Exhibit(
                f"AvE {name}",
                found.title,
                found.table,
                found.notes,
                found.plot,
                ["actual", "expected"],
                explainer.unit,
            )
        )
    return Section(str(name), text, exhibits, flags=list(flags["message"]), nested=True)


def _rated(curve: Partial, explainer: Explainer) -> pd.DataFrame:
    table = curve.table
    return table[["estimate", "lower", "upper"]].assign(
        weight=table["share"] * explainer.records.weights.sum()
    )


def _instead(explainer: Explainer, name: str, plot: str, partner: Any) -> Exhibit:
    if plot == "ale":
        local = ale(explainer, name)
        return Exhibit(
            f"ALE {name}",
            local.title,
            local.table,
            local.notes,
            local.plot,
            ["estimate"],
            local.axis,
        )
    if plot == "two_way":
        few = min(len(explainer.points(n)) for n in (name, partner)) <= 8
        return pair_exhibit(
            partial(explainer, (name, partner), points=50 if few else 20), f"{name} x {partner}"
        )
    pinned: Any = {"scale": "relativity"} if explainer.link == "log" else {"center": True}
    curves = ice(explainer, name, **pinned)
    # Percentiles, since the curves themselves are those of single records.
    table = curves.percentiles
    draw = bind(curves.plot, hue=partner)
    return Exhibit(f"ICE {name}", curves.title, table, curves.notes, draw, list(table), curves.axis)


def pair_exhibit(pair: Partial, name: str, drawn: bool = True) -> Exhibit:
    """A two-way table, with the feature of fewer values across."""
    index = pair.table.index
    axes = [index.get_level_values(k).unique() for k in (0, 1)]
    table = pd.DataFrame(pair.table["estimate"].to_numpy().reshape(len(axes[0]), -1), *axes)
    table = table.T if table.shape[1] > table.shape[0] else table
    table.columns = pd.Index([f"{table.columns.name} = {text}" for text in labels(table.columns)])
    series = list(table) if table.shape[1] <= 8 else []
    return Exhibit(name, pair.title, table, (), pair.plot if drawn else None, series, pair.axis)
