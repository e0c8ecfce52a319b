"""Which results go into a validation pack, and in what order."""

from dataclasses import asdict
from importlib.metadata import version
from platform import python_version
from typing import Any

import pandas as pd

from glmpdp.binding.explain import as_explainer
from glmpdp.checks.diagnosis import Diagnosis, check
from glmpdp.comparison.compare import Comparison
from glmpdp.explainer import Explainer
from glmpdp.progress import progress
from glmpdp.refitting.suggest import suggestions
from glmpdp.reports import wording
from glmpdp.reports.features import NO_TARGET, feature_section, pair_exhibit
from glmpdp.reports.pack import Exhibit, Pack, Section
from glmpdp.statistics.actual import ActualVsExpected, actual_vs_expected
from glmpdp.statistics.importance import Importance, importance
from glmpdp.statistics.interactions import interactions
from glmpdp.statistics.lift import Lift, lift
from glmpdp.statistics.relativities import relativities
from glmpdp.statistics.residuals import Residuals, residuals
from glmpdp.text import listing
from glmpdp.thresholds import Thresholds

NO_CURVES = "Not shown: the model has no feature that can be moved."
METHOD = [
    "A partial dependence plot (PDP) sets a feature to each value of a grid for every record, "
    "keeps the other features as they are, and takes the weighted mean of the predictions. Each "
    "record's own curve is its ICE curve. Accumulated local effects (ALE) move each record only "
    "within its own narrow bin. All of them describe the model, and are not effects in the world.",
    "PDPs, ALE, importance and scores use every record. Bands come from the delta method on the "
    "fit's own covariance, and a model with none has no bands. Where records are drawn or "
    "shuffled (ICE curves, permutation importance, Friedman's H, quantile "
    "residuals), the seed is 0.",
]


def make_pack(
    explainer: Explainer, comparison: Comparison | None, limits: Thresholds, title: str | None
) -> Pack:
    records = explainer.records
    names = [name for name in explainer.features if not explainer.is_constant(name)]
    hidden = [name for name in names if records.distribution(name).is_identifier]
    names = [name for name in names if name not in hidden]
    diagnosis = check(explainer, names, thresholds=limits) if names else None
    ranked = importance(explainer, names) if names else None
    lifted = lift(explainer) if records.target is not None else None
    fit = residuals(explainer) if lifted is not None and explainer.model.family else None
    actuals = {} if lifted is None else {n: actual_vs_expected(explainer, n) for n in names}
    sections = [
        _model_section(explainer, lifted, hidden),
        Section("Importance", [NO_CURVES]) if ranked is None else _importance_section(ranked),
        *_feature_sections(explainer, diagnosis, ranked, actuals),
        _interaction_section(explainer, names),
        _fit_section(explainer, lifted, fit),
    ]
    findings = wording.findings(explainer, diagnosis, ranked, fit, actuals)
    if comparison is not None:
        compared, said = _comparison_sections(explainer, comparison)
        sections, findings = sections + compared, said + findings
    versions = {name: version(name) for name in ("glmpdp", "statsmodels", "pandas", "numpy")}
    facts = {f"Threshold: {name}": value for name, value in asdict(limits).items()}
    sections.append(
        Section("Method", METHOD, facts={**facts, **versions, "Python": python_version()})
    )
    return Pack(
        title or f"Validation of {explainer.label}",
        wording.overview(explainer, diagnosis, ranked, lifted),
        findings or ["No check raised a flag."],
        sections,
    )


def _exhibit(name: str, result: Any, series: Any = (), unit: str = "", **changes: Any) -> Exhibit:
    parts = {"title": result.title, "table": result.table, "notes": result.notes}
    return Exhibit(name, **{**parts, "draw": result.plot, **changes}, series=series, unit=unit)


def _model_section(explainer: Explainer, lifted: Lift | None, hidden: list[str]) -> Section:
    model, records = explainer.model, explainer.records
    total = float(records.weights.sum())
    facts: dict[str, Any] = {
        "Model": model.kind,
        "Formula": model.formula or "none",
        "Family": str(model.family or "not stated"),
        "Link": explainer.link,
        "Unit": explainer.unit,
        "Records used": len(records),
        "Records left out": sum(records.left_out.values()),
        f"Total weight ({records.weight_name})": total,
    }
    if records.exposure is not None and records.per != records.weight_name:
        facts[f"Total exposure ({records.per})"] = float(records.exposure.sum())
    if lifted is None:
        facts["Total expected"] = total * records.mean(explainer.fitted)
    else:
        for side in ("actual", "expected"):
            facts[f"Total {side}"] = float(lifted.table[side] @ lifted.table["weight"])
    facts["Engine"] = f"{explainer.engine}, since {explainer.reason}"
    text = [f"The model reads {listing(hidden)}, whose values identify records and are not shown."]
    return Section("Model and data", text if hidden else [], facts=facts)


def _importance_section(ranked: Importance) -> Section:
    return Section(
        "Importance",
        exhibits=[_exhibit("Importance", ranked, ["curve", "ice"], ranked.context.unit)],
    )


