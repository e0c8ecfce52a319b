"""A model bound to its records, its unit and an engine."""

import pickle
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from html import escape
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.column import Column
from glmpdp.data.distribution import heaviest_few
from glmpdp.data.grid import default_points, given_points, require_points
from glmpdp.data.records import Records
from glmpdp.data.rows import Array
from glmpdp.data.support import Support
from glmpdp.data.unit import Unit
from glmpdp.derivation.derived import Derived
from glmpdp.engines.base import Engine
from glmpdp.errors import GlmpdpError, did_you_mean
from glmpdp.models.model import Model
from glmpdp.snapshots import dumps
from glmpdp.specification import Specification
from glmpdp.structure.families import Family
from glmpdp.structure.terms import Term, through
from glmpdp.text import counted, listing, moving_together, show

MOST_TRACED = 100  # levels of one feature, in a validation of a model that has no terms
IN_SAMPLE = 0.9  # the share of the records that a model was fitted on, from which they are its own


@dataclass(frozen=True)
class Context:
    """What a result must say of the model and records behind it."""

    label: str
    measure: Unit
    link: str
    records: int
    weight_name: str
    correction: str | None = None  # how the bands differ from the fit's own
    moved: tuple[tuple[str, tuple[str, ...]], ...] = ()  # derived columns, with their sources
    names: Mapping[Any, str] = field(default_factory=dict)  # that readers know the columns by

    @property
    def unit(self) -> str:
        return self.measure.words(self.names)

    @property
    def weight(self) -> str:
        return self.names.get(self.weight_name, self.weight_name)

    @property
    def band_kind(self) -> str:
        """What a legend adds where the bands are not the fit's own."""
        return "" if self.correction is None else " (adjusted)"

    def __str__(self) -> str:
        weighted = "" if self.weight_name == "records" else f", weighted by {self.weight_name}"
        lines = [f"Model: {self.label}, {self.link} link. {counted(self.records)}{weighted}."]
        lines += [f"{moving_together(self.moved)}."] * bool(self.moved)
        lines += [f"Intervals: {self.correction}."] * bool(self.correction)
        return "\n".join(lines)


