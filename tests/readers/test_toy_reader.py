"""A new kind of model needs one reader, and nothing else. docs/architecture.md explains this."""

from dataclasses import dataclass

import numpy as np
from numpy.testing import assert_allclose

import glmpdp as gp
from glmpdp.models.linear import Linear
from glmpdp.readers.registry import register
from glmpdp.structure.families import Family
from glmpdp.structure.glm import Glm
from glmpdp.structure.inputs import Input, with_offset
from glmpdp.structure.links import LOG
from glmpdp.structure.terms import Term, column_term
from tests.helpers import loop


@dataclass
class Scorecard:
    base: float
    points: dict

    def predict(self, frame):
        return self.base * np.exp(sum(frame[name] * each for name, each in self.points.items()))


@register(Scorecard)
def read(card, request):
    terms = [column_term(name, k) for k, name in enumerate(card.points, 1)]
    return Linear(
        name="scorecard",
        inputs=dict.fromkeys(card.points, Input(numeric=True)),
        predict=with_offset(card.predict, LOG),
        link=LOG,
        family=Family("poisson"),
        glm=Glm((Term((), 0), *terms), np.array([np.log(card.base), *card.points.values()])),
    )


def test_it_gets_a_fast_engine_the_checks_and_a_pack(book, tmp_path):
    card = Scorecard(0.19, {"age": -0.01, "power": 0.002})
    model = gp.explain(card, book, exposure="expo", target="nclaims")
    curve = gp.partial(model, "age").table.estimate
    assert model.engine == "formula"
    assert_allclose(curve, loop(card.predict, book, "age", curve.index, book.expo))
    assert gp.check(model).shapes.observed.tolist() == ["proportional"] * 2
    page = gp.report(model, tmp_path / "pack.html").read_text()
    assert "scorecard" in page and "The base rate is" in page


def test_a_reader_that_is_wrong_costs_only_speed(book):
    class Loaded(Scorecard):
        def predict(self, frame):
            return super().predict(frame) + 0.01

    card = Loaded(0.19, {"age": -0.01})
    model = gp.explain(card, book)
    assert model.engine == "batched" and "do not agree" in str(model)
    assert_allclose(model.predict(), card.predict(book))
