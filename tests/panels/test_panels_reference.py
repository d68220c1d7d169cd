"""fixest's results, from a frame and from shuffled batches."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from panel import batches

import fastreg as fr
import reference

FILE = "panel/panel.json"
CASES = reference.load(FILE)["cases"] if (reference.FOLDER / FILE).exists() else [{"id": "absent"}]


def close(ours, theirs):
    assert_allclose(ours, theirs, rtol=1e-8)


@pytest.mark.parametrize("is_batched", [False, True])
@pytest.mark.parametrize("case", CASES, ids=[case["id"] for case in CASES])
def test_fixest(case, is_batched):
    reference.path(FILE)
    data, options = pd.read_csv(reference.path(f"panel/{case['data']}")), case["options"]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore" if case["dropped"] else "error")
        fit = fr.ols(
            case["formula"],
            batches(data, 97) if is_batched else data,
            weights=options["weights"],
            cov_type={"iid": "nonrobust", "hetero": "HC1"}.get(options["vcov"]),
            cluster=options["cluster"] or None,
            singletons="drop" if options["drop_singletons"] else "keep",
        )
    at = [fit.names.index(name.replace("(Intercept)", "Intercept")) for name in case["names"]]
    assert len(at) + len(case["dropped"]) == len(fit.names) and fit.aliased == case["dropped"]
    assert (fit.nobs, fit.nobs_dropped) == (case["nobs"], case["n_missing"])
    assert fit.nobs_singletons == case["n_singletons"]
    assert fit.absorbed == dict(zip(case["fixed_effects"], case["levels"], strict=True))
    assert fit.df_resid == case["nobs"] - case["rank"]
    close(fit.params[at], case["coef"])
    close([fit.ss_residual, fit.rsquared], [case["rss"], case["r2"]])
    if case["fixed_effects"]:
        close(fit.rsquared_within, case["within_r2"])

    if case["psd_fixed"]:
        n, clusters = case["nobs"], min(case["n_clusters"])
        factor = (n - 1) / (n - case["K"]) * clusters / (clusters - 1)
        assert (fit.bse[at] ** 2 >= factor * np.array(case["variance_unadjusted"])).all()
        assert any("not positive" in note for note in fit.notes)
    elif case["rank"] < case["K_full"]:
        close(fit.bse[at], case["se_exact_rank"])
    else:
        assert fit.df_inference == case["df_t"]
        close(fit.bse[at], case["se"])
        assert_allclose(fit.pvalues[at], case["p"], rtol=1e-7)
        close(fit.rsquared_adj, case["adj_r2"])

    if case["endogenous"]:
        stages = fit.first_stage()
        assert stages["term"].tolist() == [each["endogenous"] for each in case["first_stage"]]
        close(stages["fvalue"], [each["f"]["stat"] for each in case["first_stage"]])
        close(stages["robust_fvalue"], [each["wald_f"] for each in case["first_stage"]])
        hausman, sargan = case["wu_hausman"], case["sargan"]
        close(fit.wu_hausman, [hausman[name] for name in ("stat", "p", "df1", "df2")])
        close(fit.sargan[:3], [sargan[name] for name in ("stat", "p", "df")])
