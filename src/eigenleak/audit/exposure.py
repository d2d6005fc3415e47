"""Who is exposed: by class for the page, and by record for the opt-in list."""

import numpy as np
import pandas as pd

from eigenleak.data.dataset import Dataset
from eigenleak.leakage.intervals import auc_interval
from eigenleak.leakage.roc import Roc, allowed_false_positives

MIN_CLASS = 10
"""A class with fewer members or non-members is shown with no counts or figures."""
LISTED = 100


def first_rows(dataset: Dataset) -> np.ndarray:
    """One row for each unit of membership. Scores come in this order, and a person counts under this row's class."""
    return np.arange(len(dataset.labels)) if dataset.people is None else np.unique(dataset.people, return_index=True)[1]


def risk_by_class(scores: np.ndarray, dataset: Dataset, fpr: float) -> list[dict[str, object]]:
    """Each class's AUC, and the share of its members above the one threshold that gives `fpr` over all classes."""
    member, labels = (first := first_rows(dataset)) < dataset.members, dataset.labels[first]
    threshold = np.sort(scores[~member])[-allowed_false_positives(int((~member).sum()), fpr) - 1]
    rows = []
    for label, name in enumerate(dataset.classes):
        own = labels == label
        roc, row = Roc(scores[own], member[own]), {"name": name, "members": None, "found": None, "auc": None}
        if min(roc.members, roc.non_members) >= MIN_CLASS:
            found = float((scores[own & member] > threshold).mean())
            rows.append(row | {"members": roc.members, "found": found, "auc": auc_interval(roc)._asdict()})
        else:
            rows.append(dict(row))
    return rows


def most_exposed(scores: np.ndarray, dataset: Dataset, file_rows: np.ndarray) -> pd.DataFrame:
    first = first_rows(dataset)
    top = np.argsort(-scores[first < dataset.members], kind="stable")[:LISTED]
    classes = [dataset.classes[label] for label in dataset.labels[first[top]]]
    return pd.DataFrame(
        {
            "handling": "SENSITIVE: do not release",
            "training_row": file_rows[first[top]],
            "class": classes,
            "score": scores[top],
        }
    )
