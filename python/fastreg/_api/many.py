"""Many fits in one call: by group, by window and by response."""

from __future__ import annotations

from typing import Any, Literal

from fastreg._api.fits import Fits
from fastreg._design.roles import Roles
from fastreg._errors import DataError
from fastreg._estimators.many.grouped import fit_groups
from fastreg._estimators.many.keys import named_keys
from fastreg._estimators.many.responses import Responses, fit_responses
from fastreg._estimators.many.rolling import Windows, fit_windows
from fastreg._passes.inputs import is_table, model_rows, two_arguments
from fastreg._passes.runner import PassOptions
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
    threads: int | None = None,
    progress: bool | None = None,
) -> Fits:
    """Fit one model to each group, as `ols_by(formula, data, by=)` or `ols_by(X, y, by=)`.

    `by` is a column's name or each row's label; or several of either, in a list, dict or frame.
    The rows need not be sorted. One whose key is missing is in no group. The other arguments are
    those of `ols`.

    >>> fits = fr.ols_by("body_mass_g ~ flipper_length_mm", "examples/penguins.csv", by="species")
    >>> fits.keys.tolist(), fits.nobs.tolist()
    (['Adelie', 'Chinstrap', 'Gentoo'], [151, 68, 123])
    >>> round(fits["Gentoo"].coef["flipper_length_mm"], 1)
    54.6
    """
    options = PassOptions.checked(missing, threads, progress)
    X, data = two_arguments(X, y, formula, data)
    key_columns = named_keys(by, has_names=isinstance(X, str) or is_table(X))
    keys = {f"by ({name!r})": each for name, each in key_columns.items()}
    rows = model_rows(X, data, Roles(weights, freq_weights, group_keys=keys), intercept)
    return Fits(fit_groups(rows, list(key_columns), options))


def rolling_ols(
    X: Any = None,
    y: Any = None,
    window: int | None = None,
    *,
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
        window: Its length in input rows, complete or not. With None it holds every row so far.
        min_nobs: The fewest observations that get a fit; by default one for each coefficient.
        expanding: Whether to fit the first rows too, before the window has filled.

    The other arguments are those of `ols`.

    >>> fr.rolling_ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5], window=3).params[:, 1]
    array([nan, nan, 1.5, 0. , 0. ])
    """
    options = PassOptions.checked(missing, threads, progress)
    windows = Windows.checked(window, min_nobs, expanding, has_counts=freq_weights is not None)
    rows = model_rows(
        *two_arguments(X, y, formula, data), Roles.of(weights, freq_weights), intercept
    )
    return Fits(fit_windows(rows, windows, options))


def ols_multi(
    X: Any,
    Y: Any,
    *,
    intercept: bool = True,
    weights: Any = None,
    freq_weights: Any = None,
    missing: Literal["drop", "raise"] = "drop",
    threads: int | None = None,
) -> Fits:
    """Fit each column of Y, an array or frame, on the same X. The options are those of `ols`.

    A value that one response lacks costs the others nothing.

    >>> fits = fr.ols_multi([1, 2, 3, 4, 5], {"a": [2, 4, 5, 4, 5], "b": [9, 7, 4, 3, 2]})
    >>> fits.params
    array([[ 2.2,  0.6],
           [10.4, -1.8]])
    >>> fits["b"].df_resid
    3
    """
    options, roles = PassOptions.checked(missing, threads, None), Roles.of(weights, freq_weights)
    if isinstance(X, str):
        raise DataError("ols_multi takes X and Y as arrays or frames, not a formula.")
    if engine := engine_of(X):
        raise rows_needed(engine)
    check_in_step({"X": X, "Y": Y, **roles.given()})
    responses = Responses.of(Y)
    return Fits(fit_responses(responses.rows(X, roles, intercept), responses, options))
