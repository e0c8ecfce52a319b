"""Simulated books with a planted effect, or with none. Run it to count hits and false alarms."""

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

import glmpdp as gp

FORMULA = "y ~ a + b + c + g + h"
PLANTED = {
    ("a", "g"): lambda d: 0.2 * d.a * (d.g == "x"),
    ("a", "b"): lambda d: 0.09 * d.a * d.b,
    ("g", "h"): lambda d: 0.4 * (d.g == "x") * (d.h == "p"),
    ("b",): lambda d: 0.3 * np.maximum(d.b - 0.3, 0),
}
NULLS = ["poisson", "overdispersed", "gamma"]


def simulate(seed, planted=None, kind="poisson", n=40_000):
    random = np.random.default_rng(seed)
    d = pd.DataFrame({"a": random.normal(size=n), "b": random.uniform(-1.7, 1.7, n)})
    d["c"] = 0.6 * d.a + 0.8 * random.exponential(size=n)
    d["g"] = pd.Categorical.from_codes(random.choice(4, n, p=[0.4, 0.35, 0.24, 0.01]), list("wxyz"))
    d["h"] = pd.Categorical.from_codes(random.choice(3, n), list("pqr"))
    d["e"] = random.uniform(0.2, 1, n)
    eta = -1.5 + 0.2 * d.a - 0.15 * d.b + 0.1 * d.c + 0.2 * (d.g == "y") - 0.1 * (d.h == "q")
    mean = np.exp(eta + (PLANTED[planted](d) if planted else 0))
    if kind == "gamma":
        d["w"] = 1 + random.poisson(0.5, n)
        d["y"] = random.gamma(0.7 * d.w, mean / (0.7 * d.w))
        return d, {"family": sm.families.Gamma(sm.families.links.Log()), "var_weights": d.w}
    frailty = random.gamma(0.5, 2, n) if kind == "overdispersed" else 1
    d["y"] = random.poisson(mean * d.e * frailty)
    return d, {"family": sm.families.Poisson(), "exposure": d.e}


def suggested(*args, **options):
    data, model = simulate(*args, **options)
    return gp.suggest(smf.glm(FORMULA, data, **model).fit()).table


def hits(planted, seeds):
    return sum(suggested(seed, planted).features[0] == planted for seed in range(seeds))


def false_alarms(kind, seeds):
    return sum(suggested(seed, kind=kind).significant.any() for seed in range(seeds))


if __name__ == "__main__":
    for planted in PLANTED:
        print(f"planted {' x '.join(planted)}: first in {hits(planted, 20)} of 20 seeds")
    for kind in NULLS:
        print(f"true formula, {kind}: a significant term in {false_alarms(kind, 100)} of 100 seeds")
