"""The results of correlation."""

from __future__ import annotations

from typing import Any

from fastreg._estimators.correlation import Correlations, CorrelationTest
from fastreg._format.document import Summary
from fastreg._format.table import plain
from fastreg._optional import require
from fastreg._sources.columns import find_column


class Correlation(CorrelationTest):
    """The correlation of two variables, with its test.

    >>> result = fr.corr([1, 2, 3, 4, 5], [2, 4, 5, 4, 5])
    >>> round(result.r, 6), result.strength, round(result.pvalue, 6)
    (0.774597, 'moderate', 0.124027)
    """

    def __repr__(self) -> str:
        from fastreg._display.summary import correlation_text

        return correlation_text(self)


class CorrelationMatrix(Correlations):
    """The correlations of several variables, on the rows that are complete in all of them.

    >>> matrix = fr.corr_matrix({"a": [1, 2, 3, 4], "b": [1, 3, 2, 4]})
    >>> matrix.names, matrix.r[0].tolist()
    (['a', 'b'], [1.0, 0.8])
    """

    def pair(self, first: str | int, second: str | int) -> Correlation:
        """The correlation of two of the variables, given by name or by position.

        >>> round(fr.corr_matrix({"a": [1, 2, 3, 4], "b": [1, 3, 2, 4]}).pair("a", "b").r, 6)
        0.8
        """
        i, j = (
            find_column(each, self.names, "The matrix") if isinstance(each, str) else each
            for each in (first, second)
        )
        names, r, t = (self.names[i], self.names[j]), float(self.r[i, j]), float(self.tvalues[i, j])
        return Correlation(names, r, t, self.nobs, self.nobs_dropped, self.notes)

    def summary(self) -> Summary:
        """The matrix, to print or to show in a notebook.

        >>> "0.800" in fr.corr_matrix({"a": [1, 2, 3, 4], "b": [1, 3, 2, 4]}).summary()
        True
        """
        from fastreg._display.summary import corr_matrix_summary

        return corr_matrix_summary(self)

    def to_dict(self) -> dict[str, Any]:
        """The members as plain values for strict JSON: NaN becomes None.

        >>> fr.corr_matrix({"a": [1, 2, 3, 4], "b": [1, 3, 2, 4]}).to_dict()["nobs"]
        4
        """
        members = ("names", "r", "pvalues", "nobs", "nobs_dropped", "notes")
        return {name: plain(getattr(self, name)) for name in members}

    def to_pandas(self) -> Any:
        """`r` as a square DataFrame with the names on both axes, as from pandas' own `corr`.

        >>> float(fr.corr_matrix({"a": [1, 2, 3, 4], "b": [1, 3, 2, 4]}).to_pandas().loc["a", "b"])
        0.8
        """
        pandas = require("pandas", purpose="CorrelationMatrix.to_pandas")
        return pandas.DataFrame(self.r.copy(), index=self.names, columns=self.names)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
