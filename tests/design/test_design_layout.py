"""Coding, level order, sub-models and stored designs."""

import json
import pickle
from itertools import permutations

import numpy as np
import pytest
from expansion import design_of, expand

from fastreg._design.design import Design
from fastreg._design.keys import CONSTANT, Key
from fastreg._design.submodel import submodel
from fastreg._errors import DataError
from fastreg._sources.batch import Labels
from fastreg._stored.designs import decode_design, encode_design

RNG = np.random.default_rng(1)
TABLE = {name: RNG.uniform(1, 2, 40) for name in "yxz"} | {
    "g": RNG.choice(list("abc"), 40),
    "h": RNG.choice(list("uv"), 40),
    "k": RNG.choice([4.0, 10.0], 40),
}


def categorical(values, categories):
    return Labels(np.array([categories.index(value) for value in values]), categories, True)


# As R's model.matrix gives them.
@pytest.mark.parametrize(
    ("right", "names"),
    [
        ("g:h", "Intercept g[a]:h[u] g[b]:h[u] g[c]:h[u] g[a]:h[v] g[b]:h[v] g[c]:h[v]"),
        ("h + g:h", "Intercept h[T.v] h[u]:g[T.b] h[v]:g[T.b] h[u]:g[T.c] h[v]:g[T.c]"),
        ("x:h", "Intercept x:h[u] x:h[v]"),
        ("x:h + x", "Intercept x x:h[T.v]"),
        ("0 + x + h + g", "x h[u] h[v] g[T.b] g[T.c]"),
        ("0 + x + x:h", "x x:h[u] x:h[v]"),
        ("C(k)", "Intercept C(k)[T.10]"),
        ("C(k, ref=10)", "Intercept C(k,ref=10)[T.4]"),
        ("C(g, ref='b')", 'Intercept C(g,ref="b")[T.a] C(g,ref="b")[T.c]'),
    ],
)
def test_coding(right, names):
    found = expand(f"y ~ {right}", TABLE).names()
    assert [name.replace(" ", "") for name in found] == names.split()


def test_poly_is_one_term():
    layout, x, _ = expand("y ~ poly(x, 2, raw=TRUE) * h", TABLE).model()
    assert [len(term.positions) for term in layout.terms] == [2, 1, 2]
    assert layout.names[-1] == "poly(x, 2, raw=TRUE)[2]:h[T.v]"
    np.testing.assert_allclose(x[:, -1], TABLE["x"] ** 2 * (TABLE["h"] == "v"), rtol=1e-15)
    assert layout.terms[0].variables < layout.terms[2].variables


@pytest.mark.parametrize("make", [lambda values, _: values, categorical])
def test_chunks_with_different_levels(make):
    first = {"y": [1, 3, 7, 9], "g": make(list("aabb"), list("ab"))}
    second = {"y": [7, 9, 3, 5], "g": make(list("bbcc"), list("bc"))}
    for chunks in permutations([first, second]):
        expected = {"Intercept": 2, "g[T.b]": 6, "g[T.c]": 2}
        assert expand("y ~ g", *chunks).coefficients() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("declared", "expected"),
    [(["zm", "ma", "a"], "zma"), (["zm", "za"], "zam"), (["ab", "ba", "c"], "abc")],
)
def test_declared_orders_combine_in_any_order(declared, expected):
    chunks = [{"y": np.ones(len(each)), "g": categorical(each, list(each))} for each in declared]
    for shuffled in permutations(chunks):
        assert expand("y ~ 0 + g", *shuffled).names() == [f"g[{level}]" for level in expected]


@pytest.mark.parametrize("declared", [10, 10_000])
def test_order_holds_across_unused_levels_and_a_trimmed_design_forgets_them(declared):
    categories = list(range(declared))[::-1]
    expanded = expand("y ~ g", *({"y": [1], "g": categorical([i], categories)} for i in (2, 7)))
    trimmed = expanded.design.trimmed(expanded.keys)
    assert expanded.names() == list(trimmed.layout(expanded.keys).names) == ["Intercept", "g[T.2]"]
    assert encode_design(trimmed)["orders"] == {"g": [[7, 2]]}


def test_a_level_of_dropped_rows_is_no_base():
    assert expand("y ~ g", {"y": [np.nan, 1, 2], "g": list("abc")}).names()[1:] == ["g[T.c]"]


def test_cells_that_never_occurred():
    expanded = expand("y ~ g * h", {"y": [1, 2, 3], "g": list("aab"), "h": list("uvu")})
    assert expanded.model()[0].columns[-1] == -1
    design, keys = expanded.design, expanded.keys
    assert "g = 'b' and h = 'v'" in design.unseen(keys[-1]._replace(levels=("b", "v")), keys)
    assert "'h' has the level 'w'" in design.unseen(keys[-1]._replace(levels=("b", "w")), keys)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ one", "one has the single level 'a'"),
        ("y ~ C(g, ref='q')", "'q'"),
        ("y ~ 0", "no terms"),
    ],
)
def test_models_without_a_layout(formula, message):
    with pytest.raises(DataError, match=message):
        expand(formula, TABLE | {"one": ["a"] * 40}).model()


