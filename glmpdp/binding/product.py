"""`product`: pure premium as one model."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from glmpdp.binding.engines import make_engine
from glmpdp.binding.explain import as_explainer, bind, explain, read_model, warn_of_imbalance
from glmpdp.data.book import floats
from glmpdp.data.column import encode
from glmpdp.data.records import Records
from glmpdp.data.rows import Array
from glmpdp.derivation.derived import Derived
from glmpdp.errors import GlmpdpError, warn
from glmpdp.explainer import Explainer
from glmpdp.models.model import Glm, Input, Model, Training
from glmpdp.readers.registry import require_model
from glmpdp.structure.families import Family, read_family, tweedie
from glmpdp.structure.links import LOG
from glmpdp.structure.terms import Term


def product(
    frequency: Any,
    severity: Any,
    *,
    target: Any = None,
    family: Any = None,
    label: str | None = None,
) -> Explainer:
    """Pure premium, frequency x severity, as one model on the frequency model's records.

    Parameters
    ----------
    target
        The total cost of each record. By default the claim count times the severity's response.
    family
        For deviances and residuals. By default the Tweedie that Poisson counts of the severity
        model's gamma amounts make, or else the one with p = 1.5.

    Notes
    -----
    The bands of two log-link GLMs take the two fits as independent.
    """
    first = as_explainer(frequency)
    model, options = severity.given if isinstance(severity, Explainer) else (severity, {})
    require_model(model)
    if isinstance(severity, Explainer):
        second_model, rules = severity.model, severity.derived
    else:
        frame = first.records.book.frame
        second_model, _, rules = read_model(model, frame, (), options)
    _require_severity(severity, second_model)
    plain = Records(
        first.records.book.keep(np.ones(len(first.records), bool)), first.records.weights
    )
    try:
        second = bind(second_model, plain, rules, (model, {}), "")
    except GlmpdpError as error:
        raise GlmpdpError(f"The severity model cannot price every policy. {error}") from error
    kept = np.isin(first.records.book.positions, second.records.book.positions)
    records = first.records.keep(kept, "the severity model cannot price them")
    records = _in_totals(records)
    records = replace(records, target=_cost(records, second_model, options, target))
    derived = Derived({**first.derived, **rules})
    joint = _joint(first.model, second_model, None if family is None else read_family(family))
    engine, reason = make_engine(joint, _declared(joint, records), derived)
    unit = "pure premium" + (f" per {records.per}" if records.per else "")
    again = partial(_on_other_data, first, severity)
    options = {"target": target, "family": family, "label": label}
    premium = Explainer(
        joint,
        engine.records,
        engine,
        derived,
        label or joint.kind,
        unit,
        reason,
        None,
        (again, options),
    )
    warn_of_imbalance(
        premium, "Check that the severity is the cost of one claim, and target= a total."
    )
    return premium


def _on_other_data(first: Explainer, severity: Any, data: Any, **options: Any) -> Explainer:
    own = {name: options.pop(name) for name in ("target", "family", "label")}
    return product(explain(first, data, **options), severity, **own)


def _in_totals(records: Records) -> Records:
    """A frequency that was fitted as a rate, weighted by exposure, as claims over that exposure."""
    if records.exposure is not None or records.prior is None:
        return records
    target = None if records.target is None else records.target * records.prior
    per = records.weight_name.split(" x ")[0]
    return replace(records, exposure=records.prior, target=target, prior=None, per=per)


def _declared(model: Model, records: Records) -> Records:
    book = records.book.keep(np.ones(len(records), bool))
    book.declare(n for n, i in model.inputs.items() if i.as_levels or i.levels is not None)
    return replace(records, book=book)


def _require_severity(severity: Any, model: Model) -> None:
    if model.family is not None and model.family.counts:
        raise GlmpdpError(
            f"The second model is a {model.family} model of counts. Pass the frequency model "
            "first and the model of the cost per claim second."
        )
    stored = {} if model.training is None else model.training.vectors
    is_bound = isinstance(severity, Explainer) or "offset" in stored
    if is_bound and as_explainer(severity).records.offset is not None:
        raise GlmpdpError(
            "The severity model has an offset, which is not known for policies without claims. "
            "Model the average cost of a claim, with the claim count as var_weights."
        )


def _cost(records: Records, severity: Model, options: Any, target: Any) -> Array | None:
    if target is not None:
        return floats(records.book.aligned(target, "target"), "target=")
    amounts, is_total = None, False
    if severity.training is not None:
        outcomes = severity.training.response(records.book)
        amounts = None if outcomes is None else outcomes[0]
        is_total = bool({"exposure", "offset"} & severity.training.vectors.keys())
    elif isinstance(options.get("target"), str) and options["target"] in records.book:
        amounts = floats(records.book.series(options["target"]))
        is_total = options.get("exposure") is not None
    if records.target is None:
        return None
    if amounts is None and severity.training is not None:
        amounts = _fitted_amounts(records, severity.training)
    if amounts is None:
        return None
    several, one = (
        np.nan_to_num(amounts[rows]) for rows in (records.target > 1.5, records.target.round() == 1)
    )
    if (
        not is_total
        and min(len(several), len(one)) >= 30
        and np.median(several) > 2 * np.median(one)
    ):
        warn(
            f"{severity.response} doubles with a second claim, so it seems to be a policy's total "
            "cost. Fit the severity on the cost per claim, with the count as var_weights."
        )
    return np.where(records.target == 0, 0.0, amounts if is_total else records.target * amounts)


def _fitted_amounts(records: Records, training: Training) -> Array | None:
    """The severity's own response, where it was fitted on just these records' claims."""
    book, claimed = records.book, np.asarray(records.target) > 0
    labels, theirs = book.index, training.book.index
    if training.endog is None or not (labels.is_unique and labels[claimed].equals(theirs)):
        return None
    amounts = np.zeros(len(records))
    amounts[claimed] = training.endog
    return amounts


def _joint(first: Model, second: Model, family: Family | None) -> Model:
    if family is None:
        is_gamma = second.family == Family("gamma") and second.dispersion
        shape = 1 / second.dispersion if is_gamma and second.dispersion else 1.0
        family = tweedie((shape + 2) / (shape + 1))
    inputs = {name: _stricter(first, second, name) for name in {**first.inputs, **second.inputs}}

    def predict(frame: Any, offset: Array | None) -> Array:
        return first.predict(_for(first, frame), offset) * second.predict(_for(second, frame), None)

    formulas = [model.formula for model in (first, second) if model.formula]
    joint = Model(
        kind="frequency x severity",
        inputs=inputs,
        predict=predict,
        link=LOG,
        family=family,
        formula="; ".join(formulas) or None,
        takes_frame=first.takes_frame or second.takes_frame,
        parts=(first, second),
    )
    both_log = all(model.link is LOG and model.why_batched is None for model in (first, second))
    if first.glm is None or second.glm is None or not both_log:
        return joint
    return replace(joint, glm=_stacked(first.glm, second.glm), why_batched=None)


def _stricter(first: Model, second: Model, name: str) -> Input:
    given = [model.inputs[name] for model in (first, second) if name in model.inputs]
    lists = [one.levels for one in given if one.levels is not None]
    return Input(
        levels=lists[0][lists[0].isin(lists[-1])] if lists else None,
        as_levels=any(one.as_levels for one in given),
        takes_missing=all(one.takes_missing for one in given),
        used=any(one.used is not False for one in given),
    )


def _for(model: Model, frame: Any) -> Any:
    """The frame as one side of the product wants it."""
    typed = {
        n: encode(frame[n]).series(i.dtype) for n, i in model.inputs.items() if i.dtype is not None
    }
    frame = frame.assign(**typed)
    return frame if model.takes_frame else frame[model.columns]


def _stacked(first: Glm, second: Glm) -> Glm:
    """Under log links the two linear predictors add."""
    from scipy.linalg import block_diag

    shift = len(first.params)
    terms = first.terms + tuple(Term(term.parts, term.start + shift) for term in second.terms)
    covariance = None
    if first.covariance is not None and second.covariance is not None:
        covariance = block_diag(first.covariance, second.covariance)
    null = None
    if first.null is not None or second.null is not None:
        # Unequal factors, lest two gaps cancel.
        null = np.concatenate(
            [
                np.zeros(len(g.params)) if g.null is None else k * g.null
                for k, g in ((1, first), (np.pi, second))
            ]
        )
    return Glm(terms, np.append(first.params, second.params), covariance, null=null)
