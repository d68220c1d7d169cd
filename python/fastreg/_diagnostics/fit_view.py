"""What summaries, tables, plots and reports get of a fit: plain data, under the names of `Fit`."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from fastreg._arrays import Vector
from fastreg._diagnostics.collinearity import inflated, inflation
from fastreg._format.table import Table
from fastreg._inference.estimate import About, Estimate
from fastreg._inference.statistics import Statistics

_SEVERE_VIF = 100


@dataclass(frozen=True)
class EquationView:
    """Enough for the fitted equation, which needs no test."""

    about: About
    response: str
    names: list[str]
    params: Vector
    intercept: bool
    rsquared: float


@dataclass(frozen=True)
class FitView(EquationView):
    alpha: float
    coefficients: Table
    """With limits at `alpha`."""
    anova: Table | None
    vifs: dict[str, float]
    notes: list[str]
    numeric: list[str]
    """The columns of the data that enter only as numbers."""
    lacks_leverages: str
    """What keeps each row's leverage from being known, or nothing."""
    formula: str
    weighted: bool
    cov_type: str
    cov_label: str
    nobs: int
    nobs_dropped: int
    df_model: int
    df_resid: int
    df_inference: int
    resid_sd: float
    rsquared_adj: float
    fvalue: float
    f_pvalue: float
    log10_f_pvalue: float
    llf: float
    aic: float
    bic: float
    absorbed: Mapping[str, int] = field(default_factory=dict)
    """The number of levels of each effect. The next two are shown only with it."""
    rsquared_within: float = math.nan
    nobs_singletons: int = 0
    tables: Sequence[Table] = ()
    """Further results of the estimator, each under its title."""

    @property
    def is_centred(self) -> bool:
        """Whether R² and F compare the model with a mean, as opposed to 0."""
        return self.intercept or bool(self.absorbed)


def equation_view(estimate: Estimate) -> EquationView:
    return EquationView(**_members(EquationView, Statistics(estimate), about=estimate.about()))


def fit_view(estimate: Estimate, alpha: float = 0.05) -> FitView:
    fit, vifs = Statistics(estimate), inflation(estimate)
    notes = fit.notes
    if severe := inflated(vifs, _SEVERE_VIF):
        notes.append(
            f"Severe collinearity: the other terms nearly explain {severe}, so their separate "
            "coefficients are poorly determined."
        )
    stages = estimate.instrumented
    about = estimate.about()
    coded = about.factors.union(estimate.totals.design.bars.effect_columns)
    given = {
        "numeric": [name for name in about.predictors if name not in coded],
        "lacks_leverages": estimate.lacks_leverages,
        "coefficients": fit.coef_table(alpha),
        "anova": None if stages else fit.anova(),
        "tables": stages.tables() if stages else (),
    }
    return FitView(
        **_members(FitView, fit, about=about, alpha=alpha, vifs=vifs, notes=notes, **given)
    )


def _members(view: type[EquationView], fit: Statistics, **given: Any) -> dict[str, Any]:
    """The fields that are not `given` are the fit's members, where it has them."""
    names = (each.name for each in fields(view) if each.name not in given)
    return {name: getattr(fit, name) for name in names if hasattr(Statistics, name)} | given
