"""Reversals in single records' curves."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import glmpdp as gp
from tests.helpers import (
    FEATURES,
    as_categories,
    crossed,
)


def test_a_reversal_that_the_pdp_hides():
    d = crossed(bm=range(4), fleet=[0, 0, 0, 1])
    model = gp.explain(lambda q: 100 + 10 * q.bm - 32 * q.fleet * (q.bm == 2), d)
    found = gp.monotone(model, {"bm": "increasing"}).table.loc["bm"]
    assert (found.pdp, found.share, found.worst, found["at"]) == (0, 0.25, approx(0.2), 2)
    assert found.jump == approx(130 / 112 - 1)
    assert gp.monotone(model, {"bm": "increasing"}, tolerance=0.3).table.share.item() == 0
    assert gp.monotone(model, {"bm": "decreasing"}).table.pdp.item() == approx(0.3)


def test_a_boosters_curves_are_looked_at_on_every_step(book, booster):
    data = as_categories(book[FEATURES][:400])
    curves = np.array([booster.predict(data.assign(age=age)) for age in np.unique(data.age)])
    moves = (1 - curves / np.maximum.accumulate(curves)).max(axis=0)
    found = gp.monotone(gp.explain(booster, data), {"age": "increasing"}, tolerance=0.3).table
    assert (found.worst.item(), found.share.item()) == approx((moves.max(), np.mean(moves > 0.3)))


@pytest.mark.parametrize(
    "directions", [{"zone": "increasing"}, {"age": "up"}, ["age"], {"agee": "increasing"}]
)
def test_refusals(fit, directions):
    with pytest.raises(gp.GlmpdpError):
        gp.monotone(fit, directions)


@pytest.mark.parametrize("dtype", [str, "category"])
@pytest.mark.parametrize(
    "labels", [["<1", "1-4", "5-10", ">10"], ["<500", "500-999", "1k-2m", "2m+"]]
)
def test_bands_held_as_text_go_by_their_numbers(labels, dtype):
    data = pd.DataFrame({"band": pd.Series(labels, dtype=dtype)})
    model = gp.explain(lambda d: d.band.astype(object).map(labels.index) + 1.0, data)
    assert gp.monotone(model, {"band": "increasing"}).table.share["band"] == 0
    assert gp.monotone(model, {"band": "decreasing"}).table.share["band"] == 1
