"""Linear regression in one pass: fast, accurate and with the full analysis.

>>> fit = fr.ols("body_mass_g ~ flipper_length_mm + sex", "examples/penguins.csv")
>>> round(fit.rsquared, 3)
0.806
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fastreg._config import __version__ as __version__
from fastreg._config import show_config
from fastreg._errors import DataError, FitWarning

if TYPE_CHECKING:
    from fastreg import plot as plot
    from fastreg import sklearn as sklearn
    from fastreg._accumulator import Accumulator, accumulate
    from fastreg._corr import corr, corr_matrix
    from fastreg._display.document import Summary
    from fastreg._many.fits import Fits
    from fastreg._many.grouped import ols_by
    from fastreg._many.multi import ols_multi
    from fastreg._many.rolling import rolling_ols
    from fastreg._ols import ols
    from fastreg._saving import load
    from fastreg._selection.stepwise import Stepwise, stepwise
    from fastreg._selection.subsets import best_subsets
    from fastreg._sources.scan import scan
    from fastreg._stats.correlation import Correlation, CorrelationMatrix
    from fastreg._stats.diagnostics import Diagnostics
    from fastreg._stats.fit import Fit
    from fastreg._stats.sums import Sums
    from fastreg._table import Table

# Each name is loaded on first use, so that importing fastreg costs next to nothing.
_HOMES = {
    "Accumulator": "_accumulator",
    "Correlation": "_stats.correlation",
    "CorrelationMatrix": "_stats.correlation",
    "Diagnostics": "_stats.diagnostics",
    "Fit": "_stats.fit",
    "Fits": "_many.fits",
    "Stepwise": "_selection.stepwise",
    "Summary": "_display.document",
    "Sums": "_stats.sums",
    "Table": "_table",
    "accumulate": "_accumulator",
    "best_subsets": "_selection.subsets",
    "corr": "_corr",
    "corr_matrix": "_corr",
    "load": "_saving",
    "ols": "_ols",
    "ols_by": "_many.grouped",
    "ols_multi": "_many.multi",
    "rolling_ols": "_many.rolling",
    "scan": "_sources.scan",
    "stepwise": "_selection.stepwise",
}

__all__ = [
    "Accumulator",
    "Correlation",
    "CorrelationMatrix",
    "DataError",
    "Diagnostics",
    "Fit",
    "FitWarning",
    "Fits",
    "Stepwise",
    "Summary",
    "Sums",
    "Table",
    "accumulate",
    "best_subsets",
    "corr",
    "corr_matrix",
    "load",
    "ols",
    "ols_by",
    "ols_multi",
    "rolling_ols",
    "scan",
    "show_config",
    "stepwise",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name in ("plot", "sklearn"):
            return import_module(f"fastreg.{name}")
        if name not in _HOMES:
            raise AttributeError(f"module 'fastreg' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(f"fastreg.{_HOMES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
