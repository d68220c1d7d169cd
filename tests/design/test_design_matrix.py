"""From a batch to the columns that are summed."""

import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from expansion import batch_of, design_of, expand

import fastreg as fr
from fastreg._design.expansion import bytes_per_row, matrix_of
from fastreg._design.keys import CONSTANT, Key
from fastreg._design.matrix import as_floats
from fastreg._errors import DataError
from fastreg._sources.batch import Labels, Numbers, Request, Time

NAN, INF = np.nan, np.inf


def observed(formula, table):
    batch = batch_of(table)
    design = design_of(formula, table).observe(batch)
    return design, matrix_of(design, batch)


def column(term, **table):
    rows = len(next(iter(table.values())))
    data = {"y": np.zeros(rows), **table}
    fr.accumulate(f"y ~ {term}", data)  # which words what the core refuses
    return as_floats(observed(f"y ~ {term}", data)[1].predictors[0])


def test_bare_columns_and_codes_are_not_copied():
    x = Numbers(np.arange(4, dtype=np.int32), np.arange(4) == 1)
    day, y = Numbers(np.arange(4), None, 24.0, Time.DATES), Numbers(np.ones(4))
    g = Labels(np.array([0, 1, -1, 0], np.int8), ["a", "b"])
    design, matrix = observed("y ~ x*g + day", {"y": y, "x": x, "g": g, "day": day})
    assert [id(each) for each in (*matrix.predictors, *matrix.responses)] == [id(x), id(day), id(y)]
    assert all(cells.codes is g.codes for cells in matrix.cells)
    assert matrix.cells[1].values is x
    assert matrix.keys[:4] == (CONSTANT, Key(("x",)), Key(("day",)), Key(("y",)))
    assert not bytes_per_row(design, batch_of({"g": g}))
    assert design.layout(matrix.keys).dates == ("day",)


@pytest.mark.parametrize("formula", ["y ~ C(x)", "y ~ g:h"])
def test_copies(formula):
    table = {"y": [1], "x": [1], "g": ["a"], "h": ["a"]}
    assert bytes_per_row(observed(formula, table)[0], batch_of(table))


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("I(-x^2)", -9),
        ("I(2^x^2)", 512),
        ("I(x^-1 * 6)", 2),
        ("I(x - 1 - 1)", 1),
        ("I(12/x/2)", 2),
        ("sqrt(abs(x - 19))", 4),
        ("I(log1p(x) / log(2))", 2),
    ],
)
def test_precedence(term, expected):
    assert column(term, x=[3]) == pytest.approx([expected], rel=1e-15)


def test_arithmetic_is_float64():
    x = np.array([50_000], np.int32)
    assert column("I(x**2)", x=x) == column("x:z", x=x, z=x) == [2.5e9]
    assert column("I(x + x)", x=[True, False]).tolist() == [2, 0]
    assert column("I(x + 1)", x=np.array(["1970-01-02T12"], "M8[s]")) == [2.5]


@pytest.mark.parametrize(
    ("term", "value", "cause"),
    [
        ("log(x)", -1, "above 0"),
        ("log10(x)", 0, "above 0"),
        ("log1p(x)", -1, "above -1"),
        ("sqrt(x)", -4, "square root"),
        ("I(1/(1/x))", 0, "divides by zero"),
        ("I(x^0.5)", -2, "fractional power"),
        ("I(1/exp(x))", 1000, "overflows"),
        ("x:I(x)", 1e200, "overflows"),
    ],
)
def test_undefined_values_are_errors(term, value, cause):
    with pytest.raises(DataError, match=cause) as error:
        column(term, x=[1, NAN, value])
    assert f"column 'x' is {value:g} (row 2)" in str(error.value)


@pytest.mark.parametrize("term", ["exp(x)", "I(1/x)", "x:zero", "I(x^0)", "C(x)"])
def test_infinity_is_never_laundered(term):
    with pytest.raises(DataError, match=r"'x' is infinite \(row 1\)"):
        column(term, x=[1, -INF], zero=[0, 0])


