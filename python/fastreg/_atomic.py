"""Writing a file so that it is either whole and new, or as it was."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty file to write, which takes the place of `path` if nothing is raised.

    A symbolic link is followed, and a file that exists keeps its permissions. A device or a
    pipe has nothing to keep and must not be replaced, so it is yielded itself.
    """
    given = Path(path).expanduser()
    try:
        earlier = given.stat()
    except FileNotFoundError:
        earlier = None
    if earlier and not stat.S_ISREG(earlier.st_mode):
        yield given
        return
    if earlier and not os.access(given, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(given))

    target = given.resolve()
    # Hidden, and with an ending of its own, so that no glob picks up what a kill leaves behind.
    temporary = target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.tmp")
    try:
        temporary.touch(0o600 if earlier else 0o666, exist_ok=False)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(given)) from None
    try:
        yield temporary
        _flush(temporary, os.O_WRONLY)
        if earlier:
            _copy_access(earlier, temporary)
        temporary.replace(target)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
    with suppress(OSError):  # not every system can flush a folder, and the file is in place
        _flush(target.parent, os.O_RDONLY)


def _flush(path: Path, access: int) -> None:
    descriptor = os.open(path, access)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _copy_access(earlier: os.stat_result, path: Path) -> None:
    if hasattr(os, "chown"):
        with suppress(OSError):  # only root may give a file away, so the group goes first
            os.chown(path, -1, earlier.st_gid)
            os.chown(path, earlier.st_uid, -1)
    path.chmod(stat.S_IMODE(earlier.st_mode))
