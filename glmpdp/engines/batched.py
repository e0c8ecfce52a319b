"""The engine for any model: its own `predict`, in chunks."""

import numpy as np
import pandas as pd

from glmpdp.data.agreement import DOUBLE, FLOAT32, SINGLE, agree
from glmpdp.data.grid import Replaced
from glmpdp.data.records import Records
from glmpdp.data.rows import ALL, Array, Rows, length, spaced
from glmpdp.derivation.derived import Derived
from glmpdp.engines.base import Engine
from glmpdp.errors import GlmpdpError
from glmpdp.structure.inputs import Caller
from glmpdp.structure.links import IDENTITY, Link


class BatchedEngine(Engine):
    name = "batched"
    cost = 2
    fitted: Array | None = None  # kept from the test on binding, to save a predict

    def __init__(self, model: Caller, records: Records, link: Link, derived: Derived) -> None:
        super().__init__(records, link, IDENTITY)
        self.model, self.derived = model, derived
        frame = records.book.frame
        names = frame.columns if model.columns is None else model.columns
        self.dtypes = {name: records.book.dtype(name) for name in names}
        for name, given in model.inputs.items():
            if given.dtype is not None:
                self.dtypes[name] = given.dtype
        # Columns that are no feature are passed on as they are, whatever they hold.
        self.carried = {
            name: records.book.series(name).array.copy()
            for name in names
            if name not in model.inputs or model.inputs[name].used is False
        }
        self.cells = min(self.cells, 2**23 // max(len(self.dtypes), 1))

    def keep(self, fitted: Array) -> None:
        """Take the predictions of all records, which also show how finely the model computes."""
        self.fitted = fitted
        with np.errstate(over="ignore"):
            is_single = (fitted[:1000] == fitted[:1000].astype(np.float32)).all()
        self.rounding, self.noise = (FLOAT32, 1e-7) if is_single else (DOUBLE, self.noise)

    def is_unchanged(self) -> bool:
        rows = spaced(len(self.records), 8)
        return self.fitted is None or agree(self.predict(rows), self.fitted[rows], SINGLE)

    def evaluate(self, rows: Rows, replaced: Replaced) -> Array:
        if self.fitted is not None and rows is ALL and not replaced:
            return self.fitted.copy()
        return np.concatenate([self._call(*p) for p in self.in_chunks(rows, replaced, self.cells)])

    def _call(self, rows: Rows, replaced: Replaced) -> Array:
        records = self.records
        replaced = self.derived.expand(replaced, records.book, rows)
        columns = {}
        for name, dtype in self.dtypes.items():
            if name in replaced:
                columns[name] = replaced[name].series(dtype)
            elif name in self.carried:
                columns[name] = pd.Series(self.carried[name][rows])
            else:
                columns[name] = records.column(name).take(rows).series(dtype)
        frame = pd.DataFrame(columns, index=pd.RangeIndex(length(rows, len(records))))
        try:
            return self.model.predict(
                frame, None if records.offset is None else records.offset[rows]
            )
        except GlmpdpError:
            raise
        except Exception as error:
            moved = f" with {', '.join(map(str, replaced))} replaced" if replaced else ""
            raise GlmpdpError(
                f"The model's predict fails on the data{moved} ({type(error).__name__}: {error}). "
                "Give it the columns, types and values that it was trained on."
            ) from error
