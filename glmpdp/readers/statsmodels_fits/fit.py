"""Reading a statsmodels result."""

import ast
import re
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.agreement import DOUBLE, is_whole
from glmpdp.data.book import Book, owned
from glmpdp.data.column import encode, plain
from glmpdp.data.rows import ALL, Array, spaced
from glmpdp.errors import GlmpdpError
from glmpdp.models.linear import Linear
from glmpdp.models.model import Model
from glmpdp.models.training import Training
from glmpdp.readers.base import Request
from glmpdp.readers.statsmodels_fits.bare_design import ROW
from glmpdp.readers.statsmodels_fits.covariance import (
    read_clusters,
    read_covariance,
    read_estimation,
)
from glmpdp.readers.statsmodels_fits.response import read_response
from glmpdp.readers.statsmodels_fits.training import (
    find_training,
    formula_spec,
    read_terms,
    stored_design,
)
from glmpdp.snapshots import shallow
from glmpdp.structure.design import Design
from glmpdp.structure.estimability import null_direction, null_space, whitener
from glmpdp.structure.families import Family, family_of, named_family
from glmpdp.structure.glm import Glm
from glmpdp.structure.inputs import Input, Predictor, as_predictions
from glmpdp.structure.links import Link, read_link
from glmpdp.structure.terms import Factor, Term, factors_of

WITH_FAMILY = ("GLM", "GEE", "GLMGam")
PLAIN = {
    **dict.fromkeys(["OLS", "WLS"], ("identity", "gaussian")),
    **dict.fromkeys(["GLS", "GLSAR", "RLM", "QuantReg"], ("identity", None)),
    **dict.fromkeys(["NegativeBinomial", "NegativeBinomialP"], ("log", "negative_binomial")),
    "Poisson": ("log", "poisson"),
    "GeneralizedPoisson": ("log", None),
    "Logit": ("logit", "binomial"),
    "Probit": ("probit", "binomial"),
}
REFERENCE = re.compile(
    r"""[Tt]reatment\(\s*(?:(?:reference|base)\s*=\s*)?("[^"]*"|'[^']*'|[^()]+?)\s*\)"""
)
# The attribute in which a kind keeps each weight that it heeds. It may store others, unread.
WEIGHTS = {
    "GLM": {"var_weights": "var_weights", "freq_weights": "freq_weights"},
    "GLMGam": {"var_weights": "data_weights"},
    "GEE": {"var_weights": "weights"},
    "WLS": {"var_weights": "weights"},
}


def private_copy(fit: Any) -> Any:
    """The fit with its own coefficients and frame. Its large arrays are shared."""
    _kind(fit)
    inner = getattr(fit, "_results", fit)
    data = inner.model.data
    if isinstance(getattr(data, "frame", None), pd.DataFrame):
        data = shallow(data, frame=owned(data.frame))
    model = shallow(inner.model, data=shallow(data))
    copy = shallow(
        inner, model=model, params=inner.params.copy(), _cache=dict(vars(inner).get("_cache", {}))
    )
    return copy if inner is fit else shallow(fit, _results=copy)


def read(fit: Any, request: Request) -> Model:
    kind, model = _kind(fit), fit.model
    exog = stored_design(model)
    params = np.array(fit.params, dtype=float)[: exog.shape[1]]  # a negative binomial's alpha last
    if not np.isfinite(params).all():
        raise GlmpdpError("The fit has coefficients that are not finite. Fit it to convergence.")
    link, family = _link_and_family(fit, kind)
    found = find_training(model, params, request.data)
    terms, book, spec = found.design.terms, found.book, formula_spec(model)
    if spec is not None and not found.has_frame and request.data is not None:
        terms, book = _on_other_data(model, request.data)
    response = read_response(model, found.book)
    endog = None if model.endog is None else np.array(model.endog, dtype=float)
    vectors, vector_names = _vectors(model, kind, family, endog)
    trials = np.array(getattr(model, "n_trials", 1), dtype=float)
    df = getattr(fit, "df_resid_inference", None) or getattr(fit, "df_resid", np.inf)
    null, rank = _null(model, kind, exog, vectors)
    eta, tolerance = found.eta, DOUBLE
    if null is not None and (noise := _noise(exog, params, eta)) > DOUBLE:
        root = whitener(exog.T @ exog)
        params, tolerance = root @ (root.T @ (eta @ exog)), noise
        eta = exog @ params
    known = {
        "names": tuple(map(str, model.data.xnames[: len(params)])),
        "formulaic": hasattr(spec, "structure"),
    }
    formula = _formula(model, spec, response.name)
    own = _predictor(fit, kind, terms, spec is not None and hasattr(model, "formula"))
    return Linear(
        name=f"statsmodels {kind}",
        inputs=_inputs(terms, book, formula or "", book is found.book),
        predict=own,
        predict_design=_predictor(fit, kind, terms, False),
        link=link,
        family=family,
        response=response.name,
        event=response.event,
        formula=formula,
        tolerance=tolerance,
        locked=tuple(dict.fromkeys(term.label for term in terms if ROW in term.sources)),
        glm=Glm(
            terms,
            params,
            read_covariance(fit, len(params)),
            float(df) if getattr(fit, "use_t", False) else np.inf,
            null,
        ),
        training=Training(
            book=found.book,
            has_frame=found.has_frame,
            design=found.design,
            eta=eta,
            exog=exog,
            vectors=vectors,
            vector_names=vector_names,
            response=response,
            endog=endog,
            trials=trials if trials.ndim and (trials != 1).any() else None,
            clusters=read_clusters(fit, kind),
            estimation=read_estimation(fit, kind, family, link, rank, **known),
        ),
    )


