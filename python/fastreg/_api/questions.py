"""The questions that a fit can be asked."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, overload

from fastreg._design.roles import Roles
from fastreg._format.table import Table
from fastreg._inference.distributions import checked_alpha
from fastreg._inference.statistics import Statistics
from fastreg._passes.runner import PassOptions

if TYPE_CHECKING:
    from fastreg._inference.contrasts import Contrast
    from fastreg._inference.hypotheses import FTest

Alternative = Literal["two-sided", "greater", "less"]


class Questions(Statistics):
    """The members of `Fit` that combine coefficients. All use the fit's own covariance."""

    __iter__ = None  # otherwise Python would try fit[0], fit[1] and so on

    @overload
    def test(self, hypothesis: str, alternative: Alternative = ...) -> Contrast: ...  # type: ignore[overload-overlap]
    @overload
    def test(self, hypothesis: Iterable[str], alternative: Alternative = ...) -> FTest: ...
    def test(
        self, hypothesis: str | Iterable[str], alternative: Alternative = "two-sided"
    ) -> Contrast | FTest:
        """A t test of one hypothesis about the coefficients, or the joint F test of a list.

        Each is arithmetic as in a formula, with or without "=". One that is not linear is tested
        by the delta method. "greater" is the alternative that its left side exceeds its right.

        >>> fit = fr.ols("y ~ g", {"y": [1, 3, 4, 6, 7, 9], "g": list("aabbcc")})
        >>> fit.test("g[T.c] = g[T.b]").estimate
        3.0
        >>> fit.test(["g[T.b] = 0", "g[T.c] = 0"])
        F(2, 3) = 9.000, p = 0.0540 (covariance: classical)
        """
        from fastreg._inference.contrasts import test

        return test(self._estimate, hypothesis, alternative)

    def __getitem__(self, name: str) -> Contrast:
        """One coefficient by name, with its error, test and interval, as from `test(name)`."""
        from fastreg._inference.contrasts import refuse_functions

        if not isinstance(name, str):
            raise TypeError(
                'A Fit is indexed by one name, as in fit["x"]. Positions are in params.'
            )
        refuse_functions(self._estimate, name)
        return self.test(name)

    def marginal_effects(
        self,
        data: Any,
        *,
        alpha: float = 0.05,
        weights: Any = None,
        freq_weights: Any = None,
        missing: Literal["drop", "raise"] = "drop",
        threads: int | None = None,
        progress: bool | None = None,
    ) -> Table:
        """Each number's slope and each level's difference from the base, averaged over `data`.

        The columns are those of `coef_table`. The options are those of `ols`, and weight the
        average. A column of counts that the fit named is used again if `data` has it.

        >>> data = {"x": [1, 2, 3, 4, 5], "y": [1, 5, 9, 15, 25]}
        >>> fr.ols("y ~ x + I(x^2)", data).marginal_effects(data)["estimate"].round(6)
        array([5.8])
        """
        from fastreg._inference.margins import marginal_effects

        options, roles = (
            PassOptions.checked(missing, threads, progress),
            Roles(weights, freq_weights),
        )
        return marginal_effects(self._estimate, data, checked_alpha(alpha), roles, options)

    def adjusted_means(
        self,
        factor: str,
        data: Any,
        *,
        alpha: float = 0.05,
        weights: Any = None,
        freq_weights: Any = None,
        missing: Literal["drop", "raise"] = "drop",
        threads: int | None = None,
        progress: bool | None = None,
    ) -> Table:
        """For each level, the mean prediction with every row of `data` set to it.

        The options are those of `marginal_effects`.

        >>> data = {"y": [1, 3, 5, 8], "x": [0, 1, 1, 2], "g": list("aabb")}
        >>> fr.ols("y ~ g + x", data).adjusted_means("g", data)["estimate"].round(6)
        array([3.25, 5.25])
        """
        from fastreg._inference.margins import adjusted_means

        options, roles = (
            PassOptions.checked(missing, threads, progress),
            Roles(weights, freq_weights),
        )
        return adjusted_means(self._estimate, factor, data, checked_alpha(alpha), roles, options)
