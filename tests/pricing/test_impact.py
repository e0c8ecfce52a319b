"""The impact of new prices, against sums worked out directly."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pytest import approx

import glmpdp as gp
from tests.helpers import (
    GAMMA,
    poisson,
)


@pytest.fixture(scope="module")
def d(book):
    return book.assign(premium=3 * book.true_rate)


def test_changes_and_totals(d, fit):
    found, new = gp.impact("premium", fit, d), fit.predict(d)
    changes = new * (d.expo @ d.premium) / (d.expo @ new) / d.premium - 1
    assert_allclose(found.changes, changes)
    middle = d[changes.between(-0.05, 0.05)]
    row = found.table.loc[0.0]
    assert (row.records, row.actual) == (len(middle), approx(middle.nclaims.sum()))
    assert row.loss_ratio_current == approx(middle.nclaims.sum() / (middle.expo @ middle.premium))
    town = d.zone == "town"
    assert found.by("zone").change["town"] == approx(
        np.average(changes[town], weights=(d.expo * d.premium)[town])
    )
    assert_allclose(gp.impact("premium", fit, d, rebalance=False).changes, new / d.premium - 1)


@settings(max_examples=8)
@given(st.floats(0.01, 0.5), st.floats(0.01, 0.5))
def test_a_cap_holds_and_so_does_the_total(d, fit, down, up):
    found = gp.impact("premium", fit, d, cap=(-down, up))
    assert found.changes.between(-down, up).all()
    assert found.table.proposed.sum() == approx(d.expo @ d.premium)
    assert_allclose(found.parts.sum(axis=1), np.log1p(found.changes), atol=1e-12)


def test_the_driver_is_the_feature_that_changed(d, booster):
    old, new = (poisson(f"nclaims ~ fuel{more}", d, exposure=d.expo) for more in ("", " + zone"))
    for current in (old, gp.tariff(old), "old"):
        found = gp.impact(current, new, d.assign(old=7 * old.predict(d)))
        assert found.drivers.index[0] == "zone" and found.drivers.share.iloc[0] == approx(
            1, abs=0.01
        )
    found = gp.impact(old, booster)
    assert_allclose(found.parts.sum(axis=1), np.log1p(found.changes), atol=1e-12)


def test_bad_prices_are_named(d, fit):
    with pytest.raises(gp.GlmpdpError, match="amount for each record"):
        gp.impact("written", fit, d.assign(written=d.premium * d.expo))
    with pytest.raises(gp.GlmpdpError, match="Widen cap"):
        gp.impact("premium", fit, d, rebalance=False, cap=0.1)
    for gap in (0.0, np.nan):
        with pytest.warns(gp.GlmpdpWarning, match="60 records"):
            found = gp.impact("premium", fit, d.assign(premium=d.premium.mask(d.policy <= 60, gap)))
        assert len(found.changes) == len(d) - 60


def test_two_tariffs_keep_their_models_exposure_and_features(book):
    sides = ("fuel", "zone + I(age < 25)", "1")
    old, new, null = (poisson(f"nclaims ~ {side}", book, exposure=book.expo) for side in sides)
    other = gp.datasets.motor(3000, seed=5)
    found, direct = gp.impact(gp.tariff(old), gp.tariff(new), other), gp.impact(old, new, other)
    assert found.table.current.sum() == approx(other.expo @ old.predict(other))
    assert_allclose(found.table, direct.table)
    assert_allclose(found.drivers, direct.drivers.loc[found.drivers.index])
    flat = gp.impact(gp.tariff(null), gp.tariff(new))
    assert {*flat.drivers.index} == {"zone", "age"}


def test_a_cap_is_a_part_of_its_own_and_the_outermost_edge(d, fit):
    capped, free = gp.impact("premium", fit, d, cap=0.15), gp.impact("premium", fit, d)
    assert_allclose(capped.drivers, free.drivers)
    assert_allclose(capped.parts.sum(axis=1), np.log1p(capped.changes), atol=1e-12)
    assert (capped.labels[0], capped.labels[-1]) == ("-15% to -10%", "+10% to +15%")


def test_a_control_plays_no_part_in_the_ranking_and_the_tariff_says_what_it_costs(book):
    book = book.assign(nclaims=book.nclaims + (book.expo < 0.5) * (book.policy % 5 == 0))
    fit = poisson("nclaims ~ zone + np.log(expo)", book, exposure=book.expo)
    model, priced = gp.explain(fit, controls={"expo": 1}), fit.predict(book.assign(expo=1))
    level = book.nclaims.sum() / (book.expo @ priced)
    direct = gp.explain("rate", book.assign(rate=level * priced), exposure="expo", target="nclaims")
    assert gp.lift(model).gini == approx(gp.lift(direct).gini)
    assert gp.stability(model).scores.gini["in-sample"] == approx(gp.lift(direct).gini)
    short = 1 - 1 / level
    assert short > 0.1 and f"{short:.0%} less" in gp.tariff(model).shortfall


def test_written_premium_is_refused_however_the_exposure_is_spelt(book):
    fit = poisson("I(nclaims / expo) ~ zone", book, var_weights=book.expo)
    for proposed in (fit, gp.tariff(fit)):
        with pytest.raises(gp.GlmpdpError, match="in proportion to expo"):
            gp.impact("written", proposed, book.assign(written=300 * book.expo))


def test_a_rating_engine_that_matches_the_model_has_no_drivers(book, fit):
    found = gp.impact("premium", fit, book.assign(premium=(1500 * fit.predict(book)).round(2)))
    assert found.drivers.empty and found.parts.std().max() < 1e-4


def test_the_book_is_that_of_the_bound_model(book, fit):
    assert len(gp.impact(gp.explain(fit, book[:500]), fit).changes) == 500


def test_drivers_hold_a_control_at_its_value(book):
    book = book.assign(year=2020 + book.policy % 3)
    new = gp.explain(poisson("nclaims ~ C(year) * sex", book), controls={"year": 2022})
    drivers = gp.impact(poisson("nclaims ~ 1", book), new).drivers
    assert drivers.share.to_dict() == approx({"sex": 1})


def test_a_product_keeps_its_severitys_control(book):
    book = book.assign(year=2020 + book.policy % 3)
    claims = book[book.nclaims > 0]
    counts = poisson("nclaims ~ sex", book, exposure=book.expo)
    costs = smf.glm("average ~ fuel + year", claims, family=GAMMA, var_weights=claims.nclaims).fit()
    both = gp.product(counts, gp.explain(costs, controls={"year": 2022}))
    right = counts.predict(book) * costs.predict(book.assign(year=2022))
    assert_allclose(gp.tariff(both).price(book.drop(columns="year")), right)
    assert gp.validate(both).parts["severity"].model.controls == {"year": 2022}


def test_a_tariff_of_dummies_prices_its_design(book):
    x = sm.add_constant(pd.get_dummies(book[["zone"]], drop_first=True, dtype=float))
    fit = sm.GLM(book.nclaims, x, family=sm.families.Poisson(), exposure=book.expo).fit()
    assert_allclose(gp.tariff(fit).price(x[:50]), fit.predict(x[:50]))
    with pytest.raises(gp.GlmpdpError, match="raw data"):
        gp.tariff(fit).price(book)
    assert_allclose(gp.tariff(gp.explain(fit, book)).price(x), fit.predict(x))
