"""Write an audit's page and `audit.json`."""

import json
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any

from eigenleak.audit import outcome
from eigenleak.audit.exposure import first_rows, most_exposed, risk_by_class
from eigenleak.audit.measuring import Measurement
from eigenleak.audit.submission import Submission
from eigenleak.config.audit import AuditOptions
from eigenleak.leakage.attacks import all_attacks, unit_scores
from eigenleak.leakage.moments import Evidence
from eigenleak.leakage.roc import chance_tpr
from eigenleak.leakage.scoring import METHOD_VERSION
from eigenleak.reports import render, write_csv
from eigenleak.reports.roc_plot import roc_figure

FORMAT_VERSION = 1


def _summary(options: AuditOptions, submission: Submission, found: outcome.Findings) -> dict[str, Any]:
    (result, reasons), data = outcome.decide(found, options.policy), submission.dataset
    non_members = int((first_rows(data) >= data.members).sum()) if found.split else 0
    return {
        "format_version": FORMAT_VERSION,
        "method_version": METHOD_VERSION,
        "eigenleak": version("eigenleak"),
        "date": date.today().isoformat(),
        "name": options.name,
        "outcome": result,
        "reasons": reasons,
        "notes": submission.model.notes,
        "stored_rows": found.stored_rows.count if found.stored_rows else 0,
        "policy": options.policy.model_dump(),
        "recipe": submission.model.recipe,
        "members": data.members,
        "non_members": non_members,
        "membership": data.membership,
        "shared_rows": submission.shared_rows,
        "validation_rows": submission.validation_rows,
        "chance": chance_tpr(non_members, options.policy.fpr) if non_members else None,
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


def write_summary(
    folder: Path, options: AuditOptions, submission: Submission, measured: Measurement, exposed: Path | None
) -> dict[str, Any]:
    """Write the report's files into `folder`, and the most exposed rows to `exposed`. Gives what `audit.json` holds."""
    found, target = measured.findings, measured.target
    summary, roc = _summary(options, submission, found), None
    if target and measured.signals and found.attacks:
        signals, strongest = measured.signals.signals, max(found.attacks, key=lambda each: each.model.value).attack
        scores = unit_scores(all_attacks()[strongest], Evidence(signals, measured.signals.blocks))[0]
        summary |= {"shadows": len(signals.member) - 1, "strongest": strongest, "crosscheck": target.tags["crosscheck"]}
        summary["classes"] = risk_by_class(scores, submission.dataset, options.policy.fpr)
        curves = json.loads(target.read("leakage.json"))["roc"]
        roc = roc_figure({name: curves[name] for name in summary["attacks"]}, summary["non_members"])
        if summary["crosscheck"] in ("agrees", "disagrees") and not signals.regression:
            for ending in ("json", "pdf"):
                (folder / f"sacroml.{ending}").write_bytes(target.read(f"sacroml/report.{ending}"))
        if exposed:
            write_csv(most_exposed(scores, submission.dataset, submission.rows), exposed)
    page = render("audit.html", audit=summary, policy=options.policy, roc=roc, wording=outcome.WORDING)
    (folder / "audit.html").write_text(page, encoding="utf-8")
    (folder / "audit.json").write_text(json.dumps(summary, indent=1, allow_nan=False), encoding="utf-8")
    return summary
