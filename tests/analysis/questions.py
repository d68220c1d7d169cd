"""An experiment, and each kind of fit of it here and in statsmodels."""

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

import fastreg as fr


def experiment(rows=240, seed=0):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.uniform(1, 3, (rows, 3)), columns=["a", "b", "w"]).assign(
        g=rng.choice(list("pqr"), rows),
        h=rng.choice(["u", "v"], rows),
        f=rng.random(rows) < 0.4,
        k=rng.integers(1, 5, rows),
        school=rng.integers(0, 30, rows),
    )
    noise = rng.normal(size=rows) * data.a
    return data.assign(y=data.a * (data.g == "q") + np.log(data.b) * data.f + data.a**2 + noise)


DATA = experiment()
COVARIANCES = {
    "classical": ({}, {}),
    "weighted": ({"weights": "w"}, {}),
    "HC3": ({"cov_type": "HC3"}, {"cov_type": "HC3"}),
    "cluster": (
        {"cov_type": "cluster", "cluster": "school"},
        {"cov_type": "cluster", "cov_kwds": {"groups": DATA.school}},
    ),
    "HAC": ({"cov_type": "HAC", "maxlags": 3}, {"cov_type": "HAC", "cov_kwds": {"maxlags": 3}}),
}


def both(formula, kind="classical"):
    ours, theirs = COVARIANCES[kind]
    in_patsy = formula.replace("log(", "np.log(").replace("^", "**")
    model = smf.wls(in_patsy, DATA, weights=DATA.w if "weights" in ours else 1.0)
    return fr.ols(formula, DATA, **ours), model.fit(use_t=True, **theirs)
