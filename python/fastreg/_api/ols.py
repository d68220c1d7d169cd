"""Least squares in one call."""

from __future__ import annotations

from typing import Any, Literal

from fastreg._api.fit import Fit, warn_and_wrap
from fastreg._design.roles import Roles
from fastreg._errors import DataError
from fastreg._estimators.least_squares import solve
from fastreg._passes.inputs import model_rows, two_arguments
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
    cov_type: str = "nonrobust",
    cluster: Any = None,
    maxlags: int | None = None,
    threads: int | None = None,
    progress: bool | None = None,
) -> Fit:
    """Fit a linear model by least squares, as `ols(X, y)` or `ols(formula, data)`.

    Args:
        X: An array, list, Series or frame of shape (n,) or (n, p); or a formula.
        y: The response; or the formula's data: a dict, frame, stream, file or list of files.
        formula, data: The same two, for those who prefer to name them.
        intercept: For arrays; a formula says `- 1`.
        weights: Precision weights, or their column's name. A weight of 0 is no observation.
        freq_weights: Counts, or their column's name: the same as repeating each row.
        missing: Whether rows with a missing value are dropped and counted, or refused.
        cov_type: "nonrobust", "HC0" to "HC3", "cluster" or "HAC". All but the first read twice.
        cluster: For "cluster": each row's group, or that column's name.
        maxlags: For "HAC": how many rows apart errors may still be correlated.
        threads: By default the CPUs that the process may use. Results do not depend on it.
        progress: A bar for files and streams; by default only on a terminal, for long reads.

    >>> fr.ols([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).params
    array([2.2, 0.6])
    >>> fr.ols("y ~ g", {"y": [1, 3, 7, 9], "g": ["a", "a", "b", "b"]}).coef
    {'Intercept': 2.0, 'g[T.b]': 6.0}
    """
    options = PassOptions.checked(missing, threads, progress)
    roles = Roles.of(weights, freq_weights)
    if cluster is not None:
        roles = roles._replace(clusters=_clusters(cluster))
    X, y = two_arguments(X, y, formula, data)
    rows = model_rows(X, y, roles, intercept)
    if cov_type == "nonrobust" and cluster is None and maxlags is None:
        return warn_and_wrap(solve(require_rows(sum_rows(rows, options)), options))

    from fastreg._inference.sandwich import check_sandwich, with_sandwich

    check_sandwich(rows, cov_type, maxlags)
    estimate = solve(require_rows(sum_rows(rows, options)), options)
    return warn_and_wrap(with_sandwich(estimate, rows, options, cov_type, maxlags))


def _clusters(cluster: Any) -> dict[str, Any]:
    if isinstance(cluster, list | tuple) and len(cluster) <= 2 and set(map(type, cluster)) == {str}:
        raise DataError(
            f"Clustering is one-way: pass one column's name, as cluster={cluster[0]!r}, or a label "
            "for each row. If one grouping lies within the other, name the coarser."
        )
    return {"cluster": cluster}
