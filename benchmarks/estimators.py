"""A forest and a boosted model, audited from process start by eigenleak and by SACRO-ML's LiRA.

Usage: python -m benchmarks.estimators TABLE [--label target] [--rows 5000]

Both tools open the same pickle. SACRO-ML runs with its defaults, and then in its online mode on the shadows that it
saved. eigenleak runs once with as many shadows, and once with `shadows="auto"`.
"""

import argparse
import json
import pickle
import sys
import tempfile
from pathlib import Path
from typing import Any

FPRS = (0.001, 0.01)
SACROML_SHADOWS = 100


def _given() -> Any:
    return pickle.loads(Path("given.pickle").read_bytes())


def ours(shadows: int | str) -> None:
    import eigenleak

    result = eigenleak.audit_model(*_given(), name=f"with {shadows}", shadows=shadows)
    # On the model's own non-members, as SACRO-ML reads its figures.
    target = eigenleak.load_runs(result["name"]).iloc[0]
    tprs = [target[f"combined_tpr_at_fpr_{fpr}"] for fpr in FPRS]
    print(json.dumps([result["shadows"], *tprs, target["combined_auc"], result["outcome"]]))


def peer(**options: str) -> None:
    from sacroml.attacks.likelihood_attack import LIRAAttack
    from sacroml.attacks.target import Target

    from benchmarks.peers import sacroml_tpr

    model, X_train, y_train, X_test, y_test = _given()
    attack = LIRAAttack("sacroml", **options)
    attack.attack(Target(model, X_train=X_train, y_train=y_train, X_test=X_test, y_test=y_test))
    found = attack.attack_metrics[0]
    tprs = [sacroml_tpr(found, fpr) for fpr in FPRS]
    print(json.dumps([attack.n_shadow_models, *tprs, float(found["AUC"]), "none is given"]))


def main() -> None:
    import pandas as pd
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import train_test_split
    from xgboost import XGBClassifier

    from benchmarks.output import print_header, print_machine, print_row
    from benchmarks.processes import run

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="A tab-separated table of numbers.")
    parser.add_argument("--label", default="target")
    parser.add_argument("--rows", type=int, default=5000)
    options = parser.parse_args()
    table = pd.read_csv(options.table, sep="\t").drop_duplicates()
    table = table.sample(min(options.rows, len(table)), random_state=0)
    labels = pd.factorize(table.pop(options.label), sort=True)[0]
    X_train, X_test, y_train, y_test = train_test_split(table.to_numpy(float), labels, test_size=0.2, random_state=0)
    tools = {
        "SACRO-ML": "peer()",
        "SACRO-ML online, on the same shadows": "peer(mode='online-carlini')",
        "eigenleak, equal shadows": f"ours({SACROML_SHADOWS})",
        "eigenleak, to a decision": "ours('auto')",
    }
    print_machine()
    print_header("Model", "Tool", "Seconds", "Peak GB", "Shadows", *(f"TPR at {fpr}" for fpr in FPRS), "AUC", "Outcome")
    for model in (RandomForestClassifier(random_state=0), XGBClassifier(random_state=0)):
        given = pickle.dumps((model.fit(X_train, y_train), X_train, y_train, X_test, y_test))
        with tempfile.TemporaryDirectory() as name:
            (folder := Path(name)).joinpath("given.pickle").write_bytes(given)
            for tool, call in tools.items():
                (folder / "mlflow.db").unlink(missing_ok=True)  # each audit of ours pays for a new store
                done = run(folder, sys.executable, "-c", f"from benchmarks.estimators import *; {call}")
                shadows, *figures, outcome = json.loads(done.output.splitlines()[-1])
                cost = f"{done.seconds:.1f}", f"{done.gigabytes:.1f}"
                print_row(type(model).__name__, tool, *cost, shadows, *(f"{each:.3f}" for each in figures), outcome)


if __name__ == "__main__":
    main()
