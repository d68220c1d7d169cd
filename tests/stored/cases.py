"""The models that each format version keeps as files, with the numbers that they gave.

    python tests/stored/cases.py FOLDER

Run it once for a new version, with the build that introduces it. Never write a folder again.
"""

import json
import pickle
import random
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import fastreg as fr
from fastreg.sklearn import Lasso, LinearRegression

FIRST_ROWS = 80
"""The rows that a stored accumulator or estimator holds; the rest are for updating it."""


def table():
    draw, rows = random.Random(1).random, np.arange(120)  # unlike NumPy's, this stream is fixed
    x, z, w, noise, spare = (np.array([draw() for _ in rows]) for _ in range(5))
    start = pd.Timestamp("2024-03-01") + pd.to_timedelta((spare * 9e6).astype(int), "s")
    person = rows % 6
    data = {
        "x": x,
        "z": z + 1,
        "gaps": np.where(rows % 11 == 3, np.nan, spare),
        "batch": np.where(rows % 11 == 3, 2, rows % 2).astype(str),
        "w": w + 0.5,
        "n": rows % 3 + 1,
        "f": noise + x > 1,
        "g": np.array(list("abc"))[(z * 3).astype(int)],
        "town": np.where(w > 0.5, "Zu\u0308rich", "Bern"),
        "size": pd.Categorical.from_codes(rows % 3, ["small", "medium", "large"]),
        "person": person,
        "school": np.array([9, 12, 12, 16, 10, 18])[person],
        "period": rows // 30,
        "treated": (person < 3).astype(float),
        "start": start,
        "end": start + pd.to_timedelta((w * 3600).astype(int), "s"),
        "zoned": start.tz_localize("Asia/Tokyo"),
        "day": start.normalize()[rows % 4],
        "wait": pd.to_timedelta((z * 9000).astype(int), "s"),
        "seconds": 1.7e9 + np.round(x * 900),
        "lon": (-73.98 + (x - 0.5) / 10).astype("f4"),
        "stamp": (20240101 + rows % 30).astype("f4"),
        "y": 1 + 2 * x + 8 * (x - 0.5) ** 2 - z + person / 4 + noise,
    }
    return pd.DataFrame(data)


MODELS = {
    "booleans": ("y ~ x + f", {}),
    "boolean-slopes": ("y ~ f + f:x", {}),
    "boolean-alone": ("y ~ 0 + f", {}),
    "dates": ("y ~ start + x", {}),
    "zoned": ("y ~ zoned * g", {}),
    "durations": ("y ~ wait + x", {}),
    "time-arithmetic": ("y ~ start + end + I(end - start)", {}),
    "date-levels": ("y ~ x + C(day)", {}),
    "interactions": ("y ~ x * z * g + size", {}),
    "lost-slope": ("y ~ x:z + x:g", {}),
    "explained-number": ("y ~ school + x + C(person)", {}),
    "event-study": ("y ~ treated:C(period, ref=1) + C(person) + C(period)", {}),
    "functions": ("log(y + 1) ~ poly(x, 3, raw=TRUE) + sqrt(z) + gaps", {}),
    "square-of-seconds": ("y ~ seconds + I(seconds^2)", {}),
    "cube-of-seconds": ("y ~ poly(seconds, 3, raw=TRUE)", {}),
    "float32-curve": ("y ~ lon + I(lon^2)", {}),
    "float32-response": ("stamp ~ x", {}),
    "decomposed-label": ("y ~ x + town", {}),
    "weights": ("y ~ x + g", {"weights": "w"}),
    "both-weights": ("y ~ x * f", {"weights": "w", "freq_weights": "n"}),
}
COVARIANCES = {
    **{kind: {"cov_type": kind} for kind in ("HC0", "HC1", "HC2", "HC3")},
    "cluster": {"cov_type": "cluster", "cluster": "period"},
    "HAC": {"cov_type": "HAC", "maxlags": 3},
}
PANELS = {
    "dropped-level": ("y ~ gaps + batch", {}),
    "one-effect": ("y ~ x + g | person", {"weights": "w"}),
    "effects": ("y ~ x + school | person + town^day", {}),
    "instruments": ("y ~ f | x ~ z + g", {}),
    "effects-and-instruments": ("y ~ f | person + size | x ~ z + gaps", {"freq_weights": "n"}),
}
"""From format 3 on."""
PENALIZED = {
    "lasso": ('y ~ x * C(g, ref="b") + f + start', {"keep": "f", "weights": "w"}),
    "ridge": ("y ~ x + z + size - 1", {"l1_ratio": 0, "penalty": 0.1, "standardize": False}),
    "positive": ("y ~ x + z + gaps", {"l1_ratio": 0.5, "positive": True, "folds": "period"}),
}
"""From format 3 on."""
SUBMODEL = ("y ~ x * g + f + gaps", 'x ~ f + C(g, ref="b") - 1')
FEATURES = {"plain": ["x", "z"], "redundant": ["x", "treated", "z", "treated"]}


