"""Many fits in one call: by group, by window and by response."""

from __future__ import annotations

from functools import partial
from typing import Any, Literal

from fastreg._api.fits import Fits
from fastreg._api.ols import _clusters, _cov_type
from fastreg._design.roles import Roles
from fastreg._errors import DataError
from fastreg._estimators.many.grouped import fit_groups
from fastreg._estimators.many.groups import SummingGroups
from fastreg._estimators.many.keys import column_names, key_roles, named_keys
from fastreg._estimators.many.responses import Responses, fit_responses, with_robust_errors
from fastreg._estimators.many.rolling import fit_windows
from fastreg._estimators.many.windows import Windows
from fastreg._passes.inputs import is_table, model_rows, two_arguments
from fastreg._passes.rows import Rows
from fastreg._passes.runner import PassOptions, run
from fastreg._passes.totals import Weighting
from fastreg._sources.alignment import check_in_step
from fastreg._sources.distributed import engine_of, rows_needed


def ols_by(
    X: Any = None,
    y: Any = None,
    *,
    by: Any,
    formula: str | None = None,
    data: Any = None,
    intercept: bool = True,
    weights: Any = None,
    freq_weights: Any = None,
    missing: Literal["drop", "raise"] = "drop",
    cov_type: str | None = None,
    cluster: Any = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Fits:
    """Fit one model to each group, as `ols_by(formula, data, by=)` or `ols_by(X, y, by=)`.

    `by` is a column's name or each row's label; or several of either, in a list, dict or frame.
    The rows need not be sorted. One whose key is missing is in no group. The other arguments are
    those of `ols`, with HC0 to HC3 or one way of clusters.

    >>> fits = fr.ols_by("body_mass_g ~ flipper_length_mm", "examples/penguins.csv", by="species")
    >>> fits.keys.tolist(), fits.nobs.tolist()
    (['Adelie', 'Chinstrap', 'Gentoo'], [151, 68, 123])
    >>> round(fits["Gentoo"].coef["flipper_length_mm"], 1)
    54.6
    """
    options = PassOptions.checked(missing, threads, progress)
    X, data = two_arguments(X, y, formula, data)
    keys = named_keys(by, has_names=isinstance(X, str) or is_table(X))
    roles = _with_clusters(Roles(weights, freq_weights, group_keys=key_roles(keys)), cluster, X)
    rows = model_rows(X, data, roles, intercept)
    if (kind := _cov_type(cov_type, bool(roles.clusters))) != "nonrobust":
        from fastreg._estimators.many import robust

        robust.check_errors(kind, len(roles.clusters))
    cov_type = _checked_errors(rows, cov_type, None)
    groups, unkeyed = run(rows, SummingGroups(options)) or (None, 0)
    found = fit_groups(groups, column_names(keys), Weighting.of(roles), unkeyed, options)
    if cov_type != "nonrobust":
        found = robust.with_robust_errors(found, rows, options, cov_type)
    return Fits(found)


def rolling_ols(
    X: Any = None,
    y: Any = None,
    window: Any = None,
    *,
    by: Any = None,
    on: Any = None,
    halflife: Any = None,
    min_nobs: int | None = None,
    expanding: bool = False,
    formula: str | None = None,
    data: Any = None,
    intercept: bool = True,
    weights: Any = None,
    freq_weights: Any = None,
    missing: Literal["drop", "raise"] = "drop",
    threads: int | None = None,
    progress: bool | None = None,
) -> Fits:
    """Fit a model to the window that ends at each row, from `(X, y)` or `(formula, data)`.

    Args:
        window: Its length in input rows, complete or not; or a time such as "90d", for the rows in
            (t - window, t]. With None it holds every row so far.
        by: As for `ols_by`. A window holds the rows of one group.
        on: The dates, times or numbers that order the rows, or their column's name.
        halflife: The age, in rows or as a time, at which a row weighs half as much.
        min_nobs: The fewest observations that get a fit; by default one for each coefficient.
        expanding: Whether to fit the first rows too, before a window of rows has filled.

    The fits are in the order of the input rows. The other arguments are those of `ols`.

    >>> fr.rolling_ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5], window=3).params[:, 1]
    array([nan, nan, 1.5, 0. , 0. ])
    """
    options = PassOptions.checked(missing, threads, progress)
    windows = Windows.checked(window, halflife, min_nobs, expanding, freq_weights is not None)
    X, data = two_arguments(X, y, formula, data)
    keys = {} if by is None else named_keys(by, has_names=isinstance(X, str) or is_table(X))
    roles = Roles.of(weights, freq_weights)
    if labels := key_roles(keys) | ({} if on is None else {"on": on}):
        roles = roles._replace(group_keys=labels)
    return Fits(fit_windows(model_rows(X, data, roles, intercept), windows, keys, on, options))


def ols_multi(
    X: Any = None,
    Y: Any = None,
    *,
    formula: str | None = None,
    data: Any = None,
    intercept: bool = True,
    weights: Any = None,
    freq_weights: Any = None,
    missing: Literal["drop", "raise"] = "drop",
    cov_type: str | None = None,
    cluster: Any = None,
    maxlags: int | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Fits:
    """Fit several responses on the same predictors, as `ols_multi(X, Y)` with an array or frame of
    them, or as `ols_multi("a + b ~ x", data)`. The options are those of `ols`.

    A value that one response lacks costs the others nothing.

    >>> fits = fr.ols_multi([1, 2, 3, 4, 5], {"a": [2, 4, 5, 4, 5], "b": [9, 7, 4, 3, 2]})
    >>> fits.params
    array([[ 2.2,  0.6],
           [10.4, -1.8]])
    >>> fits["b"].df_resid
    3
    """
    options = PassOptions.checked(missing, threads, progress)
    X, Y = two_arguments(X, Y, formula, data)
    if X is None or Y is None:
        raise DataError("Pass two arguments: X and Y, or a formula and its data.")
    roles = _with_clusters(Roles.of(weights, freq_weights), cluster, X)
    if isinstance(X, str):
        from fastreg._estimators.many.response_formula import fit_formula, formula_rows

        rows, variables = formula_rows(X, Y, roles, intercept)
        cov_type = _checked_errors(rows, cov_type, maxlags)
        found, rows_of = fit_formula(rows, variables, options), partial(_same, rows)
    else:
        if engine := engine_of(X):
            raise rows_needed(engine)
        check_in_step({"X": X, "Y": Y, **roles.given()})
        responses = Responses.of(Y)
        rows = responses.rows(X, roles, intercept)
        cov_type = _checked_errors(rows, cov_type, maxlags)
        found, rows_of = (
            fit_responses(rows, responses, options),
            partial(responses.rows_of, rows, options),
        )
    if cov_type != "nonrobust":
        found = with_robust_errors(found, rows_of, options, cov_type, maxlags)
    return Fits(found)


def _same(rows: Rows, _: int) -> Rows:
    return rows


def _with_clusters(roles: Roles, cluster: Any, X: Any) -> Roles:
    if cluster is None:
        return roles
    return roles._replace(clusters=_clusters(cluster, has_names=isinstance(X, str)))


def _checked_errors(rows: Rows, cov_type: str | None, maxlags: int | None) -> str:
    kind = _cov_type(cov_type, bool(rows.roles.clusters))
    if kind != "nonrobust" or rows.roles.clusters or maxlags is not None:
        from fastreg._inference.sandwich import check_sandwich

        check_sandwich(rows, kind, maxlags)
    return kind
