"""One model, spelt in several ways, has one set of numbers."""

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pytest import approx

import glmpdp as gp
from tests.helpers import (
    POISSON,
    as_categories,
    assert_same_statistics,
    poisson,
)

FORMULA = "nclaims ~ age + I(age**2) + zone"
SEEDS = st.integers(0, 10_000)


def drawn(seed, n=3000):
    book = gp.datasets.motor(n, seed).query("zone != 'island'")
    days = (book.expo * 365).round()
    return book.assign(age=book.age // 8 * 8, days=days, expo=days / 365)[
        ["age", "zone", "days", "expo", "nclaims"]
    ]


SPELLINGS = {
    "log": lambda d: np.log(d.expo),
    "days": lambda d: np.log(d.days / 365),
    "nudged": lambda d: np.log(d.expo + 1e-9),
    "array": lambda d: np.log(d.expo.to_numpy()),
    "clipped": lambda d: np.log(d.expo.clip(upper=1)),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@settings(max_examples=2)
@given(seed=SEEDS)
def test_an_offset_is_the_exposure_that_it_spells(spelling, seed):
    d, holdout = drawn(seed), drawn(seed + 1)
    fits = poisson(FORMULA, d, offset=SPELLINGS[spelling](d)), poisson(FORMULA, d, exposure=d.expo)
    assert_same_statistics(*fits)
    assert_same_statistics(*(gp.explain(fit, holdout) for fit in fits))


@settings(max_examples=3)
@given(SEEDS)
def test_cells_give_what_their_policies_give(seed):
    d = drawn(seed, 20_000)
    cells = d.groupby(["age", "zone"], as_index=False)[["nclaims", "expo"]].sum()
    few, many = (poisson(FORMULA, one, exposure=one.expo) for one in (cells, d))
    models = [gp.explain(fit, covariance="fit") for fit in (few, many)]
    assert_same_statistics(*models, by_record=False, rtol=1e-4)
    assert_allclose(*(gp.anova(one).table.iloc[:, :2] for one in models), rtol=1e-5)
    assert_allclose(*(gp.tariff(one).price(cells) for one in models), rtol=1e-6)
    shuffled = [gp.importance(one, repeats=12).table.permutation.sort_index() for one in models]
    assert_allclose(*shuffled, rtol=0.25)
    rivals = [
        gp.compare({"fit": one, "flat": lambda q: 0.14 + 0 * q.age}).table.loc["flat"]
        for one in models
    ]
    for score in ("deviance", "gini"):
        assert_allclose(*(r[f"{score}_diff"] for r in rivals), rtol=1e-5)
        assert_allclose(*(r[f"{score}_upper"] - r[f"{score}_lower"] for r in rivals), rtol=0.2)


@settings(max_examples=3)
@given(SEEDS)
def test_frequency_weights_give_what_their_records_give(seed):
    d = drawn(seed, 8000)[["age", "zone", "nclaims"]]
    rows = d.value_counts().rename("n").reset_index()
    few, many = poisson(FORMULA, rows, freq_weights=rows.n), poisson(FORMULA, d)
    assert_same_statistics(few, many, by_record=False)
    assert_allclose(*(gp.anova(fit).table for fit in (few, many)), rtol=1e-5, atol=1e-8)
    assert gp.residuals(few).dispersion == approx(gp.residuals(many).dispersion)
    points = gp.residuals(few).plot().axes[1].lines[-1].get_xydata()
    assert abs(np.median(points[:, 1] - points[:, 0])) < 0.2


@settings(max_examples=3)
@given(SEEDS)
def test_monthly_rows_give_what_their_policies_give(seed):
    d = drawn(seed).assign(policy=lambda d: d.index)
    months = d.loc[d.index.repeat(4)].reset_index(drop=True)
    months = months.assign(expo=months.expo / 4, nclaims=months.nclaims * (months.index % 4 == 0))
    fits = (poisson(FORMULA, one, exposure=one.expo) for one in (months, d))
    assert_same_statistics(*(gp.explain(fit, covariance="fit") for fit in fits), by_record=False)


@pytest.mark.parametrize("twin", ["get_dummies", "dmatrices"])
@settings(max_examples=2)
@given(seed=SEEDS)
def test_a_design_made_beforehand_is_its_formula(twin, seed):
    d, holdout = drawn(seed), drawn(seed + 1)
    x = patsy.dmatrices(FORMULA, d, return_type="dataframe")[1]
    if twin == "get_dummies":
        x = pd.get_dummies(d[["age", "zone"]].assign(age2=d.age**2), drop_first=True, dtype=float)
        x = sm.add_constant(x)
    arrays = sm.GLM(d.nclaims, x, family=POISSON, exposure=d.expo).fit(tol=1e-12)
    formula = poisson(FORMULA, d, exposure=d.expo)
    bound = gp.explain(arrays, d, exposure="expo")
    assert_same_statistics(bound, formula)
    new = gp.explain(arrays if twin == "get_dummies" else bound, holdout, exposure="expo")
    assert_same_statistics(new, gp.explain(formula, holdout))
    assert_allclose(*(gp.tariff(one).price(holdout) for one in (new, formula)), rtol=1e-6)


@pytest.mark.parametrize("wrapper", ["pipeline", "search", "subclass", "frozen"])
@settings(max_examples=2)
@given(seed=SEEDS)
def test_a_wrapped_model_is_the_model(wrapper, seed):
    from lightgbm import LGBMRegressor
    from sklearn.frozen import FrozenEstimator
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import make_pipeline

    class Own(LGBMRegressor):
        pass

    d, options = (
        drawn(seed),
        {"objective": "poisson", "n_estimators": 15, "verbose": -1, "n_jobs": 1},
    )
    x, rate = as_categories(d[["age", "zone"]]), d.nclaims / d.expo
    bare = LGBMRegressor(**options).fit(x, rate)
    wrapped = {
        "pipeline": lambda: make_pipeline(LGBMRegressor(**options)),
        "search": lambda: GridSearchCV(
            LGBMRegressor(**options | {"objective": "l2"}), {"objective": ["poisson"]}, cv=2
        ),
        "subclass": lambda: Own(**options),
        "frozen": lambda: FrozenEstimator(bare),
    }[wrapper]().fit(x, rate)
    models = [gp.explain(one, d, exposure="expo", target="nclaims") for one in (wrapped, bare)]
    assert models[0].engine == "trees"
    assert_same_statistics(*models)
