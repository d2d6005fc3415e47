"""`runs` and `analyze` on large stores, beside MLflow's own reading of them."""

import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np

import eigenleak
from benchmarks.output import print_header, print_machine, print_row
from benchmarks.processes import PROGRAM, run

COHORT = 65
_PEER = """
import mlflow
mlflow.set_tracking_uri("sqlite:///mlflow.db")
print(len(mlflow.search_runs(experiment_names=["large"])))
"""


def fill(folder: Path, cohorts: int) -> None:
    """One real cohort, copied in SQL under other identities and sizes, with noise on its metrics."""
    train = {"model": "mlp-1x16", "epochs": 1}
    sweep = {"name": "large", "dataset": {"source": "digits"}, "shadows": COHORT - 1, "crosscheck": False}
    eigenleak.run_sweep(sweep | {"train": train}, tracking_uri=f"sqlite:///{folder}/mlflow.db")
    random = np.random.default_rng(0)
    with closing(sqlite3.connect(folder / "mlflow.db")) as database, database:
        tables = ("runs", "tags", "params", "latest_metrics", "metrics")
        database.row_factory = sqlite3.Row
        originals = {table: list(map(dict, database.execute(f"SELECT * FROM {table}"))) for table in tables}
        for number in range(1, cohorts):
            prefix, width, scale = f"{number:06x}", 16 + number % 11, random.uniform(0.7, 1)
            changed = {"cohort": prefix, "model": f"mlp-1x{width}", "width": width, "parameters": 75 * width + 10}
            changed |= {"learning_rate": 0.01 + number / 1e5}
            for table, rows in originals.items():
                copies = [row | {"run_uuid": prefix + row["run_uuid"][6:]} for row in rows]
                for row in copies:
                    if "metrics" in table:
                        row["value"] *= scale * random.uniform(0.98, 1)
                    elif row.get("key") == "mlflow.parentRunId":
                        row["value"] = prefix + row["value"][6:]
                    elif row.get("key") in changed:
                        row["value"] = str(changed[row["key"]])
                marks = ", ".join(f":{column}" for column in rows[0])
                database.executemany(f"INSERT INTO {table} VALUES ({marks})", copies)


if __name__ == "__main__":
    print_machine()
    print_header("Runs", "`eigenleak runs`", "`eigenleak analyze`", "`mlflow.search_runs`")
    for cohorts in (44, 440):
        with tempfile.TemporaryDirectory() as scratch:
            fill(folder := Path(scratch), cohorts)
            peer = run(folder, sys.executable, "-c", _PEER)
            listed = run(folder, PROGRAM, "runs", "large")
            analysed = run(folder, PROGRAM, "analyze", "large", "--out", "report")
            assert len(listed.output.splitlines()) - 1 == int(peer.output) == cohorts * COHORT
            assert f"{cohorts * COHORT:,}" in (folder / "report/report.html").read_text()
            print_row(
                f"{cohorts * COHORT:,}", *(f"{d.seconds:.1f} s, {d.gigabytes:.1f} GB" for d in (listed, analysed, peer))
            )
