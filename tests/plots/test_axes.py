"""The data gets the axis."""

import numpy as np
from pytest import approx

import glmpdp as gp
from tests.helpers import (
    plain_book,
    poisson,
)


def test_a_long_tail_is_cut_off_and_counted():
    d = plain_book().assign(x=lambda d: d.x.mask(d.index < 12, 50 + d.index.to_series()))
    found = gp.partial(poisson("y ~ x", d), "x")
    ax = found.plot()
    assert ax.get_xlim()[1] < 1.3 and "12 records cut off" in ax.get_xlabel()
    assert found.plot(tails=True).get_xlim()[1] > 61


def test_bands_and_trees_step_at_their_true_edges(book):
    from sklearn.tree import DecisionTreeRegressor

    tree = DecisionTreeRegressor(max_depth=1).fit(book[["odometer"]], book.odometer > 65)
    for model, edge in (
        (poisson("nclaims ~ I(odometer > 65)", book), 65),
        (gp.explain(tree, book), 65.5),
    ):
        x, y = gp.partial(model, "odometer").plot().lines[0].get_data()
        (step,) = np.flatnonzero(np.abs(np.diff(y)) > 1e-12)
        assert x[step] == x[step + 1] == approx(edge, abs=1e-4)


def test_effects_are_in_order_of_size_on_one_scale(fit):
    panels = [ax for ax in gp.effects(fit).plot().axes if ax.get_xlabel()]
    order = gp.importance(fit).table.curve.sort_values(ascending=False).index
    assert [ax.get_xlabel().split("\n")[0] for ax in panels] == list(order)
    assert len({ax.get_ylim() for ax in panels}) == 1


def test_bins_have_round_edges_on_a_numeric_axis(book, fit):
    found = gp.actual_vs_expected(fit, book.true_severity * 1000, bins=10)
    assert (found.table.index.right[:-1] % 1000 == 0).all()
    ax = found.plot()
    ax.figure.canvas.draw()
    assert "1.5M" in [label.get_text() for label in ax.get_xticklabels()]
