"""Every one-way partial dependence, in one pass."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from glmpdp.binding.explain import as_explainer
from glmpdp.errors import GlmpdpError, did_you_mean
from glmpdp.results import Result
from glmpdp.statistics.partial import make_axes, partials
from glmpdp.statistics.partial_result import Partial, on_one_scale
from glmpdp.statistics.scales import axis_label

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Effects(Result):
    """A `Partial` for each feature, as `effects["age"]`. `.table` stacks their tables.

    Attributes
    ----------
    table
        The columns of `Partial.table`, by feature and value.
    """

    partials: tuple[Partial, ...]

    def __getitem__(self, name: str) -> Partial:
        found = dict(zip(self, self.partials))
        if name not in found:
            raise GlmpdpError(f"There is no curve for {name!r}. {did_you_mean(name, found)}")
        return found[name]

    def __iter__(self) -> Iterator[str]:
        return (partial.features[0] for partial in self.partials)

    def __len__(self) -> int:
        return len(self.partials)

    def keys(self) -> list[str]:
        return list(self)

    def items(self) -> list[tuple[str, Partial]]:
        return list(zip(self, self.partials))

    @property
    def title(self) -> str:
        return f"Partial dependence: {axis_label(self.context, self.partials[0].scale)}"

    def _shown(self) -> pd.DataFrame:
        def row(table: pd.DataFrame) -> dict[str, Any]:
            curve = table["estimate"]
            return {
                "points": len(table),
                "least": curve.min(),
                "most": curve.max(),
                "thin": table["thin"].sum(),
            }

        return pd.DataFrame([row(partial.table) for partial in self.partials], index=list(self))

    def plot(self, ax: Axes | Sequence[Axes] | None = None) -> Figure:
        """A panel for each feature, the largest effect first, on one scale."""
        return on_one_scale(self.partials, axis_label(self.context, self.partials[0].scale), ax)


def stacked(
    tables: Mapping[str, pd.DataFrame], names: Sequence[str] = ("feature", "value")
) -> pd.DataFrame:
    """Tables with one-level indexes, under their keys, in their own order."""
    sizes = [len(table) for table in tables.values()]
    values = np.concatenate([table.index.to_numpy(dtype=object) for table in tables.values()])
    # True equals 1, so let numbers come first and lend their form to the shared label.
    order = np.argsort([isinstance(value, bool) for value in values], kind="stable")
    codes, distinct = pd.factorize(values[order])
    index = pd.MultiIndex(
        [pd.Index(list(tables)), pd.Index(distinct, dtype=object, tupleize_cols=False)],
        [np.repeat(np.arange(len(sizes)), sizes), codes[np.argsort(order)]],
        names=names,
        verify_integrity=False,
    )
    return pd.concat(tables.values(), ignore_index=True).set_axis(index)


def gather(found: Sequence[Partial]) -> Effects:
    table = stacked({partial.features[0]: partial.table for partial in found})
    return Effects(table, found[0].context, tuple(found))


def effects(
    model: Any, features: Sequence[str] | None = None, *, points: int = 50, scale: str = "response"
) -> Effects:
    """Every one-way partial dependence, in one pass.

    Parameters
    ----------
    model
        A statsmodels fit or an `Explainer`.
    features
        Column names. By default every feature that varies.
    points
        The most values of a number on a default grid.
    scale
        "response"; "link", the mean of the linear predictor; or "relativity", the response curve
        over its value at the base.

    Returns
    -------
    Effects

    Examples
    --------
    >>> import glmpdp as gp, pandas as pd
    >>> data = pd.DataFrame({"m": [5, 10, 20], "u": [0, 1, 1]})
    >>> model = gp.explain(lambda d: d.m * d.u, data)
    >>> gp.effects(model)["u"].table.estimate.round(2).tolist()
    [0.0, 11.67]
    """
    explainer = as_explainer(model)
    axes = [make_axes(explainer, [name], None, points) for name in explainer.selected(features)]
    return gather(partials(explainer, axes, scale))
