"""Each library at its best. A peer takes X and y, converts them untimed, and returns the call
to time, which gives the coefficients with the intercept first. Where a library has several ways,
all are run and the fastest counts."""

from functools import partial

import numpy as np

import fastreg as fr
from workloads import columns


def fastreg(X, y, **options):
    def fit():
        result = fr.ols(X, y, **options)
        return result.params, result.bse, result.pvalues

    return lambda: fit()[0]


def with_ones(*parts, order="F"):
    return np.asarray(np.column_stack([np.ones(len(parts[0])), *parts]), order=order)


def solved(sums):
    return np.linalg.solve(sums[:-1, :-1], sums[:-1, -1])


def numpy_one_product(X, y, order):
    A = with_ones(X, y, order=order)
    return lambda: solved(A.T @ A)


def numpy_in_blocks(form, vectors, weights=None, has_gaps=False):
    """Of the columns that `form` makes of `vectors`, in blocks that stay in the cache."""
    sums, step = 0, 1 << 14
    for start in range(0, len(vectors[0]), step):
        formed = form(*(each[start : start + step] for each in vectors))
        block = np.array([np.ones(len(formed[0])), *formed], float)
        if weights is not None:
            block *= np.sqrt(weights[start : start + step])
        if has_gaps:
            block[:, np.isnan(block).any(axis=0)] = 0
        sums = sums + block @ block.T
    return solved(sums)


def numpy_within_levels(labels, table):
    """The slopes of a pandas factor's model, from the sums by level of `table`, which is [X, y]."""
    codes = labels.cat.codes.to_numpy() if labels.dtype == "category" else labels.factorize()[0]
    codes = codes.astype(np.intp, copy=False)
    totals = np.array([np.bincount(codes, column) for column in table.T])
    return solved(table.T @ table - totals / np.bincount(codes) @ totals.T)


def numpy_separate_products(X, y):
    ones = np.ones(len(y))
    x = X[:, 0] if X.shape[1] == 1 else X  # dot products are faster than thin matrices

    def fit():
        sums = np.empty((X.shape[1] + 1,) * 2)
        sums[0, 0], sums[1:, 1:] = len(y), x.T @ x
        sums[0, 1:] = sums[1:, 0] = ones @ x
        return np.linalg.solve(sums, np.r_[ones @ y, y @ x])

    return fit


def lstsq(X, y):
    A = with_ones(X)
    return lambda: np.linalg.lstsq(A, y, rcond=None)[0]


def linregress(X, y):
    from scipy.stats import linregress

    return lambda: linregress(X[:, 0], y)[1::-1]


def statsmodels(X, y):
    from statsmodels.api import OLS

    A = with_ones(X)
    return lambda: OLS(y, A, hasconst=True).fit().params


def estimator(X, y, module, order):
    model, X = __import__(f"{module}.linear_model").linear_model, np.asarray(X, order=order)

    def fit():
        fitted = model.LinearRegression().fit(X, y)
        return np.r_[fitted.intercept_, fitted.coef_]

    return fit


def polars_frame(X, y):
    import polars

    frame = polars.DataFrame(columns(np.asfortranarray(X), y))
    return frame, frame.columns[:-1]


def polars_ds(X, y, solver):
    import polars_ds

    frame, names = polars_frame(X, y)
    if solver == "simple":
        query = polars_ds.simple_lin_reg("x1", "y", add_bias=True)
    else:
        query = polars_ds.lin_reg(*names, target="y", add_bias=True, solver=solver)
    return lambda: np.roll(frame.select(query).item(), 1)


def polars_ols(X, y):
    from polars_ols import OLSKwargs, compute_least_squares

    frame, names = polars_frame(X, y)
    query = compute_least_squares(
        "y",
        *names,
        add_intercept=True,
        mode="coefficients",
        ols_kwargs=OLSKwargs(solve_method="chol"),
    )
    return lambda: np.roll(list(frame.select(query).item().values()), 1)


def duckdb_regr(X, y):
    import duckdb

    connection = duckdb.connect()
    connection.register("frame", polars_frame(X, y)[0].to_arrow())
    connection.execute("create table data as from frame")
    query = "select regr_intercept(y, x1), regr_slope(y, x1) from data"
    return lambda: connection.execute(query).fetchone()


def normal_equations(X, y):
    return {
        (NORMAL_EQUATIONS, "one product, by columns"): numpy_one_product(X, y, "F"),
        (NORMAL_EQUATIONS, "one product, by rows"): numpy_one_product(X, y, "C"),
        (NORMAL_EQUATIONS, "separate products"): numpy_separate_products(X, y),
    }


NORMAL_EQUATIONS = "NumPy normal equations"
ANY_WIDTH = {
    ("numpy.linalg.lstsq", ""): lstsq,
    ("statsmodels", ""): statsmodels,
    ("scikit-learn", ""): partial(estimator, module="sklearn", order="F"),
    ("scikit-learn-intelex", "by columns"): partial(estimator, module="sklearnex", order="F"),
    ("scikit-learn-intelex", "by rows"): partial(estimator, module="sklearnex", order="C"),
    ("polars-ds", "Cholesky"): partial(polars_ds, solver="cholesky"),
    ("polars-ds", "QR"): partial(polars_ds, solver="qr"),
    ("polars-ols", "Cholesky"): polars_ols,
}
ONE_PREDICTOR = {
    ("scipy.stats.linregress", ""): linregress,
    ("polars-ds", "simple"): partial(polars_ds, solver="simple"),
    ("DuckDB regr_*", ""): duckdb_regr,
}
