"""Bands, intervals and influence rest on the variance that the data has."""

import numpy as np
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from pytest import approx

import glmpdp as gp
from tests import simulation
from tests.helpers import (
    GAMMA,
    POISSON,
    crossed,
    plain_book,
    poisson,
)


@pytest.mark.parametrize("kind", simulation.KINDS)
def test_intervals_cover(kind):
    bands, bins, comparisons, terms = np.mean(
        [simulation.trial(kind, s) for s in range(15)], axis=0
    )
    assert 0.92 <= bins <= 0.98 and bands > 0.8 and comparisons > 0.8 and terms < 0.2


def error_at(model, x=0.2):
    return gp.partial(model, "x", grid=[x]).table.std_error.iloc[0]


def test_overdispersion_widens_the_bands_and_says_so():
    d = simulation.simulate("dispersion 2", np.random.default_rng(0))
    model = smf.glm("y ~ x + g", d, family=POISSON)
    fit = model.fit()
    assert error_at(fit) == approx(error_at(model.fit(cov_type="HC0")), rel=1e-3)
    assert error_at(gp.explain(fit, covariance="fit")) == approx(
        error_at(fit) / np.sqrt(2), rel=0.1
    )
    found = gp.partial(fit, "x")
    assert "Intervals: robust" in str(found)
    assert any("adjusted" in text.get_text() for text in found.plot().get_legend().get_texts())


def test_stated_clusters_are_those_of_a_clustered_fit():
    d = simulation.simulate("five rows a policy", np.random.default_rng(0))
    model = smf.glm("y ~ x + g", d, family=POISSON)
    clustered = model.fit(cov_type="cluster", cov_kwds={"groups": d.policy})
    assert error_at(gp.explain(model.fit(), cluster="policy")) == approx(error_at(clustered))
    assert gp.explain(clustered, d[:5000]).records.cluster_name == "policy"


def test_a_panel_covariance_is_no_cluster():
    d = plain_book()
    fit = smf.ols("cost ~ x", d).fit(
        cov_type="hac-panel", cov_kwds={"groups": d.policy, "maxlags": 1}
    )
    assert gp.explain(fit).records.clusters is None


@pytest.mark.parametrize("seed", range(3))
def test_an_empty_cell_leaves_other_bands_as_they_are(seed):
    d = plain_book(5000, seed).assign(h=lambda d: d.z > 0).query("g != 'a' or h")
    d = d.assign(cell=d.g + d.h.astype(str))
    for fit in (lambda f: smf.ols(f, d).fit(), lambda f: smf.glm(f, d, family=GAMMA).fit()):
        assert error_at(fit("cost ~ x + g * h")) == approx(
            error_at(fit("cost ~ x + cell")), rel=0.02
        )


def test_scales_that_statsmodels_miscounts():
    d = plain_book().assign(rest=lambda d: d.w - d.k)
    pairs = smf.glm("k + rest ~ x", d, family=sm.families.Binomial()).fit(scale="X2")
    shares = smf.glm("I(k / w) ~ x", d, family=sm.families.Binomial(), var_weights=d.w).fit(
        scale="X2"
    )
    assert error_at(pairs) == approx(error_at(shares), rel=1e-3)
    kept = d[d.z > 1]
    zeroed = smf.glm("cost ~ x", d, family=GAMMA, var_weights=d.w * (d.z > 1)).fit()
    same = smf.glm("cost ~ x", kept, family=GAMMA, var_weights=kept.w).fit()
    assert error_at(zeroed) == approx(error_at(same), rel=1e-3)


def test_a_weighted_gee_and_a_replaced_variance():
    d = plain_book()
    gee = smf.gee("cost ~ x", "policy", d, family=GAMMA, weights=d.w).fit()
    assert gp.residuals(gee).table["quantile"].std() == approx(1, abs=0.05)
    family = sm.families.Binomial()
    family.variance = lambda mean: (mean * (1 - mean)) ** 2
    fit = smf.glm("I(k / w) ~ x", d, family=family).fit(scale="X2")
    assert gp.residuals(fit).dispersion == approx(float(fit.scale))


def test_a_run_off_triangle(tmp_path):
    t = crossed(year=range(8), lag=range(8)).query("year + lag < 8").reset_index(drop=True)
    t["paid"] = 1000.0 * np.random.default_rng(0).poisson(300 * np.exp(-0.4 * t.lag))
    fit = smf.glm("paid ~ C(year) + C(lag)", t, family=POISSON).fit(scale="X2")
    table = gp.residuals(fit).table
    assert table["quantile"].std() < 1.5 and table.cooks.isna().sum() == 2
    t.loc[10, "paid"] = -500.0
    fit = smf.glm("paid ~ C(year) + C(lag)", t, family=POISSON).fit(scale="X2")
    assert gp.report(fit, tmp_path / "pack.html").stat().st_size > 50_000


def test_cooks_distance_is_near_that_of_deleting_the_record():
    d = plain_book().assign(cost=lambda d: np.random.default_rng(1).exponential(np.exp(d.x)))
    d.loc[0, "cost"] = 100 * np.exp(d.x[0])
    fit, without = (smf.glm("cost ~ x + g", one, family=GAMMA).fit() for one in (d, d[1:]))
    shift = fit.params - without.params
    wanted = shift @ np.linalg.solve(fit.cov_params(), shift) / len(shift)
    assert gp.residuals(fit).table.cooks[0] == approx(wanted, rel=0.5)


def test_a_gams_leverage_includes_its_penalty():
    from statsmodels.gam.api import BSplines, GLMGam

    d = plain_book(300)
    smoother = BSplines(d[["x"]], df=[20], degree=[3])
    fit = GLMGam.from_formula("cost ~ g", d, smoother=smoother, alpha=[1.0]).fit()
    assert gp.residuals(fit).table.leverage.sum() == approx(fit.get_hat_matrix_diag().sum())


def test_underdispersion_is_named():
    d = plain_book().assign(y=np.random.default_rng(0).binomial(10, 0.7, 2000))
    assert "vary less" in str(gp.residuals(poisson("y ~ x", d)))
