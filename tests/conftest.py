import os
from pathlib import Path

import matplotlib
import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, settings

import glmpdp as gp
from tests.helpers import FEATURES, FREQUENCY, as_categories, exact_book, poisson

matplotlib.use("agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    phases=[Phase.explicit, Phase.generate],  # shrinking a failing fit takes minutes
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    import matplotlib.pyplot as plt

    plt.close("all")


@pytest.fixture
def d():
    return exact_book()


@pytest.fixture(scope="session")
def book():
    return gp.datasets.motor(6000, seed=1)


@pytest.fixture(scope="session")
def fit(book):
    return poisson(FREQUENCY, book, exposure=book.expo)


@pytest.fixture(scope="session")
def booster(book):
    lightgbm = pytest.importorskip("lightgbm")
    model = lightgbm.LGBMRegressor(
        objective="poisson", n_estimators=40, num_leaves=8, verbose=-1, n_jobs=1
    )
    return model.fit(
        as_categories(book[FEATURES]), book.nclaims / book.expo, sample_weight=book.expo
    )


@pytest.fixture(scope="session")
def books():
    if "GLMPDP_BOOKS" not in os.environ:
        pytest.skip("GLMPDP_BOOKS does not name a folder of real books")
    return Path(os.environ["GLMPDP_BOOKS"])


@pytest.fixture(scope="session")
def real_book(books):
    return lambda name: pd.read_csv(books / "data" / f"{name}.csv.gz")
