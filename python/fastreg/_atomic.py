"""Writing a file so that it is either whole and new, or as it was."""

from __future__ import annotations

import errno
import os
import stat
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

Check = Callable[[BinaryIO], None]

_PROCESS_LOCKS: dict[int, threading.RLock] = {}


@contextmanager
def replacing(path: str | os.PathLike[str], check: Check | None = None) -> Iterator[Path]:
    """Yield an empty file to write, which takes the place of `path` if nothing is raised.

    A symbolic link is followed, and a file that exists keeps its permissions. A device or a
    pipe has nothing to keep and must not be replaced, so it is yielded itself.

    `check` is given the file that is about to be replaced, and raises to keep it. No other
    writer with a check, in any process, comes between that and the replacement.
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
        if check:
            with process_lock():
                _replace_checked(temporary, target, check)
        else:
            temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
    with suppress(OSError):  # not every system can flush a folder, and the file is in place
        _flush(target.parent, os.O_RDONLY)


def process_lock() -> threading.RLock:
    """A lock on a file belongs to the whole process, so its threads take turns by this one.

    A forked child gets its own, and a signal handler may take it again.
    """
    return _PROCESS_LOCKS.setdefault(os.getpid(), threading.RLock())


if sys.platform == "win32":

    def _replace_checked(temporary: Path, target: Path, check: Check) -> None:
        """An open file cannot be replaced, so the lock is a second file, deleted when closed."""
        name = target.with_name(f".{target.name[:40]}.lock")
        while True:
            try:
                lock = os.open(name, os.O_CREAT | os.O_EXCL | os.O_TEMPORARY)
                break
            except (FileExistsError, PermissionError):  # the latter while it is being deleted
                time.sleep(0.01)
        try:
            with suppress(FileNotFoundError), target.open("rb") as file:
                check(file)
            temporary.replace(target)
        finally:
            os.close(lock)

else:
    import fcntl

    def _replace_checked(temporary: Path, target: Path, check: Check) -> None:
        """The lock is on the target itself, and the system drops it if its owner is killed."""
        while True:
            with suppress(FileNotFoundError), target.open("r+b") as file:
                try:
                    fcntl.lockf(file, fcntl.LOCK_EX)
                except OSError as error:  # a file system without locks still gets the check
                    if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EINVAL):
                        raise
                if not os.path.samestat(os.fstat(file.fileno()), target.stat()):
                    continue  # it was replaced during the wait
                check(file)
                temporary.replace(target)
                return
            try:
                os.link(temporary, target)  # unlike a rename, it fails if another writer is first
            except FileExistsError:
                continue
            except OSError:  # not every file system has links
                temporary.replace(target)
            return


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
