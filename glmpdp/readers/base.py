"""What a reader is given, and the two things that it can say of a model."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from glmpdp.errors import GlmpdpError
from glmpdp.models.model import Model
from glmpdp.models.opaque import Opaque
from glmpdp.models.trees import Trees
from glmpdp.structure.ensemble import Ensemble
from glmpdp.structure.families import Family
from glmpdp.structure.inputs import Input, Predictor
from glmpdp.structure.links import IDENTITY, Link


@dataclass(frozen=True, eq=False)
class Request:
    """What the user said about a model besides handing it over."""

    data: pd.DataFrame | None
    features: Sequence[str] | None = None
    roles: Collection[str] = ()  # the columns named as exposure, offset, weights or target
    link: Link | None = None

    @property
    def frame(self) -> pd.DataFrame:
        if self.data is None:
            raise GlmpdpError(
                "Only a statsmodels fit carries its own data. Bind any other model first, with "
                "explain(model, data), and pass the result."
            )
        return self.data

    @property
    def candidates(self) -> list[str]:
        if self.features is not None:
            return list(self.features)
        return [name for name in self.frame.columns if name not in self.roles]


@dataclass(frozen=True, eq=False)
class Output:
    """What a model predicts, whatever its columns. It is all that a pipeline's last step adds."""

    name: str
    mean: Predictor  # from the matrix or frame that the model itself takes
    link: Link | None = None
    family: Family | None = None
    event: Any = None

    def fields(self, inputs: Mapping[str, Input], prepare: Callable[[Any], Any]) -> dict[str, Any]:
        """Those of a `Model`, where `prepare` turns a frame of `inputs` into what `mean` takes."""
        return {
            "name": self.name,
            "inputs": inputs,
            "predict": lambda frame, offset: self.mean(prepare(frame), offset),
            "link": self.link,
            "family": self.family,
            "event": self.event,
        }

    def opaque(self, inputs: Mapping[str, Input], prepare: Callable[[Any], Any], why: str) -> Model:
        return Opaque(**self.fields(inputs, prepare), why=why)

    def trees(
        self, inputs: Mapping[str, Input], prepare: Callable[[Any], Any], ensemble: Ensemble
    ) -> Model:
        return Trees(
            **self.fields(inputs, prepare), ensemble=ensemble, native=self.link or IDENTITY
        )


Read = Callable[[Any, Request], Model]
Describe = Callable[[Any, Link | None], Output]  # given the link that the user stated, if any
