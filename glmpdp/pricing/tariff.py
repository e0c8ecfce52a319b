"""`tariff`: a base rate and banded tables that price on their own."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from glmpdp.binding.explain import as_explainer
from glmpdp.binding.home import at_home
from glmpdp.binding.preparation import read
from glmpdp.data.book import Book, as_frame
from glmpdp.data.column import Column
from glmpdp.data.distribution import heaviest
from glmpdp.data.grid import require_cells
from glmpdp.data.rows import ALL, Array
from glmpdp.derivation.one_hot import OTHER
from glmpdp.errors import GlmpdpError, warn
from glmpdp.explainer import Explainer
from glmpdp.plots.backdrop import value_range
from glmpdp.pricing.banding import make_bands
from glmpdp.pricing.bands import Bands
from glmpdp.results import Result
from glmpdp.statistics.effects import stacked
from glmpdp.statistics.partial import backdrops
from glmpdp.statistics.scales import critical, standard_errors
from glmpdp.statistics.segments import read_edges
from glmpdp.structure.design import Design
from glmpdp.structure.estimability import TOLERANCE
from glmpdp.text import counted, listing, percent, show

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LEVEL = 0.95
NOTICED = 0.001  # the least change of the total that is mentioned
UNBOUNDED = 10.0  # the standard error of a log relativity that rests on no claim


class Error(NamedTuple):
    """The relative gap between the tariff's price and the model's, over the model's records."""

    mean: float
    max: float

    def __getitem__(self, key: Any) -> Any:  # type: ignore[override]
        return getattr(self, key) if isinstance(key, str) else tuple.__getitem__(self, key)


