"""Which sections go into a validation pack, and in what order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.agreement import DOUBLE, agree
from glmpdp.errors import GlmpdpError, did_you_mean, unwarned, warn
from glmpdp.pricing.impact import read_cap
from glmpdp.pricing.tariff import Tariff, obstacle, tariff
from glmpdp.progress import progress
from glmpdp.reports import figures, model_sections, price_sections
from glmpdp.reports.audience import Audience
from glmpdp.reports.features import feature_section
from glmpdp.reports.pack import Exhibit, Pack, Section
from glmpdp.statistics.lift import Lift
from glmpdp.statistics.partial_result import Partial
from glmpdp.text import counted, listing, percent, show
from glmpdp.validation.result import Validation
from glmpdp.validation.validate import CURRENT
from glmpdp.wording.findings import TITLES

ON_PAGE_ONE = 5  # findings; the rest follow it
SECTIONS = (
    "summary", "findings", "model", "frequency", "severity", "performance", "stability", "factors",
    "challenger", "tariff", "impact", "method",
)  # fmt: skip


@dataclass(frozen=True)
class Brief:
    """What the user says of a pack."""

    title: str | None
    features: Sequence[str] | None
    names: Mapping[Any, str]
    author: str | None
    purpose: str | None
    notes: Mapping[Any, str]
    tariff: Tariff | None
    cap: Any


def make_pack(found: Validation, brief: Brief) -> Pack:
    readers = Audience(found, brief.names)
    notes = _notes(readers, brief.notes)
    if read_cap(brief.cap) and found.current is None:
        raise GlmpdpError("cap limits the change from the current prices. Give validate current=.")
    with unwarned() as raised:
        curves = _curves(readers, brief.features)
        size = found.model.records.mean(np.abs(found.model.fitted)) or 1
        order = pd.Series({one.features[0]: one.movement / size for one in curves}, dtype=float)
        lifted, rates = model_sections.lifts(readers), _tariff(readers, brief.tariff)
        rivals = [one for one in found.comparisons if CURRENT not in one.models]
        sections = [
            _other_findings(readers),
            model_sections.model_section(readers),
            *(model_sections.side_section(readers, side) for side in found.parts),
            model_sections.performance_section(readers, lifted, order),
            model_sections.stability_section(readers, list(order.index)),
            _factors(readers, curves, rates),
            *(
                feature_section(readers, one, rates)
                for one in progress(curves, len(curves), "factors")
            ),
            *(price_sections.challenger_section(readers, one) for one in rivals),
            None if rates is None else price_sections.tariff_section(readers, rates),
            None
            if found.current is None
            else price_sections.impact_section(readers, brief.tariff, brief.cap),
        ]
        summary = _summary(readers, brief, lifted, curves)
    sections.append(_method(readers, [*found.warnings, *raised]))

    def noted(section: Section) -> Section:
        return replace(section, note=notes.pop((section.is_feature, section.key), None))

    summary, kept = noted(summary), [noted(one) for one in sections if one is not None]
    # A note for a section that this pack lacks must not be lost.
    spare = [f"On {readers.name(key)}: {text}" for (_, key), text in notes.items()]
    if spare:
        kept[-1] = replace(kept[-1], note="\n".join([*filter(None, [kept[-1].note]), *spare]))
    signatures = {"Prepared by": brief.author or "", "Reviewed by": "", "Approved by": ""}
    title = brief.title or f"Validation of the model of {readers.unit}"
    return Pack(title, found.verdict, found.passed, summary, kept, signatures, rates, brief.names)


def _notes(readers: Audience, given: Mapping[Any, str]) -> dict[tuple[bool, Any], str]:
    """By whether each is a feature's, and its key."""
    features = {key: name for name in readers.model.inputs for key in (readers.name(name), name)}
    titles = {**{key: key for key in SECTIONS}, "model and data": "model", "features": "factors"}
    found = {}
    for key, text in given.items():
        if key not in features and str(key).lower() not in titles:
            known = did_you_mean(key, [*SECTIONS, *readers.model.inputs])
            raise GlmpdpError(f"notes has {key!r}, which is no section or feature. {known}")
        found[(True, features[key]) if key in features else (False, titles[key.lower()])] = text
    return found


def _curves(readers: Audience, features: Sequence[str] | None) -> list[Partial]:
    """Those that get a page, the largest effect first."""
    diagnosis = readers.found.diagnosis
    curves = [] if diagnosis is None else list(diagnosis.effects.partials)
    if features is not None:
        wanted = readers.model.selected(features)
        curves = [one for one in curves if one.features[0] in wanted]
    return sorted(curves, key=lambda one: -one.movement)


def _tariff(readers: Audience, given: Tariff | None) -> Tariff | None:
    model = readers.model
    if given is not None and not (
        isinstance(given, Tariff)
        and len(given.model.records) == len(model.records)
        and agree(given.model.price, model.price, DOUBLE)
    ):
        raise GlmpdpError(
            "tariff must be a Tariff of the model that is validated, with the same controls. Make "
            "it with tariff(model)."
        )
    if obstacle(model) or readers.found.hidden:
        return None
    try:
        return given or tariff(model)
    except GlmpdpError as error:
        warn(f"There is no tariff. {error}")
        return None


