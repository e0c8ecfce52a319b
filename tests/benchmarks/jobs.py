"""The books and models that are timed."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

import glmpdp as gp
from tests.helpers import FREQUENCY, as_categories

BELGIAN = (
    "nclaims ~ bs(ageph, df=5) * sex + bs(power, df=4) + bm + bs(agec, df=4) + coverage + fuel"
    " + use + fleet + long + lat"
)


@dataclass
class Job:
    name: str
    data: pd.DataFrame
    formula: str

    def __post_init__(self):
        self.fit = self.refit()
        self.features = gp.explain(self.fit).features
        self.x = as_categories(self.data[self.features])

    def refit(self):
        family = sm.families.Poisson()
        return smf.glm(self.formula, self.data, family=family, exposure=self.data.expo).fit()

    @cached_property
    def severity(self):
        claims, gamma = self.data[self.data.nclaims > 0], sm.families.Gamma(sm.families.links.Log())
        formula = f"average ~ {self.features[0]} + power + fuel"
        return smf.glm(formula, claims, family=gamma, var_weights=claims.nclaims).fit()

    def train(self, model, x=None):
        rate = self.data.nclaims / self.data.expo
        return model.fit(self.x if x is None else x, rate, sample_weight=self.data.expo)


def main_job():
    """beMTPL97 where it is at hand, and else a simulated book of its size."""
    if "GLMPDP_BOOKS" in os.environ:
        path = Path(os.environ["GLMPDP_BOOKS"], "data", "beMTPL97.csv.gz")
        return Job("beMTPL97", pd.read_csv(path), BELGIAN)
    return simulated_job(160_000)


def simulated_job(n):
    return Job(f"{n:,} simulated rows", gp.datasets.motor(n), FREQUENCY)


def lightgbm(**changes):
    from lightgbm import LGBMRegressor

    options = {
        "n_estimators": 300,
        "num_leaves": 31,
        "learning_rate": 0.03,
        "min_child_samples": 100,
    }
    return LGBMRegressor(objective="poisson", verbose=-1, **{**options, **changes})


def wide_book(n):
    """The simulated motor book, with continuous columns, a 500-level factor and 43 extras."""
    random, book = np.random.default_rng(1), gp.datasets.motor(n)
    extras = {
        "value": random.lognormal(3, 0.4, n),
        "score": random.normal(size=n),
        "district": np.char.add("D", random.integers(0, 500, n).astype(str)).astype(object),
        "claimed": (book.nclaims > 0) * 1,
        "cost": random.gamma(2, book.true_severity / 2),
    }
    for k in range(43):
        kinds = [
            random.normal(size=n),
            random.integers(0, 30, n),
            random.choice(["a", "b", "c"], n),
        ]
        extras[f"x{k}"] = kinds[k % 3]
    return pd.concat([book, pd.DataFrame(extras)], axis=1)
