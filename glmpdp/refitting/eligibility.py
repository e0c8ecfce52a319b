"""Columns that must never be offered as rating factors."""

import numpy as np

from glmpdp.data.bins import record_bins
from glmpdp.data.records import Records
from glmpdp.data.rows import Array
from glmpdp.statistics.scores import Ranking


def objection(records: Records, name: str, response_columns: tuple[str, ...]) -> str | None:
    """Why a column cannot join the formula; None if it can."""
    distribution = records.distribution(name)
    if name in response_columns:
        return "it is part of the response"
    if distribution.is_identifier:
        return "it is an identifier"
    if records.target is not None and _reveals(records, name, np.nan_to_num(records.target)):
        return "it is derived from the response"
    if distribution.column.missing.any():
        return "it has missing values, whose rows a refit would drop"
    if not distribution.column.categorical and distribution.column.values.dtype.kind not in "if":
        return "it is a date, which a formula cannot take"
    return None


def _reveals(records: Records, name: str, target: Array) -> bool:
    distribution = records.distribution(name)
    codes = distribution.column.codes
    # Known only once there is a claim, as a cost or a flag is: one value wherever there is none.
    none = target == target.min()
    if 0.2 < none.mean() < 1 and codes[none].min() == codes[none].max():
        varies = (codes != codes[none][0]).sum()
        if varies * np.log1p(-none.mean()) < np.log(1e-6):
            return True
    if np.ptp(target) == 0:
        return False
    # Or it is all but determined by the outcome, or determines it.
    bins = record_bins(distribution, 64).astype(np.intp)
    for outcome in (target, records.per_exposure(target)):
        ranking = Ranking(outcome, np.ones(len(target)))
        rank = ranking.running_weight[ranking.group] + ranking.running_weight[ranking.group + 1]
        bands = (ranking.running_weight[ranking.group] * 200 // len(target)).astype(np.intp)
        if max(_explained(rank, bins), _explained(bins.astype(float), bands)) > 0.95:
            return True
    return False


def _explained(values: Array, groups: Array) -> float:
    """The share of variance between groups, less what so many groups would get by chance."""
    values, counts = values - values.mean(), np.bincount(groups)
    used, total = counts > 0, values @ values
    if not total or len(values) <= 2 * used.sum():
        return 0.0
    within = total - np.sum(np.bincount(groups, values)[used] ** 2 / counts[used])
    return 1 - within / total * (len(values) - 1) / (len(values) - used.sum())
