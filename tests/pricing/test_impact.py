"""The impact of new prices, against sums worked out directly."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pytest import approx

import glmpdp as gp
from tests.helpers import (
    poisson,
)


@pytest.fixture(scope="module")
def d(book):
    return book.assign(premium=3 * book.true_rate)


def test_changes_and_totals(d, fit):
    found, new = gp.impact("premium", fit, d), fit.predict(d)
    changes = new * (d.expo @ d.premium) / (d.expo @ new) / d.premium - 1
    assert_allclose(found.changes, changes)
    middle = d[changes.between(-0.05, 0.05)]
    row = found.table.loc[0.0]
    assert (row.records, row.actual) == (len(middle), approx(middle.nclaims.sum()))
    assert row.loss_ratio_current == approx(middle.nclaims.sum() / (middle.expo @ middle.premium))
    town = d.zone == "town"
    assert found.by("zone").change["town"] == approx(
        np.average(changes[town], weights=(d.expo * d.premium)[town])
    )
    assert_allclose(gp.impact("premium", fit, d, rebalance=False).changes, new / d.premium - 1)


@settings(max_examples=8)
@given(st.floats(0.01, 0.5), st.floats(0.01, 0.5))
def test_a_cap_holds_and_so_does_the_total(d, fit, down, up):
    found = gp.impact("premium", fit, d, cap=(-down, up))
    assert found.changes.between(-down, up).all()
    assert found.table.proposed.sum() == approx(d.expo @ d.premium)
    assert_allclose(found.parts.sum(axis=1), np.log1p(found.changes), atol=1e-12)


def test_the_driver_is_the_feature_that_changed(d, booster):
    old, new = (poisson(f"nclaims ~ fuel{more}", d, exposure=d.expo) for more in ("", " + zone"))
    for current in (old, gp.tariff(old), "old"):
        found = gp.impact(current, new, d.assign(old=7 * old.predict(d)))
        assert found.drivers.index[0] == "zone" and found.drivers.share.iloc[0] == approx(
            1, abs=0.01
        )
    found = gp.impact(old, booster)
    assert_allclose(found.parts.sum(axis=1), np.log1p(found.changes), atol=1e-12)


def test_bad_prices_are_named(d, fit):
    with pytest.raises(gp.GlmpdpError, match="amount for each record"):
        gp.impact("written", fit, d.assign(written=d.premium * d.expo))
    with pytest.raises(gp.GlmpdpError, match="Widen cap"):
        gp.impact("premium", fit, d, rebalance=False, cap=0.1)
    for gap in (0.0, np.nan):
        with pytest.warns(gp.GlmpdpWarning, match="60 records"):
            found = gp.impact("premium", fit, d.assign(premium=d.premium.mask(d.policy <= 60, gap)))
        assert len(found.changes) == len(d) - 60