def fits(data):
    for name, (formula, options) in MODELS.items():
        if name != "cube-of-seconds":  # only format 1 has a fit of it
            yield name, fr.ols(formula, data, **options)
    for name, options in COVARIANCES.items():
        yield name, fr.ols("y ~ school + x * f + g + C(person)", data, weights="w", **options)
    for name, (formula, options) in PANELS.items():
        yield name, fr.ols(formula, data, cluster=["period", "person"], **options)
    yield "decayed", fr.accumulate("y ~ x + g", data[:40]).decay(0.5).update(data[40:]).fit()
    yield "sub-model", fr.accumulate(SUBMODEL[0], data).fit(SUBMODEL[1])
    yield "stepwise", fr.stepwise("y ~ x + z + f + size + gaps", data).fit
    yield "arrays", fr.ols(data[["x", "f", "start"]], data["y"], intercept=False)


def numbers_of(fit, data):
    new = data[:7]
    limits = fit.fixed_effects()["estimate"] if fit.absorbed else _upper_limits(fit, new)
    return fit.to_dict() | {
        "cov_params": fit.cov_params().tolist(),
        "term_fvalues": fit.anova_terms()["fvalue"].tolist(),
        "predictions": fit.predict(new).tolist(),
        "upper_limits": limits.tolist(),  # or the effects, which have no intervals
    }


def _upper_limits(fit, new):
    return fit.predict_interval(new, weights=2.0)["obs_ci_upper"]


def penalized_numbers(model, data):
    others = {"predictions": model.predict(data[:3]), "elsewhere": model.at(0.03).params}
    return model.to_dict() | {name: values.tolist() for name, values in others.items()}


def many_fits(data):
    """From format 3 on, as is all that has groups or decay."""
    yield "groups", fr.ols_by("y ~ x + g", data, by=["f", "size"], cluster="period")
    yield "decayed-groups", grouped_sums(data).fit()
    yield "windows", fr.rolling_ols("y ~ x + g", data, "40d", by="town", on="start")
    yield "responses", fr.ols_multi("y + gaps ~ x + g", data, cov_type="HC1")


def grouped_sums(data):
    return fr.accumulate("y ~ x + g", data[:40], by=["day", "town"]).decay(0.5).update(data[40:])


def numbers_of_many(fits, data):
    names = ("params", "bse", "pvalues", "nobs", "status")
    numbers = {name: getattr(fits, name).ravel().tolist() for name in names}
    return numbers | {"predictions": fits.predict(data).ravel().tolist()}


def write(folder):
    folder.mkdir()
    data, numbers = table(), {}
    first = data[:FIRST_ROWS]

    def keep(name, state):
        state.save(folder / f"{name}.fastreg")
        return state

    def pickled(name, state):
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(state, 4))
        return state

    for name, fit in fits(data):
        numbers[f"fit-{name}"] = numbers_of(keep(f"fit-{name}", fit), data)
        if name in ("boolean-slopes", "zoned", "HC3", "sub-model"):
            pickled(f"fit-{name}", fit)
    for name, (formula, options) in (MODELS | PANELS).items():
        accumulator = keep(f"sums-{name}", fr.accumulate(formula, first, **options))
        sums = accumulator.sums
        numbers[f"sums-{name}"] = {"nobs": sums.n, "sum_y": sums.sum_y, "lyy": sums.lyy}
        if name in ("booleans", "dates", "weights"):
            pickled(f"sums-{name}", fr.accumulate(formula, first, **options))  # with no file's path
    for name, (formula, options) in PENALIZED.items():
        model = keep(
            f"penalized-{name}", fr.elastic_net(formula, data, **{"l1_ratio": 1} | options)
        )
        numbers[f"penalized-{name}"] = penalized_numbers(pickled(f"penalized-{name}", model), data)
    pickled("shrinking-lasso", Lasso(0.01).fit(first[["x", "z"]].to_numpy(), first["y"]))
    for name, many in many_fits(data):
        numbers[f"many-{name}"] = numbers_of_many(keep(f"many-{name}", many), data)
    by_group = keep("grouped-sums", grouped_sums(data))
    numbers["grouped-sums"] = numbers_of_many(by_group.fit(), data)
    for name, columns in FEATURES.items():
        for targets in ("y", ["y", "w"]):
            X, label = first[columns].to_numpy(), f"estimator-{name}-{len(targets)}"
            model = pickled(label, LinearRegression().fit(X, first[targets]))
            numbers[label] = {"predictions": model.predict(X[:5] + 1).tolist()}
    lines = ",\n".join(f"{json.dumps(name)}: {json.dumps(each)}" for name, each in numbers.items())
    (folder / "numbers.json").write_text(f"{{\n{lines}\n}}\n", encoding="ascii")


if __name__ == "__main__":
    warnings.simplefilter("ignore", fr.FitWarning)
    write(Path(sys.argv[1]))
