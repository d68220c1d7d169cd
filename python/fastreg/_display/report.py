"""A fit and its residual analysis as one file."""

from __future__ import annotations

import errno
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastreg._atomic import replacing
from fastreg._errors import DataError
from fastreg._optional import require

if TYPE_CHECKING:
    from fastreg._stats.diagnostics import Diagnostics
    from fastreg._stats.fit import Fit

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
    fit: Fit, path: str | os.PathLike[str], X: Any, y: Any, *, weights: Any, freq_weights: Any
) -> None:
    check_report_path(path)
    d = None
    if X is not None:
        d = fit.diagnose(X, y, weights=weights, freq_weights=freq_weights)
        _protect_input(Path(path).expanduser(), d)
    elif any(each is not None for each in (y, weights, freq_weights)):
        raise DataError("Pass X, or the data, along with y and the weights.")
    if Path(path).suffix.lower() == ".xlsx":
        from fastreg._display.workbook import write
    else:
        from fastreg._display.page import write
    with replacing(path) as temporary, temporary.open("wb") as file:
        write(fit, d, file)


def _protect_input(target: Path, d: Diagnostics) -> None:
    if target.exists() and any(map(target.samefile, d._input.paths)):
        raise DataError(
            f"{target} holds the data, which the report would replace. Choose another name."
        )
