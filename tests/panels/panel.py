"""Seeded panels, and the same models with a dummy for every level."""

import numpy as np
import pandas as pd
import statsmodels.api as sm


def sample(rows=600, workers=60, firms=12, seed=0):
    rng = np.random.default_rng(seed)
    worker, firm, year = (rng.integers(size, size=rows) for size in (workers, firms, 5))
    effect = rng.normal(size=workers)[worker] + rng.normal(size=firms)[firm] + year / 3
    a, b, z, q, shock = rng.normal(size=(5, rows))
    price = z + q / 2 + shock + effect
    noise = shock + rng.normal(size=rows) * (1 + a * a)
    return pd.DataFrame(
        {
            "y": a - 2 * b + price + effect + noise,
            "a": a + effect,
            "b": b,
            "z": z,
            "q": q,
            "price": price,
            "worker": worker,
            "firm": firm,
            "year": year,
            "g": rng.choice(["p", "r", "s"], rows),
            "w": rng.random(rows) + 0.1,
            "n": rng.integers(1, 4, rows),
        }
    )


def dummies(data, effects):
    """A column for every level; statsmodels finds the rank."""
    codes = (data.groupby(each.split("^")).ngroup().to_numpy() for each in effects)
    return np.hstack([np.eye(each.max() + 1)[each] for each in codes])


def without_singletons(data, effects):
    while True:
        sizes = [data.groupby(each.split("^"))["y"].transform("size") for each in effects]
        if (keep := np.min(sizes, axis=0) > 1).all():
            return data
        data = data[keep]


def with_dummies(data, predictors, effects, weights=None, **options):
    """By statsmodels, with the predictors first and no redundant dummy."""
    every = dummies(data, effects)
    basis = np.linalg.svd(every, full_matrices=False)[0][:, : np.linalg.matrix_rank(every)]
    X = np.column_stack([data[predictors].to_numpy(float), basis])
    return sm.WLS(data["y"].to_numpy(), X, data[weights] if weights else 1.0).fit(**options)


def batches(data, size, seed=1):
    shuffled = data.sample(frac=1, random_state=seed)
    return [shuffled[start : start + size] for start in range(0, len(data), size)]
