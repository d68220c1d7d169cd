"""The checks of a fit, their thresholds, and a sentence on each.

An assumption is questioned only if its test rejects firmly and the departure is large enough to
matter. The first guards small samples, and the second large ones, in which every test rejects.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fastreg._diagnostics.analysis import ResidualAnalysis, ResidualTest
from fastreg._diagnostics.collinearity import NOTABLE_VIF, inflated
from fastreg._diagnostics.fit_view import FitView
from fastreg._diagnostics.view import ResidualView
from fastreg._errors import DataError, some_of
from fastreg._format.numbers import format_fixed, format_number, format_pvalue, format_share
from fastreg._inference.estimate import Estimate
from fastreg._inference.hypotheses import anova_terms, t_test

OK, WARNING, UNDEFINED = "ok", "warning", "n/a"
_SIGNIFICANT, _FIRM = 0.05, 0.005
_CURVED_SHARE = 0.01
_VARIANCE_SPREAD = 0.2
_CORRELATION = 0.1
_SHAPE = 0.5
_OUTLIER_SHARE, _GROSS_OUTLIER = 0.01, 10
_COOKS_DISTANCE = 1
_LOW_RSQUARED = 0.1
_FEW_CLUSTERS = 20
_SIGNS: dict[Any, int] = {"+": 1, "positive": 1, 1: 1, "-": -1, "negative": -1, -1: -1}

_Verdict = tuple[str, str]
"""A status and a sentence."""


class Finding(NamedTuple):
    check: str
    status: str
    sentence: str


def model_findings(
    estimate: Estimate, fit: FitView, expected_signs: Mapping[str, int | str] | None
) -> list[Finding]:
    return [
        Finding("signs", *_signs(estimate, expected_signs)),
        Finding("t tests", *_t_tests(estimate, fit)),
        Finding("F test", *_f_test(fit)),
        Finding("R-squared", *_rsquared(fit)),
        Finding("collinearity", *_collinearity(estimate, fit)),
        *([Finding("clusters", *_clusters(fit))] if fit.cov_type == "cluster" else []),
    ]


def residual_findings(d: ResidualAnalysis, view: ResidualView) -> list[Finding]:
    checks: dict[str, Callable[[ResidualAnalysis, ResidualView], _Verdict]] = {
        "linearity": _linearity,
        "equal variance": _variance,
        "independence": _independence,
        "normality": _normality,
        "outliers": _outliers,
        "influence": _influence,
    }
    if not view.fit.resid_sd > 0:
        return [Finding(name, UNDEFINED, "A perfect fit leaves no residuals.") for name in checks]
    if cause := view.fit.lacks_leverages:
        verdict = UNDEFINED, f"This needs each row's leverage, which {cause} does not give."
        checks |= dict.fromkeys(["outliers", "influence"], lambda d, view: verdict)
    return [Finding(name, *check(d, view)) for name, check in checks.items()]


def _signs(model: Estimate, expected: Mapping[str, int | str] | None) -> _Verdict:
    if expected is not None and not isinstance(expected, Mapping):
        raise DataError('expected_signs must map names to signs, such as {"price": "-"}.')
    if not expected:
        return UNDEFINED, "No expected signs were given."
    wrong = []
    for name, sign in expected.items():
        if not isinstance(sign, str | int | float | np.number) or sign not in _SIGNS:
            raise DataError(f'The sign of {name} must be "+", "-", 1 or -1, not {sign!r}.')
        estimate = t_test(model, name, 0).estimate
        if not estimate * _SIGNS[sign] > 0:
            wrong.append(f"{name} ({format_number(estimate, 4)})")
    if wrong:
        return WARNING, (
            f"Not of the expected sign: {some_of(wrong)}. Correlated or omitted predictors can "
            "turn a sign."
        )
    return OK, "Each coefficient has the sign that was expected."


def _t_tests(estimate: Estimate, fit: FitView) -> _Verdict:
    """A term of several coefficients gets one F test, since a level's t depends on the base."""
    pvalues = fit.coefficients["pvalue"]
    joint = anova_terms(estimate)["pvalue"] if fit.about.has_wide_terms else pvalues
    pairs = (
        (term.name, joint[i] if len(term.positions) > 1 else pvalues[term.positions[0]])
        for i, term in enumerate(estimate.layout.terms)
    )
    tested = {name: p for name, p in pairs if not math.isnan(p)}
    if not tested:
        return UNDEFINED, "No slope can be tested."
    if weak := [name for name, p in tested.items() if p >= _SIGNIFICANT]:
        return WARNING, f"Not significant at the 5% level: {some_of(weak)}."
    return (
        OK,
        f"Every {'term' if fit.about.has_wide_terms else 'slope'} is significant at the 5% level.",
    )


