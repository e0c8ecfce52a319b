"""Preparing the two sides of a product, and multiplying them."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from glmpdp.binding.preparation import Prepared, by_name, prepare, read
from glmpdp.data.book import Book, floats
from glmpdp.data.records import Records
from glmpdp.data.rows import Array
from glmpdp.data.unit import Unit
from glmpdp.derivation.derived import Derived
from glmpdp.errors import GlmpdpError, unwarned, warn
from glmpdp.models.admission import admitted
from glmpdp.models.composite import in_money, multiplied
from glmpdp.models.model import Model
from glmpdp.models.training import Training
from glmpdp.specification import Sides, Specification
from glmpdp.structure.families import Family, read_family, tweedie
from glmpdp.structure.links import LOG

ENOUGH = 30  # policies with one claim, and with several, to tell a total cost from an average
LOGGED = re.compile(r"(?i)^(log|ln)(?![a-z])|_(log|ln)$")


def multiplied_sides(given: Specification) -> Prepared:
    sides: Sides = given.source
    own = {"target": sides.count, "family": sides.family, "features": sides.features}
    first = prepare(replace(given, source=sides.frequency, **own))
    second, book, derived = _severity(sides.severity, first, given)
    if not {*second.read_columns} <= {*first.model.read_columns}:  # one may be made from the other
        companions = (*given.companions, *derived.raw(second.read_columns))
        with unwarned():  # of what it has just said
            first = prepare(replace(first.specification, companions=companions))
    frame = first.records.book.frame
    frame = _joined(frame, book)
    records = replace(first.records, book=first.records.book.widened(frame, first.model.inputs))
    records = _in_totals(records)
    records = replace(records, target=_cost(records, second, sides.severity, given.target))
    roles = {*sides.severity.role_columns, *given.role_columns}
    roles |= set() if second.training is None else {*second.training.response.columns}
    records = replace(records, roles=records.roles | roles)
    family = _compound(second) if given.family is None else read_family(given.family)
    if second.training is not None and second.training.response.undo_log is not None:
        second = in_money(second)
    try:
        records = admitted(second.inputs, records)
    except GlmpdpError as error:
        raise GlmpdpError(f"The severity model cannot price every policy. {error}") from error
    return Prepared(
        by_name(given, records.book),
        multiplied(first.model, second, family),
        records,
        Derived({**first.derived, **derived}),
        Unit("pure premium", per=records.per),
    )


def _severity(
    given: Specification, first: Prepared, whole: Specification
) -> tuple[Model, Book, Derived]:
    companions = (*whole.companions, *first.derived.raw(first.model.read_columns))
    derived = whole.derived if whole.derived == {} else given.derived
    controls = {**(given.controls or {}), **(whole.controls or {})}
    frame = first.records.book.frame
    given = replace(given, frame=frame, companions=companions, derived=derived, controls=controls)
    try:
        _, model, book, found = read(
            replace(given, cluster=_named(given.cluster)), first.records.roles
        )
    except GlmpdpError as error:
        raise GlmpdpError(f"The severity model cannot price every policy. {error}") from error
    _require_severity(model, given)
    return model, book, found


def _named(given: Any) -> str | None:
    return given if isinstance(given, str) else None


def _joined(frame: Any, book: Book) -> Any:
    """With the columns that the severity model derived."""
    frame = frame.copy(deep=False)
    for name in book.frame.columns.difference(frame.columns, sort=False):
        frame[name] = book.frame[name].array
    return frame


def _compound(severity: Model) -> Family:
    """The Tweedie that Poisson counts of the severity model's gamma amounts make."""
    is_gamma = severity.family == Family("gamma") and severity.training is not None
    dispersion = severity.training.dispersion if is_gamma and severity.training else 1.0
    shape = 1 / dispersion if dispersion > 0 else 1.0
    return tweedie((shape + 2) / (shape + 1))


def _in_totals(records: Records) -> Records:
    """A frequency that was fitted as a rate, weighted by exposure, as claims over that exposure."""
    if records.exposure is not None or records.prior is None:
        return records
    target = None if records.target is None else records.target * records.prior
    per = next(iter(records.weight_names), "exposure")
    return replace(records, exposure=records.prior, target=target, prior=None, per=per)


def _require_severity(model: Model, given: Specification) -> None:
    training = model.training
    if model.family is not None and model.family.counts:
        raise GlmpdpError(
            f"The second model is a {model.family} model of counts. Pass the frequency model "
            "first and the model of the cost per claim second."
        )
    stored = {} if training is None else training.vectors
    has_offset = given.offset is not None or "offset" in stored
    if has_offset and (model.link != LOG or given.exposure is not None or "exposure" in stored):
        raise GlmpdpError(
            "The severity model has an offset, which is not known for policies without claims. "
            "Model the average cost of a claim, with the claim count as var_weights."
        )
    name = model.response or _named(given.target)
    if name and LOGGED.search(name) and (training is None or training.response.undo_log is None):
        raise GlmpdpError(
            f"The severity model predicts {name}, which seems to be a logarithm, not money. Fit it "
            "as np.log(cost) ~ ..., or pass a function that returns the cost of a claim."
        )


def _cost(records: Records, severity: Model, given: Specification, target: Any) -> Array | None:
    if target is not None:
        return floats(records.book.aligned(target, "target"), "target=")
    amounts, is_total = None, False
    if severity.training is not None:
        outcomes = severity.training.response.read(records.book)
        amounts = None if outcomes is None else outcomes[0]
        is_total = bool({"exposure", "offset"} & severity.training.vectors.keys())
    elif isinstance(given.target, str) and given.target in records.book:
        amounts = floats(records.book.series(given.target))
        is_total = given.exposure is not None or given.offset is not None
    if records.target is None:
        return None
    if amounts is None and severity.training is not None:
        amounts = _fitted_amounts(records, severity.training)
    if amounts is None:
        return None
    if severity.training is not None and severity.training.response.undo_log is not None:
        amounts = severity.training.response.undo_log(amounts)
    several, one = (
        np.nan_to_num(amounts[rows]) for rows in (records.target > 1.5, records.target.round() == 1)
    )
    if (
        not is_total
        and min(len(several), len(one)) >= ENOUGH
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
