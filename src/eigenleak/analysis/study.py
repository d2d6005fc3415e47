"""Every table of a group, keyed by the name of its CSV file."""

import pandas as pd

from eigenleak.analysis.classifiers import classifier_table
from eigenleak.analysis.correlations import correlation_table
from eigenleak.analysis.groups import Group
from eigenleak.analysis.metrics import PAPER_ATTACK
from eigenleak.analysis.regressions import regression_table


def group_tables(group: Group, attack: str) -> dict[str, pd.DataFrame]:
    """The paper's tables under its own scoring and under `attack`."""
    tables = {}
    for prefix, scoring in (("", PAPER_ATTACK), ("attack_", attack)):
        tables[f"{prefix}correlations"] = correlation_table(group.targets, scoring)
        tables[f"{prefix}regressions"] = regression_table(group.targets, scoring)
        tables[f"{prefix}classifiers"] = classifier_table(group.targets, scoring)
    checks = group.targets[["cohort", "model", "crosscheck", "crosscheck_detail"]]
    tables["crosschecks"] = checks.rename(columns={"crosscheck_detail": "note"})
    return {name: _labelled(table, group) for name, table in tables.items()}


def _labelled(table: pd.DataFrame, group: Group) -> pd.DataFrame:
    table = table.copy()
    table.insert(0, "experiment", group.experiment)
    table.insert(table.columns.get_loc("note"), "group", group.label)
    return table
