"""A design matrix held as small tables and a code per record, and never built whole."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from glmpdp.data.column import Column
from glmpdp.data.grid import Replaced
from glmpdp.data.rows import ALL, Array, Rows, length, spans, within
from glmpdp.structure.terms import CodedFactor, Factor, Term, Values

CELLS = 2**19  # of a block that is built at once


class Design:
    def __init__(self, terms: Sequence[Term], column: Callable[[str], Column], size: int) -> None:
        self.terms, self.column, self.size = tuple(terms), column, size
        self.known: dict[Factor, Values] = {}

    def values(self, factor: Factor) -> Values:
        if factor not in self.known:
            self.known[factor] = factor.evaluate({n: self.column(n) for n in factor.sources})
        return self.known[factor]

    def basis(self, part: CodedFactor, rows: Rows) -> tuple[Array, Array | None]:
        """A table, and for each of the rows its column there (None: its own position)."""
        values = self.values(part.factor)
        table = part.coding if values.table is None else values.table
        assert table is not None
        return (table[:, rows], None) if values.index is None else (table, values.index[rows])

    def block(self, parts: Sequence[CodedFactor], rows: Rows = ALL) -> Array:
        """The products of the parts' columns, as design columns x records."""
        product = None
        for part in parts:
            table, index = self.basis(part, rows)
            block = table if index is None else table.take(index, axis=1)
            if product is not None:
                block = (block[:, None] * product).reshape(-1, block.shape[1])
            product = block
        return np.ones((1, length(rows, self.size))) if product is None else product

    def matrix(self, rows: Rows, terms: Iterable[Term] | None = None) -> Array:
        terms = list(self.terms if terms is None else terms)
        matrix, start = np.empty((sum(term.width for term in terms), length(rows, self.size))), 0
        for term in terms:
            matrix[start : start + term.width] = self.block(term.parts, rows)
            start += term.width
        return matrix

    def linear(self, params: Array, rows: Rows = ALL, terms: Iterable[Term] | None = None) -> Array:
        """The terms' part of the linear predictor."""
        total = np.zeros(length(rows, self.size))
        for term in self.terms if terms is None else terms:
            if not term.parts:
                total += params[term.start]
                continue
            # Apply the coefficients to the widest part's table, before it is spread over records.
            widths = [part.width for part in term.parts]
            widest = int(np.argmax(widths))
            others = term.parts[:widest] + term.parts[widest + 1 :]
            tensor = params[term.columns].reshape(widths, order="F")
            weights = np.moveaxis(tensor, widest, -1).reshape(-1, widths[widest], order="F")
            table, index = self.basis(term.parts[widest], rows)
            if index is not None and table.shape[1] > len(index):
                table, index = table.take(index, axis=1), None
            table = weights @ table
            for span in spans(len(total), CELLS // len(weights)):
                effect = table[:, span] if index is None else table.take(index[span], axis=1)
                if others:
                    rest = self.block(others, within(rows, span))
                    total[span] += np.einsum("km,km->m", effect, rest)
                else:
                    total[span] += effect[0]
        return total

    def replaced(self, terms: Sequence[Term], rows: Rows, replaced: Replaced) -> Design:
        """The design of some terms for some records, with features replaced."""

        def column(name: str) -> Column:
            return replaced[name] if name in replaced else self.column(name).take(rows)

        design = Design(terms, column, length(rows, self.size))
        for factor in {part.factor for term in terms for part in term.parts}:
            own, first = self.values(factor), factor.sources[0]
            source: Rows
            if not replaced.keys() & {*factor.sources}:
                source = rows
            elif len(factor.sources) == 1 and replaced[first].values is self.column(first).values:
                source = self.column(first).holders.take(replaced[first].codes)
            else:
                continue
            if own.index is not None:
                design.known[factor] = Values(own.table, own.index[source])
            elif own.table is not None:
                design.known[factor] = Values(own.table[:, source], None)
        return design
