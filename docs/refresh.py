"""Run the manual's code, and write its output and pictures back: python docs/refresh.py.

A `text` block straight after a `python` block holds what that block prints.
"""

import contextlib
import io
import re
import runpy
import shutil
import tempfile
from pathlib import Path

DOCS = Path(__file__).resolve().parent
PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]
BLOCK = re.compile(r"```python\n(.*?)```(\n\n```text\n.*?```)?", re.DOTALL)


def refreshed(page):
    """The page's text with today's output. Its files are written to the working folder."""
    names = {}

    def run(block):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(block[1], page.name, "exec"), names)
        text = "\n".join(line.rstrip() for line in printed.getvalue().splitlines())
        return f"```python\n{block[1]}```" + f"\n\n```text\n{text}\n```" * bool(block[2])

    return BLOCK.sub(run, page.read_text(encoding="utf-8"))


def pictures(text):
    return re.findall(r"pictures/([\w.]+)\)", text)


if __name__ == "__main__":
    import matplotlib.pyplot as plt

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        runpy.run_path(str(DOCS.parent / "examples" / "worked_examples.py"))
        for page in PAGES:
            page.write_text(text := refreshed(page), encoding="utf-8")
            plt.close("all")
            for name in pictures(text):
                shutil.copy(name, DOCS / "pictures")