def _f_test(fit: FitView) -> _Verdict:
    if math.isnan(fit.f_pvalue):
        return UNDEFINED, "F is undefined for this fit."
    p = f"p = {format_pvalue(fit.f_pvalue, fit.log10_f_pvalue)}"
    if fit.f_pvalue < _SIGNIFICANT:
        return OK, f"The relation as a whole is significant ({p})."
    return WARNING, f"The relation as a whole is not significant ({p})."


def _rsquared(fit: FitView) -> _Verdict:
    if math.isnan(fit.rsquared) or fit.df_model == 0:
        return UNDEFINED, "There is no variation to explain, or no predictor to explain it."
    about = "" if fit.is_centred else " about 0 (uncentred)"
    words = f"The model explains {format_share(fit.rsquared)} of the variation{about}"
    if fit.rsquared < _LOW_RSQUARED:
        return WARNING, f"{words}, so it says little about a single row."
    return OK, f"{words}."


def _collinearity(estimate: Estimate, fit: FitView) -> _Verdict:
    if doubtful := inflated(fit.vifs, NOTABLE_VIF):
        return WARNING, (
            f"The other terms nearly explain {doubtful}, so their separate coefficients are poorly "
            "determined. Drop or combine some, or test them jointly."
        )
    mains = (term for term in estimate.layout.terms if len(term.variables) == 1)
    lost = [fit.names[j] for term in mains for j in term.positions if math.isnan(fit.params[j])]
    if lost and not fit.absorbed:  # effects are meant to explain what is constant within them
        return WARNING, (
            f"The other terms explain {some_of(lost)} exactly, so their coefficients depend on "
            "which column is left out. Drop the redundant ones."
        )
    return OK, f"No term has a VIF over {NOTABLE_VIF}."


def _clusters(fit: FitView) -> _Verdict:
    clusters = fit.df_inference + 1
    if clusters < _FEW_CLUSTERS:
        return WARNING, (
            f"There are only {clusters} clusters. With fewer than {_FEW_CLUSTERS}, clustered "
            "errors tend to be too small, and tests reject too often."
        )
    return OK, f"The errors rest on {clusters:,} clusters."


def _judge_test(test: ResidualTest, name: str, least: float, sound: str, fault: str) -> _Verdict:
    """`least` is the smallest effect that matters. `sound` and `fault` word the two outcomes."""
    if math.isnan(test.pvalue):
        return UNDEFINED, f"The {name} test is undefined for this model and these rows."
    evidence = f"{name} p {'= ' + format_pvalue(test.pvalue) if test.pvalue else '< 1e-300'}"
    return _judge(test.pvalue, test.effect > least, evidence, sound, fault)


def _judge(p: float, is_large: bool, evidence: str, sound: str, fault: str) -> _Verdict:
    if p < _FIRM and is_large:
        return WARNING, f"{fault} ({evidence})."
    if p >= _SIGNIFICANT:
        return OK, f"{sound} ({evidence})."
    if is_large:
        return OK, f"There is a hint of a departure, but the evidence is weak ({evidence})."
    return OK, f"A departure can be detected, but it is too small to matter ({evidence})."


