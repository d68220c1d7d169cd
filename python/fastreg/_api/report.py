"""A fit and its residual analysis as one file."""

from __future__ import annotations

import errno
import os
from pathlib import Path

from fastreg._api.diagnostics import Diagnostics
from fastreg._atomic import replacing
from fastreg._diagnostics.fit_view import fit_view
from fastreg._errors import DataError
from fastreg._estimators.selection.importance import importance
from fastreg._inference.estimate import Estimate
from fastreg._inference.hypotheses import anova_terms
from fastreg._optional import require
from fastreg._report.contents import Report, Search

_LIBRARIES = {".html": "jinja2", ".htm": "jinja2", ".xlsx": "xlsxwriter"}


def check_report_path(path: str | os.PathLike[str]) -> None:
    """Refuse, before any work, a report that cannot be written."""
    target = Path(path).expanduser()
    if (suffix := target.suffix.lower()) not in _LIBRARIES:
        raise DataError(f"A report's name must end in .html or .xlsx, unlike {str(path)!r}.")
    require(_LIBRARIES[suffix], purpose=f"An {suffix[1:]} report", extra="report")
    if target.is_dir() or not target.parent.is_dir():
        code = errno.EISDIR if target.is_dir() else errno.ENOENT
        raise OSError(code, os.strerror(code), str(path))


def write_report(
    path: str | os.PathLike[str],
    estimate: Estimate,
    alpha: float,
    d: Diagnostics | None,
    search: Search | None = None,
) -> None:
    target = Path(path).expanduser()
    if d and target.exists() and any(map(target.samefile, d._input.paths)):
        raise DataError(
            f"{target} holds the data, which the report would replace. Choose another name."
        )
    fit = fit_view(estimate, alpha)
    findings = list(zip(*d.findings.to_dict().values(), strict=True)) if d else []
    report = Report(fit, d._view if d else None, findings, search)
    if target.suffix.lower() == ".xlsx":
        from fastreg._report.workbook import write
    else:
        from fastreg._report.page import write

        report = report._replace(
            term_tests=anova_terms(estimate) if fit.about.has_wide_terms else None,
            importance=importance(estimate) if fit.df_model > 1 and fit.anova else None,
        )
    with replacing(path) as temporary, temporary.open("wb") as file:
        write(report, file)
