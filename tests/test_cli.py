"""The command line, as a user or a script meets it."""

import json
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import fastreg as fr
import reference
from fastreg.cli import main

PENGUINS = str(reference.ROOT / "examples/penguins.csv")
FORMULA = "body_mass_g ~ sex + flipper_length_mm"


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def call(*arguments, status=0):
        assert main(arguments) == status
        out, err = capfd.readouterr()
        assert not (out if status else err)
        return err if status else out

    return call


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


@pytest.fixture(scope="module")
def frame():
    return pd.read_csv(PENGUINS)


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC3"])
def test_json_agrees_with_statsmodels(run, frame, cov_type):
    options = "--json", "--weights", "bill_depth_mm", "--cov-type", cov_type, "--alpha", "0.1"
    found = strict(run("fit", FORMULA, PENGUINS, *options))
    rows = frame.dropna()
    peer = smf.wls(FORMULA, rows, weights=rows["bill_depth_mm"]).fit(cov_type=cov_type, use_t=True)
    assert (found["names"], found["nobs_dropped"]) == (list(peer.params.index), 11)
    assert_allclose(found["conf_int"], peer.conf_int(0.1), rtol=1e-10)


def test_chinese_names_in_another_encoding(run, tmp_path):
    text = reference.path("textbook/bank_loans_zh.csv").read_text(encoding="utf-8")
    (tmp_path / "gbk.csv").write_text(text, encoding="gbk")
    arguments = "fit", "不良贷款 ~ 各项贷款余额", "gbk.csv"
    assert "--encoding gbk" in run(*arguments, status=2)
    assert "不良贷款 = -0.829521 + 0.0378947 * 各项贷款余额" in run(*arguments, "--encoding", "gbk")


def test_correlation_and_stepwise(run):
    path = str(reference.path("textbook/bank_loans.csv"))
    assert strict(run("corr", path, "--json"))["r"][0][1] == pytest.approx(0.8436, abs=5e-5)
    assert "0.8436" in run("corr", path)
    chosen = strict(run("stepwise", "bad_loans ~ .", path, "--json"))
    assert chosen["selected"] == ["loan_balance", "fixed_investment"]


def test_a_report(run):
    run("fit", FORMULA, PENGUINS, "--report", "out.xlsx")
    assert openpyxl.load_workbook("out.xlsx").active["B8"].value == 333


@pytest.mark.parametrize("output", ["out.csv", "out.parquet", None])
def test_predictions_stay_in_step_with_the_rows(run, tmp_path, frame, output):
    run("fit", FORMULA, PENGUINS, "--save", "model")
    printed = run("predict", "model", PENGUINS, PENGUINS, *(["-o", output] if output else []))
    if not output:
        (tmp_path / (output := "out.csv")).write_text(printed)
    found = pd.read_csv(output) if output.endswith("csv") else pd.read_parquet(output)
    peer = smf.ols(FORMULA, frame).fit().get_prediction(frame.dropna()).summary_frame()
    expected = peer.set_axis(frame.dropna().index).reindex(frame.index)
    assert_allclose(found[peer.columns], np.vstack([expected, expected]), rtol=1e-10)


def test_a_failed_prediction_leaves_the_earlier_output(run, tmp_path):
    run("fit", FORMULA, PENGUINS, "--save", "model")
    (tmp_path / "bad.csv").write_text("sex,flipper_length_mm\nunknown,200\n")
    (tmp_path / "out.csv").write_text("earlier")
    assert "'unknown'" in run("predict", "model", PENGUINS, "bad.csv", "-o", "out.csv", status=2)
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.csv", "model", "out.csv"]


