"""Two ways to sum a GLM's ICE curves, and their gradients, over chunks of records."""

from functools import cached_property

import numpy as np

from glmpdp.data.rows import Array, Rows, length, spans, within
from glmpdp.engines.sweep import Sweep
from glmpdp.models.formula.design import Design
from glmpdp.models.formula.terms import Term
from glmpdp.models.links import IDENTITY, LOG, Link

WIDE = 32  # columns of a one-factor term beyond which it is summed by level
CACHED = 2**16  # cells that stay in the processor's cache
PRECISION = 1e-11


class Chunk:
    """Some records, with their design matrix built once for every grid."""

    def __init__(self, design: Design, rows: Rows, weights: Array) -> None:
        self.design, self.rows, self.weights = design, rows, weights[rows]
        self.wide = [term for term in design.terms if is_wide(term)]
        self.narrow = [term for term in design.terms if term not in self.wide]

    @cached_property
    def _matrix(self) -> tuple[Array, Array]:
        numbers = [np.arange(term.start, term.start + term.width) for term in self.narrow]
        matrix = self.design.matrix(self.rows, self.narrow)
        return matrix, np.concatenate([np.empty(0, int), *numbers])

    def project(self, loadings: Array, span: slice, skip: list[Term], into: Array) -> None:
        """Add loadings @ X for the records of `span`, but for the wide terms among `skip`."""
        matrix, numbers = self._matrix
        into[:, numbers] += loadings @ matrix[:, span].T
        for term in self.wide:
            if term not in skip:
                table, index = self.design.basis(term.parts[0], within(self.rows, span))
                assert index is not None
                index = index.astype(np.intp)
                sums = np.array([np.bincount(index, row, table.shape[1]) for row in loadings])
                into[:, term.columns] += sums[:, :-1] @ table[:, :-1].T


def is_wide(term: Term) -> bool:
    return len(term.parts) == 1 and term.width > WIDE and term.parts[0].coding is not None


