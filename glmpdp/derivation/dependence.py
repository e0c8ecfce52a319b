"""Finding features that are exact functions of others, and so cannot be moved alone."""

import math
from collections.abc import Sequence

import numpy as np

from glmpdp.data.book import Book
from glmpdp.data.column import Column
from glmpdp.data.rows import Array, spaced
from glmpdp.text import listing

CHANCE = math.log(1e-3)  # a pattern this likely between unrelated columns is not reported
SCREEN = 400  # records in which a pattern must hold before all are looked at


def dependences(book: Book, features: Sequence[str]) -> list[str]:
    """A phrase for each exact dependence among the features."""
    columns = {name: book.column(name) for name in features if len(book.column(name).values) > 1}
    if len(columns) < 2 or len(book) < 4:
        return []
    names, some = list(columns), spaced(len(book), SCREEN)
    codes = np.array([column.codes[some] for column in columns.values()], dtype=np.int32)
    found: dict[frozenset[str], str] = {}
    for k, source in enumerate(names):
        steps = np.diff(codes[:, np.argsort(codes[k], kind="stable")], axis=1)
        possible = ~steps[:, steps[k] == 0].any(axis=1)
        if not columns[source].categorical:
            possible &= (steps[:, 1:] * steps[:, :-1].astype(float) < 0).mean(axis=1) < 0.3
        for name in (names[j] for j in np.flatnonzero(possible) if j != k):
            pair = frozenset([name, source])
            if pair not in found and is_function(columns[name], columns[source]):
                found[pair] = f"{name!r} is a function of {source!r}"
    phrases = list(found.values())
    indicators = [k for k, column in enumerate(columns.values()) if _is_indicator(column)]
    for group in _exclusive([names[k] for k in indicators], codes[indicators], columns):
        if frozenset(group) not in found:
            phrases.append(
                f"{listing(map(repr, group))} are one-hot columns, each a function of one feature"
            )
    return phrases


def is_function(column: Column, source: Column) -> bool:
    table = np.zeros(len(source.values), column.codes.dtype)
    table[source.codes] = column.codes
    if (table.take(source.codes) != column.codes).any():
        return False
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
        elif (turns := int((np.diff(moves) != 0).sum())) > 4:
            return False
        else:
            chance += len(moves) * math.log(turns + 1) + math.log(2) - math.lgamma(len(moves) + 2)
        chance += (len(steps) - len(moves)) * alike + min(len(moves), len(steps) - len(moves)) * (
            math.log(len(table))
        )
    return chance < CHANCE


def _is_indicator(column: Column) -> bool:
    return not column.is_text and len(column.values) == 2 and list(column.values) == [0, 1]


def _exclusive(names: list[str], codes: Array, columns: dict[str, Column]) -> list[list[str]]:
    """Groups of indicators of which no record has two, too many times over for chance."""
    together = codes.astype(float) @ codes.T
    groups, left = [], list(range(len(names)))
    while left:
        members, taken, chance = [left[0]], columns[names[left[0]]].codes.astype(bool), 0.0
        for k in left[1:]:
            if together[k, members].any():
                continue
            ones = columns[names[k]].codes.astype(bool)
            if not (ones & taken).any():
                size, free, count = len(taken), int((~taken).sum()), int(ones.sum())
                chance += math.lgamma(free + 1) - math.lgamma(free - count + 1)
                chance -= math.lgamma(size + 1) - math.lgamma(size - count + 1)
                members.append(k)
                taken = taken | ones
        if chance < CHANCE:
            groups.append([names[k] for k in members])
        left = [k for k in left if k not in members]
    return groups
