"""Formulas that depend on whole columns, leave cells empty, or have a limited domain."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import glmpdp as gp
from tests.helpers import AGES, PLAIN, curve, loop, poisson, verdict

STEP = [0.3, 0.3, 1.2, 1.2]
SCALE = 10


def decades(x):
    return x / 10


def demeaned(x):
    return x - x.mean()


def capped(x):
    return np.minimum(x, x.quantile(0.7))


@pytest.fixture(params=["patsy", "formulaic"])
def engine(request, monkeypatch):
    if hasattr(statsmodels.formula, "options"):
        monkeypatch.setattr(statsmodels.formula.options, "formula_engine", request.param)
    elif request.param == "formulaic":
        pytest.skip("statsmodels 0.14 has patsy alone")
    return request.param


@pytest.mark.parametrize(
    ("term", "wanted"),
    [
        ("I(age - age.mean())", PLAIN),
        ("I(age / age.max())", PLAIN),
        ("I((age - np.mean(age)) / age[age > 25].std())", PLAIN),
        ("I(age * len(age))", PLAIN),
        ("center(age - age.min())", PLAIN),
        ("I(age > age.median())", STEP),
        ("C(pd.cut(age, 2))", STEP),
        ("C(pd.qcut(age, 2))", STEP),
        ("pd.qcut(age, q=2, labels=False)", STEP),
        ("C(pd.cut(age, 2, labels=['young', 'old']))", STEP),
        ("np.digitize(age, np.percentile(age, [50]))", STEP),
    ],
)
def test_statistics_of_a_column_are_frozen(d, engine, term, wanted):
    fit = poisson(f"rate ~ zone + {term}", d)
    assert_allclose(curve(fit), wanted)
    assert_allclose(curve(gp.explain(fit, d.iloc[[0, 4]])), wanted)
    found = verdict(gp.check(fit), "age", "proportional")
    assert found.status == "flag" and "fit.predict is unsafe on new data" in found.message


@pytest.mark.parametrize(
    "term",
    [
        "center(age)",
        "bs(age, df=3)",
        "bs(age, df=3, lower_bound=age.min())",
        "cr(age, df=3)",
        "age.clip(0, 99)",
    ],
)
def test_safe_transforms(d, engine, term):
    fit = poisson(f"rate ~ zone + {term}", d)
    assert_allclose(curve(fit), PLAIN)
    assert verdict(gp.check(fit), "age", "proportional").status == "pass"


def test_names_functions_and_constants(d, engine):
    named = d.rename(columns={"age": "driver age"})
    quoted = ['Q("driver age")', 'bs(Q("driver age"), df=3)']
    if engine == "formulaic":
        quoted[1:] = ["I(`driver age`)", "bs(`driver age`, df=3)"]
    for term in quoted:
        assert_allclose(curve(poisson(f"rate ~ zone + {term}", named), "driver age"), PLAIN)
    for term in [
        "decades(age)",
        "I(age / SCALE)",
        *["age.apply(lambda zone: zone / 10)"] * (engine == "formulaic"),
    ]:
        fit = poisson(f"rate ~ zone + {term}", d)
        if engine == "formulaic" and "lambda" not in term:
            with pytest.raises(gp.GlmpdpError, match="formulaic keeps none"):
                gp.explain(fit)
        else:
            assert gp.explain(fit).partners == {"zone": set(), "age": set()}
            assert_allclose(curve(gp.explain(fit, d.assign(SCALE=1))), PLAIN)


@pytest.mark.parametrize(
    "term",
    [
        "age.rank()",
        "d.age",
        "demeaned(age)",
        "capped(age)",
        "np.cumsum(age)",
        "age.groupby(zone).transform('sum')",
        "age.shift(fill_value=0)",
    ],
)
def test_what_cannot_be_frozen_is_refused_by_name(d, term):
    d.loc[0, "age"] = 22
    with pytest.raises(gp.GlmpdpError) as error:
        gp.explain(poisson(f"rate ~ zone + {term}", d))
    assert term[:8] in str(error.value)


def test_partners_come_from_terms_not_substrings(book):
    d = book.assign(age_band=book.fuel)
    explainer = gp.explain(
        poisson("nclaims ~ age + age_band + vehicle_age / sex + I(power / odometer)", d)
    )
    assert explainer.features == ["age", "age_band", "vehicle_age", "sex", "power", "odometer"]
    assert explainer.partners == {
        "age": set(), "age_band": set(), "vehicle_age": {"sex"}, "sex": {"vehicle_age"},
        "power": {"odometer"}, "odometer": {"power"},
    }  # fmt: skip


def test_formulaic_equals_its_own_predict(book, engine):
    formula = "nclaims ~ bs(age, df=4) * C(sex, Sum) + C(zone, Poly)"
    if engine == "formulaic":
        formula = "nclaims ~ bs(age, df=4) * C(sex, contr.sum) + poly(power, 2):fuel + zone"
        formula += " + I(odometer > 90)"
    fit = poisson(formula, book, exposure=book.expo)
    for name, found in gp.effects(fit, points=4).items():
        assert_allclose(
            found.table.estimate,
            loop(fit.predict, book, name, found.table.index, book.expo),
            rtol=1e-9,
        )
    assert not gp.check(fit).flags.check.isin(["additive", "proportional"]).any()
    with pytest.raises(gp.GlmpdpError, match="'Town' of 'zone'"):
        gp.explain(fit, book.replace({"zone": {"town": "Town"}}))


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC0", "cluster"])
@pytest.mark.parametrize("family", [sm.families.Poisson(), sm.families.Tweedie(var_power=1.5)])
def test_a_rank_deficient_design_has_the_curves_of_a_full_one(book, cov_type, family):
    options = (
        {"groups": book.policy // 7, "use_correction": False} if cov_type == "cluster" else None
    )
    fits = [
        smf.glm(
            f"nclaims ~ bs(age, df=4) + {term}",
            book,
            family=family,
            freq_weights=1 + book.policy % 2,
        ).fit(cov_type=cov_type, cov_kwds=options, tol=1e-12)
        for term in ("sex:age", "I(age * (sex == 'male'))")
    ]
    for name in ("age", "sex"):
        assert_allclose(*(gp.partial(fit, name).table.iloc[:, :4] for fit in fits), rtol=1e-6)


@pytest.mark.parametrize("base", ["rural", "urban"])
def test_an_empty_cell_has_no_price(base):
    d = pd.DataFrame(
        {
            "zone": ["rural", "rural", "urban"] * 3,
            "fuel": ["gas", "oil", "gas"] * 3,
            "y": [1.0, 2, 3] * 3,
        }
    )
    fit = poisson(f"y ~ C(zone, Treatment('{base}')) * fuel", d)
    with pytest.warns(gp.GlmpdpWarning, match="not estimable.*zone = urban, fuel = oil"):
        table = gp.partial(fit, "zone").table
    assert_allclose(table.estimate, [4 / 3, np.nan])
    assert np.isfinite(table.std_error["rural"]) and np.isnan(table.std_error["urban"])
    for options in ({"feature": "zone", "by": "fuel"}, {"feature": "zone:fuel"}):
        with pytest.warns(gp.GlmpdpWarning, match="urban"):
            assert_allclose(gp.partial(fit, **options).table.estimate, [1, 2, 3, np.nan])
    with pytest.warns(gp.GlmpdpWarning, match="1 record of 10 left out"):
        gp.explain(
            fit, pd.concat([d, pd.DataFrame({"zone": ["urban"], "fuel": ["oil"], "y": [1.0]})])
        )
    with pytest.warns(gp.GlmpdpWarning, match="not estimable"):
        assert len(gp.check(fit).table) == 14
        assert np.isfinite(gp.importance(fit).table.permutation).all()


def test_levels_with_no_records(d, engine):
    d["zone"] = pd.Categorical(d.zone, ["coast", "rural", "urban"])
    fit = poisson("rate ~ age + zone", d)
    assert_allclose(gp.partial(fit, "zone").table.estimate[["rural", "urban"]], [0.375, 1.125])
    assert len(gp.partial(fit, "zone").table) == 2
    with pytest.raises(gp.GlmpdpError, match="'coast' of 'zone' has no records"):
        gp.partial(fit, "zone", grid=["coast"])
    with pytest.raises(gp.GlmpdpError, match=r"'Urban ' of 'zone'.*Did you mean 'urban'"):
        gp.partial(fit, "zone", grid=["Urban "])
    with pytest.raises(gp.GlmpdpError, match=r"'Urban ' of 'zone'.*Did you mean 'urban'"):
        gp.explain(fit, d.assign(zone="Urban "))
    assert_allclose(
        curve(gp.explain(fit, d.assign(zone=pd.Categorical(list(d.zone), ["urban", "rural"])))),
        PLAIN,
    )


@pytest.mark.parametrize(
    ("term", "value"), [("bs(age, df=3)", 18), ("np.log(age)", 0), ("C(pd.cut(age, 2))", 70)]
)
def test_values_outside_the_domain(d, engine, term, value):
    with pytest.raises(gp.GlmpdpError, match=f"age = {value}.*from 20 to 50"):
        gp.partial(poisson(f"rate ~ {term}", d), "age", grid=[value, *AGES])


def test_a_negative_mean_is_warned_of(d):
    fit = smf.glm("rate ~ age", d, family=sm.families.Gamma()).fit()
    with pytest.warns(gp.GlmpdpWarning, match="negative.*age = 70"):
        gp.partial(fit, "age", grid=[30, 70])


@given(st.integers(0, 10_000), st.integers(0, 3), st.integers(1, 6), st.booleans())
def test_a_spline_is_patsys_own_where_ties_make_knots_coincide(seed, degree, knots, intercept):
    random = np.random.default_rng(seed)
    tied = random.choice(5, 60, p=random.dirichlet([0.5] * 5))
    d = pd.DataFrame({"x": np.append(tied, [0, 4]) * 1.0, "y": random.normal(size=62)})
    term = f"bs(x, df={degree + knots}, degree={degree}, include_intercept={intercept})"
    fit, grid = smf.ols(f"y ~ {term}", d).fit(), np.unique(d.x)
    assert_allclose(curve(fit, "x", grid), loop(fit.predict, d, "x", grid), atol=1e-9)
