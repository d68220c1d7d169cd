"""What goes into a report, as a page or as a workbook."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from fastreg._diagnostics.view import ResidualView
from fastreg._format.table import Table
from fastreg._inference.estimate import About
from fastreg._inference.statistics import Statistics


class Report(NamedTuple):
    fit: Statistics
    about: About
    term_tests: Callable[[], Table]
    importance: Callable[[], Table]
    residuals: ResidualView | None
    findings: Sequence[Sequence[str]]
    """The check, status and sentence of each, if there are residuals."""
