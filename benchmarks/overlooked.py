"""How well audits count exposed records, and whether they clear small groups: memorised ones, and harmless ones.

Audits follow `shadows: auto` on predictions alone, up to 64 shadows. The methods were shaped on other tables.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from benchmarks.intervals import simulate_cohort
from benchmarks.output import print_header, print_row
from eigenleak.maths.deciding.adequacy import USUAL_SHADOWS, Look, looks
from eigenleak.maths.deciding.decision import Decision, Limits
from eigenleak.maths.deciding.groups import CLASS, Group, groups_of
from eigenleak.maths.deciding.rule import NOT_SHOWN
from eigenleak.maths.deciding.staging import goes_on, passes_over
from eigenleak.maths.membership import Design
from eigenleak.maths.moments import Observations
from eigenleak.maths.signals import Signals

RECORDS, MEMBERS, MODELS = 2000, 1600, USUAL_SHADOWS + 1
LIMITS = Limits(fpr=0.001, limit=0.015, subgroup_limit=0.045)
PLANTED, SMALL = (1, 3, 5, 15), (1, 2, 5, 12, 40)
ESTIMATORS = {
    "forest": lambda seed: RandomForestClassifier(10, random_state=seed),
    "extra trees": lambda seed: ExtraTreesClassifier(10, random_state=seed),
    "tree": lambda seed: DecisionTreeClassifier(max_features="sqrt", random_state=seed),
    "logistic": lambda seed: LogisticRegression(C=0.01),
}
Cohort = Callable[[int], Signals]
"""Gives its first so many models."""


def design_of(seed: int) -> Design:
    return Design("folds", seed, MEMBERS, RECORDS)


def audit(cohort: Cohort, groups: Sequence[Group] = (), limits: Limits = LIMITS) -> Decision:
    decision = None
    for look in looks(design_of(0)):
        if decision and passes_over(decision, look):
            continue
        observed = Observations(cohort(look.shadows + 1), design_of(0).blocks(range(look.shadows + 1)))
        decision = Decision(observed, limits, look, groups)
        if not goes_on(decision) or look.shadows >= USUAL_SHADOWS:
            break
    return decision


def table(folder: Path, name: str, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Standardised features and labels, shuffled and with no row twice."""
    frame = pd.read_csv(folder / f"{name}.tsv.gz", sep="\t").drop_duplicates().sample(frac=1, random_state=seed)
    labels, features = np.unique(frame.pop("target"), return_inverse=True)[1], frame.to_numpy(float)
    return (features - features.mean(0)) / np.maximum(features.std(0), 1e-9), labels


def trained(name: str, features: np.ndarray, labels: np.ndarray, rows: Callable[[int], np.ndarray]) -> Cohort:
    """Estimators that are fitted as they are asked for, each on its `rows`, and read on the first 2,000 records."""
    done: list[Signals] = []

    def first(models: int) -> Signals:
        for index in range(len(done), models):
            model = ESTIMATORS[name](index).fit(features[rows(index)], labels[rows(index)])
            probabilities = np.zeros((RECORDS, labels.max() + 1))
            probabilities[:, model.classes_] = model.predict_proba(features[:RECORDS])
            step, held = 0 if name == "logistic" else 0.02, design_of(0).rows(index)
            done.append(Signals.from_probabilities(probabilities, labels[:RECORDS], held, None, step))
        return Signals.stack(done[:models])

    return first


def _first_of(signals: Signals) -> Cohort:
    return lambda models: signals[:models]


def simulated(seed: int, gain: float, memorised: int = 0) -> Cohort:
    """Every model gets the first `memorised` records wrong, unless it trained on them."""
    signals = simulate_cohort(seed, MODELS, RECORDS, gain, design=design_of(seed))
    margin = signals.margin - 8 * ((np.arange(RECORDS) < memorised) & ~signals.member)
    return _first_of(replace(signals, margin=margin, probability=expit(margin).astype(np.float32), correct=margin > 0))


def print_planted(folder: Path, name: str, repeats: int) -> None:
    """A real record is planted by giving it another label, in a table that is nearly separable."""
    print_header("Planted records counted", *(f"{count} planted" for count in PLANTED), "Shadows")
    for kind in ("simulated", "forest", "extra trees", "tree"):
        cells, shadows = [], []
        for count in PLANTED:
            found = []
            for seed in range(repeats if kind == "simulated" else 1):
                features, labels = table(folder, name, count)
                labels[:count] = (labels[:count] + 1) % (labels.max() + 1)
                real = trained(kind, features, labels, design_of(0).rows)
                decision = audit(simulated(seed, 0, count) if kind == "simulated" else real)
                found += decision.exposure.exposed[:count].tolist()
                shadows.append(decision.shadows)
            cells.append(f"{sum(found)} of {len(found)}")
        print_row(kind, *cells, f"{min(shadows)} to {max(shadows)}")


def _learnt_nothing(folder: Path, name: str, kind: str, repeats: int) -> Iterator[Signals]:
    """Real estimators train on other rows of the table, and each repeat draws anew whom they are said to hold."""
    features, labels = table(folder, name, 0)
    outside = np.arange(RECORDS, len(labels))
    real = trained(kind, features, labels, lambda seed: np.random.default_rng(seed).choice(outside, MEMBERS, False))
    for seed in range(repeats):
        signals = simulate_cohort(seed, 15, RECORDS, gain=0, design=design_of(seed))
        yield signals if kind == "simulated" else replace(real(15), member=signals.member)


def print_nothing(folder: Path, name: str, repeats: int) -> None:
    """At 14 shadows, the fewest at which `auto` clears a model."""
    print_header("Learnt nothing", "Audits with none exposed")
    for kind in ("simulated", "forest", "tree", "logistic"):
        cohorts = _learnt_nothing(folder, name, kind, repeats if kind == "simulated" else repeats // 4)
        looked = (Decision(Observations(each, np.arange(15) // 5), LIMITS, Look(14)) for each in cohorts)
        counts = [decision.exposure.count for decision in looked]
        print_row(kind, f"{counts.count(0)} of {len(counts)}")


def _cleared(decisions: Sequence[Decision]) -> tuple[str, str]:
    cleared = sum(decision.outcome == NOT_SHOWN for decision in decisions)
    return f"{cleared} of {len(decisions)}", f"{np.median([decision.shadows for decision in decisions]):.0f}"


def _first_apart(*sizes: int) -> list[Group]:
    codes = np.repeat(np.arange(len(sizes) + 1), [*sizes, RECORDS - sum(sizes)])
    return groups_of(CLASS, codes, [""] * (len(sizes) + 1))


def print_groups(repeats: int) -> None:
    """A harmless class is of records like all the others."""
    print_header("Simulated", "Cleared", "Median shadows")
    for size in SMALL[:-1]:
        audits = [audit(simulated(seed, 0.1, size), _first_apart(size)) for seed in range(repeats // 4)]
        print_row(f"A memorised class of {size}", *_cleared(audits))
    for gain in (0.1, 0.3):
        audits = [audit(simulated(seed, gain), _first_apart(*SMALL)) for seed in range(repeats)]
        print_row(f"Gain {gain}, five harmless classes", *_cleared(audits))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, help="the folder of PMLB tables")
    parser.add_argument("--only", choices=("exposed", "groups"))
    options = parser.parse_args()
    if options.only in (None, "exposed"):
        print_planted(options.tables, "optdigits", repeats=5)
        print_nothing(options.tables, "optdigits", repeats=100)
    if options.only in (None, "groups"):
        print_groups(repeats=12)


if __name__ == "__main__":
    main()
