"""Refits by period and by fold against those of statsmodels."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx

import glmpdp as gp
from tests.helpers import (
    POISSON,
    curve,
    poisson,
)

FORMULA = "nclaims ~ age * sex + I(age**2) + zone"


@pytest.fixture(scope="module")
def d():
    book = gp.datasets.motor(12_000, 3).query("zone != 'island'")
    return book.assign(year=2020 + book.policy % 3)


@pytest.mark.parametrize("by", [None, "year"])
def test_curves_are_those_of_refits(d, by):
    fit = poisson(FORMULA, d, exposure=d.expo)
    found, base = gp.stability(fit, by), gp.relativities(fit).base
    for group in found.curves.index.unique("group"):
        own = d[d.year == group] if by else d[found.folds != group]
        refit = poisson(FORMULA, own, exposure=own.expo)
        for name in ("age", "sex", "zone"):
            mine = found.curves.xs((name, group), level=["feature", "group"]).estimate
            wanted = curve(refit, name, list(mine.index), scale="relativity", base=base[name])
            assert_allclose(mine, wanted, rtol=1e-6)


def test_cross_validated_scores_are_those_of_refits(d):
    found, outside = gp.stability(poisson(FORMULA, d, exposure=d.expo), folds=3), d.expo * 0
    for fold in (1, 2, 3):
        own = d[found.folds != fold]
        outside[found.folds == fold] = poisson(FORMULA, own, exposure=own.expo).predict(
            d[found.folds == fold]
        )
    wanted = POISSON.deviance(d.nclaims, outside * d.expo) / d.expo.sum()
    assert found.scores.deviance["cross-validated"] == approx(wanted) and found.table.stable.all()


def test_the_test_by_period_is_that_of_the_interaction(d):
    d = d.assign(
        nclaims=d.nclaims * np.where((d.zone == "urban") & (d.year == 2022), 0, 1)
        + (d.policy % 40 == 0)
    )
    small, large = (
        poisson(f"{FORMULA} + C(year){more}", d, exposure=d.expo) for more in ("", " + C(year):sex")
    )
    table = gp.stability(poisson(FORMULA, d, exposure=d.expo), "year").table
    assert table.stable.to_dict() == {"zone": False, "age": True, "sex": True}
    from scipy.stats import chi2

    assert table.p_value["sex"] == approx(chi2.sf(small.deviance - large.deviance, 2), abs=0.1)


def test_a_cluster_stays_in_one_fold_and_a_level_may_be_absent(d):
    model = gp.explain(poisson(FORMULA, d, exposure=d.expo), cluster=d.policy // 5)
    assert (gp.stability(model).folds.groupby(d.policy // 5).nunique() == 1).all()
    d = d.query("zone != 'urban' or year != 2020")
    curves = gp.stability(poisson(FORMULA, d), "year").curves.estimate
    assert curves[curves.isna()].index.tolist() == [("zone", "urban", 2020)]
    with pytest.raises(gp.GlmpdpError, match="2 to 60"):
        gp.stability(poisson(FORMULA, d.assign(one=1)), "one")
