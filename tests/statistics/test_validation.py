import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy import stats

import glmpdp as gp
from tests.helpers import AGES, FEATURES, as_categories, curve, links, poisson


def brute_force_h(predict, data, a, b, weights):
    def centred(names):
        values = [
            np.average(predict(data.assign(**{n: data[n].iloc[i] for n in names})), weights=weights)
            for i in range(len(data))
        ]
        return values - np.average(values, weights=weights)

    joint = centred([a, b])
    rest = np.average((joint - centred([a]) - centred([b])) ** 2, weights=weights)
    return rest / np.average(joint**2, weights=weights), np.sqrt(rest)


@pytest.mark.parametrize("scale", ["link", "response"])
def test_h_equals_its_definition(book, scale):
    data = book[:30].assign(y=lambda d: d.true_rate)
    fit = poisson("y ~ age * power * sex + I(odometer / age)", data, var_weights=data.expo)
    table = gp.interactions(fit, scale=scale).table

    def predict(frame):
        return np.log(fit.predict(frame)) if scale == "link" else fit.predict(frame)

    for pair in ("age:power", "age:odometer"):
        wanted = brute_force_h(predict, data, *pair.split(":"), data.expo)
        assert_allclose(table.loc[pair, ["h2", "strength"]].astype(float), wanted, rtol=1e-7)
    assert table.strength.is_monotonic_decreasing and not table.in_formula["power:odometer"]


def test_a_log_link_invents_no_interaction(d):
    model = gp.explain(poisson("n ~ age + zone", d, exposure=d.expo), weights=None)
    assert gp.interactions(model).table.h2["age:zone"] == 0
    assert gp.interactions(model, scale="response").table.h2["age:zone"] == pytest.approx(0.14375)


def test_h_is_not_clipped_and_has_no_zero_denominator():
    d = pd.DataFrame(
        {"a": [0.0, 1, 2, 3], "b": [0.0, 1, 2, 3.1], "c": [1.0, 0, 0, 1], "e": [0.0, 1, 0, 1]}
    )
    table = gp.interactions(gp.explain(lambda f: (f.a - f.b) ** 2, d)).table
    assert table.h2["a:b"] > 1 and np.isnan(table.h2["c:e"])


def test_sampling_is_stated(book, fit, booster):
    assert "all records" in str(gp.interactions(fit))
    assert "1,000 records, drawn with seed 0" in str(gp.interactions(gp.explain(booster, book)))


def test_importance():
    random = np.random.default_rng(0)
    d = pd.DataFrame(
        {
            "a": random.normal(size=4000),
            "b": random.normal(size=4000),
            "s": [-1.0, 1] * 2000,
            "idle": random.random(4000),
        }
    )

    def truth(f):
        return f.a + 3 * f.b * f.s

    d["y"] = truth(d) + random.normal(size=4000)
    table = gp.importance(gp.explain(truth, d, target="y", family="gaussian")).table
    # Shuffling a term of variance v adds 2 v to the mean squared error.
    assert_allclose(table.permutation[["a", "b", "idle"]], [2, 18, 0], rtol=0.08)
    assert_allclose(table.loc[["a", "b"], ["curve", "ice"]], [[1, 1], [0, 3]], atol=0.1)
    assert table.index[-1] == "idle" and table.permutation_sd["a"] > 0
    assert "target=" in str(gp.importance(gp.explain(truth, d)))
    assert "family=" in str(gp.importance(gp.explain(truth, d, target="y")))


def test_actual_equals_expected_in_each_fitted_level(book, fit):
    table = gp.actual_vs_expected(fit, "zone").table
    totals = book.groupby("zone")[["nclaims", "expo"]].sum()
    assert_allclose(table.ratio, 1, rtol=1e-7)
    assert_allclose(table.actual, totals.nclaims / totals.expo)
    assert_allclose(table.upper, stats.chi2.ppf(0.975, 2 * totals.nclaims + 2) / 2 / totals.expo)
    assert_allclose(table.lower, stats.chi2.ppf(0.025, 2 * totals.nclaims) / 2 / totals.expo)


