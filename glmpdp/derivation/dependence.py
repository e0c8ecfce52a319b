"""Finding features that are exact functions of others, and so cannot be moved alone."""

import math
from collections.abc import Sequence

import numpy as np

from glmpdp.data.book import Book
from glmpdp.data.column import Column, determines
from glmpdp.data.rows import spaced

CHANCE = math.log(1e-3)  # a pattern this likely between unrelated columns is not reported
ZIGZAG = 0.3  # a column that changes direction at this share of steps follows no simple rule
TURNS = 4  # changes of direction in a simple rule
SCREEN = 400  # records in which a pattern must hold before all are looked at


def dependences(book: Book, features: Sequence[str]) -> list[tuple[str, str]]:
    """Each pair of features of which the first is an exact function of the second."""
    columns = {name: book.column(name) for name in features if len(book.column(name).values) > 1}
    if len(columns) < 2 or len(book) < 4:
        return []
    names, some = list(columns), spaced(len(book), SCREEN)
    codes = np.array([column.codes[some] for column in columns.values()], dtype=np.int32)
    found = []
    for k, source in enumerate(names):
        steps = np.diff(codes[:, np.argsort(codes[k], kind="stable")], axis=1)
        possible = ~steps[:, steps[k] == 0].any(axis=1)
        if not columns[source].categorical:
            possible &= (steps[:, 1:] * steps[:, :-1].astype(float) < 0).mean(axis=1) < ZIGZAG
        others = (names[j] for j in np.flatnonzero(possible) if j != k)
        found += [(name, source) for name in others if is_function(columns[name], columns[source])]
    return found


def is_function(column: Column, source: Column) -> bool:
    """Whether the source determines the column, by a rule that chance does not explain."""
    if not determines(source, column):
        return False
    table = column.codes[source.holders]
    shares = np.bincount(column.codes) / len(column)
    alike = math.log(shares @ shares)  # the chance that two records share a value
    chance = (len(column) - len(table)) * alike
    if not source.categorical:
        # Numbers must follow a rule that is simple along their order. Otherwise any column would
        # be a function of a continuous one, and latitude of the longitude of the same postcode.
        steps = np.diff(table.astype(np.int64))
        moves = np.sign(steps[steps != 0])
        if column.categorical:
            if len(moves) >= 2 * len(column.values):
                return False
        elif (turns := int((np.diff(moves) != 0).sum())) > TURNS:
            return False
        else:
            chance += len(moves) * math.log(turns + 1) + math.log(2) - math.lgamma(len(moves) + 2)
        chance += (len(steps) - len(moves)) * alike + min(len(moves), len(steps) - len(moves)) * (
            math.log(len(table))
        )
    return chance < CHANCE
