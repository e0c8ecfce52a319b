"""One grid's effect on a GLM: eta_i(g) = rest_i + shift(g, partners_i)."""

from functools import cached_property

import numpy as np

from glmpdp.data.column import combine, holders
from glmpdp.data.grid import Grid
from glmpdp.data.rows import ALL, Array, Rows, length, positions, spans
from glmpdp.errors import GlmpdpError
from glmpdp.structure.design import Design
from glmpdp.structure.estimability import TOLERANCE
from glmpdp.structure.glm import Glm
from glmpdp.structure.terms import CodedFactor, Factor, Term
from glmpdp.text import listing, show

TABLE_CELLS = 2**22  # partner groups x points, up to which the shifts are tabulated


class Sweep:
    def __init__(self, glm: Glm, design: Design, eta: Array, grid: Grid) -> None:
        self.glm, self.design, self.eta, self.grid = glm, design, eta, grid
        moved = grid.columns.keys()
        self.terms = [term for term in design.terms if moved & {*term.sources}]
        self.partners = [*dict.fromkeys(n for t in self.terms for n in t.sources if n not in moved)]
        self.at_points = Design(self.terms, grid.columns.__getitem__, grid.size)
        # A term whose factors are each all moved or all fixed is a product of two small matrices.
        self.products: list[tuple[Array, list[CodedFactor], Array]] = []
        self.mixed: list[Term] = []
        self._crossed: tuple[Rows, Design] | None = None
        for term in self.terms:
            inside = [{*part.factor.sources} <= moved for part in term.parts]
            for part, is_moved in zip(term.parts, inside):
                if is_moved:
                    self._require_values(part)
            if any(moved & {*p.factor.sources} and not i for p, i in zip(term.parts, inside)):
                self.mixed.append(term)
            else:
                self.products.append(self._split(term, inside))

    def _split(self, term: Term, inside: list[bool]) -> tuple[Array, list[CodedFactor], Array]:
        """The moved parts at each point, the fixed parts, and each pair's coefficient number."""
        moved = [k for k, is_moved in enumerate(inside) if is_moved]
        fixed = [k for k, is_moved in enumerate(inside) if not is_moved]
        along = self.at_points.block([term.parts[k] for k in moved])
        numbers: Array = np.arange(term.start, term.start + term.width)
        numbers = numbers.reshape([part.width for part in term.parts], order="F")
        numbers = numbers.transpose(moved + fixed).reshape(len(along), -1, order="F")
        return along, [term.parts[k] for k in fixed], numbers

    def _require_values(self, part: CodedFactor) -> None:
        if len(self.grid.columns) == 1 or len(part.factor.sources) == 1:
            invalid = np.isnan(self.at_points.block([part])[:1].sum(axis=0))
            if invalid.any():
                raise self._outside(part.factor, invalid)

    def _outside(self, factor: Factor, invalid: Array) -> GlmpdpError:
        name = factor.sources[0]
        values = self.grid.columns[name].take(invalid).series().unique()
        seen = self.design.column(name).values.dropna()
        low, high = seen[0], seen[-1]
        remedy = "Keep the grid within that range"
        if factor.bounds:
            remedy += ", or fit again with a wider lower_bound= and upper_bound="
            if f"({name}," in factor.code:
                low, high = factor.bounds[0]
        return GlmpdpError(
            f"The term {factor.code} has no value at {name} = {listing(values)}. It is valid for "
            f"{name} from {show(low)} to {show(high)}. {remedy}."
        )

    @cached_property
    def groups(self) -> tuple[Array, int]:
        """Records with the same partner values share their shifts."""
        return partner_groups(self.design, self.partners)

    @cached_property
    def members(self) -> Array:
        """One record of each group."""
        if not self.partners:
            return np.zeros(1, np.intp)
        return holders(*self.groups)

    @cached_property
    def table(self) -> Array | None:
        """The shifts of each group, where there are few enough."""
        codes, count = self.groups
        if (
            not len(codes)
            or count * self.grid.size > TABLE_CELLS
            or count > max(self.design.size / 4, 64)
        ):
            return None
        parts = spans(count, 2**18 // self.grid.size)
        return np.concatenate([self._shifts(self.members[part]) for part in parts], axis=1)

    def rest(self, rows: Rows) -> Array:
        return self.eta[rows] - self.design.linear(self.glm.params, rows, self.terms)

    def shifts(self, rows: Rows) -> Array:
        """Points x records; NaN where the fit does not determine the prediction."""
        if self.table is None:
            return self._shifts(rows)
        return self.table.take(self.groups[0][rows], axis=1) if self.partners else self.table

    def mean_shift(self, shares: Array) -> Array | None:
        """The mean over records at each point; None where a factor mixes in a partner."""
        if self.mixed:
            return None
        total = np.zeros(self.grid.size)
        for along, fixed, numbers in self.products:
            parts = spans(len(shares), 2**19 // numbers.shape[1])
            mean = sum(self.design.block(fixed, s) @ shares[s] for s in parts) if fixed else [1.0]
            total += along.T @ (self.glm.params[numbers] @ mean)
        return total

    def _shifts(self, rows: Rows) -> Array:
        crossed = self.crossed(rows)
        shifts = self._effect(self.glm.params, rows, crossed)
        if self.glm.null is not None and self._may_be_free:
            shifts[self._free(rows, crossed)] = np.nan
        return shifts

    def _free(self, rows: Rows, crossed: Design | None) -> Array:
        assert self.glm.null is not None
        own = self.design.linear(self.glm.null, rows, self.terms)
        return np.abs(self._effect(self.glm.null, rows, crossed) - own) > TOLERANCE

    @cached_property
    def _may_be_free(self) -> bool:
        null = self.glm.null
        return null is not None and any(np.abs(null[t.columns]).max() > 1e-20 for t in self.terms)

    def crossed(self, rows: Rows) -> Design | None:
        """The mixed terms' design for every point and record, the records moving fastest."""
        if not self.mixed:
            return None
        if self._crossed is not None and self._crossed[0] is rows:  # the gradient follows shifts
            return self._crossed[1]
        at = positions(rows, self.design.size)
        points = {n: c.recoded(c.codes.repeat(len(at))) for n, c in self.grid.columns.items()}
        self._crossed = rows, self.design.replaced(self.mixed, np.tile(at, self.grid.size), points)
        return self._crossed[1]

    def _effect(self, params: Array, rows: Rows, crossed: Design | None) -> Array:
        left = [along.T @ params[numbers] for along, _, numbers in self.products]
        right = [self.design.block(fixed, rows) for _, fixed, _ in self.products]
        if left:
            effect = np.concatenate(left, axis=1) @ np.concatenate(right)
        else:
            effect = np.zeros((self.grid.size, length(rows, self.design.size)))
        if crossed is not None:
            effect += crossed.linear(params).reshape(effect.shape)
        return effect

    def gradient(self, rows: Rows, slopes: Array, into: Array) -> None:
        """Add the moved terms' columns, summed over records with `slopes` (points x records)."""
        for along, fixed, numbers in self.products:
            across = slopes @ self.design.block(fixed, rows).T
            into[:, numbers] += along.T[:, :, None] * across[:, None, :]
        crossed = self.crossed(rows)
        for term in self.mixed:
            assert crossed is not None
            block = crossed.block(term.parts, ALL).reshape(-1, *slopes.shape)
            into[:, term.columns] += np.einsum("kgm,gm->gk", block, slopes)


def partner_groups(design: Design, partners: list[str]) -> tuple[Array, int]:
    columns = [design.column(name) for name in partners]
    if any(len(column.values) > max(design.size / 4, 64) for column in columns):
        return np.empty(0, np.intp), design.size  # too many to be worth numbering
    return combine(columns, design.size)
