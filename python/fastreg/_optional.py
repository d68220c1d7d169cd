"""Imports of packages that only some features need."""

import importlib
from typing import Any


def require(module: str, *, purpose: str, extra: str | None = None) -> Any:
    """Import `module`, or say what needs it and how to get it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        package = {"sklearn": "scikit-learn"}.get(package, package)
        with_extra = f', or `pip install ".[{extra}]"` in a clone of fastreg' if extra else ""
        raise ModuleNotFoundError(
            f"{purpose} needs {package}, which is not installed. "
            f"Run `pip install {package}`{with_extra}.",
            name=package,
        ) from error
