"""The engine for the product of two models that are not both log-link GLMs."""

from collections.abc import Sequence

from glmpdp.data.grid import Grid, Replaced
from glmpdp.data.rows import Array, Rows
from glmpdp.engines.base import Engine, Tracer
from glmpdp.structure.links import IDENTITY, Link


class ProductEngine(Engine):
    def __init__(self, first: Engine, second: Engine, link: Link) -> None:
        super().__init__(first.records, link, IDENTITY)
        self.sides = first, second
        self.name = max(first.name, second.name, key=["formula", "trees", "batched"].index)

    def evaluate(self, rows: Rows, replaced: Replaced) -> Array:
        first, second = (side.predict(rows, replaced) for side in self.sides)
        return first * second

    def tracer(self, grids: Sequence[Grid]) -> Tracer:
        tracers = [(side.native.inverse, side.tracer(grids)) for side in self.sides]

        def trace(rows: Rows) -> list[Array]:
            first, second = (map(inverse, tracer(rows)) for inverse, tracer in tracers)
            return [a * b for a, b in zip(first, second)]

        return trace