def test_bins_are_of_equal_weight_and_rare_levels_pooled(book, fit):
    assert_allclose(
        gp.actual_vs_expected(fit, "true_rate", bins=10).table.weight,
        book.expo.sum() / 10,
        rtol=0.12,
    )
    data = book.assign(
        make=np.where(book.policy <= 12, book.policy.astype(str), "common"),
        gap=book.age.where(book.policy > 100),
    )
    model = gp.explain(fit, data)
    assert gp.actual_vs_expected(model, "make").table.records.to_dict() == {
        "common": 5988,
        "other (12 levels)": 12,
    }
    assert gp.actual_vs_expected(model, "gap").table.records.iloc[-1] == 100
    assert gp.actual_vs_expected(model, "vehicle_age", bins=40).table.records.min() >= 50


def simulated(name, n=4000, seed=0):
    random = np.random.default_rng(seed)
    d = pd.DataFrame({"x": random.normal(size=n), "w": random.integers(1, 4, n).astype(float)})
    mean, options, left = np.exp(0.3 * d.x - 0.5), {"var_weights": d.w}, "y"
    if name == "poisson":
        d["y"], family, options = (
            random.poisson(mean * d.w),
            sm.families.Poisson(),
            {"exposure": d.w},
        )
    elif name == "rate":
        d["y"], family = random.poisson(mean * d.w) / d.w, sm.families.Poisson()
    elif name == "gamma":
        d["y"], family = random.gamma(2 * d.w, mean / (2 * d.w)), sm.families.Gamma(links.Log())
    elif name == "inverse gaussian":
        d["y"], family = random.wald(mean, 20 * d.w), sm.families.InverseGaussian(links.Log())
    elif name == "tweedie":
        claims = random.poisson(d.w * mean**0.5 / 0.5)
        d["y"], family = (
            random.gamma(claims, 0.5 * mean**0.5 / d.w),
            sm.families.Tweedie(var_power=1.5),
        )
    elif name == "negative binomial":
        d["y"], family, options = (
            random.negative_binomial(2, 2 / (2 + mean)),
            sm.families.NegativeBinomial(alpha=0.5),
            {},
        )
    else:
        trials = d.w.astype(int) if name == "trials" else 1
        d["y"], family, options = (
            random.binomial(trials, mean / (1 + mean)),
            sm.families.Binomial(),
            {},
        )
        left = "y + I(w - y)" if name == "trials" else "y"
    return smf.glm(f"{left} ~ x", d, family=family, **options).fit()


KINDS = [
    "poisson",
    "rate",
    "gamma",
    "inverse gaussian",
    "tweedie",
    "negative binomial",
    "binary",
    "trials",
]


@pytest.mark.parametrize("name", KINDS)
def test_residuals_equal_statsmodels_and_quantiles_are_normal(name):
    fit = simulated(name)
    influence = fit.get_influence(observed=False)
    table = gp.residuals(fit).table
    assert_allclose(table.fitted, fit.fittedvalues)
    assert_allclose(table.deviance, fit.resid_deviance, atol=1e-7)
    assert_allclose(table.pearson, fit.resid_pearson)
    assert_allclose(table.leverage, influence.hat_matrix_diag)
    assert_allclose(table.cooks, influence.cooks_distance[0])
    assert stats.kstest(table["quantile"], "norm").pvalue > 0.01


def test_dispersion(book):
    fit = simulated("poisson")
    found = gp.residuals(fit)
    assert (
        found.dispersion == pytest.approx(fit.pearson_chi2 / fit.df_resid)
        and found.dispersion_p > 0.05
    )
    wide = gp.residuals(poisson("y ~ x", simulated("negative binomial").model.data.frame))
    assert wide.dispersion > 1.2 and wide.dispersion_p < 1e-6
    assert stats.kstest(wide.table["quantile"], "norm").pvalue < 0.01
    ols = smf.ols("amount ~ age + zone", book).fit()
    assert_allclose(gp.residuals(ols).table.cooks, ols.get_influence().cooks_distance[0])


def test_lift_and_gini_with_ties():
    d = pd.DataFrame({"rate": [1.0, 1, 1, 3], "y": [0.0, 3, 0, 3]})
    for rows in ([0, 1, 2, 3], [3, 1, 0, 2]):
        found = gp.lift(gp.explain("rate", d.iloc[rows], target="y"), bins=2)
        assert_allclose(found.table, [[2, 1, 1], [2, 2, 2]])
        assert found.gini == pytest.approx(0.25)
    assert gp.lift(gp.explain("rate", d.assign(rate=1.5), target="y")).gini == pytest.approx(0)


