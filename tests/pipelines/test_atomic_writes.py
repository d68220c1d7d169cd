import errno
import os
import signal
import stat
import subprocess
import sys

import pytest

import fastreg as fr
from fastreg._atomic import replacing

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX files and signals")

# The system stops the write itself at 4,096 bytes: by a fatal signal, or else by an error.
SAVE_PAST_THE_LIMIT = """
import resource, signal, sys
import numpy as np
import fastreg as fr
from fastreg import _storage

acc = fr.accumulate(np.eye(50), np.arange(50))
signal.signal(signal.SIGXFSZ, getattr(signal, sys.argv[2]))
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))
try:
    acc.save(sys.argv[1])
except OSError as error:
    sys.exit(error.errno)
"""


@pytest.fixture
def saved(tmp_path):
    fr.accumulate([1, 2, 3], [1, 3, 2]).save(tmp_path / "state")
    return tmp_path / "state"


def save_past_the_limit(path, on_signal):
    return subprocess.run([sys.executable, "-c", SAVE_PAST_THE_LIMIT, path, on_signal]).returncode


def write(path, text):
    with replacing(path) as temporary:
        temporary.write_text(text)


def test_a_kill_in_mid_write_leaves_the_earlier_file(saved):
    assert save_past_the_limit(saved, "SIG_DFL") == -signal.SIGXFSZ
    assert fr.load(saved).nobs == 3
    assert [each.stat().st_size for each in saved.parent.glob(".state.*.tmp")] == [4096]


def test_a_failed_write_leaves_the_earlier_file_and_nothing_else(saved):
    assert save_past_the_limit(saved, "SIG_IGN") == errno.EFBIG
    assert fr.load(saved).nobs == 3
    assert os.listdir(saved.parent) == ["state"]


def test_an_interrupt_leaves_nothing(tmp_path):
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "new") as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert os.listdir(tmp_path) == []


def test_a_new_file_respects_the_umask_and_an_old_one_keeps_its_mode(tmp_path):
    path, before = tmp_path / "file", os.umask(0o027)
    try:
        write(path, "first")
    finally:
        os.umask(before)
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    path.chmod(0o604)
    write(path, "second")
    assert (stat.S_IMODE(path.stat().st_mode), path.read_text()) == (0o604, "second")


def test_a_link_is_followed(saved):
    link = saved.with_name("link")
    link.symlink_to(saved.name)
    write(link, "new")
    assert link.is_symlink()
    assert saved.read_text() == "new"


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write(pipe, "through")
    assert os.read(reader, 100) == b"through"
    os.close(reader)
    assert pipe.is_fifo()


def test_the_longest_name_can_be_written(tmp_path):
    write(path := tmp_path / ("n" * 255), "long")
    assert path.read_text() == "long"


def test_errors_name_the_path_that_was_given(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent/model'$"):
        fr.Accumulator().save(tmp_path / "absent" / "model")
    with pytest.raises(IsADirectoryError):
        fr.Accumulator().save(tmp_path)
