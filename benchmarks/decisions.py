"""How often audits decide, how often wrongly, and on how many shadows; and the combined attack beside the others.

Each recipe has two cohorts. Each is audited twice, starting from different blocks, by the audit's own checks of the
predictions and of the file. The other's first 100 models give the truth. Cohorts and finished rows are cached, so the
run can be stopped and started again. Delete `audits-*` from the cache after a change of the rule.
"""

import argparse
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import population
from benchmarks.output import print_header, print_row
from benchmarks.population import Case
from eigenleak import checks
from eigenleak.checks import case as submitted
from eigenleak.checks import file, predictions
from eigenleak.checks.exposure import groups_in
from eigenleak.checks.split import SplitChecks
from eigenleak.config.policy import DEFAULT_POLICY
from eigenleak.data.dataset import Dataset
from eigenleak.maths.attacks import DEFAULT_ATTACK, attacks_for
from eigenleak.maths.deciding.adequacy import looks
from eigenleak.maths.deciding.decision import Decision
from eigenleak.maths.deciding.groups import CLASS, Group, groups_of
from eigenleak.maths.deciding.pooled import PooledThreshold
from eigenleak.maths.deciding.rule import INCONCLUSIVE, NOT_SHOWN, OVER
from eigenleak.maths.deciding.staging import passes_over
from eigenleak.maths.file_attack import FILE, JOINT, PROBE, FileAttack, Traces
from eigenleak.maths.membership import Design
from eigenleak.maths.moments import Observations
from eigenleak.maths.roc import FPRS
from eigenleak.maths.signals import Signals
from eigenleak.tasks.classification import Classification
from eigenleak.tasks.regression import Regression

LIMITS = DEFAULT_POLICY.limits


def classes(signals: Signals) -> list[Group]:
    return [] if signals.label is None else groups_of(CLASS, signals.label[0], list(map(str, range(100))))


def truth(design: Design, signals: Signals, traces: Sequence[Traces] = ()) -> dict[str, float]:
    """Every attack's TPR over the whole cohort. The `truth` is the best of them, and `worst` that of a class."""
    observed, member = Observations(signals, design.blocks(range(len(signals.member)))), signals.member
    scores = {name: attack.score(observed) for name, attack in attacks_for(observed).items()}
    if any(traces) and (on_file := FileAttack(traces, member, observed.blocks)).channels:
        scores |= {FILE: on_file.alone, JOINT: on_file.with_predictions(scores[DEFAULT_ATTACK])}
    found = {f"{name} {fpr}": PooledThreshold(scores[name], member, fpr).share() for name in scores for fpr in FPRS}
    by_class = [
        PooledThreshold(scores[name][:, group.units], member[:, group.units], LIMITS.fpr).share()
        for name in scores.keys() & {DEFAULT_ATTACK, JOINT}
        for group in classes(signals)
    ]
    return found | {"truth": max(found[f"{name} {LIMITS.fpr}"] for name in scores), "worst": max(by_class, default=0)}


def _submission(folder: Path, case: Case, number: int, index: int, rows: np.ndarray) -> submitted.Submission:
    """One member of a cohort, with the pool in the order of `rows`. Its split is random, and is not checked."""
    (features, labels), (fitted,) = population.records(folder, case), population.train(folder, case, number, [index])
    task = Regression() if case.regression else Classification(tuple(map(str, range(labels.max() + 1))))
    data = Dataset(case.table, features[rows], labels[rows], case.design(number).members, task, "", "")
    return submitted.Submission(fitted.model, data, None, None, SplitChecks(None))


def _judged(case: submitted.Case) -> checks.Findings:
    return {"predictions": predictions.judge(case), "file": file.judge(case)}


def audit(folder: Path, cache: Path, case: Case, number: int, first_block: int) -> dict[str, object]:
    """Audit the first model of `first_block` with `shadows: auto`. Blocks are alike, so any can come first."""
    design = case.design(number)
    usual, start = design.whole_blocks(99) + 1, first_block * design.block_size
    signals, traces = population.cohort(folder, cache, case, number, usual)
    rows = np.argsort(~signals.member[start], kind="stable")  # an audit's pool starts with the training rows
    submission = _submission(folder, case, number, start, rows)
    findings, decision = _judged(submitted.Case(submission, DEFAULT_POLICY)), None
    for look in looks(design):
        if not checks.is_open(findings):
            break
        if decision and passes_over(decision, look):
            continue
        if (models := look.shadows + 1) > usual:
            signals, traces = population.cohort(folder, cache, case, number, models)
        order = np.r_[start:usual, :start, usual:models][:models]
        arrays = signals[order].arrays.items()
        ordered = Signals(**{name: each[:, rows] if each.shape[1] == len(rows) else each for name, each in arrays})
        read = [{name: trace[rows] if trace.size else trace for name, trace in traces[at].items()} for at in order]
        observed = Observations(ordered, design.blocks(range(models)))
        readings = {PROBE: read} if file.probe(submission) else {}
        decision = Decision(observed, LIMITS, look, groups_in(submission.dataset))
        judged = submitted.Case(submission, DEFAULT_POLICY, design, decision, readings)
        findings, decision = _judged(judged), judged.strongest
    return (decision.overall if decision else findings["file"].tpr)._asdict() | {
        "outcome": checks.outcome_of(findings),
        "shadows": decision.shadows if decision else 0,
        "doubts": " ".join(decision.doubts) if decision else "",
    }


