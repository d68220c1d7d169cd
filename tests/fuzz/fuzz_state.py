"""Fill stored files with nonsense under a valid checksum; only DataError may come of it.

python tests/fuzz/fuzz_state.py --seconds 600
"""

import json
import math
import struct
from contextlib import suppress
from functools import partial

import numpy as np
from harness import fuzz

import fastreg as fr
from fastreg._api.stored import dumps
from fastreg._storage import loads
from fastreg._stored.container import pack, unpack

VALUES = [
    *(None, True, False, 0, -1, 2, 1.5, 2**63 - 1, 10**400, math.inf, math.nan, [], {}, [[]]),
    *("", "a", "y", "g", "C(g)", "C(a)", "log(a)", "poly(a, 32, raw=TRUE)", "`", "\ud800", "\0"),
    *("y ~ .", "y ~ (a + g)^9", "text", "numbers", "dates", "numbered categories", "Intercept"),
    *("booleans", "durations", "times", "times with a zone", "I(1 - f)", "f"),
    *("fit", "accumulator", "penalized", "cluster", "HAC", "HC3", "raise", "a" * 5000, "I(" * 40),
]
WORDS = [
    *(struct.pack("<q", n) for n in (0, 1, 2, -1, 900, -900, 2**14, -(2**14), 8192, 2**63 - 1)),
    *(struct.pack("<d", x) for x in (1, -1, 0.5, 1e-300, 1e300, 1.7e308, -1.7e308, 1e-17)),
    *(struct.pack("<d", x) for x in (math.inf, -math.inf, math.nan)),
]

rng = np.random.default_rng(0)
DATA = {name: rng.uniform(1, 2, 24) for name in ("y", "a", "w", "x1")} | {
    "g": list("pqr") * 8,
    "f": np.arange(24) % 5 < 2,
    "k": np.arange(24) % 4,
    "t": np.datetime64("2024-01-01") + np.arange(24) ** 2,
}


def seeds():
    yield fr.Accumulator()
    yield fr.Accumulator("y ~ .", weights="w").update({"y": [1], "a": [None], "w": [1]})
    for formula in (
        "y ~ a",
        "y ~ a * g + t",
        "y ~ f + f:a + g",
        "log(y) ~ poly(a, 2, raw=TRUE) + C(k):g - 1",
    ):
        yield fr.accumulate(formula, DATA, weights="w")
        yield fr.ols(formula, DATA)
        yield fr.ols(formula, DATA, cov_type="cluster", cluster="k")
    for formula in (
        "y ~ a + f | g",
        "y ~ a | g + k^f",
        "y ~ 1 | k + g | a ~ w + x1",
        "y ~ g | a ~ w",
    ):
        yield fr.accumulate(formula, DATA)
        yield fr.accumulate(formula, DATA, weights="w")
        yield fr.ols(formula, DATA, cluster=["k", "g"])
    gaps = {"y": [1, 2, 4, None], "g": list("aabc"), "k": [1, 1, 2, 3]}
    yield fr.accumulate("y ~ 0 + g:C(k)", gaps)
    yield fr.ols("y ~ g", gaps)
    for by in (None, "g", ["k", "t"]):
        yield fr.accumulate("y ~ a + C(k)", DATA, by=by).decay(0.5).update(DATA)
        yield fr.accumulate("y ~ a + f", DATA, by=by).decay(0.5).update(DATA).fit()
    yield fr.ols_by("y ~ a + g", DATA, by="k", cluster="f")
    yield fr.rolling_ols("y ~ a + g", DATA, "200d", by="f", on="t")
    yield fr.ols_multi("y + w ~ a", DATA, cov_type="HC1")
    yield fr.accumulate(DATA["x1"], DATA["y"])
    yield fr.ols("I(2 * a) ~ a + I(a + 1)", DATA, cov_type="HC3")
    yield fr.ols("I(0 * y) ~ a", DATA)
    yield fr.lasso("y ~ a * g + f", DATA, keep="f", folds=3, penalties=[0.1, 0.01, 0])
    yield fr.ridge("y ~ t + poly(a, 2, raw=TRUE) - 1", DATA, weights="w", penalty=0.1)
    yield fr.elastic_net("y ~ a + w", DATA, penalty=0.01, positive=True, standardize=False)


def slots(node):
    """Every (container, key) in a JSON value."""
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from slots(node[key])


