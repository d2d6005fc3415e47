"""Rank model files by predicted leakage. One file is in memory at a time."""

import hashlib
import logging
import os
import shlex
import subprocess
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from eigenleak.calibration.stored import Calibration, read_calibration
from eigenleak.checkpoints.estimators import is_estimator_file, read_estimator
from eigenleak.checkpoints.kinds import ForeignModelError, reading
from eigenleak.checkpoints.onnx_file import files_of
from eigenleak.config.evidence import EvidenceConfig, ModelEvidence
from eigenleak.config.loading import load
from eigenleak.config.policy import DEFAULT_POLICY, Policy
from eigenleak.errors import InputError
from eigenleak.leakage.attacks import DEFAULT_ATTACK
from eigenleak.reports import render
from eigenleak.reports.files import check_file, write_file
from eigenleak.reports.folder import folder_name
from eigenleak.reports.formats import counted
from eigenleak.screening.queue import find_models
from eigenleak.screening.verdict import ATTACK_FIRST, AUDIT, CANNOT_ASSESS, VERDICTS, Assessment, mismatch

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
NOTICE = "A screen assumes good faith and only orders the work. It never authorises release."
File = str | os.PathLike[str]


@dataclass(frozen=True)
class _Finding:
    assessment: Assessment
    flags: list[str] = field(default_factory=list)
    stored_rows: int = 0
    read: bool = True


def _screen_estimator(file: Path) -> _Finding:
    from eigenleak.checkpoints.stored_rows import stored_rows

    found = read_estimator(file)
    if stored := stored_rows(found.estimator):
        reason = f"{stored} Whoever has the file has those records, so it is over any limit, with no attack needed."
        return _Finding(Assessment(ATTACK_FIRST, reason), found.flags, stored.count)
    reason = f"It is an estimator ({type(found.estimator).__name__}), and the screen predicts only for networks."
    return _Finding(Assessment(CANNOT_ASSESS, f"{reason} {AUDIT}"), found.flags)


def _examine(
    file: Path, evidence: ModelEvidence | None, calibration: Calibration, policy: Policy, doubt: str | None
) -> _Finding:
    try:
        if is_estimator_file(file):
            return _screen_estimator(file)
        # These load torch, which a queue of estimators doesn't need.
        from eigenleak.checkpoints.checkpoint import read_checkpoint
        from eigenleak.screening.networks import NetworkScreen

        checkpoint = read_checkpoint(file)
        return _Finding(NetworkScreen(calibration, policy, doubt).assess(checkpoint, evidence), checkpoint.flags)
    except InputError as error:
        refused = not isinstance(error, ForeignModelError)
        return _Finding(Assessment(CANNOT_ASSESS, str(error), refused=refused), read=False)


def _hashes(file: Path) -> dict[str, str]:
    """The SHA-256 of each file of a model that was read."""
    hashes = {}
    for part in files_of(file):
        with reading(part), part.open("rb") as stream:
            hashes[str(part)] = hashlib.file_digest(stream, "sha256").hexdigest()
    return hashes


def _audit_commands(file: Path, hashes: dict[str, str]) -> list[str]:
    """The first writes an audit file, and the second runs it once it is filled in."""
    folder = Path("audits", f"{folder_name(file.stem)}-{hashes[str(file)][:6]}")
    join = subprocess.list2cmdline if os.name == "nt" else shlex.join
    return [
        join(["eigenleak", "init", str(folder), "--audit", str(file)]),
        join(["eigenleak", "audit", str(folder / "audit.yaml")]),
    ]


def _result(file: Path, finding: _Finding, evidence: ModelEvidence | None) -> dict[str, Any]:
    assessment, hashes = finding.assessment, _hashes(file) if finding.read else {}
    reason = assessment.reason
    if finding.flags:
        reason += f" It may hold training rows: {'; '.join(finding.flags)}. Ask for a file with the model alone."
    return {
        "format_version": FORMAT_VERSION,
        "file": str(file),
        "verdict": assessment.verdict,
        "reason": reason,
        "tier": assessment.tier,
        "predicted": assessment.predicted,
        "self_reported": bool(evidence and not evidence.measured),
        "flags": finding.flags,
        "stored_rows": finding.stored_rows,
        "read": finding.read,
        "refused": assessment.refused,
        "sha256": hashes,
        "commands": _audit_commands(file, hashes) if finding.read else [],
    }


