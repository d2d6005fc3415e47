"""The constrained search against a grid and against random search, at equal training cost.

`python -m benchmarks.search TABLE LABEL WORKSPACE`. It resumes from WORKSPACE. Cost is models x epochs x parameters,
and the budget is the grid's. A trial that would pass the budget does not count.
"""

import sys
from pathlib import Path

import pandas as pd

import eigenleak
from benchmarks.output import print_header, print_row

SEEDS, POLICY = (0, 1, 2), {"fpr": 0.01, "limit": 0.05}
GRID = {"model": ["mlp-2x32", "mlp-2x128"], "learning_rate": [0.003, 0.03]}
GRID |= {"weight_decay": [1e-4, 1e-2], "epochs": [10, 60]}
SPACE = {
    "width": {"low": 32, "high": 128, "log": True},
    **{name: {"low": GRID[name][0], "high": GRID[name][1], "log": True} for name in list(GRID)[1:]},
}
MOST_TRIALS = 200


def costs(trials: pd.DataFrame, features: int, classes: int) -> pd.Series:
    width = trials["width"]
    parameters = (features + 1) * width + (trials["depth"] - 1) * (width + 1) * width + (width + 1) * classes
    return trials["models"] * trials["epochs"] * parameters


def summary(trials: pd.DataFrame) -> str:
    best = trials[trials["within_limit"]]["accuracy"].max()
    return f"{best:.4f} ({len(trials)}, {(trials['state'] == 'pruned').sum()})"


def compare(table: Path, label: str, folder: Path, seed: int) -> list[str]:
    dataset = {"source": "table", "path": table, "label": label, "rows": 5000}
    shared = {
        "dataset": dataset,
        "shadows": 16,
        "seed": seed,
        "crosscheck": False,
        "train": {"model": "mlp-2x32", "precision": "float32"},
    }
    store = f"sqlite:///{folder}/mlflow-{seed}.db"

    def search(name: str, trials: int, **options: object) -> pd.DataFrame:
        section = {"aim": "constrained", "policy": POLICY, "space": SPACE, **options}
        places = {"out": folder / f"{name}-{seed}", "study_uri": f"sqlite:///{folder}/optuna.db", "tracking_uri": store}
        return eigenleak.run_search(shared | {"name": name, "search": section}, trials=trials, **places).trials

    eigenleak.run_sweep(shared | {"name": "grid", "grid": GRID}, tracking_uri=store)
    shape = eigenleak.load_runs("grid", tracking_uri=store).loc[0, ["features", "classes"]]
    budget = costs(grid := search("grid", 0), *shape).sum()
    cells = [summary(grid)]
    for name, options in {"random": {"sampler": "random", "prune": False}, "search": {}}.items():
        for count in range(10, MOST_TRIALS + 1, 5):
            if (spent := costs(trials := search(name, count, **options), *shape).cumsum()).iloc[-1] > budget:
                break
        cells.append(summary(trials[spent <= budget]))
    return cells


if __name__ == "__main__":
    table, label, workspace = sys.argv[1:]
    Path(workspace).mkdir(exist_ok=True)
    print("The best mean accuracy under the limit (trials, of which pruned).")
    print_header("Seed", "Grid", "Random", "Search")
    for seed in SEEDS:
        print_row(seed, *compare(Path(table), label, Path(workspace).absolute(), seed))
