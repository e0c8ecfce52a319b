"""The sections that a pack has only where they were given: challenger, tariff and impact."""

from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd

from glmpdp.comparison.compare import Comparison
from glmpdp.data.identifiers import is_identifier
from glmpdp.errors import GlmpdpError
from glmpdp.plots.backdrop import value_range
from glmpdp.pricing.impact import LARGE, impact
from glmpdp.pricing.tariff import Tariff
from glmpdp.reports import figures
from glmpdp.reports.audience import Audience
from glmpdp.reports.model_sections import MOST_PANELS, WITHHELD
from glmpdp.reports.pack import Exhibit, Section
from glmpdp.text import percent, show

LEAST_RATIO = 0.01  # under which a loss ratio must be one of claim counts to premium


def _sentence(text: str) -> str:
    return text[0].upper() + text[1:] if text.startswith("the ") else text


def challenger_section(readers: Audience, comparison: Comparison) -> Section:
    first, *others = comparison.models.values()
    is_new = readers.found.holdout is not None
    text = [
        "The models are scored on the holdout."
        if is_new
        else (
            "There is no holdout, so these scores may be in-sample, which flatters the more "
            "flexible model."
        )
    ]
    exhibits = []
    if first.records.target is not None:
        scores = comparison.table
        table = pd.DataFrame({"Gini": scores["gini"], "Actual / expected": 1 / scores["balance"]})
        if readers.is_spoilt:
            text.append(WITHHELD)
        else:
            table["Mean deviance"] = scores["deviance"]
            text += [_sentence(one.words(readers.names)) for one in comparison.score_sentences()]
        double = readers.named(comparison.double_lift())
        note = "Where the two disagree most, at the ends, the better model stays nearer to actual."
        exhibits += [
            Exhibit(
                "Scores by model",
                table.rename_axis("Model"),
                formats={"Gini": "x", "Actual / expected": "x"},
            ),
            Exhibit(
                "Double lift",
                double.table.iloc[:, 1:].rename_axis("Tenth"),
                partial(figures.sized, double.plot, 2.5),
                [note],
                is_printed=False,
            ),
        ]
    used = list(dict.fromkeys(n for one in (first, *others) for n in one.used_columns))
    names = [
        n
        for n in comparison.gaps.index
        if n in used and not is_identifier(first.records, n, used[:20])
    ]
    if names:
        gaps = comparison.gaps.loc[names]
        where = [
            " to ".join(dict.fromkeys([show(a), show(b)]))
            for a, b in zip(gaps["start"], gaps["stop"])
        ]
        table = pd.DataFrame(
            {"Gap": gaps["gap"], "Widest at": where, "Difference there": gaps["difference"]}
        )
        overlays = [readers.named(comparison.partial(name)) for name in names[:MOST_PANELS]]
        draw = partial(
            figures.small_panels, partial(_overlaid, overlays, readers.unit), len(overlays)
        )
        exhibits += [
            Exhibit("Where the curves differ most", None, draw),
            Exhibit(
                "The gap between the curves' shapes",
                table.rename(index=readers.name).rename_axis("Factor"),
                formats={"Gap": "%", "Difference there": "+%"},
            ),
        ]
    return Section("challenger", "Challenger", text, exhibits)


def _overlaid(overlays: list[Any], unit: str) -> Any:
    from glmpdp.plots.style import panels

    limits = value_range((p.table, p.backdrop()) for one in overlays for p in one.partials)
    return panels([partial(one.plot, limits=limits) for one in overlays], unit, None)


