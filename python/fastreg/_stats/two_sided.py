"""What the results of t tests share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fastreg._stats import distributions


class TwoSided:
    """The two-sided test of a `tvalue` on `df` degrees of freedom."""

    if TYPE_CHECKING:  # each result has them as fields or as properties

        @property
        def tvalue(self) -> float: ...
        @property
        def df(self) -> int: ...

    @property
    def pvalue(self) -> float:
        """The chance of so large a |t| if the hypothesis holds."""
        return float(distributions.t_pvalues(self.tvalue, float(self.df)))

    @property
    def log10_pvalue(self) -> float:
        """Finite even where `pvalue` underflows to 0."""
        return distributions.log10_f_pvalue(self.tvalue * self.tvalue, 1, self.df)

    def t_critical(self, alpha: float = 0.05) -> float:
        """The value that |t| must pass.

        >>> round(fr.corr([1, 2, 3, 4, 5], [2, 4, 5, 4, 5]).t_critical(), 3)
        3.182
        """
        return distributions.t_critical(alpha, self.df)
