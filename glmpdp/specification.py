"""Everything that a user has said about a model and its data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.rows import Array
from glmpdp.errors import GlmpdpError
from glmpdp.models.model import Model


class Unset(Enum):
    """The default of an argument for which every other value, None too, has a meaning."""

    UNSET = "auto"

    def __repr__(self) -> str:
        return repr(self.value)


UNSET = Unset.UNSET
ROLES = ("exposure", "offset", "weights", "target", "cluster")


@dataclass(frozen=True, eq=False)
class Specification:
    """The arguments of `explain`. `bind` turns them into an `Explainer`, which keeps them.

    To bind a model in another way, change its specification and bind that: nothing else does.
    """

    source: Any  # a private copy of the user's model, or `Sides`
    frame: pd.DataFrame | None = None  # None: the rows of the fit
    exposure: Any = None
    offset: Any = None
    weights: Any = "auto"
    target: Any = None
    cluster: Any = None
    features: Sequence[str] | None = None
    link: Any = None
    family: Any = None
    derived: Mapping[str, Any] | None = None  # None: find them; empty: there are none
    controls: Mapping[str, Any] | None = None
    covariance: str = "auto"
    label: str | None = None
    # Set by `bind`, `product` and `compare`.
    reading: Model | None = None  # the source as read, where that does not depend on the data
    lead: Specification | None = None  # the model whose weights and outcomes it shares
    companions: tuple[str, ...] = ()  # other models' features, which its own may be made from
    rows: Array | None = None  # the positions in `frame` that every model beside it can price

    @property
    def weighs_automatically(self) -> bool:
        return isinstance(self.weights, str) and self.weights == "auto"

    @property
    def role_columns(self) -> list[str]:
        """The columns that are named as something other than a feature."""
        given = (getattr(self, role) for role in ROLES)
        names = (getattr(value, "name", value) for value in given)
        return [name for name in names if isinstance(name, str) and name != "auto"]

    def changed(self, **options: Any) -> Specification:
        """With other arguments. Those about the records go to the lead model too."""
        roles = {name: options[name] for name in {*ROLES} - {"offset"} if name in options}
        if self.lead is not None and roles:
            options["lead"] = self.lead.changed(**roles)
        return replace(self, **options)

    def on(self, frame: pd.DataFrame, given: Sequence[str] = ()) -> Specification:
        """For other data. `given` are the arguments that are about to be replaced."""
        own = {role: getattr(self, role) for role in ROLES if role not in given}
        if isinstance(self.source, Sides):
            own["the frequency model's target"] = self.source.count
        for role, values in own.items():
            if np.ndim(values) and not self._has_rows_of(frame):
                raise GlmpdpError(
                    f"The model was bound with {role}= as values, which do not carry over to "
                    f"other data. Bind it to that data, with explain(model, data, {role}=...)."
                )
        lead = None if self.lead is None else self.lead.on(frame, given)
        return replace(self, frame=frame, lead=lead, rows=None)

    def _has_rows_of(self, frame: pd.DataFrame) -> bool:
        own = self.frame
        if own is None and self.reading is not None and self.reading.training is not None:
            own = self.reading.training.book.frame
        if own is None or not own.index.equals(frame.index):
            return False
        shared = own.columns.intersection(frame.columns)
        return len(shared) > 0 and own[shared].astype(object).equals(frame[shared].astype(object))


@dataclass(frozen=True, eq=False)
class Sides:
    """The source of a product. The frequency model's other arguments are the product's own."""

    frequency: Any
    count: Any  # the frequency model's target
    family: Any
    features: Sequence[str] | None
    severity: Specification
