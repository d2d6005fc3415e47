"""The runs table: one row a model, with no record in it."""

import logging
from collections.abc import Iterable
from typing import Any

import pandas as pd

from eigenleak.tracking import FORMAT_VERSION
from eigenleak.tracking.cohort import Members, by_cohort, has_diverged, scoring_of
from eigenleak.tracking.store import Store, open_store
from eigenleak.training.settings import SETTINGS

logger = logging.getLogger(__name__)

_FROM_TARGET = ("dataset", "data_fingerprint", "series", "grid_axes", "origin", "confounded", "membership", "doubt")
_COUNT_TAGS = ("shadows", "shadows_used", "method_version", "records_without_in_shadow", "records_without_out_shadow")
_TEXT_TAGS = ("crosscheck", "crosscheck_detail", "unresolved", "mismatched", "engine", "device")
_WHOLE_PARAMS = tuple(name for name, row in SETTINGS.items() if row.type is int)
_TEXT_PARAMS = ("model", *(name for name, row in SETTINGS.items() if row.type not in (int, float)))
_REAL_PARAMS = (*(name for name, row in SETTINGS.items() if row.type is float), "train_fraction", "label_noise")
_SIZE_PARAMS = ("depth", "width", "parameters", "members", "member_units", "non_members", "features", "classes")
_NUMBER_PARAMS = (*_REAL_PARAMS, *_WHOLE_PARAMS, "seed", *_SIZE_PARAMS)
_IDENTITY = ("experiment", "run_id", "cohort", "role", "status", "excluded")

# Saved tables must keep opening: give any column added here a default in `tracking/sources.py`.
TEXT_COLUMNS = (*_IDENTITY, *_TEXT_PARAMS, *_FROM_TARGET, *_TEXT_TAGS)
COUNT_COLUMNS = ("member", *_WHOLE_PARAMS, "seed", *_SIZE_PARAMS, *_COUNT_TAGS, "format_version")


def _excluded(members: Members, index: int) -> str:
    """Why an analysis must leave the model out; empty if it need not."""
    if has_diverged(members[index]):
        return "diverged"
    if 0 not in members:
        return "orphan"
    scoring = scoring_of(members[index])
    return "" if scoring and scoring == scoring_of(members[0]) else "unfinished"


def _row(experiment: str, members: Members, index: int) -> dict[str, Any]:
    run, shared = members[index], members[0].tags if 0 in members else {}
    identity = experiment, run.id, run.tags["cohort"], run.tags["role"], run.status, _excluded(members, index)
    return (
        dict(zip(_IDENTITY, identity, strict=True))
        | {"member": index}
        | {name: run.params.get(name) for name in (*_TEXT_PARAMS, *_NUMBER_PARAMS)}
        | {name: shared.get(name, "") for name in _FROM_TARGET}
        | {name: run.tags.get(name) or None for name in _COUNT_TAGS}
        | {name: run.tags.get(name, "") for name in _TEXT_TAGS}
        | run.figures()
    )


def table_of(experiment: str, cohorts: Iterable[Members]) -> pd.DataFrame:
    rows = [_row(experiment, members, index) for members in cohorts for index in sorted(members)]
    described = [*_IDENTITY, "member", *_TEXT_PARAMS, *_NUMBER_PARAMS, *_FROM_TARGET, *_COUNT_TAGS, *_TEXT_TAGS]
    table = pd.DataFrame(rows, columns=[*described, *sorted(set().union(*rows) - set(described))])
    for name in (*_NUMBER_PARAMS, *_COUNT_TAGS):
        table[name] = table[name].astype(float) if name in _REAL_PARAMS else pd.to_numeric(table[name])
    return table.assign(format_version=FORMAT_VERSION)


def runs_table(store: Store, experiment: str) -> pd.DataFrame:
    cohorts = by_cohort(store.runs(store.experiment(experiment))).values()
    scored = [(members, scoring) for members in cohorts if 0 in members and (scoring := scoring_of(members[0]))]
    if deleted := sum(index not in members for members, (shadows, _) in scored for index in range(shadows + 1)):
        logger.warning(
            "%s: %d shadow runs were deleted. Repeat the sweep to repair their cohorts.", experiment, deleted
        )
    return table_of(experiment, cohorts)


def load_runs(experiment: str, *, tracking_uri: str | None = None) -> pd.DataFrame:
    """One row for each target and shadow of `experiment`, with its settings and metrics.

    `excluded` is empty for a usable model, and otherwise `diverged`, `orphan` or `unfinished`.
    """
    with open_store(tracking_uri) as store:
        return runs_table(store, experiment)
