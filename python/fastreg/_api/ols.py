"""Least squares in one call."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np

from fastreg._api.fit import Fit, warn_and_wrap
from fastreg._design.roles import Roles
from fastreg._errors import DataError
from fastreg._estimators.linear import check_singletons, estimate_of
from fastreg._passes.inputs import columns_by_name, is_table, model_rows, two_arguments
from fastreg._passes.runner import PassOptions
from fastreg._passes.totals import require_rows, sum_rows


def ols(
    X: Any = None,
    y: Any = None,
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
    singletons: Literal["drop", "keep"] = "drop",
    threads: int | None = None,
    progress: bool | None = None,
) -> Fit:
    """Fit a linear model by least squares, as `ols(X, y)` or `ols(formula, data)`.

    Fixed effects and instruments follow bars: "y ~ a | firm + year | price ~ z".

    Args:
        X: An array, list, Series or frame of shape (n,) or (n, p); or a formula.
        y: The response; or the formula's data: a dict, frame, stream, file or list of files.
        formula, data: The same two, for those who prefer to name them.
        intercept: For arrays; a formula says `- 1`.
        weights: Precision weights, or their column's name. A weight of 0 is no observation.
        freq_weights: Counts, or their column's name: the same as repeating each row.
        missing: Whether rows with a missing value are dropped and counted, or refused.
        cov_type: "nonrobust", "HC0" to "HC3", "cluster" or "HAC". All but the first read twice.
            By default it is "nonrobust", or "cluster" with `cluster`.
        cluster: Each row's group, or that column's name; or a list of two or three of those.
        maxlags: For "HAC": how many rows apart errors may still be correlated.
        singletons: Whether rows that are alone in a level of a fixed effect are dropped.
        threads: By default the CPUs that the process may use. Results do not depend on it.
        progress: A bar for files and streams; by default only on a terminal, for long reads.

    >>> fr.ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).params
    array([2.2, 0.6])
    >>> fr.ols("y ~ g", {"y": [1, 3, 7, 9], "g": ["a", "a", "b", "b"]}).coef
    {'Intercept': 2.0, 'g[T.b]': 6.0}
    """
    options = PassOptions.checked(missing, threads, progress)
    roles = Roles.of(weights, freq_weights)
    X, y = two_arguments(X, y, formula, data)
    if cluster is not None:
        roles = roles._replace(clusters=_clusters(cluster, has_names=isinstance(X, str)))
    check_singletons(singletons)
    rows = model_rows(X, y, roles, intercept, takes_bars=True)
    cov_type = _cov_type(cov_type, cluster is not None)
    if cov_type == "nonrobust" and cluster is None and maxlags is None:
        totals = require_rows(sum_rows(rows, options))
        return warn_and_wrap(estimate_of(totals, options, singletons, rows)[0])

    from fastreg._inference.sandwich import check_sandwich, with_sandwich

    check_sandwich(rows, cov_type, maxlags)
    totals = require_rows(sum_rows(rows, options))
    rows = rows.with_design(totals.design)
    estimate, stages = estimate_of(totals, options, singletons, rows)
    del totals  # with its combinations of levels
    return warn_and_wrap(with_sandwich(estimate, stages, rows, options, cov_type, maxlags))


def _cov_type(given: str | None, has_clusters: bool) -> str:
    if given is None:
        return "cluster" if has_clusters else "nonrobust"
    if not isinstance(given, str):
        return given
    return given.upper() if given.upper().startswith("H") else given.lower()


def _clusters(cluster: Any, has_names: bool) -> dict[str, Any]:
    """By what messages call them. A short list of text names columns unless it repeats one."""
    ways = [cluster]
    if is_table(cluster):
        ways = list(columns_by_name(cluster).values())
    elif isinstance(cluster, np.ndarray) and cluster.ndim == 2:
        ways = list(cluster.T)
    elif isinstance(cluster, list | tuple) and all(hasattr(each, "__len__") for each in cluster):
        names = [each for each in cluster if isinstance(each, str)]
        if len(set(names)) == len(names) <= (8 if has_names else 3):
            ways = list(cluster)
    if not 1 <= len(ways) <= 3:
        raise DataError(f"cluster takes one to three names or vectors, not {len(ways):,}.")
    if len(ways) == 1:
        return {"cluster": ways[0]}
    return {
        f"cluster {each}" if isinstance(each, str) else f"cluster[{j}]": each
        for j, each in enumerate(ways)
    }