def _feature_sections(
    explainer: Explainer,
    diagnosis: Diagnosis | None,
    ranked: Importance | None,
    actuals: dict[str, ActualVsExpected],
) -> list[Section]:
    if diagnosis is None or ranked is None:
        return [Section("Features", [NO_CURVES])]
    names = list(ranked.table.index)
    rating = relativities(explainer, names)
    exhibits = [
        _exhibit(
            "Checks",
            diagnosis,
            table=diagnosis.table.set_index("feature"),
            notes=(),
            title="Checks",
        ),
        _exhibit("Rating table", rating, draw=None),
        *(
            pair_exhibit(pair, f"Rating {key.replace(':', ' x ')}", drawn=False)
            for key, pair in rating.pairs.items()
            if {*pair.features} <= {*names}
        ),
    ]
    text = ["Each feature follows in order of importance, with the plot that its checks call for."]
    own = (
        feature_section(explainer, n, diagnosis, rating, actuals.get(n))
        for n in progress(names, len(names), "features")
    )
    return [Section("Features", text, exhibits), *own]


def _interaction_section(explainer: Explainer, names: list[str]) -> Section:
    if len(names) < 2:
        return Section("Interactions", ["Not shown: it takes two features to interact."])
    found = interactions(explainer, names)
    if not (found.table["strength"] > 0).any():
        return Section(
            "Interactions",
            [f"No pair of features interacts on the {explainer.link} scale. {found.method}"],
        )
    return Section(
        "Interactions", exhibits=[_exhibit("Interactions", found, notes=found.notes[-2:])]
    )


def _fit_section(explainer: Explainer, lifted: Lift | None, fit: Residuals | None) -> Section:
    if lifted is None:
        return Section("Lift and residuals", [f"This section {NO_TARGET}"])
    exhibits = [_exhibit("Lift", lifted, ["actual", "expected"], explainer.unit)]
    exhibits.append(
        Exhibit(
            "Lorenz curve", "Lorenz curve", lifted.lorenz.set_index("weight"), series=["actual"]
        )
    )
    if fit is None:
        why = "Residuals are not shown: the model states no family. Pass family= to explain."
        return Section("Lift and residuals", [why], exhibits)
    # In bins, since the residuals themselves are those of single records.
    exhibits.append(
        _exhibit("Residuals", fit, ["pearson"], "Pearson residual of bin", table=fit.binned)
    )
    return Section("Lift and residuals", exhibits=exhibits)


def _comparison_sections(
    explainer: Explainer, comparison: Comparison
) -> tuple[list[Section], list[str]]:
    """The sections, and the findings that belong on the first page."""
    names = [
        n for n in comparison.gaps.index if not explainer.records.distribution(n).is_identifier
    ]
    text, said = list(comparison.notes), _plain_verdicts(comparison)
    scores = [
        Exhibit(
            "Scores",
            "Scores, and their differences from the first model",
            comparison.table.T.rename_axis("score"),
        )
    ]
    if explainer.records.target is not None:
        double = comparison.double_lift()
        scores.append(_exhibit("Double lift", double, list(double.table)[1:], explainer.unit))
    else:
        text.append(f"Double lift {NO_TARGET}")
    pairs = comparison.interactions()
    if pairs.table.iloc[:, :-1].to_numpy(dtype=float).any():
        scores.append(_exhibit("Interactions by model", pairs))
    overlays = [
        Exhibit("Gaps", "Distance between the shapes of the curves", comparison.gaps.loc[names])
    ]
    for name in names:
        overlay = comparison.partial(name)
        table = pd.DataFrame({one.context.label: one.table["estimate"] for one in overlay.partials})
        overlays.append(
            _exhibit(f"Overlay {name}", overlay, list(table), explainer.unit, table=table, notes=())
        )
    terms, proposed = _suggestion_section(explainer, comparison)
    curves = (
        Section("Curves by model", exhibits=overlays)
        if names
        else Section("Curves by model", ["Not shown: fewer than two of the models have curves."])
    )
    return [Section("Comparison", text, scores), curves, terms], said + proposed


def _plain_verdicts(comparison: Comparison) -> list[str]:
    scored = int(comparison.table["deviance_diff"].iloc[1:].notna().sum())
    return [verdict.partition(":")[0] + "." for verdict in comparison.verdicts[:scored]] + list(
        comparison.remarks
    )


def _suggestion_section(explainer: Explainer, comparison: Comparison) -> tuple[Section, list[str]]:
    model, title = explainer.model, "Suggested terms"
    if model.formula is None or model.training is None:
        return Section(title, ["Not shown: the first model is not a statsmodels formula fit."]), []
    if model.training.endog is None or model.family is None:
        return Section(title, ["Not shown: score tests need the fit's response and family."]), []
    # On the fit's own records: terms that were chosen on a holdout could not be judged on it.
    found = suggestions(
        explainer if explainer.is_training else as_explainer(explainer.given[0]), comparison
    )
    if not len(found.table):
        return Section(title, ["There is no term that the formula could add."]), []
    table = found.table.drop(columns=["features", "kind"]).set_axis(
        pd.Index(found.labels, name="effect")
    )
    accepted = list(table.index[table["significant"]])
    said = (
        [f"The training data supports terms that the formula lacks: {listing(accepted)}."]
        if accepted
        else []
    )
    return Section(title, exhibits=[_exhibit(title, found, table=table)]), said
