"""The one form of every library's trees."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.column import locate
from glmpdp.data.rows import Array

Encoder = Callable[[pd.Index], Array]  # a column's values as the numbers that the trees compare


@dataclass(frozen=True, eq=False)
class Tree:
    """Arrays by node, the root first. A record goes left when its number is <= the threshold."""

    feature: Array  # -1 at a leaf
    threshold: Array
    left: Array
    right: Array
    missing_left: Array
    value: Array
    categories: Mapping[int, Array] = field(default_factory=dict)  # by node: codes that go left


@dataclass(frozen=True, eq=False)
class Question:
    """A split that may join several features. Each encoder gives a whole number, a bin."""

    classes: Mapping[int, Array]  # by feature: for each bin, its place along an axis of `answers`
    answers: Array  # 0 or 1


@dataclass(frozen=True, eq=False)
class Oblivious:
    """A tree that asks every record the same questions. Answer d is bit d of its leaf's number."""

    questions: Sequence[Question]
    value: Array


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The link-scale prediction is `base` plus one leaf of each tree."""

    trees: Sequence[Tree]
    encoders: Mapping[str, Encoder]  # by column, in the order of the trees' feature numbers
    base: float = 0.0
    offset_replaces_base: bool = False
    offset_scale: float = 1.0
    oblivious: Sequence[Oblivious] = ()  # in place of `trees`, where splits join features
    absent: float = 0.0  # what it reads where a sparse matrix has no entry
    sources: Mapping[Any, str] = field(default_factory=dict)  # of features that are no raw column
    tolerance: float = 1e-9  # to which the library's own arithmetic agrees with float64


def as_float64(values: pd.Index) -> Array:
    return np.asarray(values, dtype=float)


def as_float32(values: pd.Index) -> Array:
    with np.errstate(over="ignore"):
        return as_float64(values).astype(np.float32).astype(float)


def by_position(levels: pd.Index) -> Encoder:
    def encoder(values: pd.Index) -> Array:
        codes = locate(values, levels)
        return np.where(codes < 0, np.nan, codes)

    return encoder


def set_bits(words: Array) -> Array:
    """The members of a bit set that is stored in 32-bit words."""
    return np.flatnonzero(np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little"))
