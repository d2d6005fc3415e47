"""A team's set-up: an MLflow server on PostgreSQL, Optuna beside it, and a Dask cluster."""

import json
import os
import re
from pathlib import Path
from types import SimpleNamespace

import optuna
import pandas as pd
import pytest
import yaml
from distributed import Client

import eigenleak

NETS = """
from torch import nn

def tiny(inputs, classes):
    return nn.Sequential(nn.Linear(inputs, 12), nn.Tanh(), nn.Linear(12, classes))
"""


@pytest.fixture
def team():
    if not (addresses := os.environ.get("EIGENLEAK_TEST_SERVICES")):
        pytest.skip("the services are not running; use `python -m tests.services.launch make test`")
    return SimpleNamespace(**json.loads(addresses))


def test_a_sweep_through_the_services_equals_the_local_one(team, workspace, sweep_file, figures, cli):
    Path("nets.py").write_text(NETS)  # the workers can't see this folder
    file = sweep_file(grid={"model": ["mlp-1x16", "mlp-2x16", "nets.py:tiny"]})
    eigenleak.run_sweep(file)
    done = cli("sweep", file, "--scheduler", team.scheduler, "--tracking-uri", team.tracking_uri)
    assert (done.status, done.out) == (0, "study: 3 cohorts and 12 models; 12 trained now, 0 diverged.\n")
    for uri in (team.tracking_uri, f"{team.database}/mlflow"):
        pd.testing.assert_frame_equal(figures("study", uri), figures("study"), check_exact=True)
    assert eigenleak.run_sweep(file, scheduler=team.scheduler, tracking_uri=team.tracking_uri).trained == 0
    assert eigenleak.analyze_experiments("study", "out", tracking_uri=team.tracking_uri).exists()
    with Client(team.scheduler) as client:
        held = client.run(lambda dask_worker: list(dask_worker.plugins))
    assert len(held) == 2
    assert not [name for names in held.values() for name in names if name.startswith("eigenleak")]


def test_a_search_through_the_services_equals_the_local_one(team, workspace, search_file):
    file, study = search_file(name="team search", batch=2, trials=8), f"{team.database}/optuna"
    local = eigenleak.run_search(file)
    remote = eigenleak.run_search(file, scheduler=team.scheduler, tracking_uri=team.tracking_uri, study_uri=study)
    pd.testing.assert_frame_equal(*(each.trials.drop(columns="run_id") for each in (local, remote)), check_exact=True)
    assert len(optuna.load_study(study_name=remote.study, storage=study).trials) == 8


def test_optuna_is_kept_out_of_mlflows_database_and_no_password_is_shown(team, workspace, search_file, cli):
    for uri, message in ((f"{team.database}/mlflow", "tables clash"), (f"{team.database}/absent", "does not exist")):
        done = cli("search", search_file(), "--study-uri", uri)
        assert (done.status, message in done.err) == (2, True)
        assert re.search(r":(\w+)@", team.database)[1] not in done.err


def test_compose_publishes_only_on_loopback_and_has_no_default_password(root):
    text = (root / "docker/compose.yaml").read_text()
    services = yaml.safe_load(text)["services"].values()
    assert {port.split(":")[0] for service in services for port in service.get("ports", [])} == {"127.0.0.1"}
    assert set(re.findall(r"PASSWORD: (\S+)", text)) == {"${POSTGRES_PASSWORD:?choose"}
    assert re.findall(r"^USER (.*)", (root / "docker/Dockerfile").read_text(), re.MULTILINE) == ["eigenleak"]
