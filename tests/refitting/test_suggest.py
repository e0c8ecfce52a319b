import numpy as np
import pandas as pd
import pytest
import statsmodels.formula
import statsmodels.formula.api as smf

import glmpdp as gp
from tests.helpers import poisson
from tests.refitting import simulation
from tests.refitting.simulation import FORMULA, PLANTED, simulate


@pytest.mark.parametrize("planted", PLANTED, ids=":".join)
def test_a_planted_effect_comes_first(planted):
    assert simulation.hits(planted, 5) == 5


@pytest.mark.parametrize("kind", simulation.NULLS)
def test_a_true_formula_seldom_gets_a_suggestion(kind):
    assert simulation.false_alarms(kind, 20) <= 3


@pytest.mark.parametrize(
    ("planted", "kind"), [*((p, "poisson") for p in PLANTED), (("a", "b"), "gamma")]
)
def test_one_effect_comes_once_and_tracks_the_refit(planted, kind):
    data, model = simulate(2, planted, kind)
    fit = smf.glm(FORMULA, data, **model).fit()
    found = gp.suggest(fit, alpha=0.001)  # so strict that a second term is not there by chance
    best, refit = found.table.iloc[0], smf.glm(found.formula, data, **model).fit()
    assert found.table.significant.sum() == 1 and found.formula == f"{FORMULA} + {best.term}"
    assert best.statistic == pytest.approx((fit.deviance - refit.deviance) / fit.scale, rel=0.1)
    assert best.df == refit.df_model - fit.df_model


@pytest.mark.parametrize("engine", ["patsy", "formulaic"])
def test_every_term_is_formula_text_with_the_stated_df(book, engine, monkeypatch):
    monkeypatch.setattr(statsmodels.formula.options, "formula_engine", engine)
    data = book.rename(columns={"age": "driver age", "power": "class", "fuel": "fuel-type"}).query(
        "zone != 'island'"
    )
    data["band"] = data.vehicle_age // 8 % 3

    def challenger(d):
        surface = np.sin(d["driver age"] / 9) * np.cos(d["class"] / 30)
        return 0.13 * np.exp(0.2 * surface + 0.1 * (d["fuel-type"] == "diesel") + d.odometer / 2000)

    formula = "nclaims ~ bs(Q('driver age'), df=4) + np.log(Q('class')) + C(band) + sex"
    if engine == "formulaic":
        formula = formula.replace("Q('driver age')", "`driver age`")
    fit = poisson(formula, data, exposure=data.expo)
    names = ["driver age", "class", "fuel-type", "odometer"]
    table = gp.suggest(
        fit, gp.explain(challenger, data, features=names, link="log"), alpha=1e-12
    ).table
    assert {("fuel-type",), ("odometer",), ("driver age", "class"), ("band", "sex")} <= {
        *table.features
    }
    for row in table.itertuples():
        refit = poisson(f"{formula} + {row.term}", data, exposure=data.expo)
        assert refit.df_model - fit.df_model == row.df, row.term
        assert row.statistic * 1.03 == pytest.approx(
            fit.deviance - refit.deviance, rel=0.3, abs=1
        ), row.term


def test_identifiers_and_the_response_are_never_offered(book):
    data = book.assign(
        rate=book.nclaims / book.expo,
        claimed=np.where(book.nclaims > 0, "yes", "no"),
        twice=book.nclaims > 1,
        noisy=book.amount + np.random.default_rng(0).random(len(book)),
        reference="P" + book.policy.astype(str),
    )
    fit = poisson("nclaims ~ age + sex", data, exposure=data.expo)
    leaks = [
        "policy",
        "reference",
        "nclaims",
        "amount",
        "average",
        "rate",
        "claimed",
        "twice",
        "noisy",
    ]
    challenger = gp.explain(
        lambda d: 0.14 + 0 * d.age, data, features=["age", "zone", *leaks[:1], *leaks[2:]]
    )
    found = gp.suggest(fit, challenger)
    assert {name for names in found.table.features for name in names} == {
        "age",
        "sex",
        "zone",
        "fuel",
        "power",
        "odometer",
        "vehicle_age",
    }
    assert "policy and reference, since it is an identifier" in " ".join(str(found).split())


def test_it_needs_a_formula(book, booster):
    with pytest.raises(gp.GlmpdpError, match="formula fit"):
        gp.suggest(gp.explain(booster, book))


def refit_of(found, d):
    fit = poisson(found.formula, d)
    assert fit.df_model + 1 == len(fit.params) and fit.bse.max() < 10, found.formula
    return fit


def test_suggested_terms_could_be_filed():
    random = np.random.default_rng(0)
    d = pd.DataFrame(
        {"age": random.integers(18, 80, 60_000), "value": random.lognormal(0, 1, 60_000)}
    )
    d["make"] = random.choice([*"abcdz"], len(d), p=[0.3, 0.3, 0.2, 0.1998, 0.0002])
    d["sex"], d["band"] = random.choice([*"fm"], len(d)), pd.cut(d.age, [0, 30, 50, 99])
    makes = d.make.map({"a": 0, "b": 0.3, "c": -0.3, "d": 0.6, "z": -50})
    eta = -1.5 + makes + 0.2 * np.minimum(d.value, 4) - 0.01 * d.age * (d.sex == "m")
    d["y"] = random.poisson(np.exp(eta))
    old = poisson("y ~ band + sex", d)
    found = gp.suggest(old)
    accepted = found.table.query("significant").features.tolist()
    assert {("make",), ("value",), ("band", "sex")} <= {*accepted} and ("age",) not in accepted
    wild = d[:200].assign(value=1e4, make="z")
    assert (refit_of(found, d).predict(wild) / old.predict(wild)).between(1 / 3, 3).all()
    assert ("value",) not in {*gp.suggest(old, exclude=["value"]).table.features}
    splined = gp.suggest(poisson("y ~ bs(age, df=4) + sex", d[["y", "age", "sex"]]))
    assert splined.table.features[0] == ("age", "sex") and refit_of(splined, d).converged


def test_a_column_that_a_function_never_reads_is_not_its_suggestion(book):
    fit = poisson("nclaims ~ age + sex", book[["nclaims", "age", "sex", "policy", "odometer"]])
    both = gp.compare({"glm": fit, "f": lambda d: 0.11 + 0 * d.age})
    assert set(both.gaps.index) == {"age", "sex"}
