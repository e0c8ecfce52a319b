"""Models of which only the predictions are known."""

from dataclasses import dataclass

from glmpdp.data.records import Records
from glmpdp.derivation.derived import Derived
from glmpdp.engines.base import Engine
from glmpdp.models.model import Model
from glmpdp.structure.inputs import Caller


@dataclass(frozen=True, eq=False, kw_only=True)
class Opaque(Model):
    """A function, or an object with `predict` whose structure cannot be read."""

    why: str = "only its predictions are known"
    takes_frame: bool = False

    def fast_engine(self, records: Records, derived: Derived) -> tuple[Engine | None, str]:
        return None, self.why


@dataclass(frozen=True, eq=False, kw_only=True)
class Rates(Opaque):
    """A column that holds each record's price, such as the current premium."""

    column: str
    why: str = "it is a column of rates"

    has_curves = False

    @property
    def caller(self) -> Caller:
        return Caller({}, self.predict, [self.column])

    @property
    def read_columns(self) -> list[str]:
        return [self.column]
