"""What every model has, what it may have, and how it gets an engine."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from glmpdp.data.agreement import DOUBLE, SINGLE, agree, is_rowwise
from glmpdp.data.records import Records
from glmpdp.data.rows import ALL, Array, sample, spaced
from glmpdp.derivation.derived import Derived
from glmpdp.engines.base import Engine
from glmpdp.engines.batched import BatchedEngine
from glmpdp.errors import GlmpdpError
from glmpdp.models.admission import missing_in, require_finite, without_missing
from glmpdp.models.training import Training
from glmpdp.structure.families import Family
from glmpdp.structure.glm import Glm
from glmpdp.structure.inputs import Caller, Input, Predictor
from glmpdp.structure.links import IDENTITY, Link


class Capabilities:
    """What the other layers may ask of any model. A kind overrides those that it has."""

    glm: Glm | None = None  # its terms and coefficients
    training: Training | None = None  # the records that it was fitted on, and how
    formula: str | None = None
    locked: tuple[str, ...] = ()  # terms that cannot follow a feature without the raw data
    parts: tuple[Model, ...] = ()  # the models that it is the product of
    has_curves = True  # whether it can price other values than a record's own
    takes_frame = False  # whether `predict` gets every column, not just the inputs
    # For the self-test: how many records, and how closely a fast engine must agree.
    probes = 250
    tolerance = DOUBLE


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(Capabilities):
    """What a reader learns of a fitted model. The subclasses are its kinds."""

    name: str  # as in "LightGBM (poisson)"
    inputs: Mapping[str, Input]
    predict: Predictor  # the model's own, which is the judge of every engine
    link: Link | None = None
    family: Family | None = None
    response: str | None = None
    event: Any = None  # the level whose probability is predicted

    @property
    def caller(self) -> Caller:
        return Caller(self.inputs, self.predict, None if self.takes_frame else list(self.inputs))

    @property
    def read_columns(self) -> list[str]:
        """The columns that the model is known to read."""
        return [name for name, given in self.inputs.items() if given.used]

    def viewed_through(self, link: Link) -> Model:
        """The same predictions, with curves judged on the scale of `link`."""
        return replace(self, link=link)

    def fast_engine(self, records: Records, derived: Derived) -> tuple[Engine | None, str]:
        """An engine that uses the model's structure, or None; and the reason."""
        raise NotImplementedError

    def engine(self, records: Records, derived: Derived) -> tuple[Engine, str]:
        """The fastest engine that is right, on the records that it can price, and the reason."""
        fast, why = self.fast_engine(records, derived)
        if fast is not None:
            if self._agrees(fast, derived):
                return fast, why
            records, why = fast.records, "its parts as read do not agree with its own predict"
        return self._batched(records, derived), f"{why}: each grid value costs one predict"

    def _judge(self) -> Caller:
        return self.caller

    def _agrees(self, engine: Engine, derived: Derived) -> bool:
        """The self-test: on records as they are, and with their features shuffled."""
        records, random = engine.records, np.random.default_rng(0)
        some = sample(len(records), self.probes, seed=0)
        shuffled = {
            name: records.column(name).take(
                np.append(some, random.integers(len(records), size=len(some)))
            )
            for name in derived.raw(self.read_columns)
        }
        rows = np.tile(some, 2)
        found = engine.predict(rows, shuffled)
        priced = np.isfinite(found)  # a shuffle can make a record that has no price
        priced[: len(some)] = True
        shuffled = {name: column.take(priced) for name, column in shuffled.items()}
        own = BatchedEngine(self._judge(), records, engine.link, derived)
        return agree(found[priced], own.predict(rows[priced], shuffled), self.tolerance)

    def _batched(self, records: Records, derived: Derived) -> Engine:
        used = self.read_columns
        engine = BatchedEngine(self.caller, records, self.link or IDENTITY, derived)
        gaps = missing_in(records, used)[1]
        try:
            predictions = engine.predict(ALL)
            unpriced = gaps & np.isnan(predictions)
        except GlmpdpError:
            if not gaps.any():
                raise
            unpriced = gaps
        if unpriced.any():
            fatal = [name for name in used if unpriced[missing_in(records, [name])[1]].all()]
            names = missing_in(records, fatal)[0] or used
            return self._batched(without_missing(records, names), derived)
        require_finite(predictions)
        _require_rowwise(engine, predictions)
        engine.keep(predictions)
        return engine


def _require_rowwise(engine: Engine, predictions: Array) -> None:
    rows = np.argsort(predictions, kind="stable")[spaced(len(predictions), 24)]
    same = agree(engine.predict(rows), predictions[rows], SINGLE)
    if not (same and is_rowwise(engine.predict, rows, SINGLE)):
        raise GlmpdpError(
            "The model's prediction for a record depends on the other records in the frame, or on "
            "chance, so it has no curves. Replace statistics of a column, such as its mean, by "
            "fixed numbers, and compute only from the frame that is passed in."
        )
