"""Books and plain reference computations that the tests share."""

import sys

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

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
        is_category = isinstance(data[feature].dtype, pd.CategoricalDtype)
        return data.assign(
            **{feature: column.astype(data[feature].dtype) if is_category else column}
        )

    found = [np.asarray(predict(with_value(value)), dtype=float) for value in grid]
    return np.average(found, axis=1, weights=weights)


def verdict(diagnosis, feature, check):
    return diagnosis.table.query("feature == @feature and check == @check").iloc[0]


def as_categories(frame):
    return frame.astype({name: "category" for name in frame if frame[name].dtype.kind == "O"})
