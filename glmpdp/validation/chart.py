"""The chart that actuaries know: actual, expected and the model's effect, over the exposure."""

import functools
from typing import TYPE_CHECKING, Any

import pandas as pd

from glmpdp.data.column import locate
from glmpdp.data.distribution import heaviest_few
from glmpdp.explainer import Explainer
from glmpdp.plots.backdrop import value_range
from glmpdp.statistics.actual import actual_vs_expected
from glmpdp.statistics.partial import partial
from glmpdp.statistics.partial_result import Partial
from glmpdp.wording.sentence import Names

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BINS = 15
LEVELS = 30
SIZE = (7.4, 2.7)


def _pooled(model: Explainer, sample: Explainer, name: str) -> Any:
    """The column; or, of a long list of levels, the heaviest and one for all the others."""
    distribution = model.records.distribution(name)
    if not distribution.column.categorical or len(distribution.weight) <= LEVELS:
        return name
    kept = distribution.column.values[heaviest_few(distribution.weight, LEVELS - 1)].dropna()
    column, rest = sample.records.column(name), f"other ({len(distribution.weight) - len(kept):,})"
    codes = locate(column.values, kept) % (len(kept) + 1)
    levels = pd.Categorical.from_codes(codes[column.codes], pd.Index([*kept, rest], dtype=object))
    return pd.Series(levels, sample.records.book.index, name=name)


def feature_chart(
    model: Explainer,
    holdout: Explainer | None,
    name: str,
    ax: Any = None,
    curve: Partial | None = None,
    names: Names | None = None,
) -> Figure:
    """Training beside holdout, on one scale. `curve` is the feature's PDP, where it is known."""
    from glmpdp.plots.curves import actual_and_expected
    from glmpdp.plots.style import panels

    names = names or {}
    samples = {"training": model}
    if holdout is not None and holdout.records.target is not None and name in holdout.records.book:
        samples["holdout"] = holdout
    if curve is None and name in model.inputs:
        curve = partial(model, name)
    found = {
        title: actual_vs_expected(one, _pooled(model, one, name), bins=BINS)
        for title, one in samples.items()
    }
    effects = {
        title: {} if curve is None else {"model's effect": one.effect(curve)}
        for title, one in found.items()
    }
    drawn = [(one.placed, one.backdrop) for one in found.values()]
    drawn += [
        (e.table, found[title].backdrop) for title, own in effects.items() for e in own.values()
    ]
    limits, unit = value_range(drawn), model.measure.words(names)

    def draw(title: str, ax: Axes) -> None:
        one = found[title]
        backdrop = one.backdrop.named(names)
        actual_and_expected(one.placed, effects[title], backdrop, unit, one.level, ax, limits)
        if len(found) > 1:
            ax.set_title(title, loc="left", size=9.5)

    size = SIZE[0] / len(found), SIZE[1]
    return panels([functools.partial(draw, title) for title in found], unit, ax, size)
