"""The steps of a pipeline as one function of each raw column, run on its distinct values only."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.column import conform, plain
from glmpdp.data.rows import Array, spaced
from glmpdp.errors import GlmpdpError
from glmpdp.structure.inputs import Input

# scikit-learn's steps in which each output is a function of one input.
COLUMNWISE = {
    "OneHotEncoder", "OrdinalEncoder", "TargetEncoder", "SplineTransformer", "KBinsDiscretizer",
    "Binarizer", "StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler",
    "PowerTransformer", "QuantileTransformer", "SimpleImputer", "MissingIndicator",
    "VarianceThreshold", "SelectKBest", "SelectPercentile", "SelectFromModel",
}  # fmt: skip
KEPT = 5000  # values of a column, up to which their outputs are kept
PROBES = 300  # values of a number, at which it is seen which outputs it moves
Branches = Callable[[Any, list[Any]], list[tuple[Any, list[Any]]]]


def mixing_step(step: Any, given: list[Any], branches: Branches) -> str | None:
    """The name of a step that may make one output from several columns; None if there is none."""
    if isinstance(step, str | None) or len(given) == 1:
        return None
    if hasattr(step, "steps"):  # after the first step its columns have no names
        inner = [
            (one, given if k == 0 else [*given, None]) for k, (_, one) in enumerate(step.steps)
        ]
    elif hasattr(step, "transformers_") and None not in given:
        inner = branches(step, given)
    elif hasattr(step, "transformers_"):
        inner = [(one, given) for _, one, _ in step.transformers_]
    else:
        kind = type(step)
        is_known = kind.__module__.startswith("sklearn.") and kind.__name__ in COLUMNWISE
        is_plain = kind.__name__ == "FunctionTransformer" and isinstance(step.func, np.ufunc | None)
        return None if is_known or is_plain or not hasattr(step, "transform") else kind.__name__
    return next(filter(None, (mixing_step(one, columns, branches) for one, columns in inner)), None)


class Columnwise:
    """Finds which outputs each column moves, and then gives them for any values of that column."""

    def __init__(
        self,
        transform: Callable[[pd.DataFrame], Any],
        inputs: Mapping[str, Input],
        data: pd.DataFrame,
    ) -> None:
        self.transform, self.absent = transform, 0.0  # what a sparse matrix means by no entry
        some = data[list(inputs)].take(spaced(len(data), 10 * PROBES))
        self.dtypes = {name: some[name].dtype for name in inputs}
        self.probes = {
            n: _probes(data[n], some[n], given) for n, given in inputs.items() if given.used
        }
        self.base = {
            n: self.probes[n][:1] if n in self.probes else pd.Index(some[n][:1]) for n in inputs
        }
        stops = np.cumsum([len(values) for values in self.probes.values()])
        self.spans = {
            n: slice(stop - len(v), stop) for (n, v), stop in zip(self.probes.items(), stops)
        }
        columns = {}
        for name, base in self.base.items():
            codes = np.zeros(stops[-1], np.intp)
            if name in self.spans:
                codes[self.spans[name]] = np.arange(len(self.probes[name]))
            columns[name] = self._column(name, self.probes.get(name, base)).take(codes)
        self.probed = transform(pd.DataFrame(columns))
        self.outputs = {n: _moving(_rows(self.probed, span)) for n, span in self.spans.items()}
        self._last: tuple[str, pd.Index, Any] | None = None
        self._known = {
            name: (values, _rows(self.probed, self.spans[name]))
            for name, values in self.probes.items()
        }

    def _column(self, name: str, values: pd.Index) -> pd.Index:
        return conform(values, self.dtypes[name])

    @property
    def is_separate(self) -> bool:
        """Whether no output moves with two columns."""
        moved = np.concatenate(list(self.outputs.values()))
        return len(moved) == len(np.unique(moved))

    def matrix(self, name: str, values: pd.Index) -> Any:
        """What the last step is handed for these values, with the other columns at their base."""
        known, found = self._known[name]
        at = (
            known.get_indexer(values)
            if known.dtype.kind == values.dtype.kind
            else known.astype(object).get_indexer(values.astype(object))
        )
        if at.min(initial=0) >= 0:
            return _rows(found, at)
        same = np.zeros(len(values), np.intp)
        columns = {
            n: self._column(n, values if n == name else base) for n, base in self.base.items()
        }
        found = self.transform(
            pd.DataFrame({n: c if n == name else c.take(same) for n, c in columns.items()})
        )
        if len(known) < len(values) <= KEPT and values.is_unique:
            self._known[name] = values, found
        return found

    def output(self, name: str, position: int, values: pd.Index) -> pd.Index:
        """One output, for values of the column that moves it."""
        last = self._last
        if last is None or last[0] != name or last[1] is not values:
            last = self._last = name, values, self.matrix(name, values)
        found = last[2]
        if isinstance(found, pd.DataFrame):
            return plain(pd.Index(found.iloc[:, position]))
        if isinstance(found, np.ndarray):
            return pd.Index(found[:, position].astype(float))
        entries, dense = found[:, [position]].tocoo(), np.full(len(values), self.absent)
        dense[entries.row] = entries.data
        return pd.Index(dense)

    def sample(self) -> pd.DataFrame:
        """A frame of outputs, from which the last step's columns can be read."""
        some = _rows(self.probed, spaced(self.probed.shape[0], PROBES))
        if isinstance(some, pd.DataFrame):
            return some
        return pd.DataFrame(some if isinstance(some, np.ndarray) else some.toarray(), dtype=float)


def _probes(whole: pd.Series, some: pd.Series, given: Input) -> pd.Index:
    if given.levels is not None:
        values = plain(given.levels)
    elif some.dtype.kind in "iuf":
        low, high = float(whole.min()), float(whole.max())
        seen = some.dropna().to_numpy(float)
        spread = np.linspace(low, high, PROBES)
        is_whole = not (seen % 1).any()
        spread = (
            np.unique(spread.round())
            if is_whole
            else np.union1d(spread, np.sort(seen)[spaced(len(seen), PROBES)])
        )
        values = pd.Index(spread.astype(int) if some.dtype.kind != "f" else spread)
    else:
        values = plain(pd.Index(whole.dropna().unique()))
    if len(values) < 2:
        raise GlmpdpError(f"{whole.name!r} is constant in the data")
    return (
        plain(values.astype(object).append(pd.Index([np.nan], dtype=object)))
        if whole.hasnans
        else values
    )


def _rows(matrix: Any, rows: Any) -> Any:
    if isinstance(matrix, pd.DataFrame):
        return matrix.iloc[rows]
    return matrix[rows] if isinstance(matrix, np.ndarray) else matrix.tocsr()[rows]


def _moving(matrix: Any) -> Array:
    """The columns that are not the same in every row."""
    if isinstance(matrix, pd.DataFrame):
        return np.flatnonzero(matrix.nunique(dropna=False) > 1)
    if not isinstance(matrix, np.ndarray):
        low, high = (end(axis=0).toarray().ravel() for end in (matrix.min, matrix.max))
        return np.flatnonzero(low != high)
    matrix = np.nan_to_num(matrix.astype(float), nan=-np.pi)
    return np.flatnonzero((matrix != matrix[0]).any(axis=0))
