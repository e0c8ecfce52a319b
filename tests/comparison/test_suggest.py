import numpy as np
import pytest
import statsmodels.formula
import statsmodels.formula.api as smf

import glmpdp as gp
from tests.comparison import simulation
from tests.comparison.simulation import FORMULA, PLANTED, simulate
from tests.helpers import poisson


@pytest.mark.parametrize("planted", PLANTED, ids=":".join)
def test_a_planted_effect_comes_first(planted):
    assert simulation.hits(planted, 20) >= 19


@pytest.mark.parametrize("kind", simulation.NULLS)
def test_a_true_formula_seldom_gets_a_suggestion(kind):
    assert simulation.false_alarms(kind, 100) <= 10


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
