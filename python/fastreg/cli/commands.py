"""What each command does."""

from __future__ import annotations

import argparse
import dataclasses
import errno
import io
import json
import os
import re
import sys
import warnings
from collections.abc import Sequence
from itertools import chain
from typing import Any

import fastreg as fr
from fastreg._sources.batch import Source
from fastreg._sources.open import open_source
from fastreg._sources.scan import Scan
from fastreg.cli.arguments import parser

_BAD_INPUT, _INTERRUPTED, _PIPE_CLOSED = 2, 130, 141
_KEYWORD = r'(?<!\S)(\w+)=(?:"(\w+)"|(\d+))?(?=[.,:;]?(?:\s|$))'


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    arguments = parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: _say(f"warning: {message}", arguments)
            _COMMANDS[arguments.command](arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as after `| head`; Python would fail again when it flushes at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    except KeyboardInterrupt:
        return _INTERRUPTED
    except (fr.DataError, OSError, ModuleNotFoundError, MemoryError) as error:
        is_about_a_file = isinstance(error, OSError) and error.filename
        cause = f"{error.filename}: {error.strerror}." if is_about_a_file else str(error)  # type: ignore[union-attr]
        _say(cause or "There is not enough memory.", arguments)
        return _BAD_INPUT
    return 0


def _say(message: str, arguments: argparse.Namespace) -> None:
    """With Python's keywords as the command's options. Those for files come in both spellings."""
    options = vars(arguments).keys() - {field.name for field in dataclasses.fields(Scan)}

    def as_option(found: re.Match[str]) -> str:
        flag = f"--{found[1].replace('_', '-')} {found[2] or found[3] or ''}".rstrip()
        return flag if found[1] in options else found[0]

    print(f"fastreg: {re.sub(_KEYWORD, as_option, message)}", file=sys.stderr)


def _fit_groups(arguments: argparse.Namespace) -> None:
    from fastreg._format.table import plain
    from fastreg.cli.export import write_tables

    if arguments.report or arguments.maxlags is not None:
        raise fr.DataError("--report and --maxlags are for one fit, so they do not go with --by.")
    outputs = list(filter(None, [arguments.save, arguments.output]))
    if len(set(map(os.path.realpath, outputs))) < len(outputs):
        raise fr.DataError("The table would replace the saved fits; give each its own name.")
    errors = {"cov_type": arguments.cov_type, "cluster": arguments.cluster}
    data, by = _data(arguments, outputs), list(dict.fromkeys(arguments.by))
    fits = fr.ols_by(arguments.formula, data, by=by, **errors, **_pass_options(arguments))
    if arguments.save:
        fits.save(arguments.save)
    table = fits.table()
    if arguments.output or not arguments.json:
        write_tables(iter([table]), arguments.output)
    if arguments.json:
        columns = {name: plain(table[name]) for name in table.columns}
        print(json.dumps(columns, allow_nan=False, default=str))


def _fit(arguments: argparse.Namespace) -> None:
    if arguments.by:
        _fit_groups(arguments)
        return
    if arguments.output:
        raise fr.DataError(
            "--output is for the table of --by. For one fit, use --report or --json."
        )
    if arguments.report:
        from fastreg._api.report import check_report_path

        check_report_path(arguments.report)
        if arguments.save and os.path.realpath(arguments.save) == os.path.realpath(
            arguments.report
        ):
            raise fr.DataError("The report would replace the saved model; give each its own name.")
    data = _data(arguments, outputs=[arguments.save, arguments.report])
    fit = fr.ols(
        arguments.formula,
        data,
        cov_type=arguments.cov_type,
        cluster=arguments.cluster,
        maxlags=arguments.maxlags,
        singletons=arguments.singletons,
        **_pass_options(arguments),
    )
    if arguments.save:
        fit.save(arguments.save)
    if arguments.report:
        fit.report(arguments.report, data)
    _show(fit, arguments.json, arguments.alpha)


def _stepwise(arguments: argparse.Namespace) -> None:
    names = ("direction", "criterion", "p_enter", "p_remove", "keep", "folds", "singletons")
    rule = {name: getattr(arguments, name) for name in names}
    data = _data(arguments, outputs=[arguments.save])
    result = fr.stepwise(arguments.formula, data, **rule, **_pass_options(arguments))
    if arguments.save:
        result.fit.save(arguments.save)
    _show(result, arguments.json, arguments.alpha)


def _penalized(arguments: argparse.Namespace) -> None:
    names = ("penalty", "folds", "keep", "positive", "standardize")
    options = {name: getattr(arguments, name) for name in names} | _pass_options(arguments)
    ratio = arguments.command == "lasso" if arguments.l1_ratio is None else arguments.l1_ratio
    data = _data(arguments, outputs=[arguments.save])
    model = fr.elastic_net(arguments.formula, data, l1_ratio=float(ratio), **options)
    if arguments.save:
        model.save(arguments.save)
    _show(model, arguments.json)


def _corr(arguments: argparse.Namespace) -> None:
    matrix = fr.corr_matrix(_data(arguments), arguments.column, **_pass_options(arguments))
    _show(matrix, arguments.json)


def _predict_many(fits: fr.Fits, data: Source, arguments: argparse.Namespace) -> None:
    from fastreg.cli.export import kept_columns, write_tables

    means = fits.predict(data, unseen=arguments.unseen, threads=arguments.threads)
    names = ["mean"] if means.ndim == 1 else [f"mean_{key}" for key in fits]
    table = fr.Table(dict(zip(names, means.reshape(len(means), len(names)).T, strict=True)))
    kept = kept_columns(data, arguments.keep, names) if arguments.keep else None
    write_tables(iter([table]), arguments.output, kept)


def _predict(arguments: argparse.Namespace) -> None:
    from fastreg._inference.prediction import interval_tables, mean_tables
    from fastreg.cli.export import kept_columns, write_tables

    data = _data(arguments, outputs=[arguments.output], also_read=[arguments.model])
    stored = fr.load(arguments.model)
    fit = stored.fit() if isinstance(stored, fr.Accumulator) else stored
    if isinstance(fit, fr.Fits):
        _predict_many(fit, data, arguments)
        return
    model = fit._applied(arguments.unseen, arguments.threads)
    if isinstance(fit, fr.Penalized) or fit.absorbed:  # whose errors are not known
        tables = mean_tables(model, data)
    else:
        tables = interval_tables(model, data, arguments.alpha, arguments.weights)
    first = next(tables)
    kept = kept_columns(data, arguments.keep, first.columns) if arguments.keep else None
    write_tables(chain([first], tables), arguments.output, kept)
    if first.title:
        _say(f"warning: {first.title}.", arguments)


_COMMANDS = {
    "fit": _fit,
    "stepwise": _stepwise,
    "lasso": _penalized,
    "ridge": _penalized,
    "corr": _corr,
    "predict": _predict,
}


def _pass_options(arguments: argparse.Namespace) -> dict[str, Any]:
    return {
        name: getattr(arguments, name) for name in ("weights", "freq_weights", "missing", "threads")
    }


def _data(
    arguments: argparse.Namespace, outputs: Sequence[str | None] = (), also_read: Sequence[str] = ()
) -> Source:
    """The files as one source. A long read should not end in an output that cannot be written."""
    names = [field.name for field in dataclasses.fields(Scan) if field.name != "paths"]
    source = open_source(
        fr.scan(arguments.files, **{name: getattr(arguments, name) for name in names})
    )
    inputs = list(filter(os.path.isfile, [*source.paths, *map(os.path.expanduser, also_read)]))
    for output in map(os.path.expanduser, filter(None, outputs)):
        if not os.path.isdir(folder := os.path.dirname(output) or "."):
            raise FileNotFoundError(errno.ENOENT, "there is no such folder", folder)
        if os.path.isfile(output) and any(os.path.samefile(output, path) for path in inputs):
            raise fr.DataError(f"{output} is also read, and would be lost; choose another name.")
    return source


def _show(result: Any, as_json: bool, *alpha: float) -> None:
    print(
        json.dumps(result.to_dict(*alpha), allow_nan=False) if as_json else result.summary(*alpha)
    )
