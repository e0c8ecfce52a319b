import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import glmpdp as gp
from tests.helpers import AGES, PLAIN, WEIGHTED, curve, exact_book, loop, poisson


def rate(d):
    return 0.1 * 2 ** ((d.age - 20) / 10) * np.where(d.zone == "urban", 3, 1)


WAYS = {
    "exposure": lambda d: gp.explain(poisson("n ~ age + zone", d, exposure=d.expo)),
    "log offset": lambda d: gp.explain(poisson("n ~ age + zone", d, offset=np.log(d.expo))),
    "both": lambda d: gp.explain(
        poisson("n ~ age", d, exposure=d.expo, offset=np.log(3) * (d.zone == "urban"))
    ),
    "divided out": lambda d: gp.explain(
        poisson("n ~ age", d, offset=np.log(d.expo * np.where(d.zone == "urban", 3, 1))),
        exposure="expo",
    ),
    "rate": lambda d: gp.explain(poisson("rate ~ age + zone", d, var_weights=d.expo)),
    "rate, named twice": lambda d: gp.explain(
        poisson("rate ~ age + zone", d, var_weights=d.expo), exposure="expo"
    ),
    "frequency weights": lambda d: gp.explain(
        poisson("rate ~ age + zone", d, freq_weights=4 * d.expo)
    ),
    "aligned weights": lambda d: gp.explain(
        poisson("rate ~ age + zone", d), weights=d.expo.iloc[::-1]
    ),
    "function": lambda d: gp.explain(rate, d, exposure="expo", target="n"),
}


@pytest.mark.parametrize("way", WAYS)
def test_every_way_to_state_exposure_gives_the_same_rate(d, way):
    explainer = WAYS[way](d)
    assert_allclose(curve(explainer), WEIGHTED)
    assert_allclose(gp.actual_vs_expected(explainer, "age").table.ratio, 1)


def test_unit_and_plain_mean(d):
    fit = poisson("n ~ age + zone", d, offset=np.log(d.expo))
    assert gp.explain(fit).unit == "n per expo"
    assert_allclose(gp.explain(fit).predict(), d.rate)
    assert_allclose(curve(gp.explain(fit, weights=None)), PLAIN)


def test_an_offset_under_a_log_link_is_an_exposure(d):
    fit = poisson("rate ~ age", d, offset=np.log(3) * (d.zone == "urban"))
    assert gp.explain(fit).unit == "rate per exp(offset)"
    assert_allclose(curve(fit), [0.1, 0.2, 0.4, 0.8])
    with pytest.raises(gp.GlmpdpError, match="offset="):
        gp.explain(fit, d.iloc[:6])


def test_an_offset_beside_an_exposure_stays_with_its_record(d):
    fit = poisson("n ~ age", d, exposure=d.expo, offset=np.log(3) * (d.zone == "urban"))
    assert "offset" in gp.explain(fit).unit
    assert_allclose(curve(fit), WEIGHTED)
    assert_allclose(curve(gp.explain(fit, d.iloc[4:], offset=np.log(3))), [0.3, 0.6, 1.2, 2.4])


@pytest.mark.parametrize("role", ["exposure", "offset", "var_weights"])
def test_a_holdout_brings_its_own_vectors(d, role):
    response = "I(n / expo)" if role == "var_weights" else "n"
    fit = poisson(
        f"{response} ~ age + zone", d, **{role: np.log(d.expo) if role == "offset" else d.expo}
    )
    new = d.assign(expo=d.expo[::-1].to_numpy(), n=lambda f: f.rate * f.expo)
    explainer = gp.explain(fit, new)
    assert_allclose(curve(explainer), [0.26, 0.52, 1.04, 2.08])
    assert_allclose(gp.actual_vs_expected(explainer, "zone").table.ratio, 1)
    renamed, argument = new.rename(columns={"expo": "years"}), role.replace("var_", "")
    with pytest.raises(gp.GlmpdpError, match=f"'expo'.*{argument}="):
        gp.explain(fit, renamed)
    assert_allclose(curve(gp.explain(fit, renamed, exposure="years")), [0.26, 0.52, 1.04, 2.08])


