"""Finding the column that a fit's exposure, offset or weights were worked out from."""

from dataclasses import dataclass

import numpy as np

from glmpdp.data.book import SAME, Book, floats
from glmpdp.data.rows import Array, spaced
from glmpdp.text import show

NUDGE = 0.01  # of the mean exposure: a constant this small was added only to keep a log finite
ALIKE = 1.5  # a column known only by its name must have about the fit's mean, within this factor
PROBES = 64


@dataclass(frozen=True)
class Origin:
    """values = clip(column x scale + nudge, low, high), or the logarithm of that."""

    column: str
    logged: bool = False
    scale: float = 1.0
    nudge: float = 0.0
    low: float = -np.inf
    high: float = np.inf

    @property
    def name(self) -> str:
        if abs(self.scale - 1) < SAME:
            return str(self.column)
        if self.scale < 1:
            return f"{self.column} / {show(1 / self.scale, 5)}"
        return f"{show(self.scale, 5)} {self.column}"

    def amounts(self, column: Array) -> Array:
        return (column * self.scale + self.nudge).clip(self.low, self.high)

    def values(self, book: Book, role: str) -> Array:
        amounts = self.amounts(floats(book.series(self.column), role))
        with np.errstate(all="ignore"):
            return np.log(amounts) if self.logged else amounts


def trace(values: Array, book: Book, logged: bool = False) -> list[Origin]:
    """Every way in which a column gives `values`; if any gives them as they are, only those."""
    with np.errstate(over="ignore"):
        amounts = np.exp(values) if logged else values
    found = [Origin(name, logged) for name in book.matching(amounts)]
    found += [Origin(name) for name in book.matching(values)] if logged else []
    return found or _scaled(amounts, book, logged)


def _scaled(amounts: Array, book: Book, logged: bool) -> list[Origin]:
    low, high = amounts.min(), amounts.max()
    if low == high or not np.isfinite(high):
        return []
    inner = np.flatnonzero((amounts > low) & (amounts < high))  # the ends may have been clipped
    if not len(inner) or np.ptp(amounts[inner]) == 0:
        inner = np.array([amounts.argmin(), amounts.argmax()])
    some = inner[spaced(len(inner), PROBES)]
    some = np.append(some, [inner[amounts[inner].argmin()], inner[amounts[inner].argmax()]])
    found = []
    for name, head in book.numbers_at(some).items():
        x, y = head.to_numpy(), amounts[some]
        if not np.isfinite(x).all() or x[-1] <= x[-2]:
            continue
        scale = (y[-1] - y[-2]) / (x[-1] - x[-2])
        nudge = y[-2] - scale * x[-2]
        nudge = 0.0 if abs(nudge) < 1e-12 * high else nudge
        if abs(nudge) > NUDGE * amounts.mean() or not _same(x * scale + nudge, y):
            continue
        column = floats(book.series(str(name)))
        plain = column * scale + nudge
        origin = Origin(
            str(name),
            logged,
            scale,
            nudge,
            low if plain.min() < low * (1 - SAME) else -np.inf,
            high if plain.max() > high * (1 + SAME) else np.inf,
        )
        if _same(origin.amounts(column), amounts):
            found.append(origin)
    return found


def _same(found: Array, wanted: Array) -> bool:
    return bool(np.allclose(found, wanted, rtol=SAME, atol=SAME * 1e-3 * wanted.max()))


def by_name(name: str | None, values: Array, book: Book, logged: bool) -> list[Origin]:
    """For a fit of arrays: the column that is called as its Series was, if it looks like it."""
    if name is None or name not in book or book.dtype(name).kind not in "iufb":
        return []
    column = floats(book.series(name))
    with np.errstate(all="ignore"):
        mean = np.mean(np.exp(values) if logged else values)
        readings = {Origin(name, logged): column}
        readings |= {Origin(name): np.exp(column)} if logged else {}
        return [o for o, new in readings.items() if 1 / ALIKE < np.nanmean(new) / mean < ALIKE][:1]