def test_columns_named_like_terms():
    table = TABLE | {"x:z": TABLE["k"], "Intercept": TABLE["k"], "log(x)": TABLE["k"]}
    names = expand("y ~ `Intercept` + `log(x)` + `x:z` + x:z", table).names()
    assert names == ["Intercept", "`Intercept`", "log(x)", "`x:z`", "x:z"]
    with pytest.raises(DataError, match="Rename that column"):
        design_of("y ~ `log(x)` + log(x)")
    with pytest.raises(DataError, match="not summed"):
        expand("y ~ `log(x)` + x", table).model("y ~ log(x)")


def test_a_column_as_number_and_as_factor():
    _, x, _ = expand("y ~ 0 + k:C(z) + C(k):z", {"y": [0, 0], "k": [1, 2], "z": [2, 1]}).model()
    assert x.tolist() == [[0, 1, 2, 0], [2, 0, 0, 1]]


FULL = "y ~ x * g + C(h) + poly(z, 3, raw=TRUE) + C(k)"


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ 1",
        "y ~ g:x - 1",
        "x ~ y + h",
        "y ~ C(g, ref='c') * x",
        "y ~ poly(z, 2, raw=T)",
        "z ~ x",
    ],
)
def test_a_submodel_equals_its_own_fit(formula):
    layout, x, y = expand(FULL, TABLE).model(formula)
    own_layout, own_x, own_y = expand(formula, TABLE).model()
    assert (layout.names, layout.response) == (own_layout.names, own_layout.response)
    np.testing.assert_array_equal(np.column_stack([x, y]), np.column_stack([own_x, own_y]))


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ g:C(h)", r"g:C\(h\) was not summed"),
        ("y ~ k", "k was not summed"),
        ("y ~ . - k", "k was not summed"),
        ("g ~ x", "g was not summed"),
        ("log(y) ~ x", r"log\(y\) was not summed"),
        ("y ~ xx", "Did you mean 'x'"),
    ],
)
def test_a_submodel_needs_its_sums(formula, message):
    with pytest.raises(DataError, match=message):
        expand(FULL, TABLE).model(formula)


def test_a_submodel_needs_only_its_own_columns():
    design = expand("y ~ x * g + z", TABLE).design
    assert submodel(design, "y ~ . - z - 1").text == "y ~ x + g + x:g - 1"
    assert submodel(design, "x ~ .").text == "x ~ g + z"
    assert design.with_terms(["z", "g"]).required_columns(response=False) == ("g", "z")


def test_plain_columns_with_any_names():
    names = ("a b", "x", "C(x)", "`\\", "")
    design = Design.from_columns(names, "y", True)
    keys = [CONSTANT, *(Key((name,)) for name in (*names, "y"))]
    assert design.layout(keys).names == ("Intercept", *names)
    assert submodel(design, "x ~ `C(x)` + `a b` - 1").layout(keys).columns == (3, 1)
    assert decode_design(encode_design(design)) == design
    with pytest.raises(DataError, match="named 'y'"):
        Design.from_columns(("y",), "y", True)


def test_merging_needs_the_same_terms_in_any_order():
    design = design_of("y ~ a * b")
    assert design.merged(design_of("y ~ b * a")) is design
    for other, named in [
        ("y ~ a + b", "a:b"),
        ("z ~ a * b", "y and z"),
        ("y ~ a*b - 1", "intercept"),
    ]:
        with pytest.raises(DataError, match=named):
            design.merged(design_of(other))


def test_stored_designs_come_back_whole():
    table = TABLE | {"k": categorical(TABLE["k"], [10, 4.5, 4, True])}
    expanded = expand("log(y) ~ g:x + x + I(z**2) + k + C(h, ref='v')", table)
    design = expanded.design
    plain = json.loads(json.dumps(encode_design(design)))
    for copy in (decode_design(plain), pickle.loads(pickle.dumps(design))):
        assert repr(encode_design(copy)) == repr(encode_design(design))
        assert copy.layout(expanded.keys) == design.layout(expanded.keys)


@pytest.mark.parametrize("field", ["response", "terms", "intercept", "kinds", "orders", "extra"])
@pytest.mark.parametrize(
    "junk", [None, 1, "C(", [[]], [["y"]], [["g"], ["g"]], {"g": [[[]]]}, {"q": "text"}]
)
def test_damaged_designs_are_refused(field, junk):
    with pytest.raises(DataError):
        decode_design(encode_design(design_of("y ~ g")) | {field: junk})