def _noise(exog: Array, params: Array, eta: Array) -> float:
    """The rounding in predictions, where aliased coefficients came out huge and cancel."""
    return float(
        1e-14
        * np.abs(exog[spaced(len(exog), 1000)] * params).max()
        / min(np.abs(eta).max() or 1, 1)
    )


def _formula(model: Any, spec: Any, response: str) -> str | None:
    if hasattr(model, "formula"):
        return str(model.formula)
    return None if spec is None else f"{response} ~ {spec.describe().removeprefix('1 + ')}"


def _on_other_data(model: Any, data: pd.DataFrame) -> tuple[tuple[Term, ...], Book]:
    """The formula of a design from `dmatrices`, read on a frame that it was not made from."""
    book = Book(data)
    terms = read_terms(model, book)
    if frozen := [factor.code for factor in factors_of(terms) if factor.frozen]:
        raise GlmpdpError(
            f"The term {frozen[0]} uses a statistic of the training frame, which the fit did not "
            "keep. Bind that frame first: explain(explain(fit, training), holdout)."
        )
    return terms, book


def _kind(fit: Any) -> str:
    if not hasattr(fit, "params"):
        raise GlmpdpError(f"This {type(fit).__name__} is not fitted. Pass the result of .fit().")
    kind = next(c.__name__ for c in type(fit.model).__mro__ if "statsmodels." in c.__module__)
    if kind not in (*WITH_FAMILY, *PLAIN):
        raise GlmpdpError(
            f"statsmodels' {kind} is not supported: glmpdp reads GLMs, regressions and plain count "
            "and binary models. Pass a function of a DataFrame that returns its predictions, "
            "with data=."
        )
    return kind


def _link_and_family(fit: Any, kind: str) -> tuple[Link, Family | None]:
    if kind in WITH_FAMILY:
        return read_link(fit.model.family.link), family_of(fit.model.family)
    link, name = read_link(PLAIN[kind][0]), PLAIN[kind][1]
    if name != "negative_binomial":
        return link, named_family(name)
    method = getattr(fit.model, "loglike_method", "nb2")
    if method == "nb1" or getattr(fit.model, "parameterization", 2) != 2:
        return link, None
    alpha = 1.0 if method == "geometric" else float(np.asarray(fit.params)[-1])
    return link, Family(name, alpha=alpha)


def _takes_offset(kind: str) -> bool:
    return kind in WITH_FAMILY or PLAIN[kind][0] != "identity"


def _vectors(
    model: Any, kind: str, family: Family | None, endog: Array | None
) -> tuple[dict[str, Array], dict[str, str]]:
    """Copies, since these can share memory with the user's frame; and their names, where kept."""
    attributes = dict(WEIGHTS.get(kind, {}))
    if _takes_offset(kind):
        attributes |= {"exposure": "exposure", "offset": "offset"}
    found, names = {}, {}
    for role, attribute in attributes.items():
        values: Any = getattr(model, attribute, None)
        # Weights default to ones, but ones that were given may be otherwise in new data.
        if np.ndim(values) and (
            "weights" not in role or np.any(values != 1) or getattr(model, f"_has_{role}", False)
        ):
            found[role] = np.array(np.exp(values) if role == "exposure" else values, dtype=float)
            names[role] = getattr(model, f"_{role}_name", None) or getattr(values, "name", None)
    if "freq_weights" in found and not _are_repeats(found["freq_weights"], family, endog):
        found["var_weights"] = found.pop("freq_weights") * found.get("var_weights", 1.0)
        names["var_weights"] = names.pop("freq_weights")
    return found, {role: name for role, name in names.items() if isinstance(name, str)}