def audits_of(folder: Path, cache: Path, case: Case) -> list[dict[str, object]]:
    design, name = case.design(0), f"{case.table}-{case.number}.json"
    models, known, done = design.whole_blocks(99) + 1, cache / f"truth-{name}", cache / f"audits-{name}"
    if not known.exists():
        truths = [truth(design, *population.cohort(folder, cache, case, number, models)) for number in (1, 0)]
        known.write_text(json.dumps(truths))
    if not done.exists():
        rows = [
            vars(case) | {"regression": case.regression} | of_the_other | audit(folder, cache, case, number, block)
            for number, of_the_other in enumerate(json.loads(known.read_text()))
            for block in (0, models // design.block_size // 2)
        ]
        done.write_text(json.dumps(rows))
    return json.loads(done.read_text())


def _has_small_class(folder: Path, case: Case) -> bool:
    """Its 100 models then give such a class too few non-members for the FPR, and the class's truth reads low."""
    return not case.regression and np.unique(population.records(folder, case)[1], return_counts=True)[1].min() < 50


def _share(among: pd.Series) -> str:
    return f"{among.sum()} of {len(among)} ({among.mean():.1%})" if len(among) else "none"


def summary(audits: pd.DataFrame) -> dict[str, str]:
    """A model is leaky if its truth, or that of a class, is over the limit that applies to it."""
    ratio = np.maximum(audits["truth"] / LIMITS.limit, audits["worst"] / LIMITS.subgroup_limit)
    decided, cleared = audits["outcome"] != INCONCLUSIVE, audits["outcome"] == NOT_SHOWN
    covered = audits["truth"].between(audits["low"], audits["high"])[audits["shadows"] > 0]
    return {
        "Leaky": _share(ratio > 1),
        "Between half and twice the limit": _share(ratio.between(0.5, 2)),
        "Decided": _share(decided),
        "Decided, under half or over twice the limit": _share(decided[(ratio < 0.5) | (ratio > 2)]),
        "Decided, with a class of under 50 records": _share(decided[audits["has_small_class"]]),
        "Leaky, but `not-shown-over-limit`": _share(cleared[ratio > 1]),
        "Tight, but `over-limit`": _share((audits["outcome"] == OVER)[ratio <= 1]),
        "Shadows: median, mean": f"{audits['shadows'].median():.0f}, {audits['shadows'].mean():.0f}",
        "Of all shadows, trained in undecided audits": f"{np.average(~decided, weights=audits['shadows']):.0%}",
        "The range covers the truth: classifiers": _share(covered[~audits["regression"]]),
        "The same: regressions": _share(covered[audits["regression"]]),
    }


def print_attacks(audits: pd.DataFrame) -> None:
    print_header("Table", "`combined` at 0.01", "Best single", "Ratio", "`combined` at 0.001", "`robust`", "Ratio")
    for table, own in [*audits.groupby("table"), ("All", audits)]:
        means = own.filter(regex=rf"^(?!{FILE}|{JOINT}).* 0\.0").mean()
        singles = means.filter(regex=r" 0\.01$").drop("combined 0.01")
        wide, narrow, robust = means["combined 0.01"], means["combined 0.001"], means["robust 0.001"]
        best = f"{singles.max():.4f} (`{singles.idxmax().split()[0]}`)"
        ratios = f"{wide / singles.max():.2f}", f"{narrow / robust:.2f}"
        print_row(table, f"{wide:.4f}", best, ratios[0], f"{narrow:.4f}", f"{robust:.4f}", ratios[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, help="the folder of PMLB tables, with the folder `cohorts` beside it")
    parser.add_argument("cache", type=Path, help="a folder for the cohorts, about 500 MB")
    parser.add_argument("--parts", nargs="+", choices=population.PARTS, default=["added", "held-out"])
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    audits = pd.DataFrame(
        row | {"part": part, "has_small_class": _has_small_class(options.tables, case)}
        for part in options.parts
        for table in population.PARTS[part]
        for case in population.cases(options.tables, table)
        for row in audits_of(options.tables, options.cache, case)
    )
    columns = pd.DataFrame({name: summary(own) for name, own in [("all", audits), *audits.groupby("part")]})
    print_header("", *columns)
    for name, row in columns.iterrows():
        print_row(name, *row)
    print_attacks(audits[~audits["regression"]])


if __name__ == "__main__":
    main()
