import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import glmpdp as gp
from tests.helpers import poisson, verdict


def as_model(function, formula, data, way):
    if way == "function":
        return gp.explain(function, data)
    return gp.explain(smf.ols(formula, data.assign(f=function(data))).fit())


@pytest.mark.parametrize("way", ["function", "formula"])
def test_the_fan_out_example(way):
    data = pd.DataFrame(
        [(m, u, y) for m in (5, 10, 15, 20) for u, y in [(0, 0), (1, 0), (1, 1)]],
        columns=["m", "u", "y"],
    )
    model = as_model(
        lambda d: 4 + 0.4 * d.m + 0.3 * d.m * d.u + 3 * d.y, "f ~ m + m:u + y", data, way
    )
    curves = gp.ice(model, "m")
    assert_allclose(curves.curves[:3], [[6, 8, 10, 12], [7.5, 11, 14.5, 18], [10.5, 14, 17.5, 21]])
    assert_allclose(curves.table.estimate, [8, 11, 14, 17])
    diagnosis = gp.check(model)
    found = verdict(diagnosis, "m", "interaction")
    assert (found.status, found.partner) == ("flag", "u")
    assert verdict(diagnosis, "m", "cancellation").status == "pass"
    assert diagnosis.shapes.observed.to_dict() == {
        "m": "interacting",
        "u": "interacting",
        "y": "parallel",
    }
    assert verdict(diagnosis, "m", "extrapolation").status == "skipped"


def test_the_fan_out_example_on_its_three_records():
    data = pd.DataFrame({"m": [5, 10, 20], "u": [0, 1, 1], "y": [0, 0, 1]})
    model = gp.explain(lambda d: 4 + 0.4 * d.m + 0.3 * d.m * d.u + 3 * d.y, data)
    assert verdict(gp.check(model), "m", "interaction").partner == "u"


@pytest.mark.parametrize("way", ["function", "formula"])
def test_the_cancellation_example(way):
    data = pd.DataFrame({"lag": [0, 30, 60] * 2, "claim_type": ["injury"] * 3 + ["property"] * 3})
    model = as_model(
        lambda d: 20 + d.lag * np.where(d.claim_type == "injury", 0.2, -0.2),
        "f ~ lag * claim_type",
        data,
        way,
    )
    curves = gp.ice(model, "lag")
    assert_allclose(curves.curves.iloc[[0, 3]], [[20, 26, 32], [20, 14, 8]])
    assert_allclose(curves.table.estimate, 20)
    diagnosis = gp.check(model)
    found = verdict(diagnosis, "lag", "cancellation")
    assert (found.status, found.partner) == ("flag", "claim_type")
    assert "ICE" in found.message and "two-way" in found.message and "claim_type" in found.message
    assert diagnosis.shapes["plot"]["lag"] == "ice"


def test_a_log_link_is_proportional_and_no_interaction(book):
    fit = poisson("nclaims ~ bs(age, df=4) + zone + power", book, exposure=book.expo)
    for model in (fit, gp.explain(fit.predict, book, features=["age", "zone", "power"])):
        diagnosis = gp.check(model)
        assert (diagnosis.shapes.observed == "proportional").all()
        assert not diagnosis.flags.check.isin(
            ["additive", "proportional", "interaction", "cancellation"]
        ).any()


@pytest.mark.parametrize(
    ("feature", "shape", "check"),
    [
        ("power", "parallel", "additive"),
        ("age", "proportional", "proportional"),
        ("power", "flat", "additive"),
        ("power", "interacting", "proportional"),
    ],
)
def test_a_wrong_expectation_is_flagged(fit, feature, shape, check):
    assert verdict(gp.check(fit, expect={feature: shape}), feature, check).status == "flag"
    assert verdict(gp.check(fit), feature, check).status != "flag"


@pytest.mark.parametrize("fault", [lambda d: 0.01 * d.age / 50, lambda d: 0])
def test_a_predict_that_leaves_the_formula_is_flagged(book, fault):
    fit = poisson("nclaims ~ age + zone", book)
    own = fit.predict

    def predict(exog, **options):
        on_frame = isinstance(exog, pd.DataFrame)
        return (
            own(exog, **options) * (1 + exog.age / 500) + fault(exog)
            if on_frame
            else own(exog, **options)
        )

    fit.predict = predict
    assert verdict(gp.check(fit), "age", "proportional").status == "flag"


def test_a_rare_or_slight_interaction_is_observed_but_not_material(book):
    def model(d):
        return np.exp(d.age / 50 * (1 + 0.1 * (d.zone == "island")) + d.power / 300)

    explainer = gp.explain(model, book, features=["age", "zone", "power", "fuel"], link="log")
    diagnosis = gp.check(explainer)
    assert diagnosis.shapes.observed.to_dict() == {
        "age": "interacting",
        "zone": "interacting",
        "power": "proportional",
        "fuel": "flat",
    }
    assert verdict(diagnosis, "age", "interaction").status == "pass"
    strict = gp.check(explainer, ["age"], thresholds={"interaction": 0.001, "material": 0})
    assert verdict(strict, "age", "interaction").partner == "zone"
    with pytest.raises(gp.GlmpdpError, match="Did you mean 'interaction'"):
        gp.check(explainer, thresholds={"interactions": 0.1})


