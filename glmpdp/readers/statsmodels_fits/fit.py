"""Reading a statsmodels result."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from glmpdp.data.agreement import agree
from glmpdp.data.book import Book
from glmpdp.data.column import encode
from glmpdp.data.rows import ALL, Array, spaced
from glmpdp.errors import GlmpdpError
from glmpdp.models.model import Glm, Input, Model, Predictor, Training, as_predictions
from glmpdp.readers.statsmodels_fits.covariance import read_covariance
from glmpdp.readers.statsmodels_fits.response import read_response
from glmpdp.readers.statsmodels_fits.training import find_training, formula_spec, stored_design
from glmpdp.structure.design import Design
from glmpdp.structure.estimability import null_direction
from glmpdp.structure.families import Family, family_of
from glmpdp.structure.links import IDENTITY, LOG, LOGIT, PROBIT, Link, read_link
from glmpdp.structure.terms import Term, factors_of

WITH_FAMILY = ("GLM", "GEE", "GLMGam")
CANONICAL = {"gaussian": "identity", "poisson": "log", "binomial": "logit", "gamma": "inverse"}
PLAIN = {
    "OLS": (IDENTITY, "gaussian"),
    "WLS": (IDENTITY, "gaussian"),
    "Poisson": (LOG, "poisson"),
    "NegativeBinomial": (LOG, "negative_binomial"),
    "NegativeBinomialP": (LOG, "negative_binomial"),
    "Logit": (LOGIT, "binomial"),
    "Probit": (PROBIT, "binomial"),
}


def read_fit(fit: Any, data: pd.DataFrame | None) -> Model:
    kind = _kind(fit)
    model = fit.model
    exog = stored_design(model)
    params = np.array(fit.params, dtype=float)[: exog.shape[1]]  # a negative binomial's alpha last
    if not np.isfinite(params).all():
        raise GlmpdpError("The fit has coefficients that are not finite. Fit it to convergence.")
    link, family = _link_and_family(fit, kind)
    book, design, eta = find_training(model, params, data)
    response = read_response(model, book)
    vectors = _vectors(model, kind)
    trials = np.array(getattr(model, "n_trials", 1), dtype=float)
    endog = None if model.endog is None else np.asarray(model.endog, dtype=float)
    df = getattr(fit, "df_resid_inference", None) or getattr(fit, "df_resid", np.inf)
    formula = str(model.formula) if hasattr(model, "formula") else None
    null = _null(model, kind, exog, vectors)
    glm = Glm(
        design.terms,
        params,
        read_covariance(fit, kind, len(params), null is not None),
        float(df) if getattr(fit, "use_t", False) else np.inf,
        null,
    )
    read = Model(
        kind=f"statsmodels {kind}",
        inputs=_inputs(design.terms, book, formula or ""),
        predict=_predictor(fit, design.terms),
        link=link,
        family=family,
        dispersion=float(fit.scale) if hasattr(fit, "scale") else None,
        response=response.name,
        event=response.event,
        formula=formula,
        formulaic=hasattr(formula_spec(model), "structure"),
        glm=glm,
        why_batched=None,
        training=Training(
            book=book,
            design=design,
            eta=eta,
            exog=exog,
            rank=_rank(model, kind) or len(params),
            observed_weights=lambda: _observed_weights(fit, kind, link, family),
            vectors=vectors,
            response=response.read,
            response_columns=response.columns,
            endog=endog,
            trials=trials if trials.ndim and (trials != 1).any() else None,
        ),
    )
    some = spaced(len(exog), 50)
    with np.errstate(all="ignore"):
        own = _on_design(fit, exog[some], np.zeros(len(some)) if "offset" in vectors else None)
        if agree(own, link.inverse(exog[some] @ params), 1e-9):
            return read
    return replace(read, why_batched="its predict is not its link applied to its formula")


def _kind(fit: Any) -> str:
    if not hasattr(fit, "params"):
        raise GlmpdpError(f"This {type(fit).__name__} is not fitted. Pass the result of .fit().")
    kind = next(c.__name__ for c in type(fit.model).__mro__ if "statsmodels." in c.__module__)
    if kind not in (*WITH_FAMILY, *PLAIN):
        raise GlmpdpError(
            f"statsmodels' {kind} is not supported: its mean is not one link applied to one "
            "formula. Pass a function of a DataFrame that returns its predictions, with data=."
        )
    return kind


def _link_and_family(fit: Any, kind: str) -> tuple[Link, Family | None]:
    if kind in WITH_FAMILY:
        return read_link(fit.model.family.link), family_of(fit.model.family)
    link, name = PLAIN[kind]
    if name != "negative_binomial":
        return link, Family(name)
    method = getattr(fit.model, "loglike_method", "nb2")
    if method == "nb1" or getattr(fit.model, "parameterization", 2) != 2:
        return link, None
    alpha = 1.0 if method == "geometric" else float(np.asarray(fit.params)[-1])
    return link, Family(name, alpha=alpha)


def _vectors(model: Any, kind: str) -> dict[str, Array]:
    """Copies, since these can share memory with the user's frame."""
    names = {name: name for name in ("exposure", "offset", "var_weights", "freq_weights")}
    if kind in ("WLS", "GEE"):
        names["var_weights"] = "weights"
    found = {}
    for name, attribute in names.items():
        values: Any = getattr(model, attribute, None)
        # Weights default to ones, but ones that were given may be otherwise in new data.
        if np.ndim(values) and (
            "weights" not in name or np.any(values != 1) or getattr(model, f"_has_{name}", False)
        ):
            found[name] = np.exp(values) if name == "exposure" else values
    return {name: np.array(values, dtype=float) for name, values in found.items()}


