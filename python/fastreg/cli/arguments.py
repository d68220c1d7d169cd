"""The command line's arguments and their help."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import Any

from fastreg._config import __version__

_EXAMPLES = {
    "fit": 'fastreg fit "price ~ area + log(age) + district" sales.csv --report sales.html',
    "stepwise": 'fastreg stepwise "price ~ ." "sales-*.parquet" --criterion bic',
    "lasso": 'fastreg lasso "price ~ ." sales.csv --penalty 1se --save model.fastreg',
    "ridge": 'fastreg ridge "price ~ ." sales.csv --folds year',
    "corr": "fastreg corr sales.xlsx --sheet 2024",
    "predict": "fastreg predict model.fastreg new.csv -o prices.parquet",
}


def parser() -> argparse.ArgumentParser:
    main = argparse.ArgumentParser(
        prog="fastreg",
        description="Linear regression on CSV, Parquet and xlsx files of any size.",
        epilog="examples:\n  " + "\n  ".join(_EXAMPLES.values()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    main.add_argument("--version", action="version", version=f"fastreg {__version__}")
    commands = main.add_subparsers(dest="command", required=True, title="commands")
    for name, purpose, add_options in [
        ("fit", "fit a model and print its summary", _fit),
        ("stepwise", "choose predictors step by step", _stepwise),
        ("lasso", "choose and shrink predictors by cross-validation", _penalized),
        ("ridge", "shrink predictors by cross-validation", _penalized),
        ("corr", "correlate the numeric columns", _corr),
        ("predict", "write predictions and intervals from a saved model", _predict),
    ]:
        command = commands.add_parser(
            name,
            help=purpose,
            description=f"{purpose.capitalize()}.",
            epilog=f"example:\n  {_EXAMPLES[name]}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        add_options(command.add_argument)
        _files(command)
    return main


def _fit(add: Any) -> None:
    _model(add)
    add("--report", metavar="OUT", help="write the whole analysis to an .html or .xlsx file")
    add("--by", metavar="COL", action="append", help="fit each group apart; repeatable")
    add(
        "-o",
        "--output",
        metavar="OUT",
        help="with --by: write the table to a .csv or .parquet file",
    )
    add("--cov-type", metavar="T", help="robust standard errors: HC0 to HC3, cluster or HAC")
    add("--cluster", metavar="COL", action="append", help="for clustered errors; up to three times")
    add("--maxlags", metavar="N", type=int, help="the number of lags, for HAC errors")


def _stepwise(add: Any) -> None:
    _model(add)
    add("--direction", choices=["both", "forward", "backward"], default="both", help="(both)")
    add("--criterion", choices=["pvalue", "aic", "bic"], default="pvalue", help="(pvalue)")
    add("--p-enter", metavar="P", type=float, default=0.05, help="a term enters below P (0.05)")
    add("--p-remove", metavar="P", type=float, default=0.10, help="a term leaves above P (0.10)")
    add("--keep", metavar="TERM", action="append", default=[], help="hold a term in; repeatable")
    _folds(add, "to cross-validate the search")


def _penalized(add: Any) -> None:
    add("formula", metavar="FORMULA", help='as in R, such as "y ~ a + log(b)" or "y ~ ."')
    add("--penalty", metavar="P", type=_or_text(float), default="min", help="or min or 1se (min)")
    _folds(add, "for cross-validation (10)")
    add("--l1-ratio", metavar="R", type=float, help="an elastic net, from ridge (0) to lasso (1)")
    add("--keep", metavar="TERM", action="append", default=[], help="no penalty; repeatable")
    add("--positive", action="store_true", help="allow no negative slope")
    add("--no-standardize", dest="standardize", action="store_false", help="penalise raw slopes")
    _pass(add)
    _save(add)


def _folds(add: Any, purpose: str) -> None:
    add("--folds", metavar="N", type=_or_text(int), help=f"a count or a column, {purpose}")


def _or_text(number: Callable[[str], float]) -> Callable[[str], float | str]:
    def read(text: str) -> float | str:
        try:
            return number(text)
        except ValueError:
            return text

    return read


def _corr(add: Any) -> None:
    add("--column", metavar="COL", action="append", help="use only these columns; repeatable")
    _pass(add)


def _predict(add: Any) -> None:
    add("model", metavar="MODEL", help="a file from --save, or from any save method")
    add("-o", "--output", metavar="OUT", help="a .csv or .parquet file (CSV on standard output)")
    add("--weights", metavar="COL", help="each new row's precision weight")
    add("--keep", metavar="COL", action="append", help="copy a column, such as an id; repeatable")
    add("--unseen", choices=["raise", "nan"], default="raise", help="for a new level (raise)")
    _alpha(add)
    _threads(add)


def _model(add: Any) -> None:
    add("formula", metavar="FORMULA", help='as in R, such as "y ~ a + log(b) | firm" or "y ~ ."')
    _pass(add)
    _alpha(add)
    add("--singletons", choices=["drop", "keep"], default="drop", help="of fixed effects (drop)")
    _save(add)


def _save(add: Any) -> None:
    add("--save", metavar="MODEL", help="store the fit, for predict or fastreg.load")


def _alpha(add: Any) -> None:
    add("--alpha", metavar="A", type=float, default=0.05, help="intervals cover 1 - A (0.05)")


def _pass(add: Any) -> None:
    add("--json", action="store_true", help="print strict JSON, with null for what is undefined")
    add("--weights", metavar="COL", help="the column of precision weights")
    add("--freq-weights", metavar="COL", help="the column of counts")
    add("--missing", choices=["drop", "raise"], default="drop", help="for incomplete rows (drop)")
    _threads(add)


def _threads(add: Any) -> None:
    add("--threads", metavar="N", type=int, help="for reading and computing (the CPUs at hand)")


def _files(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "files",
        metavar="FILE",
        nargs="+",
        help="CSV, Parquet, xlsx, Arrow or JSON Lines; a glob or folder; or - for standard input",
    )
    add = command.add_argument_group("reading files", "Most files need none of these.").add_argument
    add("--sep", metavar="CHAR", help="the character between cells, or tab")
    add("--decimal", metavar="MARK", help="the decimal mark: a point or a comma")
    add("--skip", metavar="N", type=int, help="the number of lines above the header")
    add("--rows", metavar="N", type=int, help="the number of rows of data, if more follows them")
    add("--names", metavar="A,B", help="the columns of a file that has no header")
    add("--date-format", metavar="FORMAT", help="as for strptime, such as %%d/%%m/%%Y")
    add("--encoding", metavar="NAME", help="such as gbk or cp1252 (UTF-8)")
    add("--na", metavar="TEXT", action="append", help="a spelling of a missing value; repeatable")
    add("--text", metavar="COL", action="append", help="labels just as written; repeatable")
    add("--ignore-case", metavar="COL", action="append", help="labels in any case; repeatable")
    add("--sheet", metavar="NAME", help="a worksheet's name, or its position from 0")
    add(
        "--no-check-totals",
        dest="check_totals",
        action="store_false",
        help="accept rows that look like the totals of others",
    )