@dataclass(frozen=True, eq=False, repr=False)
class Explainer:
    """A model bound to records. `explain` makes one, and every other function takes one.

    It holds a private copy of the model and the data, so later edits and refits do not change it,
    and it can be pickled.

    Attributes
    ----------
    features : list of str
        The raw columns whose curves can be drawn.
    unit : str
        What a prediction measures, as in "nclaims per expo".
    link, engine, label : str
        The link, the way in which curves are computed, and the model's name.
    controls : dict
        Inputs that are no rating factors, with the values that they are priced at.
    """

    specification: Specification
    model: Model
    records: Records
    pricer: Engine  # the engine itself, of which `engine` is the name
    derived: Derived
    measure: Unit
    reason: str  # why this engine runs
    controls: Mapping[str, Any]
    chosen: tuple[str, ...] | None = None  # from features=

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (dumps({f.name: getattr(self, f.name) for f in fields(self)}),)

    @property
    def label(self) -> str:
        return str(self.specification.label or self.model.name)

    @property
    def unit(self) -> str:
        return str(self.measure)

    def require_unchanged(self) -> None:
        """A function cannot be copied, so make sure that what it calls has not been refitted."""
        if not self.pricer.is_unchanged():
            raise GlmpdpError(
                f"The model {self.label!r} no longer gives the predictions that it gave when it "
                "was bound: something that it calls has been refitted or edited. Bind it again."
            )

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        """Every raw column that the model reads."""
        used = [name for name, given in self.model.inputs.items() if given.used is not False]
        return self.derived.raw(used)

    @property
    def features(self) -> list[str]:
        names = self.inputs if self.chosen is None else self.chosen
        return [name for name in names if name not in self.controls]

    @property
    def link(self) -> str:
        return self.pricer.link.name

    @property
    def engine(self) -> str:
        return self.pricer.name

    @property
    def is_training(self) -> bool:
        """Whether the records are exactly those that a statsmodels model was fitted on."""
        training = self.model.training
        return training is not None and training.holds(self.records.book)

    @cached_property
    def seen(self) -> float | None:
        """About what share of the records the model was fitted on; None where that is unknown."""
        training = (self.model.parts or [self.model])[0].training
        return None if training is None else training.seen_share(self.records.book)

    @property
    def is_in_sample(self) -> bool:
        return (self.seen or 0) > IN_SAMPLE

    @property
    def models_totals(self) -> bool:
        """Whether the family is that of a record's total, or else of its rate, weighted."""
        family = self.model.family
        return self.model.training is not None or (family is not None and family.counts)

    @cached_property
    def terms(self) -> tuple[Term, ...] | None:
        """The formula's terms in raw columns; None for a model with no formula."""
        return None if self.model.glm is None else through(self.model.glm.terms, self.derived)

    @property
    def partners(self) -> dict[str, set[str]]:
        """For each feature, those that share a formula term with it."""
        found: dict[str, set[str]] = {name: set() for name in self.inputs}
        for term in self.terms or ():
            for name in found.keys() & {*term.sources}:
                found[name] |= {*term.sources} - {name}
        return {name: found[name] for name in self.features}

    @property
    def used_columns(self) -> tuple[str, ...]:
        """Those that the model reads, with each derived one replaced by its sources."""
        return self.derived.raw(self.model.read_columns)

    def partners_of(self, names: Iterable[str]) -> list[str]:
        own = set(names)
        shared = {n for term in self.terms or () if own & {*term.sources} for n in term.sources}
        return [name for name in self.inputs if name in shared - own]

    @cached_property
    def fitted(self) -> Array:
        values = self.pricer.predict()
        values.flags.writeable = False
        return values

    @cached_property
    def price(self) -> Array:
        """Each record's prediction with the controls at their stated values."""
        if not self.controls:
            return self.fitted
        same = np.zeros(len(self.records), np.uint8)
        held = {n: Column(self.points(n, [v]), same) for n, v in self.controls.items()}
        return self.pricer.predict(replaced=held)

    def predict(self) -> pd.Series:
        """One prediction per record, in `unit`."""
        return pd.Series(self.fitted.copy(), self.records.book.index, name=self.unit)

    @cached_property
    def context(self) -> Context:
        records, glm = self.records, self.model.glm
        return Context(
            self.label,
            self.measure,
            self.link,
            len(records),
            records.weight_name,
            None if glm is None else glm.correction,
            tuple((name, rule.sources) for name, rule in self.derived.items()),
        )

    @cached_property
    def support(self) -> Support:
        return Support(self.records, self.inputs)

    def family(self, purpose: str) -> Family:
        if self.model.family is None:
            raise GlmpdpError(
                f"{purpose} needs the distribution family, which this model does not state. "
                'Name it: explain(model, data, family="poisson").'
            )
        return self.model.family

    def feature(self, name: Any) -> Any:
        """Check that `name` can be moved."""
        if isinstance(name, str | int | np.integer) and name in self.inputs:
            return name
        self._require_free(name)
        if not self.model.has_curves:
            raise GlmpdpError(
                f"{self.model.response!r} is a column of rates, which cannot price other values "
                "of a feature. Use lift, actual_vs_expected or compare, or pass the rating "
                "function."
            )
        if isinstance(name, str) and name in self.derived:
            sources = " or ".join(map(repr, self.derived[name].sources))
            raise GlmpdpError(f"{name!r} is derived, and moves with its source. Ask for {sources}.")
        unused = isinstance(name, str) and name in self.records.book
        fault = "is a column that the model does not use" if unused else "is not a feature"
        raise GlmpdpError(f"{name!r} {fault}. {did_you_mean(name, self.inputs)}")

    def _require_free(self, name: Any) -> None:
        if locked := [term for term in self.model.locked if str(name) in term]:
            raise GlmpdpError(
                f"The fit kept the columns of {listing(locked)}, but not the values that they were "
                "made from. Pass the frame that dmatrices was given, with explain(fit, data=...)."
            )

    def selected(self, features: Any) -> list[str]:
        """The features asked for; by default all that vary."""
        if features is None:
            names = [f for f in self.features if not self.is_constant(f)]
            self._require_free("")
            if not names and not self.model.has_curves:
                self.feature(None)
        else:
            given = features if pd.api.types.is_list_like(features) else [features]
            names = list(dict.fromkeys(self.feature(name) for name in given))
        if not names:
            raise GlmpdpError("There is no feature that varies. Check features= and the data.")
        return names

    def levels(self, name: str) -> pd.Index | None:
        """The values of a categorical feature that have records behind their price."""
        # A booster also lists categories that were declared and never used, so go by the data.
        given, distribution = self.model.inputs.get(name), self.records.distribution(name)
        if given is not None and given.levels is not None and self.model.glm is not None:
            return given.levels
        if not distribution.column.categorical:
            return None
        return distribution.column.values[~distribution.column.missing]

    def is_constant(self, name: str) -> bool:
        levels = self.levels(name)
        return self.records.distribution(name).is_constant and (levels is None or len(levels) < 2)

    def points(self, name: str, given: Any = None, count: int = 50) -> pd.Index:
        """The grid of one feature."""
        distribution, levels = self.records.distribution(name), self.levels(name)
        if given is not None:
            known = self.model.inputs.get(name)
            points = given_points(name, distribution.column, given, levels)
            if points.hasnans and known is not None and not known.takes_missing:
                raise GlmpdpError(f"The model has no price for a missing {name!r}. Leave it out.")
            return points.rename(name)
        if self.is_constant(name):
            raise GlmpdpError(
                f"{name!r} is constant at {show(distribution.column.values[0])} in the data, so "
                "it has no default grid. Pass grid=, or data in which it varies."
            )
        points = default_points(distribution, count)
        if levels is not None and self.model.glm is not None and not distribution.has_missing:
            points = levels  # a holdout may lack some of them
        require_points(name, len(points))
        return points.rename(name)

    def outline(self, name: str) -> pd.Index:
        """The grid; but only the heaviest of many levels, where each costs a pass of the book."""
        distribution = self.records.distribution(name)
        column, count = distribution.column, len(distribution.weight)
        if self.pricer.follows_terms or not column.categorical or count <= MOST_TRACED:
            return self.points(name)
        return column.values[heaviest_few(distribution.weight, MOST_TRACED)].rename(name)

    def __str__(self) -> str:
        records, model = self.records, self.model
        lines = {
            "Model": model.name if self.label == model.name else f"{self.label} ({model.name})",
            "Formula": model.formula,
            "Family": model.family,
            "Link": self.link + ("" if model.link else " (assumed; set it with link=)"),
            "Unit": self.unit,
            "Records": f"{len(records):,}",
            "Left out": "; ".join(f"{n:,} ({why})" for why, n in records.left_out.items()),
            "Weight": f"{records.weight_name}, total {show(np.sum(records.weights), 6)}",
            "Features": ", ".join(map(str, self.features)),
            "Controls": ", ".join(f"{n} = {show(v)}" for n, v in self.controls.items()),
            "Derived": moving_together(self.context.moved),
            "Clusters": records.cluster_name,
            "Bands": self.context.correction,
            "Engine": f"{self.engine}, since {self.reason}",
        }
        return "\n".join(f"{name + ':':<10}{text}" for name, text in lines.items() if text)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return f"<pre>{escape(str(self))}</pre>"


def _unpickled(stored: bytes) -> Explainer:
    return Explainer(**pickle.loads(stored))
