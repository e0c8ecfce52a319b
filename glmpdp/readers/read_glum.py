"""glum's GLMs."""

from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.agreement import DOUBLE, SINGLE
from glmpdp.data.book import Book
from glmpdp.data.rows import spaced
from glmpdp.errors import GlmpdpError
from glmpdp.models.linear import Linear
from glmpdp.models.model import Model
from glmpdp.readers.base import Output, Request
from glmpdp.readers.columns import NUMBER, categories, match_columns
from glmpdp.readers.statsmodels_fits import formulaic_terms
from glmpdp.structure.families import Family, tweedie
from glmpdp.structure.glm import Glm
from glmpdp.structure.inputs import Input, with_offset
from glmpdp.structure.links import Link, recognised
from glmpdp.structure.terms import CodedFactor, Factor, Term, column_term, factors_of

PROBES = 2000  # rows on which a formula's terms are tried


def describe(model: Any, _: Link | None) -> Output:
    own = model.link_instance
    name = f"power({1 - own.power:g})" if hasattr(own, "power") else type(own).__name__
    link = recognised(Link(name, own.link, own.inverse, lambda eta, _: own.inverse_derivative(eta)))
    return Output(
        "glum GLM", with_offset(model.predict, link), link, _family(model.family_instance)
    )


def _family(distribution: Any) -> Family | None:
    import glum

    if isinstance(distribution, glum.NegativeBinomialDistribution):
        return Family("negative_binomial", alpha=distribution.theta)
    if isinstance(distribution, glum.BinomialDistribution):
        return Family("binomial")
    return (
        tweedie(distribution.to_tweedie().power)
        if hasattr(distribution, "to_tweedie")
        else (tweedie(distribution.power) if hasattr(distribution, "power") else None)
    )


def read(model: Any, request: Request) -> Model:
    levels = getattr(model, "categorical_levels_", None) or {}
    if hasattr(model, "X_model_spec_"):
        needed = model.X_model_spec_.required_variables
        stored = [name for name in request.frame.columns if name in needed]
        inputs = dict.fromkeys(stored, Input())
        for code, (_, state) in model.X_model_spec_.encoder_state.items():
            name = code.removeprefix("C(").removesuffix(")")
            if name in inputs and "categories" in state:
                known = pd.Index(list(state["categories"]))
                inputs[name] = categories(known)
                if request.frame[name].dtype.kind in "iuf":  # which C() holds as text
                    inputs[name] = Input(levels=pd.to_numeric(known))
    else:
        stored = list(dict.fromkeys(model.term_names_))
        names = match_columns(stored, model.n_features_in_, request)
        inputs = {
            n: categories(levels[s]) if s in levels else NUMBER for n, s in zip(names, stored)
        }
    output = describe(model, None)

    def prepare(frame: pd.DataFrame) -> pd.DataFrame:
        return frame.set_axis(stored, axis=1)

    try:
        terms = _terms(model, stored, inputs, request)
    except GlmpdpError as error:
        return output.opaque(inputs, prepare, f"its terms cannot be read ({error})")
    covariance = getattr(model, "covariance_matrix_", None)
    if covariance is not None and not model.fit_intercept:
        covariance = np.pad(covariance, (1, 0))
    glm = Glm(terms, np.append(model.intercept_, model.coef_).astype(float), covariance)
    inputs = {name: replace(given, takes_missing=False) for name, given in inputs.items()}
    formula = getattr(model, "formula", None)
    return Linear(
        **output.fields(inputs, prepare),
        glm=glm,
        formula=None if formula is None else str(formula),
        tolerance=SINGLE if model.coef_.dtype == np.float32 else DOUBLE,
    )


def _terms(
    model: Any, stored: list[str], inputs: dict[str, Input], request: Request
) -> tuple[Term, ...]:
    """With an intercept first."""
    terms = [Term((), 0)]
    if hasattr(model, "X_model_spec_"):
        book = Book(request.frame.take(spaced(len(request.frame), PROBES)))
        for term in formulaic_terms.read_terms(model.X_model_spec_, book):
            parts = tuple(replace(p, factor=_with_levels(p.factor, inputs)) for p in term.parts)
            # In glum's products the levels move fastest.
            parts = tuple(sorted(parts, key=lambda part: part.coding is None))
            terms += [Term(parts, terms[-1].columns.stop, term.name)] * bool(parts)
    else:
        for own, (name, given) in zip(stored, inputs.items()):
            start, width = terms[-1].columns.stop, model.term_names_.count(own)
            if given.levels is None:
                terms.append(column_term(name, start))
                continue
            factor = Factor(
                str(name),
                (name,),
                itemgetter(name),
                {name: None},
                tuple(given.levels),
                is_column=True,
            )
            coding = np.eye(len(given.levels))[:, len(given.levels) - width :]
            terms.append(Term((CodedFactor.coded(factor, coding),), start))
    is_lenient = getattr(model, "cat_missing_method", "fail") != "fail"
    if is_lenient and any(request.frame[n].hasnans for n in inputs):
        raise GlmpdpError("it prices a missing level")
    if terms[-1].columns.stop != 1 + len(model.coef_):
        raise GlmpdpError("its columns are not those of its terms")
    if any(factor.frozen for factor in factors_of(tuple(terms))):
        raise GlmpdpError("a term uses a statistic of a whole column")
    return tuple(terms)


def _with_levels(factor: Factor, inputs: dict[str, Input]) -> Factor:
    levels = inputs[factor.sources[0]].levels
    if factor.is_column and levels is not None and factor.levels != tuple(levels):
        return replace(factor, levels=tuple(levels))
    return factor
