"""Edges of bands: where a step function jumps, and round numbers to cut at."""

import math
from collections.abc import Callable

import numpy as np

from glmpdp.data.rows import Array

HALVINGS = 1100  # enough to close any gap to two neighbouring floats


def jumps(
    function: Callable[[Array], Array], probes: Array, most: int, exact: bool = False
) -> Array | None:
    """The first float of each new step of a function that gives a row for each number.

    None with more than `most` changes between the probes, or, if `exact`, where one is a slope.
    """
    values = function(probes)
    changes = np.flatnonzero((values[1:] != values[:-1]).any(axis=1))
    if len(changes) > most:
        return None
    low, high, before = probes[changes], probes[changes + 1], values[changes]
    if not len(changes):
        return low
    # Edges are nearly always round, so try those before halving.
    guess = np.array([roundest(a, b, inclusive=True) for a, b in zip(low, high)])
    trials = [np.nextafter(guess, -np.inf), guess, np.nextafter(guess, np.inf)]
    for k in range(HALVINGS):
        if (np.nextafter(low, np.inf) >= high).all():
            break
        middle = trials[k].clip(low, high) if k < len(trials) else low + (high - low) / 2
        same = (function(middle) == before).all(axis=1)
        low, high = np.where(same, middle, low), np.where(same, high, middle)
    if exact and (function(high) != values[changes + 1]).any():
        return None
    return high


def roundest(low: float, high: float, inclusive: bool = False) -> float:
    """The roundest number over `low` and up to `high`; of equals, the nearest to the middle."""
    if (low < 0 or (inclusive and low == 0)) and high >= 0:
        return 0.0
    start = math.floor(math.log10(max(abs(low), abs(high)) or 1)) + 1
    for power in range(start, start - 16, -1):
        for step in (10.0**power, 10.0**power / 2):
            found = round(round((low + high) / 2 / step) * step, 1 - power)
            if (low <= found if inclusive else low < found) and found <= high:
                return float(found)
    return float(high)


def written(cut: float) -> tuple[float, bool]:
    """The edge as it was typed, and whether it belongs to the band below it."""
    below = float(np.nextafter(cut, -np.inf))
    is_below = len(repr(below)) < len(repr(float(cut))) or below == 0
    return (below, True) if is_below else (float(cut), False)
