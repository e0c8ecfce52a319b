"""How many records' worth of experience each row holds.

A policy's twelve monthly rows hold what its one yearly row does, and a rating cell holds what its
policies do. So where exposure is in years, experience is counted in years.
"""

from dataclasses import replace

import numpy as np

from glmpdp.data.agreement import is_whole
from glmpdp.data.records import Records
from glmpdp.data.rows import Array

YEAR = 1.1  # an exposure whose mean is at most this is taken to be in years
# Events per unit of volume. Policy-years and claims have more; days and sums insured have fewer.
RARE = 0.02
TINY = 0.02  # a mean exposure under this is in some larger unit than years


def sized(records: Records, counts_events: bool) -> Records:
    """`counts_events`: whether the target is a number of events, and not an amount."""
    volume, sizes, are_cells = _volume(records), None, False
    if volume is not None:
        mean = volume.mean()
        are_cells = bool(mean > YEAR) and _is_eventful(records, volume, counts_events)
        sizes = volume if are_cells or TINY < mean <= YEAR else None
    if sizes is None and records.clusters is not None:
        sizes = 1 / np.bincount(records.clusters)[records.clusters]
    if records.frequency is not None:
        sizes = records.frequency if sizes is None else sizes * records.frequency
    return replace(records, sizes=sizes, are_cells=are_cells)


def _volume(records: Records) -> Array | None:
    """Exposure, trials or the number of claims behind an average."""
    if records.exposure is None or records.prior is None:
        return records.prior if records.exposure is None else records.exposure
    return records.exposure * records.prior


def _is_eventful(records: Records, volume: Array, counts_events: bool) -> bool:
    if records.target is None:
        return False
    totals = np.nan_to_num(records.target) * (1 if records.prior is None else records.prior)
    if counts_events and is_whole(totals):
        return bool(totals.sum() >= RARE * volume.sum())
    quiet = np.mean(totals == 0)
    if not quiet:
        return records.exposure is not None or is_whole(volume)
    return bool(-np.log(quiet) >= RARE * volume.mean())
