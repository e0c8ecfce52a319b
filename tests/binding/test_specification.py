"""A bound model keeps what it was told, and is safe from what happens later."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pytest import approx

import glmpdp as gp
from tests.helpers import (
    GAMMA,
    POISSON,
    curve,
    plain_book,
    poisson,
)


def test_a_label_or_a_round_trip_changes_no_number(fit, booster):
    bound = gp.compare({"glm": fit, "gbm": booster}).models["gbm"]
    assert_allclose(curve(gp.explain(bound, label="x")), curve(bound))
    assert_allclose(curve(gp.explain(gp.explain(fit, weights=None), weights="auto")), curve(fit))
    assert not np.allclose(curve(gp.explain(fit, weights=None)), curve(fit), rtol=1e-5)


def test_every_kind_of_explainer_pickles(book, fit, booster):
    severity = smf.glm("average ~ power", book[book.nclaims > 0], family=GAMMA).fit()
    function = gp.explain(lambda d: d.age / 100, book)
    for model in (gp.explain(fit), gp.explain(booster, book), gp.product(fit, severity), function):
        loaded = pickle.loads(pickle.dumps(model))
        assert_allclose(curve(loaded), curve(model))
        assert_allclose(curve(gp.explain(loaded, book[:900])), curve(gp.explain(model, book[:900])))


def test_a_later_refit_or_edit_does_not_reach_it():
    from sklearn.linear_model import PoissonRegressor

    d = plain_book()
    model = PoissonRegressor().fit(d[["x"]], d.y)
    bound, through = gp.explain(model, d), gp.explain(lambda q: model.predict(q[["x"]]), d)
    before = curve(bound, "x", [0.5])
    model.fit(d[["x"]], 10 * d.y)
    d["x"] = 0.0
    assert curve(bound, "x", [0.5]) == approx(before)
    with pytest.raises(gp.GlmpdpError, match="refitted or edited"):
        curve(through, "x", [0.5])


def test_controls_are_no_features_and_price_data_that_lacks_them(book):
    d = book.assign(year=2020 + book.policy % 3)
    fit = poisson("nclaims ~ age + C(year)", d, exposure=d.expo)
    model = gp.explain(fit, controls={"year": 2021})
    assert model.features == ["age"]
    for new in (book, book.assign(year=2030)):
        assert_allclose(gp.explain(model, new).predict(), fit.predict(book.assign(year=2021)))
    assert all("year" not in names for names in gp.suggest(model).table.features)
    with pytest.raises(gp.GlmpdpError, match="no input"):
        gp.explain(fit, controls={"yaer": 2021})


def test_a_null_model_of_arrays_ranks_nobody(book):
    ones = pd.DataFrame({"const": 1.0}, index=book.index)
    fit = sm.GLM(book.nclaims, ones, family=POISSON, offset=np.log(book.expo)).fit()
    assert gp.lift(fit).gini == approx(0, abs=1e-9)


@pytest.mark.parametrize("exposure", [lambda d: d.days / 365, lambda d: d.expo.clip(0.4, 0.9)])
def test_a_scaled_or_clipped_exposure_is_found_on_a_holdout(exposure):
    d, new = plain_book(), plain_book(seed=1)
    fit = poisson("y ~ x", d, offset=np.log(exposure(d)))
    assert_allclose(gp.explain(fit, new).records.exposure, exposure(new))


def test_rates_with_exposure_as_frequency_weights_are_not_overdispersed():
    d = plain_book()
    fit = poisson("I(y / expo) ~ x", d, freq_weights=d.expo)
    assert gp.residuals(fit).dispersion == approx(1, abs=0.1)


def test_weights_after_remove_data():
    d = plain_book()
    fit = smf.glm("cost ~ x + g", d, family=GAMMA, var_weights=d.w).fit()
    wanted = curve(fit, "x", [0.5])
    fit.remove_data()
    assert curve(gp.explain(fit, weights="w"), "x", [0.5]) == approx(wanted)


def test_a_severity_in_logs_is_smeared_to_money(book, fit):
    claims = book[book.nclaims > 0]
    severity = smf.ols("np.log(average) ~ power", claims).fit()
    wanted = fit.predict(book) * np.exp(severity.predict(book)) * np.exp(severity.resid).mean()
    assert_allclose(gp.product(fit, severity).predict(), wanted)


def test_a_band_moves_with_its_source_across_a_product_and_a_comparison(book):
    d = book.assign(band=pd.cut(book.age, [0, 25, 40, 60, 120]))
    frequency = poisson("nclaims ~ band", d, exposure=d.expo)
    severity = smf.glm("average ~ age", d[d.nclaims > 0], family=GAMMA).fit()
    two = d[d.age.isin([20, 45])].drop_duplicates("age").sort_values("age")
    assert_allclose(
        curve(gp.product(frequency, severity), grid=[20, 45]),
        frequency.predict(two) * severity.predict(two),
    )
    both = gp.compare({"bands": frequency, "line": poisson("nclaims ~ age", d, exposure=d.expo)})
    assert_allclose(
        both.partial("age", grid=[20, 45]).table.estimate["bands"], frequency.predict(two)
    )


@pytest.mark.filterwarnings("error")
def test_the_advice_on_totals_suits_the_model(book):
    from sklearn.linear_model import LinearRegression, LogisticRegression

    d = book.assign(claimed=book.nclaims > 0, premium=3 * book.true_rate)
    classifier = LogisticRegression(class_weight="balanced").fit(d[["age"]], d.claimed)
    claims = d[d.claimed]
    logs = LinearRegression().fit(claims[["age"]], np.log(claims.average))
    for words, model, data, options in [
        ("class weights", classifier, d, {"target": "claimed"}),
        ("logarithm", logs, claims, {"target": "average"}),
        ("loadings", "premium", d, {"target": "nclaims", "exposure": "expo"}),
    ]:
        with pytest.warns(gp.GlmpdpWarning, match=words) as caught:
            gp.explain(model, data, **options)
        assert "offset" not in str(caught[0].message)


@pytest.mark.parametrize(
    "call",
    [
        lambda fit: gp.explain(fit, {"age": 30}),
        lambda fit: gp.explain(fit, features=3),
        lambda fit: gp.explain(fit, covariance="robust"),
        lambda fit: gp.explain(fit, cluster=np.zeros(6000)),
        lambda fit: gp.explain(type(fit)),
        lambda fit: gp.actual_vs_expected(fit, "age", bins=[30, 20]),
        lambda fit: gp.actual_vs_expected(fit, "zone", bins=[1, 2]),
        lambda fit: gp.actual_vs_expected(fit, {"age"}),
        lambda fit: gp.ice(fit, "age").plot(hue=[1, 2]),
        lambda fit: gp.ale(fit, "age", accumulate="log"),
        lambda fit: gp.relativities(fit, grid=[1, 2]),
    ],
)
def test_an_odd_argument_is_refused(fit, call):
    with pytest.raises(gp.GlmpdpError):
        call(fit)
