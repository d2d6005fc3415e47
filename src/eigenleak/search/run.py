"""Run a search file."""

import logging
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from eigenleak.calibration.fitting import TRUSTED_SHADOWS
from eigenleak.cohorts.plan import digest, read_pools
from eigenleak.config.loading import Source, load
from eigenleak.config.policy import Policy
from eigenleak.config.search import SearchConfig
from eigenleak.config.sweep import MAX_COHORTS
from eigenleak.errors import InputError
from eigenleak.execution import open_executor
from eigenleak.reports import png_bytes, replacing_folder, write_csv
from eigenleak.reports.folder import default_folder
from eigenleak.search.report import search_figure, trials_table
from eigenleak.search.rounds import Rounds
from eigenleak.search.space import Domain
from eigenleak.search.study import StoredStudy
from eigenleak.search.trials import Trial
from eigenleak.tracking.store import open_store

logger = logging.getLogger(__name__)

_TABLE, _PLOT = "trials.csv", "search.png"


@dataclass(frozen=True)
class SearchResult:
    experiment: str
    aim: str
    policy: Policy
    varied: list[str]
    """The columns of `trials` that the space varies."""
    trials: pd.DataFrame
    """A row for each trial, and for each cohort that the search started from."""
    recommended: dict[str, Any] | None
    """The row of the most accurate trial whose whole interval is under the limit, if there is one."""
    membership: str
    """What the TPRs count: `row` or `person`."""
    doubt: str
    """Why the leakage reads too low to rely on a recommendation; empty if nothing suggests it."""
    study: str
    """Its name in Optuna's database."""
    folder: Path


def _say_start(domain: Domain, trials: list[Trial], doubt: str) -> None:
    usable = [trial for trial in trials if trial.state != "unfinished" and trial.point in domain]
    logger.info("The search starts from %d finished configurations.", len(usable))
    if outside := sum(trial.point not in domain for trial in trials):
        logger.info("%d more lie outside its space. They are listed, but not recommended.", outside)
    if short := sum(trial.state == "unfinished" and trial.number is None for trial in trials):
        logger.warning("%d cohorts are left out: they are unfinished, or have fewer shadows than `shadows`.", short)
    if doubt:
        logger.warning("Leakage will read too low to judge against a limit: %s.", doubt)


def run_search(
    file: Source,
    *,
    trials: int | None = None,
    out: str | PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    tracking_uri: str | None = None,
    study_uri: str | None = None,
) -> SearchResult:
    """Add cohorts to an experiment until its search has `trials` of them in all, and report on every one.

    `out` defaults to `reports/NAME-AIM`. `study_uri` defaults to `EIGENLEAK_STUDY_URI`, and then to `optuna.db`.
    """
    config = load(file, SearchConfig)
    search, domain = config.search, Domain(config)
    if not 0 <= (total := search.trials if trials is None else trials) <= MAX_COHORTS:
        raise InputError(f"Give --trials from 0 to {MAX_COHORTS:,}.")
    folder, pools = Path(out or default_folder(f"{config.name}-{search.aim}")), read_pools(config)
    few = f"there are under {TRUSTED_SHADOWS} shadows" * (config.shadows < TRUSTED_SHADOWS)
    doubt, membership = "; ".join(filter(None, [few, pools.doubt])), "row" if pools.source.people is None else "person"
    with (
        replacing_folder(folder, [_TABLE, _PLOT]) as staged,
        open_executor(pools, workers, scheduler, [domain.settings(point) for point in domain.corners()]) as executor,
    ):
        corners = [domain.cohort(point, pools, executor.hardware).identity for point in domain.corners()]
        with open_store(tracking_uri, create=True) as store, store.lock(f"search-{digest(config.name)}"):
            store.find_experiment(config.name)  # a deleted one is refused before the study is made
            with store.lock("study"):
                study = StoredStudy(study_uri, domain, corners)
            experiment = store.ensure_experiment(config.name)
            rounds = Rounds(store, experiment, domain, pools, executor)
            _say_start(domain, rounds.trials, doubt)
            for _ in rounds.until(total):
                study.record(rounds.trials)
            table = trials_table(domain, rounds.trials).assign(membership=membership, doubt=doubt)
            write_csv(table, staged / _TABLE)
            (staged / _PLOT).write_bytes(png_bytes(search_figure(table, search.policy)))
            tags = {"role": "search-report", "search": search.aim, "study": study.name}
            store.log_files(experiment, f"{search.aim} search", tags, staged, list(staged.iterdir()))
    best = next(iter(table[table["recommended"]].to_dict("records")), None)
    return SearchResult(
        config.name,
        search.aim,
        search.policy,
        list(domain.dimensions),
        table,
        best,
        membership,
        doubt,
        study.name,
        folder,
    )