def _rank(model: Any, kind: str) -> float | None:
    return model.df_model + 1 if kind == "GLM" else getattr(model, "rank", None)


def _observed_weights(fit: Any, kind: str, link: Link, family: Family | None) -> Array | None:
    canonical = family is not None and CANONICAL.get(family.name) == link.name
    if kind != "GLM" or canonical or fit.model.endog is None:
        return None
    return fit.model.hessian_factor(np.asarray(fit.params), scale=1.0, observed=True)


def _null(model: Any, kind: str, exog: Array, vectors: dict[str, Array]) -> Array | None:
    used = np.ones(len(exog), bool)
    for name in {"var_weights", "freq_weights"} & vectors.keys():
        used &= vectors[name] > 0
    if used.all() and _rank(model, kind) == exog.shape[1]:
        return None
    return null_direction(exog, None if used.all() else used)


def _inputs(terms: tuple[Term, ...], book: Book, formula: str) -> dict[str, Input]:
    inputs = {}
    # patsy moves categorical terms to the front; users look for the order that they wrote.
    right = "".join(formula.partition("~")[2].split())
    written = sorted(factors_of(terms), key=lambda factor: _place(factor.code, right))
    for name in dict.fromkeys(name for factor in written for name in factor.sources):
        column = book.column(name)
        as_levels = column.categorical and (column.is_text or name in book.categorical)
        inputs[name] = Input(
            dtype=book.frame[name].dtype,
            levels=column.values[~column.missing] if as_levels else None,
            numeric=not as_levels and column.values.dtype.kind in "ifb",
            takes_missing=bool(column.missing.any()),
        )
    return inputs


def _place(code: str, formula: str) -> int:
    found = re.search(rf"(?<![\w.]){re.escape(''.join(code.split()))}(?!\w)", formula)
    return found.start() if found else len(formula)


def _on_design(fit: Any, exog: Array, offset: Array | None) -> Array:
    options = {} if offset is None else {"offset": offset}
    if type(fit).__name__.startswith("Regularized"):
        return as_predictions(fit.model.predict(fit.params, exog, **options), len(exog))
    return as_predictions(fit.predict(exog, transform=False, **options), len(exog))


def _predictor(fit: Any, terms: tuple[Term, ...]) -> Predictor:
    """The fit's own `predict`: on the frame where that is safe, else on a rebuilt design."""
    model = fit.model
    spec = formula_spec(model)
    on_frame = spec is not None and not hasattr(model, "smoother")
    on_frame &= not any(factor.frozen for factor in factors_of(terms))
    takes_offset = hasattr(model, "family") or type(model).__name__ not in ("OLS", "WLS")

    def predict(frame: pd.DataFrame, offset: Array | None) -> Array:
        if offset is not None and not takes_offset:
            return predict(frame, None) + offset
        if on_frame and hasattr(spec, "factor_infos") != _formulaic_is_current():
            options = {} if offset is None else {"offset": offset}
            return as_predictions(fit.predict(frame, **options), len(frame))
        design = Design(terms, lambda name: encode(frame[name]), len(frame))
        return _on_design(fit, design.matrix(ALL).T, offset)

    return predict


def _formulaic_is_current() -> bool:
    """`predict` follows this option, whichever engine the model was fitted with."""
    import statsmodels.formula

    options = getattr(statsmodels.formula, "options", None)
    return getattr(options, "formula_engine", "patsy") == "formulaic"
