"""The examples in the manual and in docstrings run, and print what they say."""

import doctest
import importlib
import inspect
import os
import pkgutil
import re
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib.pyplot
import numpy as np
import pytest

import fastreg as fr
from fastreg._diagnostics.chunk import Chunk
from fastreg._inference.hypotheses import FTest, TTest
from reference import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
MODULES = ["fastreg", *(each.name for each in pkgutil.walk_packages(fr.__path__, "fastreg."))]


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    matplotlib.use("Agg")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    yield
    matplotlib.pyplot.close("all")


def run_doctest(test):
    report = []
    result = doctest.DocTestRunner(optionflags=FLAGS).run(
        test, out=report.append, clear_globs=False
    )
    assert not result.failed, "".join(report)


def run_commands(block):
    """Each `$` line that calls fastreg must succeed, or print the message shown under it."""
    for command, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.M):
        if not re.search(r"(^|\| |-m )fastreg ", command):
            continue
        result = subprocess.run(command, shell=True, capture_output=True, text=True)
        printed = result.stdout + result.stderr
        assert result.returncode == (2 if shown.startswith("fastreg: ") else 0), printed
        if shown.strip():
            assert doctest.OutputChecker().check_output(shown, printed, FLAGS), printed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page):
    namespace = {"__name__": "__main__"}
    text = page.read_text(encoding="utf-8")
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```$", text, re.M | re.S):
        if language == "python":
            exec(compile(block, page.name, "exec"), namespace)
        elif language == "pycon":
            shown = re.sub(r"\n\n+", "\n", block)  # to doctest, a blank line ends the output
            test = doctest.DocTestParser().get_doctest(shown, namespace, page.name, None, 0)
            run_doctest(test)
            namespace = test.globs
        elif language == "console":
            run_commands(block)
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", text):
        assert (page.parent / target).exists(), target


@pytest.mark.parametrize("name", [name for name in MODULES if "._core" not in name])
def test_docstrings(name):
    module = importlib.import_module(name)
    for test in doctest.DocTestFinder().find(module, extraglobs={"fr": fr, "np": np}):
        run_doctest(test)


def test_every_public_name_has_an_example_and_is_in_the_reference():
    reference = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    for module in (fr, fr.plot, fr.sklearn):
        for name in module.__all__:
            assert ">>>" in inspect.getdoc(getattr(module, name)), name
            assert re.search(rf"\b{name}\b", reference), name
    assert not [name for name in dir(fr.Fit) if name[0] != "_" and f"`{name}" not in reference]


def test_every_public_method_has_an_example():
    public = [getattr(module, name) for module in (fr, fr.sklearn) for name in module.__all__]
    methods = [
        method
        for kind in (*filter(inspect.isclass, public), Chunk, FTest, TTest)
        for name, method in inspect.getmembers(kind, inspect.isfunction)
        if name[0] != "_" and method.__module__.startswith("fastreg")
    ]
    assert fr.Fit.predict in methods
    assert not [each.__qualname__ for each in methods if ">>>" not in (each.__doc__ or "")]


def test_every_member_of_a_result_has_a_docstring_and_is_in_the_manual():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    for kind in (fr.Accumulator, fr.Correlation, fr.Diagnostics, fr.Fit, fr.Fits, fr.Table):
        for name in (name for name in dir(kind) if name[0] != "_"):
            assert inspect.getattr_static(kind, name).__doc__, (kind, name)
            assert re.search(rf"[`.]{name}\b", manual), (kind, name)