def mutate_description(text, choose):
    tree = json.loads(text)
    if not (everywhere := list(slots(tree))):
        return text
    (node, key), (other, other_key) = choose.choice(everywhere), choose.choice(everywhere)
    action = choose.random()
    if action < 0.15:
        del node[key]
    elif action < 0.25 and isinstance(node, list):
        choose.shuffle(node)
    else:
        candidates = [other[other_key]] if action < 0.45 else VALUES
        alike = [each for each in candidates if type(each) is type(node[key])]
        value = choose.choice(alike if alike and choose.random() < 0.8 else candidates)
        node[key] = json.loads(json.dumps(value))
    return json.dumps(tree).encode()


def mutate_words(data, choose):
    at = 8 * choose.randrange(len(data) // 8 + 1)
    action = choose.random()
    if action < 0.03:
        return data[: choose.randrange(len(data) + 1)]
    word = choose.choice(WORDS) if action < 0.6 else choose.randbytes(8)
    if action > 0.7 and at + 8 <= len(data):
        word = (
            int.from_bytes(data[at : at + 8], "little") ^ 1 << choose.randrange(48, 64)
        ).to_bytes(8, "little")
    return data[:at] + word + data[at + 8 :]


def mutated(sections, choose):
    for _ in range(choose.choice([1, 1, 2, 5])):
        name = choose.choice([name for name in sections._fields[:3] if getattr(sections, name)])
        mutate = mutate_description if name == "description" else mutate_words
        sections = sections._replace(**{name: mutate(getattr(sections, name), choose)})
    return pack(sections)


def use_fit(fit):
    yield from (fit.to_dict, fit.cov_params, fit.anova, fit.anova_terms, fit.importance)
    yield lambda: (repr(fit), str(fit.summary()), fit._repr_html_(), str(fit.coef_table()))
    yield lambda: (fit.f_test(fit.names), fit.t_test(fit.names[-1], 1))
    yield lambda: (fit.predict(DATA), fit.predict_interval(DATA))
    yield lambda: repr(fit.diagnose(DATA))
    yield from (lambda: fit.predict(DATA), fit.fixed_effects, fit.first_stage)


def use_penalized(model):
    yield lambda: (model.to_dict(), repr(model), model._repr_html_(), str(model.path))
    yield lambda: model.predict(DATA)
    yield from (lambda penalty=penalty: model.at(penalty).coef for penalty in ("1se", 0.05, 0))


def use_fits(fits):
    yield lambda: (repr(fits), str(fits.table()), fits.nobs_dropped)
    yield from (lambda: fits.augment(DATA), lambda: fits.predict(DATA, lag=1, unseen="nan"))
    if fits._found.estimate_of:
        yield lambda: use(fits[next(iter(fits))], None)


def use_accumulator(acc, original):
    if acc._recipe.by:
        yield lambda: use(acc.fit(), None)
        yield lambda: repr((acc + acc + original).decay(0.5).update(DATA).fit("y ~ 1"))
        return
    yield lambda: acc.copy().decay(0.5).fit().to_dict()
    yield lambda: (repr(acc), acc.sums, repr(acc.corr_matrix()))
    yield lambda: use(acc.fit(), None)
    yield lambda: acc.fit("y ~ 1").to_dict()
    yield lambda: acc.fit("y ~ 0 + f").to_dict()
    yield lambda: str(fr.stepwise(acc).summary())
    yield lambda: fr.best_subsets(acc)
    yield lambda: (acc + acc).fit().to_dict()
    yield lambda: (original + acc).fit().to_dict()
    yield lambda: acc.copy().update(DATA).fit().to_dict()
    yield lambda: acc.copy().update(DATA["x1"], DATA["y"]).fit().to_dict()


def use(state, original):
    uses = use_fit(state) if isinstance(state, fr.Fit) else use_accumulator(state, original)
    if isinstance(state, fr.Penalized):
        uses = use_penalized(state)
    if isinstance(state, fr.Fits):
        uses = use_fits(state)
    for action in (*uses, lambda: loads(dumps(state))):
        with suppress(fr.DataError):
            action()


def check(original, path):
    use(fr.load(path), original)


def as_format_1(sections):
    tree = json.loads(sections.description)
    tree["details"] = {k: v for k, v in tree["details"].items() if k not in ("coding", "order")}
    return sections._replace(description=json.dumps(tree).encode(), version=1)


def cases(choose):
    originals = [(state, unpack(dumps(state), "")) for state in seeds()]
    plain = [pair for pair in originals if " | " not in repr(getattr(pair[0], "formula", pair[0]))]
    originals += [(state, as_format_1(sections)) for state, sections in plain]
    while True:
        original, sections = choose.choice(originals)
        yield mutated(sections, choose), partial(check, original)


if __name__ == "__main__":
    fuzz(__doc__, cases)
