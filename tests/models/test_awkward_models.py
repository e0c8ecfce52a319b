"""Less usual models and data, taken through the calls that combine several."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import glmpdp as gp
from tests.helpers import links, poisson, verdict

GAMMA = sm.families.Gamma(links.Log())


@pytest.fixture(scope="module")
def claims(book):
    return book[book.nclaims > 0]


def test_equivalent_products_agree(book, claims):
    counts = poisson("nclaims ~ age + sex", book, exposure=book.expo)
    rates = poisson("I(nclaims / expo) ~ age + sex", book, var_weights=book.expo)
    mean = smf.glm("average ~ power", claims, family=GAMMA, var_weights=claims.nclaims).fit()
    total = smf.glm("amount ~ power", claims, family=GAMMA, offset=np.log(claims.nclaims)).fit()
    family = sm.families.Tweedie(var_power=1.5)
    for frequency, severity, target in [
        (counts, mean, None),
        (rates, mean, "amount"),
        (rates, total, None),
    ]:
        premium = gp.product(frequency, severity, target=target, family=family)
        assert gp.lift(premium).table.actual.mean() == pytest.approx(
            book.amount.sum() / book.expo.sum()
        )
        found = gp.compare({"a": premium, "b": premium}).table.deviance["a"]
        wanted = family.deviance(book.amount / book.expo, premium.predict(), var_weights=book.expo)
        assert found == pytest.approx(wanted / book.expo.sum())


def test_a_products_target_is_not_carried_to_other_records(book, claims, fit):
    severity = smf.glm("average ~ power", claims, family=GAMMA).fit()
    other = book.sample(frac=1, random_state=0).reset_index(drop=True)
    found = gp.explain(gp.product(fit, severity, target=book.amount), other)
    assert_allclose(gp.lift(found).table, gp.lift(gp.product(fit, severity, target="amount")).table)
    with pytest.raises(gp.GlmpdpError, match="do not carry"):
        gp.explain(gp.product(fit, severity, target=book.amount.to_numpy()), other)


@pytest.mark.filterwarnings("ignore:The curve is not estimable", "ignore:The ALE")
def test_an_empty_cell_hides_nothing_else(book, tmp_path):
    data = book.query("zone != 'island' and not (zone == 'town' and sex == 'male')")
    data = data.assign(y=np.exp((data.sex == "male") * np.where(data.zone == "rural", 1.0, -0.3)))
    fit = poisson("y ~ zone * sex + age", data)
    diagnosis = gp.check(fit)
    assert [verdict(diagnosis, n, "interaction").status for n in ("zone", "sex")] == ["flag"] * 2
    assert gp.importance(fit).table.ice["sex"] > 0.1
    more = pd.concat([data, *[data[data.zone == "town"]] * 3])
    assert (
        gp.relativities(poisson("y ~ zone * sex", more)).table.estimate["zone"].notna().sum() == 2
    )
    sparse = data.query("not (zone == 'urban' and sex == 'female')")
    assert gp.report(poisson("y ~ zone * sex + age", sparse), tmp_path / "pack.xlsx").exists()


def test_a_challenger_shares_the_derived_columns_and_the_exposure(book):
    data = book.assign(age2=book.age**2, days=book.expo * 365).drop(columns="expo")
    fit = poisson("nclaims ~ age + age2", data, exposure=data.days / 365)
    lead = gp.explain(fit, data.copy(), exposure=data.days / 365, derived={"age2": "age**2"})
    found = gp.compare(
        {"glm": lead, "same fit": fit, "function": lambda d: fit.predict(d[["age", "age2"]])}
    )
    assert found.gaps.gap["age"] < 1e-9
    assert_allclose(found.table.deviance_diff, 0, atol=1e-12)


def test_claims_with_no_exposure_are_counted(book, fit):
    data = book.assign(expo=book.expo.where(book.policy > 100, 0))
    lost = (book.nclaims[:100] > 0).sum()
    with pytest.warns(gp.GlmpdpWarning, match=f"{lost} records with an outcome but no exposure"):
        gp.lift(gp.explain(fit, data))


def test_vectors_that_were_idle_in_training_count_on_new_data(d):
    d = d.assign(adjustment=0.0, weight=1.0)
    new = d.drop(columns="rate").assign(adjustment=0.5, weight=d.expo)
    shifted = gp.explain(
        poisson("rate ~ age + zone", d.drop(columns="weight"), offset=d.adjustment), new
    )
    assert_allclose(shifted.predict(), d.rate)
    assert_allclose(shifted.records.exposure, np.exp(0.5))
    weighted = gp.explain(poisson("rate ~ age + zone", d, var_weights=d.weight), new)
    assert gp.partial(weighted, "age").table.estimate.iloc[0] == pytest.approx(0.14)
    assert (
        len(
            gp.explain(poisson("rate ~ age", d[["rate", "age"]], offset=np.zeros(8)), new).predict()
        )
        == 8
    )


def test_a_null_model_can_be_compared(book, fit, tmp_path):
    null = poisson("nclaims ~ 1", book, exposure=book.expo)
    assert ("zone",) in set(gp.suggest(null, fit).table.query("significant").features)
    assert gp.report(gp.compare({"null": null, "glm": fit}), tmp_path / "pack.xlsx").exists()


def test_numbered_columns_and_flags_with_gaps(book, tmp_path):
    lightgbm = pytest.importorskip("lightgbm")
    flag = (book.sex == "male").astype("boolean").mask(book.policy % 5 == 0)
    x = pd.DataFrame({0: book.age, 1: flag})
    model = lightgbm.LGBMRegressor(n_estimators=30, verbose=-1, n_jobs=1).fit(x, book.true_rate)
    explainer = gp.explain(model, x, target=book.true_rate)
    assert_allclose(explainer.predict(), model.predict(x))
    assert len(gp.partial(explainer, 0, by=1, points=4).table) == 12
    assert gp.report(gp.compare({"a": explainer, "b": model}), tmp_path / "pack.xlsx").exists()


def test_tiny_holdouts(book, fit):
    assert len(gp.effects(gp.explain(fit, book[:2]))) > 1
    with pytest.warns(gp.GlmpdpWarning, match="1 record"):
        gp.explain(fit, book[:3].assign(age=[30, 40, 200]))
    assert gp.compare({"a": fit, "b": "true_rate"}, book[book.nclaims == 0]).table.gini.isna().all()
