"""A tariff against the model's own predict."""

import numpy as np
import pandas as pd
import pytest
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

EXACT = [
    "pd.cut(age, [17, 25, 40, 60, 100])", "pd.cut(odometer, [0, 50.5, 120, 9000], right=False)",
    "I(power > 80)", "C(np.digitize(vehicle_age, [3, 10]))", "zone", "sex * fuel",
    "I(age < 30):sex", "I(true_rate >= 0.15)", "np.floor(np.minimum(power, 120) / 40)",
]  # fmt: skip


@pytest.fixture(scope="module")
def holdout():
    return gp.datasets.motor(3000, seed=7)


@settings(max_examples=15)
@given(st.lists(st.sampled_from(EXACT), min_size=1, max_size=4, unique=True))
def test_bands_levels_and_interactions_are_exact(book, holdout, terms):
    fit = poisson("nclaims ~ " + " + ".join(terms), book, exposure=book.expo)
    rates = gp.tariff(fit)
    edges = holdout[:8].assign(
        odometer=[50.5, 120] * 4, true_rate=0.15, age=[25, 26, 29, 30] * 2, power=80
    )
    for data in (holdout, edges):
        assert_allclose(rates.price(data), fit.predict(data), rtol=1e-9)
    assert rates.error.max < 1e-9


@pytest.mark.parametrize("tolerance", [0.01, 0.025, 0.1])
@pytest.mark.parametrize("term", ["bs(age, df=4) * sex", "np.log(true_rate)", "odometer"])
def test_a_smooth_effect_keeps_within_the_tolerance(book, term, tolerance):
    fit = poisson(f"nclaims ~ {term}", book, exposure=book.expo)
    rates = gp.tariff(fit, tolerance=tolerance)
    gaps = (rates.price(book) / fit.predict(book) - 1).abs()
    assert gaps.max() <= tolerance
    assert rates.error == approx((np.average(gaps, weights=book.expo), gaps.max()))


def test_a_line_gets_the_fewest_bands_with_round_edges_and_a_cap_is_kept():
    d = pd.DataFrame({"x": np.linspace(0, 100, 5001)})
    fit = poisson("y ~ np.minimum(x, 80)", d.assign(y=np.exp(np.minimum(d.x, 80) / 200)))
    table = gp.tariff(fit, tolerance=0.03).table
    assert len(table) == np.ceil(0.4 / (2 * np.log(1.03))) + 1 and table.start.iloc[-1] == 80
    assert (table.start % 0.5 == 0).all()


def test_bases_own_edges_intervals_and_what_lies_beyond(book, holdout):
    fit = poisson("nclaims ~ age + C(zone, Treatment('rural'))", book, exposure=book.expo)
    rates = gp.tariff(fit, bands={"age": [17, 30, 50, 95]}, base={"age": 20})
    assert rates.bands["age"].labels == ["up to 30", "31 to 50", "51 and over"]
    assert rates.table.loc["age"].relativity.iloc[0] == rates.table.relativity["zone", "rural"] == 1
    wanted = np.exp(fit.conf_int().filter(like="urban", axis=0).iloc[0])
    assert_allclose(rates.table.loc[("zone", "urban"), ["lower", "upper"]].astype(float), wanted)
    assert_allclose(rates.price(holdout.assign(age=140)), rates.price(holdout.assign(age=60)))
    with pytest.raises(gp.GlmpdpError, match="'moon'"):
        rates.price(holdout.assign(zone="moon"))
    with pytest.warns(gp.GlmpdpWarning, match="no price"):
        assert rates.price(holdout.assign(age=np.nan)).isna().all()


def test_controls_and_products(book, holdout):
    d = book.assign(year=2020 + book.policy % 3)
    frequency = poisson("nclaims ~ C(year) * fuel + zone", d, exposure=d.expo)
    severity = smf.glm("average ~ I(power > 70) + fuel", d[d.nclaims > 0], family=GAMMA).fit()
    rates = gp.tariff(gp.product(gp.explain(frequency, controls={"year": 2022}), severity))
    wanted = frequency.predict(holdout.assign(year=2022)) * severity.predict(holdout)
    assert_allclose(rates.price(holdout), wanted, rtol=1e-9)


def test_a_model_that_no_table_can_hold_is_refused(book, booster):
    for model, why in [
        (gp.explain(booster, book), "not a GLM"),
        (smf.ols("nclaims ~ age", book).fit(), "identity"),
        (poisson("nclaims ~ age * sex * fuel", book), "more than two"),
        (poisson("nclaims ~ age", book, exposure=book.expo, offset=book.power / 100), "offset"),
    ]:
        with pytest.raises(gp.GlmpdpError, match=why):
            gp.tariff(model)
