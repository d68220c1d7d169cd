"""F tests between fits of which each contains the one before it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from decimal import Decimal
from itertools import compress, pairwise

import numpy as np

from fastreg._arrays import Vector
from fastreg._design.blocks import Block
from fastreg._errors import DataError
from fastreg._format.table import Table
from fastreg._formula.calculus import evaluate, exactly
from fastreg._inference.distributions import f_columns
from fastreg._inference.estimate import Estimate

_ROUNDING = 1e-9
_MOST_RELATED = 100


def nested_anova(estimates: Sequence[Estimate]) -> Table:
    """Every F has the residual mean square of the last fit below it."""
    if any(each.instrumented for each in estimates):
        raise DataError(
            "anova cannot compare fits by two-stage least squares, as their sums of squares do not "
            'add up. Test the further terms in the larger fit, as in fit.test(["a", "b"]).'
        )
    if any(each.covariance.cov_type == "decay" for each in estimates):
        raise DataError(
            "anova counts each row in full, so it cannot compare fits whose rows have decayed. "
            'Test the further terms in the larger fit, as in fit.test(["a", "b"]).'
        )
    assumed = [_check(small, large, i) for i, (small, large) in enumerate(pairwise(estimates), 1)]
    df_resid = np.array([each.solution.df_residual for each in estimates])
    fits = [each.solution.goodness for each in estimates]
    squares = np.array([each.ss_residual for each in fits])
    with np.errstate(all="ignore"):  # shares of the last, since sums of squares can overflow
        shares = df_resid * (np.array([each.resid_sd for each in fits]) / fits[-1].resid_sd) ** 2
        df = np.r_[np.nan, -np.diff(df_resid)]
        gains = np.where(df == 0, 0, np.r_[np.nan, -np.diff(squares)].clip(0))
        fvalues = np.r_[np.nan, -np.diff(shares)].clip(0) / np.where(df > 0, df, np.nan)
    if estimates[-1].solution.exact and df_resid[-1]:
        fvalues = np.where(gains > 0, np.inf, np.nan)
    return Table(
        {
            "model": [each.totals.design.text for each in estimates],
            "df_resid": df_resid,
            "ss_residual": squares,
            "df": df,
            "ss": gains,
            **f_columns(fvalues, df, [df_resid[-1]] * len(df)),
        },
        title="Classical F tests of nested fits" + ", if they are nested" * any(assumed),
    )


def _check(small: Estimate, large: Estimate, number: int) -> bool:
    """Refuse what is not nested. Returns whether that had to be taken on trust."""
    pair = f"Fits {number} and {number + 1}"
    counts = [each.totals.moments.count for each in (small, large)]
    ours, theirs = _fingerprints(small), _fingerprints(large)
    if counts[0] != counts[1] or not _same_response(small, large, ours[-1], theirs[-1]):
        raise DataError(
            f"{pair} are of different rows, responses or weights ({counts[0]:,} and "
            f"{counts[1]:,} observations). Fit both to the rows that are complete for the larger"
            + (', with singletons="keep".' if large.totals.absorbed else ".")
        )
    first, second = (each.solution for each in (small, large))
    if first.df_residual < second.df_residual:
        raise DataError(f"{pair} are in the wrong order: pass the smaller model first.")
    blocks, keys = small.totals.design.blocks, small.totals.keys
    # Effects change the sums of every column, so with them only a name can tell.
    named = frozenset(large.totals.keys if large.totals.absorbed else ())
    columns = zip(small.layout.columns, ours, small.solution.params, strict=False)
    strangers = [
        blocks.predictors[keys[j].variables]
        for j, own, value in columns
        if j > 0 and not (math.isnan(value) or keys[j] in named or _alike(own, theirs[:-1]).any())
    ]
    distinct = {block.variables: block for block in strangers}.values()
    lacking = [block.name for block in distinct if not _may_span(large, block, small)]
    coded = [
        {part.column for part in b.factors}
        for b in large.totals.design.blocks.crossed
        if not b.numeric
    ]
    coded += map(set, large.totals.design.bars.effects)
    effects = small.totals.design.bars.effects
    lacking += ["^".join(each) for each in effects if not any(c.issuperset(each) for c in coded)]
    if small.layout.intercept and not _has_constant(large):
        lacking.append("the intercept")
    before, after = (each.goodness.resid_sd * each.df_residual**0.5 for each in (first, second))
    is_same = first.df_residual == second.df_residual
    if (
        lacking
        or after > before * (1 + _ROUNDING)
        or (is_same and before > after * (1 + _ROUNDING))
    ):
        cause = f"lacks {lacking[0]}" if lacking else "does not contain the first"
        raise DataError(
            f"{pair} are not nested: the second {cause}. Give it all the terms of the first, even "
            "if some are then redundant."
        )
    return bool(strangers)


def _same_response(small: Estimate, large: Estimate, ours: Vector, theirs: Vector) -> bool:
    if not (small.totals.absorbed or large.totals.absorbed):
        return bool(_alike(ours, theirs))
    figures = [
        [*each.totals.moments.ranges()[each.layout.response_column], own[-1]]
        + [each.solution.overall.ss_total]
        * small.totals.design.intercept
        * large.totals.design.intercept
        for each, own in ((small, ours), (large, theirs))
    ]
    return bool(_alike(*np.array(figures)))


def _has_constant(estimate: Estimate) -> bool:
    design, ranges = estimate.totals.design, estimate.totals.moments.ranges()
    has_levels = any(map(design.blocks.has_levels, design.blocks.parts))
    is_flat = (ranges[j][0] == ranges[j][1] != 0 for j in estimate.layout.columns if j > 0)
    return design.intercept or has_levels or any(is_flat)


def _may_span(large: Estimate, block: Block, small: Estimate) -> bool:
    """False if the formulas alone show that a model has no combination of columns like `block`."""
    design = large.totals.design
    columns = _columns_of(block)
    if not columns.issubset(design.required_columns(response=False)):
        return False
    if any(part.has_levels for part in block.parts):
        return _may_span_levels(large, block, small)
    related = [
        b for b in design.blocks.predictors.values() if b.numeric and columns & {*b.product.columns}
    ]
    is_coded = columns & {part.column for part in design.blocks.factors + design.blocks.booleans}
    if is_coded or columns & {*design.bars.effect_columns} or len(related) > _MOST_RELATED:
        return True
    products = [each.product for each in (*related, block)]
    names = sorted({name for each in products for name in each.columns})
    trials = np.random.default_rng(0).uniform(0.1, 3, (len(products) + 9, len(names))).tolist()
    with exactly():
        points = [dict(zip(names, map(Decimal, each), strict=True)) for each in trials]
        values = np.array([[1, *(evaluate(p.steps, at) for p in products)] for at in points], float)
    if not np.isfinite(values).all():
        return True
    values /= np.abs(values).max(axis=0).clip(1e-300)
    weights = np.linalg.lstsq(values[:, :-1], values[:, -1], rcond=1e-15)[0]
    return bool(np.abs(values[:, :-1] @ weights - values[:, -1]).max() < 1e-3)


def _may_span_levels(large: Estimate, block: Block, small: Estimate) -> bool:
    """It must cross the same factors with the same numbers, and have coefficients enough."""
    design, columns = large.totals.design, _columns_of(block)
    theirs = [_columns_of(each) for each in _blocks_of(large) if each]
    effects = [set(each) for each in design.bars.effects if columns.intersection(each)]
    factors = {part.column for part in block.parts if part.has_levels}
    if not all(any({*factors, name} <= each for each in theirs + effects) for name in columns):
        return False
    own = compress(_blocks_of(small), ~np.isnan(small.solution.params))
    needed = sum(each is block for each in own) + small.layout.intercept
    return bool(effects) or needed <= 1 + sum(bool(columns & each) for each in theirs)


def _columns_of(block: Block) -> set[str]:
    return {name for part in block.parts for name in part.expression.columns}


def _blocks_of(estimate: Estimate) -> list[Block | None]:
    """For each coefficient. The intercept has none, nor has a column that no row fills."""
    blocks, keys = estimate.totals.design.blocks.predictors, estimate.totals.keys
    return [blocks[keys[j].variables] if j > 0 else None for j in estimate.layout.columns]


def _fingerprints(estimate: Estimate) -> Vector:
    """For each coefficient's column and then the response, figures that tell it from others.

    Names cannot: those of arrays go by position, and a factor has several spellings.
    """
    layout, moments = estimate.layout, estimate.totals.moments
    columns = [*layout.columns, layout.response_column]
    chosen = moments.select([0, *(j or -1 for j in columns)])
    with np.errstate(all="ignore"):
        sums = chosen.cross_products(False)[0]
        r = chosen.correlations()[0][-1]
        ranges = np.array(chosen.ranges()[1:])
        squares = chosen.cross_products(True).diagonal()[-len(columns) :]
        spread = np.sqrt(squares / sums[0])
        figures = [sums[1:] / sums[0] + spread, spread, ranges[:, 1] - ranges[:, 0], r + 2]
    return np.column_stack([*figures, np.full(len(columns), sums[0])])


def _alike(one: Vector, others: Vector) -> np.typing.NDArray[np.bool_]:
    return np.asarray(np.isclose(one, others, _ROUNDING, 0, True).all(axis=-1))
