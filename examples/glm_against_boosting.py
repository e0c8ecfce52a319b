"""From a main-effects GLM and a LightGBM challenger to a better formula.

With no argument it uses a simulated book. Given the path of a CSV of beMTPL97 (from the R package
CASdatasets), it uses that. It needs lightgbm and scikit-learn.
"""

import sys

import lightgbm
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf

import glmpdp as gp

if sys.argv[1:]:
    book = pd.read_csv(sys.argv[1])
    features = ["ageph", "sex", "power", "bm", "agec", "coverage", "fuel", "use", "fleet"]
    features += ["long", "lat"]
else:
    book = gp.datasets.motor(80_000)
    features = ["age", "sex", "vehicle_age", "odometer", "power", "zone", "fuel"]
holdout = book.sample(frac=0.25, random_state=0)
train = book.drop(holdout.index)


def glm(formula):
    return smf.glm(formula, train, family=sm.families.Poisson(), exposure=train.expo).fit()


fit = glm("nclaims ~ " + " + ".join(features))
text = {name: "category" for name in features if train[name].dtype.kind == "O"}
booster = lightgbm.LGBMRegressor(
    objective="poisson",
    n_estimators=300,
    learning_rate=0.03,
    num_leaves=15,
    min_child_samples=100,
    verbose=-1,
).fit(train[features].astype(text), train.nclaims / train.expo, sample_weight=train.expo)

# Terms are chosen on the training rows, so that the holdout stays a fair judge.
suggestions = gp.suggest(fit, booster)
better = glm(suggestions.formula)
comparison = gp.compare({"glm": fit, "gbm": booster, "better": better}, data=holdout)
print(suggestions, comparison, sep="\n\n")

change = comparison.table.deviance_diff
print(f"\nThe new formula closes {change['better'] / change['gbm']:.0%} of the holdout gap.")
print("Wrote", gp.report(comparison, "glm_against_boosting.html"))
