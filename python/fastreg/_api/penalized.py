"""The result of a penalised regression."""

from __future__ import annotations

from collections.abc import Callable
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, NoReturn

from fastreg._api.applying import Applying
from fastreg._api.stored import Stored, dumps
from fastreg._arrays import Vector
from fastreg._cached import cached_property
from fastreg._display.penalized import NO_ERRORS, PenalizedView, notes, outcome, penalized_summary
from fastreg._errors import DataError
from fastreg._estimators.penalties.path import Curves, Path, PenalizedFit, plain_path
from fastreg._estimators.penalties.problem import Problem, checked_penalty
from fastreg._format.document import Summary
from fastreg._format.numbers import format_number
from fastreg._format.table import Table, plain
from fastreg._passes.runner import DEFAULTS

Penalty = float | Literal["min", "1se"]

_MEMBERS = (
    *("formula", "response", "penalty", "l1_ratio", "names", "coef", "params", "selected"),
    *("nobs", "nobs_dropped", "rsquared", "notes"),
)
_INFERENCE = {
    *("bse", "tvalues", "pvalues", "conf_int", "cov_params", "coef_table", "predict_interval"),
    *("test", "t_test", "f_test", "fvalue", "f_pvalue"),
}


class Penalized(Applying, Stored, holds="PenalizedFit"):
    """A lasso, ridge or elastic net. It is immutable, and holds sums but no rows.

    >>> model = fr.lasso([1, 2, 3, 4, 5], [2, 4, 5, 4, 5], penalty=0.5, standardize=False)
    >>> model.coef, model.at(2).selected
    ({'Intercept': 2.95, 'x1': 0.35}, [])
    """

    def __init__(self, fit: PenalizedFit, find_path: Callable[[], Path] | None = None) -> None:
        self._fit, self._estimate = fit, fit.estimate
        self._find_path = find_path
        """Cross-validates on first use: that costs a thousand fits, and may never be wanted."""

    @property
    def penalty(self) -> float:
        """That of this fit."""
        return self._fit.penalty

    @property
    def l1_ratio(self) -> float:
        """1 for the lasso, and 0 for ridge."""
        return self._fit.form.l1_ratio

    @property
    def formula(self) -> str:
        """With the dot written out."""
        return self._estimate.totals.design.text

    @property
    def response(self) -> str:
        """Its name."""
        return self._estimate.layout.response

    @property
    def names(self) -> list[str]:
        """Of the coefficients. A factor has one for every level."""
        return list(self._estimate.layout.names)

    @property
    def params(self) -> Vector:
        """The coefficients, in the data's units."""
        return self._estimate.solution.params

    @property
    def coef(self) -> dict[str, float]:
        """The same, by name."""
        return dict(zip(self.names, self.params.tolist(), strict=True))

    @property
    def selected(self) -> list[str]:
        """The names of the slopes that are not 0."""
        names, params = self.names, self.params
        return [names[j] for j in self._estimate.layout.slopes if params[j]]

    @property
    def nobs(self) -> int:
        """The number of observations."""
        return self._estimate.totals.moments.count

    @property
    def nobs_dropped(self) -> int:
        """The number left out for a missing value."""
        return self._estimate.totals.moments.dropped

    @property
    def rsquared(self) -> float:
        """1 - RSS / TSS, on the rows that were fitted."""
        return self._estimate.solution.goodness.rsquared

    @property
    def notes(self) -> list[str]:
        """What is undefined, and why."""
        return notes(self._view)

    @property
    def path(self) -> Table:
        """A row per penalty, falling, with the number of slopes that are not 0 and the errors."""
        path, names = self._path, ("penalty", "nonzero", "cv_mse", "cv_se")
        title = "" if path.folds else "There are no errors without cross-validation: pass folds="
        return Table(dict(zip(names, path[:4], strict=True)), title=title)

    @property
    def penalty_min(self) -> float:
        """The penalty of least cross-validated error. Without folds it raises `DataError`."""
        return _chosen(self._state().path, "min")

    @property
    def penalty_1se(self) -> float:
        """The largest whose error is within one standard error of that least."""
        return _chosen(self._state().path, "1se")

    def at(self, penalty: Penalty) -> Penalized:
        """The exact fit at another penalty, or at "min" or "1se", without reading the rows again.

        >>> fr.ridge([1, 2, 3, 4, 5], [2, 4, 5, 4, 5], penalty=1).at(0).coef
        {'Intercept': 2.2, 'x1': 0.6}
        """
        return penalized(self._problem, penalty, self._fit.path, self._find_path)

    def summary(self) -> Summary:
        """The coefficients that are not 0, and what cross-validation found.

        >>> "1 of 1 slope" in fr.ridge([1, 2, 3, 4, 5], [2, 4, 5, 4, 5], penalty=1).summary()
        True
        """
        return penalized_summary(self._view)

    def to_dict(self) -> dict[str, Any]:
        """The members as plain values for strict JSON. `path` is None with no folds or grid.

        >>> fr.ridge([1, 2, 3, 4, 5], [2, 4, 5, 4, 5], penalty=1).to_dict()["selected"]
        ['x1']
        """
        members = {name: getattr(self, name) for name in _MEMBERS}
        path = self._state().path
        for name in ("penalty_min", "penalty_1se"):
            members[name] = getattr(path, name, None)
        members["path"] = path and self.path.to_dict()
        return {name: plain(value) for name, value in members.items()}

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to one file, atomically, for `fastreg.load`, as `Fit.save` does.

        >>> fr.ridge([1, 2, 3, 4, 5], [2, 4, 5, 4, 5], penalty=1).save("ridge.fastreg")
        >>> fr.load("ridge.fastreg").coef
        {'Intercept': 3.1, 'x1': 0.3}
        """
        from fastreg._stored.files import write_state

        write_state(dumps(self), path, None)

    @cached_property
    def _problem(self) -> Problem:
        return Problem(self._estimate.totals, self._fit.form)

    @cached_property
    def _path(self) -> Path:
        return self._state().path or plain_path(self._problem, None, DEFAULTS)

    def _curves(self) -> Curves:
        title = f"{self._fit.form.method(1)} of {self.response}"
        slopes = self._problem.standardized_slopes(self._path.penalties.tolist())
        return Curves(title, self._path, self.penalty, *slopes)

    def _state(self) -> PenalizedFit:
        return self._fit._replace(path=self._find_path()) if self._find_path else self._fit

    @classmethod
    def _of_state(cls, state: PenalizedFit) -> Penalized:
        return cls(state)

    if not TYPE_CHECKING:  # which would then accept any name

        def __getattr__(self, name: str) -> NoReturn:
            why = f" {NO_ERRORS}" * (name in _INFERENCE)
            raise AttributeError(f"Penalized has no {name!r}.{why}", name=name, obj=self)

    @property
    def _view(self) -> PenalizedView:
        fit, estimate = self._state(), self._estimate
        return PenalizedView(
            f"{estimate.method} of {self.response}",
            self.names,
            self.params,
            estimate.layout.intercept,
            self.nobs,
            estimate.totals.moments.dropped,
            self.rsquared,
            estimate.solution.constant_response,
            fit.form,
            fit.penalty,
            fit.path,
        )

    def __repr__(self) -> str:
        return (
            f"<Penalized {self._estimate.method.lower()} at {format_number(self.penalty)}: "
            f"{outcome(self.params[self._estimate.layout.intercept :])}; n = {self.nobs:,}>"
        )

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()


def is_rule(penalty: object) -> bool:
    return isinstance(penalty, str) and penalty in ("min", "1se")


def _chosen(path: Path | None, rule: Penalty) -> float:
    if not (path and path.folds):
        raise DataError(
            f"The penalty {rule!r} is chosen by cross-validation, and this model had no folds. "
            "Fit the rows again, not an accumulator of them, and pass folds=10 or another count."
        )
    return path.penalty_min if rule == "min" else path.penalty_1se


def penalized(
    problem: Problem,
    penalty: Penalty,
    path: Path | None = None,
    find_path: Callable[[], Path] | None = None,
) -> Penalized:
    if is_rule(penalty):
        path, find_path = find_path() if find_path else path, None
        number = _chosen(path, penalty)
    else:
        number = checked_penalty(penalty)
    return Penalized(PenalizedFit(problem.estimate(number), problem.form, number, path), find_path)
