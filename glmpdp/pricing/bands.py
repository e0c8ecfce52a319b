"""One feature's bands in a tariff: which values each holds, and the value that it is priced at."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd

from glmpdp.data.book import require_numbers
from glmpdp.data.column import Column, locate
from glmpdp.data.edges import written
from glmpdp.data.grid import require_levels
from glmpdp.data.rows import Array
from glmpdp.text import labels


@dataclass(frozen=True, eq=False)
class Bands:
    """For levels, each level is a band. A missing value, where it has a price, comes last."""

    name: str
    values: pd.Index  # at which the model prices each band
    cuts: Array | None = None  # the first float of each band but the first; None for levels
    ends: tuple[float, float] = (np.nan, np.nan)  # of the outer bands, as a table shows them
    is_whole: bool = False  # whether the book holds whole numbers only
    is_exact: bool = True  # whether the model's own effect is level within every band

    def __len__(self) -> int:
        return len(self.values)

    def codes(self, column: Column) -> Array:
        """Each record's band; -1 for a missing value that has no price."""
        if self.cuts is None:
            require_levels(self.name, column.values, self.values.dropna(), "is not in the tariff")
            found = locate(column.values, self.values)
        else:
            require_numbers(column, self.name, "The tariff's input")
            found = np.searchsorted(self.cuts, column.numbers, side="right")
        found[column.missing] = len(self) - 1 if self.values.hasnans else -1
        return found.take(column.codes)

    @cached_property
    def index(self) -> pd.Index:
        """Levels; or intervals, closed on the side that holds the edge."""
        if self.cuts is None:
            return self.values.rename(self.name)
        edges = [(self.ends[0], False), *map(written, self.cuts), (self.ends[1], True)]
        sides = {(False, False): "left", (False, True): "both", (True, True): "right"}
        bands: list[object] = [
            pd.Interval(start, stop, sides.get((is_open, is_closed), "neither"))
            for (start, is_open), (stop, is_closed) in pairwise(edges)
        ]
        return pd.Index(bands + [np.nan] * self.values.hasnans, dtype=object, name=self.name)

    @cached_property
    def labels(self) -> list[str]:
        """As a rate manual has them. The outer bands take all values beyond."""
        if self.cuts is None:
            return labels(self.values)
        if not len(self.cuts):
            return ["all", "missing"][: len(self)]
        if self.is_whole:
            firsts = [f"{x:,.0f}" if abs(x) >= 1e4 else f"{x:.0f}" for x in np.ceil(self.cuts)]
            lasts = [f"{x:,.0f}" if abs(x) >= 1e4 else f"{x:.0f}" for x in np.ceil(self.cuts) - 1]
            inner = [a if a == b else f"{a} to {b}" for a, b in zip(firsts, lasts[1:])]
            is_flag = self.ends == (0, 1)
            first = "0" if lasts[0] == "0" and self.ends[0] == 0 else f"up to {lasts[0]}"
            found = [first, *inner, firsts[-1] + " and over" * (not is_flag)]
        else:
            edges, below = zip(*map(written, self.cuts))
            texts = [f"{edge:,.12g}" for edge in edges]
            starts = [f"over {text}" if is_below else text for text, is_below in zip(texts, below)]
            stops = [text if is_below else f"under {text}" for text, is_below in zip(texts, below)]
            found = [
                f"up to {stops[0]}" if below[0] else stops[0],
                *(f"{a} to {b}" for a, b in zip(starts, stops[1:])),
                starts[-1] + " and over" * (not below[-1]),
            ]
        return found + ["missing"] * self.values.hasnans
