"""The `fastreg` command."""

from fastreg.cli.commands import main

__all__ = ["main"]
