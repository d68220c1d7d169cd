"""What goes into a report, as a page or as a workbook."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from fastreg._diagnostics.fit_view import FitView
from fastreg._diagnostics.view import ResidualView
from fastreg._format.document import Block
from fastreg._format.table import Table


class Search(NamedTuple):
    """How the terms were chosen."""

    blocks: Sequence[Block]
    tables: Sequence[Table]
    """The same, as figures."""


class Report(NamedTuple):
    fit: FitView
    residuals: ResidualView | None
    findings: Sequence[Sequence[str]]
    """The check, status and sentence of each, if there are residuals."""
    search: Search | None
    term_tests: Table | None = None
    importance: Table | None = None
