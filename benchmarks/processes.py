"""Time and peak memory of a fresh process, and data for it to read."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import yaml

PROGRAM = Path(sys.executable).with_name("eigenleak")


class Finished(NamedTuple):
    seconds: float
    gigabytes: float
    output: str


def run(folder: Path, *command: object) -> Finished:
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent.parent)}
    environment.pop("MLFLOW_TRACKING_URI", None)
    started = time.perf_counter()
    with (folder / "stderr.txt").open("w") as errors:
        process = subprocess.Popen(
            list(map(str, command)), cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=errors, text=True
        )
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError((folder / "stderr.txt").read_text())
    return Finished(time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9, output)


def noisy_table(rows: int, inputs: int = 32, classes: int = 5) -> pd.DataFrame:
    """The label `y` follows the first columns loosely, so that a network has something to memorise."""
    random = np.random.default_rng(0)
    x = random.standard_normal((rows, inputs), np.float32)
    return pd.DataFrame(x).add_prefix("x").assign(y=(x[:, :classes] + random.normal(size=(rows, classes))).argmax(1))


def write_yaml(file: Path, **content: object) -> Path:
    file.write_text(yaml.safe_dump(content))
    return file