def _are_repeats(weights: Array, family: Family | None, endog: Array | None) -> bool:
    """Whether frequency weights count identical records, and are not the exposure of a rate."""
    if not is_whole(weights):
        return False
    is_count = family is not None and family.has_unit_dispersion and endog is not None
    return not is_count or is_whole(np.asarray(endog)) or not is_whole(endog * weights)


def _null(
    model: Any, kind: str, exog: Array, vectors: dict[str, Array]
) -> tuple[Array | None, int]:
    """A direction that the data leaves free, if there is one; and the rank of the design."""
    used = np.ones(len(exog), bool)
    for name in {"var_weights", "freq_weights"} & vectors.keys():
        used &= vectors[name] > 0
    stated = model.df_model + 1 if kind == "GLM" else getattr(model, "rank", None)
    if used.all() and stated == exog.shape[1]:
        return None, exog.shape[1]
    free = null_space(exog, None if used.all() else used)
    return null_direction(free), exog.shape[1] - free.shape[1]


def _inputs(terms: tuple[Term, ...], book: Book, formula: str, is_own: bool) -> dict[str, Input]:
    """`is_own`: whether the book is the training data, and so shows what the model can take."""
    inputs = {}
    # patsy moves categorical terms to the front; users look for the order that they wrote.
    right = "".join(formula.partition("~")[2].split())
    written = sorted(factors_of(terms), key=lambda factor: _place(factor.code, right))
    stated = {f.sources[0]: f.levels for f in written if f.is_column and f.levels is not None}
    for name in dict.fromkeys(name for factor in written for name in factor.sources):
        column = book.column(name)
        as_levels = column.categorical and (column.is_text or name in book.categorical)
        levels = column.values[~column.missing] if as_levels and is_own else None
        if not is_own and name in stated:
            as_levels, levels = True, plain(pd.Index(stated[name], dtype=object))
        inputs[name] = Input(
            dtype=book.dtype(name) if is_own else None,
            levels=levels,
            numeric=not as_levels and column.values.dtype.kind in "ifb",
            takes_missing=is_own and bool(column.missing.any()),
            used=name != ROW,
            base=_stated_base(name, written, levels),
        )
    return inputs


def _stated_base(name: str, factors: list[Factor], levels: pd.Index | None) -> Any:
    """The level that the formula names, as in C(zone, Treatment('rural'))."""
    for factor in (f for f in factors if f.sources == (name,) and f.levels and levels is not None):
        found = REFERENCE.search(factor.code)
        try:
            base = ast.literal_eval(found[1]) if found else None
        except ValueError, SyntaxError:  # a variable of the caller's
            base = None
        own = list(factor.levels or ())
        base = own[base] if isinstance(base, int) and base not in own else base  # by position
        if base is not None and base in list(np.asarray(levels)):
            return base
    return None


def _place(code: str, formula: str) -> int:
    found = re.search(rf"(?<![\w.]){re.escape(''.join(code.split()))}(?!\w)", formula)
    return found.start() if found else len(formula)


def _predictor(fit: Any, kind: str, terms: tuple[Term, ...], has_formula: bool) -> Predictor:
    """The fit's own `predict`: on the frame where that is safe, else on a rebuilt design."""
    is_patsy = hasattr(formula_spec(fit.model), "factor_infos")
    on_frame = has_formula and not hasattr(fit.model, "smoother")
    on_frame &= not any(factor.frozen for factor in factors_of(terms))

    def predict(frame: pd.DataFrame, offset: Array | None) -> Array:
        if offset is not None and not _takes_offset(kind):
            return predict(frame, None) + offset
        options: dict[str, Any] = {} if offset is None else {"offset": offset}
        if kind in ("NegativeBinomialP", "GeneralizedPoisson"):  # these fall back on the fit's own
            options = {"offset": np.zeros(len(frame)), "exposure": 1.0, **options}
        if on_frame and is_patsy != _formulaic_is_current():
            return as_predictions(fit.predict(frame, **options), len(frame))
        exog = Design(terms, lambda name: encode(frame[name]), len(frame)).matrix(ALL).T
        if type(fit).__name__.startswith("Regularized"):
            return as_predictions(fit.model.predict(fit.params, exog, **options), len(exog))
        return as_predictions(fit.predict(exog, transform=False, **options), len(exog))

    return predict


def _formulaic_is_current() -> bool:
    """`predict` follows this option, whichever engine the model was fitted with."""
    import statsmodels.formula

    return statsmodels.formula.options.formula_engine == "formulaic"
