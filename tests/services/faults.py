"""Break a sweep, repeat it, and compare the store with an unbroken sweep's.

`python -m tests.services.faults [--short]`. It needs PostgreSQL's programs.
"""

import logging
import random
import resource
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import pandas as pd
import psutil
import yaml
from distributed import Client

import eigenleak
from eigenleak.tracking.store import open_store
from tests.services.launch import running_services, wait_until

PROGRAM = Path(sys.executable).with_name("eigenleak")
MODELS = 4 * 6
SWEEP = {
    "dataset": {"source": "digits", "rows": 600},
    "shadows": 5,
    "crosscheck": False,
    "train": {"epochs": 40, "precision": "float32"},
    "grid": {"model": ["mlp-1x32", "mlp-2x64"], "learning_rate": [0.003, 0.01]},
}


class Sweep:
    def __init__(self, folder, name, uri=None):
        (home := folder / name).mkdir()
        self.name, self.file, self.database = name, home / "sweep.yaml", home / "mlflow.db"
        self.uri = uri or f"sqlite:///{self.database}"
        self.file.write_text(yaml.safe_dump(SWEEP | {"name": name}))

    def start(self, *options):
        command = [PROGRAM, "sweep", self.file, "--tracking-uri", self.uri, *options]
        return psutil.Popen(command, cwd=self.file.parent, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def steps(self):
        """Runs begun plus runs ended."""
        with closing(sqlite3.connect(f"file:{self.database}?mode=ro", uri=True, timeout=60)) as database:
            return database.execute("SELECT count(*) + count(end_time) FROM runs").fetchone()[0]

    def finish(self):
        """Repeat the sweep, check its store, and give the number of models that were trained again, and the figures."""
        trained = eigenleak.run_sweep(self.file, tracking_uri=self.uri).trained
        with open_store(self.uri) as store:
            runs = list(store.runs(store.experiment(self.name)))
            assert [run.status for run in runs] == ["FINISHED"] * MODELS, [run.status for run in runs]
            assert all({"leakage.json", "spectra.json"} <= set(run.artefact_names()) for run in runs)
        table = eigenleak.load_runs(self.name, tracking_uri=self.uri)
        return trained, table.drop(columns=["experiment", "run_id"]).set_index(["cohort", "member"]).sort_index()

    def check(self, unbroken, process, what):
        output = process.communicate(timeout=600)[0]
        assert "Traceback" not in output or process.returncode == 130, output  # a library may log its interruption
        trained, figures = self.finish()
        pd.testing.assert_frame_equal(figures, unbroken, check_exact=True)
        print(
            f"{what}: exit {process.returncode}, {trained} of {MODELS} trained by the rerun, same figures", flush=True
        )


def interrupt(sweep, unbroken, fault, chance):
    """Moments are counted in the sweep's own steps, so a seed gives nearly the same ones on any machine."""
    step, delay, process = chance.randrange(2 * MODELS - 6), chance.uniform(0, 0.05), sweep.start("--workers", "2")
    wait_until(lambda: sweep.database.exists() and sweep.steps() >= step, f"step {step}", every=0.01)
    time.sleep(delay)
    workers = process.children(recursive=True)
    if fault == "full disk":
        process.rlimit(resource.RLIMIT_FSIZE, (0, 0))
    else:
        process.send_signal(signal.Signals[fault])
    assert process.wait(120) != 0

    def have_ended():
        return all(not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE for worker in workers)

    wait_until(have_ended, "the workers to end", 30)
    if fault in ("SIGTERM", "SIGINT") and step:
        statuses = set(eigenleak.load_runs(sweep.name, tracking_uri=sweep.uri)["status"])
        assert "RUNNING" not in statuses, f"{fault} at step {step}: exit {process.returncode}\n{process.stdout.read()}"
    sweep.check(unbroken, process, f"{fault} at step {step}")


def lose_worker(sweep, unbroken, services):
    with Client(services.scheduler) as client:
        process = sweep.start("--scheduler", services.scheduler)
        wait_until(lambda: all(client.processing().values()), "both workers to hold a task", every=0.01)
    services.stop("worker1")
    sweep.check(unbroken, process, "Dask worker killed")
    assert process.returncode == 0


def lose_server(sweep, unbroken, services, seconds):
    def has_begun():
        with open_store(sweep.uri) as store:
            return (found := store.find_experiment(sweep.name)) and len(list(store.runs(found))) > MODELS // 3

    process = sweep.start("--scheduler", services.scheduler)
    wait_until(has_begun, "some runs")
    services.stop("mlflow")
    time.sleep(seconds)
    assert process.poll() != 0, "the sweep ended before the outage"
    services.start_mlflow()
    sweep.check(unbroken, process, f"Tracking server down for {seconds} s")


def main(short):
    logging.disable(logging.WARNING)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it, and so would the sweeps
    chance = random.Random(0)
    faults = ["SIGKILL"] * (2 if short else 20) + ["SIGTERM", "SIGINT", "full disk"] * (1 if short else 2)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _, unbroken = Sweep(folder, "unbroken").finish()
        for number, fault in enumerate(faults):
            interrupt(Sweep(folder, f"fault-{number}"), unbroken, fault, chance)
        with running_services() as services:
            lose_worker(Sweep(folder, "worker", services.tracking_uri), unbroken, services)
            lose_server(Sweep(folder, "server", services.tracking_uri), unbroken, services, 5 if short else 60)


if __name__ == "__main__":
    try:
        main("--short" in sys.argv)
    finally:
        for child in psutil.Process().children(recursive=True):
            child.kill()