def _summary(
    readers: Audience, brief: Brief, lifted: dict[str, Lift], curves: list[Partial]
) -> Section:
    model, holdout = readers.model, readers.found.holdout
    today = date.today()
    facts = {
        "Purpose": brief.purpose,
        "Prepared by": brief.author,
        "Date": f"{today.day} {today:%B %Y}",
    }
    tested = (
        f", and tested on a holdout of {len(holdout.records):,}" if holdout else ", with no holdout"
    )
    text = [
        f"The model predicts {readers.unit}. It is examined on "
        f"{counted(len(model.records))}{tested}."
    ]
    if leading := [one for one in curves[:3] if one.movement > 0]:
        text[0] += f" It depends most on {listing(readers.name(p.features[0]) for p in leading)}."
        text[0] += _reach(readers, leading[0])
    if not lifted:
        text.append("The actual outcomes were not given, so nothing here tests the predictions.")
    items = [readers.item(one) for one in readers.found.of_severity("fault", "concern")]
    # The picture takes the room that the findings leave.
    exhibits, height = [], 5.0 - 0.6 * min(len(items), ON_PAGE_ONE) - 0.3 * bool(brief.notes)
    if lifted:
        exhibits = [
            Exhibit(
                "How well it ranks and prices the risks",
                None,
                partial(figures.tenths, lifted, readers.unit, height),
            )
        ]
    elif curves:
        exhibits = [
            Exhibit(
                "Its largest effect",
                None,
                partial(figures.small_panels, readers.named(curves[0]).plot, 1),
            )
        ]
    if not items:
        ran = (readers.found.checked["status"] != "skipped").sum()
        text.append(
            f"None of the {ran} tests that apply found anything to act on. They are listed "
            "under Method."
        )
    return Section(
        "summary",
        "Summary",
        text,
        exhibits,
        {k: v for k, v in facts.items() if v},
        [
            replace(one, symptoms=one.symptoms[: len(items) < ON_PAGE_ONE])
            for one in items[:ON_PAGE_ONE]
        ],
    )


def _reach(readers: Audience, curve: Partial) -> str:
    """Extrapolated values count: it is only thin ones that cannot be quoted."""
    values, name = (
        curve.table.loc[~curve.table["thin"], "estimate"].dropna(),
        readers.name(curve.features[0]),
    )
    if values.nunique() < 2:
        return ""
    return (
        f" On its own, {name} moves the mean prediction from {show(values.min(), 3)} to "
        f"{show(values.max(), 3)}."
    )


def _other_findings(readers: Audience) -> Section | None:
    """What the first page has no room for. A note on a factor is on that factor's page."""
    serious = readers.found.of_severity("fault", "concern")
    pages = [] if readers.found.diagnosis is None else list(readers.found.diagnosis.effects)
    general = [one for one in readers.found.of_severity("note") if not {*one.features} & {*pages}]
    items = [readers.item(one) for one in [*serious[ON_PAGE_ONE:], *general]]
    return Section("findings", "Further findings", items=items) if items else None


def _factors(readers: Audience, curves: list[Partial], rates: Tariff | None) -> Section:
    if not curves:
        return Section("factors", "Factors", ["The model has no factor that can be varied."])
    text = [
        "Each factor follows, the largest effect first. The model's effect is its mean prediction "
        "with every record set to each value in turn, so that only this factor changes."
    ]
    if readers.samples:
        text[0] += (
            " Actual and expected are those of the records that have the value, and so "
            "also reflect their other factors. A/E is actual over expected, and is blank where "
            "there are very few records."
        )
    bounds = "Low and High bound a 95% interval. " * bool(curves[0].table["lower"].notna().any())
    text.append(f"{bounds}Share is of {readers.weight}.")
    return Section("factors", "Factors", text)


def _method(readers: Audience, warnings: list[str]) -> Section:
    found = readers.found
    limits, checked = found.thresholds, found.checked
    text = [
        "A fault means that the numbers cannot be used. A concern is to be acted on, or justified. "
        "A note says how to read the results.",
        f"A concern must be significant, with a chance of {percent(limits.significance)} that its "
        f"test and all that it searches raise a false one. It must also be material: as a rule, "
        f"{percent(limits.material)} of total expected, on prices that would move by "
        f"{percent(limits.price_change)} or more.",
        "The curves use every record. They describe the model, and are not causes in the world. "
        f"Made with glmpdp {version('glmpdp')} and statsmodels {version('statsmodels')}.",
    ]
    said = list(dict.fromkeys(map(readers.plain, warnings)))
    text += [f"Raised while this pack was made: {one}" for one in said]
    titles = checked.index.map(TITLES).str.lower()
    facts = {
        heading: "; ".join(titles[checked["status"] == status]).capitalize() + "."
        for status, heading in (("found", "Found"), ("pass", "Looked for, and not found"))
        if (checked["status"] == status).any()
    }
    skipped = [
        f"{listing(titles[checked['reason'] == why], 30).capitalize()}, since {why}."
        for why in checked.loc[checked["status"] == "skipped", "reason"].unique()
    ]
    return Section(
        "method",
        "Method",
        text,
        facts=facts | {"Not tested": " ".join(skipped)} if skipped else facts,
    )
