"""The tree engine against loops over each library's own `predict`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import glmpdp as gp
from glmpdp.engines import trees
from tests.helpers import AGES, PLAIN, WEIGHTED, as_categories, curve, exact_book, loop

NUMBERS = ["driver age", "x", "z"]
ALL = [*NUMBERS, "zone", "band"]


@pytest.fixture(scope="module")
def data():
    random = np.random.default_rng(0)
    n = 900
    d = pd.DataFrame(
        {
            "driver age": random.integers(18, 80, n),
            "x": np.where(random.random(n) < 0.1, np.nan, random.normal(size=n)),
            "z": random.choice([-1.5, 0, 0.1, 2], n),
            "zone": random.choice(["north", "east", "süd", "west", None], n),
            "band": pd.Categorical(random.choice([30, 10, 20], n), categories=[30, 10, 20]),
            "w": random.uniform(0.2, 1, n),
        }
    )
    eta = (
        d.x.fillna(1.5) * (d.zone == "east")
        + d["driver age"] / 60
        + (d.z == 0)
        + (d.band == 10) * 0.5
    )
    return d.assign(y=random.poisson(np.exp(eta - 1)), hit=random.random(n) < eta / 4)


@pytest.fixture(params=["masks", "walk"])
def traversal(request, monkeypatch):
    monkeypatch.setattr(trees, "suits_masks", lambda forest: request.param == "masks")


def lightgbm(d, kind):
    lgb = pytest.importorskip("lightgbm")
    x = as_categories(d[ALL])
    options = {
        "n_estimators": 30,
        "verbose": -1,
        "min_data_per_group": 5,
        "cat_smooth": 1,
        "n_jobs": 1,
    }
    if kind == "classifier":
        model = lgb.LGBMClassifier(sigmoid=0.7, **options).fit(x, d.hit)
        return model, lambda f: model.predict_proba(f)[:, 1], x
    options |= {
        "zero": {"zero_as_missing": True},
        "dart": {"boosting_type": "dart"},
        "rf": {"boosting_type": "rf", "subsample": 0.7, "subsample_freq": 1},
        "wide": {"num_leaves": 200, "min_child_samples": 2},
    }.get(kind, {})
    if kind == "stopped":
        train = lgb.Dataset(x[:600], d.y[:600], weight=d.w[:600])
        settings = {"objective": "tweedie", "verbose": -1, "learning_rate": 0.3, "num_threads": 1}
        valid, stop = (
            [train.create_valid(x[600:], d.y[600:])],
            [lgb.early_stopping(3, verbose=False)],
        )
        model = lgb.train(settings, train, 200, valid, callbacks=stop, keep_training_booster=True)
        assert model.best_iteration < model.current_iteration()
    else:
        model = lgb.LGBMRegressor(objective="poisson", **options).fit(x, d.y, sample_weight=d.w)
    return model, model.predict, x


def xgboost(d, kind):
    xgb = pytest.importorskip("xgboost")
    x = as_categories(d[ALL])
    options = {"n_estimators": 20, "enable_categorical": True, "n_jobs": 1, "max_cat_to_onehot": 3}
    if kind == "classifier":
        model = xgb.XGBClassifier(**options).fit(x, d.hit)
        return model, lambda f: model.predict_proba(f)[:, 1], x
    options |= {
        "dart": {"rate_drop": 0.3},
        "zero": {"missing": 0.0},
        "deep": {"max_depth": 12, "min_child_weight": 0, "num_parallel_tree": 2, "subsample": 0.8},
    }.get(kind, {"early_stopping_rounds": 3, "n_estimators": 200, "learning_rate": 0.6})
    model = xgb.XGBRegressor(objective="count:poisson", **options)
    model.fit(
        x[:600], d.y[:600], sample_weight=d.w[:600], eval_set=[(x[600:], d.y[600:])], verbose=False
    )
    if kind == "booster":
        bare = model.get_booster()
        return bare, lambda f: bare.predict(xgb.DMatrix(f, enable_categorical=True)), x
    return model, model.predict, x


def catboost(d, kind):
    cb = pytest.importorskip("catboost")
    x = d[NUMBERS]
    options = {"iterations": 30, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
    if kind == "classifier":
        model = cb.CatBoostClassifier(nan_mode="Max", **options).fit(x, d.hit.astype(int))
        return model, lambda f: model.predict_proba(f)[:, 1], x
    model = cb.CatBoostRegressor(
        loss_function="Poisson", grow_policy=kind, learning_rate=0.4, **options
    )
    model.fit(x[:600], d.y[:600], sample_weight=d.w[:600], eval_set=(x[600:], d.y[600:]))
    return model, model.predict, x


def sklearn(d, kind):
    ensemble = pytest.importorskip("sklearn.ensemble")
    x = as_categories(d[ALL]) if kind.startswith("Hist") else d[NUMBERS]
    x = x.drop(columns="x") if kind.startswith("Gradient") else x
    options = {
        "HistGradientBoostingRegressor": {
            "loss": "poisson",
            "early_stopping": True,
            "max_iter": 30,
        },
        "HistGradientBoostingClassifier": {"max_iter": 20},
        "GradientBoostingRegressor": {"n_estimators": 30, "n_iter_no_change": 3},
        "GradientBoostingClassifier": {"n_estimators": 20, "loss": "exponential"},
        "RandomForestRegressor": {"n_estimators": 5, "criterion": "poisson"},
    }.get(kind, {"n_estimators": 5})
    is_classifier = kind.endswith("Classifier")
    model = getattr(ensemble, kind)(random_state=0, **options)
    model.fit(x, d.hit if is_classifier else d.y, sample_weight=d.w)
    return model, (lambda f: model.predict_proba(f)[:, 1]) if is_classifier else model.predict, x


CASES = [
    *(
        (lightgbm, kind)
        for kind in ("plain", "classifier", "zero", "dart", "rf", "wide", "stopped")
    ),
    *((xgboost, kind) for kind in ("stopped", "booster", "classifier", "dart", "zero", "deep")),
    *((catboost, kind) for kind in ("SymmetricTree", "Depthwise", "classifier")),
    *(
        (sklearn, kind + task)
        for kind in ("HistGradientBoosting", "GradientBoosting", "RandomForest")
        for task in ("Regressor", "Classifier")
    ),
    (sklearn, "ExtraTreesRegressor"),
]


@pytest.mark.parametrize(("make", "kind"), CASES, ids=[f"{m.__name__}-{k}" for m, k in CASES])
def test_equals_a_loop_over_predict(data, traversal, make, kind):
    model, predict, x = make(data, kind)
    explainer = gp.explain(model, data[data.columns[::-1]], weights="w")
    assert explainer.engine == "trees", str(explainer)
    tolerance = 1e-5 if make is xgboost else 1e-9
    assert_allclose(explainer.predict(), predict(x), rtol=tolerance, atol=1e-12)
    for feature, found in gp.effects(explainer, points=70).items():
        table = found.table.iloc[::-9] if len(found.table) > 9 else found.table
        assert_allclose(
            table.estimate, loop(predict, x, feature, table.index, data.w), rtol=tolerance
        )
    # On the thresholds themselves, and on the numbers just beside them.
    forest = explainer.pricer.forest
    edges = forest.edges[explainer.pricer.sources.index("z")]
    edges = edges[np.abs(edges) < 1e9][:4]
    grid = np.unique(
        [edges, np.nextafter(edges, 9), np.nextafter(edges.astype("f"), np.float32(9))]
    )
    assert_allclose(
        curve(explainer, "z", grid), loop(predict, x, "z", grid, data.w), rtol=tolerance
    )


def test_two_way_ice_and_replacement(data, traversal):
    model, predict, x = lightgbm(data, "plain")
    explainer = gp.explain(model, data)
    table = gp.partial(explainer, "x:zone", points=20).table
    for (value, zone), estimate in table.estimate.iloc[::-13].items():
        assert estimate == pytest.approx(
            loop(predict, x.assign(x=value), "zone", [zone])[0], rel=1e-9
        )
    curves = gp.ice(explainer, "x", grid=[-1, 0.5], rows="all").curves
    assert_allclose(curves[0.5], predict(x.assign(x=0.5)), rtol=1e-9)
    slow = gp.explain(predict, x, link="log")
    assert_allclose(
        gp.ale(explainer, "x").table.estimate, gp.ale(slow, "x").table.estimate, rtol=1e-9
    )
    for scale in ("link", "response"):
        fast, plain = (
            gp.interactions(m, ["x", "zone", "z"], scale=scale, rows=60) for m in (explainer, slow)
        )
        assert_allclose(fast.table.h2, plain.table.h2, rtol=1e-7)


def test_derived_columns_move_with_their_sources(data, traversal):
    lgb = pytest.importorskip("lightgbm")
    d = data.rename(columns={"driver age": "age"}).assign(
        far=lambda f: (f.age - 50) ** 2, both=lambda f: f.age * f.z
    )
    for names in (["age", "far", "z"], ["age", "both", "z"]):
        model = lgb.LGBMRegressor(n_estimators=20, verbose=-1, n_jobs=1).fit(d[names], d.y)
        explainer = gp.explain(
            model, d, derived={"far": "(age - 50)**2", "both": lambda f: f.age * f.z}
        )
        wanted = [
            model.predict(d.assign(age=a, far=(a - 50) ** 2, both=a * d.z)[names]).mean()
            for a in AGES
        ]
        assert explainer.features == ["age", "z"]
        assert_allclose(curve(explainer), wanted, rtol=1e-9)


def test_what_cannot_be_read_is_predicted_in_chunks(data):
    lgb, cb = pytest.importorskip("lightgbm"), pytest.importorskip("catboost")
    x = data[NUMBERS].assign(zone=data.zone.fillna("none"))
    options = {"n_estimators": 10, "verbose": -1, "n_jobs": 1}
    numbers = x[NUMBERS]
    cases = {
        "linear": (lgb.LGBMRegressor(linear_tree=True, **options).fit(numbers, data.y), numbers),
        "objective": (
            lgb.LGBMRegressor(objective=lambda y, p: (p - y, p * 0 + 1), **options).fit(
                numbers, data.y
            ),
            numbers,
        ),
        "categorical": (
            cb.CatBoostRegressor(
                10, grow_policy="Depthwise", verbose=0, allow_writing_files=False
            ).fit(x, data.y, cat_features=["zone"]),
            x,
        ),
    }
    for reason, (model, frame) in cases.items():
        explainer = gp.explain(model, x)
        assert explainer.engine == "batched" and reason in str(explainer)
        assert_allclose(
            curve(explainer, "z", [0, 2]), loop(model.predict, frame, "z", [0, 2]), rtol=1e-9
        )


def test_a_wrong_reading_is_caught_on_binding(data, monkeypatch):
    model, predict, x = lightgbm(data, "plain")
    own = model.booster_.predict
    monkeypatch.setattr(model.booster_, "predict", lambda *a, **k: own(*a, **k) * 1.01)
    explainer = gp.explain(model, data)
    assert explainer.engine == "batched" and "do not agree" in str(explainer)
    assert_allclose(curve(explainer, "z", [0]), loop(predict, x, "z", [0]), rtol=1e-9)


def test_offsets_of_boosters():
    lgb, xgb, cb = (pytest.importorskip(name) for name in ("lightgbm", "xgboost", "catboost"))
    d = exact_book(20)
    x, half = as_categories(d[["age", "zone"]]), np.log(0.5 * d.expo)
    light = lgb.LGBMRegressor(
        objective="poisson", n_estimators=300, min_child_samples=1, verbose=-1, n_jobs=1
    )
    extreme = xgb.XGBRegressor(
        objective="count:poisson", n_estimators=300, enable_categorical=True, n_jobs=1
    )
    d["urban"] = (d.zone == "urban") * 1
    cat = cb.CatBoostRegressor(
        300, 0.3, loss_function="Poisson", verbose=0, allow_writing_files=False
    )
    models = [
        (light.fit(x, d.n, init_score=half), half),
        (extreme.fit(x, d.n, base_margin=np.log(d.expo)), np.log(d.expo)),
        (cat.fit(cb.Pool(d[["age", "urban"]], d.n, baseline=half)), half),
    ]
    for model, offset in models:
        explainer = gp.explain(model, d, offset=offset, exposure="expo", target="n")
        assert explainer.engine == "trees"
        assert_allclose(curve(explainer), WEIGHTED, rtol=0.01)
        with pytest.warns(gp.GlmpdpWarning, match="expected.*actual.*offset="):
            gp.explain(model, d, exposure="expo", target="n")
    assert_allclose(curve(gp.explain(extreme, d, offset=np.log(d.expo))), WEIGHTED, rtol=0.01)


def test_log_scores_are_never_shown():
    ensemble, cb = pytest.importorskip("sklearn.ensemble"), pytest.importorskip("catboost")
    d = exact_book(20).assign(urban=lambda f: (f.zone == "urban") * 1)
    bare = cb.CatBoost(
        {
            "loss_function": "Poisson",
            "iterations": 300,
            "learning_rate": 0.3,
            "verbose": 0,
            "allow_writing_files": False,
        }
    )
    for model in (ensemble.HistGradientBoostingRegressor(loss="poisson", max_iter=300), bare):
        explainer = gp.explain(model.fit(d[["age", "urban"]], d.rate), d)
        assert explainer.link == "log"
        assert_allclose(curve(explainer), PLAIN, rtol=0.01)


def test_the_data_is_averaged_over_not_the_training_counts():
    tree = pytest.importorskip("sklearn.tree")
    d = pd.DataFrame({"a": [0] * 5 + [1] * 5, "b": [0, 0, 0, 0, 1, 1, 1, 1, 1, 0]})
    model = tree.DecisionTreeRegressor().fit(d, 10 * d.a + 4 * d.b)
    assert_allclose(curve(gp.explain(model, d), "a", [0, 1]), [2, 12])


@pytest.mark.parametrize("make", [lightgbm, xgboost, sklearn])
def test_columns_and_categories_are_matched_by_name_and_value(data, make):
    data = data.assign(zone=data.zone.replace("süd", "south"))
    model, predict, x = make(data, "HistGradientBoostingRegressor" if make is sklearn else "dart")
    some = (data.zone != "east").to_numpy()
    other = data[some].assign(
        band=lambda f: f.band.astype(int),
        zone=lambda f: pd.Categorical(f.zone, ["west", "south", "north"]),
    )
    assert_allclose(gp.explain(model, other).predict(), predict(x[some]), rtol=1e-5)
    with pytest.raises(gp.GlmpdpError, match=r"'West ' of 'zone'.*Did you mean 'west'"):
        gp.explain(model, data.assign(zone=data.zone.replace("west", "West ")))
    with pytest.raises(gp.GlmpdpError, match="needs a column 'z'"):
        gp.explain(model, data.drop(columns="z"))


def test_missing_is_a_point_of_its_own(data):
    grid = gp.partial(gp.explain(lightgbm(data, "plain")[0], data), "x").table
    assert np.isfinite(grid.index[:-1]).all() and np.isnan(grid.index[-1])
    assert grid.share.iloc[-1] == pytest.approx(data.x.isna().mean())


def test_models_of_arrays_and_of_many_classes(data):
    lgb = pytest.importorskip("lightgbm")
    x = data[NUMBERS].to_numpy()
    model = lgb.train({"verbose": -1}, lgb.Dataset(x, data.y), 5)
    assert_allclose(gp.explain(model, data, features=NUMBERS).predict(), model.predict(x))
    with pytest.raises(gp.GlmpdpError, match="features="):
        gp.explain(model, data)
    with pytest.raises(gp.GlmpdpError, match="multiclass"):
        gp.explain(
            lgb.LGBMClassifier(n_estimators=2, verbose=-1).fit(data[NUMBERS], data.band), data
        )
    with pytest.raises(gp.GlmpdpError, match="not fitted"):
        gp.explain(lgb.LGBMRegressor(), data)
