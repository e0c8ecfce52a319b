import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import glmpdp as gp
from tests.helpers import AGES, curve, links, loop, poisson


def test_scales(d):
    fit = poisson("n ~ age + zone", d, exposure=d.expo)
    assert_allclose(curve(fit, scale="relativity", base=20), [1, 2, 4, 8])
    assert_allclose(curve(fit, scale="relativity", base=25), np.array([1, 2, 4, 8]) / np.sqrt(2))
    assert_allclose(curve(fit, scale="link"), np.log([0.1, 0.2, 0.4, 0.8]) + 0.2 * np.log(3))
    zones = gp.partial(fit, "zone", scale="relativity")
    assert zones.base == "rural"
    assert_allclose(zones.table[["estimate", "share"]], [[1, 0.8], [3, 0.2]])


def test_by_and_two_way(book, fit):
    grouped = gp.partial(fit, "age", by="zone", grid=[25, 60]).table
    assert grouped.index.names == ["age", "zone"] and grouped.share.sum() == pytest.approx(1)
    for zone, rows in book.groupby("zone"):
        assert_allclose(
            grouped.estimate.xs(zone, level="zone"),
            loop(fit.predict, rows, "age", [25, 60], rows.expo),
        )
    pair = gp.partial(fit, "age:sex", grid={"age": [60, 25]})
    assert list(pair.table.index) == [(60, "female"), (60, "male"), (25, "female"), (25, "male")]
    assert pair.support.index.equals(pair.table.index)
    for (age, sex), estimate in pair.table.estimate.items():
        assert estimate == pytest.approx(
            np.average(fit.predict(book.assign(age=age, sex=sex)), weights=book.expo)
        )
    assert gp.partial(fit, "age", by="odometer").table.index.get_level_values(1).nunique() == 5
    relative = gp.partial(
        fit,
        ("age", "sex"),
        scale="relativity",
        base={"age": 25, "sex": "male"},
        grid={"age": [60, 25]},
    )
    assert_allclose(relative.table.estimate, pair.table.estimate / pair.table.estimate.iloc[3])


def test_a_columns_exact_name_wins_and_collides_with_nothing():
    d = pd.DataFrame(
        {"a": [1.0, 2, 3], "b": [3.0, 1, 2], "a:b": [5.0, 7, 6], "estimate": [0.0, 1, 0]}
    )
    model = gp.explain(lambda f: f.a * f.b + f["a:b"] + 2 * f.estimate, d)
    assert gp.partial(model, "a:b").table.index.name == "a:b"
    assert_allclose(np.diff(gp.partial(model, "estimate").table["estimate"]), 2)


def test_ice(book, fit):
    raw = gp.ice(fit, "age", grid=AGES)
    rows = book.loc[raw.curves.index]
    assert len(rows) == 200 and rows.index.is_monotonic_increasing
    assert_allclose(raw.curves[30], fit.predict(rows.assign(age=30)))
    assert_allclose(raw.table.estimate, curve(fit))
    centred = gp.ice(fit, "age", grid=AGES, center=True, base=35, rows="all")
    assert_allclose(
        centred.curves[50], fit.predict(book.assign(age=50)) - fit.predict(book.assign(age=35))
    )
    assert_allclose(centred.table.estimate, np.average(centred.curves, 0, book.expo))
    assert len(gp.ice(fit, "power", scale="relativity").curves.round(10).drop_duplicates()) == 1
    assert len(gp.ice(fit, "age", scale="relativity").curves.round(10).drop_duplicates()) == 2
    assert not raw.curves.index.equals(gp.ice(fit, "age", seed=1).curves.index)


def test_effects_are_the_partials(fit):
    found = gp.effects(fit)
    assert list(found) == gp.explain(fit).features
    for name in found:
        assert_allclose(
            found.table.loc[name].to_numpy(float), gp.partial(fit, name).table.to_numpy(float)
        )


@pytest.mark.parametrize(
    "family",
    [
        sm.families.Binomial(),
        sm.families.Binomial(links.Identity()),
        sm.families.Poisson(links.Identity()),
    ],
)
def test_bands_stay_within_the_means_range(family):
    d = pd.DataFrame({"g": ["a"] * 12 + ["b"] * 12, "y": [1] + [0] * 11 + [0] + [1] * 11})
    table = gp.partial(smf.glm("y ~ g", d, family=family).fit(), "g").table
    assert (table.estimate - 1.96 * table.std_error).min() < 0 < table.lower.min()
    assert table.upper.max() < 1 or isinstance(family, sm.families.Poisson)


