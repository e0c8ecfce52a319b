"""scikit-learn pipelines: steps that transform the columns, and then any other model."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.column import encode
from glmpdp.data.rows import Array
from glmpdp.models.linear import Linear
from glmpdp.models.model import Model
from glmpdp.models.trees import Trees
from glmpdp.readers import unknown
from glmpdp.readers.base import Describe, Output, Read, Request
from glmpdp.readers.columns import stored_columns
from glmpdp.readers.columnwise import Columnwise, mixing_step
from glmpdp.structure.ensemble import Encoder
from glmpdp.structure.glm import Glm
from glmpdp.structure.inputs import Input
from glmpdp.structure.links import Link
from glmpdp.structure.terms import CodedFactor, Factor, Term, factors_of


def transformed(pipeline: Any, given: Any) -> Any:
    """What the last step is handed. Steps that only resample in training have no `transform`."""
    for _, step in pipeline.steps[:-1]:
        given = step.transform(given) if hasattr(step, "transform") else given
    return given


def describe(pipeline: Any, link: Link | None, describe_last: Describe) -> Output:
    last = describe_last(pipeline.steps[-1][1], link)
    return replace(
        last,
        name=f"{last.name} in a pipeline",
        mean=lambda given, offset: last.mean(transformed(pipeline, given), offset),
    )


def read(pipeline: Any, request: Request, describe_last: Describe, read_last: Read) -> Model:
    if not any(hasattr(step, "transform") for _, step in pipeline.steps[:-1]):
        return read_last(pipeline.steps[-1][1], request)
    output = describe(pipeline, request.link, describe_last)
    if not hasattr(pipeline, "feature_names_in_") and not hasattr(pipeline, "n_features_in_"):
        return unknown.read_function(output, request)
    names, prepare = stored_columns(pipeline, request)
    inputs = _inputs(pipeline, names)
    stored = [*getattr(pipeline, "feature_names_in_", range(len(names)))]
    if step := mixing_step(pipeline[:-1], stored, _branches):
        return output.opaque(inputs, prepare, f"the pipeline's {step} may mix its columns")
    try:
        steps = Columnwise(
            lambda frame: transformed(pipeline, prepare(frame)), inputs, request.frame
        )
        sample = steps.sample()
        last = read_last(pipeline.steps[-1][1], Request(sample, list(sample), link=request.link))
    except Exception as error:  # its own predict will say so, if the data is at fault
        return output.opaque(inputs, prepare, f"the pipeline's steps cannot be read ({error})")
    known = output.fields(inputs, prepare)
    found = _joined(steps, last, list(sample), known) if steps.is_separate else None
    why = "the pipeline's last step is not a tree ensemble or a GLM that can be read"
    return found or output.opaque(inputs, prepare, why)


def _joined(
    steps: Columnwise, last: Model, outputs: list[Any], known: dict[str, Any]
) -> Model | None:
    """The last step as a model of the raw columns."""
    sources = {outputs[k]: (name, k) for name, moved in steps.outputs.items() for k in moved}
    if isinstance(last, Trees) and not last.ensemble.oblivious:
        ensemble = last.ensemble
        numbers = np.unique(np.concatenate([tree.feature for tree in ensemble.trees]))
        names = list(ensemble.encoders)
        split = [names[k] for k in numbers[numbers >= 0]]
        if not split or not {*split} <= sources.keys():  # an output that this data never moves
            return None
        steps.absent = ensemble.absent
        renumber = np.append(np.cumsum([name in split for name in names]) - 1, -1)
        own = replace(
            ensemble,
            trees=[replace(tree, feature=renumber[tree.feature]) for tree in ensemble.trees],
            encoders={
                n: partial(_encoded, ensemble.encoders[n], steps, *sources[n]) for n in split
            },
            sources={name: sources[name][0] for name in split},
        )
        return Trees(**known, ensemble=own, native=last.native)
    glm = last.glm
    if glm is None or [t.sources for t in glm.terms[1:]] != [(name,) for name in outputs]:
        return None
    if not all(term.parts[0].factor.is_column and term.width == 1 for term in glm.terms[1:]):
        return None
    glm, inputs = _linear(steps, glm), dict(known["inputs"])
    for factor in factors_of(glm.terms):
        name = factor.sources[0]
        if steps.probes[name].hasnans:  # a gap that no step fills has no price
            gap = factor.function({name: pd.Series(steps.probes[name][-1:])})
            inputs[name] = replace(inputs[name], takes_missing=bool(np.isfinite(gap).all()))
    known["inputs"] = inputs
    return Linear(**known, glm=glm, tolerance=last.tolerance)


def _encoded(
    encoder: Encoder, steps: Columnwise, name: str, position: int, values: pd.Index
) -> Array:
    return encoder(steps.output(name, position, values))


def _linear(steps: Columnwise, glm: Glm) -> Glm:
    """A factor for each raw column: its outputs, less their values at the base."""
    base = np.append(1, np.asarray(steps.sample().iloc[0], dtype=float))
    rows, terms = [base], [Term((), 0)]
    for name, moved in steps.outputs.items():
        # With no covariance only the effect matters, and a long list of levels stays one column.
        mix = (
            np.eye(len(base))[1 + moved]
            if glm.covariance is not None
            else np.append(0, glm.params[1:])[None]
        )
        function = partial(_effects, steps, name, mix[:, 1:], base[1:])
        factor = Factor(str(name), (name,), function, {name: None}, width=len(mix))
        terms.append(Term((CodedFactor(factor),), len(rows)))
        rows += list(mix) if glm.covariance is not None else [mix[0]]
    if glm.covariance is None:
        return Glm(tuple(terms), np.append(base @ glm.params, np.ones(len(rows) - 1)))
    mapping = np.array(rows)
    return Glm(tuple(terms), mapping @ glm.params, mapping @ glm.covariance @ mapping.T)


def _effects(steps: Columnwise, name: str, mix: Array, base: Array, columns: Any) -> Array:
    values = encode(columns[name])
    found = steps.matrix(name, values.values)
    found = found if hasattr(found, "tocsr") else np.asarray(found, dtype=float)
    return (found @ mix.T - mix @ base)[values.codes]


def _inputs(pipeline: Any, names: list[str]) -> dict[str, Input]:
    """With the levels that an encoder knows, which may else price an unseen one as 0."""
    stored = [*getattr(pipeline, "feature_names_in_", range(len(names)))]
    column = dict(zip(stored, names))
    first = pipeline.steps[0][1]
    read = {name for _, given in _branches(first, stored) for name in given}
    inputs = {column[name]: Input(used=name in read) for name in stored}
    for name, levels in _levels(pipeline, stored):
        inputs[column[name]] = Input(levels=levels)
    return inputs


def _branches(step: Any, given: list[Any]) -> list[tuple[Any, list[Any]]]:
    """The transformers that a step runs side by side, each with its columns."""
    if not hasattr(step, "transformers_"):
        return [(step, given)]
    labels = pd.Series(given, getattr(step, "feature_names_in_", range(len(given))), dtype=object)

    def chosen(key: Any) -> list[Any]:
        key = key if isinstance(key, slice) else np.atleast_1d(key)
        by_name = (
            isinstance(key.start or key.stop, str)
            if isinstance(key, slice)
            else key.dtype.kind in "OU"
        )
        return list(labels.loc[key] if by_name else labels.iloc[key])

    return [
        (inner, chosen(key))
        for _, inner, key in step.transformers_
        if not (isinstance(inner, str) and inner == "drop") and np.size(key)
    ]


def _levels(step: Any, given: list[Any]) -> Iterator[tuple[Any, pd.Index]]:
    """The categories of encoders that see a raw column, or one with only its gaps filled."""
    if hasattr(step, "steps"):
        for _, inner in step.steps:
            yield from _levels(inner, given)
            if not hasattr(inner, "statistics_") or inner.add_indicator:
                break
    elif hasattr(step, "transformers_"):
        for inner, columns in _branches(step, given):
            yield from _levels(inner, columns)
    elif len(getattr(step, "categories_", ())) == len(given):
        for name, levels in zip(given, step.categories_):
            yield name, pd.Index(levels[~pd.isna(levels)])
