"""The engine for the product of two models that are not both log-link GLMs."""

from collections.abc import Sequence
from operator import attrgetter

from glmpdp.data.grid import Grid, Replaced
from glmpdp.data.rows import Array, Rows
from glmpdp.engines.base import Engine, Tracer
from glmpdp.structure.links import IDENTITY, Link


class ProductEngine(Engine):
    def __init__(self, first: Engine, second: Engine, link: Link) -> None:
        super().__init__(first.records, link, IDENTITY)
        self.sides = first, second
        slower = max(self.sides, key=attrgetter("cost"))
        self.name, self.cost = slower.name, slower.cost
        self.rounding = 2 * max(first.rounding, second.rounding)
        self.noise = max(first.noise, second.noise)

    def is_unchanged(self) -> bool:
        return all(side.is_unchanged() for side in self.sides)

    def evaluate(self, rows: Rows, replaced: Replaced) -> Array:
        first, second = (side.predict(rows, replaced) for side in self.sides)
        return first * second

    def tracer(self, grids: Sequence[Grid]) -> Tracer:
        tracers = [(side.native.inverse, side.tracer(grids)) for side in self.sides]

        def trace(rows: Rows) -> list[Array]:
            first, second = (map(inverse, tracer(rows)) for inverse, tracer in tracers)
            return [a * b for a, b in zip(first, second)]

        return trace
