"""python -m tests.benchmarks [suite ...]"""

import argparse
import warnings

import matplotlib

from tests.benchmarks.suites import SUITES

parser = argparse.ArgumentParser(description="Time glmpdp beside its yardsticks.")
parser.add_argument("suites", nargs="*", metavar="suite", help=f"any of: {', '.join(SUITES)}")
names = parser.parse_args().suites or list(SUITES)
if unknown := set(names) - set(SUITES):
    parser.error(f"no such suite: {', '.join(unknown)}")
matplotlib.use("agg")
warnings.simplefilter("ignore")
for name in names:
    SUITES[name]()
