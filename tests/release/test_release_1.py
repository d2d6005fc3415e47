"""Release 1's own code fills a workspace. Today's code must open all of it, and run the same program there."""

import io
import json
import os
import runpy
import shutil
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import chdir, closing
from pathlib import Path

import optuna
import pandas as pd
import pytest
import yaml

import eigenleak

RELEASE = "6a1063c"
PROGRAM = Path(__file__).with_name("release_1_program.py")
EXPERIMENTS = ("stacked", "plain", "own", "searched", "request")


def model_runs():
    with closing(sqlite3.connect("mlflow.db")) as database:
        return set(database.execute("SELECT run_uuid FROM tags WHERE key = 'member'"))


def told(label):
    return json.loads(Path(f"told-{label}.json").read_text())


@pytest.fixture(scope="module")
def released(tmp_path_factory, root):
    code, folder = tmp_path_factory.mktemp("release-1"), tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "archive", RELEASE, "src"], cwd=root, capture_output=True, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(code, filter="data")
    settings = {key: value for key, value in os.environ.items() if not key.startswith(("MLFLOW_T", "EIGENLEAK_S"))}
    settings["PYTHONPATH"] = str(code / "src")
    done = subprocess.run([sys.executable, PROGRAM, "released"], cwd=folder, env=settings, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    with chdir(folder):
        assert "combined_auc" not in pd.read_csv("stacked-released.csv"), "the program did not run on release 1"
        return folder, model_runs()


@pytest.fixture(scope="module")
def upgraded(released, tmp_path_factory):
    shutil.copytree(released[0], folder := tmp_path_factory.mktemp("upgraded"), dirs_exist_ok=True)
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        patch.delenv("EIGENLEAK_STUDY_URI", raising=False)
        runpy.run_path(str(PROGRAM))["work"]("today")
    return folder


@pytest.fixture
def untouched(released, workspace):
    shutil.copytree(released[0], workspace, dirs_exist_ok=True)


@pytest.fixture
def after_the_program(upgraded, monkeypatch):
    monkeypatch.chdir(upgraded)


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_the_store_opens_whole(untouched, name):
    saved = pd.read_csv(f"{name}-released.csv")
    read = pd.read_csv(io.StringIO(eigenleak.load_runs(name).to_csv(index=False)))
    columns = saved.columns.drop("format_version")
    pd.testing.assert_frame_equal(read[columns], saved[columns])


def test_nothing_is_trained_again(released, after_the_program):
    assert model_runs() == released[1]
    for name in ("stacked", "plain", "own"):
        assert told("today")[name] == told("released")[name] | {"trained": 0}


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_the_figures_stay(after_the_program, name):
    before, after = (pd.read_csv(f"{name}-{label}.csv") for label in ("released", "today"))
    # Bounds and the clipped signal's readings may move where members and non-members tie.
    columns = before.filter(regex=r"^(run_id|cohort|ww_\w+|\w+_accuracy|\w+_auc|robust_tpr_at_fpr_[\d.]+)$")
    pd.testing.assert_frame_equal(after[columns.columns], columns)


def test_every_command_line_still_works(after_the_program):
    assert set(told("released")["statuses"].values()) == {0}
    assert told("today")["statuses"] == told("released")["statuses"]


def test_every_result_keeps_its_keys(after_the_program):
    before, after = told("released"), told("today")
    for name in ("audit", "calibration", "screen", "spectra"):
        assert before[name].keys() <= after[name].keys(), name
    for name in ("fields", "columns"):
        assert set(before["search"][name]) <= set(after["search"][name])
    assert before["audit"]["attacks"].keys() <= after["audit"]["attacks"].keys()


def test_its_calibration_gives_the_same_verdict(after_the_program):
    before, after = (told(label)["screen"] for label in ("released", "today"))
    assert after["verdict"] == before["verdict"]
    assert after["predicted"] == before["predicted"]


def test_the_search_goes_on_in_the_same_study(untouched):
    name, before = told("released")["search"]["study"], pd.read_csv("found/trials.csv")
    result = eigenleak.run_search("search.yaml", trials=3, workers=1)
    assert result.trials["run_id"][:2].tolist() == before["run_id"].tolist()
    assert result.trials["state"].tolist() == ["measured"] * 3
    assert result.study == name
    assert len(optuna.load_study(study_name=name, storage="sqlite:///optuna.db").trials) == 3


@pytest.mark.parametrize("name", ["plain", "own"])
def test_its_cohorts_take_more_shadows(untouched, name):
    sweep = yaml.safe_load(Path(f"{name}.yaml").read_text())
    assert eigenleak.run_sweep(sweep | {"shadows": 4}, workers=1).trained == 1
    assert eigenleak.load_runs(name)["cohort"].nunique() == 1
