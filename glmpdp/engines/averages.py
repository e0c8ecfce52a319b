"""Two ways to sum a GLM's ICE curves, and their gradients, over chunks of records."""

from functools import cached_property

import numpy as np

from glmpdp.data.rows import Array, Rows, length, spans, within
from glmpdp.engines.sweep import Sweep
from glmpdp.structure.design import Design
from glmpdp.structure.links import IDENTITY, LOG, Link
from glmpdp.structure.terms import Term

WIDE = 32  # columns of a one-factor term beyond which it is summed by level
CACHED = 2**16  # cells that stay in the processor's cache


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
    node is exact, and for the identity two.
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
    table, count = sweep.table, {LOG: 1, IDENTITY: 2}.get(link)
    if table is not None and count and length(rows, sweep.design.size) > table.shape[1]:
        points, groups = table.shape
        # In passes over the records: the link, and then the product with the design.
        if count * (3 + groups * gradient) < points * (3 + gradient):
            return NodeAverage(sweep, link, gradient, *_nodes(table, link))
    return Average(sweep, link, gradient)


def _nodes(table: Array, link: Link) -> tuple[Array, Array]:
    """The shifts at which to sum, and the weight of each in every point's sum."""
    low, high = (np.nan_to_num(extreme.reduce(table, axis=0)) for extreme in (np.fmin, np.fmax))
    if link == LOG:
        return high[None], np.exp(table - high)[:, None]
    high = np.where(high > low, high, low + 1)
    along = (table - low) / (high - low)
    return np.stack([low, high]), np.stack([1 - along, along], axis=1)
