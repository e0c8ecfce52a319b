"""Columns that were made beforehand move with their sources."""

import numpy as np
import pandas as pd
import patsy
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import glmpdp as gp
from tests.helpers import (
    POISSON,
    curve,
    poisson,
)


@pytest.mark.parametrize("rule", ["age**2", "np.log(age)", "np.minimum(age, 60)", "1 * (age < 25)"])
def test_a_column_made_beforehand_is_the_term_that_it_stands_for(book, rule):
    d = book.assign(made=eval(rule, {"np": np, "age": book.age}))
    fits = (poisson(f"nclaims ~ age + {term}", d) for term in ("made", f"I({rule})"))
    assert_allclose(*(curve(fit, grid=[20, 33, 70]) for fit in fits), rtol=1e-6)


def test_bands_held_as_text_keep_their_order(book):
    d = book.assign(band=pd.cut(book.power, [0, 50, 100, 1000]).astype(str))
    assert list(gp.partial(poisson("nclaims ~ band", d), "band").table.index) == [
        "(0, 50]",
        "(50, 100]",
        "(100, 1000]",
    ]


def test_a_design_without_its_frame_names_the_remedy(book):
    y, x = patsy.dmatrices("nclaims ~ bs(age, df=4) + sex", book, return_type="dataframe")
    with pytest.raises(gp.GlmpdpError, match="data="):
        gp.partial(sm.GLM(y, x, family=POISSON).fit(), "age")
