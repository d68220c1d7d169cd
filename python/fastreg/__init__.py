"""Linear regression in one pass: fast, accurate and with the full analysis.

>>> fit = fr.ols("body_mass_g ~ flipper_length_mm + sex", "examples/penguins.csv")
>>> round(fit.rsquared, 3)
0.806
"""

from importlib import import_module

from fastreg._config import __version__ as __version__

# Each name is loaded on first use, so that importing fastreg costs next to nothing. Type checkers
# and editors read __init__.pyi.
_NAMES = {
    "_api.accumulator": ["Accumulator", "accumulate"],
    "_api.comparison": ["Comparison", "anova", "compare"],
    "_api.correlation": ["Correlation", "CorrelationMatrix"],
    "_api.diagnostics": ["Diagnostics"],
    "_api.fit": ["Fit"],
    "_api.fits": ["Fits"],
    "_api.many": ["ols_by", "ols_multi", "rolling_ols"],
    "_api.ols": ["ols"],
    "_api.penalized": ["Penalized"],
    "_api.penalties": ["elastic_net", "lasso", "ridge"],
    "_api.selection": ["Stepwise", "best_subsets", "stepwise"],
    "_api.sums": ["Sums"],
    "_api.validation": ["CrossValidation", "cross_validate"],
    "_config": ["show_config"],
    "_api.corr": ["corr", "corr_matrix"],
    "_errors": ["DataError", "FitWarning"],
    "_format.document": ["Summary"],
    "_format.table": ["Table"],
    "_inference.scoring": ["Score"],
    "_sources.scan": ["scan"],
    "_storage": ["load"],
}
_HOMES = {name: module for module, names in _NAMES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name in ("plot", "sklearn"):
        return import_module(f"fastreg.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'fastreg' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"fastreg.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
