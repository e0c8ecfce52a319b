"""Models as people hold them, and books of every width and length."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

import glmpdp as gp
from tests.benchmarks import jobs
from tests.benchmarks.measure import heading, require_agreement, row, seconds


def _held_models(job):
    """By name: the fitted model, the frame that it takes, and its target."""
    from catboost import CatBoostRegressor
    from glum import GeneralizedLinearRegressor
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import HistGradientBoostingRegressor
    from sklearn.linear_model import PoissonRegressor
    from sklearn.model_selection import GridSearchCV
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import (
        OneHotEncoder,
        OrdinalEncoder,
        SplineTransformer,
        StandardScaler,
    )

    x, weights = job.data[job.features], job.data.expo
    rate, text = job.data.nclaims / weights, [n for n in x if x[n].dtype.kind == "O"]
    numbers = [name for name in x if name not in text]

    def piped(last, encoder, rest="passthrough"):
        columns = make_column_transformer((encoder, text), (rest, numbers))
        return Pipeline([("columns", columns), ("last", last)])

    def fitted(model):
        return model.fit(x, rate, last__sample_weight=weights)

    histogram = HistGradientBoostingRegressor(
        loss="poisson", max_iter=300, learning_rate=0.03, early_stopping=False
    )
    search = GridSearchCV(
        piped(jobs.lightgbm(), OrdinalEncoder()), {"last__num_leaves": [31]}, cv=2
    )
    yield "one-hot, LightGBM", fitted(piped(jobs.lightgbm(), OneHotEncoder())), x, 2
    yield "ordinal, HistGradientBoosting", fitted(piped(histogram, OrdinalEncoder())), x, 2
    yield "the same with LightGBM, in a search", fitted(search), x, 2
    for name, rest in (("scaler", StandardScaler()), ("splines", SplineTransformer())):
        linear = piped(PoissonRegressor(alpha=1e-4), OneHotEncoder(), rest)
        yield f"one-hot and {name}, PoissonRegressor", fitted(linear), x, 2
    glum = partial(GeneralizedLinearRegressor, family="poisson", alpha=0, drop_first=True)
    yield "glum, from a frame", glum().fit(job.x, rate, weights), job.x, 2
    formula = job.formula.partition("~")[2]
    yield "glum, from a formula", glum(formula=formula).fit(job.x, rate, weights), job.x, 2
    options = {"iterations": 300, "verbose": 0, "allow_writing_files": False, "cat_features": text}
    cat = CatBoostRegressor(loss_function="Poisson", **options)
    yield "CatBoost with categorical features", cat.fit(x, rate, sample_weight=weights), x, 20


def held():
    job = jobs.main_job()
    heading(f"effects of models as people hold them, on {job.name}, binding included")
    for name, model, x, target in _held_models(job):
        bound = partial(gp.explain, model, x, weights=job.data.expo)
        require_agreement(bound(), model.predict, x, job.features[0], job.data.expo, 1e-7)
        unit = seconds(partial(model.predict, x))
        row(name, lambda b=bound: gp.effects(b()), "its predict", unit, target, memory=False)


def _wide_fit(count, n=50_000):
    random = np.random.default_rng(count)
    kinds = (
        lambda: random.normal(size=n).round(2),
        lambda: random.integers(0, 30, n),
        lambda: random.choice([*"abc"], n),
    )
    data = pd.DataFrame({f"x{k}": kinds[k % 3]() for k in range(count)})
    formula = "y ~ x0 * x2 + " + " + ".join(data)
    data["y"] = random.poisson(np.exp(-1.5 + 0.2 * data.x0 + 0.01 * data.x1 + 0.1 * data.x3))
    return smf.glm(formula, data, family=sm.families.Poisson()).fit()


def width():
    narrow, wide = _wide_fit(40), _wide_fit(160)
    heading("160 features against 40, on 50,000 simulated rows")
    with tempfile.TemporaryDirectory() as folder:
        calls = {
            name: getattr(gp, name) for name in ("check", "importance", "interactions", "validate")
        }
        calls["the HTML pack"] = partial(gp.report, path=Path(folder, "a.html"))
        for name, call in calls.items():
            row(
                name,
                partial(call, wide),
                "40 features",
                seconds(partial(call, narrow)),
                6,
                memory=False,
            )

    def challenger(d):
        return np.exp(-1.5 + 0.2 * d.x0 + 0.1 * d.x3 * (d.x2 == "a"))

    data = wide.model.data.frame
    fit = smf.glm("y ~ x0 + x2 + x3", data, family=sm.families.Poisson()).fit()
    named = seconds(
        lambda: gp.suggest(fit, gp.explain(challenger, data, features=["x0", "x2", "x3"]))
    )
    row(
        "suggest, with a function",
        lambda: gp.suggest(fit, challenger),
        "with features=",
        named,
        1.2,
        memory=False,
    )


def packs():
    from sklearn.ensemble import RandomForestRegressor

    job = jobs.main_job()
    booster, unit = job.train(jobs.lightgbm()), seconds(lambda: job.fit.predict(job.data))
    district = pd.Categorical(np.random.default_rng(0).integers(0, 5000, len(job.data)))
    codes = job.x.apply(lambda c: c.cat.codes if c.dtype == "category" else c)
    forest = RandomForestRegressor(30, min_samples_leaf=20, max_features=0.5, n_jobs=-1)
    hard = {
        "a booster with a 5,000-level factor": (jobs.lightgbm(), job.x.assign(district=district)),
        "a deep forest": (forest, codes),
    }
    heading(f"Packs on {job.name}; fit.predict takes {unit:.2f} s")
    with tempfile.TemporaryDirectory() as folder:
        pack = partial(gp.report, path=Path(folder, "a.html"))

        def whole():
            return pack(gp.validate(job.fit, challenger=booster))

        usual = row(
            "validate with the booster, and its HTML pack",
            whole,
            "fit.predict",
            unit,
            12,
            memory=False,
        )
        for name, (model, x) in hard.items():
            data = x.assign(expo=job.data.expo, nclaims=job.data.nclaims)
            bound = partial(
                gp.explain, job.train(model, x), data, exposure="expo", target="nclaims"
            )
            row(name, lambda b=bound: pack(b()), "that pack", usual, 2, memory=False)


def length():
    book = pd.concat(
        [
            gp.datasets.motor(2_000_000, k).drop(columns=["policy", "amount", "average"])
            for k in range(10)
        ],
        ignore_index=True,
    )
    small = jobs.simulated_job(100_000)
    heading("20 million simulated rows, after binding")

    def after_binding(call):
        model = gp.explain(small.fit, book)
        return seconds(lambda: call(model), runs=1)

    unit, taken = after_binding(gp.effects), after_binding(gp.check)
    print(f"| check | {taken:.3f} | effects | {taken / unit:.3g} | 5 | |")
