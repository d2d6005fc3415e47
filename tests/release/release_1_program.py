"""A user's program, written against release 1. It must never be edited to suit later code.

It fills the working directory with sweeps, a search, an audit and a calibration, and saves what it was told as JSON.
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import yaml
from torch import nn

import eigenleak
from eigenleak.cli import main

NETS = """
from torch import nn

class Net(nn.Module):
    CAP = 3

    def __init__(self, inputs, classes):
        super().__init__()
        self.first, self.last = nn.Linear(inputs, 12), nn.Linear(12, classes)

    def forward(self, x):
        return self.last(self.first(x).tanh()).clamp(max=self.CAP)
"""
COMMON = {"dataset": {"source": "table", "path": "survey.csv", "label": "y"}, "shadows": 3, "crosscheck": False}
TRAIN = {"epochs": 3, "precision": "float32"}
GRID = {"model": ["mlp-1x12", "mlp-1x24", "mlp-2x16"], "learning_rate": [0.003, 0.03, 0.1]}
SPACE = {"width": [12, 24], "learning_rate": {"low": 0.001, "high": 0.1, "log": True}}
RECIPE = dict(model="mlp-1x16", learning_rate=0.03, momentum=0.9, weight_decay=0, batch_size=32, init="pytorch")
FILES = {
    "stacked": COMMON | {"name": "stacked", "train": TRAIN, "grid": GRID},
    "plain": COMMON | {"name": "plain", "train": TRAIN | {"model": "mlp-1x12", "optimizer": "adamw", "dropout": 0.2}},
    "own": COMMON | {"name": "own", "train": TRAIN | {"model": "nets.py:Net"}},
    "search": COMMON
    | {
        "name": "searched",
        "train": TRAIN | {"model": "mlp-1x12"},
        "search": {
            "aim": "constrained",
            "trials": 2,
            "sampler": "random",
            "prune": False,
            "policy": {"attack": "robust", "fpr": 0.01, "limit": 0.9},
            "space": SPACE,
        },
    },
    "policy": {"attack": "robust", "fpr": 0.01, "limit": 0.05},
}


def write_inputs():
    random = np.random.default_rng(0)
    x = random.standard_normal((300, 12), np.float32)
    y = (x[:, :3] + random.normal(size=(300, 3))).argmax(1)
    table = pd.DataFrame(x).add_prefix("x").assign(y=y)
    for name, part in {"survey": table, "train": table[:200], "test": table[200:]}.items():
        part.to_csv(f"{name}.csv", index=False)
    Path("nets.py").write_text(NETS)

    torch.manual_seed(0)
    model = nn.Sequential(nn.Linear(12, 16), nn.ReLU(), nn.Linear(16, 3))
    optimiser, inputs, labels = torch.optim.SGD(model.parameters(), 0.03, 0.9), torch.tensor(x), torch.tensor(y)
    for batch in (batch for _ in range(3) for batch in torch.randperm(200).split(32)):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(inputs[batch]), labels[batch]).backward()
        optimiser.step()
    torch.save(model.state_dict(), "model.pt")
    correct = (model(inputs).argmax(1) == labels).numpy()
    audit = {
        "name": "request",
        "weights": "model.pt",
        "classes": [0, 1, 2],
        "dataset": {"train": "train.csv", "test": "test.csv", "label": "y"},
        "train": TRAIN | RECIPE,
        "declared": {"train_accuracy": float(correct[:200].mean()), "test_accuracy": float(correct[200:].mean())},
        "policy": "policy.yaml",
        "shadows": 4,
        "crosscheck": False,
    }
    for name, content in (FILES | {"audit": audit}).items():
        Path(f"{name}.yaml").write_text(yaml.safe_dump(content))


def status_of(line):
    try:
        main(line.split())
    except SystemExit as stop:
        return stop.code


def work(label):
    told = {name: vars(eigenleak.run_sweep(f"{name}.yaml", workers=1)) for name in ("stacked", "plain", "own")}
    search = eigenleak.run_search("search.yaml", workers=1)
    told["search"] = {"fields": list(vars(search)), "study": search.study, "columns": list(search.trials)}
    told["audit"] = eigenleak.run_audit("audit.yaml", out=f"audit-{label}", workers=1)
    told["calibration"] = eigenleak.build_calibration("stacked", f"calibration-{label}.json", attack="robust")
    # Always with the calibration that release 1 made.
    (told["screen"],) = eigenleak.screen_models(
        ["model.pt"], calibration="calibration-released.json", policy="policy.yaml"
    )
    told["spectra"] = eigenleak.measure_spectra("model.pt")
    for name in ("stacked", "plain", "own", "searched", "request"):
        eigenleak.load_runs(name).to_csv(f"{name}-{label}.csv", index=False)
    lines = [
        "sweep stacked.yaml --dry-run",
        "sweep stacked.yaml --workers 1 --tracking-uri sqlite:///mlflow.db",
        "search search.yaml --trials 2 --out found --study-uri sqlite:///optuna.db",
        "audit audit.yaml --out page --exposed-records",
        "runs stacked --format json",
        "rescore plain",
        "spectra model.pt --json",
        "calibrate stacked-released.csv --attack rmia --out other.json",
        "screen model.pt --calibration calibration-released.json --dataset survey --train-size 240 --html screen.html",
        "analyze stacked --attack robust --out report",
        "export request --out outgoing",
        f"init started-{label} --table survey.csv --label y",
    ]
    told["statuses"] = {line.split()[0] + f" {number}": status_of(line) for number, line in enumerate(lines)}
    Path(f"told-{label}.json").write_text(json.dumps(told))


if __name__ == "__main__":
    if not Path("audit.yaml").exists():
        write_inputs()
    work(sys.argv[1])
