"""Plant one fault in a simulated book, or none, and see what `validate` says.

python -m tests.validation.simulation [planted | sound ROWS]
The covariates are beMTPL97's where GLMPDP_BOOKS names it. The outcomes are always simulated.
"""

import os
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

import glmpdp as gp

F = sm.families
FORMULA = "y ~ age + I(age**2) + bm + power + fuel + cover + sex"
FAMILIES = {
    "Poisson": F.Poisson,
    "overdispersed": F.Poisson,
    "Gamma": lambda: F.Gamma(F.links.Log()),
    "Tweedie": lambda: F.Tweedie(var_power=1.5),
    "logistic": F.Binomial,
}


@cache
def covariates():
    if "GLMPDP_BOOKS" in os.environ:
        d = pd.read_csv(Path(os.environ["GLMPDP_BOOKS"], "data", "beMTPL97.csv.gz"))
        d = d.rename(columns={"ageph": "age", "agec": "vehicle_age", "coverage": "cover"})
    else:
        d = gp.datasets.motor(160_000).rename(columns={"zone": "cover"}).query("cover != 'island'")
        d = d.assign(bm=d.policy % 13, power=d.power * 0.75)
    d = d[["age", "bm", "power", "vehicle_age", "fuel", "cover", "sex", "expo"]]
    return d.astype(dict.fromkeys(["fuel", "cover", "sex"], "category"))


@dataclass
class Trial:
    """A sound model, until one of the plants changes it."""

    seed: int
    rows: int
    family: str = "Poisson"
    formula: str = FORMULA
    fitting: dict = field(default_factory=dict)
    asked: dict = field(default_factory=dict)
    has_exposure: bool = True

    def __post_init__(self):
        self.random = random = np.random.default_rng(self.seed)
        count = self.rows * 3 // 2
        d = covariates().sample(count, replace=True, random_state=random, ignore_index=True)
        self.d = d.assign(year=random.integers(2020, 2024, count), noise=random.normal(size=count))
        self.is_new = np.arange(count) >= self.rows
        self.eta = (
            -2.1 + 0.0004 * (d.age - 55) ** 2 + 0.06 * d.bm + 0.005 * (d.power - 55)
            + 0.17 * (d.fuel == "diesel") - 0.1 * d.cover.cat.codes + 0.05 * (d.sex == "female")
        )  # fmt: skip

    def outcomes(self):
        random, mean, expo = self.random, np.exp(self.eta), self.d.expo
        match self.family:
            case "Poisson":
                return random.poisson(mean * expo)
            case "overdispersed":
                return random.poisson(mean * expo * random.gamma(0.4, 2.5, len(mean)))
            case "Gamma":
                return random.gamma(0.8, 1e4 * mean / 0.8)
            case "Tweedie":  # with p = 1.5, claims are exponential
                total = 1e3 * mean * expo
                rate = np.sqrt(total) / 75
                return random.gamma(random.poisson(rate), total / rate)
        return random.binomial(1, mean / (1 + mean))

    def edit(self):
        """After the outcomes are drawn."""

    def run(self):
        self.d["y"] = self.outcomes() * 1.0
        self.edit()
        train, holdout = self.d[~self.is_new], self.d[self.is_new]
        exposed = self.has_exposure and self.family not in ("Gamma", "logistic")
        options = {"exposure": train.expo} if exposed else {}
        with warnings.catch_warnings(action="ignore"):
            fit = smf.glm(self.formula, train, family=FAMILIES[self.family](), **options).fit(
                **self.fitting
            )
        return gp.validate(fit, holdout, period="year", **self.asked)


def not_converged(t):
    t.fitting = {"maxiter": 2}


def zero_priced(t):
    t.d["area"] = np.where(t.random.random(len(t.d)) < 0.002, "rare", "common")
    t.eta -= 50 * ((t.d.area == "rare") & ~t.is_new)
    t.formula += " + area"
    return "area"


