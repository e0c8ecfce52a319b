"""Refits on each period and without each fold, and the test that periods share one effect."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmpdp.data.bins import grouped
from glmpdp.data.column import Column, encode
from glmpdp.data.rows import ALL, Array, Rows
from glmpdp.errors import GlmpdpError
from glmpdp.evidence import Evidence
from glmpdp.explainer import Explainer
from glmpdp.refitting.refit import TIGHT, Fit, refit_together
from glmpdp.refitting.score_test import Noise
from glmpdp.refitting.terms import columns_of, written_terms
from glmpdp.structure.estimability import left_free, whitener
from glmpdp.structure.likelihood import gram

MAX_PERIODS = 60
DISTINCT = 20  # numbers, beyond which they are cut into bands
BANDS = 5
LEAST_CLAIMS = 5  # behind a coefficient in one period, for it to take part in the test


@dataclass(frozen=True, eq=False)
class Refit:
    params: Array
    rows: Rows  # that it was fitted on
    free: Array  # the directions that those rows do not determine, as columns


def _refit(params: Array, rows: Rows, information: Array) -> Refit:
    """What the rows do not determine is set to zero, as statsmodels does."""
    free = left_free(information)
    basis = np.linalg.qr(free)[0] if free.size else free
    return Refit(params - basis @ (basis.T @ params), rows, free)


def periods(explainer: Explainer, name: str) -> Column:
    records = explainer.records
    if not isinstance(name, str | int):
        raise GlmpdpError(f"The period must be the name of a column, not {type(name).__name__}.")
    column = records.column(name)
    if isinstance(column.values, pd.DatetimeIndex) and column.values.year.nunique() > 1:
        years = encode(pd.Series(column.values.year))
        column = years.take(column.codes)
    elif not column.categorical and len(column.values) > DISTINCT:
        column = grouped(records.distribution(name), BANDS)
    used = np.bincount(column.codes, records.weights, len(column.values)) > 0
    if not 2 <= used.sum() <= MAX_PERIODS:
        raise GlmpdpError(
            f"{name!r} has {used.sum():,} distinct values in the fit's own records, and it takes 2 "
            f"to {MAX_PERIODS} to compare refits. Name another column."
        )
    return Column(column.values[used], (np.cumsum(used) - 1).clip(0)[column.codes], True)


def _members(column: Column) -> list[Array]:
    return [np.flatnonzero(column.codes == code) for code in range(len(column.values))]


def by_period(fit: Fit, column: Column) -> list[Refit]:
    parts = [(fit.on(rows), rows) for rows in _members(column)]
    return [_refit(part.maximised(TIGHT).params, rows, part.information) for part, rows in parts]


def by_fold(
    evidence: Evidence, fit: Fit, count: int, seed: int, tolerance: float
) -> tuple[list[Refit], Array, Array]:
    """The refits; each row's fold; and its linear predictor from the refit without that fold."""
    random, own = np.random.default_rng(seed), fit.likelihood
    units = np.arange(len(own.eta)) if evidence.clusters is None else evidence.clusters
    if units.max() + 1 < count:
        raise GlmpdpError(f"There are too few rows or clusters for {count} folds. Lower folds=.")
    members = (random.permutation(units.max() + 1) % count)[units]
    shares = None
    if evidence.records.frequency is not None and evidence.clusters is None:
        # The records that a row stands for are dealt to the folds one by one.
        dealt = random.multinomial(own.frequency.round().astype(int), np.full(count, 1 / count)).T
        shares = 1 - dealt / np.maximum(own.frequency, 1)

    def kept(rows: slice) -> Array:
        return members[rows] != np.arange(count)[:, None] if shares is None else shares[:, rows]

    if shares is None:
        held = [
            gram(fit.exog[rows], own.information[rows]) for rows in map(np.flatnonzero, ~kept(ALL))
        ]
        informations = [np.sum(held[:k] + held[k + 1 :], axis=0) for k in range(count)]
    else:
        informations = [gram(fit.exog, own.information * share) for share in shares]
    starts, everything = np.tile(fit.params, (count, 1)), np.arange(len(fit.params))
    found = refit_together(fit, starts, informations, [everything] * count, kept, tolerance)
    refits = [
        _refit(params, np.flatnonzero(share), information)
        for params, share, information in zip(found, kept(ALL), informations)
    ]
    held_out = own.eta.copy()
    for k, refit in enumerate(refits):
        held_out[members == k] += fit.exog[members == k] @ (refit.params - fit.params)
    return refits, members, held_out


def period_tests(
    evidence: Evidence, fit: Fit, column: Column, names: list[str]
) -> dict[str, float]:
    """Score tests of feature x period, given a level for each period."""
    count = len(column.values)
    fit = fit.widened((column.codes[:, None] == np.arange(count)).astype(float)).maximised()
    parts = [fit.on(rows) for rows in _members(column)]
    scores = [part.likelihood.scores @ part.exog for part in parts]
    noise, terms = Noise(evidence, fit, column.codes), written_terms(evidence.explainer)
    found = {}
    for name in names:
        mains = [term for term in terms if term.features == (name,)]
        own = columns_of(mains or [term for term in terms if name in term.features])
        # Eliminate each period's own coefficients, and see what is left for the shared ones.
        gain, rank = 0.0, 0
        left, pull = fit.information.copy(), np.sum(scores, axis=0)
        for part, score in zip(parts, scores):
            reached = (part.exog[:, own] != 0).T @ part.likelihood.information
            kept = own[reached >= LEAST_CLAIMS * noise.least_information]
            root = whitener(part.information[np.ix_(kept, kept)], 1e-10)
            along, crossed = score[kept] @ root, part.information[:, kept] @ root
            gain, rank = gain + along @ along, rank + root.shape[1]
            left -= crossed @ crossed.T
            pull -= crossed @ along
        size = np.sqrt(np.diag(fit.information).clip(1e-300))
        values, vectors = np.linalg.eigh(left / np.outer(size, size))
        shared = values > 1e-9
        gain += ((pull / size) @ vectors[:, shared]) ** 2 @ (1 / values[shared])
        found[name] = noise.test(gain, rank + int(shared.sum()) - fit.rank).p_value
    return found