@pytest.mark.parametrize(
    "values",
    [
        np.r_[np.zeros(3900), 1:101],
        np.arange(200) * 1e-11,
        np.arange(200) % 2 == 0,
        pd.date_range("2020", periods=300),
        pd.date_range("2020", periods=300, tz="CET"),
        np.r_[np.inf, -np.inf, 1:99],
    ],
)
def test_default_grids_are_distinct_and_reach_the_tail(values):
    d = pd.DataFrame({"x": values})
    finite = d.x[~d.x.isin([np.inf, -np.inf])] if d.x.dtype.kind == "f" else d.x
    result = gp.partial(gp.explain(lambda f: (f.x > finite.min()) * 1.0, d), "x")
    grid = result.table.index
    assert grid.is_unique and len(grid) == min(50, finite.nunique())
    assert (grid[0], grid[-1]) == (finite.min(), finite.max())
    assert list(result.table.estimate) == [0] + [1] * (len(grid) - 1)
    assert result.table.share.sum() == pytest.approx(1) and len(result.ends) == 2
    result.plot().figure.canvas.draw()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda m: gp.partial(m, "agee"), "Did you mean 'age'"),
        (lambda m: gp.partial(m, "expo"), "does not use"),
        (lambda m: gp.partial(m, "age:zon"), "Did you mean 'zone'"),
        (lambda m: gp.partial(m, ("age", "age")), "two different"),
        (lambda m: gp.partial(m, "age", scale="respons"), "Did you mean 'response'"),
        (lambda m: gp.partial(m, "age", level=95), "between 0 and 1"),
        (lambda m: gp.partial(m, "age", points=1), "at least 2"),
        (lambda m: gp.partial(m, "age", points=10**9), "limit"),
        (lambda m: gp.partial(m, "age", grid=range(10**9)), "limit"),
        (lambda m: gp.partial(m, "age", grid=[]), "at least one"),
        (lambda m: gp.partial(m, "age", grid=["old"]), "cannot take"),
        (lambda m: gp.partial(m, "age", grid=[np.nan]), "missing"),
        (lambda m: gp.partial(m, "age", by="zon"), "Did you mean 'zone'"),
        (lambda m: gp.partial(m, "age", base=30), "relativity"),
        (lambda m: gp.partial(m, "age:zone", grid=[1, 2]), "dict"),
        (lambda m: gp.ice(m, "age", rows="some"), '"all"'),
        (
            lambda m: gp.partial(gp.explain(lambda f: f.c, pd.DataFrame({"c": [1, 1]})), "c"),
            "constant",
        ),
    ],
)
def test_bad_arguments(d, call, cause):
    with pytest.raises(gp.GlmpdpError, match=cause):
        call(gp.explain(poisson("n ~ age + zone", d, exposure=d.expo)))


def test_limits_on_cells():
    d = pd.DataFrame({"a": np.arange(60_000.0), "b": np.random.default_rng(0).random(60_000)})
    model = gp.explain(lambda f: f.a + f.b, d)
    with pytest.raises(gp.GlmpdpError, match="limit of 500,000,000"):
        gp.ice(model, "a", points=10_000, rows="all")
    with pytest.raises(gp.GlmpdpError, match="limit of 250,000"):
        gp.partial(model, "a:b", points=1000)


def test_ale_reaches_a_lone_outlier():
    d = pd.DataFrame({"x": np.append(np.linspace(0, 10, 99), 1000)})
    effect = gp.ale(gp.explain(lambda f: np.minimum(f.x, 10), d), "x").table.estimate
    assert effect.iloc[-1] - effect.iloc[0] == pytest.approx(10)


def test_ale_does_not_extrapolate_and_overlays_the_pdp(d):
    random = np.random.default_rng(0)
    data = pd.DataFrame({"a": random.uniform(0, 1, 5000)})
    data["b"] = data.a + random.uniform(-0.05, 0.05, 5000)
    model = gp.explain(lambda f: 2 * f.a + 100 * ((f.a - f.b).abs() > 0.2), data)
    effect = gp.ale(model, "a").table.estimate
    assert_allclose(effect, 2 * effect.index, atol=1e-9)
    assert (gp.partial(model, "a").table.estimate > 40).all()
    fit = poisson("n ~ age + zone", d, exposure=d.expo)
    for name in ("age", "zone"):
        assert_allclose(
            gp.ale(fit, name, scale="link").table.estimate, curve(fit, name, None, scale="link")
        )
    assert_allclose(gp.ale(fit, "zone", scale="relativity").table.estimate, [1, 3])


def test_relativities_are_exp_of_the_coefficients(book, fit):
    found = gp.relativities(fit, base={"zone": "island", "age": 33.5})
    wanted = np.exp(fit.conf_int().assign(estimate=fit.params))
    for zone in ("rural", "town", "urban"):
        assert_allclose(
            found.table.loc[("zone", zone), ["lower", "upper", "estimate"]].astype(float),
            wanted.loc[f"zone[T.{zone}]"],
        )
    assert_allclose(found.table.loc["zone"].weight, book.groupby("zone").expo.sum())
    assert found.base["fuel"] == "petrol" and found.table.estimate["age", 33.5] == 1
    assert list(found.pairs) == ["age:sex"]
    assert found.pairs["age:sex"].table.estimate[33.5, "male"] == 1
    logit = smf.glm("I(1 * (nclaims > 0)) ~ age", book, family=sm.families.Binomial()).fit()
    assert "odds" in str(gp.relativities(logit)) and "odds" not in str(found)
