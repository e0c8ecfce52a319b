import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import glmpdp as gp
from tests.helpers import FEATURES, as_categories, loop, poisson


@pytest.fixture(scope="module")
def holdout(book):
    return gp.datasets.motor(4000, seed=7).query(f"{book.age.min()} <= age <= {book.age.max()}")


def test_scores_on_a_holdout(fit, booster, holdout):
    found = gp.compare({"gbm": booster, "glm": fit, "truth": "true_rate"}, holdout)
    x, y, e = as_categories(holdout[FEATURES]), holdout.nclaims, holdout.expo
    for label, rate in {
        "gbm": booster.predict(x),
        "glm": fit.predict(holdout),
        "truth": holdout.true_rate,
    }.items():
        assert found.table.deviance[label] == pytest.approx(
            fit.family.deviance(y, rate * e) / e.sum()
        )
        assert found.table.balance[label] == pytest.approx((rate * e).sum() / y.sum())
    assert found.table.gini["glm"] == pytest.approx(gp.lift(gp.explain(fit, holdout)).gini)
    curves = found.partial("age", grid=[25, 60]).table
    assert curves.index.names == ["model", "age"] and "truth" not in curves.index
    assert_allclose(curves.estimate["gbm"], loop(booster.predict, x, "age", [25, 60], e))
    assert_allclose(
        found.partial("age", grid=[25, 60], scale="relativity", base=25).table.estimate.xs(
            25, level=1
        ),
        1,
    )
    assert "in-sample" not in str(found)
    lifted = found.double_lift().table
    assert (
        lifted.actual.mean() == pytest.approx(y.sum() / e.sum())
        and (lifted.glm / lifted.gbm).is_monotonic_increasing
    )


def test_in_sample_scores_are_said_to_be(book, fit, booster):
    for data in (None, book.sample(frac=0.5, random_state=0).reset_index(drop=True)):
        assert "in-sample" in str(gp.compare({"glm": fit, "gbm": booster}, data))


def test_paired_intervals_cover_the_true_difference():
    random, covered = np.random.default_rng(0), []
    for _ in range(150):
        # Two models that are equally wrong, so every true difference is 0.
        d = pd.DataFrame(random.normal(size=(3000, 3)), columns=["x", "u", "v"])
        d = d.assign(
            y=random.poisson(np.exp(0.5 * d.x)),
            a=np.exp(0.5 * d.x + 0.2 * d.u),
            b=np.exp(0.5 * d.x + 0.2 * d.v),
        )
        row = gp.compare(
            {"a": gp.explain("a", d, target="y", family="poisson"), "b": "b"}
        ).table.loc["b"]
        covered.append(
            [row[f"{s}_lower"] <= 0 <= row[f"{s}_upper"] for s in ("deviance", "gini", "balance")]
        )
    assert_allclose(np.mean(covered, axis=0), 0.95, atol=0.045)


def test_gaps_find_the_shape_and_the_unused_feature(book):
    fit = poisson("nclaims ~ age + zone", book, exposure=book.expo)

    def challenger(d):
        return (
            1.05
            * fit.predict(d)
            * np.where(d.age.between(30, 36), 1.5, 1)
            * np.where(d.fuel == "diesel", 1.05, 1)
            / 1.15
        )

    found = gp.compare(
        {"glm": fit, "other": gp.explain(challenger, book, features=["age", "zone", "fuel"])}
    )
    gaps = found.gaps
    assert list(gaps.index) == ["age", "fuel", "zone"] and gaps.gap["zone"] < 1e-12
    assert 29 <= gaps.start["age"] <= 31 and 35 <= gaps.stop["age"] <= 37 and gaps.supported["age"]
    diesel = np.average(book.fuel == "diesel", weights=book.expo)
    assert gaps.gap["fuel"] == pytest.approx(np.log(1.05) * np.sqrt(diesel * (1 - diesel)))
    assert (
        gaps.used_by["fuel"] == "other"
        and found.partial("fuel").table.estimate["glm"].nunique() == 1
    )
    assert_allclose(found.partial("fuel", scale="relativity").table.estimate["glm"], 1)


def test_interactions_beside_the_formula(fit, booster):
    table = gp.compare({"glm": fit, "gbm": booster}).interactions().table
    assert list(table.index[table.in_formula]) == list(table.index[table.glm > 0]) == ["age:sex"]
    assert (table.gbm > 0).sum() > 3


def test_a_record_that_one_model_cannot_price_is_left_out_for_all(fit, booster, holdout):
    data = holdout.assign(
        tariff=holdout.true_rate.where(np.arange(len(holdout)) >= 5),
        age=[*holdout.age[:-2], 99, 99],
    )
    with pytest.warns(gp.GlmpdpWarning, match="left out"):
        found = gp.compare({"glm": fit, "gbm": booster, "tariff": "tariff"}, data)
    clean = gp.compare({"glm": fit, "gbm": booster, "tariff": "tariff"}, data[5:-2])
    assert_allclose(found.table, clean.table)
    assert_allclose(found.gaps.gap, clean.gaps.gap)
    assert "2 records left out" in str(found) and "5 records left out" in str(found)


def test_other_units_are_caught(book, fit):
    with pytest.raises(gp.GlmpdpError, match=r"different units.*count"):
        gp.compare({"rate": fit, "count": poisson("nclaims ~ age", book)})
    with pytest.warns(
        gp.GlmpdpWarning, match="'count' may be in another unit.*count for each record"
    ):
        gp.compare({"glm": fit, "count": poisson("nclaims ~ age", book).predict})
    with pytest.warns(gp.GlmpdpWarning, match="init_score"):
        assert "init_score" in str(gp.compare({"glm": fit, "lost": lambda d: 7 * fit.predict(d)}))
    same = poisson(
        fit.model.formula.replace("nclaims", "I(nclaims / expo)"), book, var_weights=book.expo
    )
    assert abs(gp.compare({"count": fit, "rate": same}).table.deviance_diff["rate"]) < 1e-9


def test_bad_comparisons(fit, book):
    with pytest.raises(gp.GlmpdpError, match="at least two"):
        gp.compare({"glm": fit})
    with pytest.raises(gp.GlmpdpError, match="Bind the first"):
        gp.compare({"a": "true_rate", "b": "true_rate"}, book)
