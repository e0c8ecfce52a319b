"""`report`: the validation pack, as a file."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from glmpdp.checks.diagnosis import read_thresholds
from glmpdp.comparison.compare import Comparison
from glmpdp.errors import GlmpdpError, unwarned
from glmpdp.pricing.tariff import Tariff
from glmpdp.thresholds import DEFAULT, Thresholds
from glmpdp.validation.result import Validation
from glmpdp.validation.validate import validate, validate_first


def report(
    model_or_comparison: Any,
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    thresholds: Thresholds | Mapping[str, float] = DEFAULT,
    features: Sequence[str] | None = None,
    names: Mapping[Any, str] | None = None,
    author: str | None = None,
    purpose: str | None = None,
    notes: Mapping[Any, str] | None = None,
    tariff: Tariff | None = None,
    cap: Any = None,
) -> Path:
    """Write the pack that a committee signs, as one HTML page or an Excel workbook.

    It holds no record's identifier or row. A file that is already there is replaced only once the
    new one is whole.

    Parameters
    ----------
    model_or_comparison
        A `Validation`; a model, which is validated with the defaults; or a `Comparison`, whose
        first model is.
    path
        Ending in .html or .xlsx.
    title, author, purpose
        For the first page.
    thresholds
        For validating a model or a comparison.
    features
        Those that get a page. By default all.
    names
        The words that readers know, by column.
    notes
        Your commentary, by feature or by section: "summary", "model", "performance", "stability",
        "factors", "challenger", "tariff", "impact" or "method".
    tariff
        Your own `Tariff` of the model, for the tables, the calculator and the impact. By default
        the pack makes one with the defaults, and shows the impact of the model's own prices.
    cap
        On the changes from the current prices, as `impact` takes it.

    Returns
    -------
    Path

    Examples
    --------
    >>> import glmpdp as gp, statsmodels.formula.api as smf
    >>> fit = smf.poisson("nclaims ~ fuel", gp.datasets.motor(1000)).fit(disp=0)
    >>> gp.report(fit, "pack.xlsx", names={"fuel": "Fuel type"}, author="Pricing").name
    'pack.xlsx'
    """
    from glmpdp.reports.content import Brief, make_pack

    if not isinstance(path, str | os.PathLike):
        raise GlmpdpError(
            f"path must name a file, such as 'pack.html', not a {type(path).__name__}."
        )
    for argument, given in (("names", names), ("notes", notes)):
        if not isinstance(given or {}, Mapping) or not all(
            isinstance(v, str) for v in (given or {}).values()
        ):
            raise GlmpdpError(
                f'{argument} must be a dict of text, as in {argument}={{"bm": "..."}}.'
            )
    path = Path(path).expanduser()
    if path.suffix.lower() in (".html", ".htm"):
        from glmpdp.reports.html import write_html as write
    elif path.suffix.lower() == ".xlsx":
        from glmpdp.reports.workbook import write_workbook as write
    else:
        raise GlmpdpError(
            f"{path.name!r} names no format that report writes. End it in .html or .xlsx."
        )
    target = path.resolve()
    if not target.parent.is_dir():
        raise GlmpdpError(f"The folder {str(path.parent)!r} does not exist. Create it first.")
    brief = Brief(
        title, features, dict(names or {}), author, purpose, dict(notes or {}), tariff, cap
    )
    pack = make_pack(_validation(model_or_comparison, read_thresholds(thresholds)), brief)
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".glmpdp") as folder:
            draft = Path(folder, target.name)
            with unwarned():  # the figures repeat what the pack already says
                write(pack, draft)
            if target.is_file():
                draft.chmod(target.stat().st_mode)
            os.replace(draft, target)
    except OSError as error:
        raise GlmpdpError(
            f"{str(path)!r} cannot be written ({error.strerror or error}). Close it if it is open "
            "in another program, or choose another path. Any earlier file is unchanged."
        ) from error
    return path


def _validation(given: Any, limits: Thresholds) -> Validation:
    if isinstance(given, Comparison):
        return validate_first(given, limits)
    if not isinstance(given, Validation):
        return validate(given, thresholds=limits)
    if limits not in (DEFAULT, given.thresholds):
        raise GlmpdpError("This validation was made with other thresholds. Pass them to validate.")
    return given
