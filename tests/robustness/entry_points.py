"""Every way to a result, each called as `run(formula, *chunks, **options)`."""

import pickle
from collections import namedtuple
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
from commands import command, written

import fastreg as fr
from pieces import merged_fit

# `lacks` names the options and kinds of data that it does not take, or slow checks that it leaves
# to a like entry point. `gives` names the members of its result, unless that is a whole fit.
EntryPoint = namedtuple("EntryPoint", "run lacks gives", defaults=("", None))
PRINTED = "params bse tvalues pvalues log10_pvalues rsquared df_resid nobs"
ROW = PRINTED + " resid_sd names"


def stored(form, *chunks):
    if form == "memory":
        return list(chunks)
    return [written(chunk, f"part{i}.{form}") for i, chunk in enumerate(chunks)]


def flags(options):
    return [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]


def ols_on(convert, lacks=""):
    def run(formula, *chunks, **options):
        parts = stored(convert, *chunks) if isinstance(convert, str) else [*map(convert, chunks)]
        return fr.ols(formula, parts if parts[1:] else parts[0], **options)

    return EntryPoint(run, lacks)


def lazy_frame(table):
    import polars as pl  # not at the top, since it crashes under ThreadSanitizer

    return pl.LazyFrame(table)


def rows(*chunks):
    for chunk in chunks:
        yield from (
            {name: chunk[name][i : i + 1] for name in chunk} for i in range(len(chunk["y"]))
        )


def matrix(columns):
    stack = np.ma.column_stack if any(map(np.ma.is_masked, columns.values())) else np.column_stack
    return stack(list(columns.values()))


def as_given(columns):
    return matrix(columns) if len(columns) > 1 else columns["x1"]


def on_arrays(call, lacks="", gives=None, predictors=matrix):
    """Passes the columns x1, x2, ... as X, and each option's column in place of its name."""

    def run(formula, table, **options):
        options = {option: table[name] for option, name in options.items()}
        options |= {"intercept": False} if formula.endswith("- 1") else {}
        X = predictors({name: column for name, column in table.items() if name[0] == "x"})
        return call(X, table["y"], **options)

    unnamed = "" if predictors in (dict, pd.DataFrame) else "names"
    return EntryPoint(run, f"formula cov_type {unnamed} {lacks}", gives)


def updated(X, y, intercept=True, **options):
    return fr.Accumulator(intercept=intercept).update(X, y, **options).fit()


def added(formula, *chunks, **options):
    return sum(fr.accumulate(formula, chunk, **options) for chunk in chunks).fit()


def loaded(formula, *chunks, **options):
    for i, chunk in enumerate(chunks):
        fr.accumulate(formula, chunk, **options).save(f"{i}.fastreg")
    return sum(fr.load(f"{i}.fastreg") for i in range(len(chunks))).fit()


def all_columns_kept(X, y, **options):
    return fr.stepwise(X, y, keep=[f"x{j + 1}" for j in range(X.shape[1])], **options).fit


def all_terms_kept(formula, *chunks, **options):
    terms = formula.removeprefix("y ~ ").removesuffix(" - 1").split(" + ")
    return fr.stepwise(formula, list(chunks), keep=terms, **options).fit


def one_group(formula, *chunks, **options):
    keyed = [{**chunk, "k": [7] * len(chunk["y"])} for chunk in chunks]
    return fr.ols_by(formula, keyed, by="k", **options)[7]


def estimated(X, y, intercept=True, weights=None):
    return fr.sklearn.LinearRegression(fit_intercept=intercept).fit(X, y, weights).result_


def fit_command(formula, *chunks, **options):
    arguments = *stored("csv", *chunks), "--json", "--save", "model.fastreg", *flags(options)
    printed, fit = command("fit", formula, *arguments), fr.load("model.fastreg")
    for name in PRINTED.split():
        assert np.array_equal(np.array(printed[name], float), getattr(fit, name), equal_nan=True)
    return fit


def best_subset(x, y, **options):
    (adjusted,) = fr.best_subsets(x, y, **options)["rsquared_adj"]
    return SimpleNamespace(rsquared_adj=adjusted)


def matrix_entry(x, y, **options):
    return fr.corr_matrix({"x": x, "y": y}, **options).pair(0, 1)


def corr_of_rows(formula, table, weights=None):
    parts = (fr.Accumulator().update(r["x1"], r["y"], r.get(weights)) for r in rows(table))
    return sum(parts).corr_matrix().pair(0, 1)


def corr_command(formula, table, **options):
    printed = command("corr", written(table), "--json", *flags(options))
    r, pvalue = (np.array(printed[name], float)[0, 1] for name in ("r", "pvalues"))
    return SimpleNamespace(r=r, pvalue=pvalue)


OLS = {
    "arrays": on_arrays(fr.ols, predictors=as_given),
    "matrix": on_arrays(fr.ols),
    "pickled": on_arrays(lambda X, y, **o: pickle.loads(pickle.dumps(fr.ols(X, y, **o)))),
    "merged": on_arrays(merged_fit, "mask freq_weights", predictors=as_given),
    "series": on_arrays(lambda X, y, **o: fr.ols(X, pd.Series(y), **o), predictors=pd.DataFrame),
    "dict": ols_on(dict),
    "pandas": ols_on(pd.DataFrame, "then"),
    "polars": ols_on(lazy_frame, "mask then"),
    "arrow": ols_on(pa.table, "then"),
    "stream": EntryPoint(
        lambda f, *chunks, **o: fr.ols(f, rows(*chunks), **o), "long cov_type then"
    ),
    "csv": ols_on("csv", "categories"),
    "parquet": ols_on("parquet"),
}
ENTRY_POINTS = OLS | {
    "Accumulator": on_arrays(updated),
    "accumulate": EntryPoint(added, "cov_type then"),
    "load": EntryPoint(loaded, "cov_type"),
    "command": EntryPoint(fit_command, "categories"),
    "sklearn": on_arrays(estimated, "freq_weights"),
    "sklearn frame": on_arrays(estimated, "freq_weights", predictors=pd.DataFrame),
    "stepwise": on_arrays(all_columns_kept),
    "stepwise formula": EntryPoint(all_terms_kept, "cov_type"),
    "ols_by": on_arrays(lambda X, y, **o: fr.ols_by(X, y, by=np.zeros(len(y)), **o), gives=ROW),
    "ols_by formula": EntryPoint(one_group, "cov_type"),
    "ols_multi": on_arrays(lambda X, y, **o: fr.ols_multi(X, matrix({0: y, 1: y}), **o), gives=ROW),
    "ols_multi named": on_arrays(
        lambda X, y, **o: fr.ols_multi(X, {"y": y}, **o)["y"], predictors=dict
    ),
    "rolling_ols": on_arrays(lambda X, y, **o: fr.rolling_ols(X, y, len(y), **o), gives=ROW),
    "expanding": on_arrays(fr.rolling_ols, gives=ROW),
    "expanding formula": EntryPoint(
        lambda formula, *chunks, **o: fr.rolling_ols(formula, list(chunks), **o), "cov_type", ROW
    ),
    "best_subsets": on_arrays(best_subset, "degenerate", "rsquared_adj", as_given),
    "corr": on_arrays(fr.corr, "", "r pvalue", as_given),
    "corr_matrix": on_arrays(matrix_entry, "", "r pvalue", as_given),
    "corr of rows": EntryPoint(corr_of_rows, "repeats", "r pvalue"),
    "corr command": EntryPoint(corr_command, "repeats", "r pvalue"),
}
