"""The memory that sums need, so that too many are refused before it is allocated."""

import os

from fastreg._errors import DataError


def state_bytes(width: int) -> int:
    """About what the sums of so many columns take."""
    return 8 * width * (width + 10) + 100


def require_memory(size: int, what: str, remedy: str) -> None:
    """Refuse what could never fit. Where memory is not overcommitted, allocating fails as fast."""
    if hasattr(os, "sysconf") and size > (
        memory := os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    ):
        raise DataError(
            f"{what} would take {size / 1e9:,.0f} GB, but this machine has {memory / 1e9:,.0f} GB "
            f"of memory. {remedy}"
        )
