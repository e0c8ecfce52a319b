"""Validate a claim frequency GLM on a simulated motor book, draw one curve, and write the pack."""

import statsmodels.api as sm
import statsmodels.formula.api as smf

import glmpdp as gp

book = gp.datasets.motor(30_000)
formula = "nclaims ~ bs(age, df=4) * sex + vehicle_age + power + fuel"  # it lacks the zone
fit = smf.glm(formula, book, family=sm.families.Poisson(), exposure=book.expo).fit()

found = gp.validate(fit)
print(found)
gp.partial(fit, "age", by="sex").plot().figure.savefig("quickstart.png", dpi=150)
print("\nWrote quickstart.png and", gp.report(found, "pack.html"))
