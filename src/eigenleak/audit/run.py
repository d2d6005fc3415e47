"""Run an audit file, from the submission to the page."""

import json
from dataclasses import replace
from datetime import date
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from eigenleak.audit import REPORT_FILES, outcome
from eigenleak.audit.exposure import first_rows, most_exposed, risk_by_class
from eigenleak.audit.outcome import AttackResult, Findings, SplitChecks
from eigenleak.audit.submission import Submission, read_submission
from eigenleak.cohorts.chunks import finish
from eigenleak.cohorts.growing import Wanted
from eigenleak.cohorts.members import open_target, order_for, store_member
from eigenleak.cohorts.plan import Cohort, digest
from eigenleak.cohorts.scoring import usable_signals
from eigenleak.config.audit import AuditConfig
from eigenleak.config.loading import Source, load
from eigenleak.config.train import TrainConfig
from eigenleak.data.pools import Pools
from eigenleak.data.records import fingerprint
from eigenleak.execution import Executor, open_executor
from eigenleak.leakage.attacks import all_attacks
from eigenleak.leakage.comparability import compare_with_shadows, model_blind_auc, overlap
from eigenleak.leakage.intervals import Interval
from eigenleak.leakage.moments import Evidence
from eigenleak.leakage.roc import chance_tpr
from eigenleak.leakage.scoring import METHOD_VERSION, unit_scores
from eigenleak.leakage.signals import Signals
from eigenleak.reports import render, replacing_folder, write_csv
from eigenleak.reports.folder import default_folder
from eigenleak.reports.roc_plot import roc_figure
from eigenleak.sweep.run import run_cohorts
from eigenleak.tracking.cohort import CohortRuns, is_trained
from eigenleak.tracking.run import StoredRun
from eigenleak.tracking.store import Store, open_store

FORMAT_VERSION = 1
EXPOSED = "SENSITIVE-exposed-records.csv"


def _split_checks(config: AuditConfig, submission: Submission) -> SplitChecks | None:
    data = submission.dataset
    if config.dataset.refit or len(data.labels) - data.members < 2:
        return None
    test_in_train, train_repeated = overlap(data.features, data.members)
    if test_in_train == 1:
        return None
    rows = first_rows(data)  # a person's other rows would give their side away
    blind = model_blind_auc(data.features[rows], data.labels[rows], int((rows < data.members).sum()))
    return SplitChecks(blind, test_in_train, train_repeated, submission.repeating_person)


def _attack(
    store: Store, config: AuditConfig, submission: Submission, split: SplitChecks, executor: Executor
) -> tuple[StoredRun, Signals | None]:
    """The submitted model is stored as the cohort's target, so the sweep's machinery trains only the shadows."""
    data, model, settings = submission.dataset, submission.model, config.settings
    cohort = Cohort.of(settings, Pools(data), executor.hardware, f"submitted {settings.model}")
    identity = digest(cohort.identity, fingerprint(*(tensor.numpy() for tensor in model.state.values())))
    unfit = split.confounded or split.duplicated or bool(split.repeating_person)
    place = {"origin": "audit", "grid_axes": "", "confounded": "yes" * unfit}
    cohort = replace(cohort, identity=identity, place=place | {"series": identity})
    experiment = store.ensure_experiment(config.name)
    with CohortRuns(store, experiment, identity) as runs:
        if not is_trained(open_target(runs, cohort)):
            tags = {"engine": "submitted", "mismatched": "unchecked"}
            store_member(runs, cohort, finish(0, model, np.arange(data.members), data, order_for(cohort, [0]), tags))
    run_cohorts(store, config.name, [cohort], Wanted(config.shadows, config.crosscheck), executor)
    with CohortRuns(store, experiment, identity) as runs:
        return runs.members[0], usable_signals(runs)[1]


def _findings(found: Findings, target: StoredRun, signals: Signals, config: AuditConfig) -> Findings:
    figures, figure = target.figures(), config.policy.figure

    def interval(name: str) -> Interval:
        return Interval(figures[name], figures[f"{name}_low"], figures[f"{name}_high"])

    attacks = [
        AttackResult(name, interval(f"{name}_auc"), interval(f"{name}_{figure}"), interval(f"cohort_{name}_{figure}"))
        for name in dict.fromkeys((*outcome.ATTACKS, config.policy.attack))
    ]
    scarcer = np.minimum(signals.member[1:].sum(0), (~signals.member[1:]).sum(0))
    covered = float((scarcer >= outcome.SHADOWS_A_SIDE).mean())
    return replace(found, attacks=attacks, comparisons=compare_with_shadows(signals), covered_share=covered)


