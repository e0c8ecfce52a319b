"""The sections on the model itself: its data, terms, performance and stability."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.evidence import Evidence
from glmpdp.refitting.anova import anova
from glmpdp.refitting.refit import obstacle
from glmpdp.refitting.stability import stability
from glmpdp.reports import figures
from glmpdp.reports.audience import Audience
from glmpdp.reports.pack import Exhibit, Section
from glmpdp.statistics import scores
from glmpdp.statistics.interactions import interactions
from glmpdp.statistics.lift import Lift, lift
from glmpdp.statistics.residuals import residuals
from glmpdp.text import counted, listing, percent, show

WITHHELD = "Deviances are withheld, since the fault on the first page spoils them."
COMMON = 0.5  # the mean of a yes-or-no outcome, over which its Gini needs explaining
MOST_PANELS = 6
MOST_PAIRS = 8
FEWEST_ROWS = 200  # for folds to mean anything


def model_section(readers: Audience) -> Section:
    model, hidden = readers.model, readers.found.hidden
    held = (f"{readers.name(name)} at {show(value)}" for name, value in model.controls.items())
    moved = (
        f"{readers.name(n)} with {listing(map(readers.name, s))}" for n, s in model.context.moved
    )
    facts = {
        "Model": model.model.name,
        "Predicts": readers.unit,
        "Distribution and link": f"{model.model.family or 'not stated'}; {model.link} link",
        "Formula": model.model.formula,
        "Priced at": listing(held),
        "Moved together": listing(moved),
        "Rows are grouped by": model.records.cluster_name
        and readers.name(model.records.cluster_name),
        "Intervals": model.context.correction,
    }
    secret = (
        f"The model reads {listing(map(readers.name, hidden))}, whose values identify records "
        "and are not shown."
    )
    facts = {name: value for name, value in facts.items() if value}
    return Section(
        "model",
        "Model and data",
        [secret] * bool(hidden),
        [_data(readers), *term_exhibits(readers)],
        facts,
    )


def _data(readers: Audience) -> Exhibit:
    rows = {}
    samples = {"Book": readers.model} if not readers.samples else readers.samples
    for title, one in samples.items():
        records = one.records
        row: dict[str, Any] = {"Records": len(records), "Left out": sum(records.left_out.values())}
        weights: Any = records.weights
        if records.weight_names:
            row[f"Total {readers.weight}"] = weights.sum()
        if records.target is not None:
            evidence = Evidence(one, "the totals")
            weights, row["Total actual"] = evidence.weights, evidence.weights @ evidence.actual
        rows[title] = {**row, "Total expected": weights @ one.fitted}
    return Exhibit("The records", pd.DataFrame.from_dict(rows, orient="index"))


def term_exhibits(readers: Audience) -> list[Exhibit]:
    model = readers.model
    glm, training = model.model.glm, model.model.training
    if glm is None or training is None or training.likelihood is None:
        return []
    if obstacle(model) and glm.covariance is None:
        return []
    found = anova(model)
    titles = {
        "df": "Coefficients",
        "deviance": "Rise in deviance",
        "p_value": "p-value",
        "aic": "Change in AIC",
        "gvif": "GVIF",
    }
    terms = (
        found.table[list(titles)]
        .rename(columns=titles)
        .rename(index=readers.term)
        .rename_axis("Term")
    )
    notes = [
        "Each term is dropped in turn, and the model fitted again. A large p-value, or a fall in "
        "AIC at this dispersion, marks a term that adds little. GVIF measures overlap with "
        "other terms, and is large by design for a factor that also interacts.",
        f"Deviance {show(found.deviance, 6)}, against {show(found.null_deviance, 6)} with no "
        f"factors; dispersion {show(found.dispersion)}"
        + (
            "." if np.isnan(found.aic) else f"; AIC {show(found.aic, 6)}; BIC {show(found.bic, 6)}."
        ),
    ]
    exhibits = [
        Exhibit(
            "Tests of the terms", terms, None, notes[: 2 - (not found.converged)], {"p-value": "p"}
        )
    ] * bool(len(terms))
    if not readers.found.hidden:
        titles = {"estimate": "Estimate", "std_error": "Error", "p_value": "p-value"}
        table = found.coefficients[list(titles)].rename(columns=titles).rename(index=readers.term)
        exhibits.append(
            Exhibit(
                "Coefficients",
                table.rename_axis("Coefficient"),
                formats={"Estimate": "g", "Error": "g", "p-value": "p"},
            )
        )
    return exhibits


def lifts(readers: Audience) -> dict[str, Lift]:
    return {title: readers.named(lift(one)) for title, one in readers.samples.items()}


def score_exhibit(readers: Audience, lifted: dict[str, Lift]) -> Exhibit:
    rows, family = {}, readers.model.model.family
    for title, one in readers.samples.items():
        evidence, found = Evidence(one, "the scores"), lifted[title]
        row = {
            "Actual / expected": 1 / scores.balance(evidence, one.fitted).value,
            "Gini": found.gini,
        }
        row |= {} if np.isnan(found.auc) else {"Area under ROC curve": found.auc}
        if family is not None and not readers.is_spoilt:
            row["Mean deviance"] = scores.deviance(evidence, family, one.fitted).value
        row["Top tenth, actual"], row["Bottom tenth, actual"] = found.table["actual"].iloc[[-1, 0]]
        rows[title] = row
    notes = [
        "Gini is 0 for a model that cannot tell risks apart, and higher the better it ranks them."
    ]
    first = next(iter(lifted.values()))
    if not np.isnan(first.auc) and (mean := first.table["actual"].mean()) > COMMON:
        notes.append(
            f"With {percent(mean)} of records having the outcome, even a perfect model "
            "would have a "
            f"Gini of only {1 - mean:.2f}. Judge it by the area under the ROC curve, where "
            "0.5 is chance."
        )
    table = pd.DataFrame.from_dict(rows, orient="index")
    return Exhibit(
        "Scores",
        table,
        None,
        notes + [WITHHELD] * readers.is_spoilt,
        {"Actual / expected": "x", "Gini": "x"},
    )


def performance_section(readers: Audience, lifted: dict[str, Lift], order: pd.Series) -> Section:
    exhibits, text = [], []
    if not lifted:
        text.append("The actual outcomes were not given, so nothing here tests the predictions.")
    else:
        tenths = pd.concat(
            {k: one.table[["actual", "expected"]] for k, one in lifted.items()}, axis=1
        )
        tenths.columns = pd.Index([f"{sample}, {side}" for sample, side in tenths.columns])
        exhibits += [
            score_exhibit(readers, lifted),
            Exhibit(
                "Actual and expected, by tenth",
                tenths.rename_axis("Tenth"),
                series=list(tenths),
                is_printed=False,
            ),
        ]
    if len(order) > 1:
        sizes = (
            order.rename(index=readers.name).to_frame("Typical move in price").rename_axis("Factor")
        )
        draw = partial(
            figures.ranking, 100 * sizes, "typical move in the prediction, % of its mean"
        )
        exhibits.append(
            Exhibit(
                "How much each factor matters",
                sizes,
                draw,
                (),
                {"Typical move in price": "%"},
                is_printed=False,
            )
        )
    exhibits += _interactions(readers, list(order.index))
    if lifted and readers.model.model.family is not None:
        found = readers.named(residuals(readers.model))
        note = (
            "If the model is right, the bins lie in the grey band with no pattern, the residuals "
            "follow the diagonal, and their size is level."
        )
        exhibits.append(
            Exhibit("Residuals", None, partial(figures.small_panels, found.plot, 4), [note])
        )
    return Section("performance", "Performance", text, exhibits)


def _interactions(readers: Audience, names: list[str]) -> list[Exhibit]:
    """Of a model that has no formula to show them."""
    if len(names) < 2 or readers.model.pricer.follows_terms:
        return []
    found = interactions(readers.model, names[:12])
    labels = [" \N{MULTIPLICATION SIGN} ".join(map(readers.name, pair)) for pair in found.pairs]
    table = found.table[["strength"]].set_axis(labels).head(MOST_PAIRS).query("strength > 0")
    title = "The strongest interactions among the main factors"
    draw = partial(figures.ranking, table, f"strength, on the {readers.model.link} scale")
    return [
        Exhibit(title, table.rename(columns=str.title), draw, [found.method], is_printed=False)
    ] * bool(len(table))


def stability_section(readers: Audience, features: list[str]) -> Section | None:
    model, found = readers.model, readers.found.stability
    if obstacle(model) or readers.found.hidden or not features:
        return None
    if found is None:
        if len(model.records) < FEWEST_ROWS or model.records.are_cells:
            return None
        found = stability(model)
    table = found.table.rename(index=readers.name).rename_axis("Factor")
    table.columns = pd.Index(["Spread", "p-value", "Stable"])
    how = (
        f"on each {readers.name(found.by)} alone"
        if found.by
        else "five times, each without a fifth of the records"
    )
    text = [
        f"The model was fitted again {how}. A factor's spread is how far its curves "
        "typically lie from their mean."
    ]
    inside, outside = found.scores.to_numpy()
    text.append(
        f"On records that a refit had not seen, the Gini is {outside[1]:.3f}, against "
        f"{inside[1]:.3f} in-sample"
        + (
            "."
            if readers.is_spoilt
            else f"; the mean deviance is {show(outside[0])}, against {show(inside[0])}."
        )
    )
    shown = list(found.table.index[:MOST_PANELS])
    draw = partial(figures.small_panels, readers.named(found).plot, len(shown), features=shown)
    title = (
        "The refits"
        if len(shown) == len(table)
        else f"The refits of the {counted(len(shown), 'least steady factor')}"
    )
    table = table if found.by else table[["Spread"]]
    exhibits = [
        Exhibit(title, None, draw),
        Exhibit("Spread between refits", table, formats={"Spread": "%", "p-value": "p"}),
    ]
    return Section("stability", "Stability", text, exhibits)


def side_section(readers: Audience, side: str) -> Section:
    """The frequency or the severity model of a product."""
    own = Audience(readers.found.parts[side], readers.names)
    whole, lifted = model_section(own), lifts(own)
    exhibits = [*whole.exhibits, *([score_exhibit(own, lifted)] if lifted else [])]
    if (diagnosis := own.found.diagnosis) is not None:
        curves = own.named(diagnosis.effects)
        curves = replace(
            curves, partials=sorted(curves.partials, key=lambda p: -p.movement)[:MOST_PANELS]
        )
        draw = partial(figures.small_panels, curves.plot, len(curves.partials))
        exhibits.append(Exhibit(f"The largest effects on {side}", None, draw))
    return Section(side, f"The {side} model", whole.text, exhibits, whole.facts)
