"""Pipelines, glum and CatBoost against a loop over their own predict."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose
from sklearn import ensemble, linear_model
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline

import glmpdp as gp
from tests.helpers import (
    POISSON,
    as_categories,
    curve,
    loop,
)

TEXT, NUMBERS = ["g", "h"], ["a", "k"]
ENCODERS = {
    "one-hot": lambda: pre.OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    "dropped": lambda: pre.OneHotEncoder(drop="first", sparse_output=False),
    "infrequent": lambda: pre.OneHotEncoder(min_frequency=20, sparse_output=False),
    "ordinal": lambda: pre.OrdinalEncoder(encoded_missing_value=-1),
    "target": lambda: pre.TargetEncoder(target_type="continuous", cv=KFold(3)),
    "imputed": lambda: make_pipeline(SimpleImputer(strategy="most_frequent"), pre.OrdinalEncoder()),
}
SCALERS = {
    "scaled": pre.StandardScaler,
    "splines": lambda: pre.SplineTransformer(n_knots=3),
    "binned": lambda: pre.KBinsDiscretizer(4, encode="onehot-dense", strategy="uniform"),
    "logged": lambda: pre.FunctionTransformer(np.log1p),
    "quantiles": lambda: pre.QuantileTransformer(n_quantiles=20),
}
LASTS = {
    "poisson": lambda: linear_model.PoissonRegressor(alpha=0.01, max_iter=500),
    "ridge": linear_model.Ridge,
    "lightgbm": lambda: LGBMRegressor(objective="poisson", n_estimators=15, verbose=-1, n_jobs=1),
    "histogram": lambda: ensemble.HistGradientBoostingRegressor(max_iter=10),
    "forest": lambda: ensemble.RandomForestRegressor(4, min_samples_leaf=8, random_state=0),
}


def drawn(seed, gaps=False, n=600):
    random = np.random.default_rng(seed)
    x = pd.DataFrame(
        {"a": random.gamma(3, 1, n), "k": random.integers(0, 12, n), "rest": random.random(n)}
    )
    x["g"], x["h"] = (
        random.choice([*"pqrs"], n, p=[0.5, 0.3, 0.19, 0.01]),
        random.choice([*"uvw"], n),
    )
    y = random.poisson(np.exp(0.2 * x.a * (x.g == "p") + 0.3 * (x.h == "u") * (x.k > 5) + x.rest))
    if gaps:
        x = x.assign(a=x.a.mask(x.index % 11 == 0), g=x.g.mask(x.index % 13 == 0))
    return x, y


def assert_loops(model, x, engine, rtol=1e-9, predict=None):
    bound = gp.explain(model, x)
    assert bound.engine == engine, str(bound)
    for name, found in gp.effects(bound, points=5).items():
        wanted = loop(predict or model.predict, x, name, found.table.index)
        assert_allclose(found.table.estimate, wanted, rtol=rtol, err_msg=name)
    assert_allclose(
        curve(bound, "a", [0.123, 2.5]),
        loop(predict or model.predict, x, "a", [0.123, 2.5]),
        rtol=rtol,
    )
    return bound


@settings(max_examples=30)
@given(
    *map(st.sampled_from, map(list, (ENCODERS, SCALERS, LASTS))),
    st.sampled_from(["drop", "passthrough"]),
    st.booleans(),
    st.integers(0, 99),
)
def test_columnwise_pipelines(encoder, scaler, last, remainder, gaps, seed):
    x, y = drawn(seed, gaps)
    numbers = make_pipeline(SimpleImputer(add_indicator=scaler == "scaled"), SCALERS[scaler]())
    columns = make_column_transformer(
        (ENCODERS[encoder](), TEXT), (numbers, NUMBERS), remainder=remainder
    )
    model = make_pipeline(columns, LASTS[last]()).fit(x, y)
    assert_loops(model, x, "formula" if last in ("poisson", "ridge") else "trees")


@pytest.mark.parametrize("last", ["poisson", "lightgbm", "xgboost"])
@pytest.mark.parametrize("output", ["sparse", "pandas"])
def test_sparse_and_pandas_outputs_inside_a_search(last, output):
    x, y = drawn(0)
    encoder = pre.OneHotEncoder(sparse_output=output == "sparse")
    columns = make_column_transformer((encoder, TEXT), remainder="passthrough", sparse_threshold=1)
    columns.set_output(transform="pandas" if output == "pandas" else "default")
    step = (
        pytest.importorskip("xgboost").XGBRegressor(n_estimators=8, n_jobs=1)
        if last == "xgboost"
        else LASTS[last]()
    )
    search = GridSearchCV(make_pipeline(columns, step), {}, cv=2).fit(x, y)
    assert_loops(search, x, "formula" if last == "poisson" else "trees", rtol=1e-5)


def test_a_step_that_mixes_columns_is_named_and_still_right():
    x, y = drawn(0)
    model = make_pipeline(pre.PolynomialFeatures(), linear_model.Ridge()).fit(x[NUMBERS], y)
    assert "PolynomialFeatures may mix" in str(assert_loops(model, x[NUMBERS], "batched"))


def test_a_linear_pipeline_has_shapes_and_a_tariff_and_refuses_an_unseen_level():
    x, y = drawn(0)
    bins = pre.KBinsDiscretizer(4, strategy="uniform")
    levels = make_pipeline(
        SimpleImputer(strategy="most_frequent"), pre.OneHotEncoder(handle_unknown="ignore")
    )
    model = make_pipeline(
        make_column_transformer((levels, TEXT), (bins, ["a"])), LASTS["poisson"]()
    ).fit(x, y)
    bound = gp.explain(model, x)
    assert set(gp.check(bound).shapes.expected) == {"proportional"}
    assert_allclose(gp.tariff(bound).price(x), model.predict(x), rtol=1e-9)
    with pytest.raises(gp.GlmpdpError, match="'P'"):
        gp.explain(model, x.assign(g=x.g.str.upper()))


@pytest.mark.filterwarnings("ignore")
@settings(max_examples=10)
@given(
    st.sampled_from(
        [None, "a + g + h", "bs(a, df=4) * h + np.log1p(k)", "a + g * h", "C(k) + a:h"]
    ),
    st.booleans(),
    st.integers(0, 99),
)
def test_glum(formula, drop_first, seed):
    glum = pytest.importorskip("glum")
    x, y = drawn(seed)
    x = as_categories(x)
    model = glum.GeneralizedLinearRegressor(
        family="poisson", alpha=0.01, formula=formula, drop_first=drop_first
    ).fit(x, y)
    bound = gp.explain(model, x)
    assert bound.engine == "formula", str(bound)
    for name, found in gp.effects(bound, points=5).items():
        assert_allclose(
            found.table.estimate, loop(model.predict, x, name, found.table.index), rtol=1e-9
        )


@pytest.mark.filterwarnings("ignore")
def test_glum_has_the_partners_and_bands_of_statsmodels():
    glum = pytest.importorskip("glum")
    x, y = drawn(0)
    options = {"family": "poisson", "alpha": 0, "drop_first": True, "gradient_tol": 1e-10}
    model = glum.GeneralizedLinearRegressor(formula="a * h + k", **options)
    bound = gp.explain(model.fit(as_categories(x), y, store_covariance_matrix=True), x)
    fit = smf.glm("y ~ a * h + k", x.assign(y=y), family=POISSON).fit(cov_type="HC0")
    assert bound.partners == gp.explain(fit).partners
    assert_allclose(*(gp.partial(one, "a").table.iloc[:, :4] for one in (bound, fit)), rtol=0.02)
    tweedie = glum.GeneralizedLinearRegressor(family="poisson", link=glum.TweedieLink(2))
    assert gp.explain(tweedie.fit(x[NUMBERS], y), x).link == "inverse"


@settings(max_examples=8)
@given(
    st.sampled_from([1, 3, 6]),
    st.sampled_from([0, 3]),
    st.sampled_from(["Min", "Max"]),
    st.integers(0, 99),
)
def test_catboost_with_categorical_features(depth, one_hot, nan_mode, seed):
    catboost = pytest.importorskip("catboost")
    x, y = drawn(seed, n=1500)
    x["a"] = x.a.mask(x.index % 11 == 0)
    options = {"depth": depth, "one_hot_max_size": one_hot, "nan_mode": nan_mode, "thread_count": 1}
    model = catboost.CatBoostRegressor(
        220, cat_features=[*TEXT, "k"], verbose=0, allow_writing_files=False, **options
    )
    bound = assert_loops(model.fit(x, y), x, "trees")
    pair = gp.partial(bound, ("a", "g"), grid={"a": [1.0, 4.0]}).table.estimate
    assert_allclose(pair, [model.predict(x.assign(a=a, g=g)).mean() for a, g in pair.index])
