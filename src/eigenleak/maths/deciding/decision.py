"""Read a cohort's attack against a policy, with its intervals and groups. `docs/decisions.md` explains it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np
from scipy.special import bdtrc

from eigenleak.maths.attacks import DEFAULT_ATTACK, attacks_for, unit_scores
from eigenleak.maths.deciding.adequacy import (
    LEAST_A_SIDE_IF_TIED,
    Look,
    allowance,
    grown,
    is_tied,
    shadows_a_side,
    with_allowance,
)
from eigenleak.maths.deciding.comparability import compare_with_shadows
from eigenleak.maths.deciding.exposed import Exposure, exposure_of, own_risks_of
from eigenleak.maths.deciding.groups import Group, GroupReading, GroupTest
from eigenleak.maths.deciding.pooled import PooledThreshold
from eigenleak.maths.deciding.rule import INCONCLUSIVE, NOT_SHOWN, OVER, is_over, is_under
from eigenleak.maths.file_attack import FILE, FileAttack, Traces
from eigenleak.maths.intervals import Interval, tpr_interval
from eigenleak.maths.moments import Observations
from eigenleak.maths.own_risks import OwnRisks
from eigenleak.maths.roc import Roc

OWN_ATTACKS = (DEFAULT_ATTACK, "robust", "scaled", "rmia", "loss")
"""Tried on a model that is unlike its shadows. The last three bear that best."""
SURE_MATCH = 39
"""The shadows from which a mismatch that chance can explain is only noted."""
_GUARD_RISK = 0.001


@dataclass(frozen=True)
class Limits:
    """The numbers of a policy."""

    fpr: float
    limit: float
    subgroup_limit: float
    attack: str = DEFAULT_ATTACK
    """Tried beside `combined`. The one that finds more decides."""
    exposed_limit: int | None = None
    """The most members that may be exposed."""


class Weakness(StrEnum):
    """Why the figure may read too low. Any of them rules out `not-shown-over-limit`."""

    FEW_SHADOWS = "few shadows"
    TIED = "tied"
    MISMATCH = "mismatch"
    CONFOUNDED = "confounded"
    GROUP = "group"
    EXPOSED = "exposed"


class Decision:
    """What one look at a cohort shows of its model 0.

    Args:
        observed: The cohort, with the audited model first.
        limits: The policy's numbers.
        look: The stage. Its risk sets the intervals' width.
        groups: The classes and subgroups to test.
        confounded: Whether the model's training and test rows differ in kind, which inflates its own figures.
        scores: By name, the scores [models, units] of attacks to use in place of those on the predictions.

    Example:
        >>> from eigenleak.maths.signals import Signals
        >>> random = np.random.default_rng(0)
        >>> draws = [random.permutation(2000)[:1000] for _ in range(20)]
        >>> cohort = Signals.stack([Signals.from_values(random.normal(size=2000), np.zeros(2000), r) for r in draws])
        >>> Decision(Observations(cohort), Limits(fpr=0.01, limit=0.05, subgroup_limit=0.15), Look(19)).outcome
        'not-shown-over-limit'
    """

    def __init__(
        self,
        observed: Observations,
        limits: Limits,
        look: Look,
        groups: Sequence[Group] = (),
        confounded: bool = False,
        scores: Mapping[str, np.ndarray] = {},
    ):
        self.limits, self.look, self.confounded = limits, look, confounded
        self._observed, self._groups, self._attacks = observed, groups, {} if scores else attacks_for(observed)
        self._scores = dict(scores)
        self.member = observed.signals.member_units
        self.shadows = len(self.member) - 1
        self.members, self.non_members = int(self.member[0].sum()), int((~self.member[0]).sum())
        self.comparisons = compare_with_shadows(observed.signals)
        tried = list(scores) or [
            name for name in dict.fromkeys((DEFAULT_ATTACK, limits.attack)) if name in self._attacks
        ]
        thresholds = {name: PooledThreshold(self._scores_of(name)[1:], self.member[1:], limits.fpr) for name in tried}
        self.pooled_attack = max(thresholds, key=lambda name: thresholds[name].share())
        self.threshold, self.scores = thresholds[self.pooled_attack], self._scores_of(self.pooled_attack)

    def on_file(self, traces: Sequence[Traces]) -> FileAttack:
        """The attack on the same models' files."""
        return FileAttack(traces, self.member, self._observed.blocks)

    def by(self, attack: str, scores: np.ndarray) -> "Decision":
        """The same look at the same cohort by another attack, whose `scores` are [models, units]."""
        other = Decision(self._observed, self.limits, self.look, self._groups, self.confounded, {attack: scores})
        other._own_risks = None if attack == FILE else self._own_risks
        return other

    @cached_property
    def _own_risks(self) -> OwnRisks | None:
        """None for an attacker who has no predictions."""
        return own_risks_of(self._observed, self.limits.fpr)

    @property
    def log_ratio(self) -> np.ndarray:
        """[models, units]: how much likelier the predictions make it that a unit was trained on."""
        return self._scores_of(DEFAULT_ATTACK)

    def _scores_of(self, attack: str) -> np.ndarray:
        if attack not in self._scores:
            self._scores[attack] = unit_scores(self._attacks[attack], self._observed)
        return self._scores[attack]

    def a_side(self, shadows: int) -> float:
        """How many of so many shadows would lie on a record's scarcer side."""
        return shadows_a_side(shadows, self.members, self.non_members)

    @cached_property
    def mismatched(self) -> bool:
        """Whether the shadows can't stand for the model: it differs from them by more than chance explains."""
        return any(comparison.far_off for comparison in self.comparisons)

    @cached_property
    def shifted(self) -> bool:
        """Whether too many of the model's own non-members pass the pooled threshold for it to hold for this model."""
        passed = round(self.threshold.picked(self.scores[0, ~self.member[0]]).sum())
        return passed > 0 and bool(bdtrc(passed - 1, self.non_members, self.limits.fpr) < _GUARD_RISK)

    @cached_property
    def found(self) -> float:
        """The share of the model's members that passes the pooled threshold."""
        return float(self.threshold.picked(self.scores[0, self.member[0]]).mean())

    @cached_property
    def recipe(self) -> Interval:
        """The mean TPR of the shadows, as measured with this many."""
        return self.threshold.tpr(self.look.risk, self.look.lower_risk)

    @cached_property
    def is_tighter(self) -> bool:
        """Whether the model gives away less than any shadow. Short of that, its own share is theirs and noise."""
        return self.found < self.threshold.share_by_model().min(initial=1)

    @property
    def _pooled_low(self) -> float:
        return min(self.found, self.recipe.low) if self.is_tighter else self.recipe.low

    @cached_property
    def own(self) -> tuple[str, Interval]:
        """The attack that shows most with a threshold from the model's own non-members alone, and its TPR."""
        readings = {}
        for name in (self.pooled_attack, *(OWN_ATTACKS if self.mismatched or self.shifted else ())):
            if name in self._attacks or name == self.pooled_attack:
                roc = Roc(self._scores_of(name)[0], self.member[0])
                readings[name] = tpr_interval(roc, self.limits.fpr, roc.tpr(self.limits.fpr), self.look.risk)
        return max(readings.items(), key=lambda item: (is_over(item[1].low, self.limits.limit), item[1].value))

    @cached_property
    def basis(self) -> str:
        """Whose records the figure counts, and whose set its threshold: `pooled`, `own` or `shadows`."""
        if self.confounded:
            return "own" if self.mismatched else "shadows"
        shown_by_pooled = is_over(self._pooled_low, self.limits.limit)
        shown_only_by_own = is_over(self.own[1].low, self.limits.limit) and not shown_by_pooled
        return "own" if self.mismatched or self.shifted or shown_only_by_own else "pooled"

    @cached_property
    def _counted(self) -> slice:
        """The models whose members the estimates count, over all records and in each group alike.

        One model's share at the pooled threshold is mostly noise, since its scores all drift together. So the shadows'
        mean stands for it, unless it gives away more than any of them, and than their range.
        """
        most = max(self.recipe.high, self.threshold.share_by_model().max(initial=0))
        return slice(1) if self.found > most and not self.confounded else slice(1, None)

    @property
    def attack(self) -> str:
        """The attack behind `overall`."""
        return self.own[0] if self.basis == "own" else self.pooled_attack

    def ample(self, recipe: Interval, a_side: float) -> float:
        """The most that the recipe may show with ample shadows: by its reading, or by its records' own risks."""
        return max(grown(recipe, a_side), self._own_risks.foretold() if self._own_risks else 0)

    @cached_property
    def overall(self) -> Interval:
        """The TPR over all records. Its upper end holds both the model's own figure and that of its recipe."""
        recipe, own, a_side = self.recipe, self.own[1], self.a_side(self.shadows)
        if self.basis == "shadows":
            return recipe._replace(high=self.ample(recipe, a_side))
        if self.basis == "pooled":
            value = self.found if self._counted == slice(1) else recipe.value
            return Interval(
                value, self._pooled_low, max(with_allowance(self.found, a_side), self.ample(recipe, a_side))
            )
        if self.confounded:
            return Interval(own.value, 0.0, with_allowance(own.high, a_side))
        low = own.low if self.mismatched else max(own.low, min(own.value, recipe.low))
        return Interval(own.value, low, with_allowance(max(own.high, recipe.high), a_side))

    @property
    def _counted_scores(self) -> np.ndarray:
        return self.scores[self._counted][self.member[self._counted]]

    def by_attack(self, names: Sequence[str]) -> dict[str, "Decision"]:
        """The same look by each of these attacks on the predictions alone, of those that can run."""
        return {name: self.by(name, self._scores_of(name)) for name in names if name in self._attacks}

    @property
    def model_scores(self) -> np.ndarray:
        """[units]: the audited model's scores under `attack`."""
        return self._scores_of(self.attack)[0]

    def curve(self) -> dict[float, float]:
        """The TPR by FPR, read as `overall` is, so that it passes through that value at the policy's FPR."""
        fprs = sorted({self.limits.fpr, *np.geomspace(self.limits.fpr / 10, 1, 26).tolist()})
        if self.basis == "own":
            roc = Roc(self.model_scores, self.member[0])
            return {fpr: roc.tpr(fpr) for fpr in fprs}
        scores = np.sort(self._counted_scores)
        return {fpr: self.threshold.share_of(scores, fpr) for fpr in fprs}

    @cached_property
    def groups(self) -> list[GroupReading]:
        """Each group's reading, in the order given. They share one look's risk."""
        test = GroupTest(
            self.limits.fpr,
            self.limits.subgroup_limit,
            self.look.risk / max(len(self._groups), 1),
            self.look.lower_risk / max(len(self._groups), 1),
            self.a_side(self.shadows),
            trust_shadows=not self.mismatched,
            trust_model=not self.confounded,
            counted=self._counted,
            overall=self.threshold,
            own_risks=self._own_risks,
            exposure=self.exposure,
        )
        return [test.read(group, self.scores, self.member) for group in self._groups]

    @cached_property
    def groups_over(self) -> list[GroupReading]:
        """The groups whose lower bound is over their limit, the worst first."""
        over = [group for group in self.groups if group.members and is_over(group.tpr.low, self.limits.subgroup_limit)]
        return sorted(over, key=lambda group: -group.tpr.low)

    @cached_property
    def groups_in_doubt(self) -> list[GroupReading]:
        """The groups whose range holds their limit, the worst first."""
        limit = self.limits.subgroup_limit
        unsure = [each for each in self.groups if is_over(each.could_be, limit) and not is_over(each.tpr.low, limit)]
        return sorted(unsure, key=lambda group: -group.could_be)

    @cached_property
    def exposure(self) -> Exposure:
        """Which of the model's members can be singled out of models that are trained as it was."""
        return exposure_of(self.scores, self.member, self.threshold, self.limits.fpr, self._own_risks)

    @cached_property
    def exposed_outcome(self) -> str | None:
        """How their count stands to `exposed_limit`, if that is set. It rests on the shadows alone."""
        if self.limits.exposed_limit is None:
            return None
        if self.mismatched or math.isinf(allowance(self.a_side(self.shadows))):
            return INCONCLUSIVE
        return self.exposure.against(self.limits.exposed_limit)

    @cached_property
    def doubts(self) -> list[Weakness]:
        a_side = self.a_side(self.shadows)
        slightly_off = self.shadows < SURE_MATCH and not all(comparison.matches for comparison in self.comparisons)
        raised = {
            Weakness.FEW_SHADOWS: math.isinf(allowance(a_side)) or "shadows" not in self._observed.offers,
            Weakness.TIED: a_side < LEAST_A_SIDE_IF_TIED and is_tied(self.scores[0]),
            Weakness.MISMATCH: self.mismatched or slightly_off,
            Weakness.CONFOUNDED: self.confounded,
            Weakness.GROUP: bool(self.groups_in_doubt),
            Weakness.EXPOSED: self.exposed_outcome == INCONCLUSIVE,
        }
        return [doubt for doubt, holds in raised.items() if holds]

    @property
    def is_under_limit(self) -> bool:
        """Whether every figure is surely under its limit. A confounded split may still keep the model uncleared."""
        return (
            is_under(self.overall.high, self.limits.limit)
            and not self.groups_over
            and self.exposed_outcome != OVER
            and set(self.doubts) <= {Weakness.CONFOUNDED}
        )

    @cached_property
    def outcome(self) -> str:
        if is_over(self.overall.low, self.limits.limit) or self.groups_over or self.exposed_outcome == OVER:
            return OVER
        return NOT_SHOWN if self.is_under_limit and not self.confounded else INCONCLUSIVE
