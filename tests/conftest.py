import os

import pytest
from hypothesis import settings

from fastreg import _core

# The exact solver makes many small products. On a busy machine BLAS's threads spin through each.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(params=_core.available_kernels())
def kernel(request):
    """Runs a test once on each kernel that this CPU has."""
    before = _core.kernel()
    _core.use_kernel(request.param)
    assert _core.kernel() == request.param
    yield request.param
    _core.use_kernel(before)


@pytest.fixture
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
