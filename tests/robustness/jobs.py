"""Every kind of work that reaches the extension, and a way to run a test in its own process."""

import inspect
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np

import fastreg as fr


def sample(rows, columns=2):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, columns))
    return {f"x{j + 1}": x for j, x in enumerate(X.T)} | {
        "y": X[:, 0] + rng.normal(size=rows),
        "w": rng.uniform(1, 2, rows),
        "g": np.arange(rows) % 3,
    }


def arrays(data):
    return np.column_stack([data[name] for name in data if name[0] == "x"]), data["y"]


def halves(data):
    return [{name: column[start::2] for name, column in data.items()} for start in (0, 1)]


MODEL = "y ~ . - w - g + x1:C(g)"


def analyse(data, **options):
    fit = fr.ols(MODEL, data, weights="w", **options)
    return fit.cov_params(), fit.anova_terms()["df"], fit.importance()["vif"]


def predict(data, **options):
    fit = fr.ols(MODEL, data, **options)
    return fit.predict(data), fit.predict_interval(data)["mean_se"], fit.score(data, **options).mae


def ask(data, **options):
    fit = fr.ols(MODEL, data, cov_type="HC1", **options)
    effects = fit.marginal_effects(data, weights="w", **options)
    return effects["std_error"], fit.test(["x1 = x2", "x1 * x2"]).fvalue


def diagnose(data, **options):
    result = fr.ols(MODEL, data, **options).diagnose(data)
    return result.rows["leverage"], result.reset.statistic, result.durbin_watson


def accumulate(data, **options):
    acc = sum(fr.accumulate(MODEL, half, **options) for half in halves(data))
    return acc.sums.lxx, pickle.loads(pickle.dumps(acc.fit())).params


def panel(data, **options):
    model, data = "y ~ w | g + h | x1 ~ x2", data | {"h": np.arange(len(data["y"])) // 4}
    fit = fr.ols(model, halves(data), cluster=["g", "h"], **options)
    stored = pickle.loads(pickle.dumps(fr.accumulate(model, data, weights="w", **options)))
    again = pickle.loads(pickle.dumps(stored.fit()))
    return fit.bse, fit.fixed_effects()["estimate"], again.predict(data)


def robust(cov_type, **needs):
    def job(data, **options):
        return fr.ols(MODEL, halves(data), cov_type=cov_type, **needs, **options).bse

    return job


def multi(data, **options):
    X, y = arrays(data)
    return fr.ols_multi(X, np.column_stack([y, data["w"]]), **options).params


def by_group(data, **options):
    data = data | {"t": np.arange(len(data["y"])).astype("M8[D]")[::-1]}
    windows = fr.rolling_ols("y ~ x1", data, "20d", by="g", on="t", halflife=5, **options)
    sums = fr.accumulate("y ~ x1", data, by="g", **options).decay(0.5).update(data)
    decayed = pickle.loads(pickle.dumps(sums)).fit()[0]
    kinds = {"cov_type": "HC3"}, {"cluster": np.arange(len(data["y"])) // 4}
    robust = [fr.ols_by("y ~ x1", data, by="g", **kind, **options).bse for kind in kinds]
    return windows.predict(data, lag=1), decayed.bse, *robust


JOBS = {
    "ols": lambda data, **options: fr.ols(*arrays(data), **options).params,
    "analyse": analyse,
    "predict": predict,
    "ask": ask,
    "diagnose": diagnose,
    "accumulate": accumulate,
    "panel": panel,
    "HC3": robust("HC3"),
    "cluster": robust("cluster", cluster="g"),
    "HAC": robust("HAC", maxlags=2),
    "corr_matrix": lambda data, **options: fr.corr_matrix(data, **options).r,
    "stepwise": lambda data, **options: fr.stepwise(*arrays(data), **options).fit.params,
    "best_subsets": lambda data, **options: fr.best_subsets(*arrays(data), **options)["cp"],
    "lasso": lambda data, **options: fr.lasso(MODEL, data, folds=3, **options).path["cv_mse"],
    "cross_validate": lambda data, **options: [
        fr.cross_validate(*arrays(data), folds=3, **options).mse
    ],
    "ols_by": lambda data, **options: fr.ols_by("y ~ x1", halves(data), by="g", **options)[0].bse,
    "rolling_ols": lambda data, **options: fr.rolling_ols(*arrays(data), 12, **options).params,
    "ols_multi": multi,
    "by_group": by_group,
}


def bits(result):
    return b"".join(map(bits, result)) if type(result) is tuple else np.asarray(result).tobytes()


def in_own_process(function):
    """For work that limits the process or might crash it. Its output is shown if it fails."""
    path = Path(inspect.getfile(function))
    code = f"import {path.stem}; {path.stem}.{function.__name__}()"
    command = [sys.executable, "-X", "faulthandler", "-c", code]
    done = subprocess.run(command, cwd=path.parent, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout[-1000:] + done.stderr[:6000]
