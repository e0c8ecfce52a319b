"""A model is known by its type and its fitted state, or refused with a true reason."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import glmpdp as gp
from tests.helpers import (
    plain_book,
)

SMALL = {"n_estimators": 10, "max_depth": 2, "n_jobs": 1}


@pytest.fixture(scope="module")
def d():
    return plain_book()


def test_xgboost_with_a_margin_in_a_pipeline_or_its_own_objective(d):
    xgboost = pytest.importorskip("xgboost")
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    x, offset = d[["x", "z"]], np.log(d.expo).to_numpy()
    model = make_pipeline(
        StandardScaler(), xgboost.XGBRegressor(objective="count:poisson", **SMALL)
    )
    model.fit(x, d.y, xgbregressor__base_margin=offset)
    found = gp.explain(model, d, offset=offset, exposure="expo").predict() * d.expo
    assert_allclose(found, model.predict(x, base_margin=offset), rtol=1e-4)
    matrix = xgboost.DMatrix(x, d.y)
    own = xgboost.train(
        {"base_score": 0}, matrix, 5, obj=lambda p, _: (np.exp(p) - d.y.to_numpy(), np.exp(p))
    )
    with pytest.raises(gp.GlmpdpError, match="obj="):
        gp.explain(own, d, link="log")
    custom = xgboost.XGBRegressor(objective=lambda y, p: (np.exp(p) - y, np.exp(p)), **SMALL).fit(
        x, d.y
    )
    assert_allclose(
        gp.explain(custom, d, link="log").predict(), np.exp(custom.predict(x)), rtol=1e-4
    )
    raw = xgboost.XGBClassifier(objective="binary:logitraw", **SMALL).fit(x, d.event)
    assert gp.explain(raw, d).predict().between(0, 1).all()


def test_catboost_with_focal_loss_and_summed(d):
    catboost = pytest.importorskip("catboost")
    options, x = {"iterations": 10, "verbose": 0, "allow_writing_files": False}, d[["x"]]
    focal = catboost.CatBoostClassifier(
        loss_function="Focal:focal_alpha=0.5;focal_gamma=2", **options
    ).fit(x, d.event)
    assert_allclose(gp.explain(focal, d).predict(), focal.predict_proba(x)[:, 1])
    summed = catboost.sum_models(
        [catboost.CatBoostRegressor(random_seed=k, **options).fit(x, d.y) for k in (0, 1)]
    )
    assert_allclose(gp.explain(summed, d).predict(), summed.predict(x))


@pytest.mark.parametrize(
    "make",
    [
        smf.gls,
        smf.rlm,
        smf.quantreg,
        sm.GeneralizedPoisson.from_formula,
        sm.NegativeBinomialP.from_formula,
    ],
)
def test_other_statsmodels_fits(d, make):
    d = d.assign(y=np.random.default_rng(0).negative_binomial(2, 2 / (2 + d.expo * np.exp(d.x))))
    is_count = getattr(make.__self__, "__name__", "").endswith(("Poisson", "P"))
    fit = make("y ~ x", d, exposure=d.expo).fit(disp=0) if is_count else make("cost ~ x", d).fit()
    assert_allclose(gp.explain(fit).predict() * d.expo**is_count, fit.predict())


def test_a_class_name_says_nothing_and_features_narrow_the_frame(d):
    class GammaTariff:
        def predict(self, frame):
            return np.asarray(frame, dtype=float) @ [1.0, 2.0]

    model = gp.explain(GammaTariff(), d, features=["x", "z"])
    assert model.link == "identity"
    assert_allclose(model.predict(), d.x + 2 * d.z)


def test_refusals_name_their_cause(d, monkeypatch):
    import lightgbm
    import statsmodels.formula

    folds = lightgbm.cv(
        {"verbose": -1},
        lightgbm.Dataset(d[["x"]], d.cost),
        2,
        stratified=False,
        return_cvbooster=True,
    )
    with pytest.raises(gp.GlmpdpError, match="each fold"):
        gp.explain(folds["cvbooster"], d)
    monkeypatch.setattr(statsmodels.formula.options, "formula_engine", "formulaic")
    with pytest.raises(gp.GlmpdpError, match="scaled by a number"):
        gp.explain(smf.ols("cost ~ 2.5:x", d).fit())
