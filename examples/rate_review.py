"""From a fit to a tariff, its impact on the premiums in force, and the pack.

With no argument it uses a simulated book. Given the path of a CSV of fremotor1 (from the R package
CASdatasets), it uses that.
"""

import sys

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

import glmpdp as gp

if sys.argv[1:]:
    book = pd.read_csv(sys.argv[1])
    names = {"DrivAge": "age", "VehAge": "vehicle_age", "Area": "zone", "Year": "year"}
    book = book.rename(columns={**names, "loss": "amount", "PremTot": "premium", "IDpol": "policy"})
    book["expo"] = 1.0
else:
    book = gp.datasets.motor(60_000)
    book = book.assign(year=2025 + book.policy % 2, premium=300 * np.sqrt(book.power / 75))

formula = (
    "I(amount / expo) ~ C(year) + pd.cut(age, [17, 25, 35, 45, 55, 65, 100])"
    " + np.minimum(vehicle_age, 15) + zone"
)
tweedie = sm.families.Tweedie(var_power=1.5)
fit = smf.glm(formula, book, family=tweedie, var_weights=book.expo).fit()
model = gp.explain(fit, controls={"year": book.year.max()}, cluster="policy")

rates, change = gp.tariff(model), gp.impact("premium", model)
by_age = change.by("age", bins=[17, 25, 45, 65, 100])
print(rates, change, by_age.round(3).to_string(), sep="\n\n")
print("\nWith changes capped at 15%:", gp.impact("premium", model, cap=0.15), sep="\n")

rates.plot().savefig("tariff.png", dpi=120)
change.plot().savefig("impact.png", dpi=120)
gp.breakdown(model).plot(row=book.index[0]).figure.savefig("waterfall.png", dpi=120)
found = gp.validate(model, current="premium", period="year")
print(
    "\nWrote tariff.png, impact.png, waterfall.png and",
    gp.report(found, "rate_review.html", tariff=rates),
)
