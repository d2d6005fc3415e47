"""Have a cohort's missing members trained, and store each as it comes back."""

import math
from collections.abc import Callable

from eigenleak.cohorts.chunks import Finished, Order, train_chunk
from eigenleak.cohorts.plan import Cohort, draw_of
from eigenleak.execution import Executor
from eigenleak.execution.jobs import Job
from eigenleak.leakage.membership import member_seed
from eigenleak.reports.spectrum_plot import spectrum_figure
from eigenleak.spectra.metrics import METRICS
from eigenleak.tracking import artefacts
from eigenleak.tracking.cohort import CohortRuns
from eigenleak.tracking.run import StoredRun
from eigenleak.training.learner import Progress


def order_for(cohort: Cohort, indices: list[int], keep_weights: bool = False) -> Order:
    return Order(cohort.learner, draw_of(cohort.settings), cohort.fingerprint, indices, keep_weights)


def open_target(runs: CohortRuns, cohort: Cohort) -> StoredRun:
    """The target's run, with the cohort's settings and the data's lineage."""
    target, widths = runs.member(0, cohort.label), cohort.recipe.widths
    shape = {"rows": cohort.pool, "features": widths[0], "classes": widths[-1]}
    target.log_dataset(cohort.lineage["dataset"], cohort.fingerprint, cohort.lineage["data_origin"], shape)
    target.log(params=cohort.params, tags=cohort.tags)
    return target


def store_member(runs: CohortRuns, cohort: Cohort, finished: Finished) -> None:
    index, measured = finished.index, finished.measured
    run, tags = runs.member(index, f"shadow {index}"), dict(finished.tags)
    metrics: dict[str, float] = {}
    missing: dict[str, str] = {}
    if measured:
        with run.new_artefacts() as folder:
            artefacts.write_signals(folder, measured.signals)
            artefacts.write_json(folder / "spectra.json", measured.spectra.to_json())
            if measured.state:
                artefacts.write_weights(folder, measured.state)
                tags["weights"] = "kept"
            if measured.state and index == 0:
                network = cohort.learner.restore(measured.state)
                missing |= artefacts.write_model(folder, network, cohort.recipe.input_shape)
                spectrum_figure(measured.spectra.analysed).savefig(folder / "spectrum.png")
        metrics = measured.metrics
        if not measured.spectra.analysed:
            missing |= {f"ww_{name}": "no layer has a spectrum that can be fitted" for name in METRICS}
    params = {"member_seed": member_seed(cohort.settings.seed, index)}
    params |= {"member_units": finished.member_units, "non_members": finished.non_members}
    # An empty `shadows` withdraws any earlier scoring. Tags are written after the metrics.
    tags |= {"trained": "yes" if measured else "diverged", "shadows": ""}
    run.log(params=cohort.params | params, metrics=metrics, losses=finished.losses, missing=missing, tags=tags)


def train_members(
    executor: Executor,
    cohort: Cohort,
    indices: list[int],
    keep_weights: bool,
    progress: Progress,
    receive: Callable[[Finished], None],
) -> Job[None]:
    """A task is one chunk, so an interruption loses only the chunks in training. A GPU gets all that it can stack."""
    share = math.ceil(len(indices) / (1 if executor.hardware.gpu else executor.workers))
    size = cohort.learner.cost(cohort.members, cohort.pool, share, executor.hardware).chunk
    reported = 0.0

    def report(models: float) -> None:
        nonlocal reported
        reported += models
        progress(models)

    orders = (order_for(cohort, indices[at : at + size], keep_weights) for at in range(0, len(indices), size))
    tasks, done = [executor.train(train_chunk, order, report) for order in orders], 0
    while tasks:
        yield tasks
        tasks.remove(task := next(task for task in tasks if task.done()))
        for finished in task.result():
            receive(finished)
            done += 1
        report(max(done - reported, 0))
