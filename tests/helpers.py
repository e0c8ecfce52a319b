"""Books and plain reference computations that the tests share."""

import sys

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import glmpdp as gp

AGES = [20, 30, 40, 50]
WEIGHTED = [0.14, 0.28, 0.56, 1.12]
PLAIN = [0.2, 0.4, 0.8, 1.6]
FREQUENCY = "nclaims ~ bs(age, df=4) * sex + vehicle_age + odometer + np.log(power) + zone + fuel"
FEATURES = ["age", "sex", "vehicle_age", "odometer", "power", "zone", "fuel"]
links = sm.families.links


def exact_book(times=1):
    """The rate doubles every ten years and is three times as high in town."""
    d = pd.DataFrame(
        {
            "age": [20.0, 30, 40, 50] * 2,
            "zone": ["rural"] * 4 + ["urban"] * 4,
            "expo": [1] * 4 + [0.25] * 4,
        }
    )
    d["rate"] = 0.1 * 2 ** ((d.age - 20) / 10) * np.where(d.zone == "urban", 3, 1)
    d["n"] = d.rate * d.expo
    return pd.concat([d] * times, ignore_index=True)


def poisson(formula, data, **options):
    names = {"np": np, "pd": pd, **sys._getframe(1).f_globals, **sys._getframe(1).f_locals}
    model = smf.glm(formula, data, family=sm.families.Poisson(), eval_env=names, **options)
    return model.fit(tol=1e-12)


def curve(model, feature="age", grid=AGES, **options):
    return gp.partial(model, feature, grid=grid, **options).table["estimate"].to_numpy()


def loop(predict, data, feature, grid, weights=None):
    """Partial dependence by its definition."""

    def with_value(value):
        column = pd.Series([value] * len(data), index=data.index)
        is_category = data[feature].dtype.kind == "O"
        return data.assign(
            **{feature: column.astype(data[feature].dtype) if is_category else column}
        )

    found = [np.asarray(predict(with_value(value)), dtype=float) for value in grid]
    return np.average(found, axis=1, weights=weights)


def verdict(diagnosis, feature, check):
    return diagnosis.table.query("feature == @feature and check == @check").iloc[0]


def as_categories(frame):
    return frame.astype({name: "category" for name in frame if frame[name].dtype.kind == "O"})


POISSON, GAMMA = sm.families.Poisson(), sm.families.Gamma(links.Log())


def plain_book(n=2000, seed=0):
    """x has an effect on every outcome; z and g have none."""
    random = np.random.default_rng(seed)
    d = pd.DataFrame(
        {"x": random.random(n), "z": random.normal(size=n), "g": random.choice([*"abc"], n)}
    )
    d = d.assign(
        days=random.integers(60, 366, n),
        w=random.integers(5, 50, n) * 1.0,
        policy=np.arange(n) // 4,
    )
    d["expo"], chance = d.days / 365, 1 / (1 + np.exp(1 - d.x))
    d["y"], d["event"] = random.poisson(d.expo * np.exp(d.x - 1)), random.binomial(1, chance)
    d["k"], d["cost"] = (
        random.binomial(d.w.astype(int), chance),
        random.gamma(d.w, np.exp(d.x) / d.w),
    )
    return d


def crossed(**levels):
    """A row for every combination."""
    return pd.MultiIndex.from_product(levels.values(), names=list(levels)).to_frame(index=False)


def statistics(model, number, level, by_record=True):
    """Every public statistic, as arrays. Some exist only record by record."""
    curves = gp.effects(model, [number, level])
    found = {
        "effects": curves.table.iloc[:, :5],
        "support": curves[number].support.unsupported,
        "two-way": gp.partial(model, (number, level)).table.iloc[:, :5],
        "by": gp.partial(model, number, by=level).table.iloc[:, :5],
        "ale": gp.ale(model, number).table.estimate,
        "relativities": gp.relativities(model, [number, level]).table.iloc[:, :6],
        "check": gp.check(model, [number, level]).table.value.drop([4, 11]),
        "movement": gp.importance(model, [number, level]).table.sort_index()[["curve", "ice"]],
        "interactions": gp.interactions(model, [number, level], rows="all").table.strength,
        "actual": gp.actual_vs_expected(model, level).table.iloc[:, :6],
        "lift": gp.lift(model).table,
        "gini": gp.lift(model).gini,
        "monotone": gp.monotone(model, {number: "increasing"}).table[["pdp", "share", "worst"]],
        "breakdown": gp.breakdown(model).summary.loc[[number, level]],
    }
    if by_record:
        found["residuals"] = gp.residuals(model).table
        found["permutation"] = gp.importance(model, [number, level]).table.permutation.sort_index()
    return {name: np.asarray(values, dtype=float) for name, values in found.items()}


def assert_same_statistics(first, second, number="age", level="zone", by_record=True, rtol=1e-5):
    found, wanted = (statistics(model, number, level, by_record) for model in (first, second))
    for name in wanted:
        assert_allclose(found[name], wanted[name], rtol=rtol, atol=rtol / 10, err_msg=name)
