"""A team's set-up: an MLflow server on PostgreSQL, Optuna beside it, and a Dask cluster."""

import json
import os
import re
import threading
import urllib.error
import urllib.request
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import optuna
import pandas as pd
import pytest
import yaml
from distributed import Client

import eigenleak
from eigenleak.core.hardware import Hardware
from eigenleak.runtime.executors import open_executor
from eigenleak.runtime.store.server import with_driver
from eigenleak.runtime.store.store import open_store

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
    assert done.status == 0
    assert done.out == "study: 3 cohorts and 12 models; 12 trained now, 0 diverged.\n"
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
    assert len(optuna.load_study(study_name=remote.study, storage=with_driver(study)).trials) == 8


def test_the_workers_use_every_core_between_them_whatever_the_nanny_sets(team):
    with Client(team.scheduler) as client:
        assert set(client.run(os.getenv, "OMP_NUM_THREADS").values()) == {"1"}
        for_sixteen = (
            "import eigenleak.runtime.executors.cluster as c; c.real, c.cpu_count = c.cpu_count, lambda **_: 16"
        )
        client.run(exec, for_sixteen, {})
        try:
            with open_executor(None, Hardware.cpu(), scheduler=team.scheduler) as executor:
                task = executor.train(lambda _order, _pools, hardware, _progress: hardware.devices, None, print)
                assert task.result() == ("cpu",) * 8
        finally:
            client.run(exec, "import eigenleak.runtime.executors.cluster as c; c.cpu_count = c.real", {})


@pytest.fixture(params=["cut", "dropped", "502"])
def faulty_proxy(request, team):
    """In front of the server. It spoils its reply to the first and the third request of each kind. Only the first can
    fail to reach the server."""
    fault, seen = request.param, Counter()

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            path = re.split(r"\?|(?<=/artifacts)/", self.path)[0]
            kind = f"{self.command} {'/'.join(path.split('/')[-2:])}"
            seen[kind] += 1
            is_spoilt = seen[kind] in (1, 3)
            if fault == "cut" or seen[kind] > 1:
                status, content = self.ask_server(body)
            if not is_spoilt:
                self.answer(status, content, len(content))
            elif fault == "cut":
                self.answer(status, content[: len(content) // 2], len(content))
            elif fault == "502":
                self.send_error(502)

        def ask_server(self, body):
            headers = {"Content-Type": self.headers.get("Content-Type", "application/octet-stream")}
            request = urllib.request.Request(team.tracking_uri + self.path, body or None, headers, method=self.command)
            try:
                reply = urllib.request.urlopen(request)
            except urllib.error.HTTPError as error:
                reply = error
            return reply.status, reply.read()

        def answer(self, status, content, length):
            self.send_response(status)
            self.send_header("Content-Length", str(length))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PUT = relay

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield SimpleNamespace(uri=f"http://127.0.0.1:{proxy.server_port}", fault=fault, seen=seen)
        proxy.shutdown()


def test_a_lost_reply_is_asked_for_again_and_doubles_no_run(team, faulty_proxy, workspace, sweep_file, figures):
    name, uri = faulty_proxy.fault + " reply", faulty_proxy.uri
    file = sweep_file(name=name)
    eigenleak.run_sweep(file)
    assert eigenleak.run_sweep(file, tracking_uri=uri).trained == 4
    writes = ["experiments/create", "runs/create", "runs/log-inputs", "runs/log-batch", "runs/update"]
    assert set(faulty_proxy.seen) >= {f"POST {write}" for write in writes} | {"PUT mlflow-artifacts/artifacts"}
    pd.testing.assert_frame_equal(figures(name, uri), figures(name), check_exact=True)
    with open_store(team.tracking_uri) as store:
        assert [run.status for run in store.runs(store.experiment(name))] == ["FINISHED"] * 4


def test_the_server_answers_through_a_tunnel_on_any_port_and_to_no_other_name(team):
    def status(host):
        address = f"{team.tracking_uri}/api/2.0/mlflow/experiments/get?experiment_id=0"
        try:
            return urllib.request.urlopen(urllib.request.Request(address, headers={"Host": host})).status
        except urllib.error.HTTPError as error:
            return error.status

    assert status("localhost:15000") == 200
    assert status("elsewhere.example") == 403


def test_optuna_is_kept_out_of_mlflows_database_and_no_password_is_shown(team, workspace, search_file, cli):
    for uri, message in ((f"{team.database}/mlflow", "tables clash"), (f"{team.database}/absent", "does not exist")):
        done = cli("search", search_file(), "--study-uri", uri)
        assert done.status == 2
        assert message in done.err
        assert re.search(r":(\w+)@", team.database)[1] not in done.err


def test_compose_publishes_only_on_loopback_and_has_no_default_password(root):
    text = (root / "docker/compose.yaml").read_text()
    services = yaml.safe_load(text)["services"].values()
    assert {port.split(":")[0] for service in services for port in service.get("ports", [])} == {"127.0.0.1"}
    assert set(re.findall(r"PASSWORD: (\S+)", text)) == {"${POSTGRES_PASSWORD:?choose"}
    assert "/health" in str(yaml.safe_load(text)["services"]["mlflow"]["healthcheck"])
    assert re.findall(r"^USER (.*)", (root / "docker/Dockerfile").read_text(), re.MULTILINE) == ["eigenleak"]
