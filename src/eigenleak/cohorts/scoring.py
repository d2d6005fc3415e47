"""Attack a trained cohort from its stored signals, and end its runs."""

from eigenleak.execution import Executor
from eigenleak.execution.jobs import Job, call
from eigenleak.leakage.attacks import all_attacks
from eigenleak.leakage.roc import FPRS
from eigenleak.leakage.scoring import METHOD_VERSION, MIN_SHADOWS, Leakage, score_cohort, score_with_outsider, tpr_name
from eigenleak.leakage.signals import Signals
from eigenleak.reports.roc_plot import roc_figure
from eigenleak.tracking import artefacts
from eigenleak.tracking.cohort import PARENT, CohortRuns, final_status, has_diverged
from eigenleak.tracking.run import StoredRun


def _is_audit(runs: CohortRuns) -> bool:
    return runs.members[0].tags.get("origin") == "audit"


def usable_signals(runs: CohortRuns) -> tuple[list[int], Signals | None]:
    """The members that did not diverge, with their signals if they are enough for an attack."""
    usable = [index for index in sorted(runs.members) if not has_diverged(runs.members[index])]
    if len(usable) <= MIN_SHADOWS + _is_audit(runs):
        return usable, None
    return usable, Signals.stack([artefacts.read_signals(runs.members[index]) for index in usable])


def _store(run: StoredRun, leakage: Leakage, plot: bool) -> dict[str, object]:
    non_members = leakage.non_members
    unresolved = [tpr_name(fpr) for fpr in FPRS if non_members * fpr < 1]
    with run.new_artefacts() as folder:
        content = {"method_version": METHOD_VERSION, "unresolved": unresolved}
        artefacts.write_json(folder / "leakage.json", content | vars(leakage))
        if plot:
            roc_figure(leakage.roc, non_members).savefig(folder / "roc.png")
    note = f"{', '.join(unresolved)}: taken at zero false positives, as there are only {non_members} non-members"
    return {
        "records_without_in_shadow": leakage.records_without_in_shadow,
        "records_without_out_shadow": leakage.records_without_out_shadow,
    } | ({"unresolved": note} if unresolved else {})


def attack_cohort(runs: CohortRuns, executor: Executor) -> Job[None]:
    runs.drop_twins()
    usable, signals = usable_signals(runs)
    score = score_with_outsider if _is_audit(runs) else score_cohort
    models, means = (yield from call(executor, score, signals)) if signals else ([], {})
    leakages = dict(zip(usable, models, strict=False))
    figures = [f"{attack}_{figure}" for attack in all_attacks() for figure in ("auc", *map(tpr_name, FPRS))]
    for index in sorted(runs.members, reverse=True):
        run = runs.members[index]
        tags: dict[str, object] = {"shadows": len(runs.members) - 1, "method_version": METHOD_VERSION}
        if index:
            tags[PARENT] = runs.members[0].id
        if leakage := leakages.get(index):
            tags |= _store(run, leakage, plot=index == 0) | {"shadows_used": len(usable) - 1}
            run.log(metrics=leakage.metrics | (means if index == 0 else {}), tags=tags)
        elif has_diverged(run):
            run.log(tags=tags)
        else:
            run.log(missing=dict.fromkeys(figures, "too few shadows trained without diverging"), tags=tags)
        run.end(final_status(run))