def test_predicting_no_rows_gives_a_header(run, tmp_path):
    run("fit", FORMULA, PENGUINS, "--save", "model")
    (tmp_path / "none.csv").write_text("sex,flipper_length_mm\n")
    assert run("predict", "model", "none.csv").startswith('"mean","mean_se"')


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "y ~ x", "absent.csv"], "No file matches absent.csv"),
        (["fit", "y ~ x +", "data.csv"], "^"),
        (["fit", "y ~ z", "data.csv"], "no column 'z'"),
        (["fit", "y ~ x", "data.csv", "--save", "data.csv"], "would be lost"),
        (["fit", "y ~ x", "*.csv", "--save", "./data.csv"], "would be lost"),
        (["fit", "y ~ x", "data.csv", "--save", "no/model"], "no such folder"),
        (["fit", "y ~ x", "data.csv", "--report", "out.pdf"], ".html"),
        (["fit", "y ~ x", "data.csv", "--cov-type", "HC9"], "HC9"),
        (["fit", "y ~ x", "data.csv", "--alpha", "5"], "alpha"),
        (["predict", "data.csv", "data.csv"], "data.csv"),
        (["predict", "absent", "data.csv"], "absent"),
        (["corr", "data.csv", "--column", "x"], "two numeric columns"),
    ],
)
def test_bad_input_is_one_message_and_status_2(run, tmp_path, arguments, message):
    text = "y,x\n1,2\n3,3\n2,7\n"
    (tmp_path / "data.csv").write_text(text)
    assert message in run(*arguments, status=2)
    assert (tmp_path / "data.csv").read_text() == text


def test_standard_input_and_a_warning():
    command = [sys.executable, "-m", "fastreg", "fit", "y ~ x", "-", "--json"]
    result = subprocess.run(
        command, input="y;x\n3,5;1\n5,5;2\n9,5;4\n", capture_output=True, text=True
    )
    assert (result.returncode, strict(result.stdout)["params"]) == (0, [1.5, 2])
    assert result.stderr.startswith("fastreg: warning: This is a perfect fit")


def test_no_output_replaces_an_input_or_another_output(run, tmp_path, monkeypatch):
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "a.csv").write_text(text := "x,y\n1,2\n2,5\n3,5\n")
    fit = "fit", "y ~ x", "a.csv"
    assert "would be lost" in run(*fit, "--save=~/a.csv", status=2)
    assert "its own name" in run(*fit, "--save", "b.html", "--report", "./b.html", status=2)
    assert (tmp_path / "a.csv").read_text() == text


def test_text_columns_are_labels_as_written(run, tmp_path):
    (tmp_path / "a.csv").write_text("v,y\n1.1,2\n1.10,5\n1.10,7\n")
    assert strict(run("fit", "y ~ v", "a.csv", "--text", "v", "--json"))["params"] == [2, 4]


def test_names_rows_dates_and_case(run, tmp_path):
    rows = "01/02/2024,a,1\n02/02/2024,A,3\n03/02/2024,b,6\n05/02/2024,B,11\n06/02/2024,b,12\n"
    (tmp_path / "a.csv").write_text(rows + "another table\n7,7\n")
    options = "--names", "d,g,y", "--rows", "5", "--date-format", "%d/%m/%Y", "--ignore-case", "g"
    found = strict(run("fit", "y ~ d + g", "a.csv", *options, "--json"))
    X = np.array([[1, 1, 0], [1, 2, 0], [1, 3, 1], [1, 5, 1], [1, 6, 1]])
    _, per_day, for_b = np.linalg.lstsq(X, [1, 3, 6, 11, 12], rcond=None)[0]
    assert dict(zip(found["names"][1:], found["params"][1:], strict=True)) == pytest.approx(
        {"d": per_day, "g[T.b]": for_b}
    )


@pytest.mark.parametrize("command", ["lasso", "ridge"])
def test_penalised_fits_are_saved_and_predict(run, command):
    options = ["--penalty", "1se", "--folds", "year", "--save", "model.fastreg", "--json"]
    found = strict(run(command, FORMULA, PENGUINS, *options))
    model = getattr(fr, command)(FORMULA, PENGUINS, penalty="1se", folds="year")
    assert found == strict(json.dumps(model.to_dict()))
    first = run("predict", "model.fastreg", PENGUINS).splitlines()[1]
    assert float(first) == model.predict(PENGUINS)[0]
    assert "not negative" in run(command, FORMULA, PENGUINS, "--penalty=-1", status=2)


def test_remedies_name_the_commands_options(run):
    fr.ols("body_mass_g ~ island", pd.read_csv(PENGUINS)[:30]).save("model.fastreg")
    assert run("predict", "model.fastreg", PENGUINS, status=2).endswith("pass --unseen nan.\n")
    message = run("fit", FORMULA, PENGUINS, "--cov-type", "HAC", status=2)
    assert "--cov-type HAC needs --maxlags: " in message
