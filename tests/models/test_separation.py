"""A rare level with no claims in training, which has some in the holdout."""

import numpy as np
import pytest

import glmpdp as gp
from tests.helpers import poisson

pytestmark = pytest.mark.filterwarnings("ignore:The fit has no usable price")


@pytest.fixture(scope="module")
def fit(book):
    data = book.assign(nclaims=book.nclaims * (book.zone != "island"))
    return poisson("nclaims ~ bs(age, df=4) * sex + np.log(power) + zone", data, exposure=data.expo)


@pytest.fixture(scope="module")
def holdout(book):
    return book.assign(nclaims=np.where(book.zone == "island", book.policy % 3 == 0, book.nclaims))


def test_it_is_named(fit):
    with pytest.warns(gp.GlmpdpWarning, match="no usable price at zone = island"):
        gp.relativities(fit)
    assert "prices island at about zero" in " ".join(gp.check(fit).flags.message)


def test_it_does_not_pass_for_something_else(fit, holdout):
    model = gp.explain(fit, holdout)
    assert not gp.suggest(model).table.significant.any()
    assert "no sign of overdispersion" not in " ".join(str(gp.residuals(model)).split())
    other = poisson(fit.model.formula, holdout, exposure=holdout.expo)
    assert gp.compare({"fit": fit, "other": other}, holdout).gaps.gap["zone"] < 0.15
