"""The checks of a fit, as a summary."""

from __future__ import annotations

from fastreg._diagnostics.checks import WARNING, Finding
from fastreg._format.document import Block, Facts, Heading, Notes, Paragraph, Summary
from fastreg._format.numbers import format_fixed


def verdict_summary(
    model: list[Finding],
    residuals: list[Finding],
    cautions: list[str],
    durbin_watson: float,
    share_within_2: float,
    skew: float,
    kurtosis: float,
) -> Summary:
    doubts = [each.check for each in model + residuals if each.status == WARNING]
    headline = f"Needs a look: {', '.join(doubts)}." if doubts else "No check finds a problem."
    blocks: list[Block] = [Paragraph(headline), *map(Paragraph, cautions)]
    for title, found in (("The model", model), ("The residuals", residuals)):
        lines = [f"{check} [{status}]: {words}" for check, status, words in found]
        blocks += [Heading(title), Notes(lines)]
    figures = Facts(
        {
            "Durbin-Watson": format_fixed(durbin_watson),
            "Share within 2 SD": format_fixed(share_within_2),
        },
        {"Skew": format_fixed(round(skew, 3)), "Kurtosis": format_fixed(kurtosis)},
    )
    return Summary("Residual analysis", *blocks, figures)
