"""A model that is a sum of trees."""

from dataclasses import dataclass

from glmpdp.data.records import Records
from glmpdp.derivation.derived import Derived
from glmpdp.engines.base import Engine
from glmpdp.engines.trees import TreeEngine
from glmpdp.models.model import Model
from glmpdp.structure.ensemble import Ensemble
from glmpdp.structure.links import IDENTITY, Link


@dataclass(frozen=True, eq=False, kw_only=True)
class Trees(Model):
    """A booster, a forest or a single tree."""

    ensemble: Ensemble
    native: Link  # the scale on which the trees add up, which need not be `link`

    @property
    def tolerance(self) -> float:  # type: ignore[override]
        return self.ensemble.tolerance

    def fast_engine(self, records: Records, derived: Derived) -> tuple[Engine | None, str]:
        engine = TreeEngine(self.ensemble, records, self.link or IDENTITY, self.native, derived)
        return engine, "the trees as read agree with the model's own predict"
