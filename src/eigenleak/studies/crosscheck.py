"""Have WeightWatcher and SACRO-ML measure a target too, and record whether they agree with us."""

import logging

from eigenleak.leakage import crosscheck as sacroml
from eigenleak.spectra import crosscheck as weightwatcher
from eigenleak.studies.attack import usable_signals
from eigenleak.tracking import artefacts
from eigenleak.tracking.cohort import CohortRuns, has_diverged

logger = logging.getLogger(__name__)


def _disagreements(ours: dict[str, float], theirs: dict[str, float], tolerance: float, tool: str) -> list[str]:
    return [
        f"{name} is {ours.get(name)} here and {theirs.get(name)} in {tool}"
        for name in sorted(ours.keys() | theirs.keys())
        if not (name in ours and name in theirs and abs(ours[name] - theirs[name]) <= tolerance)
    ]


def crosscheck_target(runs: CohortRuns, label: str) -> None:
    target, (_, signals) = runs.members[0], usable_signals(runs)
    if has_diverged(target) or signals is None:
        target.log(tags={"crosscheck": "skipped", "crosscheck_detail": "too much of the cohort diverged"})
        return
    weights, ours = artefacts.read_weight_matrices(target), target.figures()
    with target.new_artefacts() as folder:
        try:
            spectral = weightwatcher.run_weightwatcher(weights, folder / "weightwatcher.csv")
            attack = {f"lira_{name}": value for name, value in sacroml.run_sacroml(signals, folder / "sacroml").items()}
        except Exception as error:  # a fault in either tool must not cost the sweep its own figures
            spectral, attack, outcome, problems = {}, {}, "failed", [f"{type(error).__name__}: {error}"]
        else:
            own_spectral = {name: value for name, value in ours.items() if name.startswith("ww_")}
            problems = _disagreements(own_spectral, spectral, weightwatcher.TOLERANCE, "WeightWatcher")
            problems += _disagreements({name: ours[name] for name in attack}, attack, sacroml.TOLERANCE, "SACRO-ML")
            outcome = "disagrees" if problems else "agrees"
    metrics = {f"crosscheck_{name}": value for name, value in (spectral | attack).items()}
    target.log(metrics=metrics, tags={"crosscheck": outcome, "crosscheck_detail": "; ".join(problems)})
    if problems:
        logger.warning("%s: the cross-check %s: %s", label, outcome, "; ".join(problems))
