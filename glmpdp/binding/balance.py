"""Catching predictions that are in another unit than the target."""

import numpy as np

from glmpdp.data.records import Records
from glmpdp.data.rows import Array
from glmpdp.text import show

FAR = 1.25  # a ratio of totals that pricing error and drift do not explain


def imbalance(
    records: Records, predictions: Array, actual: Array, against: str, likely: str | None = None
) -> str | None:
    """Why the totals of the predictions and of `actual`, both in the unit, are far apart."""
    weights = records.weights * np.isfinite(actual)
    actual = np.nan_to_num(actual)
    expected, total = weights @ predictions, weights @ actual
    if not total or not expected or len(records) < 8:  # too few to tell their noise
        return None
    noise = np.sqrt(np.sum((weights * (actual - predictions * total / expected)) ** 2))
    ratio, cause = expected / total, None
    if records.exposure is not None and ratio > 0:
        # A model of counts adds up to the total without being multiplied by exposure.
        as_counts = records.per_exposure(predictions) @ weights / total
        if abs(np.log(ratio)) > 0.04 and abs(as_counts - 1) < min(0.05, abs(ratio - 1) / 2):
            cause = (
                f"It seems to predict a count for each record, not a rate per {records.per}. Train "
                "it on the rate, or with the log of exposure as an offset."
            )
    if abs(expected - total) <= 4 * noise or (cause is None and 1 / FAR <= ratio <= FAR):
        return None
    cause = likely or cause
    if cause is None and records.offset is not None:
        cause = "Check that offset= holds the very values that the model was trained with."
    cause = cause or (
        "If it was trained with an offset (init_score, base_margin or baseline), pass the same "
        "values as offset=. If it is a rate and the target a count, pass exposure=. Otherwise "
        "these records differ from those that it was trained on."
    )
    return f"Total expected is {show(expected)} against {show(total)} {against}. {cause}"
