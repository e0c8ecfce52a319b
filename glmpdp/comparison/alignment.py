"""Putting several models on the same records, weights and unit."""

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.binding.balance import imbalance
from glmpdp.binding.explain import bind, explain, read_model, rebound, warn_of_dependence
from glmpdp.binding.units import Arguments
from glmpdp.data.agreement import agree
from glmpdp.data.book import Book, as_frame
from glmpdp.data.records import Records
from glmpdp.data.rows import spaced
from glmpdp.errors import GlmpdpError, warn
from glmpdp.explainer import Explainer
from glmpdp.readers.registry import is_statsmodels, require_model

SHARED = ("weights", "exposure", "target", "prior", "frequency", "per", "weight_name")


def align(models: Mapping[str, Any], data: Any) -> tuple[dict[str, Explainer], list[str]]:
    """The models bound alike, and a sentence for each that seems to be in another unit."""
    carriers = [k for k, m in models.items() if isinstance(m, Explainer) or is_statsmodels(m)]
    if not carriers:
        raise GlmpdpError(
            "None of the models says what its data, exposure and target are. Bind the first with "
            "explain(model, data, exposure=..., target=...)."
        )
    lead = explain(models[carriers[0]], None if data is None else as_frame(data))
    bound = {
        label: lead if label == carriers[0] else _beside(lead, model)
        for label, model in models.items()
    }
    common = reduce(np.intersect1d, (one.records.book.positions for one in bound.values()))
    if not len(common):
        raise GlmpdpError("No record can be priced by all of the models. Check their data.")
    reason = "another model cannot price them"
    shared = lead.records.keep(np.isin(lead.records.book.positions, common), reason)
    aligned = {}
    for label, one in bound.items():
        own = one.records.keep(np.isin(one.records.book.positions, common), reason)
        _require_unit(label, one, own, carriers[0], lead, shared)
        records = replace(own, left_out=shared.left_out, **{n: getattr(shared, n) for n in SHARED})
        same = own is one.records and np.array_equal(own.weights, shared.weights)
        one = replace(one, records=records) if same else rebound(one, records)
        model = replace(one.model, family=one.model.family or lead.model.family)
        aligned[label] = replace(one, model=model, label=str(label), unit=lead.unit)
    return aligned, _suspects(aligned, carriers[0])


def _beside(lead: Explainer, model: Any) -> Explainer:
    book = lead.records.book
    if isinstance(model, Explainer) and _same_frame(model, book):
        return model
    if isinstance(model, Explainer):
        return explain(model, book.origin)
    rules = lead.given[1].get("derived") or {}
    if is_statsmodels(model):
        return _fit_beside(lead, model, rules)
    require_model(model)
    read, whole, derived = read_model(model, book.frame, roles(lead), {"derived": rules})
    records = replace(lead.records, book=Book(whole.frame, book.rows), offset=None)
    explainer = bind(read, records, derived, (model, {"derived": rules}), lead.unit)
    warn_of_dependence(explainer)
    return explainer


def _fit_beside(lead: Explainer, fit: Any, rules: Mapping[str, Any]) -> Explainer:
    """With its own exposure and weights where the data has them, and else with the lead's."""
    data, columns = lead.records.book.origin, getattr(getattr(fit, "model", fit).data, "frame", ())
    rules = {name: rule for name, rule in rules.items() if name in columns}
    try:
        return explain(fit, data, derived=rules)
    except GlmpdpError:
        exposure = lead.given[1].get("exposure")
        return explain(fit, data, derived=rules, exposure=exposure, weights=None)


def roles(explainer: Explainer) -> list[str]:
    """The columns that serve as the model's target, exposure or weights."""
    options, training = explainer.given[1], explainer.model.training
    given = Arguments(*(options.get(name) for name in ("exposure", "offset", "weights", "target")))
    response = () if training is None else training.response_columns
    return [*given.columns, *response, *explainer.records.weight_name.split(" x ")]


def _same_frame(explainer: Explainer, book: Book) -> bool:
    own = explainer.records.book
    if own.origin is book.origin:
        return True
    names = list(explainer.inputs)
    return own.frame.index.equals(book.frame.index) and all(
        name not in book or own.frame[name].astype(object).equals(book.frame[name].astype(object))
        for name in names
    )


def _require_unit(
    label: str, one: Explainer, own: Records, first: str, lead: Explainer, shared: Records
) -> None:
    if own.target is None or shared.target is None:
        return
    mine, theirs = (r.per_exposure(np.asarray(r.target)) for r in (own, shared))
    if not agree(mine, theirs, 1e-5):
        raise GlmpdpError(
            f"The models are in different units: {first!r} predicts {lead.unit}, and {label!r} "
            f"predicts {one.unit}. A count cannot be set against a rate: fit or bind both with the "
            "same target and exposure."
        )


def _suspects(aligned: dict[str, Explainer], first: str) -> list[str]:
    """Against the lead model, not the outcomes, which are noisy and drift for all models alike."""
    lead, found = aligned[first], []
    for label, one in aligned.items():
        fault = (
            None
            if one is lead
            else imbalance(one.records, one.fitted, lead.fitted, f"for {first!r}")
        )
        if fault and one.model.training is not None and one.model.response != lead.model.response:
            raise GlmpdpError(
                f"The models are in different units: {first!r} predicts {lead.unit}, and {label!r} "
                f"predicts {one.model.response}. Compare models of the same target."
            )
        if fault:
            found.append(f"{label!r} may be in another unit than {lead.unit}. {fault}")
            warn(found[-1])
    return found


def seen_share(explainer: Explainer) -> float | None:
    """About what share of the records a statsmodels model was fitted on; None for other models."""
    training = explainer.model.training
    if training is None:
        return None
    book = explainer.records.book
    if book.origin is training.book.origin:
        return 1.0
    # Rows are known by their values, since a copy may have other labels. To tell a seen row from
    # a new one that is merely alike, use every column that the two frames share.
    names = [n for n in book.frame.columns.drop_duplicates(keep=False) if n in training.book]
    names = [
        n
        for n in names
        if book.frame[n].dtype.kind in "iufb" and training.book.frame[n].dtype.kind in "iufb"
    ]
    if not names:
        return None

    def keys(frame: pd.DataFrame) -> pd.Series:
        return pd.util.hash_pandas_object(frame[names].astype(float), index=False)

    some = book.frame.take(book.positions[spaced(len(book), 2000)])
    return float(
        keys(some).isin(keys(training.book.frame).to_numpy()[training.book.positions]).mean()
    )
