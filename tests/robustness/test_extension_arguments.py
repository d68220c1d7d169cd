"""Whatever values the private extension is called with, it raises or returns, and never crashes."""

import copy
import inspect
import random
from collections import defaultdict
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest
from jobs import JOBS, MODEL, in_own_process, sample

import fastreg as fr
from fastreg import _core

MODULES = [_core, *filter(inspect.ismodule, vars(_core).values())]
CLASSES = [
    each
    for module in MODULES
    for each in vars(module).values()
    if inspect.isclass(each) and not issubclass(each, Exception)
]
MOST = 2**31 - 1
JUNK = [None, -1, 0, 3, 2**63 - 1, np.nan, "a", b"", b"\xff" * 64, (), [], [0], [[0]], object()]


def callables():
    """(owner, name, function) for everything that the extension defines."""
    for owner in MODULES + CLASSES:
        for name in list(vars(owner)):
            member = getattr(owner, name)
            function = getattr(member, "fget", None) or getattr(member, "__func__", member)
            if inspect.isbuiltin(function) and not name.startswith("_pybind11"):
                yield owner, name, function


def real_calls():
    """The arguments that each function gets from the public interface, for two unlike models."""
    calls = defaultdict(dict)

    def recorder(owner, name, function):
        def record(*arguments, **named):
            result = function(*arguments, **named)
            calls[owner, name][job, rows] = (*arguments, *named.values())
            return result

        return property(record) if isinstance(getattr(owner, name), property) else record

    with pytest.MonkeyPatch.context() as patch:
        for owner, name, function in callables():
            patch.setattr(owner, name, recorder(owner, name, function))
        for rows, columns in [(30, 2), (45, 5)]:
            for job in JOBS:
                JOBS[job](sample(rows, columns))

        # What only a cluster or a report asks for.
        job = "others"
        fr.show_config()
        starts, places = np.array([0, 2, 3]), np.array([0, 1, 1], np.int32)
        _core.many.sum_sparse(starts, places, np.ones(3), np.ones(2), [False, True])
        for fit in (fr.ols(MODEL, sample(rows)), fr.ols(MODEL, sample(rows), cov_type="HC3")):
            str(fit.summary()), fit.cov_params(), fit.to_sql()
        job = "effects as SQL"
        fr.ols("y ~ x1 | g", sample(rows)).to_sql()
        for arguments in [each for some in calls.values() for each in some.values()]:
            if arguments and "__getstate__" in vars(type(arguments[0])):
                copy.copy(arguments[0])
        scores = calls[_core.rows.ClusterScores, "finish"]["cluster", rows][0]
        _core.rows.ClusterScores().merge(scores, np.arange(3, dtype=np.int32), 3)
    return {key: list(some.values()) for key, some in calls.items()}


def near_arrays(array):
    yield from (array[:-1], array[:0], array[::-1], array.T, array[..., None], array[..., :1])
    yield from (np.concatenate([array, array]), np.zeros((), array.dtype), array.astype(object))
    yield np.broadcast_to(array, array.shape)  # read-only
    yield np.frombuffer(b"." + array.tobytes(), array.dtype, offset=1).reshape(array.shape)
    yield from (np.ones(array.shape, dtype) for dtype in ("?", "u1", "f2", ">i8", "c16", "M8[s]"))
    if array.dtype.kind == "f":
        yield from (np.full_like(array, value) for value in (np.nan, np.inf, -1, 0, 1e308))
    elif array.dtype.kind == "i":
        limits = np.iinfo(array.dtype)
        yield from (np.full_like(array, value) for value in (-1, limits.min, limits.max))
        yield array + 1


def near_sequences(items):
    rebuilt = tuple if isinstance(items, tuple) else list
    if hasattr(items, "_fields"):
        for name, field in zip(items._fields, items, strict=True):
            yield from (items._replace(**{name: item}) for item in near(field))
        return
    yield from map(rebuilt, (items[:-1], items[1:], items[::-1], [*items, *items], items[:0]))
    for i in range(len(items)) if len(items) < 8 else (0, 1, len(items) - 1):
        for item in near(items[i]):
            yield rebuilt([*items[:i], item, *items[i + 1 :]])


def near(value):
    """Values that differ from this one in one respect."""
    yield None
    if isinstance(value, bool):
        yield not value
    elif isinstance(value, int | np.integer):
        yield from (value - 1, value + 1, -1, 0, 100, MOST, -(2**31), 2**63 - 1, -(2**63))
    elif isinstance(value, float):
        yield from (0.0, -1.0, np.nan, np.inf, 1e-320, 1e20)
    elif isinstance(value, bytes):
        yield from (b"", value[:-1], value[:-8], value * 2, b"\xff" * len(value), bytes(len(value)))
    elif isinstance(value, np.ndarray):
        yield from near_arrays(value)
    elif isinstance(value, tuple | list | range) and not hasattr(value, "variables"):
        yield from near_sequences(value)
    elif hasattr(value, "is_level"):
        yield from near_coefficients(value)


def near_coefficients(real):
    names = ("names", "intercept", "columns", "places", "is_level", "monomials")
    fields = {name: getattr(real, name) for name in names}
    for name, field in fields.items():
        yield from (SimpleNamespace(**fields | {name: changed}) for changed in near(field))


def nearly_valid(calls):
    for arguments in (calls[0], calls[-1]):
        for i, value in enumerate(arguments):
            of_other_models = [other[i] for other in calls if len(other) > i]
            for changed in (*near(value), *of_other_models, *JUNK):
                yield (*arguments[:i], changed, *arguments[i + 1 :])


def junk(owner, real_objects):
    choose, pool = random.Random(0), JUNK + real_objects
    yield from ((each,) for each in pool)
    for count in [*range(8)] * 10:
        selves = [each for each in pool if type(each) is owner] or pool
        yield (choose.choice(selves), *choose.choices(pool, k=count))


def call_everything():
    np.set_printoptions(threshold=0, edgeitems=0)  # each TypeError quotes the arguments
    calls = real_calls()
    every_argument = [each for some in calls.values() for call in some for each in call]
    real_objects = list({type(each): each for each in every_argument}.values())
    functions = list(callables())
    assert len(calls) > len(functions) * 0.8
    for owner, name, function in functions:
        some = calls.get((owner, name))
        for arguments in (*junk(owner, real_objects), *(nearly_valid(some) if some else ())):
            sizes = [x for each in arguments for x in (each if type(each) is list else [each])]
            if owner in (_core.rows.ClusterScores, _core.effects) and any(x is MOST for x in sizes):
                continue  # a valid request for gigabytes
            print(owner.__name__, name, *(type(each).__name__ for each in arguments), flush=True)
            with suppress(Exception):
                if name in ("__init__", "__setstate__"):  # these ignore an object already made
                    arguments = (owner.__new__(owner), *arguments[1:])
                function(*arguments)


def test_no_arguments_crash_it():
    in_own_process(call_everything)


@pytest.mark.parametrize("kind", CLASSES)
def test_none_is_no_object(kind):
    for owner, name, function in callables():
        if owner is kind and name not in ("__init__", "__setstate__"):
            with pytest.raises(TypeError):
                function(None)