def test_what_is_lacking_is_named(book):
    bare = gp.explain(lambda f: f.true_rate, book, exposure="expo", features=["true_rate"])
    for call in (gp.lift, gp.residuals, lambda m: gp.actual_vs_expected(m, "age")):
        with pytest.raises(gp.GlmpdpError, match="target="):
            call(bare)
    with pytest.raises(gp.GlmpdpError, match="family="):
        gp.residuals(gp.explain(bare, target="nclaims"))
    with pytest.raises(gp.GlmpdpError, match="column of rates"):
        gp.partial(gp.explain("true_rate", book), "age")


@pytest.fixture(scope="module")
def severity(book):
    claims = book[book.nclaims > 0]
    return smf.glm(
        "average ~ age + np.log(power) + vehicle_age",
        claims,
        family=sm.families.Gamma(links.Log()),
        var_weights=claims.nclaims,
    ).fit()


def test_product_of_two_glms(book, fit, severity):
    premium = gp.product(fit, severity)
    assert (premium.engine, premium.link, premium.unit) == (
        "formula",
        "log",
        "pure premium per expo",
    )
    wanted = [
        np.average(
            fit.predict(book.assign(age=a)) * severity.predict(book.assign(age=a)),
            weights=book.expo,
        )
        for a in AGES
    ]
    assert_allclose(curve(premium), wanted)
    row = gp.partial(premium, "vehicle_age", grid=[1], scale="relativity", base=0).table.iloc[0]
    assert row.std_error / row.estimate == pytest.approx(
        np.hypot(fit.bse["vehicle_age"], severity.bse["vehicle_age"])
    )
    assert gp.check(premium).shapes.observed["power"] == "proportional"
    totals = book.groupby("sex")[["amount", "expo"]].sum()
    assert_allclose(gp.actual_vs_expected(premium, "sex").table.actual, totals.amount / totals.expo)
    assert_allclose(gp.explain(premium, book[:500]).predict(), premium.predict()[:500])
    assert np.isfinite(gp.residuals(premium).table["quantile"]).all()


def test_product_with_a_booster(book, booster, severity):
    premium = gp.product(gp.explain(booster, book, exposure="expo", target="nclaims"), severity)
    x = as_categories(book[FEATURES])
    wanted = [
        np.average(
            booster.predict(x.assign(age=a)) * severity.predict(book.assign(age=a)),
            weights=book.expo,
        )
        for a in AGES
    ]
    assert_allclose(curve(premium), wanted)
    assert (
        len(gp.check(premium).shapes) == 7
        and gp.importance(premium).table.permutation.notna().all()
    )


def test_product_finds_the_cost_and_refuses_what_is_no_severity(book, fit, severity):
    claims = book[book.nclaims > 0].assign(cost=lambda d: d.amount / d.nclaims)
    gamma = sm.families.Gamma(links.Log())
    own = smf.glm("cost ~ power", claims, family=gamma, var_weights=claims.nclaims).fit()
    total = gp.lift(gp.product(fit, own)).table.actual.mean()
    assert total == pytest.approx(book.amount.sum() / book.expo.sum())
    with pytest.warns(gp.GlmpdpWarning, match="total cost"):
        gp.product(fit, smf.glm("amount ~ power", claims, family=gamma).fit())
    with pytest.raises(gp.GlmpdpError, match="frequency model first"):
        gp.product(severity, fit)


def test_intervals_of_pure_premium_withstand_short_exposures(book, fit, severity):
    data = book.copy()
    data.loc[data.nlargest(3, "amount").index, "expo"] = 0.003
    premium = gp.product(fit, severity).predict()
    model = gp.explain(
        "p", data.assign(p=premium), exposure="expo", target="amount", family="tweedie"
    )
    table = gp.actual_vs_expected(model, "sex").table
    error = (data.amount**2).groupby(data.sex).sum() ** 0.5 / data.expo.groupby(data.sex).sum()
    assert_allclose(table.upper - table.lower, 2 * 1.96 * error, rtol=0.25)
