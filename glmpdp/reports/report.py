"""`report`: the validation pack, as a file."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from glmpdp.binding.explain import as_explainer
from glmpdp.checks.diagnosis import read_thresholds
from glmpdp.comparison.compare import Comparison
from glmpdp.errors import GlmpdpError
from glmpdp.thresholds import DEFAULT, Thresholds


def report(
    model_or_comparison: Any,
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    thresholds: Thresholds | Mapping[str, float] = DEFAULT,
) -> Path:
    """Write a validation pack as `.html` or `.xlsx`, and return its path.

    The pack of a comparison validates its first model, and then compares. It holds no record's
    identifier or row. A file that is already there is replaced only once the new one is whole.
    """
    from glmpdp.reports.content import make_pack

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
    comparison = model_or_comparison if isinstance(model_or_comparison, Comparison) else None
    explainer = (
        as_explainer(model_or_comparison)
        if comparison is None
        else next(iter(comparison.models.values()))
    )
    pack = make_pack(explainer, comparison, read_thresholds(thresholds), title)
    try:
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".glmpdp") as folder:
            draft = Path(folder, target.name)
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
