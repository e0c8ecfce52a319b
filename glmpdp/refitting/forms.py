"""The forms in which a column can enter a formula, each with the text that gives it."""

import keyword
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.column import is_number
from glmpdp.data.distribution import heaviest
from glmpdp.data.edges import roundest
from glmpdp.data.rows import Array
from glmpdp.derivation.expression import Columns
from glmpdp.explainer import Explainer
from glmpdp.structure.design import Design
from glmpdp.structure.likelihood import Likelihood
from glmpdp.structure.terms import FLOAT, CodedFactor, Factor

TAIL = 0.005  # of the weight, beyond which a long tail is held level
LONG = 0.2  # a tail is long when it is this part of the rest of the range
LEAST_CLAIMS = 5  # expected in a cell, under which its score is far from normal
LEAST_SEEN = 3  # and that it has had, lest a refit price it at zero
PLAIN = str | int | float | bool


class Writer:
    """Makes the parts of candidates for one fit."""

    def __init__(self, explainer: Explainer, likelihood: Likelihood, claim: float) -> None:
        """`claim` is the information that one claim brings; 0 where cells cannot separate."""
        training = explainer.model.training
        self.formulaic = training is not None and training.estimation.formulaic
        self.explainer, self.records = explainer, explainer.records
        self.likelihood, self.claim = likelihood, claim
        self.design = Design((), self.records.column, len(self.records))
        self.mains: dict[str, list[Factor]] = {}
        self.pairs = {(a, b) for t in explainer.terms or () for a in t.sources for b in t.sources}
        for term in explainer.terms or ():
            if len(term.parts) == 1 and len(term.sources) == 1:
                self.mains.setdefault(term.sources[0], []).append(term.parts[0].factor)
        self._made: dict[str, CodedFactor] = {}

    def name(self, column: Any) -> str:
        if isinstance(column, str) and column.isidentifier() and not keyword.iskeyword(column):
            return column
        return f"Q({column!r})"

    def share_a_term(self, a: str, b: str) -> bool:
        return (a, b) in self.pairs

    def is_banded(self, name: str) -> bool:
        mains = self.mains.get(name, [])
        return bool(mains) and all(factor.levels is not None for factor in mains)

    def _numeric(
        self, name: str, code: str, function: Callable[[Array], Any], width: int = 1
    ) -> CodedFactor:
        def values(columns: Columns) -> Any:
            return function(columns[name].to_numpy())

        factor = Factor(code, (name,), values, {name: FLOAT}, width=width)
        return self._made.setdefault(code, CodedFactor(factor))

    def bounds(self, name: str) -> tuple[float, float]:
        """The range of a number, with a long tail cut at a round value."""
        distribution = self.records.distribution(name)
        numbers = distribution.numbers
        low, high = numbers[distribution.quantiles(np.array([TAIL, 1 - TAIL]))]
        reach = LONG * (high - low) or np.inf
        slack = np.ptp(numbers) / 100
        least = roundest(numbers[0] - slack, numbers[0], True)
        most = roundest(numbers[-1], numbers[-1] + slack, True)
        return (
            roundest(low - reach / 4, low, True) if low - numbers[0] > reach else least,
            roundest(high, high + reach / 4, True) if numbers[-1] - high > reach else most,
        )

    def is_long(self, name: str) -> bool:
        numbers = self.records.distribution(name).numbers
        low, high = self.bounds(name)
        return bool(low > numbers[0] or high < numbers[-1])

    def _clipped(self, name: str, low: float, high: float) -> str:
        # patsy knows numpy only if the caller does; formulaic cannot call a method of Q().
        ends = f"{_short(low)}, {_short(high)}"
        return (
            f"np.clip({self.name(name)}, {ends})"
            if self.formulaic
            else f"{self.name(name)}.clip({ends})"
        )

    def _held(self, name: str, low: float, high: float) -> str:
        text = self._clipped(name, low, high)
        return text if self.formulaic else f"I({text})"

    def linear(self, name: str) -> CodedFactor:
        if not self.is_long(name):
            return self._numeric(name, self.name(name), lambda x: x)
        low, high = self.bounds(name)
        return self._numeric(name, self._held(name, low, high), lambda x: x.clip(low, high))

    def bounded(self, part: CodedFactor) -> CodedFactor:
        """A raw column with its long tails held level; any other part as it is."""
        return self.linear(part.factor.sources[0]) if part.factor.is_column else part

    def square(self, name: str) -> CodedFactor:
        # About the median, so that it neither overflows nor repeats the linear term.
        centre, (low, high) = self.knots(name, np.array([0.5]), inside=False)[0], self.bounds(name)
        shifted = f"{self._clipped(name, low, high)} {'-' if centre >= 0 else '+'} {abs(centre)!r}"
        return self._numeric(
            name, f"I(({shifted}) ** 2)", lambda x: (x.clip(low, high) - centre) ** 2
        )

    def hinges(self, name: str, knots: Sequence[float], line: bool = False) -> CodedFactor:
        """Straight pieces between knots, level beyond the ends. `line` adds the first piece."""
        low, high = self.bounds(name)
        edges = np.array([low, *knots, high])
        first, last = int(not line), len(edges) - 1
        if len(knots) == 1 and not line and knots[0] - low < high - knots[0]:
            first, last = 0, 1  # the shorter piece, and so the one that a reader expects
        starts, stops = edges[first:last], edges[first + 1 : last + 1]
        code = " + ".join(self._held(name, a, b) for a, b in zip(starts, stops))
        return self._numeric(
            name, code, lambda x: x[:, None].clip(starts, stops) - starts, len(starts)
        )

    def smooth(self, name: str) -> CodedFactor | None:
        """A small natural spline with mean zero: a product of two is pure interaction."""
        import patsy

        distribution = self.records.distribution(name)
        if (
            not is_number(distribution.column)
            or len(distribution.present) < 10
            or self.is_banded(name)
        ):
            return None
        inner = self.knots(name, np.array([0.25, 0.5, 0.75]))
        if len(inner) < 2 or (self.formulaic and keyword.iskeyword(name)):
            return None
        ends = {"lower_bound": distribution.numbers[0], "upper_bound": distribution.numbers[-1]}
        rows = np.bincount(distribution.column.codes)[distribution.present]
        mean = rows @ patsy.cr(distribution.numbers, knots=inner, **ends) / rows.sum()
        quoted = f"`{name}`" if self.formulaic else self.name(name)  # its cr cannot take Q()
        code = f"cr({quoted}, knots={inner!r}, constraints='center')"
        return self._numeric(
            name, code, lambda x: (patsy.cr(x, knots=inner, **ends) - mean)[:, 1:], len(inner) + 1
        )

    def levels(self, name: str) -> CodedFactor:
        column = self.records.column(name)
        code = self.name(name) if column.is_text else f"C({self.name(name)})"
        own = Factor(
            code, (name,), lambda c: c[name], {name: None}, tuple(column.values), is_column=True
        )
        return self._made.setdefault(code, _indicators(own))

    def pooled(self, name: str) -> CodedFactor | None:
        """A new factor, in which levels with too few claims are priced as the heaviest."""
        whole, distribution = self.levels(name), self.records.distribution(name)
        enough, levels = self.has_claims((whole,)), distribution.column.values.tolist()
        if enough.all():
            return whole
        kept = [level for level, has in zip(levels, enough) if has]
        if len(kept) < 2 or not all(isinstance(level, PLAIN) for level in levels):
            return None
        base, own = levels[heaviest(distribution.weight * enough)], self.name(name)
        rare = [level for level, has in zip(levels, enough) if not has]
        listed, sign = (rare, "~") if len(rare) < len(kept) else (kept, "")
        code = f"C({own}.astype(object).where({sign}{own}.isin({listed!r}), {base!r}))"
        if self.formulaic:
            code = f"C(np.where({sign}np.isin({own}, {listed!r}), {own}, {base!r}))"

        def values(columns: Columns) -> pd.Series:
            return columns[name].astype(object).where(columns[name].isin(kept), base)

        return self._made.setdefault(
            code, _indicators(Factor(code, (name,), values, {name: None}, tuple(kept)))
        )

    def indicator(self, factor: Factor, position: int) -> CodedFactor | None:
        """One level of a factor as a number, which repeats no column of the formula."""
        name, level = factor.sources[0], (factor.levels or ())[position]
        level = level.item() if isinstance(level, np.generic) else level
        is_own = factor.is_column
        if is_own and isinstance(level, PLAIN):
            test = f"{self.name(name)} == {level!r}"
        elif (
            isinstance(level, pd.Interval)
            and not self.formulaic
            and not factor.code.startswith("C(")
        ):
            test = f"{factor.code}.astype(str) == {str(level)!r}"
        else:
            return None

        def values(columns: Columns) -> Array:
            return factor.level_numbers(factor.function(columns)) == position

        code = f"I(1 * ({test}))"
        return self._made.setdefault(
            code, CodedFactor(Factor(code, factor.sources, values, factor.dtypes))
        )

    def without_overlap(self, parts: Sequence[CodedFactor]) -> str | None:
        """A line for each level but one, where a line for all of them would repeat a spline."""
        line, coded = sorted(parts, key=lambda part: part.coding is not None)
        name = line.factor.sources[0]
        if coded.coding is None or line.factor.code != self.name(name) or line.coding is not None:
            return None
        mains = self.mains.get(name, [])
        if line.factor in mains or all(factor.width == 1 for factor in mains):
            return None
        levels = [self.indicator(coded.factor, k) for k in range(1, coded.width)]
        texts = [f"{line.factor.code}:{level.factor.code}" for level in levels if level]
        return " + ".join(texts) if len(texts) == len(levels) else None

    def has_claims(self, parts: Sequence[CodedFactor]) -> Array:
        """For each column of a product, whether its level or pair of levels has enough claims."""
        coded = [part for part in parts[::-1] if part.coding is not None]
        sizes = [part.width if part.coding is not None else 1 for part in parts[::-1]]
        enough = np.ones(1, bool)
        if coded:
            levels = [np.asarray(self.design.values(part.factor).index) for part in coded]
            cells = np.ravel_multi_index(levels, [part.width for part in coded], mode="clip")
            own = self.likelihood

            def total(values: Array) -> Array:
                return np.bincount(cells, values, int(np.prod(sizes)))

            enough = (total(own.information) >= LEAST_CLAIMS * self.claim) & (
                total(own.frequency) > 0
            )
            for end in (end for end in own.family.means if np.isfinite(end)):
                counts = own.weights * np.abs(own.actual - end)
                if not own.family.has_unit_dispersion:
                    counts = (
                        own.frequency
                        * (own.actual != end)
                        * (1 + LEAST_SEEN * self.records.are_cells)
                    )
                enough &= total(counts) >= LEAST_SEEN
        return np.broadcast_to(enough.reshape(sizes), [part.width for part in parts[::-1]]).ravel()

    def forms(self, name: str) -> list[CodedFactor]:
        """How a feature can enter an interaction: as the formula has it, and as a line."""
        mains = self.mains.get(name, [])
        coded = [self._made.setdefault(f.code, _indicators(f)) for f in mains if f.levels]
        if coded or not is_number(self.records.column(name)):
            return coded[:1] or [self.levels(name)]
        parts = [self._made.setdefault(f.code, CodedFactor(f)) for f in mains]
        single = [part for part in parts if part.width == 1]
        return (single[:1] or [self.linear(name)]) + [p for p in parts if p.width > 1][:1]

    def knots(self, name: str, shares: Any, inside: bool = True) -> list[float]:
        distribution = self.records.distribution(name)
        numbers, (low, high) = distribution.numbers, self.bounds(name)
        if inside and len(numbers) <= len(shares) + 2:
            return [x for x in numbers.tolist() if low < x < high]
        middle = np.ptp(numbers[distribution.quantiles(np.array([0.05, 0.95]))])
        digits = 1 - int(np.floor(np.log10(middle or 1)))
        found = sorted({round(float(x), digits) for x in numbers[distribution.quantiles(shares)]})
        return [x for x in found if not inside or low < x < high]


def _short(number: float) -> str:
    return repr(float(number)).removesuffix(".0")


def _indicators(factor: Factor) -> CodedFactor:
    return CodedFactor.coded(factor, np.eye(len(factor.levels or ())))
