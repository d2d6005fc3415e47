"""A whole sweep of an everyday recipe, from process start, beside a plain loop that only trains the same models."""

import tempfile
import time
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import yaml

from benchmarks import peers
from benchmarks.output import print_header, print_machine, print_row
from benchmarks.processes import PROGRAM, run
from benchmarks.training import dense

ROWS, TRAINING_ROWS, FEATURES, EPOCHS, MODELS = 5000, 4000, 180, 60, 65
RECIPE = {"model": "mlp-2x128", "optimizer": "adamw", "learning_rate": 0.001, "weight_decay": 0.01, "dropout": 0.2}


def main(folder: Path) -> None:
    random = np.random.default_rng(0)
    x = random.standard_normal((ROWS, FEATURES), np.float32)
    y = (x[:, :10] + random.normal(size=(ROWS, 10))).argmax(1)
    pd.DataFrame(x).add_prefix("x").assign(y=y).to_csv(folder / "table.csv", index=False)
    dataset = {"source": "table", "path": "table.csv", "label": "y", "test_size": 1 - TRAINING_ROWS / ROWS}
    sweep = {"name": "everyday", "dataset": dataset, "shadows": MODELS - 1, "train": RECIPE | {"epochs": EPOCHS}}
    (folder / "sweep.yaml").write_text(yaml.safe_dump(sweep))
    ours = run(folder, PROGRAM, "sweep", "sweep.yaml").seconds

    data = torch.from_numpy(x[:TRAINING_ROWS]), torch.from_numpy(y[:TRAINING_ROWS])
    steps = peers.adamw(dense(FEATURES, 128, 128, 10, dropout=0.2), *data)
    next(steps)
    started = time.perf_counter()
    sum(islice(steps, EPOCHS * TRAINING_ROWS // peers.BATCH))
    plain = MODELS * (time.perf_counter() - started)
    print_header("Work", "Plain loop, one model's time x 65 (s)", "`eigenleak sweep` (s)", "Over plain")
    print_row("65 x `mlp-2x128`, AdamW and dropout", f"{plain:.0f}", f"{ours:.0f}", f"{plain / ours:.1f}x")


if __name__ == "__main__":
    print_machine()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
