"""Type II tests against R, and against refits by statsmodels."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pytest import approx
from scipy import stats

import glmpdp as gp
from tests.helpers import (
    GAMMA,
    POISSON,
    links,
    plain_book,
    poisson,
)


def test_values_from_r(books, real_book):
    wanted = pd.read_csv(books / "reference" / "r_terms.csv")
    for spec in json.loads((books / "reference" / "models.json").read_text()):
        own = wanted[wanted.model == spec["name"]].set_index("term")[["df", "deviance", "gvif"]]
        if len(own):
            data = real_book(spec["data"]).query(spec.get("keep", "index >= 0"))
            link = {"log": links.Log, "logit": links.Logit, "cloglog": links.CLogLog}[
                spec["link"]
            ]()
            family = getattr(sm.families, spec["family"].title())(link)
            vectors = {k: data[spec[k]] for k in ("exposure", "var_weights") if k in spec}
            table = gp.anova(
                smf.glm(spec["formula"], data, family=family, **vectors).fit(tol=1e-12)
            ).table
            table.index = table.index.str.replace(" ", "")
            assert_allclose(table.loc[own.index, list(own)], own, rtol=1e-4, err_msg=spec["name"])


FAMILIES = [
    ("y", POISSON),
    ("cost", GAMMA),
    ("cost", sm.families.Gamma()),
    ("y", sm.families.Tweedie(var_power=1.4)),
    ("event", sm.families.Binomial(links.Probit())),
]


@settings(max_examples=10)
@given(st.sampled_from(FAMILIES), st.integers(0, 99))
def test_deviances_are_those_of_refits(case, seed):
    (response, family), d = case, plain_book(800, seed)

    def fitted(terms):
        return smf.glm(f"{response} ~ {terms}", d, family=family, var_weights=d.expo).fit(tol=1e-12)

    full, mains = fitted("x * g + z"), fitted("x + g + z")
    found = gp.anova(full)
    wanted = {
        "x:g": mains.deviance - full.deviance,
        "x": fitted("g + z").deviance - mains.deviance,
        "g": fitted("x + z").deviance - mains.deviance,
        "z": fitted("x * g").deviance - full.deviance,
    }
    assert_allclose(found.table.deviance[list(wanted)], list(wanted.values()), rtol=1e-4, atol=1e-6)
    assert (found.deviance, found.null_deviance, found.aic) == approx(
        (full.deviance, full.null_deviance, full.aic)
    )
    assert_allclose(found.coefficients.estimate, full.params)


def test_a_regression_has_f_tests_and_a_clustered_fit_wald_tests():
    d = plain_book()
    fit = smf.ols("cost ~ x * g + z", d).fit()
    wanted, table = sm.stats.anova_lm(fit, typ=2).iloc[:-1], gp.anova(fit).table
    assert_allclose(table.p_value[wanted.index], wanted["PR(>F)"], rtol=1e-6, atol=1e-300)
    assert table.aic["z"] == approx(smf.ols("cost ~ x * g", d).fit().aic - fit.aic)
    fit = smf.glm("y ~ x + g", d, family=POISSON).fit(
        cov_type="cluster", cov_kwds={"groups": d.policy}
    )
    wald = fit.wald_test("g[T.b], g[T.c]", scalar=True).statistic
    assert gp.anova(fit).table.p_value["g"] == approx(stats.chi2.sf(wald, 2))


def test_an_aliased_term_has_no_degrees_of_freedom_and_a_booster_is_refused(book, booster):
    d = plain_book().assign(h=lambda d: np.where(d.g == "a", "u", "v"))
    found = gp.anova(poisson("y ~ x + g + h", d))
    assert found.table.df.to_dict() == {"g": 1, "h": 0, "x": 1} and "rank 4 of 5" in str(found)
    with pytest.raises(gp.GlmpdpError, match="statsmodels fit"):
        gp.anova(gp.explain(booster, book))