@pytest.mark.parametrize("term", ["log(x)", "I(x^0)", "I(1^x)", "I(1/zero + x)"])
def test_missing_stays_missing(term):
    masked = np.ma.array([-1, NAN, -INF], mask=[True, False, True])
    assert np.isnan(column(term, x=masked, zero=[0, 0, 0])).all()


@pytest.mark.parametrize("formula", ["g ~ y", "y ~ log(g)"])
def test_text_in_arithmetic_or_the_response(formula):
    with pytest.raises(DataError, match="'g' must be numeric"):
        observed(formula, {"y": [1], "g": ["a"]})


def test_requests_follow_what_is_known():
    formula = "y ~ x + g + C(k) + log(z)"
    columns = ("y", "x", "g", "k", "z")
    assert design_of(formula).request() == Request(columns, {"y", "z"}, {"k"})
    table = {"y": [1], "x": [1], "g": ["a"], "k": [1], "z": [1]}
    design, _ = observed(formula, table)
    assert design.request(response=False) == Request(columns[1:], {"x", "z"}, {"g", "k"})
    assert design.observe(batch_of(table)) is design


@pytest.mark.parametrize("blank", [[NAN], Labels(np.array([-1]), ["z"], True)])
@pytest.mark.parametrize("step", [1, -1])
def test_a_blank_batch_says_nothing(blank, step):
    full = {"y": [1, 2, 3], "x": [1, 2, 3], "g": list("aba")}
    expanded = expand("y ~ x * g", *[{"y": [9], "x": blank, "g": blank}, full][::step])
    assert expanded.keep.sum() == 3
    assert expanded.columns.keys() == expand("y ~ x * g", full).columns.keys()


@pytest.mark.parametrize("formula", ["y ~ x", "y ~ x + C(x)"])
@pytest.mark.parametrize("step", [1, -1])
def test_numbers_in_one_batch_and_text_in_another(formula, step):
    tables = [{"y": [1], "x": [1]}, {"y": [1], "x": ["a"]}][::step]
    with pytest.raises(DataError, match=r"'x' holds .* in one part"):
        expand(formula, *tables)
    first, second = (observed(formula, table)[0] for table in tables)
    with pytest.raises(DataError, match=r"'x' holds .* in one part"):
        first.merged(second)


def test_prediction_keeps_the_fitted_kinds():
    numbered = Labels(np.array([0, 1]), [4, 6])
    design, fitted = observed("y ~ x + g", {"y": [1, 2], "x": [1, 2], "g": numbered})
    matrix = matrix_of(design, batch_of({"x": [1], "g": [6.0]}), response=False)
    assert matrix.keys == (CONSTANT, Key(("x",)), fitted.keys[-1])
    with pytest.raises(DataError, match="must be numeric"):
        matrix_of(design, batch_of({"x": ["a"], "g": [6]}), response=False)
    with pytest.raises(DataError, match="dates"):
        design.check(batch_of({"x": np.array([1], "M8[D]"), "g": [6]}))


def test_unused_levels_take_no_cells():
    g = Labels(np.array([1_100_000, 5, -1, 5, 7]), range(1_200_000))
    h = Labels(np.array([0, 1, 1, 0, -2]), range(3000))
    _, matrix = observed("y ~ g * h", {"y": np.ones(5), "g": g, "h": h})
    codes = [cells.codes.tolist() for cells in matrix.cells]
    assert codes == [[0, 1, -1, 1, 2], [0, 1, 1, 0, -1], [0, 1, -1, 2, -1]]
    assert [key.levels for key in matrix.keys[-3:]] == [(1_100_000, 0), (5, 1), (5, 0)]


def test_unused_levels_do_not_count_towards_the_limit():
    labels = Labels(np.arange(10_000) % 2, range(100))
    _, matrix = observed("y ~ g:h", {"y": np.ones(10_000), "g": labels, "h": labels})
    assert matrix.cells[0].size == 2