def aliased(t):
    t.d["is_diesel"] = 1 * (t.d.fuel == "diesel")
    t.formula += " + is_diesel"
    return "fuel"


def missing_feature(t):
    t.eta -= 0.04 * (t.d.vehicle_age - 7).clip(upper=12)
    return "vehicle_age"


def missing_interaction(t):
    t.eta += 0.015 * (t.d.age - 45) * (t.d.sex == "female")
    return "age", "sex"


def missing_shape(t):
    t.eta += 0.5 * (t.d.bm >= 3) - 0.05 * t.d.bm
    return "bm"


def misfit(t):
    t.eta += np.log(1.6) * (t.is_new & (t.d.age < 30))
    return "age"


def exposure(t):
    t.has_exposure = False
    return "expo"


def link(t):
    t.family = "Gamma"
    t.eta = np.log((t.eta - t.eta.min() + 0.02) / 8)  # the effects add, and do not multiply


def variance(t):
    t.family = "Gamma"
    t.outcomes = lambda: t.random.gamma(20 * np.exp(t.eta), 500)  # in proportion to the mean


def influential(t):
    t.family = "Gamma"
    t.d["area"] = np.where(t.random.random(len(t.d)) < 0.02, "coast", "inland")
    t.formula += " + area"

    def edit():
        own = t.d.index[(t.d.area == "coast") & ~t.is_new]
        t.d.loc[own[:2], "y"] = t.d.y[own].sum() / 2

    t.edit = edit
    return "area"


def collinear(t):
    t.d["licence"] = (t.d.age - 18 - t.random.integers(0, 7, len(t.d))).clip(0)
    t.formula += " + licence"
    return "age", "licence"


def overfit(t):
    t.d["agent"] = pd.Categorical(t.random.integers(0, 60, len(t.d)))
    t.formula += " + agent"
    return "agent"


def unstable(t):
    t.eta += 0.3 * (t.d.fuel == "diesel") * np.sign(t.d.year - 2021.5)
    return "fuel"


def reversal(t):
    t.eta -= 0.4 * t.d.bm.between(5, 7)
    t.formula += " + bm.between(5, 7)"
    t.asked = {"monotone": {"bm": "increasing"}}
    return "bm"


def balance(t):
    t.eta += np.log(1.2) * t.is_new


def challenger(t):
    t.eta += 0.4 * np.sin(t.d.age * t.d.power)  # which no term of a formula would catch
    t.d["true_rate"] = np.exp(t.eta)
    t.asked = {"challenger": "true_rate"}


PLANTS = [
    not_converged, zero_priced, aliased, missing_feature, missing_interaction, missing_shape,
    misfit, exposure, link, variance, influential, collinear, overfit, unstable, reversal, balance,
    challenger,
]  # fmt: skip


def is_found(plant, seed, rows=60_000):
    """Whether the planted kind is among the first three findings, with the right feature."""
    trial = Trial(seed, rows)
    feature = plant(trial)
    first = trial.run().table.head(3)
    return any(
        row.kind == plant.__name__ and (feature is None or row.feature == feature)
        for row in first.itertuples()
    )


def alarms(family, seed, rows):
    """The faults and concerns of a sound model."""
    return list(Trial(seed, rows, family).run().table.query("severity != 'note'").kind)


if __name__ == "__main__":
    with ProcessPoolExecutor() as pool:
        if sys.argv[1:2] != ["sound"]:
            for plant in PLANTS:
                hits = sum(pool.map(is_found, [plant] * 20, range(20)))
                print(f"{plant.__name__}: found in {hits} of 20", flush=True)
        for rows in map(int, sys.argv[2:] or [5000, 160_000] * (len(sys.argv) == 1)):
            for family in FAMILIES:
                found = list(pool.map(alarms, [family] * 100, range(100), [rows] * 100))
                kinds = sorted(kind for one in found for kind in one)
                print(f"{family}, {rows:,} rows: {found.count([])} of 100 pass {kinds}", flush=True)
