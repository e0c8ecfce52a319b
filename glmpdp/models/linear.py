"""A model whose link-scale prediction is a sum of terms."""

from dataclasses import dataclass, replace

from glmpdp.data.records import Records
from glmpdp.derivation.derived import Derived
from glmpdp.engines.base import Engine
from glmpdp.engines.formula import FormulaEngine
from glmpdp.errors import GlmpdpError
from glmpdp.models.admission import priced
from glmpdp.models.model import Model
from glmpdp.models.training import Training
from glmpdp.structure.design import Design
from glmpdp.structure.glm import Glm
from glmpdp.structure.inputs import Caller, Predictor
from glmpdp.structure.links import IDENTITY, REAL, Link
from glmpdp.structure.terms import through


@dataclass(frozen=True, eq=False, kw_only=True)
class Linear(Model):
    """A GLM, or any other sum of terms under a link."""

    glm: Glm
    training: Training | None = None
    formula: str | None = None
    locked: tuple[str, ...] = ()
    parts: tuple[Model, ...] = ()
    takes_frame: bool = False
    tolerance: float = Model.tolerance
    # Its own `predict` on a ready-made design, where that is much quicker than on a frame.
    predict_design: Predictor | None = None

    probes = 12

    def viewed_through(self, link: Link) -> Model:
        if self.link is not None and link != self.link:
            raise GlmpdpError(f"The fit has a {self.link.name} link, not {link.name}. Drop link=.")
        return replace(self, link=link)

    def fast_engine(self, records: Records, derived: Derived) -> tuple[Engine | None, str]:
        glm, training = self.glm, self.training
        own = training if training is not None and training.holds(records.book) else None
        if own is not None and not derived and glm.null is None:
            design, eta = own.design, own.eta
        else:
            design = Design(through(glm.terms, derived), records.column, len(records))
            if own is not None:
                design.known.update(own.design.known)
            records, design, eta = priced(glm, records, design)
        means = REAL if self.family is None else self.family.means
        engine = FormulaEngine(glm, design, eta, records, self.link or IDENTITY, means)
        engine.rounding = max(engine.rounding, self.tolerance / 5)
        return engine, "the curves follow from the fitted terms"

    def _judge(self) -> Caller:
        return replace(self.caller, predict=self.predict_design or self.predict)
