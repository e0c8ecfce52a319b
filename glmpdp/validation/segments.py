"""The segments, and the total, whose outcomes are furthest from what the model expects."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmpdp.data.bins import grouped
from glmpdp.data.column import Column
from glmpdp.data.identifiers import is_identifier
from glmpdp.data.rows import Array
from glmpdp.evidence import Evidence, Totals
from glmpdp.statistics.scales import critical
from glmpdp.structure.links import REAL
from glmpdp.validation.finding import Case, Finding, found
from glmpdp.wording import findings as words
from glmpdp.wording.sentence import Sentence, say

BINS = 20  # of a number; every run of them is a segment
WINDOWS_EACH = 3  # overlapping runs for each bin, that count as separate tests
LEAST_CLAIMS = 5  # expected in a segment, for it to be judged
LEAST_RECORDS = 30  # where outcomes are not claims
MOST = 5  # segments in one scan
MAX_LEVELS = 5000
LEVEL_GAP = 0.01  # of the total, from which a segment is set against the level of actual


@dataclass(frozen=True, eq=False)
class Segment:
    name: str
    where: Sentence
    members: Array
    actual: float
    expected: float
    is_levelled: bool  # whether expected was scaled to the total of actual


class Scan:
    """Searches every level, and every run of bins, of the model's columns and the unused ones."""

    def __init__(self, case: Case, evidence: Evidence) -> None:
        self.case, self.evidence, records = case, evidence, evidence.records
        self.is_new = evidence.explainer is case.holdout
        own = [
            n
            for n in case.unused.used
            if not is_identifier(case.model.records, n, case.unused.used[:20])
        ]
        names = [*own, *case.unused.open, *filter(None, [case.period])]
        self.groups: dict[str, Column] = {}
        for name in dict.fromkeys(names):
            if (
                name in records.book
                and name not in case.model.controls
                and name not in case.excluded
            ):
                distribution = records.distribution(name)
                if not distribution.column.categorical or len(distribution.weight) <= MAX_LEVELS:
                    self.groups[name] = grouped(distribution, BINS)
        sizes = [
            len(group.values) * (1 if records.column(name).categorical else WINDOWS_EACH)
            for name, group in self.groups.items()
        ]
        self.critical = critical(1 - case.limits.significance / max(sum(sizes), 1))
        # On a holdout, expected carries the noise of the records that the model learnt from.
        self.learnt = self.is_new * records.weights.sum() / case.model.records.weights.sum()

    def deviations(self, actual: Array, expected: Array, variance: Array) -> Array:
        """Normal scores that allow for the skew of a total of claims, whichever kind they are."""
        family = self.evidence.explainer.model.family
        with np.errstate(all="ignore"):
            plain = np.abs(actual - expected) / np.sqrt(variance)
            if (family is not None and family.means == REAL) or self.evidence.actual.min() < 0:
                return np.nan_to_num(plain, posinf=0)
            count, ratio = expected**2 / variance, (actual / expected).clip(1e-300)
            counts, amounts = ratio * np.log(ratio) - ratio + 1, ratio - 1 - np.log(ratio)
            scores = np.sqrt(2 * count * np.minimum(counts, amounts))
        return np.nan_to_num(np.where(count >= LEAST_CLAIMS, scores, 0), posinf=0)

    def _is_material(self, actual: Array, expected: Array, whole: float) -> Array:
        limits, gap = self.case.limits, np.abs(actual - expected)
        return (gap >= limits.material * whole) & (gap >= limits.price_change * np.abs(expected))

    def _whole(self, predictions: Array) -> float:
        return float(self.evidence.weights @ np.abs(predictions))

    def segments(self, predictions: Array) -> list[Segment]:
        """The worst first. Each is put right before the next is sought, so none comes twice."""
        evidence, found_so_far = self.evidence, list[Segment]()
        names, first = list(self.groups), predictions
        while names and len(found_so_far) < MOST:
            predictions = self._levelled(predictions, np.ones(len(predictions), bool))
            best = {name: self._best(name, predictions) for name in names}
            names = [name for name in names if best[name][0] > self.critical]
            ranked = sorted(names, key=lambda name: -best[name][0])
            for name in ranked:
                names.remove(name)
                members = np.isin(self.groups[name].codes, best[name][1])
                if self._holds(members, predictions):
                    plain, level = (
                        float(evidence.weights[members] @ p[members]) for p in (first, predictions)
                    )
                    is_levelled = abs(level - plain) > LEVEL_GAP * abs(plain) and self._is_off(
                        first, members
                    )
                    actual = float(evidence.weights[members] @ evidence.actual[members])
                    where = self._where(name, best[name][1], members)
                    found_so_far.append(
                        Segment(
                            name,
                            where,
                            members,
                            actual,
                            level if is_levelled else plain,
                            is_levelled,
                        )
                    )
                    predictions = self._levelled(predictions, members)
                    break
        return found_so_far

    def _is_off(self, predictions: Array, members: Array) -> bool:
        """Whether the other records are off too."""
        return self.total(predictions, ~members) is not None

    def _levelled(self, predictions: Array, members: Array) -> Array:
        weights = self.evidence.weights * members
        actual, expected = weights @ self.evidence.actual, weights @ predictions
        if predictions.min() > 0 and actual > 0:
            return np.where(members, predictions * actual / expected, predictions)
        return predictions + members * (actual - expected) / weights.sum()

    def _best(self, name: str, predictions: Array) -> tuple[float, Array]:
        """A column's highest score, and the bins of that segment."""
        group, records = self.groups[name], self.evidence.records
        count = len(group.values)
        totals = self.evidence.totals(group.codes, count, predictions)
        starts = stops = np.arange(count)
        if not records.column(name).categorical:
            starts, stops = np.triu_indices(count)
            is_run = (starts == stops) | ~group.missing[stops]
            starts, stops = starts[is_run], stops[is_run]

        def summed(values: Array) -> Array:
            running = np.append(0, np.cumsum(np.nan_to_num(values)))
            return running[stops + 1] - running[starts]

        actual, expected, variance = map(summed, (totals.actual, totals.expected, totals.cautious))
        share = summed(totals.variance) / (np.nansum(totals.variance) or 1)
        scores = self.deviations(actual, expected, variance * (1 - share) * (1 + self.learnt))
        is_fair = summed(records.spread(group).count) >= LEAST_RECORDS
        # Of a segment and its complement, name the smaller.
        is_fair &= summed(totals.weight) <= 0.6 * totals.weight.sum()
        scores *= is_fair & self._is_material(actual, expected, self._whole(predictions))
        k = int(scores.argmax())
        return float(scores[k]), np.arange(starts[k], stops[k] + 1)

    def _variance(self, totals: Totals, codes: Array) -> Array:
        known = self.evidence.estimation_variance(codes, 2)
        return totals.cautious + np.maximum(known, self.learnt * totals.variance)

    def _holds(self, members: Array, predictions: Array) -> bool:
        """Tested again as one group, since a cluster can lie across its bins."""
        codes = members.astype(np.intp)
        totals = self.evidence.totals(codes, 2, predictions)
        variance = self._variance(totals, codes) * totals.variance[::-1] / totals.variance.sum()
        return bool(self.deviations(totals.actual, totals.expected, variance)[1] > self.critical)

    def total(self, predictions: Array, members: Array) -> tuple[float, float] | None:
        """The actual and expected of some records, where they are clearly and materially apart."""
        codes = members.astype(np.intp)
        totals = self.evidence.totals(codes, 2, predictions)
        score = self.deviations(totals.actual, totals.expected, self._variance(totals, codes))[1]
        actual, expected = totals.actual[1], totals.expected[1]
        is_material = abs(actual - expected) >= 2 * self.case.limits.material * self._whole(
            predictions * members
        )
        return (actual, expected) if score > self.case.critical and is_material else None

    def _where(self, name: str, bins: Array, members: Array) -> Sentence:
        values, column = self.groups[name].values[bins], self.evidence.records.column(name)
        if (
            column.categorical
            or values.hasnans
            or (len(bins) == 1 and not isinstance(values[0], pd.Interval))
        ):
            return say(words.IS_LEVEL, feature=name, levels=values)
        start, stop = (
            getattr(values[0], "left", values[0]),
            getattr(values[-1], "right", values[-1]),
        )
        return say(words.IS_BETWEEN, feature=name, start=start, stop=stop)

    def _facts(self, actual: float, expected: float) -> dict[str, object]:
        return {
            "sample": words.ON_HOLDOUT * self.is_new,
            "actual": actual,
            "expected": expected,
            "gap": abs(actual - expected) / abs(expected),
            "side": "more" if actual > expected else "less",
        }

    def finding(self, segment: Segment, is_searched: bool) -> Finding:
        """`is_searched`: whether unused columns have had their score tests."""
        is_unused = segment.name in self.case.unused.open
        kind = "missing_feature" if is_unused and not is_searched else "misfit"
        size = abs(segment.actual - segment.expected) / self._whole(self.evidence.explainer.fitted)
        facts = self._facts(segment.actual, segment.expected)
        form = words.UNUSED_SEGMENT if is_unused else words.MISFIT
        level = words.AT_LEVEL if segment.is_levelled else ""
        return found(kind, segment.name, size, form, where=segment.where, level=level, **facts)

    def balance(self) -> Finding | None:
        fitted = self.evidence.explainer.fitted
        totals = self.total(fitted, np.ones(len(fitted), bool))
        if totals is None:
            return None
        size = abs(totals[0] - totals[1]) / self._whole(fitted)
        return found("balance", None, size, words.BALANCE, **self._facts(*totals))
