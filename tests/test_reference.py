"""Against R's hstats, pdp, marginaleffects and effectplots, on real books."""

import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import glmpdp as gp
from tests.helpers import links, verdict

LINKS = {
    "log": links.Log,
    "logit": links.Logit,
    "cloglog": links.CLogLog,
    "inverse": links.InversePower,
}


@pytest.mark.filterwarnings("ignore:The InversePower link")
@pytest.mark.parametrize("name", ["frequency", "severity", "occurrence", "cloglog", "inverse"])
def test_values_from_r(books, real_book, name):
    spec = next(
        m for m in json.loads((books / "reference/models.json").read_text()) if m["name"] == name
    )
    data = real_book(spec["data"])
    data = data.query(spec["keep"]) if "keep" in spec else data
    family = getattr(sm.families, spec["family"].title())(LINKS[spec["link"]]())
    vectors = {role: data[spec[role]] for role in ("exposure", "var_weights") if role in spec}
    fit = smf.glm(spec["formula"], data, family=family, **vectors).fit(tol=1e-12)
    values = pd.read_csv(books / "reference/r_values.csv").query("model == @name")
    assert len(values) > 10
    for (statistic, feature), rows in values.groupby(["statistic", "feature"]):
        wanted = rows["value"].to_numpy()
        if statistic == "ale_from_first_edge":
            found = gp.ale(
                fit, feature, grid=spec["ale"][feature], accumulate="response"
            ).table.estimate.to_numpy()
            assert_allclose(found - found[0], wanted, rtol=0, atol=1e-6 * np.abs(wanted).max())
            continue
        model = gp.explain(fit, weights=None) if statistic == "partial_unweighted" else fit
        table = gp.partial(model, feature, grid=spec["grids"][feature]).table
        if statistic == "std_error":
            assert_allclose(table.std_error, wanted, rtol=1e-5)
        else:
            assert_allclose(table.estimate, wanted, rtol=1e-6)
    if name == "frequency":
        support = gp.partial(fit, "ageph", grid=[18, 45]).support
        assert support.unsupported[18] > 0.7 and support.partner[18] == "bm"
        assert support.unsupported[45] < 0.01
        found = verdict(gp.check(fit, ["ageph"]), "ageph", "extrapolation")
        assert (found.status, found.partner) == ("flag", "bm")
