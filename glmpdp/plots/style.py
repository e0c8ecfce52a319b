"""The look of every plot, scoped so that the user's matplotlib settings are never changed."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from textwrap import fill, shorten
from typing import Any

import matplotlib as mpl
import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from glmpdp.errors import GlmpdpError

PALETTE = [sns.color_palette("colorblind")[k] for k in (0, 3, 2, 4, 1, 9, 5, 7, 8, 6)]
MARKERS = "osD^vPX*<>"
INK, GREY, BARS = "#222222", "#8a8a8a", "#d5dae0"
SIZE = (7.0, 4.2)
THEME: Any = {
    **sns.axes_style("whitegrid"),
    **sns.plotting_context("paper", font_scale=0.95),
    "font.family": "DejaVu Sans",
    "grid.color": "#ececec",
    "axes.edgecolor": "#b5b5b5",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-5, 8),
    "text.usetex": False,
    "text.parse_math": True,
}
del THEME["image.cmap"]
_detached: ContextVar[bool] = ContextVar("detached", default=False)


_page: ContextVar[tuple[float, float] | None] = ContextVar("page", default=None)
_lock = threading.RLock()  # matplotlib's settings are global, so threads must take turns


@contextmanager
def themed(**changes: Any) -> Iterator[None]:
    with _lock, mpl.rc_context(THEME | changes):
        yield


@contextmanager
def detached() -> Iterator[None]:
    """Make figures that pyplot does not know, and so neither shows nor keeps."""
    token = _detached.set(True)
    try:
        yield
    finally:
        _detached.reset(token)


@contextmanager
def page_width(width: float, panel: float) -> Iterator[None]:
    """Fit grids of panels, each `panel` high, to a page."""
    token = _page.set((width, panel))
    try:
        yield
    finally:
        _page.reset(token)


def new_figure(size: tuple[float, float]) -> Figure:
    if _detached.get():
        return Figure(figsize=size, layout="constrained")
    import matplotlib.pyplot as plt

    return plt.figure(figsize=size, layout="constrained")


@contextmanager
def canvas(ax: Axes | None, size: tuple[float, float] = SIZE) -> Iterator[Axes]:
    if ax is not None and not isinstance(ax, Axes):
        raise GlmpdpError(f"ax must be one matplotlib Axes, not {type(ax).__name__}.")
    with themed():
        yield new_figure(size).add_subplot() if ax is None else ax


@contextmanager
def sheet(given: Any, count: int, columns: int, size: tuple[float, float]) -> Iterator[list[Axes]]:
    """Axes for several panels of `size` each: the user's, or a new grid."""
    with themed():
        if given is None:
            rows = -(-count // columns)
            if page := _page.get():
                size = page[0] / columns, page[1]
            figure = new_figure((size[0] * columns, size[1] * rows + 0.3))
            yield [figure.add_subplot(rows, columns, k + 1) for k in range(count)]
            return
        axes = list(np.ravel(given))
        if len(axes) < count:
            raise GlmpdpError(f"This plot has {count} panels. Pass as many Axes in ax=, or none.")
        yield axes[:count]


def shorten_ticks(axis: Axis, size: float) -> None:
    """Large numbers as 250k or 1.5M, which do not run together."""
    for least, unit, suffix in ((1e9, 1e9, "bn"), (1e6, 1e6, "M"), (1e4, 1e3, "k")):
        if size >= least:
            axis.set_major_formatter(partial(_shortened, unit, suffix))
            return


def _shortened(unit: float, suffix: str, x: float, _: Any) -> str:
    return f"{x / unit:.10g}{suffix}" if x else "0"


def figure_of(ax: Axes) -> Figure:
    figure: Any = ax.figure
    return figure.figure


def plain(text: Any, width: int = 45) -> str:
    """Users' text as text: matplotlib would read what lies between dollar signs as maths."""
    text = str(text)
    text = text if len(text) <= 3 * width else shorten(text, 3 * width, placeholder="...")
    return fill(text, width, break_long_words=True).replace("$", r"\$")


def brief(texts: Iterable[str], width: int = 24) -> list[str]:
    """Labels on one line each, cut in the middle, where they are least likely to differ."""
    half = width // 2 - 1
    cut = (text if len(text) <= width else f"{text[:half]}...{text[-half:]}" for text in texts)
    return [text.replace("$", r"\$").replace("\n", " ") for text in cut]


def legend(ax: Axes, entries: dict[str, Any], title: str | None = None) -> None:
    """Above the Axes, where it can hide no data."""
    if not entries:
        return
    # matplotlib leaves out a label that starts with an underscore.
    texts = [f" {text}" if text.startswith("_") else text for text in brief(entries, 40)]
    room = ax.get_position().width * figure_of(ax).get_figwidth() * 17  # in letters
    columns = max(
        count
        for count in range(1, len(texts) + 1)
        if count == 1
        or sum(part.max() + 7 for part in np.array_split([*map(len, texts)], count)) <= room
    )
    ax.legend(
        list(entries.values()),
        texts,
        title=None if title is None else plain(title),
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=columns,
        frameon=False,
        fontsize=8.5,
        title_fontsize=8.5,
        alignment="left",
        borderaxespad=0.1,
        columnspacing=1.2,
        handlelength=1.8,
    )


def panels(
    draws: Sequence[Callable[[Axes], Any]],
    unit: str,
    given: Any,
    size: tuple[float, float] | None = None,
) -> Figure:
    """Plots of one unit as a grid, with one legend and one axis label."""
    if not draws:
        raise GlmpdpError("There is no feature to draw: the model has none that varies.")
    columns = len(draws) if len(draws) < 4 else 2 if len(draws) == 4 else 3
    with sheet(given, len(draws), columns, size or ((4.2, 2.9) if columns > 1 else SIZE)) as axes:
        entries: dict[str, Any] = {}
        for draw, ax in zip(draws, axes):
            draw(ax)
            own = ax.get_legend()
            if given is None and own is not None:
                found = {t.get_text(): h for t, h in zip(own.get_texts(), own.legend_handles)}
                entries |= {text: h for text, h in found.items() if text not in entries}
                own.remove()
                ax.set_ylabel("")
        figure = figure_of(axes[0])
        if given is None:
            figure.supylabel(plain(unit, int(figure.get_figheight() * 11)), fontsize=9.2)
            figure.legend(
                list(entries.values()),
                list(entries),
                loc="outside upper center",
                ncols=max(int(figure.get_figwidth() / 1.7), 1),
                fontsize=8.5,
                frameon=False,
            )
        return figure