def test_too_many_levels():
    table = {"y": np.ones(5000), "id": np.arange(5000), "g": np.arange(5000) % 100}
    with pytest.raises(DataError, match=r"C\(id\) has at least 5,000 levels.*4,096"):
        observed("y ~ C(id)", table)
    with pytest.raises(DataError, match=r"C\(g\):C\(h\) has at least 5,000 combinations"):
        observed("y ~ C(g) * C(h)", table | {"h": table["id"] // 100})


def test_levels_that_pile_up_over_batches():
    design = design_of("y ~ C(id)")
    keys = [CONSTANT, Key(("y",)), *(Key(("C(id)",), (i,)) for i in range(4098))]
    assert len(design.layout(keys[:-1]).names) == 4097
    with pytest.raises(DataError, match=r"C\(id\) has 4,098 levels"):
        design.check_width(keys)


def test_base_levels_of_many_crossed_factors_are_limited():
    table = {f"g{i}": np.array(["a", "b"])[np.arange(512) >> i & 1] for i in range(9)}
    with pytest.raises(DataError, match="8,192"):
        observed(f"y ~ {'*'.join(table)}", {"y": np.ones(512), **table})


def test_inside_c_a_level_may_be_a_number_or_a_word_but_not_both():
    numbered = {"y": [1, 3, 5, 7], "g": [1, 1, 2, 2]}
    fit = fr.ols("y ~ C(g)", [numbered, {"y": [9, 11], "g": ["2b", "2b"]}])
    assert fit.coef == {"Intercept": 2, "C(g)[T.2]": 4, "C(g)[T.2b]": 8}
    with pytest.raises(DataError, match="level 1 both as a number and as text"):
        fr.ols("y ~ C(g)", [numbered, {"y": [9, 11], "g": ["1", "1"]}])


@pytest.mark.parametrize("formula", ["y ~ day", "y ~ I(day + 1)"])
def test_a_fit_on_dates_takes_no_numbers_for_them(formula):
    days = np.array(["2024-01-01", "2024-01-02", "2024-01-04"], "M8[D]")
    fit = fr.ols(formula, {"day": days, "y": [1, 2, 5]})
    for numbers in {"day": [2024]}, {"day": days.astype("M8[s]").astype(int)}, [20240101]:
        with pytest.raises(DataError, match=r"holds numbers .* fitted to dates"):
            fit.predict(numbers)
    assert np.isnan(fit.predict({"day": [None]})).all()
    assert fit.predict(days).sum() == pytest.approx(8)


TIMES = pd.Series(pd.date_range("2024-01-01", periods=6, freq="D").repeat(2), name="t")
KINDS = {
    "dates": TIMES,
    "times with a zone": TIMES.dt.tz_localize("UTC"),
    "durations": TIMES - pd.Timestamp(0),
}


@pytest.mark.parametrize(("fitted", "new"), list(itertools.permutations(KINDS, 2)))
@pytest.mark.parametrize("formula", ["y ~ t", "y ~ I(t + 1)", "y ~ C(t)", None])
def test_a_model_takes_only_the_kind_of_time_that_it_was_fitted_to(formula, fitted, new):
    y = np.arange(12.0) ** 2
    first, other = (
        ({"t": KINDS[kind], "y": y},) if formula else (KINDS[kind], y) for kind in (fitted, new)
    )
    sums = fr.Accumulator(formula).update(*first)
    fit = pickle.loads(pickle.dumps(sums.fit()))
    assert fit.predict(first[0]).sum() == pytest.approx(y.sum())
    with pytest.raises(DataError, match=f"holds {new} .* fitted to {fitted}"):
        fit.predict(other[0])
    with pytest.raises(DataError, match=f"{fitted}.*{new}|{new}.*{fitted}"):
        sums.update(*other)
