"""The terms of a patsy design."""

from collections import ChainMap
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any

from glmpdp.data.book import Book
from glmpdp.errors import GlmpdpError
from glmpdp.readers.statsmodels_fits.factors import make_factor, nan_outside
from glmpdp.structure.terms import CodedFactor, Factor, Term


def read_terms(design_info: Any, book: Book) -> tuple[Term, ...]:
    factors = {key: _factor(info, book) for key, info in design_info.factor_infos.items()}
    return tuple(
        assembled(subterm, factors, start, name) for name, start, subterm in subterms(design_info)
    )


def subterms(design_info: Any) -> Iterator[tuple[str, int, Any]]:
    """Each block of columns that is one product of factors, with its term's name and its start."""
    start = 0
    for term, blocks in design_info.term_codings.items():
        for subterm in blocks:
            yield term.name(), start, subterm
            start += subterm.num_columns


def assembled(subterm: Any, factors: Mapping[Any, Factor], start: int, name: str) -> Term:
    contrasts = subterm.contrast_matrices
    parts = (
        CodedFactor.coded(factors[key], contrasts[key].matrix)
        if key in contrasts
        else CodedFactor(factors[key])
        for key in subterm.factors
    )
    return Term(tuple(parts), start, name)


def _factor(info: Any, book: Book) -> Factor:
    label, state = info.factor.name(), info.state
    if "eval_code" not in state:
        raise GlmpdpError(f"The term {label} is not formula text. Fit from a formula string.")
    transforms, bounds = dict(state["transforms"]), []
    for name, transform in state["transforms"].items():
        if type(transform).__name__ == "BS":
            bounds.append((transform._all_knots.min(), transform._all_knots.max()))
            transforms[name] = SimpleNamespace(
                transform=nan_outside(transform.transform, *bounds[-1])
            )
    return make_factor(
        label,
        state["eval_code"],
        ChainMap(transforms, state["eval_env"].namespace),
        transforms,
        book,
        levels=info.categories,
        width=info.num_columns or 1,
        bounds=bounds,
    )
