"""Frames as people have them, and what must make no difference."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import glmpdp as gp
from glmpdp.engines import averages, formula
from tests.helpers import PLAIN, WEIGHTED, curve, exact_book, poisson

FORMULA = "nclaims ~ age * sex + I(age**2) + C(zone, Treatment('{}')) + power"


@pytest.fixture(scope="module")
def small():
    return gp.datasets.motor(1500, seed=2).query("zone != 'island'").reset_index(drop=True)


def tables(model):
    found = [
        gp.effects(model).table,
        gp.ale(model, "age").table,
        gp.ale(model, "zone").table,
        gp.lift(model).table,
    ]
    found += [
        gp.actual_vs_expected(model, "power", bins=5).table,
        gp.partial(model, "age", by="sex").table,
    ]
    return [
        table.drop(columns=["thin", "records"], errors="ignore").to_numpy(dtype=float)
        for table in found
    ]


@settings(max_examples=12)
@given(
    st.integers(0, 99),
    st.sampled_from(["int8", "Int64", "float32"]),
    st.sampled_from(["object", "category", "string"]),
    st.sampled_from(["town", "urban"]),
)
def test_order_labels_dtypes_and_base_level_change_nothing(small, seed, number, text, base):
    fit = poisson(FORMULA.format("rural"), small, exposure=small.expo)
    other = small.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    other.index = np.random.default_rng(seed).integers(0, 50, len(other))
    refit = poisson(FORMULA.format(base), other, exposure=other.expo)
    typed = other.astype({"age": number, "zone": text, "sex": text})
    for model in (refit, gp.explain(fit, typed)):
        for found, wanted in zip(tables(model), tables(fit)):
            assert_allclose(found, wanted, rtol=1e-7)


@settings(max_examples=8)
@given(st.integers(0, 99))
def test_integer_weights_equal_repeated_rows(small, seed):
    d = small.assign(times=np.random.default_rng(seed).integers(0, 4, len(small)))
    repeated = d.loc[d.index.repeat(d.times)]
    weighted = poisson(FORMULA.format("rural"), d, exposure=d.expo, freq_weights=d.times)
    plain = poisson(FORMULA.format("rural"), repeated, exposure=repeated.expo)
    for found, wanted in zip(tables(weighted), tables(plain)):
        assert_allclose(found, wanted, rtol=1e-7)


@settings(max_examples=5)
@given(st.integers(500, 5000))
def test_chunk_size_changes_nothing(book, fit, booster, cells):
    data, names = book[:1200], ["age", "sex"]
    models = [
        gp.explain(lambda d: np.exp(d.age / 50) * d.power, data),
        gp.explain(fit, data),
        gp.explain(booster, data),
    ]

    def everything(model):
        found = [gp.ice(model, "age", rows="all").curves, gp.effects(model, names).table.estimate]
        return [*found, gp.monotone(model, {"age": "increasing"}).table[["share", "worst"]]]

    wanted = [everything(model) for model in models]
    assert [model.engine for model in models] == ["batched", "formula", "trees"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(averages, "CACHED", cells)
        patch.setattr(formula, "DESIGN_CELLS", cells)
        patch.setattr(formula, "FEWEST_ROWS", 1)
        for model, tables in zip(models, wanted):
            patch.setattr(model.pricer, "cells", cells)
            for found, table in zip(everything(model), tables):
                assert_allclose(found, table, rtol=1e-9)


def test_the_frame_the_model_and_the_random_state_are_unchanged(small):
    d = small.copy()
    fit = poisson(FORMULA.format("rural"), d, exposure=d.expo)
    before = copy.deepcopy(
        (fit.params, fit.model.exog, fit.model.exposure, np.random.get_state()[1:3])
    )

    def vandal(frame):
        frame["age"] *= 2
        frame.loc[:, "expo"] = 0.0
        return frame.age / 1000

    for model in (fit, gp.explain(vandal, d, features=["age", "power"])):
        gp.check(model), gp.importance(model), gp.ice(model, "age"), gp.interactions(model, rows=50)
    gp.residuals(fit), gp.suggest(fit)
    assert_frame_equal(d, small)
    np.testing.assert_equal(
        before[1:], (fit.model.exog, fit.model.exposure, np.random.get_state()[1:3])
    )
    assert before[0].equals(fit.params)


def test_edits_to_a_large_array_after_binding_change_nothing():
    x = sm.add_constant(np.random.default_rng(0).normal(5, size=600_000))
    explainer = gp.explain(sm.OLS(1 + 2 * x[:, 1], x).fit())
    x[:, 1] *= 3
    assert_allclose(curve(explainer, "x1", [4, 6]), [9, 13])


def test_edits_after_binding_change_nothing(d):
    explainer = gp.explain(poisson("rate ~ age + zone", d, var_weights=d.expo))
    d.loc[:, "zone"], d.loc[:, "expo"] = "rural", 1.0
    assert_allclose(curve(explainer), WEIGHTED)


@pytest.mark.parametrize("dtype", ["int64", "Int64", "int8", "uint8"])
def test_integers_are_neither_truncated_nor_overflowed(d, dtype):
    d["y"] = np.exp(-d.age / 10 + d.age**2 / 1000)
    fit = poisson("y ~ age + I(age**2)", d.astype({"age": int}))
    typed, wanted = (
        d.astype({"age": dtype}),
        np.exp(-np.array([20.5, 50]) / 10 + np.array([20.5, 50]) ** 2 / 1000),
    )
    assert_allclose(curve(gp.explain(fit, typed), grid=[20.5, 50]), wanted)
    assert_allclose(curve(gp.explain(lambda f: f.age**2, typed), grid=[50]), [2500])
    assert_allclose(curve(gp.explain(lambda f: f.age**2, typed), grid=[20.5]), [420.25])


def test_a_fit_that_overflowed_is_named(d):
    d["y"] = np.exp(d.age**2 / 1000)
    with pytest.raises(gp.GlmpdpError, match=r"I\(age \*\* 2\) overflowed"):
        gp.explain(poisson("y ~ age + I(age**2)", d.astype({"age": "int8"})))


@pytest.mark.parametrize(
    "index", [range(8), [0, 1, 2, 3] * 2, pd.MultiIndex.from_product([[0, 1], list("abcd")])]
)
def test_rows_dropped_at_the_fit_stay_dropped(d, index):
    d = d.set_axis(index).assign(unused=np.nan)
    d.iloc[1, 0] = np.nan
    fit = poisson("n ~ age + zone", d, exposure=d.expo)
    assert curve(gp.explain(fit, weights=None))[0] == pytest.approx(1.5 / 7)
    assert gp.ice(fit, "age").curves.index.equals(d.index.delete(1))


def test_arrow_and_polars(d):
    polars, _ = pytest.importorskip("polars"), pytest.importorskip("pyarrow")
    fit = poisson("n ~ age + zone", d, exposure=d.expo)
    for data in (
        d.convert_dtypes(dtype_backend="pyarrow"),
        polars.from_pandas(d),
        polars.from_pandas(d.astype({"zone": "category"})),
    ):
        assert_allclose(curve(gp.explain(fit, data)), WEIGHTED)


@pytest.mark.parametrize("column", ["age", "expo"])
def test_numbers_read_as_text_are_named(d, column):
    fit = poisson("n ~ age + zone", d, exposure=d.expo)
    with pytest.raises(gp.GlmpdpError, match=f"'{column}' holds text such as '1,5'"):
        gp.explain(fit, d.assign(**{column: ["1"] * 7 + ["1,5"]}))


EDITS = {
    "one cell": lambda d: d.__setitem__("age", [21.0, *d.age[1:]]),
    "sorted": lambda d: d.sort_values("age", inplace=True),
    "shortened": lambda d: d.drop(index=0, inplace=True),
    "recoded": lambda d: d.__setitem__("zone", d.zone.str.upper()),
    "column gone": lambda d: d.pop("age"),
}


@pytest.mark.filterwarnings("ignore:The inplace keyword")
@pytest.mark.parametrize("edit", EDITS)
def test_a_stale_frame_is_refused_and_can_be_replaced(d, edit):
    fit = poisson("n ~ age + zone", d, exposure=d.expo)
    EDITS[edit](d)
    with pytest.raises(gp.GlmpdpError, match="no longer gives the fitted design"):
        gp.explain(fit)
    assert_allclose(curve(gp.explain(fit, exact_book())), WEIGHTED)


def test_saved_and_emptied_fits(d):
    fit = pickle.loads(pickle.dumps(poisson("n ~ age + zone", d, exposure=d.expo)))
    assert_allclose(curve(fit), WEIGHTED)
    fit.remove_data()
    with pytest.raises(gp.GlmpdpError, match="remove_data"):
        gp.explain(fit)


def test_derived_columns(d):
    d = d.assign(age2=d.age**2, y=np.exp(-d.age / 10 + d.age**2 / 1000))
    fit = poisson("y ~ age + age2", d)
    for rule in ("age**2", lambda f: f.age**2):
        for data in (None, d.drop(columns="age2")):
            explainer = gp.explain(fit, data, derived={"age2": rule})
            assert explainer.features == ["age"]
            assert_allclose(curve(explainer), [0.2019, 0.1225, 0.0907, 0.0821], atol=5e-5)
    assert gp.check(explainer).shapes.observed["age"] == "proportional"
    assert_allclose(curve(fit), curve(explainer))
    assert "age2 moves with age" in str(gp.partial(fit, "age"))
    assert gp.explain(fit, derived={}).features == ["age", "age2"]
    with pytest.raises(gp.GlmpdpError, match="does not give the values"):
        gp.explain(fit, derived={"age2": "age**3"})


def test_bands_and_one_hot_columns_are_noticed(small):
    d = small.assign(
        band=pd.cut(small.age, [0, 30, 50, 99]).astype(str), logged=np.log(small.true_rate)
    )
    d = d.join(pd.get_dummies(d.zone, dtype=int))
    for terms, message in [
        ("age + band", "band moves with age"),
        ("true_rate + logged", "moves with"),
        ("town + urban + age", "town and urban move with zone"),
    ]:
        assert message in str(gp.explain(poisson(f"nclaims ~ {terms}", d)))
    rules = {"town": "1 * (zone == 'town')", "urban": "1 * (zone == 'urban')"}
    found = gp.partial(
        gp.explain(poisson("nclaims ~ town + urban + age", d), derived=rules), "zone"
    ).table
    assert_allclose(
        found.iloc[:, :4],
        gp.partial(poisson("nclaims ~ zone + age", d), "zone").table.iloc[:, :4],
        rtol=1e-7,
    )


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (lambda d: d.age[:3], "shape"),
        (lambda d: d.age.where(d.age > 20), "NaN"),
        (lambda d: np.column_stack([d.age] * 3), "multiclass"),
        (lambda d: d.zone, "not numbers"),
        (lambda d: d.age - d.age.mean(), "other records"),
        (lambda d: d.agee, "fails on the data"),
        (42, "not a model"),
        ("tariff", "no column 'tariff'"),
    ],
)
def test_bad_models(d, model, cause):
    with pytest.raises(gp.GlmpdpError, match=cause):
        gp.explain(model, d)


def test_bad_data(d):
    fit = poisson("rate ~ age + zone", d)
    for data, cause in [
        (d[:0], "no rows"),
        ("book.csv", "DataFrame"),
        (d.drop(columns="age"), "no column 'age'"),
        (pd.concat([d, d.age], axis=1), "several columns"),
    ]:
        with pytest.raises(gp.GlmpdpError, match=cause):
            gp.explain(fit, data)
    with pytest.raises(gp.GlmpdpError, match=r"explain\(model, data\)"):
        gp.partial(lambda f: f.age, "age")
    assert_allclose(curve(fit), PLAIN)
