"""Which columns that a model does not use may be looked at, and which may join its formula."""

import re
from collections.abc import Collection
from functools import cached_property

import numpy as np

from glmpdp.data.bins import record_bins
from glmpdp.data.column import determines, is_number
from glmpdp.data.identifiers import is_identifier, words_of
from glmpdp.data.rows import Array, spaced
from glmpdp.errors import GlmpdpError, did_you_mean
from glmpdp.explainer import Explainer
from glmpdp.statistics.scores import Ranking

REVEALING = 0.95  # the share of variance in ranks by which a column gives the outcome away
QUIET = 0.2  # the share of records with no claim, from which a claim's own details stand out
SCREEN = 2000  # records on which a pattern is tried first
OUTCOME = re.compile(
    r"(n|nb|num|no|total)?(claims?|clms?|loss(es)?|amount|cost|paid|incurred)(nb|count|amount|cst\d?|cost)?"
)
PRICES = {
    "prem",
    "premium",
    "rate",
    "tariff",
    "price",
    "pred",
    "prediction",
    "fitted",
    "expected",
    "true",
}
CODES = {"code", "postcode", "postal", "zip", "zipcode", "plz"}
FEW_CODES = 2
EXPOSURES = {"expo", "exposure", "exposures"}


class Unused:
    """The columns of the data that a model does not read."""

    def __init__(self, explainer: Explainer, exclude: Collection[str] = ()) -> None:
        self.explainer, self.records = explainer, explainer.records
        frame = self.records.book.frame
        self.excluded = set(exclude)
        self.used = [n for n in explainer.used_columns if n in frame]
        taken = {
            *self.used,
            *explainer.model.read_columns,
            *self.records.roles,
            *explainer.derived,
            *explainer.controls,
        }
        self.reasons: dict[str, str] = {}  # why a column is never offered
        self.exposures: list[str] = []
        self.open: list[str] = []
        for name in frame.columns.drop_duplicates(keep=False):
            if name in taken or name in self.excluded or not self._varies(name):
                continue
            if self._is_exposure(name):
                self.exposures.append(name)
            elif why := self._objection(name):
                self.reasons[name] = why
            else:
                self.open.append(name)

    def _varies(self, name: str) -> bool:
        try:
            return not self.records.distribution(name).is_constant
        except GlmpdpError:  # a column of lists
            return False

    def _is_exposure(self, name: str) -> bool:
        """By its name; or as a part of a year, of which many records have the whole."""
        distribution = self.records.distribution(name)
        if (
            not is_number(distribution.column)
            or distribution.column.missing.any()
            or distribution.numbers[0] <= 0
        ):
            return False
        numbers = distribution.numbers
        whole = distribution.weight[distribution.present][-1] / distribution.total
        is_part = numbers[-1] in (1, 12, 365, 366) and len(numbers) > 11 and whole > QUIET
        return is_part or bool(EXPOSURES & {*words_of(name)})

    def _objection(self, name: str) -> str | None:
        words, family = words_of(name), self.explainer.model.family
        if is_identifier(self.records, name, self.used):
            return "it is an identifier"
        if OUTCOME.fullmatch("".join(words)) or self._reveals(name):
            return "it is an outcome, or is derived from one"
        # A price can drive a lapse, but a claim's cost must not be rated on its own premium.
        is_binary = family is not None and family.name == "binomial"
        if PRICES & {*words} and not is_binary and is_number(self.records.column(name)):
            return "it seems to be a price or a prediction"
        return None

    def obstacle(self, name: str) -> str | None:
        """Why a column that may be looked at cannot join the formula; None if it can."""
        column = self.records.column(name)
        if column.missing.any():
            return "it has missing values, whose rows a refit would drop"
        if not column.categorical and not is_number(column):
            return "it is a date, which a formula cannot take"
        if is_number(column) and not np.isfinite(column.numbers).all():
            return "it has infinite values"
        if is_number(column) and len(column.values) > FEW_CODES and CODES & {*words_of(name)}:
            return "it is a code, whose numbers are no scale to draw a line along"
        order = self._some[np.argsort(column.codes[self._some], kind="stable")]
        ties = np.diff(column.codes[order]) == 0
        for other, changes in zip(
            self.used, np.diff(self._used_codes[:, np.searchsorted(self._some, order)]) != 0
        ):
            own = self.records.column(other)
            is_simple = changes.sum() <= 2 * len(own.values) < len(order) / 5 or ties.mean() > 0.5
            if (
                is_number(column)
                and is_simple
                and changes.any()
                and not changes[ties].any()
                and determines(column, own)
            ):
                return f"the formula has {other}, which follows from it"
        return None

    @cached_property
    def _some(self) -> Array:
        return spaced(len(self.records), SCREEN)

    @cached_property
    def _used_codes(self) -> Array:
        codes = [self.records.column(name).codes[self._some] for name in self.used]
        return np.array(codes, dtype=np.int64).reshape(len(codes), len(self._some))

    @cached_property
    def _outcomes(self) -> list[tuple[Array, Array]]:
        """The ranks and bands of the target, as a total and as a rate."""
        target, found = np.nan_to_num(np.asarray(self.records.target)), []
        for outcome in (target, self.records.per_exposure(target)):
            ranking = Ranking(outcome, np.ones(len(target)))
            before, after = (ranking.running_weight[ranking.group + k] for k in (0, 1))
            found.append((before + after, (before * 200 // len(target)).astype(np.intp)))
        return found

    def _reveals(self, name: str) -> bool:
        if self.records.target is None:
            return False
        distribution, target = self.records.distribution(name), np.nan_to_num(self.records.target)
        # Known only once there is a claim, as its cost is: one value wherever there is none.
        codes, none = distribution.column.codes, target == target.min()
        if QUIET < none.mean() < 1 and codes[none].min() == codes[none].max():
            varies = (codes != codes[none][0]).sum()
            if varies * np.log1p(-none.mean()) < np.log(1e-6):
                return True
        # Or it is all but determined by the outcome, or determines it.
        bins = record_bins(distribution, 64).astype(np.intp)
        return not self.records.are_cells and any(
            max(_explained(rank, bins), _explained(bins.astype(float), bands)) > REVEALING
            for rank, bands in self._outcomes
        )


def read_exclusions(given: object, columns: Collection[str]) -> list[str]:
    names = [] if given is None else [given] if isinstance(given, str) else given
    if not isinstance(names, Collection):
        raise GlmpdpError('exclude must be a list of column names, as in exclude=["sex"].')
    for name in names:
        if not isinstance(name, str | int) or name not in columns:
            raise GlmpdpError(
                f"The data has no column {name!r} to exclude. {did_you_mean(name, columns)}"
            )
    return list(names)


def _explained(values: Array, groups: Array) -> float:
    """The share of variance between groups, less what so many groups would get by chance."""
    values, counts = values - values.mean(), np.bincount(groups)
    used, total = counts > 0, values @ values
    if not total or len(values) <= 2 * used.sum():
        return 0.0
    within = total - np.sum(np.bincount(groups, values)[used] ** 2 / counts[used])
    return 1 - within / total * (len(values) - 1) / (len(values) - used.sum())