def _summary(config: AuditConfig, submission: Submission, found: Findings) -> dict[str, Any]:
    (result, reasons), data = outcome.decide(found, config.policy), submission.dataset
    non_members = int((first_rows(data) >= data.members).sum()) if found.split else 0
    return {
        "format_version": FORMAT_VERSION,
        "method_version": METHOD_VERSION,
        "eigenleak": version("eigenleak"),
        "date": date.today().isoformat(),
        "name": config.name,
        "outcome": result,
        "reasons": reasons,
        "policy": config.policy.model_dump(),
        "recipe": config.settings.model_dump(include=set(TrainConfig.model_fields)),
        "members": data.members,
        "non_members": non_members,
        "membership": data.membership,
        "shared_rows": submission.shared_rows,
        "validation_rows": submission.validation_rows,
        "chance": chance_tpr(non_members, config.policy.fpr) if non_members else None,
        "attacks": {
            a.attack: {"auc": a.auc._asdict(), "tpr": a.model._asdict(), "shadows_tpr": a.cohort._asdict()}
            for a in found.attacks
        },
        "match": [vars(comparison) | {"matches": comparison.matches} for comparison in found.comparisons],
        "model_blind_auc": found.split.blind_auc._asdict() if found.split and found.split.blind_auc else None,
        "duplicates": found.split
        and {"test_in_train": found.split.test_in_train, "train_repeated": found.split.train_repeated},
        "inputs": {role: {"file": name, "sha256": sha256} for role, (name, sha256) in submission.hashes.items()},
        **dict.fromkeys(("shadows", "strongest", "classes", "crosscheck")),
    }


def run_audit(
    file: Source,
    *,
    out: str | PathLike[str] | None = None,
    exposed_records: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
    tracking_uri: str | None = None,
) -> dict[str, Any]:
    """Attack the model that an audit file names. Returns what `audit.json` holds, and the path of the `page`.

    `out` defaults to `reports/NAME`. `exposed_records` adds a sensitive list of rows there, which is never logged.
    """
    config = load(file, AuditConfig)
    submission = read_submission(config, file)
    folder = Path(out or default_folder(config.name))
    found = Findings(_split_checks(config, submission), flags=submission.flags)
    with (
        replacing_folder(folder, [*REPORT_FILES, *[EXPOSED] * exposed_records]) as staged,
        open_executor(Pools(submission.dataset), workers, scheduler, [config.settings]) as executor,
        open_store(tracking_uri, create=True) as store,
    ):
        target, signals = _attack(store, config, submission, found.split, executor) if found.split else (None, None)
        if target and signals:
            found = _findings(found, target, signals, config)
            target.log(tags={"mismatched": ", ".join(found.mismatched)})
        summary, roc, scores = _summary(config, submission, found), None, None
        if target and signals:
            strongest = max(found.attacks, key=lambda result: result.model.value).attack
            scores = unit_scores(all_attacks()[strongest], Evidence(signals))[0]
            summary |= {
                "shadows": len(signals.member) - 1,
                "strongest": strongest,
                "crosscheck": target.tags["crosscheck"],
            }
            summary["classes"] = risk_by_class(scores, submission.dataset, config.policy.fpr)
            curves = json.loads(target.read("leakage.json"))["roc"]
            roc = roc_figure({name: curves[name] for name in summary["attacks"]}, summary["non_members"])
            if summary["crosscheck"] in ("agrees", "disagrees"):
                for ending in ("json", "pdf"):
                    (staged / f"sacroml.{ending}").write_bytes(target.read(f"sacroml/report.{ending}"))
        page = render("audit.html", audit=summary, policy=config.policy, roc=roc, wording=outcome.WORDING)
        (staged / "audit.html").write_text(page, encoding="utf-8")
        (staged / "audit.json").write_text(json.dumps(summary, indent=1, allow_nan=False), encoding="utf-8")
        tags = {
            "role": "audit-report",
            "outcome": summary["outcome"],
            "weights_sha256": submission.hashes["weights"][1],
        }
        store.log_files(store.ensure_experiment(config.name), "audit report", tags, staged, list(staged.iterdir()))
        if exposed_records and scores is not None:
            write_csv(most_exposed(scores, submission.dataset, submission.rows), staged / EXPOSED)
    return summary | {"page": str(folder / "audit.html")}
