"""Save sweeps' runs as the tables in this folder, with only what the analyses and the calibration read.

    python -m results.save study ladder-eighth resnet

`study` stands for all the sweeps of sweeps/study/. A table keeps the cohorts that the store lacks, so a long sweep can
be shared between machines: give each a part of the grid.
"""

import sys
from pathlib import Path

import pandas as pd

from eigenleak.runtime.store.sources import load_sources
from eigenleak.study.analysis.across.comparisons import INPUTS
from eigenleak.study.analysis.metrics import FIGURES
from eigenleak.study.calibration.general import OUTCOMES, TIERS

FOLDER = Path(__file__).parent
DESCRIBING = """
    experiment run_id cohort member role excluded dataset data_fingerprint series grid_axes origin design confounded
    mismatched membership doubt format_version method_version shadows shadows_used non_members
"""
RECIPE = """
    model optimizer learning_rate weight_decay epochs batch_size dropout batch_norm init schedule dp precision
    train_fraction seed
"""


def compact(runs: pd.DataFrame) -> pd.DataFrame:
    """As text. Figures keep three significant digits, and accuracies four decimals."""
    figures = [f"{attack}_{figure}" for attack in ("lira", "lira_fixed", "combined") for figure in FIGURES]
    figures += [name for names in (*INPUTS.values(), *TIERS.values()) for name in names]
    figures += [metric for metric, _ in OUTCOMES.values()]
    table = runs.reindex(columns=[*DESCRIBING.split(), *RECIPE.split(), *dict.fromkeys(figures)])
    for name in dict.fromkeys(figures):
        is_whole, is_fine = (table[name].dropna() % 1 == 0).all(), name.endswith(("accuracy", "auc"))
        style = ".0f" if is_whole else ".4f" if is_fine else ".3g"
        table[name] = table[name].map(f"{{:{style}}}".format, na_action="ignore")
    return table.astype("string")


def joined(saved: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    """A new cohort replaces its own rows, and those of its recipe in another machine's precision."""
    keys = ["experiment", "dataset", *(name for name in RECIPE.split() if name != "precision")]
    recipes = new[[*keys, "precision"]].fillna("").drop_duplicates()
    twins = saved.merge(recipes, on=keys, suffixes=("", "_new"))
    twins = twins[twins["precision"] != twins["precision_new"]]
    return pd.concat([saved[~saved["cohort"].isin([*new["cohort"], *twins["cohort"]])], new])


def save(name: str) -> None:
    """Cohorts that are not scored yet are left out. A run's ID becomes its row's number."""
    study = [f"study-{file.stem}" for file in sorted(FOLDER.parent.glob("sweeps/study/*.yaml"))]
    runs, file = load_sources(study if name == "study" else [name], None), FOLDER / f"{name}.csv.xz"
    table = compact(runs[runs.groupby("cohort")["method_version"].transform("count") > 0])
    if file.exists():
        table = joined(pd.read_csv(file, dtype="string", keep_default_na=False), table)
    table = table.astype({"member": int}).sort_values(["experiment", "dataset", "cohort", "member"], ignore_index=True)
    table.assign(run_id=[f"{name}-{number}" for number in table.index]).to_csv(file, index=False)


if __name__ == "__main__":
    for each in sys.argv[1:]:
        save(each)