def test_twin_columns_that_part_on_new_data_are_not_guessed(d):
    d["twin"] = d.expo
    fit = poisson("n ~ age + zone", d, exposure=d.expo)
    with pytest.raises(gp.GlmpdpError, match=r"differ.*exposure="):
        gp.explain(fit, d.assign(twin=1.0))


def test_two_column_binomial_is_weighted_by_trials():
    d = pd.DataFrame(
        {
            "x": [0, 1, 2, 0, 1, 2],
            "g": list("aaabbb"),
            "s": [1, 5, 7, 10, 30, 80],
            "f": [9, 9, 3, 50, 40, 20],
        }
    )
    fit = smf.glm("s + f ~ x + g", d, family=sm.families.Binomial()).fit()
    for explainer in (gp.explain(fit), gp.explain(fit, d.copy())):
        assert_allclose(curve(explainer, "x", [0, 2]), loop(fit.predict, d, "x", [0, 2], d.s + d.f))
        assert_allclose(gp.actual_vs_expected(explainer, "g").table.ratio, 1)


@pytest.mark.parametrize(
    ("yes", "no", "unit"), [(True, False, "P(y = False)"), ("yes", "no", "P(y = no)")]
)
def test_the_unit_names_the_modelled_event(book, yes, no, unit):
    d = book.assign(y=np.where(book.nclaims > 0, yes, no))
    fit = smf.glm("y ~ age + sex", d, family=sm.families.Binomial()).fit()
    for explainer in (
        gp.explain(fit),
        gp.explain(fit, d.copy()),
        gp.explain(fit, d.copy(), target="y"),
    ):
        assert explainer.unit == unit
        assert_allclose(
            gp.actual_vs_expected(explainer, "sex").table.actual, (d.y == no).groupby(d.sex).mean()
        )


def test_predictions_in_another_unit_are_noticed(book):
    with pytest.warns(gp.GlmpdpWarning, match="count for each record"):
        gp.explain(
            lambda f: f.true_rate * f.expo,
            gp.datasets.motor(40_000),
            exposure="expo",
            target="nclaims",
        )
    with pytest.warns(gp.GlmpdpWarning, match="offset="):
        gp.explain(lambda f: 2 * f.true_rate, book, exposure="expo", target="nclaims")


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ([-1] + [1] * 7, "negative"),
        ([np.nan] + [1] * 7, "missing"),
        ([0] * 8, "zero"),
        ([1, 2], "8 rows"),
        ("exp", "Did you mean 'expo'"),
        (pd.Series([1.0] * 8, range(5, 13)), "index"),
    ],
)
def test_bad_weights(d, weights, cause):
    with pytest.raises(gp.GlmpdpError, match=cause):
        gp.explain(poisson("rate ~ age + zone", d), weights=weights)


def test_holdout_rows_that_cannot_be_priced_are_counted():
    d = exact_book(2)
    fit = poisson("n ~ bs(age, df=3) + zone", d, exposure=d.expo)
    extra = pd.DataFrame({"age": [18, 70, 30], "zone": "urban", "expo": 1.0})
    with pytest.warns(gp.GlmpdpWarning, match=r"2 records of 18 left out.*bs\(age.*lower_bound"):
        explainer = gp.explain(fit, pd.concat([d, extra[:2]]))
    assert_allclose(curve(explainer), WEIGHTED)
    assert "Left out: 2" in str(explainer)
    for column in ("age", "zone", "expo"):
        with pytest.warns(gp.GlmpdpWarning, match="1 record of 17 left out.*missing"):
            explainer = gp.explain(fit, pd.concat([d, extra[2:].drop(columns=column)]))
        assert_allclose(curve(explainer, grid=AGES), WEIGHTED)
