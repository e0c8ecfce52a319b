"""Draw the manual's pictures from simulated data: python docs/make_pictures.py [folder]."""

import os
import runpy
import sys
from pathlib import Path

import glmpdp as gp

DOCS = Path(__file__).resolve().parent
folder = Path(sys.argv[1]) if sys.argv[1:] else DOCS / "pictures"
folder.mkdir(exist_ok=True)
os.chdir(folder)

quickstart = runpy.run_path(str(DOCS.parent / "examples" / "quickstart.py"))
runpy.run_path(str(DOCS.parent / "examples" / "worked_examples.py"))
fit = quickstart["fit"]
pictures = {
    "extrapolation": gp.partial(fit, "vehicle_age").plot(),
    "two_way": gp.partial(fit, "vehicle_age:odometer", points=30).plot(),
    "actual": gp.actual_vs_expected(fit, "age").plot(pdp=True),
}
for name, ax in pictures.items():
    ax.figure.savefig(f"{name}.png", dpi=110)