def _urgency(result: dict[str, Any], figure: str) -> tuple[int, int, float]:
    """Within a verdict: the most stored rows, then models with no prediction, then the highest prediction."""
    predicted = result["predicted"][figure]["value"] if result["predicted"] else float("inf")
    return VERDICTS.index(result["verdict"]), -result["stored_rows"], -predicted


def summary(results: list[dict[str, Any]]) -> str:
    """One sentence that counts every file."""
    verdicts = Counter(result["verdict"] for result in results)
    counts = ", ".join(f"{verdicts[verdict]:,} {verdict}" for verdict in VERDICTS if verdicts[verdict])
    unread = sum(not result["read"] for result in results)
    return f"{counted(len(results), 'file')}: {counts}." + (f" {unread:,} could not be read." if unread else "")


def _read_evidence(file: File | None) -> dict[Path, ModelEvidence]:
    entries = load(Path(file), EvidenceConfig).models if file else ()
    by_file = {entry.file.resolve(): entry for entry in entries}
    if len(by_file) < len(entries):
        raise InputError(f"{file} lists a model twice.")
    if absent := [path for path in by_file if not path.exists()]:
        raise InputError(f"{file} names {absent[0]}, which does not exist. Paths start at the evidence file.")
    return by_file


def _write_page(path: Path, **context: Any) -> None:
    page = render("screen.html", notice=NOTICE, today=date.today().isoformat(), **context)
    write_file(path, page.encode(errors="replace"), ".html")  # a file's name need not be valid Unicode


def screen_models(
    models: File | Iterable[File],
    *,
    calibration: File | None = None,
    policy: File | None = None,
    dataset: str | None = None,
    train_size: int | None = None,
    evidence: File | None = None,
    html: File | None = None,
) -> list[dict[str, Any]]:
    """Say which saved models to audit first, in seconds and with none of their code run.

    Args:
        models: Model files, or folders of them.
        calibration: A file from `build_calibration`. The default one only ranks, and never says `lower-priority`.
        policy: A YAML file with the attack, the FPR and the limit.
        dataset: The name of the data that the models were trained on.
        train_size: How many rows they were trained on.
        evidence: A YAML file with their accuracies or losses, which make predictions closer.
        html: A page to write, ending in `.html`.

    Returns:
        One dict a file, the most urgent first. `verdict` is `attack-first`, `cannot-assess` or `lower-priority`, and
        `reason` says why. `predicted` gives each figure's `value`, `low` and `high`, where there is a prediction.
        `stored_rows` counts the training rows found in the model, and `commands` audit it. A file that can't be read
        is `cannot-assess` with `read` false, and the others are still screened.

    Example:
        >>> import eigenleak
        >>> (result,) = eigenleak.screen_models("model.pt", html="screen.html")
        >>> result["verdict"] in ("attack-first", "cannot-assess")
        True
        >>> result["stored_rows"]
        0
    """
    rule = load(Path(policy), Policy) if policy else DEFAULT_POLICY
    fitted, evidence_of = read_calibration(Path(calibration) if calibration else None), _read_evidence(evidence)
    if rule.attack == DEFAULT_ATTACK:  # the default stands for whichever attack the calibration was fitted on
        rule = rule.model_copy(update={"attack": fitted.attack})
    if fitted.attack != rule.attack:
        raise InputError(
            f"The policy names the attack {rule.attack!r}, but the calibration predicts {fitted.attack!r}. "
            f"Make one with `eigenleak calibrate --attack {rule.attack}`."
        )
    if html:
        check_file(Path(html), ".html")
    outputs = (path for entry in evidence_of.values() for path in (entry.train_outputs, entry.test_outputs) if path)
    paths = map(Path, [models] if isinstance(models, str | os.PathLike) else models)
    queue = find_models(paths, {path.resolve() for path in outputs})
    for file in queue.passed_over:
        logger.info("Not a model, so not screened: %s", file)
    if not queue.files:
        raise InputError("There is no model file to screen there.")

    doubt = mismatch(fitted, dataset, train_size)
    results = []
    for file in queue.files:
        given = evidence_of.get(file.resolve())
        result = _result(file, _examine(file, given, fitted, rule, doubt), given)
        results.append(result | {"policy": rule.model_dump(), "membership": fitted.membership})
    results.sort(key=lambda result: _urgency(result, rule.figure))
    if html:
        declared = {"dataset": dataset, "train_size": train_size}
        _write_page(
            Path(html), results=results, passed_over=queue.passed_over, calibration=fitted, policy=rule, **declared
        )
    return results
