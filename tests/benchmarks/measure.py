"""Timing a call beside its yardstick, and printing the result as a Markdown row."""

import time
import tracemalloc

import numpy as np

import glmpdp as gp
from tests.helpers import loop


def seconds(work, budget=1.5, runs=7):
    """The best of up to seven runs; of at least two, unless one takes very long."""
    times = []
    while len(times) < runs and (sum(times) < budget or (len(times) < 2 and sum(times) < 12)):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_megabytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def heading(title):
    print(f"\n### {title}\n\n| Work | Seconds | Yardstick | Ratio | Target | Peak MB |")
    print("|---|--:|---|--:|--:|--:|")


def row(name, work, yardstick, unit, target=None, memory=True):
    taken = seconds(work)
    goal = "" if target is None else f"{target:g}" + ("" if taken / unit <= target else " MISSED")
    peak = f"{peak_megabytes(work):.0f}" if memory else ""
    print(
        f"| {name} | {taken:.3f} | {yardstick} | {taken / unit:.3g} | {goal} | {peak} |", flush=True
    )
    return taken


def require_agreement(model, predict, data, feature, weights, tolerance=1e-9):
    """Two points of a default curve against a loop over the model's own predict."""
    curve = gp.partial(model, feature).table.estimate
    curve = curve.iloc[[0, len(curve) // 2]]
    wanted = loop(predict, data, feature, curve.index, weights)
    np.testing.assert_allclose(curve, wanted, rtol=tolerance)
