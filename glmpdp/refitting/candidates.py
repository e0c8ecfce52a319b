"""Terms that a formula might lack, as formula text and as design columns."""

import keyword
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from glmpdp.derivation.expression import Columns
from glmpdp.explainer import Explainer
from glmpdp.readers.statsmodels_fits.factors import FLOAT
from glmpdp.structure.terms import CodedFactor, Factor

MAX_COLUMNS = 200  # of one candidate
KNOTS = np.array([0.1, 0.3, 0.5, 0.7, 0.9])


@dataclass(frozen=True, eq=False)
class Candidate:
    """One form of one missing effect. The effect is known by its features."""

    features: tuple[str, ...]
    kind: str
    text: str
    parts: tuple[CodedFactor, ...]

    @property
    def width(self) -> int:
        return int(np.prod([part.width for part in self.parts]))


class Writer:
    """Makes the parts of candidates, each with the text that gives it in the fit's formula."""

    def __init__(self, explainer: Explainer) -> None:
        assert explainer.model.glm is not None
        self.records, self.formulaic = explainer.records, explainer.model.formulaic
        self.terms = explainer.model.glm.terms
        self.mains: dict[str, list[Factor]] = {}
        for term in self.terms:
            if len(term.parts) == 1 and len(term.sources) == 1:
                self.mains.setdefault(term.sources[0], []).append(term.parts[0].factor)
        self._made: dict[str, CodedFactor] = {}

    def name(self, column: str) -> str:
        if column.isidentifier() and not keyword.iskeyword(column):
            return column
        return f"Q({column!r})"

    def is_number(self, name: str) -> bool:
        column = self.records.column(name)
        return not column.categorical and column.values.dtype.kind in "if"

    def _numeric(self, name: str, code: str, function: Any, width: int = 1) -> CodedFactor:
        def values(columns: Columns) -> Any:
            return function(columns[name].to_numpy())

        return self._made.setdefault(
            code, CodedFactor(Factor(code, (name,), values, {name: FLOAT}, width=width))
        )

    def linear(self, name: str) -> CodedFactor:
        return self._numeric(name, self.name(name), lambda x: x)

    def square(self, name: str) -> CodedFactor:
        # About the median, so that it neither overflows nor repeats the linear term.
        centre = self.knots(name, np.array([0.5]), inside=False)[0]
        shifted = f"{self.name(name)} {'-' if centre >= 0 else '+'} {abs(centre)!r}"
        return self._numeric(name, f"I(({shifted}) ** 2)", lambda x: (x - centre) ** 2)

    def hinges(self, name: str, knots: Sequence[float]) -> CodedFactor:
        """Bends that, unlike a spline's basis, repeat no column and price any new value."""
        # patsy knows numpy only if the caller does; formulaic cannot call a method of Q().
        form = "np.maximum({}, {!r})" if self.formulaic else "I({}.clip(lower={!r}))"
        code = " + ".join(form.format(self.name(name), knot) for knot in knots)
        return self._numeric(
            name, code, lambda x: np.maximum(x[:, None], knots) - knots, len(knots)
        )

    def smooth(self, name: str) -> CodedFactor | None:
        """A small natural spline with mean zero: a product of two is pure interaction."""
        import patsy

        distribution = self.records.distribution(name)
        if len(distribution.present) < 10 or (self.formulaic and keyword.iskeyword(name)):
            return None
        inner = self.knots(name, np.array([0.25, 0.5, 0.75]))
        if len(inner) < 2:
            return None
        ends = {"lower_bound": distribution.numbers[0], "upper_bound": distribution.numbers[-1]}
        basis = patsy.cr(distribution.numbers, knots=inner, **ends)
        mean = (
            distribution.count[distribution.present]
            @ basis
            / distribution.count[distribution.present].sum()
        )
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

    def forms(self, name: str) -> list[CodedFactor]:
        """How a feature can enter an interaction: as the formula has it, and as a line."""
        mains = self.mains.get(name, [])
        coded = [self._made.setdefault(f.code, _indicators(f)) for f in mains if f.levels]
        if coded or not self.is_number(name):
            return coded[:1] or [self.levels(name)]
        parts = [self._made.setdefault(factor.code, CodedFactor(factor)) for factor in mains]
        single = [part for part in parts if part.width == 1]
        return (single[:1] or [self.linear(name)]) + [p for p in parts if p.width > 1][:1]

    def knots(self, name: str, shares: Any, inside: bool = True) -> list[float]:
        distribution = self.records.distribution(name)
        numbers = distribution.numbers
        if inside and len(numbers) <= len(shares) + 2:
            return numbers[1:-1].tolist()
        digits = 2 - int(
            np.floor(np.log10(np.ptp(numbers[distribution.quantiles(np.array([0.05, 0.95]))]) or 1))
        )
        found = sorted({round(float(x), digits) for x in numbers[distribution.quantiles(shares)]})
        return [x for x in found if not inside or numbers[0] < x < numbers[-1]]


def _indicators(factor: Factor) -> CodedFactor:
    return CodedFactor.coded(factor, np.eye(len(factor.levels or ())))


def bends(writer: Writer, name: str, extra: Sequence[Any] = ()) -> Iterator[Candidate]:
    """More flexible shapes of a numeric feature; with knots at `extra` too, if any are given."""
    if not writer.is_number(name) or len(writer.records.distribution(name).present) < 3:
        return
    knots, numbers = writer.knots(name, KNOTS), writer.records.distribution(name).numbers
    near = np.ptp([*knots, *numbers[:1]]) / 20
    further = [
        float(f"{x:.6g}")
        for x in extra
        if np.abs(np.array([numbers[0], *knots, numbers[-1]]) - x).min() > near
    ]
    sets = [knots, sorted({*knots, *further})] if further else [knots]
    for part in [writer.square(name), *(writer.hinges(name, one) for one in sets if one)]:
        yield Candidate((name,), "shape", part.factor.code, (part,))


def entries(writer: Writer, name: str) -> Iterator[Candidate]:
    """A feature that the formula does not have."""
    if not writer.is_number(name):
        part = writer.levels(name)
        yield Candidate((name,), "feature", part.factor.code, (part,))
        return
    line, knots = writer.linear(name), writer.knots(name, KNOTS)
    yield Candidate((name,), "feature", line.factor.code, (line,))
    if knots:
        lowest = writer.records.distribution(name).numbers[0]
        # A hinge at the least value is the line itself.
        code = f"{line.factor.code} + {writer.hinges(name, knots).factor.code}"
        yield Candidate((name,), "feature", code, (writer.hinges(name, [float(lowest), *knots]),))


def crossings(
    writer: Writer, names: Sequence[str], curved: Sequence[tuple[str, str]]
) -> Iterator[Candidate]:
    """Each pair that shares no term; and a surface for the numeric pairs among `curved`."""
    for a, b in combinations(names, 2):
        options = []
        if not any({a, b} <= {*term.sources} for term in writer.terms):
            first, second = writer.forms(a), writer.forms(b)
            options = [(first[0], second[0])]
            options += [(p, second[0]) for p in first[1:] if second[0].coding is not None]
            options += [(first[0], p) for p in second[1:] if first[0].coding is not None]
        if {a, b} in map(set, curved) and writer.is_number(a) and writer.is_number(b):
            surface = writer.smooth(a), writer.smooth(b)
            if surface[0] is not None and surface[1] is not None:
                options.append((surface[0], surface[1]))
        for parts in options:
            yield Candidate((a, b), "interaction", ":".join(p.factor.code for p in parts), parts)
