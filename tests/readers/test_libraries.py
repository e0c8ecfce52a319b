"""Each kind of model is right, or is refused by name."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from statsmodels.gam.api import BSplines, GLMGam

import glmpdp as gp
from tests.helpers import AGES, as_categories, curve, links, loop, poisson

RIGHT = "age * sex + power"
POISSON = sm.families.Poisson()
FITS = {
    "ols": (lambda d: smf.ols(f"amount ~ {RIGHT}", d).fit(), "identity", None),
    "wls": (lambda d: smf.wls(f"amount ~ {RIGHT}", d, weights=d.expo).fit(), "identity", "expo"),
    "poisson": (
        lambda d: smf.poisson(f"nclaims ~ {RIGHT}", d, exposure=d.expo).fit(disp=0),
        "log",
        "expo",
    ),
    "negbin": (
        lambda d: smf.negativebinomial(f"many ~ {RIGHT}", d, offset=np.log(d.expo)).fit(
            disp=0, maxiter=200
        ),
        "log",
        "expo",
    ),
    "logit": (lambda d: smf.logit(f"hit ~ {RIGHT}", d).fit(disp=0), "logit", None),
    "probit": (lambda d: smf.probit(f"hit ~ {RIGHT}", d).fit(disp=0), "probit", None),
    "gee": (
        lambda d: smf.gee(
            f"nclaims ~ {RIGHT}", d.policy // 20, d, family=POISSON, exposure=d.expo
        ).fit(),
        "log",
        "expo",
    ),
    "constrained": (
        lambda d: smf.glm(f"nclaims ~ {RIGHT}", d, family=POISSON).fit_constrained("power = 0.002"),
        "log",
        None,
    ),
    "ridge": (
        lambda d: smf.ols(f"amount ~ {RIGHT}", d).fit_regularized(alpha=0.1, L1_wt=0),
        "identity",
        None,
    ),
    "lasso": (
        lambda d: smf.glm(f"nclaims ~ {RIGHT}", d, family=POISSON, exposure=d.expo).fit_regularized(
            alpha=1e-4, maxiter=5
        ),
        "log",
        "expo",
    ),
    "subset": (
        lambda d: smf.glm(f"nclaims ~ {RIGHT}", d, family=POISSON, subset=d.policy > 0).fit(),
        "log",
        None,
    ),
}


@pytest.fixture(scope="module")
def data(book):
    many = np.random.default_rng(0).negative_binomial(2, 2 / (2 + 10 * book.true_rate * book.expo))
    return book.assign(hit=(book.nclaims > 0) * 1, many=many)[:2000]


@pytest.mark.parametrize("kind", FITS)
def test_statsmodels_fits(data, kind):
    make, link, weight = FITS[kind]
    fit = make(data)
    explainer = gp.explain(fit)
    table = gp.partial(explainer, "age", grid=AGES).table
    assert (explainer.link, explainer.engine) == (link, "formula")
    assert_allclose(
        table.estimate, loop(fit.predict, data, "age", AGES, data.get(weight)), rtol=1e-9
    )
    assert (
        table.std_error.isna().all() if kind in ("ridge", "lasso") else (table.std_error > 0).all()
    )
    assert not gp.check(explainer).flags.check.isin(["additive", "proportional"]).any()
    assert np.isfinite(gp.residuals(explainer).table.pearson).all()


@pytest.mark.parametrize(
    "cov",
    [
        {},
        {"cov_type": "HC1"},
        {"cov_type": "cluster", "cov_kwds": {"groups": np.arange(2000) % 7}, "use_t": True},
    ],
)
def test_bands_of_one_feature_are_the_fits_own(data, cov):
    new = pd.DataFrame({"age": AGES})
    for model in (
        smf.ols("amount ~ age", data),
        smf.glm("hit ~ age", data, family=sm.families.Binomial()),
    ):
        fit = model.fit(**cov)
        table = gp.partial(fit, "age", grid=AGES, level=0.9).table
        own = fit.get_prediction(new)
        assert_allclose(table.std_error, own.se_mean, rtol=1e-8)
        if "use_t" not in cov:
            assert_allclose(table[["lower", "upper"]], own.conf_int(alpha=0.1), rtol=1e-8)


@pytest.mark.filterwarnings("ignore:The .* link alias")
@pytest.mark.parametrize(
    ("link", "name"),
    [
        ("Probit", "probit"),
        ("CLogLog", "cloglog"),
        ("LogLog", "loglog"),
        ("Cauchy", "cauchy"),
        ("probit", "probit"),
        ("log", "log"),
        ("identity", "identity"),
    ],
)
def test_links_go_by_their_true_names(data, link, name):
    if not hasattr(links, link):
        pytest.skip("this alias is gone")
    fit = smf.glm(
        "hit ~ age + sex", data, family=sm.families.Binomial(getattr(links, link)())
    ).fit()
    shape = {"log": "proportional", "identity": "parallel"}.get(name, "parallel_on_link")
    assert gp.explain(fit).link == name
    assert list(gp.check(fit).shapes.loc["age", ["expected", "observed"]]) == [shape, shape]


def test_fits_with_no_formula(data):
    x = sm.add_constant(data[["age", "power"]])
    fit = sm.GLM(data.nclaims, x, family=POISSON, exposure=data.expo.to_numpy()).fit()
    wanted = loop(fit.predict, x, "age", AGES, data.expo)
    assert_allclose(curve(fit), wanted)
    assert gp.explain(fit, data).unit == "nclaims per expo"
    assert_allclose(
        curve(gp.explain(fit, data[:500], exposure="expo")),
        loop(fit.predict, x[:500], "age", AGES, data.expo[:500]),
    )
    bare = sm.GLM(
        data.nclaims.to_numpy(), x.to_numpy(), family=POISSON, exposure=data.expo.to_numpy()
    ).fit()
    assert_allclose(curve(bare, "x1"), wanted)
    assert gp.check(bare).shapes.observed["x1"] == "proportional"


def test_gam(data):
    smoother = BSplines(data[["age", "power"]], df=[6, 5], degree=[3, 3])
    fit = GLMGam.from_formula(
        "nclaims ~ sex", data, smoother=smoother, alpha=[1, 1], family=POISSON
    ).fit()

    def predict(frame):
        return fit.predict(frame, exog_smooth=frame[["age", "power"]])

    assert gp.explain(fit).features == ["sex", "age", "power"]
    assert_allclose(curve(fit), loop(predict, data, "age", AGES), rtol=1e-9)
    assert gp.check(fit).shapes.observed["age"] == "proportional"


def test_refusals_name_the_model(data):
    inflated = sm.ZeroInflatedPoisson.from_formula("many ~ age", data).fit(disp=0, maxiter=100)
    for model, name in [
        (inflated, "ZeroInflatedPoisson"),
        (smf.mnlogit("nclaims ~ age", data).fit(disp=0), "MNLogit"),
        (smf.ols("amount ~ age", data), r"\.fit\(\)"),
    ]:
        with pytest.raises(gp.GlmpdpError, match=name):
            gp.explain(model)
    with pytest.raises(gp.GlmpdpError, match="drop_cols"):
        gp.explain(poisson("nclaims ~ zone", data, drop_cols=["zone[T.town]"]))


@pytest.mark.parametrize("name", ["PoissonRegressor", "GammaRegressor", "TweedieRegressor"])
def test_scikit_learn_pipelines(data, name):
    pytest.importorskip("sklearn")
    from sklearn import compose, linear_model, pipeline, preprocessing

    columns = compose.make_column_transformer(
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), ["zone"]),
        (preprocessing.StandardScaler(), ["age"]),
    )
    options = {"power": 1.5} if name == "TweedieRegressor" else {}
    model = pipeline.make_pipeline(columns, getattr(linear_model, name)(alpha=0.01, **options)).fit(
        data, data.true_rate
    )
    explainer = gp.explain(model, data, exposure="expo")
    assert (explainer.link, explainer.engine, explainer.features) == (
        "log",
        "formula",
        ["age", "zone"],
    )
    assert_allclose(curve(explainer), loop(model.predict, data, "age", AGES, data.expo))
    assert (gp.check(explainer).shapes.observed == "proportional").all()
    with pytest.raises(gp.GlmpdpError, match="'Town' of 'zone'"):
        gp.explain(model, data.replace({"zone": {"town": "Town"}}))
    with pytest.warns(gp.GlmpdpWarning, match="1 record of 2,000 left out: age missing"):
        gp.explain(model, data.assign(age=data.age.where(data.index > 0)))


@pytest.mark.filterwarnings("ignore:::glum", "ignore:::tabmat")
@pytest.mark.parametrize("formula", [None, "nclaims ~ bs(age, df=4) + zone"])
def test_glum(data, formula):
    glum = pytest.importorskip("glum")
    x = as_categories(data[["age", "zone", "nclaims"] if formula else ["age", "zone"]])
    model = glum.GeneralizedLinearRegressor(family="poisson", alpha=0.01, formula=formula)
    model.fit(x, None if formula else data.nclaims, offset=np.log(data.expo))
    explainer = gp.explain(model, data, offset=np.log(data.expo))
    assert (explainer.link, explainer.unit) == ("log", "prediction per expo")
    for name, grid in [("age", AGES), ("zone", ["town", "rural"])]:
        assert_allclose(curve(explainer, name, grid), loop(model.predict, x, name, grid, data.expo))