def _linearity(d: ResidualAnalysis, view: ResidualView) -> _Verdict:
    fault = (
        f"The relation is curved: powers of the fitted value explain {d.reset.effect:.0%} of what "
        "the model leaves. Transform a variable, or add a square or an interaction"
    )
    return _judge_test(d.reset, "RESET", _CURVED_SHARE, "The residuals show no bend", fault)


def _variance(d: ResidualAnalysis, view: ResidualView) -> _Verdict:
    remedy = 'Use cov_type="HC3", weights or a transformed response'
    if view.fit.about.is_robust:
        remedy = "The robust errors allow for that, but prediction intervals do not"
    fault = f"The variance of the residuals changes with the predictors. {remedy}"
    sound = "The residuals have an even spread"
    status, words = _judge_test(d.breusch_pagan, "Breusch-Pagan", _VARIANCE_SPREAD, sound, fault)
    return OK if status == WARNING and view.fit.about.is_robust else status, words


def _independence(d: ResidualAnalysis, view: ResidualView) -> _Verdict:
    if math.isnan(d.durbin_watson):
        return UNDEFINED, "Durbin-Watson needs the rows in order, which a cluster does not keep."
    test, fit = d.autocorrelation, view.fit
    if math.isnan(test.pvalue):
        return UNDEFINED, "Rows with frequency weights have no sequence to test."
    remedy = 'If the order is time, use cov_type="HAC"; if rows come in groups, "cluster"'
    if view.fit.about.allows_correlation:
        remedy = f"The {fit.cov_type} errors allow for that"
    status, words = _judge(
        test.pvalue,
        test.effect > _CORRELATION,
        f"Durbin-Watson {format_fixed(d.durbin_watson, 2)}",
        "Neighbouring residuals look unrelated",
        f"Neighbouring residuals are correlated, by about {test.statistic:.2f}. {remedy}",
    )
    return OK if fit.about.allows_correlation else status, words


def _normality(d: ResidualAnalysis, view: ResidualView) -> _Verdict:
    shape = "heavy-tailed" if d.kurtosis > 3 else "light-tailed"
    if abs(d.skew) > min(_SHAPE, abs(d.kurtosis - 3) / 2):
        shape = f"skewed to the {'right' if d.skew > 0 else 'left'}"
    harmed = "prediction intervals" if view.fit.df_resid > 100 else "tests and intervals"
    fault = f"The residuals are {shape}, so {harmed} are only approximate"
    return _judge_test(d.jarque_bera, "Jarque-Bera", _SHAPE, "The residuals look normal", fault)


def _outliers(d: ResidualAnalysis, view: ResidualView) -> _Verdict:
    t, pvalue, _, share = d.outlier_test
    if math.isnan(t):
        return UNDEFINED, "There are too few rows to judge one by the others."
    size = format_number(t, 3)
    if not (pvalue < 2 * _FIRM and (t > _GROSS_OUTLIER or share > _OUTLIER_SHARE)):
        return OK, f"No row stands far apart (the largest studentised residual is {size})."
    top = d.influential(100)
    found = np.abs(top["rstudent"]) == t
    signed = format_number(top["rstudent"][found][0], 3) if found.any() else f"size {size}"
    who = _row(view, top["row"][found])
    words = f"{who} is an outlier, with a studentised residual of {signed}. Check its values."
    return WARNING, words


def _influence(d: ResidualAnalysis, view: ResidualView) -> _Verdict:
    top = d.influential(1)
    who, distance = _row(view, top["row"]), top["cooks_distance"][0]
    if top["leverage"][0] == 1:
        return WARNING, (
            f"{who} has leverage 1: it alone decides part of the fit, and no other row can check "
            "it."
        )
    size = format_number(distance, 3)
    if distance > _COOKS_DISTANCE:
        return WARNING, (
            f"{who} is influential (Cook's distance {size}). Compare with the fit without it."
        )
    return OK, f"No single row moves the fit much (the largest Cook's distance is {size})."


def _row(view: ResidualView, numbers: Sequence[int | None] | np.ndarray[Any, Any]) -> str:
    first = numbers[0] if len(numbers) else None
    return "One row" if first is None else f"Row {view.row_name(first)}"
