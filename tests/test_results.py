"""What every result promises, its plot included."""

import dataclasses
import io
import pickle
from itertools import pairwise

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import glmpdp as gp
from tests.helpers import poisson

NAME = "$5_{k$ <b>"


@pytest.fixture(scope="module")
def awkward(book):
    data = book.rename(columns={"age": NAME}).replace(
        {"zone": {"town": "$x^$", "urban": "_hidden"}}
    )
    fit = poisson(f"nclaims ~ Q('{NAME}') * zone + power * odometer", data, exposure=data.expo)
    return gp.explain(fit), gp.compare(
        {
            "$a_$": fit,
            "<b>": gp.explain(
                lambda d: fit.predict(d) * (d.power / 75) ** 0.1,
                data,
                features=[NAME, "zone", "power", "odometer"],
            ),
        }
    )


CALLS = {
    "partial": lambda m, c: gp.partial(m, NAME),
    "levels": lambda m, c: gp.partial(m, "zone", scale="relativity"),
    "lines": lambda m, c: gp.partial(m, ("zone", NAME)),
    "map": lambda m, c: gp.partial(m, ("power", NAME), points=12),
    "by": lambda m, c: gp.partial(m, "zone", by="power", scale="relativity"),
    "ice": lambda m, c: gp.ice(m, NAME, center=True),
    "ice of levels": lambda m, c: gp.ice(m, "zone"),
    "effects": lambda m, c: gp.effects(m),
    "ale": lambda m, c: gp.ale(m, NAME),
    "relativities": lambda m, c: gp.relativities(m),
    "check": lambda m, c: gp.check(m),
    "importance": lambda m, c: gp.importance(m),
    "interactions": lambda m, c: gp.interactions(m),
    "actual": lambda m, c: gp.actual_vs_expected(m, NAME),
    "residuals": lambda m, c: gp.residuals(m),
    "lift": lambda m, c: gp.lift(m),
    "suggest": lambda m, c: gp.suggest(m),
    "actual by": lambda m, c: gp.actual_vs_expected(m, NAME, by="zone"),
    "partial residuals": lambda m, c: gp.partial_residuals(m, NAME),
    "anova": lambda m, c: gp.anova(m),
    "stability": lambda m, c: gp.stability(m, "sex"),
    "monotone": lambda m, c: gp.monotone(m, {NAME: "increasing"}),
    "validate": lambda m, c: gp.validate(m),
    "tariff": lambda m, c: gp.tariff(m, tolerance=0.2),
    "breakdown": lambda m, c: gp.breakdown(m),
    "impact": lambda m, c: gp.impact("true_rate", m),
    "policy": lambda m, c: c.breakdown(3),
    "compare": lambda m, c: c,
    "overlay": lambda m, c: c.partial("zone", scale="relativity"),
    "pairs": lambda m, c: c.interactions(),
    "double lift": lambda m, c: c.double_lift(),
}


@pytest.mark.parametrize("name", CALLS)
def test_results_are_immutable_picklable_printable_and_drawn(awkward, name, monkeypatch):
    result = CALLS[name](*awkward)
    before, settings = result.table.copy(), dict(mpl.rcParams)
    table = result.table
    table.iloc[0] = table.iloc[-1]
    table["new"] = 1
    with pytest.raises(dataclasses.FrozenInstanceError):
        result.table = None
    loaded = pickle.loads(pickle.dumps(result))
    pd.testing.assert_frame_equal(loaded.table, before)
    assert str(loaded) == str(result) and "6,000 records" in str(result)
    assert "<table" in result._repr_html_() and f"{NAME}" not in result._repr_html_()
    monkeypatch.setattr(plt, "show", lambda: pytest.fail("a plot must not call show"))
    drawn = loaded.plot()
    several = name in ("effects", "relativities", "importance", "residuals", "lift", "compare")
    several |= name in ("stability", "tariff", "impact", "policy")
    assert isinstance(drawn, Figure if several else Axes)
    drawn.figure.savefig(io.BytesIO(), format="png", dpi=40)
    assert dict(mpl.rcParams) == settings


def legend_of(ax):
    return [text.get_text().strip() for text in ax.get_legend().get_texts()]


def test_a_curve_shows_its_numbers_unit_and_weak_stretches(fit):
    result, (_, ax) = gp.partial(fit, "vehicle_age"), plt.subplots()
    assert result.plot(ax) is ax
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("vehicle_age", "nclaims per expo")
    np.testing.assert_allclose(ax.lines[0].get_ydata(), result.table.estimate)
    assert {*legend_of(ax)} == {"PDP", "95% interval", "extrapolated", "thin data", "share of expo"}
    bars = ax.patches[0].get_data().values[::2]
    assert bars[5] / bars[9] == pytest.approx(result.table.share[5] / result.table.share[9])


def test_hue_and_options(awkward):
    ax = gp.ice(awkward[0], "power").plot(hue="zone")
    assert "_hidden" in legend_of(ax)
    with pytest.raises(gp.GlmpdpError, match="Did you mean 'zone'"):
        gp.ice(awkward[0], "power").plot(hue="zon")
    assert {"PDP", "ALE"} <= {
        *legend_of(gp.actual_vs_expected(awkward[0], "power").plot(pdp=True, ale=True))
    }
    with pytest.raises(gp.GlmpdpError, match="not a feature"):
        gp.actual_vs_expected(awkward[0], "sex").plot(pdp=True)


def test_a_hundred_levels_do_not_collide(book):
    data = book.assign(area="area " + (book.policy % 100).astype(str))
    ax = gp.partial(poisson("nclaims ~ area", data), "area").plot()
    ax.figure.canvas.draw()
    boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
    assert len(boxes) == 100 and all(a.x1 <= b.x0 for a, b in pairwise(boxes))


def test_cells_with_no_data_are_masked(fit):
    result = gp.partial(fit, "vehicle_age:odometer", points=15)
    mesh = result.plot().collections[0].get_array()
    assert mesh.mask.sum() == (result.table.share == 0).sum() > 0
