"""The package's error and warning, and the checks of simple arguments."""

import difflib
import inspect
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral, Real
from typing import Any


class GlmpdpError(ValueError):
    """Input that glmpdp cannot use. The message names the cause and the remedy."""


class GlmpdpWarning(UserWarning):
    """The result is right, but something about it must be known before it is used."""


_held: ContextVar[list[str] | None] = ContextVar("held", default=None)


@contextmanager
def unwarned() -> Iterator[list[str]]:
    """Collect the package's warnings in a list, in place of raising them. Safe across threads."""
    held: list[str] = []
    token = _held.set(held)
    try:
        yield held
    finally:
        _held.reset(token)


def warn(message: str) -> None:
    """Warn at the line of the user's script that led here."""
    if (held := _held.get()) is not None:
        held.append(message)
        return
    frame, depth = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("glmpdp."):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, GlmpdpWarning, stacklevel=depth)


def did_you_mean(wanted: Any, known: Iterable[Any]) -> str:
    """A sentence that offers the nearest known name, or else lists some."""
    known = list(known)
    by_text = {str(name).strip().lower(): name for name in known}
    near = difflib.get_close_matches(str(wanted).strip().lower(), by_text, n=1)
    if near:
        return f"Did you mean {by_text[near[0]]!r}?"
    more = ", ..." if len(known) > 12 else "."
    return "Choose from " + ", ".join(map(repr, known[:12])) + more if known else ""


def require_choice(name: str, value: Any, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise GlmpdpError(f"{name}={value!r} is not known. {did_you_mean(value, choices)}")


def require_count(name: str, value: Any, least: int, most: int | None = None) -> None:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise GlmpdpError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    if most is not None and int(value) > most:
        raise GlmpdpError(f"{name}={value:,} is over the limit of {most:,}. Ask for fewer.")


def require_level(level: Any) -> None:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise GlmpdpError(f"level must lie between 0 and 1, as in level=0.95, not {level!r}.")
