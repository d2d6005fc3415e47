"""Rank checkpoints by predicted leakage. One file is in memory at a time."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from eigenleak.calibration.stored import Calibration, read_calibration
from eigenleak.checkpoints.checkpoint import Checkpoint, read_checkpoint
from eigenleak.checkpoints.kinds import ForeignModelError
from eigenleak.config.evidence import EvidenceConfig, ModelEvidence
from eigenleak.config.loading import load
from eigenleak.config.policy import DEFAULT_POLICY, Policy
from eigenleak.errors import InputError
from eigenleak.leakage.signals import accuracy_metrics, loss_metrics
from eigenleak.reports import render
from eigenleak.reports.files import write_file
from eigenleak.screening.outputs import read_outputs
from eigenleak.screening.verdict import AUDIT, CANNOT_ASSESS, VERDICTS, Assessment, assess, mismatch
from eigenleak.spectra.metrics import Spectra
from eigenleak.spectra.norms import looks_untrained, weight_metrics
from eigenleak.spectra.power_law import MIN_EIGENVALUES

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
NOTICE = "A screen assumes good faith and only orders the work. It never authorises release."
_NOT_MODELS = (".md", ".txt", ".yaml", ".yml", ".json", ".csv", ".html", ".pdf", ".png", ".py", ".log", ".onnx.data")
File = str | PathLike[str]


def _files_under(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """Linked folders are followed, each once."""
    seen.add(folder.resolve())
    for path in sorted(folder.glob("[!.]*")):
        if not path.is_dir():
            yield path
        elif path.resolve() not in seen:
            yield from _files_under(path, seen)


def _model_files(paths: Iterable[Path], evidence: dict[Path, ModelEvidence]) -> Iterator[Path]:
    """In a folder, anything that might be a model is screened, and the rest is named."""
    outputs = {
        path.resolve() for given in evidence.values() for path in (given.train_outputs, given.test_outputs) if path
    }
    for path in paths:
        for file in _files_under(path, set()) if path.is_dir() else [path]:
            if file != path and (file.name.lower().endswith(_NOT_MODELS) or file.resolve() in outputs):
                logger.info("Not a model, so not screened: %s", file)
            else:
                yield file


def _weight_features(checkpoint: Checkpoint) -> dict[str, float] | str:
    """The model as a row of a runs table, or why it is of a family that no calibration covers."""
    if (order := checkpoint.mlp_layers()) is None:
        kinds = {layer.left_out or "" for layer in checkpoint.left_out}
        kinds |= {f"the operator {name}" for name in checkpoint.other_operators}
        kinds |= {"a convolution" for weight in checkpoint.weights.values() if weight.ndim > 2}
        found = (
            f"it holds {', '.join(sorted(kinds))}" if kinds else "its layers don't form one chain with a hidden layer"
        )
        return f"The calibration covers plain MLPs, and this is not one: {found}. {AUDIT}"
    weights = [checkpoint.weights[name] for name in order]
    if len({len(weight) for weight in weights[:-1]}) > 1:
        return f"The calibration covers MLPs whose hidden layers are equally wide, and this is not one. {AUDIT}"
    spectra = Spectra.of(dict(zip(order, weights, strict=True)))
    for layer in spectra.layers:
        if layer.left_out and (min(layer.shape) >= MIN_EIGENVALUES or not spectra.analysed):
            return f"Layer {layer.name[:80]!r} can't be analysed ({layer.left_out}). {AUDIT}"
    if not all(tensor.float().isfinite().all() for tensor in (*weights, *checkpoint.biases.values())):
        return "It holds NaN or infinity. Check that this is the final file."
    if looks_untrained(weights, list(checkpoint.biases.values())):
        return "Its weights are those of an untrained network. Check that this is the final file."
    return weight_metrics(weights, spectra) | {
        "depth": len(weights) - 1,
        "width": len(weights[0]),
        "parameters": sum(weight.numel() + len(weight) for weight in weights),
        "features": weights[0].shape[1],
        "classes": max(2, len(weights[-1])),
    }


def _tiers(given: ModelEvidence | None) -> dict[str, dict[str, float]]:
    """The tiers that the evidence opens, with their inputs."""
    tiers: dict[str, dict[str, float]] = {"weights": {}}
    if given and given.train_accuracy is not None and given.test_accuracy is not None:
        tiers["accuracies"] = accuracy_metrics(given.train_accuracy, given.test_accuracy)
    if given and given.train_outputs and given.test_outputs:
        (train, train_accuracy), (test, test_accuracy) = map(read_outputs, (given.train_outputs, given.test_outputs))
        if np.array_equal(train, test):
            raise InputError(
                f"{given.train_outputs} and {given.test_outputs} hold the same outputs. Check the evidence."
            )
        if train_accuracy is not None and test_accuracy is not None:
            tiers["accuracies"] = accuracy_metrics(train_accuracy, test_accuracy)
        tiers["losses"] = loss_metrics(train, test)
    return tiers


def _assess(
    checkpoint: Checkpoint, given: ModelEvidence | None, calibration: Calibration, policy: Policy, doubt: str | None
) -> tuple[Assessment, bool]:
    """The assessment, and whether the evidence was refused."""
    features = _weight_features(checkpoint)
    if isinstance(features, str):
        return Assessment(CANNOT_ASSESS, features), False
    if checkpoint.flags:
        doubt = "the file carries more than a model."
    try:
        tiers, fault = _tiers(given), ""
    except InputError as error:
        tiers, fault = _tiers(None), str(error)
        doubt = "its evidence was refused."
    found = {
        tier: assess(calibration, policy, tier, pd.DataFrame([features | more]), doubt)[0]
        for tier, more in tiers.items()
    }
    chosen, remark = min(found.values(), key=lambda assessment: VERDICTS.index(assessment.verdict)), fault
    if given and given.measured and all(assessment.predicted for assessment in found.values()):
        # The calibration chooses the tier, not this model's figures: the best of several tries would miss more often.
        chosen = found[calibration.best_tier(found, policy.figure)]
    elif given and not given.measured and len(found) > 1:
        remark = "Its accuracies or losses are self-reported, and can only raise its priority."
    return replace(chosen, reason=f"{chosen.reason} {remark}".strip()), bool(fault)


def _screen(
    file: Path, given: ModelEvidence | None, calibration: Calibration, policy: Policy, doubt: str | None
) -> dict[str, Any]:
    flags = []
    try:
        checkpoint = read_checkpoint(file)
        flags = checkpoint.flags
        assessment, refused = _assess(checkpoint, given, calibration, policy, doubt)
    except InputError as error:
        assessment, refused = Assessment(CANNOT_ASSESS, str(error)), not isinstance(error, ForeignModelError)
    warning = f" It may hold training rows: {'; '.join(flags)}. Ask for the bare weights." if flags else ""
    return {
        "format_version": FORMAT_VERSION,
        "file": str(file),
        **vars(replace(assessment, reason=assessment.reason + warning)),
        "self_reported": bool(given and not given.measured),
        "flags": flags,
        "refused": refused,
        "policy": policy.model_dump(),
        "membership": calibration.membership,
    }


def _read_evidence(file: File | None) -> dict[Path, ModelEvidence]:
    entries = load(Path(file), EvidenceConfig).models if file else ()
    by_file = {entry.file.resolve(): entry for entry in entries}
    if len(by_file) < len(entries):
        raise InputError(f"{file} lists a model twice.")
    if absent := [path for path in by_file if not path.exists()]:
        raise InputError(f"{file} names {absent[0]}, which does not exist. Paths start at the evidence file.")
    return by_file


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
    """One dict for each file, the most urgent first, with its `verdict`, `reason` and `predicted` ranges.

    `models` are files or folders. `dataset` and `train_size` declare what they were trained on. A file that can't be
    read is `cannot-assess` with `refused` true, and the others are still screened. `html` names a page to write.
    """
    rule = load(Path(policy), Policy) if policy else DEFAULT_POLICY
    fitted, known = read_calibration(Path(calibration) if calibration else None), _read_evidence(evidence)
    if fitted.attack != rule.attack:
        raise InputError(
            f"The policy names the attack {rule.attack!r}, but the calibration predicts {fitted.attack!r}. "
            f"Make one with `eigenleak calibrate --attack {rule.attack}`."
        )
    paths = map(Path, [models] if isinstance(models, str | PathLike) else models)
    if not (files := list(dict.fromkeys(_model_files(paths, known)))):
        raise InputError("There is no model file to screen there.")
    doubt = mismatch(fitted, dataset, train_size)
    results = [_screen(file, known.get(file.resolve()), fitted, rule, doubt) for file in files]
    # Within a verdict, a model with no prediction comes first.
    results.sort(key=lambda r: (VERDICTS.index(r["verdict"]), -r["predicted"].get(rule.figure, {"value": 2})["value"]))
    if html:
        context = {"calibration": fitted, "policy": rule, "dataset": dataset, "train_size": train_size}
        write_file(
            Path(html),
            render("screen.html", results=results, notice=NOTICE, **context).encode(errors="replace"),
            ".html",
        )
    return results
