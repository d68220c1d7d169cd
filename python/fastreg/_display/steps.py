"""What a stepwise selection looks like when printed."""

from __future__ import annotations

from collections.abc import Callable

from fastreg._errors import counted
from fastreg._estimators.selection.walk import Rule
from fastreg._format.document import Block, Caption, Heading, Paragraph, Summary
from fastreg._format.numbers import format_fixed, format_number, format_share, format_statistic
from fastreg._format.table import Table
from fastreg._format.tabulate import tabulate
from fastreg._format.text import printable

_MOST_NAMES = 12
_TITLES = {
    "both": "Stepwise selection",
    "forward": "Forward selection",
    "backward": "Backward elimination",
}
_STEPS = {"step": "Step", "action": "Action", "term": "Term"}
_MODEL = {"r": "R", "rsquared": "R-squared", "rsquared_adj": "Adjusted", "resid_sd": "Residual SD"}
_EXCLUDED = {
    "term": "Term",
    "beta": "Beta if entered",
    "tvalue": "t",
    "pvalue": "p-value",
    "partial_r": "Partial r",
    "tolerance": "Tolerance",
}
_FORMATS: dict[str, Callable[[float], str]] = {
    **dict.fromkeys(("r", "rsquared", "rsquared_adj", "partial_r"), format_share),
    **dict.fromkeys(("fvalue", "tvalue"), format_statistic),
    **dict.fromkeys(("aic", "bic"), lambda value: format_fixed(value, 2)),
}


def stepwise_summary(rule: Rule, search: list[Block], final: Summary) -> Summary:
    heading = Heading(f"Final model: {final.title.lower()}")
    return Summary(_TITLES[rule.direction], *search, heading, *final.blocks)


def search_blocks(
    rule: Rule, selected: list[str], steps: Table, excluded: Table, cv_mse: float
) -> list[Block]:
    """The rule, the steps and the excluded terms."""
    criterion = rule.criterion
    test = {"fvalue": "F", "pvalue": "p-value"}
    headers = _STEPS | (test if criterion == "pvalue" else {criterion: criterion.upper()}) | _MODEL
    blocks: list[Block] = [Paragraph(f"{_rule(rule)} It selected {outcome(selected, excluded)}.")]
    if "cv_mse" in steps.columns:
        headers["cv_mse"] = "CV error"
        error = f"a cross-validated mean squared error of {format_number(cv_mse)}"
        blocks.append(Paragraph(f"Repeated without each fold, the search has {error}."))
    if len(steps):
        blocks += [Heading("Steps"), tabulate(steps.to_dict(), headers, _FORMATS)]
    if len(excluded):
        blocks += [Heading("Excluded terms"), tabulate(excluded.to_dict(), _EXCLUDED, _FORMATS)]
        if (excluded["df"] != 1).any():
            blocks.append(
                Caption(
                    "A term of several columns has a p-value alone. A redundant term has none, "
                    "nor has an interaction whose main effects are out."
                )
            )
    return blocks


def outcome(selected: list[str], excluded: Table) -> str:
    """Such as "2 of 5 terms (a, b)"."""
    share = f"{len(selected):,} of {counted(len(selected) + len(excluded), 'term')}"
    names = ", ".join(selected[:_MOST_NAMES]) + ", ..." * (len(selected) > _MOST_NAMES)
    return printable(f"{share} ({names})") if selected else share


def _rule(rule: Rule) -> str:
    if rule.criterion != "pvalue":
        return f"Each step of the search lowered the {rule.criterion.upper()} as far as it could."
    enter, remove = f"entered at p < {rule.p_enter:g}", f"removed at p > {rule.p_remove:g}"
    actions = {"both": f"{enter} and {remove}", "forward": enter, "backward": remove}
    return f"The search {actions[rule.direction]}, by partial F tests."
