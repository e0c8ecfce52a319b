"""The terms of a formulaic model spec."""

import ast
import copy
import re
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.book import Book
from glmpdp.errors import GlmpdpError
from glmpdp.readers.statsmodels_fits.factors import make_factor, nan_outside
from glmpdp.structure.terms import CodedFactor, Factor, Term

QUOTED = re.compile(r"`([^`]*)`")


def read_terms(spec: Any, book: Book) -> tuple[Term, ...]:
    factors: dict[str, Factor] = {}
    terms, start = [], 0
    for entry, scoped_term in ((e, scoped) for e in spec.structure for scoped in e.scoped_terms):
        parts = []
        for scoped in scoped_term.factors:
            code = scoped.factor.expr
            if code not in factors:
                factors[code] = _factor(scoped.factor, spec, book)
            contrasts = spec.encoder_state[code][1].get("contrasts")
            if contrasts is None and (levels := factors[code].levels):  # as glum codes levels
                coding = np.eye(len(levels))[:, int(scoped.reduced) :]
                parts.append(CodedFactor.coded(factors[code], coding))
            elif contrasts is None:
                parts.append(CodedFactor(factors[code]))
            else:
                matrix = contrasts.get_coding_matrix(reduced_rank=scoped.reduced)
                parts.append(CodedFactor.coded(factors[code], matrix))
        if scoped_term.scale not in (1, None):
            raise GlmpdpError(
                f"The term {entry.term} is scaled by a number, which is not supported. Put the "
                f"number inside a factor, as in I({scoped_term.scale:g} * x)."
            )
        terms.append(Term(tuple(parts), start, str(entry.term) if parts else None))
        start += terms[-1].width
    return tuple(terms)


def _factor(given: Any, spec: Any, book: Book) -> Factor:
    label = given.expr
    binder = _StateBinder(spec)
    if given.factor.eval_method.value == "lookup":
        code = f"Q({label!r})"
    else:
        code = ast.unparse(binder.visit(ast.parse(QUOTED.sub(binder.alias, label), mode="eval")))
    levels = spec.encoder_state[label][1].get("categories")
    # The spec names a factor's columns but does not count them.
    names = [name for entry in spec.structure for name in entry.columns]
    fields = {m[1] for name in names for m in re.finditer(_field_pattern(label), name)}
    factor = make_factor(
        label,
        code,
        binder.namespace,
        binder.stateful,
        book,
        levels=None if levels is None else tuple(levels),
        width=max(len(fields), 1),
    )
    return replace(factor, bounds=binder.bounds)


def _field_pattern(label: str) -> str:
    return rf"(?:^|:){re.escape(label)}\[([^\]]*)\]"


class _StateBinder(ast.NodeTransformer):
    """Hands each stateful transform its fitted state, which formulaic files under its text."""

    def __init__(self, spec: Any) -> None:
        from formulaic.transforms import TRANSFORMS

        self.spec = spec
        self.namespace = {"np": np, "pd": pd, **TRANSFORMS}
        self.aliases: dict[str, str] = {}
        self.stateful: list[str] = []
        self.bounds: list[tuple[float, float]] = []

    def alias(self, quoted: re.Match[str]) -> str:
        name = re.sub(r"^(?=\d)|\W", "_", quoted[1])
        self.aliases[name] = quoted[1]
        return name

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id not in self.aliases:
            return node
        return ast.parse(f"Q({self.aliases[node.id]!r})", mode="eval").body

    def visit_Call(self, node: ast.Call) -> ast.expr:
        key = ast.unparse(node).replace('"', '\\\\"')
        name = node.func.id if isinstance(node.func, ast.Name) else ""
        self.generic_visit(node)
        if key in self.spec.transform_state and name in self.namespace and name != "Q":
            state = copy.deepcopy(self.spec.transform_state[key])
            transform: Any = partial(self.namespace[name], _state=state, _spec=self.spec)
            if name == "bs" and all(keyword.arg != "extrapolation" for keyword in node.keywords):
                self.bounds.append((state["lower_bound"], state["upper_bound"]))
                transform = nan_outside(transform, *self.bounds[-1])
            self.stateful.append(f"_stateful{len(self.stateful)}")
            self.namespace[self.stateful[-1]] = transform
            node.func = ast.Name(self.stateful[-1], ast.Load())
        return node
