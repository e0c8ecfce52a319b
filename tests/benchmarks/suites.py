"""Each suite prints one table."""

import io
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import statsmodels.api as sm
import statsmodels.formula.api as smf

import glmpdp as gp
from tests.benchmarks import jobs
from tests.benchmarks.holdings import held, length, packs, width
from tests.benchmarks.measure import heading, require_agreement, row, seconds
from tests.helpers import FREQUENCY, as_categories, links, loop


def drawn(result):
    figure = result.plot().figure
    figure.savefig(io.BytesIO(), format="png")
    plt.close(figure)


def public_calls(job, booster, folder):
    """By name: the call, with binding included, and its target in calls of fit.predict."""
    fit, names = job.fit, job.features

    def each(statistic):
        def work():
            explainer = gp.explain(fit)
            return [statistic(explainer, name) for name in names]

        return work

    def compared():
        return gp.compare({"glm": fit, "gbm": booster})

    return {
        "explain": (lambda: gp.explain(fit), None),
        "effects": (lambda: gp.effects(fit), 0.1),
        "partial, two-way": (lambda: gp.partial(fit, (names[0], names[2])), 0.5),
        "partial, by": (lambda: gp.partial(fit, names[0], by="fuel"), 0.5),
        "ice, all rows": (lambda: gp.ice(fit, names[0], rows="all"), None),
        "check": (lambda: gp.check(fit), 3),
        "relativities": (lambda: gp.relativities(fit), 1),
        "ale, every feature": (each(gp.ale), 1),
        "importance": (lambda: gp.importance(fit), 1),
        "interactions": (lambda: gp.interactions(fit), 1),
        "actual_vs_expected, every feature": (each(gp.actual_vs_expected), 1),
        "residuals": (lambda: gp.residuals(fit), 1),
        "lift": (lambda: gp.lift(fit), 1),
        "product, and its effects": (lambda: gp.effects(gp.product(fit, job.severity)), 1),
        "suggest": (lambda: gp.suggest(fit), None),
        "anova": (lambda: gp.anova(fit), None),
        "stability, ten folds": (lambda: gp.stability(fit, folds=10), None),
        "monotone": (lambda: gp.monotone(fit, {names[0]: "decreasing"}), None),
        "partial_residuals": (lambda: gp.partial_residuals(fit, names[0]), None),
        "validate": (lambda: gp.validate(fit), None),
        "tariff": (lambda: gp.tariff(fit), 0.5),
        "tariff, and its price": (lambda: gp.tariff(fit).price(job.data), None),
        "breakdown": (lambda: gp.breakdown(fit), 0.5),
        "impact, with drivers": (lambda: gp.impact(fit, booster).drivers, None),
        "compare": (compared, 8),
        "plot of partial": (lambda: drawn(gp.partial(fit, names[0])), None),
        "plot of effects": (lambda: drawn(gp.effects(fit)), None),
        "plot of residuals": (lambda: drawn(gp.residuals(fit)), None),
        "report, HTML, with compare": (lambda: gp.report(compared(), Path(folder, "a.html")), None),
        "report, Excel, with compare": (
            lambda: gp.report(compared(), Path(folder, "a.xlsx")),
            None,
        ),
    }


