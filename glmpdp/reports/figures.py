"""The pack's figures, at the size of its page. matplotlib is loaded only when one is drawn."""

from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd

from glmpdp.statistics.lift import Lift

WIDTH = 7.4  # inches
PANEL = 1.8


def ranking(table: pd.DataFrame, unit: str) -> Any:
    from glmpdp.plots.rankings import bars

    figure: Any = bars(table, unit, None).figure
    figure.set_size_inches(WIDTH, 0.75 + 0.17 * min(len(table), 20) * table.shape[1] ** 0.7)
    return figure


def sized(draw: Callable[..., Any], height: float) -> Any:
    figure = draw().figure
    figure.set_size_inches(WIDTH, height)
    return figure


def small_panels(draw: Callable[..., Any], count: int, **options: Any) -> Any:
    from glmpdp.plots.style import page_width

    with page_width(WIDTH, PANEL if count > 3 else 2.4):
        return draw(**options)


def tenths(lifted: Mapping[str, Lift], unit: str, height: float) -> Any:
    """Actual against expected by tenth of the book, for each sample."""
    from glmpdp.plots.calibration import quantile_plot
    from glmpdp.plots.style import panels

    values = pd.concat([one.table[["actual", "expected"]] for one in lifted.values()]).to_numpy()
    low, high = min(values.min(), 0), values.max()
    low = values.min() - (high - values.min()) * 0.1 if values.min() > high / 2 else low

    def draw(title: str) -> Callable[[Any], None]:
        def on(ax: Any) -> None:
            order = "tenth of the book, by prediction"
            quantile_plot(lifted[title].table[["actual", "expected"]], order, unit, ax)
            ax.set_ylim(low, high + 0.06 * ((high - low) or 1))
            ax.set_title(title.lower() * (len(lifted) > 1), loc="left", size=9.5)

        return on

    return panels([draw(title) for title in lifted], unit, None, (WIDTH / len(lifted), height))