def tariff_section(readers: Audience, rates: Tariff) -> Section:
    base = [f"{readers.name(n)} {own.labels[rates.base[n]]}" for n, own in rates.bands.items()]
    base += [f"{readers.name(name)} {show(value)}" for name, value in rates.controls.items()]
    is_exact = rates.error.max <= 1e-9
    text = [
        f"The base rate is {show(rates.base_rate, 6)} ({readers.unit})"
        + (f", for a risk with {'; '.join(base)}." if base else "."),
        "A price is the base rate times the relativity on each factor's page"
        + (", and times the two-way tables below. " if rates.pairs else ". ")
        + (
            "That reproduces the model exactly."
            if is_exact
            else f"Banding leaves it {percent(rates.error.mean)} from the model on average, and at "
            f"most {percent(rates.error.max)}."
        ),
    ]
    text[0] = f"{text[0]} {rates.shortfall}".strip()
    if readers.found.of_severity("fault"):
        text.insert(
            0, "This tariff must not be used until the fault on the first page is put right."
        )
    exhibits = []
    for pair, table in ((pair, table) for pair, table in rates.tables.items() if len(pair) == 2):
        axes = [pd.Index(rates.bands[name].labels, name=readers.name(name)) for name in pair]
        wide = pd.DataFrame(table["relativity"].to_numpy().reshape(len(axes[0]), -1), *axes)
        wide = wide.T if wide.shape[1] > wide.shape[0] else wide
        title = f"Further relativities: {wide.index.name} (rows) by {wide.columns.name} (columns)"
        exhibits.append(Exhibit(title, wide, formats=dict.fromkeys(wide, "x")))
    return Section("tariff", "Tariff", text, exhibits)


def impact_section(readers: Audience, rates: Tariff | None, cap: Any) -> Section:
    found, on = readers.found, readers.found.holdout or readers.model
    try:
        change = readers.named(
            impact(found.current, on, cap=cap)
            if rates is None
            else impact(found.current, replace(rates, model=on), on.records.book.frame, cap=cap)
        )
    except GlmpdpError as error:
        return Section("impact", "Impact", [f"Not shown. {readers.plain(str(error))}"])
    down, up = change.share_moving(LARGE)
    current = (
        readers.name(found.current) if isinstance(found.current, str) else "the current prices"
    )
    held = ""
    if change.cap is not None:
        held = (
            f" Changes are limited to between {change.cap[0]:+.1%} and {change.cap[1]:+.1%}, which "
            f"binds for {percent(change.capped)} of the book."
        )
    text = [
        f"The {'tariff' if rates else 'model'}'s prices are scaled to the same total as {current}"
        f"{', on the holdout' * (found.holdout is not None)}.{held} Then {percent(up)} of "
        f"the book pays over {LARGE:.0%} more, and {percent(down)} over {LARGE:.0%} less."
    ]
    titles = {
        "records": "Records",
        "current": "Current",
        "proposed": "Proposed",
        "actual": "Actual",
    }
    titles |= {"loss_ratio_current": "Loss ratio now", "loss_ratio_proposed": "Loss ratio after"}
    table = (
        change.table.filter(list(titles))
        .rename(columns=titles)
        .set_axis(pd.Index(change.labels, name="Change"))
    )
    notes = [
        "Where the loss ratio on current prices rises with the change, the new prices mend "
        "a real gap. Where that on proposed prices falls with the change, they go too far."
    ] * ("Actual" in table)
    ratios = table.filter(like="Loss ratio")
    formats = dict.fromkeys(ratios, "%")
    if ratios.median().max() < LEAST_RATIO:
        formats = {}
        notes.append("The outcome is not money, so read these ratios only against each other.")
    exhibits = [
        Exhibit(
            "Who pays more, and who less",
            table,
            partial(figures.sized, change.plot, 2.9),
            notes,
            formats,
        )
    ]
    drivers = change.drivers
    if len(drivers):
        table = drivers.set_axis(["Typical change", "Share of variance"], axis=1).rename(
            index=readers.name
        )
        note = (
            f"The variance is that of the change{' before the cap' * bool(cap)}. {change.explained}"
        )
        exhibits.append(
            Exhibit(
                "What drives the change",
                table.rename_axis("Factor"),
                None,
                [note],
                dict.fromkeys(table, "%"),
            )
        )
    return Section("impact", "Impact", text, exhibits)
