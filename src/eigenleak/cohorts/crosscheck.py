"""Have WeightWatcher and SACRO-ML measure a target too, and record whether they agree with us."""

import logging
import tempfile
from pathlib import Path

from eigenleak.cohorts.scoring import usable_signals
from eigenleak.execution import Executor
from eigenleak.execution.jobs import Job, call
from eigenleak.leakage import crosscheck as sacroml
from eigenleak.leakage.attacks import lira
from eigenleak.leakage.moments import Evidence
from eigenleak.leakage.roc import Roc
from eigenleak.leakage.signals import Signals
from eigenleak.spectra import crosscheck as weightwatcher
from eigenleak.tracking import artefacts
from eigenleak.tracking.cohort import CohortRuns, has_diverged
from eigenleak.training.network import State, weight_matrices

logger = logging.getLogger(__name__)


def _disagreements(ours: dict[str, float], theirs: dict[str, float], tolerance: float, tool: str) -> list[str]:
    return [
        f"{name} is {ours.get(name)} here and {theirs.get(name)} in {tool}"
        for name in sorted(ours.keys() | theirs.keys())
        if not (name in ours and name in theirs and abs(ours[name] - theirs[name]) <= tolerance)
    ]


def _ask_both(
    weights: State, signals: Signals, ours: dict[str, float]
) -> tuple[str, list[str], dict[str, float], dict[Path, bytes]]:
    """The outcome, the problems, the tools' figures and their files."""
    if signals.person is not None:  # SACRO-ML knows only rows
        roc = Roc(lira.score(Evidence(signals))[0], signals.member[0])
        ours = ours | {"lira_auc": roc.auc_with_variance()[0], "lira_tpr_at_fpr_0.001": roc.sacroml_tpr(0.001)}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        try:
            spectral = weightwatcher.run_weightwatcher(weights, folder / "weightwatcher.csv")
            attack = {f"lira_{name}": value for name, value in sacroml.run_sacroml(signals, folder / "sacroml").items()}
        except Exception as error:  # a fault in either tool must not cost the sweep its own figures
            return "failed", [f"{type(error).__name__}: {error}"], {}, {}
        files = {file.relative_to(folder): file.read_bytes() for file in folder.rglob("*") if file.is_file()}
    own_spectral = {name: value for name, value in ours.items() if name.startswith("ww_")}
    problems = _disagreements(own_spectral, spectral, weightwatcher.TOLERANCE, "WeightWatcher")
    problems += _disagreements({name: ours[name] for name in attack}, attack, sacroml.TOLERANCE, "SACRO-ML")
    return "disagrees" if problems else "agrees", problems, spectral | attack, files


def crosscheck_target(runs: CohortRuns, label: str, executor: Executor) -> Job[None]:
    target, (_, signals) = runs.members[0], usable_signals(runs)
    if has_diverged(target) or signals is None:
        target.log(tags={"crosscheck": "skipped", "crosscheck_detail": "too much of the cohort diverged"})
        return
    given = weight_matrices(artefacts.read_weights(target)), signals, target.figures()
    outcome, problems, figures, files = yield from call(executor, _ask_both, *given)
    with target.new_artefacts() as folder:
        for name, content in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content)
    metrics = {f"crosscheck_{name}": value for name, value in figures.items()}
    target.log(metrics=metrics, tags={"crosscheck": outcome, "crosscheck_detail": "; ".join(problems)})
    if problems:
        logger.warning("%s: the cross-check %s: %s", label, outcome, "; ".join(problems))
