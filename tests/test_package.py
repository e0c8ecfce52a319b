import ast
import io
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import numpy as np
import pytest

import glmpdp as gp
from glmpdp import progress
from tests.helpers import curve, poisson

PACKAGE = Path(gp.__file__).parent
# A layer imports only from those before it.
LAYERS = [
    "errors", "text", "progress", "thresholds", "datasets", "snapshots", "data", "derivation",
    "plots", "structure", "engines", "models", "readers", "specification", "explainer",
    "binding", "results", "evidence", "wording", "statistics", "checks", "comparison", "refitting",
    "validation", "pricing", "reports", "__init__",
]  # fmt: skip


def imports():
    found = {}
    for path in PACKAGE.rglob("*.py"):
        nodes = [n for n in ast.walk(ast.parse(path.read_text())) if isinstance(n, ast.ImportFrom)]
        names = {f"{node.module}.{alias.name}" for node in nodes for alias in node.names}
        found[".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts)] = names
    return {
        module: {
            n if n in found else n.rpartition(".")[0] for n in names if n.startswith("glmpdp.")
        }
        for module, names in found.items()
    }


def test_imports_point_one_way():
    graph = imports()
    assert len(list(TopologicalSorter(graph).static_order())) > 50
    for module, imported in graph.items():
        for other in imported:
            assert LAYERS.index(other.split(".")[1]) <= LAYERS.index(module.split(".")[1]), (
                module,
                other,
            )


def run(code):
    return subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()


def test_importing_loads_nothing_heavy():
    loaded = {name.split(".")[0] for name in run("import sys, glmpdp; print(*sys.modules)")}
    heavy = {
        "numba",
        "lightgbm",
        "xgboost",
        "catboost",
        "sklearn",
        "statsmodels",
        "scipy",
        "matplotlib",
        "seaborn",
        "jinja2",
    }
    assert "glmpdp" in loaded and not loaded & heavy


def test_a_later_process_does_not_compile():
    pytest.importorskip("sklearn")
    code = """
import glmpdp as gp
from sklearn.tree import DecisionTreeRegressor
book = gp.datasets.motor(500)
gp.effects(gp.explain(DecisionTreeRegressor().fit(book[["age"]], book.amount), book))
from glmpdp.engines.kernels import mask_leaves as kernel
print(len(kernel.stats.cache_hits), len(kernel.stats.cache_misses))
"""
    run(code)
    assert run(code) == ["1", "0"]


def test_long_work_shows_progress_only_at_a_terminal(book, monkeypatch):
    model = gp.explain(lambda d: d.true_rate, book)
    monkeypatch.setattr(progress, "DELAY", 0)
    for watched in (True, False):
        screen = io.StringIO()
        screen.isatty = lambda watched=watched: watched
        monkeypatch.setattr(sys, "stderr", screen)
        curve(model, "true_rate", None)
        assert ("batched engine" in screen.getvalue()) == watched


def test_the_simulated_book_has_its_documented_effects():
    book = gp.datasets.motor(2000)
    fit = poisson(
        "true_rate ~ I((age - 50)**2) + I((50 - age) * (sex == 'male'))"
        " + vehicle_age + odometer + np.log(power / 75)"
        " + C(zone, Treatment('town')) + I(1 * (fuel == 'diesel'))",
        book,
    )
    np.testing.assert_allclose(
        fit.params, [np.log(0.11), 0.1, -0.2, 0.3, 0.0005, 0.012, -0.02, 0.002, 0.3, 0.1], rtol=1e-6
    )
    assert book.equals(gp.datasets.motor(2000)) and not book.equals(gp.datasets.motor(2000, seed=1))
