"""The error and the warning that users see."""

import sys
import warnings
from collections.abc import Sequence


class DataError(ValueError):
    """Input that cannot be fitted. The message names the cause and the remedy.

    >>> fr.ols([1, 2, 3], [1, 2])
    Traceback (most recent call last):
    fastreg.DataError: X has 3 rows but y has 2; they must have the same number.
    """

    __module__ = "fastreg"


class FitWarning(UserWarning):
    """A fit in which some statistics are undefined, such as one with a redundant column.

    >>> import warnings
    >>> warnings.simplefilter("error", fr.FitWarning)  # make such fits fail in a pipeline
    """

    __module__ = "fastreg"


def some_of(names: Sequence[str], most: int = 10) -> str:
    """Names for a message, cut short where there are many."""
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def warn_fit(message: str) -> None:
    """Issue a FitWarning that points at the caller's line, however deep in fastreg we are."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "fastreg":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, FitWarning, stacklevel=level)


def counted(count: int, noun: str) -> str:
    """Such as "1 row" or "2,000 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
