"""A progress bar for long work, shown only where someone is watching."""

import sys
from collections.abc import Iterable

DELAY = 2.0  # seconds of work before a bar appears


def progress[T](steps: Iterable[T], total: int, task: str) -> Iterable[T]:
    watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if total < 2 or not watched:
        return steps
    from tqdm import tqdm

    return tqdm(steps, desc=task, total=total, delay=DELAY, leave=False)
