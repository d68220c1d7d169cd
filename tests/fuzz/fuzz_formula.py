"""Formulas and hypotheses that are well formed, nearly so, or noise: only DataError may come.

python tests/fuzz/fuzz_formula.py --seconds 600
"""

import pickle
import re
from contextlib import suppress
from functools import cache

import numpy as np
from harness import fuzz

import fastreg as fr

rng = np.random.default_rng(0)
DATA = {name: rng.uniform(1, 2, 24) for name in ("y", "a", "b", "a b", "温度", "log", "`")} | {
    "Intercept": rng.normal(size=24),
    "g[T.q]": rng.normal(size=24),
    "gaps": np.where(np.arange(24) % 3, rng.normal(size=24), np.nan),
    "huge": rng.normal(size=24) * 1e300,
    "zero": np.zeros(24),
    "flag": np.arange(24) % 5 == 0,
    "g": list("pqr") * 8,
    "h": ["", "q", None, "]:"] * 6,
    "lone": ["p"] * 24,
    "k": np.arange(24) % 4,
    "t": np.datetime64("2024-01-01") + np.arange(24) ** 2,
}
# Each <symbol> becomes one of its rules. The first rule always leads towards an end.
GRAMMAR = {
    "formula": [
        "y ~ <terms>",
        "y ~ <terms>",
        "<call> ~ <terms>",
        "<column> ~ <terms>",
        "y ~ <terms> | <bars>",
    ],
    "bars": ["<effects>", "<term> ~ <terms>", "<effects> | <term> ~ <terms>"],
    "effects": ["k", "g", "<column>", "<column>^<column>", "<effects> + <effects>", "<term>"],
    "hypothesis": ["<side>", "<side> = <side>", "<side> = <number>", "<side> = <side> = <side>"],
    "side": [
        *("<coefficient>", "<coefficient>", "<number>", "-<side>", "(<side>)", "log(<side>)"),
        *("<side> <operator> <side>", "exp(<side>)", "abs(<side>)", "sin(<side>)", "sqrt(<side>)"),
    ],
    "coefficient": [
        "a",
        "Intercept",
        "g[T.r]",
        "g[T.r]:a",
        "a b",
        "I(b**2)",
        "log(b)",
        "zero",
        "g",
        "<term>",
    ],
    "terms": [
        *("<term>", "<term>", "<terms> + <terms>", "<terms> + <term>", "<terms> - <term>"),
        *("<terms> - 1", "0 + <terms>", "<terms> + 1", "-<term>"),
    ],
    "term": [
        *("<column>", "<column>", "<call>", "<factor>", "<term>:<term>", "<term> * <term>"),
        *("(<terms>)", "(<terms>)^<number>", "poly(<sum>, <number>, raw=TRUE)", "."),
    ],
    "factor": ["g", "C(<column>)", "C(<column>, ref=<level>)"],
    "level": ['"q"', "''", "TRUE", "<number>", "-<number>", '"2024-01-02"'],
    "call": [
        *(f"{name}(<sum>)" for name in ("I", "log", "log10", "log1p", "exp", "sqrt", "abs")),
        *("asinh(<sum>)", "sin(<sum>)", "cos（<sum>）", "I(<sum> <comparison> <sum>)"),
    ],
    "comparison": ["<", "<=", ">", ">=", "==", "!="],
    "sum": [
        *("<column>", "<column>", "<column>", "<column>", "<number>", "<call>", "-<sum>"),
        *("(<sum>)", "<sum> <operator> <sum>", "<sum> <operator> <number>"),
    ],
    "operator": ["+", "-", "*", "/", "^", "**"],
    "number": ["2", "2", "3", "1", "0", ".5", "32", "1e308", "1e-320", "9" * 20],
    "column": ["a", "b", "g", "k", *("`" + name.replace("`", "\\`") + "`" for name in DATA)],
}
TOKENS = [*"~+-*/:^().,=`'\"\\|\n\0", "\ud800", "\u202e", "٣", "1e999", "ref=", "raw=", "C(", "I("]


def grown(symbol, choose, depth=0):
    rule = choose.choice(GRAMMAR[symbol]) if depth < 7 else GRAMMAR[symbol][0]
    return re.sub(r"<(\w+)>", lambda match: grown(match[1], choose, depth + 1), rule)


def mutate_tokens(text, choose):
    tokens = re.findall(r"\w+|.", text, re.DOTALL)
    start = choose.randrange(len(tokens) + 1)
    span = slice(start, start + choose.randrange(5))
    repeated = tokens[span] * choose.choice([2, 2, 33, 1000, 20_000])
    phrase = grown(choose.choice(list(GRAMMAR)), choose)
    tokens[span] = choose.choice([[], repeated, [choose.choice(TOKENS)], [phrase]])
    return "".join(tokens)


def mutate_bytes(text, choose):
    data = bytearray(text.encode(errors="surrogatepass"))
    start = choose.randrange(len(data) + 1)
    data[start : start + choose.randrange(3)] = choose.randbytes(choose.randrange(4))
    return data.decode(errors="surrogateescape")


def check(path):
    fit = fr.ols(path.read_bytes().decode(errors="surrogatepass"), DATA)
    if len(fit.names) < 50:  # what follows is slow for wide models, and no different
        for action in (
            *(fit.summary, fit.anova_terms, lambda: fit.predict(DATA)),
            *(lambda: fit.marginal_effects(DATA), lambda: fit.adjusted_means("g", DATA)),
            *(lambda: fit.test(fit.names), lambda: fr.compare([fit, asked_fit()]).to_latex()),
        ):
            with suppress(fr.DataError):
                str(action())
        try:
            assert pickle.loads(pickle.dumps(fit)).names == fit.names
        except fr.DataError as error:
            raise AssertionError("a fit does not load again") from error


@cache
def asked_fit():
    return fr.ols("y ~ a * g + `a b` + I(b^2) + log(b) + zero + huge", DATA, cov_type="HC1")


def check_hypothesis(path):
    text = path.read_bytes().decode(errors="surrogatepass")
    for hypothesis in (text, [text, "a = 1"]):
        with suppress(fr.DataError):
            str(asked_fit().test(hypothesis))


def cases(choose):
    while True:
        start, checker = choose.choice([("formula", check), ("hypothesis", check_hypothesis)])
        text = grown(start, choose)
        for _ in range(choose.choice([0, 0, 1, 1, 3])):
            text = choose.choice([mutate_tokens, mutate_tokens, mutate_bytes])(text, choose)
        yield text.encode(errors="surrogatepass"), checker


if __name__ == "__main__":
    fuzz(__doc__, cases)