def test_a_partner_need_not_be_among_the_features_asked_for(book):
    model = gp.explain(lambda d: d.age * (d.power - 75), book, features=["age"])
    assert model.features == ["age"]
    assert verdict(gp.check(model), "age", "interaction").partner == "power"


def test_the_average_record(d):
    model = gp.explain(poisson("n ~ age + zone", d, exposure=d.expo), weights=None)
    found = verdict(gp.check(model), "age", "average_record")
    assert found.status == "note" and found.value == pytest.approx(1 - np.sqrt(0.03) / 0.2)
    assert (
        verdict(gp.check(smf.ols("rate ~ age + zone", d).fit()), "age", "average_record").value
        < 1e-12
    )


def summed(data):
    return gp.explain(lambda d: sum(d[c] for c in d if d[c].dtype.kind != "O"), data)


def dependent(kind, n=20_000):
    random = np.random.default_rng(0)
    d = pd.DataFrame({"x": random.uniform(-1, 1, n), "noise": random.normal(size=n)})
    if kind == "zero correlation":
        return d.assign(z=d.x**2 + random.normal(0, 0.1, n))
    if kind == "total":
        parts = random.normal(size=(n, 8)) * np.array([1.3] + [1] * 7)
        return d.assign(
            x=parts.sum(axis=1), z=parts[:, 0], **{f"p{k}": parts[:, k] for k in range(1, 8)}
        )
    x = random.choice(list("abc"), n)
    return d.assign(
        x=x, z=np.where(x == "a", random.choice(list("uv"), n), random.choice(list("uvw"), n))
    )


@pytest.mark.parametrize("kind", ["zero correlation", "total", "levels"])
def test_extrapolation_names_the_partner(kind):
    diagnosis = gp.check(summed(dependent(kind)), ["x", "noise"])
    found = verdict(diagnosis, "x", "extrapolation")
    assert (found.status, found.partner) == ("flag", "z")
    assert verdict(diagnosis, "noise", "extrapolation").status == "pass"


def test_a_new_car_has_no_high_odometer(fit):
    found = verdict(gp.check(fit), "vehicle_age", "extrapolation")
    assert (found.status, found.partner) == ("flag", "odometer")
    support = gp.partial(
        fit, "vehicle_age:odometer", grid={"vehicle_age": [0, 7], "odometer": [8, 95]}
    ).support
    assert list(support.unsupported > 0.5) == [False, True, True, False]


@pytest.mark.parametrize("n", [1000, 100_000])
def test_independent_features_are_not_extrapolated(n):
    flagged = 0
    for seed in range(20):
        random = np.random.default_rng(seed)
        d = pd.DataFrame(
            {
                "a": random.normal(size=n),
                "b": random.exponential(size=n),
                "c": random.poisson(2, n),
                "y": random.random(n),
            }
        )
        d["g"] = pd.Categorical.from_codes(
            random.choice(5, n, p=[0.5, 0.3, 0.1, 0.08, 0.02]), list("vwxyz")
        )
        found = gp.effects(smf.ols("y ~ a + b + c + g", d).fit())
        flagged += any(
            curve.support.unsupported.max() >= gp.Thresholds().extrapolation
            for _, curve in found.items()
        )
    print("flagged", n, flagged)
    assert flagged <= 1


@pytest.mark.parametrize("n", [1000, 50_000])
def test_thin_ends(n):
    random = np.random.default_rng(0)
    d = pd.DataFrame({"tail": random.exponential(size=n), "even": random.uniform(size=n)})
    model = summed(d.assign(level=np.where(np.arange(n) < 4, "rare", random.choice(["a", "b"], n))))
    ends, diagnosis = gp.partial(model, "tail").ends, gp.check(model)
    assert list(ends.thin) == [False, True] and not gp.partial(model, "even").ends.thin.any()
    assert ends.records["high"] == d["tail"].between(ends.start["high"], ends.stop["high"]).sum()
    assert_allclose(gp.partial(model, "even").ends.relative_density, 1, atol=0.3)
    assert list(diagnosis.table.query("check == 'thin_ends'").status) == ["flag", "pass", "note"]
    assert "rare" in verdict(diagnosis, "level", "thin_ends").message


def test_a_short_tail_is_thin_beside_a_long_range():
    values = np.r_[10, 11, np.random.default_rng(0).integers(25, 80, 5000), 250]
    thin = gp.partial(
        summed(pd.DataFrame({"power": values})), "power", grid=[10, 50, 250]
    ).table.thin
    assert list(thin) == [True, False, True]


def test_the_summary(fit, book, booster):
    text = " ".join(str(gp.check(fit)).split())
    for words in (
        "nclaims per expo",
        "log link",
        "proportional",
        "depends on sex",
        "Its shape is exact all the same",
        "island",
    ):
        assert words in text
    shapes = gp.check(gp.explain(booster, book)).shapes
    assert shapes.expected.isna().all() and shapes.observed["age"] == "interacting"


def test_stumps_in_float32_are_proportional(book):
    xgboost = pytest.importorskip("xgboost")
    names = ["age", "power", "odometer"]
    model = xgboost.XGBRegressor(
        objective="count:poisson", max_depth=1, n_estimators=200, n_jobs=1
    ).fit(book[names], book.nclaims)
    assert (gp.check(gp.explain(model, book)).shapes.observed == "proportional").all()
