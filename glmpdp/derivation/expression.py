"""Python expressions over columns, made to give each row a value that no other row affects.

`age - age.mean()` gives other values on a grid than it gave in the fit. Here every statistic of a
column, and the edges of `cut` and `qcut`, are fixed at what they were on the training frame.
"""

import ast
import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

Columns = Mapping[str, pd.Series]


class Expression:
    def __init__(
        self,
        code: str,
        namespace: Mapping[str, Any],
        frame: pd.DataFrame,
        stateful: Collection[str] = (),
    ) -> None:
        rewriter = _Rewriter(namespace, frame, stateful)
        tree = rewriter.visit(ast.parse(code.strip(), mode="eval").body)
        self._slots = rewriter.slots_in(tree)
        self._scope = rewriter.scope
        self._code = _compile(tree)
        self.sources = tuple(self._slots.values())
        self.frozen = rewriter.frozen
        self.is_column = isinstance(tree, ast.Name) and bool(self.sources)

    def __call__(self, columns: Columns) -> Any:
        given = {slot: columns[name] for slot, name in self._slots.items()}
        with np.errstate(all="ignore"):
            return eval(self._code, {**self._scope, **given})


def _compile(tree: ast.expr) -> Any:
    return compile(ast.fix_missing_locations(ast.Expression(tree)), "<formula>", "eval")


class _Rewriter(ast.NodeTransformer):
    def __init__(
        self, namespace: Mapping[str, Any], frame: pd.DataFrame, stateful: Collection[str]
    ) -> None:
        self.namespace, self.frame, self.stateful = namespace, frame, stateful
        self.scope: dict[str, Any] = {}
        self.slots: dict[str, str] = {}
        self.local: set[str] = set()
        self.frozen = False

    def slots_in(self, tree: ast.AST) -> dict[str, str]:
        used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        return {slot: name for name, slot in self.slots.items() if slot in used}

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id in self.local:
            return node
        if node.id in self.frame.columns:
            return self._column(node.id)
        return self._outer(node)

    def visit_Lambda(self, node: ast.expr) -> ast.AST:
        before = set(self.local)
        for inner in ast.walk(node):
            if isinstance(inner, ast.arg):
                self.local.add(inner.arg)
            elif isinstance(inner, ast.Name) and isinstance(inner.ctx, ast.Store):
                self.local.add(inner.id)
        visited = self.generic_visit(node)
        self.local = before
        return visited

    visit_ListComp = visit_GeneratorExp = visit_Lambda

    def visit_Attribute(self, node: ast.expr) -> ast.expr:
        self.generic_visit(node)
        return self._freeze(node)

    visit_Subscript = visit_Attribute

    def visit_Call(self, node: ast.Call) -> ast.expr:
        name = node.func.id if isinstance(node.func, ast.Name) else None
        if name == "Q" and node.args and isinstance(node.args[0], ast.Constant):
            return self.visit_Name(ast.Name(str(node.args[0].value), ast.Load()))
        if name in ("I", "C") and node.args:  # contrasts are read from the fit, not from here
            return self.visit(node.args[0])
        if isinstance(node.func, ast.Name):
            self._outer(node.func)
        else:
            self.generic_visit(node.func)
        node.args = [self.visit(argument) for argument in node.args]
        frozen = self.frozen
        node.keywords = [self.visit(keyword) for keyword in node.keywords]
        if {inner.id for inner in ast.walk(node.func) if isinstance(inner, ast.Name)} & {
            *self.stateful
        }:
            self.frozen = frozen  # a spline remembers its own knots, however they were found
            return node
        function = None if self.slots_in(node.func) else self._value(node.func)
        if function is pd.cut or function is pd.qcut:
            return self._freeze_edges(node, function)
        return node if isinstance(function, np.ufunc) else self._freeze(node)

    def _column(self, name: str) -> ast.expr:
        return ast.Name(self.slots.setdefault(name, f"_column{len(self.slots)}"), ast.Load())

    def _outer(self, node: ast.Name) -> ast.expr:
        if node.id in self.namespace:
            self.scope[node.id] = self.namespace[node.id]
        return node

    def _constant(self, value: Any) -> ast.expr:
        name = f"_fixed{len(self.scope)}"
        self.scope[name] = value
        self.frozen = True
        return ast.Name(name, ast.Load())

    def _value(self, node: ast.expr) -> Any:
        """The node's value on the whole frame; None where it needs a lambda's own variable."""
        if any(isinstance(inner, ast.Name) and inner.id in self.local for inner in ast.walk(node)):
            return None
        columns = {slot: self.frame[name] for slot, name in self.slots_in(node).items()}
        with np.errstate(all="ignore"):
            return eval(_compile(node), {**self.scope, **columns})

    def _freeze(self, node: ast.expr) -> ast.expr:
        if not self.slots_in(node):
            return node
        value = self._value(node)
        if isinstance(value, list | tuple | np.ndarray | pd.Series | pd.Index):
            per_row = np.ndim(value) > 0 and len(value) == len(self.frame)
            return node if per_row else self._constant(value)
        return (
            self._constant(value) if value is not None and pd.api.types.is_scalar(value) else node
        )

    def _freeze_edges(self, node: ast.Call, function: Callable[..., Any]) -> ast.expr:
        call = inspect.signature(function).bind(
            *node.args, **{str(keyword.arg): keyword.value for keyword in node.keywords}
        )
        options = {name: self._value(value) for name, value in call.arguments.items()}
        if function is pd.cut and np.ndim(options["bins"]):
            return node
        bands, edges = function(**{**options, "retbins": True})
        dtype = bands.dtype

        def cut(values: pd.Series) -> Any:
            right = options.get("right", True)
            codes = pd.cut(values, edges, right=right, labels=False, include_lowest=True)
            if not isinstance(dtype, pd.CategoricalDtype):
                return codes
            if pd.api.types.is_list_like(options.get("labels")):
                return pd.Series(codes).map(dict(enumerate(options["labels"]))).astype(dtype)
            codes = np.nan_to_num(np.asarray(codes, dtype=float), nan=-1).astype(int)
            return pd.Series(pd.Categorical.from_codes(codes, dtype=dtype))

        return ast.Call(self._constant(cut), [call.arguments["x"]], [])
