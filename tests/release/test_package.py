"""eigenleak as installed, outside the checkout and with no network."""

import json
import os
import site
import subprocess
import sys
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from sklearn.datasets import load_digits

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


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_a_newcomer_gets_from_init_to_a_screen(root, workspace, tmp_path, way):
    """The new environment borrows this one's dependencies, which are several GB."""
    run(sys.executable, "-m", "venv", home := tmp_path / "environment")
    source = built_wheel(root, tmp_path) if way == "wheel" else f"git+{root.as_uri()}"
    run(home / "bin/pip", "install", "--no-deps", source)
    (packages,) = home.glob("lib/*/site-packages")
    (packages / "offline.py").write_text(OFFLINE)
    (packages / "borrowed.pth").write_text(f"{site.getsitepackages()[0]}\nimport offline\n")
    assert run(home / "bin/python", "-c", "import eigenleak; print(eigenleak.__file__)").startswith(str(packages))

    def eigenleak(*arguments):
        return run(home / "bin/eigenleak", *arguments, env={"PATH": os.environ["PATH"], "HOME": str(tmp_path)})

    load_digits(as_frame=True).frame[:300].to_csv("rows.csv", index=False)
    eigenleak("init", "--table", "rows.csv")
    if way == "git":
        Path("sweep.yaml").write_text(Path("sweep.yaml").read_text().replace("shadows: 16", "shadows: 2"))
    assert "12 cohorts" in eigenleak("sweep", "sweep.yaml")
    assert list(tmp_path.glob(".cache/eigenleak/kernel-*.so"))
    eigenleak("analyze", "rows", "--out", "report")
    assert pd.read_csv("report/correlations.csv")["n"].max() == 12
    screened = json.loads(eigenleak("screen", *workspace.glob("mlruns/*/*/artifacts/weights.safetensors"), "--json"))
    assert (len(screened), any(each["predicted"] for each in screened)) == (12, True)
