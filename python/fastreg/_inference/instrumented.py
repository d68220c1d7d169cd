"""What two-stage least squares finds besides its coefficients."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from fastreg._errors import some_of
from fastreg._format.table import Table
from fastreg._inference import distributions

_WEAK = 10
"""Staiger and Stock's rule of thumb for a first stage's F."""


class InstrumentTest(NamedTuple):
    """A test of a two-stage fit: by F if it has `df_denom`, and else by chi-squared."""

    statistic: float
    pvalue: float
    df: int
    df_denom: int | None = None


class FirstStage(NamedTuple):
    """The tests of the excluded instruments, for one endogenous column."""

    term: str
    fvalue: float
    df_num: int
    df_denom: int
    conditional_fvalue: float
    robust_fvalue: float


class Instrumented(NamedTuple):
    formula: str
    stages: tuple[FirstStage, ...]
    hausman_test: tuple[float, int, int]
    """F and its degrees of freedom."""
    sargan_test: tuple[float, int]
    rsquared_within: float

    @property
    def wu_hausman(self) -> InstrumentTest:
        fvalue, df, df_denom = self.hausman_test
        return InstrumentTest(fvalue, distributions.f_pvalue(fvalue, df, df_denom), df, df_denom)

    @property
    def sargan(self) -> InstrumentTest:
        statistic, df = self.sargan_test
        return InstrumentTest(statistic, float(distributions.special().chdtrc(df, statistic)), df)

    def first_stage(self) -> Table:
        found = {name: [getattr(row, name) for row in self.stages] for name in FirstStage._fields}
        tests = distributions.f_columns(found["fvalue"], found["df_num"], found["df_denom"])
        columns = {"term": np.array(found["term"], str), **tests} | {
            name: found[name]
            for name in ("df_num", "df_denom", "robust_fvalue", "conditional_fvalue")
        }
        return Table(columns, title="First stage: the excluded instruments")

    def tables(self) -> list[Table]:
        tests = self.wu_hausman, self.sargan
        columns = {
            "test": ["Wu-Hausman F (endogeneity)", "Sargan (overidentification)"],
            **{
                name: [getattr(each, name) for each in tests]
                for name in ("statistic", "df", "pvalue")
            },
        }
        return [self.first_stage(), Table(columns, title="Tests of the instruments (classical)")]

    def notes(self) -> list[str]:
        notes = []
        least = {
            row.term: np.fmin(row.conditional_fvalue, row.robust_fvalue) for row in self.stages
        }
        if weak := [f"{term} (F = {f:.3g})" for term, f in least.items() if f < _WEAK]:
            notes.append(
                f"The instruments are weak for {some_of(weak)}. With a first-stage F below "
                f"{_WEAK}, the estimates lean towards least squares and the tests are unreliable."
            )
        if untested := [
            row.term
            for row in self.stages
            if math.isnan(row.robust_fvalue) and not math.isnan(row.fvalue)
        ]:
            notes.append(
                f"The robust first-stage F is undefined for {some_of(untested)}, since the robust "
                "covariance of the instruments is singular."
            )
        if not self.hausman_test[1]:
            notes.append(
                "The first stage leaves nothing of any endogenous column, so this is least "
                "squares, and the Wu-Hausman test is undefined."
            )
        if not self.sargan_test[1] and math.isnan(self.sargan_test[0]):
            notes.append("The model is exactly identified, so Sargan's test is undefined.")
        notes.append(
            "Two-stage least squares maximises no likelihood, so it has no AIC or BIC either. "
            "R-squared is of the actual predictors, and can be negative."
        )
        return notes
