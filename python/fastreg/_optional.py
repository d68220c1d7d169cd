"""Imports of packages that only some features need."""

import importlib
from typing import Any


def require(module: str, *, extra: str, purpose: str) -> Any:
    """Import `module`, or say what needs it and how to get it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        package = module.partition(".")[0]
        raise ModuleNotFoundError(
            f"{purpose} needs {package}, which is not installed. Run `pip install {package}`, "
            f'or `pip install ".[{extra}]"` in a clone of fastreg.',
            name=package,
        ) from error
