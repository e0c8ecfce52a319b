"""Do 95% intervals cover 95% of the time, where outcomes are not what the family assumes?

python -m tests.simulation [books]
"""

import os
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

import glmpdp as gp

ROWS = 10_000
KINDS = ["dispersion 2", "five rows a policy", "heavy tails", "holdout"]
GRID = [-1.0, 0.0, 1.0]


def rate(d):
    return np.exp(-1 + 0.3 * d.x + 0.2 * d.g)


def rival(d):
    """As good as `other_rival` on average, since z has no effect and is symmetric."""
    return rate(d) * np.exp(0.15 * d.z)


def other_rival(d):
    return rate(d) * np.exp(-0.15 * d.z)


def simulate(kind, random):
    each = 5 if kind == "five rows a policy" else 1
    count = ROWS // each
    d = pd.DataFrame({"x": random.normal(size=count), "z": random.normal(size=count)})
    d = d.assign(
        g=random.integers(0, 2, count), policy=np.arange(count), effect=random.gamma(2, 0.5, count)
    )
    d = d.loc[d.index.repeat(each)].reset_index(drop=True)
    mean = rate(d) * (d.pop("effect") ** (each > 1))
    if kind == "heavy tails":
        return d.assign(y=mean * random.lognormal(-(1.3**2) / 2, 1.3, ROWS))
    return d.assign(
        y=random.negative_binomial(mean, 0.5) if kind == "dispersion 2" else random.poisson(mean)
    )


def covered(table, truth):
    return ((table.lower <= truth) & (truth <= table.upper)).mean()


def trial(kind, seed):
    """The shares of bands, bins and comparisons that cover; and whether a term is suggested."""
    random = np.random.default_rng(seed)
    d = simulate(kind, random)
    family = (
        sm.families.Gamma(sm.families.links.Log())
        if kind == "heavy tails"
        else sm.families.Poisson()
    )
    fit = smf.glm("y ~ x + g", d, family=family).fit()
    cluster = "policy" if kind == "five rows a policy" else None
    model = gp.explain(fit, cluster=cluster)
    shown = gp.explain(model, simulate(kind, random)) if kind == "holdout" else model
    truth = [rate(d.assign(x=x)).mean() for x in GRID]
    bins = gp.actual_vs_expected(shown, "z").table
    first = gp.explain(
        rival, shown.records.book.frame, target="y", family=family, cluster=cluster, features=["z"]
    )
    scores = gp.compare({"a": first, "b": other_rival}).table.loc["b"]
    return (
        covered(gp.partial(model, "x", grid=GRID).table, truth),
        covered(bins, bins.expected),
        scores.deviance_lower <= 0 <= scores.deviance_upper,
        gp.suggest(model).table.significant.any(),
    )


@cache
def _fleet():
    d = pd.read_csv(Path(os.environ["GLMPDP_BOOKS"], "data", "fremotor2.csv.gz"))
    d = d.astype(dict.fromkeys(["Usage", "VehType", "VehPower"], "category"))
    groups = pd.factorize(d.IDpol)[0]
    model = smf.glm(
        "NbClaim ~ VehType + VehPower", d, family=sm.families.Poisson(), exposure=d.Expo
    )
    return d, groups, model.fit(cov_type="cluster", cov_kwds={"groups": groups})


def real_trial(seed):
    """The same on fremotor2, with a simulated feature of each policy that has no effect."""
    d, groups, fit = _fleet()
    d = d.assign(z=np.random.default_rng(seed).normal(size=groups.max() + 1)[groups])
    model = gp.explain(fit, d)
    bins = gp.actual_vs_expected(model, "z").table
    terms = gp.suggest(model, exclude=["VehType", "VehPower", "Usage", "Year"]).table
    refit = smf.glm("NbClaim ~ VehPower + z", d, family=fit.family, exposure=d.Expo).fit()
    band = gp.partial(
        gp.explain(refit, cluster="IDpol"), "z", grid=[0, 1], scale="relativity", base=0
    )
    d = d.assign(up=model.predict() * np.exp(d.z / 10), down=model.predict() * np.exp(-d.z / 10))
    first = gp.explain(
        "up", d, exposure="Expo", target="NbClaim", family="poisson", cluster="IDpol"
    )
    scores = gp.compare({"a": first, "b": "down"}).table.loc["b"]
    return (
        covered(band.table.loc[[1]], 1),
        covered(bins, bins.expected),
        scores.deviance_lower <= 0 <= scores.deviance_upper,
        terms.significant.any(),
    )


def _quietly(work, *arguments):
    with warnings.catch_warnings(action="ignore"):
        return work(*arguments)


if __name__ == "__main__":
    count = int(sys.argv[1]) if sys.argv[1:] else 400
    print(
        "| Book | Bands | Actual against expected | Comparison | False term "
        "|\n|---|--:|--:|--:|--:|"
    )
    cases = {kind: (trial, [kind] * count) for kind in KINDS}
    cases |= {"fremotor2": (real_trial,)} if "GLMPDP_BOOKS" in os.environ else {}
    with ProcessPoolExecutor() as pool:
        for name, (work, *first) in cases.items():
            found = list(pool.map(_quietly, [work] * count, *first, range(count)))
            shares = " | ".join(f"{share:.1%}" for share in np.mean(found, axis=0))
            print(f"| {name} | {shares} |", flush=True)
