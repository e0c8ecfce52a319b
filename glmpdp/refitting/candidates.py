"""Terms that a formula might lack, as formula text and as design columns."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glmpdp.data.column import is_number
from glmpdp.data.rows import Array
from glmpdp.explainer import Explainer
from glmpdp.refitting.forms import Writer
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
    usable: Array | None = None  # the columns with enough claims, where some have too few
    values: Callable[[Explainer], Array] | None = None  # of a column that is no formula's
    is_cell: bool = False  # whether it is one level, or one pair of levels, of a wider form

    @property
    def width(self) -> int:
        return int(np.prod([part.width for part in self.parts]))


def constructed(
    kind: str, features: tuple[str, ...], values: Callable[[Explainer], Array]
) -> Candidate:
    """One column that tests something other than a term, such as the link."""
    return Candidate(features, kind, "", (CodedFactor(Factor(kind, (), dict, {})),), values=values)


def _of(features: tuple[str, ...], kind: str, *parts: CodedFactor, **options: Any) -> Candidate:
    return Candidate(features, kind, ":".join(part.factor.code for part in parts), parts, **options)


def bends(writer: Writer, name: str, extra: Sequence[Any] = ()) -> Iterator[Candidate]:
    """More flexible shapes of a numeric feature; with knots at `extra` too, if any are given."""
    distribution = writer.records.distribution(name)
    if (
        not is_number(distribution.column)
        or len(distribution.present) < 3
        or writer.is_banded(name)
    ):
        return
    knots, (low, high) = writer.knots(name, KNOTS), writer.bounds(name)
    near = np.ptp([*knots, low]) / 20
    further = [
        float(f"{x:.6g}")
        for x in extra
        if low < x < high and np.abs(np.array([low, *knots, high]) - x).min() > near
    ]
    sets = [knots, sorted({*knots, *further})] if further else [knots]
    for part in [writer.square(name), *(writer.hinges(name, one) for one in sets if one)]:
        yield _of((name,), "shape", part)


def single_bends(writer: Writer, name: str) -> list[Candidate]:
    """Simpler forms, for a shape that is known to be missing."""
    return [_of((name,), "shape", writer.hinges(name, [k])) for k in writer.knots(name, KNOTS)]


def entries(writer: Writer, name: str) -> Iterator[Candidate]:
    """A feature that the formula does not have."""
    if not is_number(writer.records.column(name)):
        if (part := writer.pooled(name)) is not None:
            yield _of((name,), "feature", part)
        return
    line, knots = writer.linear(name), writer.knots(name, KNOTS)
    yield _of((name,), "feature", line)
    if knots:
        yield _of((name,), "feature", writer.hinges(name, knots, line=True))


def crossings(writer: Writer, a: str, b: str, curved: bool) -> Iterator[Candidate]:
    """The forms of a pair that shares no term; and, if `curved`, a surface."""
    options = []
    if not writer.share_a_term(a, b):
        first, second = writer.forms(a), writer.forms(b)
        options = [(first[0], second[0])]
        options += [(p, second[0]) for p in first[1:] if second[0].coding is not None]
        options += [(first[0], p) for p in second[1:] if first[0].coding is not None]
        if (
            first[0].coding is None
            and second[0].coding is None
            and (writer.is_long(a) or writer.is_long(b))
        ):
            options.append((writer.linear(a), writer.linear(b)))
    if curved and (one := writer.smooth(a)) and (other := writer.smooth(b)):
        options.append((one, other))
    for parts in options:
        if np.prod([part.width for part in parts]) <= MAX_COLUMNS:
            enough = writer.has_claims(parts)
            found = _of((a, b), "interaction", *parts, usable=None if enough.all() else enough)
            yield replace(found, text=writer.without_overlap(parts) or found.text)


def has_cells(candidate: Candidate) -> bool:
    """Whether one of its columns alone would be a simpler term."""
    widths = [part.width for part in candidate.parts if part.coding is not None]
    numbers = [part.width for part in candidate.parts if part.coding is None]
    return max(widths, default=0) > 2 and max(numbers, default=1) == 1


def cell(writer: Writer, candidate: Candidate, column: int) -> Candidate | None:
    """One level, or pair of levels, of a candidate; None where it cannot be written."""
    at = np.unravel_index(column, [part.width for part in candidate.parts], order="F")
    parts = [
        writer.indicator(part.factor, int(k)) if part.coding is not None else writer.bounded(part)
        for part, k in zip(candidate.parts, at)
    ]
    known = [part for part in parts if part is not None]
    if len(known) < len(parts):
        return None
    return replace(_of(candidate.features, candidate.kind, *known), is_cell=True)
