"""`validate` finds what was planted, and is quiet on a sound model."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pytest import approx

import glmpdp as gp
from tests.helpers import (
    GAMMA,
    poisson,
)
from tests.validation import simulation


@pytest.mark.parametrize("plant", simulation.PLANTS, ids=lambda plant: plant.__name__)
def test_a_planted_fault_is_among_the_first_findings(plant):
    assert simulation.is_found(plant, seed=0)


@pytest.mark.parametrize("family", simulation.FAMILIES)
def test_a_sound_model_passes(family):
    assert sum(bool(simulation.alarms(family, seed, 5000)) for seed in range(6)) <= 1


def test_a_cause_comes_once_with_its_symptoms_and_its_size():
    trial = simulation.Trial(0, 60_000)
    simulation.missing_feature(trial)
    found = trial.run()
    (row,) = found.table.query("severity != 'note'").itertuples()
    assert not found.passed and "vehicle_age" in row.symptoms[0]
    train = trial.d[~trial.is_new]
    old, new = (
        poisson(trial.formula + more, train, exposure=train.expo).mu
        for more in ("", f" + {row.term}")
    )
    assert row.size == approx(
        np.abs(new - old)[np.abs(new / old - 1) > 0.05].sum() / old.sum(), rel=0.02
    )
    assert found.checked.status[["missing_feature", "link", "reversal"]].tolist() == [
        "found",
        "pass",
        "skipped",
    ]
    trial.asked = {"exclude": ["vehicle_age"]}
    assert "vehicle_age" not in str(trial.run())


def test_a_booster_gets_the_kinds_that_apply():
    from lightgbm import LGBMRegressor

    train, holdout = (gp.datasets.motor(20_000, seed) for seed in (0, 1))
    names = ["age", "power", "odometer"]

    def validated(**options):
        model = LGBMRegressor(objective="poisson", verbose=-1, **options)
        model.fit(train[names], train.nclaims / train.expo, sample_weight=train.expo)
        return gp.validate(gp.explain(model, train, exposure="expo", target="nclaims"), holdout)

    assert validated(num_leaves=200, min_child_samples=5).table.kind[0] == "overfit"
    found = validated(num_leaves=4, n_estimators=40)
    assert found.table.loc[0, ["kind", "feature"]].tolist() == ["missing_feature", "zone"]
    assert found.checked.status["aliased"] == "skipped"


def test_a_product_names_the_side_at_fault():
    d = gp.datasets.motor(60_000)[["nclaims", "expo", "average", "zone", "power"]]
    frequency = poisson("nclaims ~ zone + np.log(power)", d, exposure=d.expo)
    claims = d[d.nclaims > 0]
    severity = smf.glm("average ~ 1", claims, family=GAMMA, var_weights=claims.nclaims).fit()
    first = gp.validate(gp.product(frequency, severity)).table.iloc[0]
    assert (first.kind, first.feature, first.part) == ("missing_feature", "power", "severity")


def test_a_retention_model_is_judged_as_its_lapse_model():
    random = np.random.default_rng(0)
    d = pd.DataFrame({"x": random.normal(size=40_000), "z": random.normal(size=40_000)})
    lapse = random.random(len(d)) < 0.04 * np.exp(0.3 * d.x + 0.2 * d.z)
    for outcome in (lapse, ~lapse):
        fit = smf.glm("y ~ x", d.assign(y=1 * outcome), family=sm.families.Binomial()).fit()
        assert gp.validate(fit).table.feature[0] == "z"


@pytest.mark.parametrize(
    "options",
    [
        {"exclude": ["sx"]},
        {"period": "yr"},
        {"monotone": ["age"]},
        {"current": "prem"},
        {"holdout": 3},
        {"thresholds": {"materal": 1}},
    ],
)
def test_bad_arguments(fit, options):
    with pytest.raises(gp.GlmpdpError):
        gp.validate(fit, **options)


def test_a_bend_and_an_interaction_are_not_taken_for_a_wrong_link():
    d = gp.datasets.motor(60_000)[["nclaims", "expo", "age", "sex"]]
    kinds = gp.validate(poisson("nclaims ~ age + sex", d, exposure=d.expo)).table.kind
    assert {*kinds[:2]} == {"missing_shape", "missing_interaction"} and "link" not in {*kinds}


def test_records_that_the_fit_has_seen_are_no_holdout(book, fit):
    found = gp.validate(fit, book.sample(3000, random_state=0))
    assert found.holdout is None and "not used as a holdout" in str(found)


def test_a_holdout_comparison_with_continuous_features_pickles(book, fit):
    found = gp.validate(
        fit, gp.datasets.motor(900, seed=4).query("25 < age < 70"), current="true_rate"
    )
    assert str(pickle.loads(pickle.dumps(found))) == str(found)


def test_a_severitys_holdout_is_its_claims_and_an_excluded_factor_in_use_is_said(book):
    claims, other = book[book.nclaims > 0], gp.datasets.motor(5000, seed=5)
    formula = "I(amount / nclaims) ~ power + sex"
    fit = smf.glm(formula, claims, family=GAMMA, var_weights=claims.nclaims).fit()
    found = gp.validate(fit, other, exclude=["sex", "zone"])
    assert len(found.holdout.records) == (other.nclaims > 0).sum()
    assert any("rates on sex," in text for text in found.warnings)
