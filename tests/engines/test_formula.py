"""The formula engine against loops over the fit's own `predict`."""

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import glmpdp as gp
from tests.helpers import links, loop, poisson

TERMS = [
    "a", "np.log(a)", "bs(a, df=4)", "cr(b, df=3, constraints='center')", "I(b**2)", "g", "C(k)",
    "C(h, Sum)", "a:b", "a*g", "h/b", "I(a/b)", "I(a/k):h", "bs(b, df=3):a", "g:h", "a:b:h",
    "te(cr(a, df=3), cr(b, df=3), constraints='center')", "standardize(b)", "I(a > 2)", "k",
]  # fmt: skip
FAMILIES = [
    sm.families.Gaussian(),
    sm.families.Poisson(),
    sm.families.Gamma(links.Log()),
    sm.families.Gamma(),
    sm.families.InverseGaussian(),
    sm.families.Tweedie(var_power=1.5),
    sm.families.Poisson(links.Sqrt()),
    *(
        sm.families.Binomial(link())
        for link in (links.Logit, links.Probit, links.CLogLog, links.LogLog, links.Cauchy)
    ),
]


def random_book(seed, n=400):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "a": random.uniform(1, 3, n),
            "b": random.uniform(1, 2, n).round(1 + 5 * (seed % 2)),
            "g": random.choice(list("xyz"), n),
            "h": random.choice(["no", "yes"], n),
            "k": random.integers(1, 5, n),
            "y": random.uniform(0.4, 0.6, n),
            "w": random.uniform(0.5, 2, n),
        }
    )


@settings(max_examples=70)
@given(
    st.lists(st.sampled_from(TERMS), min_size=1, max_size=4, unique=True),
    st.sampled_from(FAMILIES),
    st.sampled_from([None, "var_weights", "freq_weights", "offset"]),
    st.integers(0, 1000),
)
def test_equals_a_loop_over_predict(terms, family, role, seed):
    data = random_book(seed)
    vectors = {} if role is None else {role: data.w / 50 if role == "offset" else data.w}
    fit = smf.glm("y ~ " + " + ".join(terms), data, family=family, **vectors).fit()
    explainer, weights = gp.explain(fit), data.w if role and "weights" in role else None
    assert explainer.engine == "formula"
    feature = explainer.features[seed % len(explainer.features)]
    table = gp.partial(explainer, feature, points=30).table.dropna().iloc[::6]

    if role == "offset" and explainer.link == "log":  # which is an exposure
        weights = np.exp(vectors.pop("offset"))

    def predict(frame):
        return fit.predict(frame, offset=vectors.get("offset"))

    assert_allclose(table.estimate, loop(predict, data, feature, table.index, weights), rtol=1e-9)


@pytest.mark.parametrize(
    "family", FAMILIES[:4] + FAMILIES[7:9], ids=lambda f: type(f.link).__name__
)
@pytest.mark.parametrize(
    "terms", ["a + g", "bs(a, df=4) * h + b", "a * b + g", "I(a/b):h + C(k) * a"]
)
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC0"])
def test_errors_equal_the_delta_method_by_hand(family, terms, cov_type):
    data = random_book(3)
    fit = smf.glm(f"y ~ {terms}", data, family=family, var_weights=data.w).fit(cov_type=cov_type)
    table = gp.partial(fit, "a").table.iloc[::12]
    info = patsy.dmatrix(terms, data).design_info
    for value, error in table.std_error.items():
        x = np.asarray(patsy.build_design_matrices([info], data.assign(a=value))[0])
        gradient = np.average(x * family.link.inverse_deriv(x @ fit.params)[:, None], 0, data.w)
        assert error == pytest.approx(np.sqrt(gradient @ fit.cov_params() @ gradient), rel=1e-7)


@pytest.mark.parametrize("link", [links.Logit, links.Probit, links.CLogLog])
def test_interpolation_holds_for_strong_effects(link):
    data = random_book(1, 3000)
    data["y"] = link().inverse(3 * (data.a - 2.5) + 2 * (data.b - 2)).clip(1e-9, 1 - 1e-9)
    fit = smf.glm("y ~ a * h + b", data, family=sm.families.Binomial(link())).fit()
    table = gp.partial(fit, "a", points=200).table.iloc[::33]
    assert_allclose(table.estimate, loop(fit.predict, data, "a", table.index), rtol=1e-9)


def test_a_factor_with_many_levels():
    data = random_book(5, 3000).assign(
        wide=lambda d: "L" + (np.arange(len(d)) % 60).astype(str).astype(object)
    )
    fit = poisson("y ~ wide + a * h", data)
    for feature, value in [("a", 2.0), ("wide", "L7")]:
        row = gp.partial(fit, feature, grid=[value]).table.iloc[0]
        moved = data.assign(**{feature: value})
        x = np.asarray(
            patsy.build_design_matrices([patsy.dmatrix("wide + a * h", data).design_info], moved)[0]
        )
        gradient = np.exp(x @ fit.params) @ x / len(x)
        assert row.estimate == pytest.approx(fit.predict(moved).mean(), rel=1e-10)
        assert row.std_error == pytest.approx(
            np.sqrt(gradient @ fit.cov_params() @ gradient), rel=1e-8
        )


def test_a_large_book_shares_the_fits_own_spline_basis():
    data = random_book(1, 500_001)[["a", "b", "y"]]
    fit = smf.ols("y ~ bs(a, df=3) * b", data).fit()
    explainer = gp.explain(fit)
    tables = [values.table for values in explainer.pricer.design.known.values()]
    assert any(np.shares_memory(table, fit.model.exog) for table in tables)
    found = gp.partial(explainer, "b", grid=[1.5]).table.estimate
    assert_allclose(found, loop(fit.predict, data, "b", [1.5]), rtol=1e-9)


def test_bands_cover_the_truth():
    random = np.random.default_rng(0)
    data = random_book(0, 500)

    def truth(frame):
        return np.exp(-0.5 + 0.4 * frame.a + 0.3 * (frame.h == "yes") * frame.a - 0.3 * frame.b)

    grid = [1.2, 2.0, 2.8]
    wanted, covered = loop(truth, data, "a", grid, data.w), []
    for _ in range(400):
        data["y"] = random.poisson(truth(data) * data.w)
        table = gp.partial(poisson("y ~ a * h + b", data, exposure=data.w), "a", grid=grid).table
        covered.append((table.lower <= wanted) & (wanted <= table.upper))
    print("coverage", np.mean(covered))
    assert 0.93 <= np.mean(covered) <= 0.97