def calls():
    job = jobs.main_job()
    booster, unit = job.train(jobs.lightgbm()), seconds(lambda: job.fit.predict(job.data))
    require_agreement(job.fit, job.fit.predict, job.data, job.features[0], job.data.expo)
    heading(f"Every call on {job.name}; fit.predict takes {unit:.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        for name, (work, target) in public_calls(job, booster, folder).items():
            row(name, work, "fit.predict", unit, target, memory="HTML" not in name)
    refit = seconds(job.refit)
    row("suggest", lambda: gp.suggest(job.fit), "refit", refit, 3, memory=False)
    row("anova", lambda: gp.anova(job.fit), "refit", refit, 0.15, memory=False)
    row(
        "stability, ten folds",
        lambda: gp.stability(job.fit, folds=10),
        "refit",
        refit,
        0.3,
        memory=False,
    )


def peers():
    from model_diagnostics.xai import compute_partial_dependence
    from sklearn.inspection import partial_dependence
    from woodelf.pdp import woodelf_pdp

    job = jobs.main_job()
    fit, data, names = job.fit, job.data, job.features
    grids = {name: curve.table.index for name, curve in gp.effects(fit).items()}
    heading(f"effects against peers on {job.name}")

    def sampled():
        inputs = data[names]
        return [
            compute_partial_dependence(
                fit.predict, inputs, k, grids[name].to_numpy(), data.expo, rng=0
            )
            for k, name in enumerate(names)
        ]

    np.testing.assert_allclose(sampled()[0], gp.partial(fit, names[0]).table.estimate, rtol=0.1)
    row("GLM", lambda: gp.effects(fit), "model-diagnostics, 1,000 rows", seconds(sampled), 0.5)
    points = sum(map(len, grids.values()))
    looped = seconds(lambda: loop(fit.predict, data, names[0], grids[names[0]][:3])) * points / 3
    row(
        "GLM",
        lambda: gp.effects(fit),
        f"loop over predict (3 of {points} points, scaled)",
        looped,
        0.1,
    )
    # WOODELF takes numbers only, so here the booster is given category codes.
    x = job.x.apply(lambda c: c.cat.codes if c.dtype == "category" else c).astype(float)
    booster = job.train(jobs.lightgbm(), x)

    def ours():
        return gp.effects(gp.explain(booster, x, weights=data.expo))

    def brute():
        values = {names[0]: grids[names[0]][:10].to_numpy(float)}
        options = {"method": "brute", "custom_values": values, "sample_weight": data.expo}
        return partial_dependence(booster, x, [names[0]], **options)["average"][0]

    def woodelf():
        return woodelf_pdp(
            booster.booster_, x, k=points // len(names), centered=False, verbose=False
        )

    np.testing.assert_allclose(brute(), ours()[names[0]].table.estimate[:10], rtol=1e-9)
    values, at = woodelf()
    grid = at[names[0]].drop_duplicates()
    link = gp.partial(gp.explain(booster, x), names[0], grid=grid, scale="link").table.estimate
    theirs = np.asarray(values[names[0]])[grid.index]
    np.testing.assert_allclose(theirs - theirs[0], link - link.iloc[0], atol=1e-4)
    row("LightGBM", ours, "WOODELF", seconds(woodelf), 0.1)
    row(
        "LightGBM",
        ours,
        f"scikit-learn brute (10 of {points} points, scaled)",
        seconds(brute) * points / 10,
        0.1,
    )


def boosters():
    from sklearn.ensemble import HistGradientBoostingRegressor

    job = jobs.main_job()
    same = {"learning_rate": 0.03, "max_leaf_nodes": 31, "min_samples_leaf": 100}
    models = {
        "LightGBM": (jobs.lightgbm(), 1),
        "HistGradientBoosting": (
            HistGradientBoostingRegressor(
                loss="poisson", max_iter=300, early_stopping=False, **same
            ),
            None,
        ),
        "LightGBM, 2,000 trees": (jobs.lightgbm(n_estimators=2000), None),
        "LightGBM, depth 12": (
            jobs.lightgbm(n_estimators=100, max_depth=12, num_leaves=4096, min_child_samples=5),
            None,
        ),
    }
    try:
        from xgboost import XGBRegressor

        options = {
            "max_leaves": 31,
            "max_depth": 0,
            "grow_policy": "lossguide",
            "learning_rate": 0.03,
        }
        models["XGBoost"] = (
            XGBRegressor(
                objective="count:poisson", n_estimators=300, enable_categorical=True, **options
            ),
            None,
        )
    except ImportError:
        print("XGBoost is not installed, and is left out.")
    heading(f"Boosters on {job.name}, reading included")
    for name, (model, target) in models.items():
        job.train(model)
        bound = partial(gp.explain, model, job.data, exposure="expo")
        unit = seconds(partial(model.predict, job.x))
        require_agreement(
            bound(),
            model.predict,
            job.x,
            job.features[0],
            job.data.expo,
            1e-5 if name == "XGBoost" else 1e-9,
        )
        row(f"{name}: effects", lambda b=bound: gp.effects(b()), "its predict", unit, target)
        if target:
            pair = job.features[0], job.features[2]
            row(
                f"{name}: interactions",
                lambda b=bound: gp.interactions(b()),
                "its predict",
                unit,
                10,
            )
            row(f"{name}: two-way", lambda b=bound, p=pair: gp.partial(b(), p), "its predict", unit)
            row(f"{name}: breakdown", lambda b=bound: gp.breakdown(b()), "its predict", unit, 5)
            row(f"{name}: check", lambda b=bound: gp.check(b()), "its predict", unit)
            row(
                f"{name}: importance",
                lambda b=bound: gp.importance(b(target="nclaims")),
                "its predict",
                unit,
            )
            taken = _compile_seconds()
            print(
                f"| first use: importing numba and compiling | {taken:.3f} | its predict | "
                f"{taken / unit:.3g} | 5 | |"
            )


def _timed_in_new_process(before, code, **environment):
    script = (
        f"import time\n{before}\nstart = "
        f"time.perf_counter()\n{code}\nprint(time.perf_counter() - start)"
    )
    done = subprocess.run(
        [sys.executable, "-c", script],
        capture_output=True,
        check=True,
        env={**os.environ, **environment},
    )
    return float(done.stdout)


def _compile_seconds():
    before = (
        "import glmpdp as gp, sklearn.tree; d = gp.datasets.motor(500)\n"
        "m = sklearn.tree.DecisionTreeRegressor().fit(d[['age']], d.amount)"
    )
    with tempfile.TemporaryDirectory() as empty:
        return _timed_in_new_process(before, "gp.effects(gp.explain(m, d))", NUMBA_CACHE_DIR=empty)


def shapes():
    data = jobs.wide_book(160_000)
    right, families = FREQUENCY.split("~")[1], sm.families
    poisson = {"family": families.Poisson(), "exposure": data.expo}
    continuous = " + ".join(f"x{k}" for k in range(0, 43, 3))
    cases = {
        "log link": (FREQUENCY, poisson, 0.5),
        "identity link": (f"cost ~ {right}", {}, 0.5),
        "logit": (f"claimed ~ {right}", {"family": families.Binomial()}, 1),
        "probit": (f"claimed ~ {right}", {"family": families.Binomial(links.Probit())}, 1),
        "inverse link": (f"cost ~ {right}", {"family": families.Gamma()}, None),
        "spline x continuous": (f"{FREQUENCY} + bs(value, df=4) * score", poisson, 0.5),
        "I(a/b)": (f"{FREQUENCY} + I(power / value)", poisson, 0.5),
        "500-level factor": (f"{FREQUENCY} + district", poisson, 0.5),
        "50 features": (" + ".join([FREQUENCY, *(f"x{k}" for k in range(43))]), poisson, 0.5),
        "category dtypes, no text": (FREQUENCY, {**poisson, "data": as_categories(data)}, 0.5),
        "3 splines, no text": ("nclaims ~ bs(x0, 5) + bs(x3, 5) + bs(x6, 5)", poisson, 0.5),
        "15 continuous features, no text": (f"nclaims ~ {continuous}", poisson, 0.5),
    }
    heading("effects on other GLMs, 160,000 simulated rows, binding included")
    for name, (formula, options, target) in cases.items():
        model = smf.glm(formula, **{"data": data, **options})
        fit, frame = model.fit(maxiter=3 if "500" in name else 100), model.data.frame
        unit, explainer = seconds(partial(fit.predict, frame)), gp.explain(fit)
        require_agreement(
            explainer, fit.predict, frame, explainer.features[-1], options.get("exposure")
        )
        row(name, partial(gp.effects, fit), "fit.predict", unit, target)
        if name == "log link":
            other = data[::-1].reset_index(drop=True)
            row(
                "holdout",
                lambda f=fit, d=other: gp.effects(gp.explain(f, d)),
                "fit.predict",
                unit,
                0.5,
            )
            row("two-way", partial(gp.partial, fit, "age:odometer"), "fit.predict", unit, 0.5)


def sizes():
    heading("Small and large simulated books")
    small = jobs.simulated_job(1000)
    grid = gp.partial(small.fit, "age").table.index
    looped = seconds(lambda: loop(small.fit.predict, small.data, "age", grid))
    row(
        "1,000 rows: partial",
        lambda: gp.partial(small.fit, "age"),
        "loop over predict",
        looped,
        0.1,
    )
    imports = {
        name: min(_timed_in_new_process(before, f"import {name}") for _ in range(3))
        for name, before in [("glmpdp", "import pandas"), ("statsmodels.api", "")]
    }
    ratio = imports["glmpdp"] / imports["statsmodels.api"]
    print(
        f"| import after pandas | {imports['glmpdp']:.3f} | import statsmodels.api | "
        f"{ratio:.3g} | 0.1 | |"
    )
    large = jobs.simulated_job(5_000_000)
    unit = seconds(lambda: large.fit.predict(large.data))
    row("5 million rows: effects", lambda: gp.effects(large.fit), "fit.predict", unit, 0.5)
    row("5 million rows: check", lambda: gp.check(large.fit), "fit.predict", unit, 3)


def scaling():
    books = [jobs.simulated_job(n) for n in (160_000, 1_600_000)]
    booster = books[0].train(jobs.lightgbm(n_estimators=50))
    heading("Ten times the rows: 1.6 million simulated against 160,000")
    with tempfile.TemporaryDirectory() as folder:
        small, large = (public_calls(job, booster, folder) for job in books)
        for name, (work, _) in small.items():
            row(name, large[name][0], "160,000 rows", seconds(work), 12, memory=False)


SUITES = {
    suite.__name__: suite
    for suite in (calls, peers, boosters, shapes, held, width, packs, sizes, length, scaling)
}
