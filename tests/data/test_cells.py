"""A rating cell holds the experience of its policies; and identifiers are told from factors."""

import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

import glmpdp as gp
from glmpdp.data.edges import jumps, roundest, written
from glmpdp.data.identifiers import is_identifier
from tests.helpers import (
    crossed,
    poisson,
)


def test_heavy_cells_are_neither_pooled_nor_thin_and_can_show_a_missing_term():
    t = crossed(region=[f"r{k}" for k in range(22)], use=[*"uvw"]).assign(expo=20_000.0)
    t["y"] = np.random.default_rng(0).poisson(np.where(t.index == 0, 6000, 2000))
    fit = poisson("y ~ region + use", t, exposure=t.expo)
    assert len(gp.actual_vs_expected(fit, "region").table) == 22
    assert not gp.partial(fit, "region").table.thin.any()
    assert gp.suggest(fit).table.query("significant").features.tolist() == [("region", "use")]


def test_empty_cells_are_no_support_and_the_partner_is_the_best():
    t = crossed(age=range(18, 68), licence=range(50))
    t = t.assign(n=100 * (t.licence <= t.age - 18), y=np.random.default_rng(0).poisson(3, len(t)))
    assert (
        gp.partial(poisson("y ~ age + licence", t, freq_weights=t.n), "age").support.unsupported[18]
        > 0.5
    )
    random = np.random.default_rng(0)
    d = pd.DataFrame({"age": random.integers(18, 80, 20_000)})
    d["bonus"] = (random.random(len(d)) * (d.age - 10) / 3).round()
    d["licence"] = (d.age - 18 - random.poisson(2, len(d))).clip(0)
    assert (
        gp.partial(gp.explain(lambda q: q.sum(axis=1), d), "age").support.partner[18] == "licence"
    )


def test_identifiers():
    random = np.random.default_rng(0)
    d = pd.DataFrame(
        {"age": random.integers(18, 80, 600), "value": random.lognormal(12, 0.5, 600).round()}
    )
    d = d.assign(
        serial=7000 + d.index,
        IDpol=d.value + 1,
        name=[f"N{k}" for k in range(600)],
        area=random.integers(0, 40, 600).astype(str),
    )
    for times in (1, 12):
        records = gp.explain(lambda q: q.age, d.loc[d.index.repeat(times)]).records
        assert [n for n in d if is_identifier(records, n, ["age", "value"])] == [
            "serial",
            "IDpol",
            "name",
        ]


@given(st.floats(-1e9, 1e9), st.floats(1e-3, 1e6))
def test_the_roundest_number_lies_between(low, width):
    assert low < roundest(low, low + width) <= low + width


def test_round_edges_and_true_jumps():
    assert [roundest(*ends) for ends in [(23.2, 31), (0.071, 0.079), (-3, 8), (1234, 1260)]] == [
        30,
        0.075,
        0,
        1250,
    ]
    cuts = jumps(lambda x: np.c_[x > 0.3, x >= np.pi], np.linspace(0, 5, 40), most=9, exact=True)
    assert [*map(written, cuts)] == [(0.3, True), (np.pi, False)]
    assert (
        jumps(lambda x: np.c_[np.maximum(x, 4.8)], np.linspace(0, 5, 40), most=9, exact=True)
        is None
    )
