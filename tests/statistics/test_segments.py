"""Actual against expected by pairs and edges; partial residuals; and the breakdown."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from pytest import approx

import glmpdp as gp
from tests.helpers import (
    plain_book,
    poisson,
)


def test_pairs_edges_and_series_equal_a_groupby(book, fit):
    d = book.assign(expected=fit.fittedvalues, band=pd.cut(book.age, [17, 30, 50, 90]))
    sums = d.groupby(["band", "sex"])[["nclaims", "expected"]].sum()
    for found in (
        gp.actual_vs_expected(fit, ("age", "sex"), bins={"age": [17, 30, 50, 90]}),
        gp.actual_vs_expected(fit, "age", by=book.sex, bins=[17, 30, 50, 90]),
        gp.actual_vs_expected(fit, d.band, by="sex"),
    ):
        assert_allclose(found.table.ratio, sums.nclaims / sums.expected)
    assert gp.actual_vs_expected(fit, "age", bins=[30, 50]).table.records.sum() == len(book)


def test_partial_residuals_of_a_regression_are_the_classical_ones():
    d = plain_book()
    fit = smf.ols("cost ~ x + g", d).fit()
    wanted = (
        (fit.resid + fit.params["x"] * (d.x - d.x.mean()))
        .groupby(pd.cut(d.x, [0, 0.3, 0.6, 1]))
        .mean()
    )
    assert_allclose(gp.partial_residuals(fit, "x", bins=[0, 0.3, 0.6, 1]).table.partial, wanted)


def test_auc_and_a_group_of_features():
    from sklearn.metrics import roc_auc_score

    d = plain_book()
    fit = smf.glm("event ~ x + g", d, family=sm.families.Binomial()).fit()
    found = gp.lift(fit)
    assert found.auc == approx(roc_auc_score(d.event, fit.fittedvalues))
    assert found.normalised_gini == approx(2 * found.auc - 1)
    d["twin"] = d.x + d.z / 50
    model = gp.explain(lambda q: 0.3 + q.x - q.twin, d, target="event", family="gaussian")
    table = gp.importance(model, [("x", "twin"), "x"]).table.permutation
    assert table["x + twin"] < table["x"] / 20


def test_ale_and_relativities_agree_with_the_tariff(book):
    fit = poisson("nclaims ~ C(zone, Treatment('rural')) + vehicle_age + odometer + age", book)
    effect = gp.ale(fit, "odometer").table.estimate
    assert effect.iloc[-1] / effect.iloc[0] == approx(
        np.exp(fit.params["odometer"] * np.ptp(effect.index))
    )
    own, other = (
        gp.relativities(one).table.estimate for one in (fit, gp.explain(fit, book[book.age > 50]))
    )
    assert own["zone", "rural"] == 1
    assert_allclose(other, own)
    assert list(gp.relativities(fit, ["age"], grid={"age": [30, 60]}).table.index.unique(1)) == [
        30,
        60,
    ]
    d = plain_book().assign(near=lambda d: d.x + d.z / 20)
    chance = gp.explain(lambda q: 1 / (1 + np.exp(8 * q.near - 9 * q.x - 2)), d, link="logit")
    assert gp.ale(chance, "x").table.estimate.between(0, 1).all()


def test_a_breakdown_adds_up_on_every_engine_and_is_made_of_the_pdps(book, fit, booster):
    some = book[:1500]
    function = gp.explain(
        lambda q: q.age * (1 + q.odometer * q.power / 1e4),
        some,
        link="log",
        features=["age", "odometer", "power"],
    )
    for model in (gp.explain(fit), gp.explain(booster, some), function):
        found, ages = gp.breakdown(model), model.records.book.series("age")
        assert_allclose(
            np.exp(found.base + found.table.sum(axis=1) + found.remainder),
            model.predict(),
            rtol=1e-9,
        )
        pdp = gp.partial(model, "age", points=100, scale="link").table
        assert_allclose(found.table.age, (pdp.estimate - pdp.estimate @ pdp.share)[ages], atol=1e-9)
        assert 0.5 < found.explained < 1


def test_without_interactions_the_parts_are_the_centred_terms(book, booster):
    fit = poisson("nclaims ~ age + np.log(power)", book, exposure=book.expo)
    found, term = gp.breakdown(fit), fit.params.iloc[2] * np.log(book.power)
    assert_allclose(found.table.power, term - np.average(term, weights=book.expo), atol=1e-12)
    assert not found.remainder.any() and found.explained == 1
    assert found.record(7).running.iloc[-1] == approx(fit.predict(book)[7])
    assert "prediction" in [label.get_text() for label in found.plot(row=7).get_yticklabels()]
    with pytest.raises(gp.GlmpdpError, match="no label"):
        found.plot(row=-1)
    both = gp.compare({"glm": fit, "gbm": booster})
    wanted = [one.predict()[7] for one in both.models.values()]
    assert_allclose(both.breakdown(7).table.loc["prediction", ["glm", "gbm"]].astype(float), wanted)