class Average:
    """The direct sum: every record at every point."""

    def __init__(self, sweep: Sweep, link: Link, gradient: bool) -> None:
        self.sweep, self.link, self.wanted = sweep, link, gradient
        shape = (sweep.grid.size, len(sweep.glm.params) if gradient else 0)
        self.sums = np.zeros(sweep.grid.size)
        self.fixed, self.moved = np.zeros(shape), np.zeros(shape)
        # Slopes by partner group, which spare evaluating a term like I(a/b) for every record.
        self.by_group: Array | None = None
        if gradient and sweep.mixed and sweep.table is not None:
            self.by_group = np.zeros(sweep.table.shape)

    def add(self, chunk: Chunk) -> None:
        sweep, rest = self.sweep, self.sweep.rest(chunk.rows)
        for span in spans(len(rest), max(CACHED // sweep.grid.size, 16) * 2):
            rows, weights = within(chunk.rows, span), chunk.weights[span]
            eta = sweep.shifts(rows) + rest[span]
            mean = self.link.inverse(eta)
            self.sums += mean @ weights
            if self.wanted:
                slopes = self.link.slope(eta, mean) * weights
                chunk.project(slopes, span, sweep.terms, self.fixed)
                if self.by_group is None:
                    sweep.gradient(rows, slopes, self.moved)
                else:
                    group = sweep.groups[0][rows].astype(np.intp)
                    self.by_group += [np.bincount(group, row, sweep.groups[1]) for row in slopes]

    def totals(self) -> tuple[Array, Array | None]:
        if not self.wanted:
            return self.sums, None
        if self.by_group is not None:
            used = np.flatnonzero(self.by_group.any(axis=0))
            for span in spans(len(used), 4 * CACHED // len(self.sums)):
                members = self.sweep.members[used[span]]
                self.sweep.gradient(members, self.by_group[:, used[span]], self.moved)
        for term in self.sweep.terms:
            self.fixed[:, term.columns] = self.moved[:, term.columns]
        return self.sums, self.fixed


class NodeAverage(Average):
    """The sum at a few shifts for each partner group, from which every point's sum follows.

    h(rest + shift) = sum over nodes of h(rest + node) x weight(node, shift). For the log link one
    node is exact, for the identity two; other links are interpolated at Chebyshev nodes.
    """

    def __init__(self, sweep: Sweep, link: Link, gradient: bool, nodes: Array, mix: Array) -> None:
        super().__init__(sweep, link, gradient)
        self.nodes, self.mix = nodes, mix  # nodes x groups, and points x nodes x groups
        self.at_nodes, self.slopes = np.zeros(nodes.shape), np.zeros(nodes.shape)
        self.moments = np.zeros((nodes.size, self.fixed.shape[1]))

    def add(self, chunk: Chunk) -> None:
        sweep, rest = self.sweep, self.sweep.rest(chunk.rows)
        count, groups = self.nodes.shape
        for span in spans(len(rest), 2 * CACHED // (self.nodes.size if self.wanted else count)):
            group = sweep.groups[0][within(chunk.rows, span)] if groups > 1 else None
            eta = rest[span] + (self.nodes if group is None else self.nodes.take(group, axis=1))
            mean, weights = self.link.inverse(eta), chunk.weights[span]
            if group is None:
                self.at_nodes[:, 0] += mean @ weights
            else:
                self.at_nodes += [np.bincount(group, row, groups) for row in mean * weights]
            if self.wanted:
                slopes = self.link.slope(eta, mean) * weights
                if group is not None:
                    member = group == np.arange(groups)[:, None]
                    slopes = (slopes[:, None] * member).reshape(self.nodes.size, -1)
                self.slopes += slopes.sum(axis=1).reshape(self.nodes.shape)
                chunk.project(slopes, span, sweep.terms, self.moments)

    def totals(self) -> tuple[Array, Array | None]:
        # A group with no record here, as under by=, must not pass on its NaN.
        occupied = (self.at_nodes != 0).any(axis=0) | (self.slopes != 0).any(axis=0)
        mix = np.where(occupied, self.mix, 0.0)
        self.sums = np.einsum("gkc,kc->g", mix, self.at_nodes)
        if self.wanted:
            self.fixed = mix.reshape(len(mix), -1) @ self.moments
            self.by_group = np.einsum("gkc,kc->gc", mix, self.slopes)
        return super().totals()


def cheapest_average(sweep: Sweep, link: Link, rows: Rows, gradient: bool) -> Average:
    table = sweep.table
    if table is not None and length(rows, sweep.design.size) > table.shape[1]:
        points, groups = table.shape
        for count in {LOG: [1], IDENTITY: [2]}.get(link, [8, 12, 16, 24, 32, 48]):
            # In passes over the records: the link, and then the product with the design.
            if (
                count * (3 + groups * gradient) >= points * (3 + gradient)
                or points * count * groups > 2**24
            ):
                break
            nodes, mix = _expansion(table, link, count)
            if count <= 2 or _is_precise(sweep, link, nodes, mix):
                return NodeAverage(sweep, link, gradient, nodes, mix)
    return Average(sweep, link, gradient)


def _expansion(table: Array, link: Link, count: int) -> tuple[Array, Array]:
    low, high = (np.nan_to_num(extreme.reduce(table, axis=0)) for extreme in (np.fmin, np.fmax))
    if link is LOG:
        return high[None], np.exp(table - high)[:, None]
    middle, half = (high + low) / 2, np.where(high > low, (high - low) / 2, 1e-3)
    unit = np.cos(np.pi * np.arange(count) / (count - 1))
    basis = np.polynomial.chebyshev.chebvander
    mix = basis((table - middle) / half, count - 1) @ np.linalg.inv(basis(unit, count - 1))
    return middle + half * unit[:, None], mix.transpose(0, 2, 1)


def _is_precise(sweep: Sweep, link: Link, nodes: Array, mix: Array) -> bool:
    """Try the interpolation over the whole range of the records' other terms."""
    assert sweep.table is not None
    low, middle, high = sweep.rest_range
    if link.onto is None and (low + nodes.min()) * (high + nodes.max()) <= 0:
        return False  # such links can have a pole at 0
    rest = np.linspace(low, high, 33)
    at_nodes, at_points = nodes[..., None] + rest, sweep.table[..., None] + rest
    known = ~np.isnan(at_points)
    for function in (link.inverse, lambda eta: link.slope(eta, link.inverse(eta))):
        values, wanted = function(at_nodes), function(at_points)
        error = np.abs(np.einsum("gkc,kcr->gcr", mix, values) - wanted)
        # Values far below those of a typical record are lost in the sum, and so are their errors.
        size = np.maximum(np.abs(wanted), 0.1 * np.abs(function(sweep.table[..., None] + middle)))
        if not (error <= PRECISION * size)[known].all():
            return False
    return True
