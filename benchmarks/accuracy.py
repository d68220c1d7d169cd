"""Rewrites the tables of correct digits in docs/accuracy.md. It needs the test extra."""

import re
import sys
import warnings
from pathlib import Path

import numpy as np
import scipy.linalg
from sklearn.linear_model import LinearRegression
from statsmodels.api import OLS

import fastreg as fr

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))

import exact  # noqa: E402
import kinds  # noqa: E402
import reference  # noqa: E402

KINDS = {
    "Well conditioned": kinds.ordinary,
    "x = 1.7e9 + milliseconds": kinds.timestamps,
    "Two columns 1e-7 apart": kinds.nearly_equal,
    "R² about 1 − 1e-18": kinds.nearly_perfect,
    "Degree-10 polynomial": kinds.polynomial,
    "Units from 1e-9 to 1e9": kinds.mixed_units,
}


def fits(X, y, intercept=True):
    """Each library's coefficients, and its residual sum of squares if it gives one."""
    A = np.column_stack([np.ones(len(y)), X]) if intercept else X
    ours, theirs = fr.ols(X, y, intercept=intercept), OLS(y, A).fit()
    r = np.linalg.qr(np.column_stack([A, y]), mode="r")
    estimator = LinearRegression(fit_intercept=intercept).fit(X, y)
    normal = np.linalg.solve(A.T @ A, A.T @ y)
    return {
        "fastreg": (ours.params, ours.ss_residual),
        "Householder QR": (scipy.linalg.solve_triangular(r[:-1, :-1], r[:-1, -1]), r[-1, -1] ** 2),
        "statsmodels": (theirs.params, theirs.ssr),
        "scikit-learn": (np.r_[[estimator.intercept_] * intercept, estimator.coef_], None),
        "Plain sums": (normal, y @ y - normal @ (A.T @ y)),
    }


def shown(digits):
    return f"{max(digits, 0.0) + 0.0:.1f}"


def nist_row(name):
    X, y, certified = reference.nist(name)
    found = {"Exact": exact.solve(X, y, intercept=certified["intercept"])}
    found |= fits(X, y, certified["intercept"])
    truth = np.array(certified["params"], float)
    return {who: shown(min(exact.digits(each[0], truth), 15)) for who, each in found.items()}


def kind_row(kind):
    X, y = kind(np.random.default_rng(0), 20480)
    truth = exact.solve(X, y)
    return {
        who: shown(exact.coefficient_digits(params, truth))
        + ("" if rss is None else f" / {shown(exact.digits(rss, truth.ss_residual))}")
        for who, (params, rss) in fits(X, y).items()
    }


SPANS = {"Over a second": 1, "A minute": 60, "An hour": 3600, "A day": 86_400, "A month": 2.6e6}
POWERS = {
    "g * t": lambda s, g: [s, g, g * s],
    "poly(t, 2, raw=TRUE)": lambda s, g: [s, s**2],
    "g * poly(t, 2, raw=TRUE)": lambda s, g: [s, s**2, g, g * s, g * s**2],
    "poly(t, 3, raw=TRUE)": lambda s, g: [s, s**2, s**3],
}


def power_digits(terms, span):
    """Of the last coefficient, which is the same in the centred model."""
    rng = np.random.default_rng(0)
    t, g = 1.7e9 + span * rng.random(5000), rng.random(5000) < 0.5
    s = (t - 1.7e9).astype(np.longdouble)
    X = np.column_stack(POWERS[terms](s, g))
    y = (X[:, -1] / X[:, -1].std()).astype(float) + rng.normal(size=5000)
    try:
        fit = fr.ols(f"y ~ {terms}", {"t": t, "g": np.where(g, "b", "a"), "y": y})
    except fr.DataError:
        return "Refused"
    return shown(exact.digits(fit.params[-1], exact.solve(X, y).params[-1]))


def table(rows):
    header = ["Data", *next(iter(rows.values()))]
    lines = [header, ["---"] * len(header), *([name, *row.values()] for name, row in rows.items())]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def main():
    warnings.simplefilter("ignore")
    page = ROOT / "docs/accuracy.md"
    text = page.read_text(encoding="utf-8")
    for marker, rows in {
        "nist": {name: nist_row(name) for name in reference.load("nist/certified.json")},
        "kinds": {name: kind_row(kind) for name, kind in KINDS.items()},
        "powers": {
            f"`{terms}`": {name: power_digits(terms, span) for name, span in SPANS.items()}
            for terms in POWERS
        },
    }.items():
        place = rf"(?s)(?<=<!-- {marker} -->\n).*?(?=<!-- end -->)"
        text = re.sub(place, f"\n{table(rows)}\n", text, count=1)
    page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
