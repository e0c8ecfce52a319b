"""Putting several models on the same records, weights and unit."""

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.binding.balance import imbalance
from glmpdp.binding.bind import bind
from glmpdp.binding.explain import explain, specification_of
from glmpdp.errors import GlmpdpError, unwarned, warn
from glmpdp.explainer import Explainer
from glmpdp.readers.registry import carries_data
from glmpdp.specification import Specification


def align(models: Mapping[str, Any], data: Any) -> tuple[dict[str, Explainer], str]:
    """The models bound alike; and the label of the lead, whose records and unit they share."""
    carriers = [k for k, m in models.items() if isinstance(m, Explainer) or carries_data(m)]
    if not carriers:
        raise GlmpdpError(
            "None of the models says what its data, exposure and target are. Bind the first with "
            "explain(model, data, exposure=..., target=...)."
        )
    first = carriers[0]
    lead = explain(models[first], data)
    leading = replace(lead.specification, label=str(first))
    bound = {
        label: replace(lead, specification=leading)
        if label == first
        else _beside(leading, lead, model, label)
        for label, model in models.items()
    }
    # A column of one model may be made from a feature of another, and must then move with it.
    inputs = {label: one.used_columns for label, one in bound.items()}
    common = reduce(np.intersect1d, (one.records.book.positions for one in bound.values()))
    if not len(common):
        raise GlmpdpError("No record can be priced by all of the models. Check their data.")
    everyone = tuple(dict.fromkeys(name for names in inputs.values() for name in names))
    for label, one in bound.items():
        others = tuple(name for name in everyone if name not in inputs[label])
        if len(one.records) > len(common) or (others and one.model.has_curves):
            with unwarned():
                bound[label] = bind(replace(one.specification, rows=common, companions=others))
    left_out: dict[str, int] = {**lead.records.left_out}
    if lost := len(lead.records) - len(common):
        left_out["another model cannot price them"] = lost
    return {
        label: replace(one, records=replace(one.records, left_out=left_out)) if lost else one
        for label, one in bound.items()
    }, first


def _beside(leading: Specification, lead: Explainer, model: Any, label: Any) -> Explainer:
    given, frame = specification_of(model), leading.frame
    frame = lead.records.book.frame if frame is None else frame
    if not isinstance(model, Explainer):
        rules = leading.derived
        if rules and carries_data(model):
            columns = getattr(getattr(model, "model", model).data, "frame", ())
            rules = {name: rule for name, rule in rules.items() if name in columns} or None
        given = replace(given, derived=rules)
    elif _has_same_rows(model, frame):
        return bind(replace(given, lead=leading, label=str(label)))
    return bind(replace(given.on(frame), lead=leading, label=str(label)))


def _has_same_rows(explainer: Explainer, frame: pd.DataFrame) -> bool:
    shared = [name for name in explainer.model.read_columns if name in frame.columns]
    return explainer.records.book.agrees_with(frame, shared)


def suspects(aligned: dict[str, Explainer], first: str) -> list[str]:
    """Models that seem to be in another unit than the lead. Outcomes are too noisy to tell."""
    lead, found = aligned[first], []
    for label, one in aligned.items():
        fault = None if one is lead else imbalance(one, lead.fitted, f"for {first!r}")
        if fault and one.model.training is not None and one.model.response != lead.model.response:
            raise GlmpdpError(
                f"The models are in different units: {first!r} predicts {lead.unit}, and {label!r} "
                f"predicts {one.model.response}. Compare models of the same target."
            )
        if fault:
            found.append(f"{label!r} may be in another unit than {lead.unit}. {fault}")
            warn(found[-1])
    return found
