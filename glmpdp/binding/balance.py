"""Catching predictions that are in another unit than the target."""

import numpy as np

from glmpdp.data.rows import Array
from glmpdp.errors import warn
from glmpdp.explainer import Explainer
from glmpdp.structure.links import LOG
from glmpdp.text import show

FAR = 1.25  # a ratio of totals that pricing error and drift do not explain
LOG_GAP = 0.05  # the gap from the mean logarithm of the target that marks a model of logs
NEAR = 0.04  # a gap in the totals under which a count cannot be told from a rate
CLEAR = 4.0  # standard errors by which the totals must differ
FEWEST = 8  # records, from which their noise can be told


def warn_of_imbalance(explainer: Explainer) -> None:
    records = explainer.records
    actual = None if records.target is None else records.per_exposure(records.target)
    if actual is not None and (fault := imbalance(explainer, actual, "actual")):
        warn(fault)


def imbalance(explainer: Explainer, actual: Array, against: str) -> str | None:
    """Why the totals of the predictions and of `actual`, both in the unit, are far apart."""
    records, predictions = explainer.records, explainer.fitted
    weights = records.weights * np.isfinite(actual)
    actual = np.nan_to_num(actual)
    expected, total = weights @ predictions, weights @ actual
    if not total or not expected or len(records) < FEWEST:
        return None
    noise = np.sqrt(np.sum((weights * (actual - predictions * total / expected)) ** 2))
    ratio, is_count = expected / total, False
    if records.exposure is not None and ratio > 0:
        # A model of counts adds up to the total without being multiplied by exposure.
        as_counts = records.per_exposure(predictions) @ weights / total
        is_count = abs(np.log(ratio)) > NEAR and abs(as_counts - 1) < min(0.05, abs(ratio - 1) / 2)
    if abs(expected - total) <= CLEAR * noise or (not is_count and 1 / FAR <= ratio <= FAR):
        return None
    cause = _cause(explainer, actual, weights, is_count)
    return f"Total expected is {show(expected)} against {show(total)} {against}. {cause}"


def _cause(explainer: Explainer, actual: Array, weights: Array, is_count: bool) -> str:
    """The likeliest, from what kind of model it is."""
    model, records = explainer.model, explainer.records
    if model.parts:
        return "Check that the severity is the cost of one claim, and target= a total."
    if not model.has_curves:
        if is_count:
            return (
                f"The column seems to hold an amount for each record, not a rate per {records.per}."
            )
        return (
            "A premium with loadings is at another level than the losses, which spoils its "
            "deviance but not its ranking."
        )
    if is_count:
        return (
            f"It seems to predict a count for each record, not a rate per {records.per}. Train "
            "it on the rate, or with the log of exposure as an offset."
        )
    if model.event is not None:
        return (
            "If it was trained with class weights or on resampled data, its scores are not "
            "probabilities: calibrate it, or train it without them."
        )
    if actual.min() >= 0:
        mean = weights @ explainer.fitted
        logs = [weights @ np.log1p(actual), weights @ np.log(np.where(actual > 0, actual, 1))]
        if model.link != LOG and any(abs(mean - log) < LOG_GAP * abs(log) for log in logs):
            return "It seems to predict the logarithm of the target. Pass that as target=."
    if records.offset is not None:
        return "Check that offset= holds the very values that the model was trained with."
    if model.training is not None:
        return "Check exposure= and target=. Otherwise these records differ from the fit's own."
    return (
        "If it was trained with an offset (init_score, base_margin or baseline), pass the same "
        "values as offset=. If it is a rate and the target a count, pass exposure=. Otherwise "
        "these records differ from those that it was trained on."
    )
