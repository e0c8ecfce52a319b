"""Simulated data with known effects."""

import numpy as np
import pandas as pd

from glmpdp.errors import require_count

ZONES = {"rural": (0.30, -0.2), "town": (0.397, 0.0), "urban": (0.30, 0.3), "island": (0.003, 0.1)}


def motor(n: int = 50_000, seed: int = 0) -> pd.DataFrame:
    """A simulated motor book, one row a policy.

    Claims are Poisson with mean `expo * true_rate`, where log(true_rate) is the sum of

    - log(0.11), and 0.0005 (age - 50)^2: a U shape;
    - for men, 0.012 (50 - age): an interaction of age and sex;
    - -0.02 vehicle_age + 0.002 odometer, two features that are strongly correlated;
    - 0.3 log(power / 75), where power has a thin high tail;
    - -0.2 in the rural zone, 0.3 in the urban zone, and 0.1 on the island, a rare level;
    - 0.1 for diesel.

    Each claim's cost is gamma with shape 2 and mean `true_severity`, which is
    1500 (power / 75)^0.4 exp(-0.03 vehicle_age). `amount` is a policy's total cost, and `average`
    its cost per claim, missing where there is none. The odometer is in thousands of km.

    Parameters
    ----------
    n
        The number of policies.
    seed
        Another seed gives another book of the same kind, such as a holdout.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> motor(1000).shape
    (1000, 14)
    """
    require_count("n", n, 1)
    require_count("seed", seed, 0)
    random = np.random.default_rng(seed)
    age = 18 + (72 * random.beta(2, 3, n)).astype(int)
    male = random.random(n) < 0.55
    vehicle_age = np.minimum(random.gamma(2.5, 3, n), 30).astype(int)
    odometer = ((vehicle_age + 0.5) * 13 * random.lognormal(0, 0.25, n)).round()
    power = (75 * random.lognormal(0, 0.3, n)).round().astype(int)
    shares, effects = np.array(list(ZONES.values())).T
    zone = random.choice(len(ZONES), n, p=shares)
    diesel = random.random(n) < 0.35
    expo = np.where(random.random(n) < 0.6, 1.0, random.uniform(0.05, 1, n).round(3))
    rate = 0.11 * np.exp(
        0.0005 * (age - 50) ** 2
        + 0.012 * (50 - age) * male
        - 0.02 * vehicle_age
        + 0.002 * odometer
        + 0.3 * np.log(power / 75)
        + effects[zone]
        + 0.1 * diesel
    )
    severity = 1500 * (power / 75) ** 0.4 * np.exp(-0.03 * vehicle_age)
    nclaims = random.poisson(expo * rate)
    amount = random.gamma(2 * nclaims, severity / 2).round(2)
    return pd.DataFrame(
        {
            "policy": np.arange(1, n + 1),
            "age": age,
            "sex": np.array(["female", "male"], dtype=object)[male.astype(int)],
            "vehicle_age": vehicle_age,
            "odometer": odometer,
            "power": power,
            "zone": np.array(list(ZONES), dtype=object)[zone],
            "fuel": np.array(["petrol", "diesel"], dtype=object)[diesel.astype(int)],
            "expo": expo,
            "nclaims": nclaims,
            "amount": amount,
            "average": amount / np.where(nclaims > 0, nclaims, np.nan),
            "true_rate": rate,
            "true_severity": severity,
        }
    )
