"""`explain`: from a model and data to an `Explainer`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from glmpdp.binding.balance import imbalance
from glmpdp.binding.engines import make_engine
from glmpdp.binding.inputs import admitted
from glmpdp.binding.units import Arguments, make_records, unit_of
from glmpdp.data.book import Book, as_frame
from glmpdp.data.records import Records
from glmpdp.derivation.dependence import dependences
from glmpdp.derivation.derived import Derived, read_derived, with_derived
from glmpdp.errors import GlmpdpError, warn
from glmpdp.explainer import Explainer
from glmpdp.models.model import Model
from glmpdp.readers.columns import Request
from glmpdp.readers.registry import is_statsmodels, read_other, require_model
from glmpdp.readers.statsmodels_fits.fit import read_fit
from glmpdp.structure.families import read_family
from glmpdp.structure.links import Link, read_link


def explain(
    model: Any,
    data: Any = None,
    *,
    exposure: Any = None,
    offset: Any = None,
    weights: Any = "auto",
    target: Any = None,
    features: Sequence[str] | None = None,
    link: Any = None,
    family: Any = None,
    derived: Mapping[str, Any] | None = None,
    label: str | None = None,
) -> Explainer:
    """Bind a model to records, a unit and an engine.

    Parameters
    ----------
    model
        A statsmodels result; a LightGBM, XGBoost, CatBoost or scikit-learn model; anything with
        `predict`; a function of a DataFrame; or the name of a column of rates.
    data
        A pandas or polars frame. For a statsmodels fit the default is the rows that it used.
    exposure, offset, weights, target
        A column name, or values. `weights="auto"` is exposure x the fit's own weights, `None` is
        the plain mean, and anything else is the whole weight.
    features
        The features to explain. For a model trained on an array, its columns in order.
    link, family
        Names or statsmodels objects, for a model that does not state them.
    derived
        Columns that move with their sources, as expressions or functions of the frame.
    label
        The model's name in summaries and plots.

    Examples
    --------
    >>> import glmpdp as gp
    >>> book = gp.datasets.motor(1000)
    >>> gp.explain(lambda d: 0.002 * d.age, book, exposure="expo", features=["age"]).unit
    'prediction per expo'
    """
    options = {
        "exposure": exposure,
        "offset": offset,
        "weights": weights,
        "target": target,
        "features": [features] if isinstance(features, str) else features,
        "link": link,
        "family": family,
        "derived": derived,
        "label": label,
    }
    if isinstance(model, Explainer):
        return _again(model, data, options)
    require_model(model)
    given = Arguments(exposure, offset, weights, target)
    read, book, rules = read_model(
        model, None if data is None else as_frame(data), given.columns, options
    )
    records = make_records(read, book, given)
    explainer = bind(read, records, rules, (model, options), unit_of(read, records, target))
    if target is not None or not explainer.is_training:
        warn_of_imbalance(explainer)
    warn_of_dependence(explainer)
    return explainer


def as_explainer(model: Any) -> Explainer:
    """What every statistic does with its first argument."""
    return model if isinstance(model, Explainer) else explain(model)


def read_model(
    model: Any, frame: pd.DataFrame | None, roles: Sequence[str], options: Mapping[str, Any]
) -> tuple[Model, Book, Derived]:
    link = None if options.get("link") is None else read_link(options["link"])
    if is_statsmodels(model):
        read = read_fit(model, frame)
        assert read.training is not None
        book = read.training.book
        rules = read_derived(options.get("derived"), book.frame)
        if frame is None or frame is book.origin:
            with_derived(book.frame, rules)
        else:
            book = _book(frame, rules)
    elif frame is None:
        raise GlmpdpError(
            "Only a statsmodels fit carries its own data. Bind any other model first, with "
            "explain(model, data), and pass the result."
        )
    else:
        rules = read_derived(options.get("derived"), frame)
        book = _book(frame, rules)
        read = read_other(model, Request(book.frame, options.get("features"), roles, link))
    if options.get("family") is not None:
        read = replace(read, family=read_family(options["family"]))
    return _with_link(read, link), book, rules


def _book(frame: pd.DataFrame, rules: Derived) -> Book:
    book = Book(with_derived(frame, rules))
    book.origin = frame
    return book


def _with_link(model: Model, link: Link | None) -> Model:
    if link is not None and model.link is not None and link.name != model.link.name:
        if model.glm is not None:
            raise GlmpdpError(f"The fit has a {model.link.name} link, not {link.name}. Drop link=.")
        return replace(model, link=link, native=model.native or model.link)
    return replace(model, link=model.link or link)


def bind(
    model: Model, records: Records, rules: Derived, given: tuple[Any, Mapping[str, Any]], unit: str
) -> Explainer:
    engine, reason = make_engine(model, admitted(model, records), rules)
    label = str(given[1].get("label") or model.kind)
    explainer = Explainer(model, engine.records, engine, rules, label, unit, reason, None, given)
    features = given[1].get("features")
    if features is not None:
        features = rules.raw(name for name in features if name in rules or explainer.feature(name))
        explainer = replace(explainer, chosen=features)
    for name in explainer.inputs:  # coded now, so that later edits to the frame change nothing
        explainer.records.column(name)
    return explainer


def rebound(explainer: Explainer, records: Records) -> Explainer:
    """The same model on fewer of its records, or with other weights."""
    engine, reason = make_engine(explainer.model, records, explainer.derived)
    return replace(explainer, records=engine.records, evaluator=engine, reason=reason)


def _again(explainer: Explainer, data: Any, options: dict[str, Any]) -> Explainer:
    """Bind the same model with other data or options."""
    changed = {name: value for name, value in options.items() if value is not None}
    changed["weights"] = options["weights"]
    if isinstance(options["weights"], str) and options["weights"] == "auto":
        del changed["weights"]
    if data is None and not changed:
        return explainer
    model, before = explainer.given
    own = explainer.records.book.origin
    kept = dict(before)
    for name in {"exposure", "offset", "weights", "target"} - changed.keys():
        values = before.get(name)
        if data is not None and data is not own and not isinstance(values, str | None):
            column = getattr(values, "name", None)
            if column not in own.columns or not own[column].equals(values):
                raise GlmpdpError(
                    f"{explainer.label!r} was bound with {name}= as values, which do not carry "
                    "over to other data. Bind it to that data, with "
                    f"explain(model, data, {name}=...)."
                )
            kept[name] = column
    if explainer.model.parts:
        return model(data, **{**kept, **changed})
    is_stored = explainer.model.training is not None and own is explainer.model.training.book.origin
    if data is None and not (is_stored and explainer.model.formula is None):
        data = own
    return explain(model, data, **{**kept, **changed})


def warn_of_imbalance(explainer: Explainer, cause: str | None = None) -> None:
    records = explainer.records
    if records.target is not None:
        actual = records.per_exposure(records.target)
        if fault := imbalance(records, explainer.fitted, actual, "actual", cause):
            warn(fault)


def warn_of_dependence(explainer: Explainer) -> None:
    inputs = explainer.model.inputs
    names = explainer.derived.raw(name for name, given in inputs.items() if given.used)
    found = dependences(explainer.records.book, names)
    if found:
        more = f" (and {len(found) - 5} more)" if len(found) > 5 else ""
        warn(
            f"{'; '.join(found[:5])}{more}. A curve that moves one alone prices records that "
            "cannot exist. Write the transformation in the formula, or state it with derived=, "
            'as in explain(model, derived={"age2": "age**2"}).'
        )