@dataclass(frozen=True, eq=False, repr=False)
class Tariff(Result):
    """price = `base_rate` x a relativity for each feature x one for each pair. See `tariff`.

    Attributes
    ----------
    base_rate : float
        The price of a risk in every base band.
    table : DataFrame
        By feature and band: `start`, `stop`, `relativity`, `lower`, `upper` and `weight`.
    pairs : dict of DataFrame
        By "a:b", the further `relativity` of each pair of bands, which is 1 in a base band.
    error : (mean, max)
        The relative gap to the model, on its own records.
    """

    base_rate: float
    error: Error
    bands: Mapping[str, Bands]
    base: Mapping[str, int]  # the position of each feature's base band
    controls: Mapping[str, Any]
    tables: Mapping[tuple[str, ...], pd.DataFrame]  # one-way and two-way, by their features
    model: Explainer  # on its own records

    @property
    def pairs(self) -> dict[str, pd.DataFrame]:
        return {":".join(map(str, k)): t.copy() for k, t in self.tables.items() if len(k) == 2}

    @property
    def shortfall(self) -> str:
        """In words, what pricing at the controls' stated values does to the total."""
        model = self.model
        change = model.records.mean(model.price) / model.records.mean(model.fitted) - 1
        return (
            f"On the model's own records, these prices bring in {percent(abs(change))} "
            f"{'more' if change > 0 else 'less'} than it expects them to cost."
        ) * bool(abs(change) >= NOTICED)

    @property
    def title(self) -> str:
        return f"Tariff of {self.context.unit}: base rate {show(self.base_rate, 6)}"

    def _shown(self) -> pd.DataFrame:
        rows = [(name, label) for name, bands in self.bands.items() for label in bands.labels]
        index = pd.MultiIndex.from_tuples(rows, names=["feature", "band"])
        return self.table.drop(columns=["start", "stop"]).set_axis(index)

    @property
    def notes(self) -> list[str]:
        held = listing(f"{name} = {show(value)}" for name, value in self.controls.items())
        gap = (
            f"The tables are {percent(self.error.mean)} from the model on average, and at most "
            f"{percent(self.error.max)}."
        )
        return [
            gap if self.error.max > 1e-9 else "The tables reproduce the model exactly.",
            *[f"The base rate is at {held}. {self.shortfall}".strip()] * bool(held),
            *[f"Multiply also by the two-way tables of {listing(self.pairs, 10)} (.pairs)."]
            * bool(self.pairs),
        ]

    def price(self, data: Any) -> pd.Series:
        """The rate of each row of a frame, from the tables alone.

        A number beyond the outer bands takes the outer band. An unseen level is an error.
        """
        book = Book(self._with_features(as_frame(data)))
        rates = _priced(self.base_rate, self.bands, self.tables, book)
        if lost := int(np.isnan(rates).sum()):
            warn(
                f"{counted(lost, 'row')} got no price: a value is missing, or no training record "
                "had their combination of bands."
            )
        return pd.Series(rates, book.index, name=self.context.unit)

    def _with_features(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Of a design, with the features that its indicator columns spell."""
        model = self.model
        for name in (name for name in self.bands if model.derived.moved_by([name])):
            levels = self.bands[name].values
            if name not in frame:
                spelt = read(model.specification.on(frame))[2].series(name)
                base = levels.difference(spelt.astype("category").cat.categories)
                named = {OTHER: base[0]} if len(base) == 1 else {}
                frame = frame.assign(**{name: spelt.astype(object).replace(named).to_numpy()})
            elif OTHER in levels and not frame[name].dropna().isin(levels).all():
                raise GlmpdpError(
                    f"The data has a level of {name!r} that the tariff lacks. A fit of indicator "
                    f"columns calls its base level {OTHER!r}: to name it, make the tariff from "
                    "explain(fit, data), with the raw data."
                )
        return frame

    def plot(self, ax: Any = None) -> Figure:
        """Each feature's relativities, as steps at their edges, on one scale."""
        from glmpdp.plots.curves import curves
        from glmpdp.plots.style import panels

        drawn = []
        varied = [name for name in self.bands if not self.model.is_constant(name)]
        for name, backdrop in backdrops(self.model, varied).items():
            bands, own = (
                self.bands[name],
                self.tables[name,].rename(columns={"relativity": "estimate"}),
            )
            at = bands.codes(Column(backdrop.points, np.arange(len(backdrop.points))))
            table, steps = (
                own[["estimate", "lower", "upper"]].iloc[at].set_axis(backdrop.points),
                None,
            )
            if bands.cuts is not None and not backdrop.levelled:
                edges = np.concatenate(
                    [[backdrop.points.min()], bands.cuts, [backdrop.points.max()]]
                )
                steps = own.iloc[np.arange(len(edges) - 1).repeat(2)].set_axis(
                    edges.repeat(2)[1:-1]
                )
            drawn.append((table, backdrop, steps))
        limits = value_range((table, backdrop) for table, backdrop, _ in drawn)

        def draw(table: pd.DataFrame, backdrop: Any, steps: Any, ax: Any) -> None:
            curves(
                {"tariff": table},
                backdrop,
                "relativity",
                ax,
                LEVEL,
                1.0,
                weak={"tariff": (backdrop.thin, np.zeros(len(table), bool))},
                steps={"tariff": steps},
                limits=limits,
            )

        return panels([functools.partial(draw, *one) for one in drawn], "relativity", ax)


class RateTables:
    """A tariff as a model that can be bound to data."""

    def __init__(self, rates: Tariff) -> None:
        self.feature_names_in_ = list(rates.bands)
        self._price = functools.partial(_priced, rates.base_rate, rates.bands, rates.tables)

    def predict(self, frame: pd.DataFrame) -> Array:
        return self._price(Book(frame))


def _priced(
    base_rate: float,
    bands: Mapping[str, Bands],
    tables: Mapping[tuple[str, ...], pd.DataFrame],
    book: Book,
) -> Array:
    codes = {name: own.codes(book.column(name)) for name, own in bands.items()}
    rates = np.full(len(book), base_rate)
    for names, table in tables.items():
        factors = table["relativity"].to_numpy().reshape([len(bands[name]) for name in names])
        rates *= np.pad(factors, (0, 1), constant_values=np.nan)[tuple(codes[n] for n in names)]
    return rates


def obstacle(explainer: Explainer) -> str | None:
    """Why no table of relativities can hold a model; None if one can."""
    if explainer.terms is None or not explainer.pricer.follows_terms:
        return "it is not a GLM, nor a product of GLMs with log links"
    if explainer.link != "log":
        return f"its link is {explainer.link}, and only under a log link do factors multiply"
    if explainer.measure.has_offset:
        return "each record has an offset of its own besides its exposure"
    if explainer.model.locked:
        return "the fit did not keep the columns that its terms were made from"
    for term in explainer.terms:
        if len({*term.sources} - {*explainer.controls}) > 2:
            return f"the term {term.label} joins more than two features"
    return None


def tariff(
    model: Any,
    *,
    base: Mapping[str, Any] | None = None,
    bands: Mapping[str, Any] | None = None,
    tolerance: float = 0.025,
) -> Tariff:
    """Turn a log-link GLM, or a product of them, into a base rate and tables of relativities.

    A formula's own bands and caps are kept exactly. A smooth effect gets the fewest bands, with
    round edges, that keep every value within `tolerance`. Controls go into the base rate.

    Parameters
    ----------
    model
        A statsmodels fit, or an `Explainer` of a linear model or a product.
    base
        By feature, a value in its base band. By default the formula's own reference level, or
        else the band with most weight.
    bands
        By feature, your own edges. Bands are closed on the right, as in `pd.cut`.
    tolerance
        How far one feature's band may price any of its values from the model.

    Returns
    -------
    Tariff

    Examples
    --------
    >>> import glmpdp as gp, statsmodels.formula.api as smf
    >>> book = gp.datasets.motor(5000)
    >>> fit = smf.poisson("nclaims ~ I(age < 25) + fuel", book, exposure=book.expo).fit(disp=0)
    >>> rates = gp.tariff(fit)
    >>> rates.bands["age"].labels
    ['up to 24', '25 and over']
    >>> bool((abs(rates.price(book) / fit.predict(book) - 1) < 1e-9).all())
    True
    """
    explainer = at_home(as_explainer(model))
    if why := obstacle(explainer):
        raise GlmpdpError(
            f"No tariff can hold this model: {why}. Fit a log-link GLM to it, or use breakdown."
        )
    if not isinstance(tolerance, Real) or not 0 < float(tolerance) < 1:
        raise GlmpdpError(f"tolerance must be a share such as 0.025, not {tolerance!r}.")
    for argument, given in (("base", base), ("bands", bands)):
        if not isinstance(given or {}, Mapping):
            raise GlmpdpError(f"{argument} must be a dict by feature, not {type(given).__name__}.")
    own = {explainer.feature(n): read_edges(f"bands[{n!r}]", e) for n, e in (bands or {}).items()}
    stated = {explainer.feature(name): value for name, value in (base or {}).items()}
    names = [name for name in explainer.inputs if name not in explainer.controls]
    made = {name: make_bands(explainer, name, float(tolerance), own.get(name)) for name in names}
    pricer = _Tables(explainer, made, stated)
    tables = {(name,): pricer.table(name) for name in names}
    pairs = (pair for pair in combinations(names, 2) if pair[1] in explainer.partners_of(pair[:1]))
    tables |= {pair: pricer.table(*pair) for pair in pairs}
    records = explainer.records
    gaps = np.abs(_priced(pricer.base_rate, made, tables, records.book) / explainer.price - 1)
    gaps = np.nan_to_num(gaps) * (records.weights > 0)
    empty = pd.DataFrame(columns=["start", "stop", "relativity", "lower", "upper", "weight"])
    return Tariff(
        stacked({n: tables[n,] for n in names}, ("feature", "band")) if names else empty,
        explainer.context,
        pricer.base_rate,
        Error(records.mean(gaps), float(gaps.max())),
        made,
        pricer.base,
        dict(explainer.controls),
        tables,
        explainer,
    )


class _Tables:
    """Prices risks that lie in the base band of every feature but one or two."""

    def __init__(
        self, explainer: Explainer, bands: Mapping[str, Bands], stated: Mapping[str, Any]
    ) -> None:
        glm, records = explainer.model.glm, explainer.records
        assert glm is not None
        self.explainer, self.glm, self.bands = explainer, glm, bands
        self.codes = {name: own.codes(records.column(name)) for name, own in bands.items()}
        self.base = {name: self._base(name, stated) for name in bands}
        self.fixed = {name: own.values[[self.base[name]]] for name, own in bands.items()}
        self.fixed |= {name: explainer.points(name, [v]) for name, v in explainer.controls.items()}
        row = self._design(explainer.terms or (), {}, 1)[:, 0]
        if glm.null is not None and abs(glm.null @ row) > TOLERANCE:
            raise GlmpdpError(
                "The model has no price for a risk in every base band: no record has that "
                "combination, or terms are aliased. Choose others with base=, or merge levels."
            )
        self.base_rate = float(np.exp(glm.params @ row))

    def _base(self, name: str, stated: Mapping[str, Any]) -> int:
        given = self.explainer.model.inputs.get(name)
        value = stated.get(name, None if given is None else given.base)
        if value is None:
            return heaviest(np.bincount(self.codes[name], self.explainer.records.weights))
        point = self.explainer.points(name, [value])
        return int(self.bands[name].codes(Column(point, np.zeros(1, np.intp)))[0])

    def _design(self, terms: Any, codes: Mapping[str, Array], count: int) -> Array:
        def column(name: str) -> Column:
            if name in codes:
                return Column(self.bands[name].values, codes[name])
            return Column(self.fixed[name], np.zeros(count, np.intp))

        with np.errstate(all="ignore"):
            return Design(terms, column, count).matrix(ALL)

    def table(self, *names: str) -> pd.DataFrame:
        """A band against the base; for a pair, what the two one-way tables leave."""
        glm, shape = self.glm, [len(self.bands[name]) for name in names]
        require_cells(int(np.prod(shape)))
        terms = [term for term in self.explainer.terms or () if {*names} <= {*term.sources}]
        columns = np.concatenate([np.arange(term.start, term.start + term.width) for term in terms])
        codes = dict(zip(names, np.indices(shape).reshape(len(shape), -1)))
        rows = self._design(terms, codes, int(np.prod(shape))).reshape(-1, *shape)
        for axis, name in enumerate(names, 1):
            rows = rows - rows.take([self.base[name]], axis)
        rows = rows.reshape(len(rows), -1).T
        effect, error = rows @ glm.params[columns], np.full(len(rows), np.nan)
        if glm.covariance is not None:
            error = standard_errors(rows, glm.covariance[np.ix_(columns, columns)])
        if glm.null is not None and len(names) == 2:
            effect[np.abs(rows @ glm.null[columns]) > TOLERANCE] = np.nan
        elif glm.null is not None:
            error[np.abs(rows @ glm.null[columns]) > TOLERANCE] = np.nan
        if len(names) == 1 and (unbounded := (error > UNBOUNDED) & (effect < -UNBOUNDED)).any():
            bands = listing(np.array(self.bands[names[0]].labels)[unbounded])
            warn(
                f"The tariff prices {names[0]} = {bands} at about zero. Merge it with another "
                "level, and fit again."
            )
        cells = np.ravel_multi_index([self.codes[name] for name in names], shape)
        reach = critical(LEVEL, glm.df) * error
        with np.errstate(over="ignore"):
            found = {
                "relativity": np.exp(effect),
                "lower": np.exp(effect - reach),
                "upper": np.exp(effect + reach),
            }
        found["weight"] = np.bincount(cells, self.explainer.records.weights, len(rows))
        axes = [self.bands[name].index for name in names]
        if len(names) == 2:
            return pd.DataFrame(
                found,
                pd.MultiIndex(axes, list(codes.values()), names=names, verify_integrity=False),
            )
        is_number = self.bands[names[0]].cuts is not None
        ends = {
            end: [getattr(band, side, np.nan) if is_number else np.nan for band in axes[0]]
            for end, side in (("start", "left"), ("stop", "right"))
        }
        return pd.DataFrame({**ends, **found}, axes[0])
