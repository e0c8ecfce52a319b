"""Copies of users' models that later refits do not reach, and pickles that hold formulas."""

import io
import pickle
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

import cloudpickle


def snapshot(model: Any) -> Any:
    """A private copy of a model's state. Code is shared, and so is what cannot be copied."""
    shared: list[Any] = []

    class Saver(pickle.Pickler):
        def persistent_id(self, item: Any) -> int | None:
            is_code = isinstance(item, type | FunctionType | BuiltinFunctionType | ModuleType)
            if not is_code and not _library(item).startswith("statsmodels."):
                return None
            shared.append(item)
            return len(shared) - 1

    class Loader(pickle.Unpickler):
        def persistent_load(self, number: int) -> Any:
            return shared[number]

    # Not deepcopy, in which a LightGBM Booster forgets its best iteration.
    file = io.BytesIO()
    try:
        Saver(file, pickle.HIGHEST_PROTOCOL).dump(model)
        file.seek(0)
        return Loader(file).load()
    except Exception:  # an open connection, say: `Explainer.require_unchanged` guards those
        return model


def shallow(item: Any, **changes: Any) -> Any:
    """A copy that bypasses `__getstate__`, in which statsmodels drops its formula."""
    copy = object.__new__(type(item))
    vars(copy).update(vars(item), **changes)
    return copy


def _library(item: Any) -> str:
    return str(type(item).__module__)


class _Pickler(cloudpickle.CloudPickler):
    """patsy refuses to be pickled, and statsmodels would run the formula again on loading."""

    def reducer_override(self, item: Any) -> Any:
        if isinstance(item, FunctionType) and hasattr(item, "__patsy_stateful_transform__"):
            # Such as bs(), which holds a copy of its class's attributes that cannot be loaded.
            from patsy import stateful_transform

            return stateful_transform, (item.__patsy_stateful_transform__,)
        is_formula = _library(item).startswith(("patsy.", "statsmodels.base.data"))
        if is_formula and not isinstance(item, type | dict | tuple) and hasattr(item, "__dict__"):
            return object.__new__, (type(item),), vars(item), None, None, _restore
        return super().reducer_override(item)


def _restore(item: Any, state: dict[str, Any]) -> None:
    vars(item).update(state)


def dumps(item: Any) -> bytes:
    """A pickle that may hold lambdas, local classes and patsy designs."""
    file = io.BytesIO()
    _Pickler(file).dump(item)
    return file.getvalue()
