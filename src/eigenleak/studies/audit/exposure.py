"""Who is exposed: by class for the page, and by record for the opt-in list."""

import numpy as np
import pandas as pd

from eigenleak.data.dataset import Dataset
from eigenleak.leakage.intervals import auc_interval
from eigenleak.leakage.roc import Roc, allowed_false_positives

MIN_CLASS = 10
"""A class with fewer members or non-members is shown with no counts or figures."""
LISTED = 100


def risk_by_class(scores: np.ndarray, dataset: Dataset, fpr: float) -> list[dict[str, object]]:
    """Each class's AUC, and the share of its members above the one threshold that gives `fpr` over all classes."""
    member = np.arange(len(scores)) < dataset.members
    threshold = np.sort(scores[~member])[-allowed_false_positives(int((~member).sum()), fpr) - 1]
    rows = []
    for label, name in enumerate(dataset.classes):
        own = dataset.labels == label
        roc, row = Roc(scores[own], member[own]), {"name": name, "members": None, "found": None, "auc": None}
        if min(roc.members, roc.non_members) >= MIN_CLASS:
            found = float((scores[own & member] > threshold).mean())
            rows.append(row | {"members": roc.members, "found": found, "auc": auc_interval(roc)._asdict()})
        else:
            rows.append(dict(row))
    return rows


def most_exposed(scores: np.ndarray, dataset: Dataset, file_rows: np.ndarray) -> pd.DataFrame:
    top = np.argsort(-scores[: dataset.members], kind="stable")[:LISTED]
    classes = [dataset.classes[label] for label in dataset.labels[top]]
    return pd.DataFrame(
        {
            "handling": "SENSITIVE: do not release",
            "training_row": file_rows[top],
            "class": classes,
            "score": scores[top],
        }
    )
