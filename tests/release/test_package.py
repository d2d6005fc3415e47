"""eigenleak as installed, outside the checkout and with no network."""

import json
import os
import re
import site
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
import yaml
from sklearn.datasets import load_digits

from tests.services.jobs import estimator_audit

OFFLINE = """
import os, sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        print("A connection was tried:", arguments, file=sys.stderr)
        os._exit(9)

sys.addaudithook(refuse)
"""


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def built_wheel(root, folder):
    run(sys.executable, "-m", "build", "--outdir", folder, root)  # from the source archive, so no stale file enters
    (wheel,) = folder.glob("*.whl")
    names, sources = zipfile.ZipFile(wheel).namelist(), run("git", "ls-files", "eigenleak", cwd=root / "src").split()
    assert "eigenleak/py.typed" in sources
    assert set(sources) <= set(names)
    assert any(name.endswith("licenses/LICENSE") for name in names)
    return wheel


@pytest.fixture(scope="module")
def lowest(root, tmp_path_factory):
    """A folder with the lowest MLflow and Optuna that pyproject.toml allows."""
    floors = dict(re.findall(r'"(mlflow|optuna)>=([\d.]+)', (root / "pyproject.toml").read_text()))
    floors |= dict.fromkeys(("mlflow-skinny", "mlflow-tracing"), floors["mlflow"])
    pins, folder = [f"{name}=={floor}" for name, floor in floors.items()], tmp_path_factory.mktemp("lowest")
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--no-compile", "--target", folder, *pins)
    return folder


@pytest.fixture
def install(lowest, tmp_path):
    """Into a new environment, which borrows this one's other dependencies: they are several GB."""

    def install_from(source):
        run(sys.executable, "-m", "venv", "--without-pip", home := tmp_path / "environment")
        run(sys.executable, "-m", "pip", "--python", home / "bin/python", "install", "--no-deps", source, env=unlinked)
        (packages,) = home.glob("lib/*/site-packages")
        (packages / "offline.py").write_text(OFFLINE)
        (packages / "borrowed.pth").write_text(f"{lowest}\n{site.getsitepackages()[0]}\nimport offline\n")
        settings = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
        code = "from importlib.util import find_spec as f; print(f('eigenleak').origin, f('mlflow').origin)"
        ours, mlflows = run(home / "bin/python", "-c", code, env=settings).split()
        assert ours.startswith(str(packages))
        assert mlflows.startswith(str(lowest))
        return lambda *arguments: run(home / "bin/eigenleak", *arguments, env=settings)

    unlinked = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    return install_from


def test_from_a_wheel_a_newcomer_gets_from_init_to_a_screen_and_an_audit(root, workspace, tmp_path, install):
    eigenleak = install(built_wheel(root, tmp_path))
    load_digits(as_frame=True).frame[:300].to_csv("rows.csv", index=False)
    eigenleak("init", "--table", "rows.csv")
    assert "12 cohorts" in eigenleak("sweep", "sweep.yaml")
    assert list(tmp_path.glob(".cache/eigenleak/kernel-*.so"))
    eigenleak("analyze", "rows", "--out", "report")
    assert pd.read_csv("report/correlations.csv")["n"].max() == 12
    screened = json.loads(eigenleak("screen", *workspace.glob("mlruns/*/*/artifacts/weights.safetensors"), "--json"))
    assert len(screened) == 12
    assert any(each["predicted"] for each in screened)
    Path("forest.yaml").write_text(yaml.safe_dump(estimator_audit() | {"name": "forest"}))
    assert "Outcome: over-limit" in eigenleak("audit", "forest.yaml", "--workers", "1")


def test_from_a_git_url_a_sweep_a_search_and_an_audit_run(root, workspace, install, sweep_file, search_file):
    eigenleak = install(f"git+{root.as_uri()}")
    assert "4 trained now" in eigenleak("sweep", sweep_file(name="swept"))
    eigenleak("search", search_file(), "--out", "found")
    assert len(pd.read_csv("found/trials.csv")) == 3
    Path("forest.yaml").write_text(yaml.safe_dump(estimator_audit() | {"name": "forest"}))
    assert "Outcome: over-limit" in eigenleak("audit", "forest.yaml", "--workers", "1")
