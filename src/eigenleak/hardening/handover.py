"""Hand a retrained model over: save it, and make it a submission as its user would."""

import ast
import inspect
import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Protocol

import yaml

from eigenleak.audit.from_file import read_submission
from eigenleak.audit.submission import Submission
from eigenleak.checkpoints.skops_file import save_skops
from eigenleak.config.audit import AuditConfig, AuditOptions, AuditTrain, Declared
from eigenleak.config.loading import load
from eigenleak.config.writing import as_written
from eigenleak.hardening.knobs import Changes
from eigenleak.models.architecture import Architecture
from eigenleak.training.script import Fit, is_module

logger = logging.getLogger(__name__)

AUDIT_FILE, NETWORK_FILE, ESTIMATOR_FILE = "audit.yaml", "model.pt", "model.skops"


class Handover(Protocol):
    def submit(self, model: Any, changes: Changes, options: AuditOptions, staged: Path, folder: Path) -> Submission:
        """Write the model's files into `staged`, whose content will be moved to `folder`."""


def _save(model: Any, staged: Path) -> Path:
    if not is_module(model):
        save_skops(model, staged / ESTIMATOR_FILE)
        return staged / ESTIMATOR_FILE
    import torch

    torch.save({name: tensor.cpu().clone() for name, tensor in model.state_dict().items()}, staged / NETWORK_FILE)
    return staged / NETWORK_FILE


def _with_arguments(code: Architecture, changes: Changes) -> Architecture:
    """The user's function or class, called with those of the changes that it takes."""
    assert code.own
    taken = inspect.signature(code.own).parameters
    arguments = ast.literal_eval(code.arguments) | {name: value for name, value in changes.items() if name in taken}
    call = ", ".join(f"{name}={value!r}" for name, value in arguments.items())
    name = code.name.rpartition("(")[0] if code.name.endswith(")") else code.name
    return replace(code, name=f"{name}({call})" if call else name, arguments=repr(arguments))


@dataclass(frozen=True)
class FileHandover:
    """The model's file is read back and audited, so the audit file beside it is known to work."""

    submitted: AuditConfig

    def _train_section(self, changes: Changes, is_network: bool) -> AuditTrain:
        given = self.submitted.train
        stated = {name: value for name, value in given.stated().items() if name != "params"}  # skops holds them all
        if given.script:  # a change of size must reach the class too
            own = {name: stated[name] for name in ("script", "model") if name in stated and stated[name].own}
            return load(stated | {name: _with_arguments(code, changes) for name, code in own.items()}, AuditTrain)
        return load(stated | changes if is_network else stated, AuditTrain)

    def submit(self, model: Any, changes: Changes, options: AuditOptions, staged: Path, folder: Path) -> Submission:
        weights, dataset = _save(model, staged), self.submitted.dataset
        if self.submitted.declared.is_regression:
            dataset = dataset.model_copy(update={"task": "regression"})
        changed = {name: getattr(options, name) for name in ("name", "policy", "shadows", "design", "seed")}
        changed |= {"weights": weights, "dataset": dataset, "train": self._train_section(changes, is_module(model))}
        config = self.submitted.model_copy(update=changed | {"declared": Declared()})
        submission = read_submission(config, None)
        declared = {name: round(score, 4) for name, score in submission.scores.items()}
        written = as_written(config, folder) | {"weights": weights.name, "declared": declared}
        text = yaml.safe_dump({key: value for key, value in written.items() if value != {}}, sort_keys=False)
        (staged / AUDIT_FILE).write_text(text, encoding="utf-8")
        return submission


@dataclass(frozen=True)
class MemoryHandover:
    """It has no audit file, since that would need the records written out."""

    submission_of: Callable[[Any, Fit | None], Submission]
    """From a model and its training function."""
    fit: Fit | None

    def submit(self, model: Any, changes: Changes, options: AuditOptions, staged: Path, folder: Path) -> Submission:
        if is_module(model) or find_spec("skops"):
            _save(model, staged)
        else:
            logger.info('The model is not saved to a file, which needs `pip install "eigenleak[skops]"`.')
        return self.submission_of(model, self.fit and partial(self.fit, **changes))
