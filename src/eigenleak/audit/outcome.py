"""From an audit's figures to its outcome. Any doubt rules out `not-shown-over-limit`."""

from dataclasses import dataclass, field

from eigenleak.audit.split_checks import SplitChecks
from eigenleak.checkpoints.stored_rows import StoredRows
from eigenleak.config.policy import Policy
from eigenleak.leakage.comparability import Comparison
from eigenleak.leakage.intervals import Interval

OVER, NOT_SHOWN, INCONCLUSIVE = "over-limit", "not-shown-over-limit", "inconclusive"
ATTACKS = ("robust", "scaled", "rmia", "loss")
SHADOWS_A_SIDE, COVERED_SHARE = 4, 0.95
WORDING = {
    "train_accuracy": "training accuracy",
    "test_accuracy": "test accuracy",
    "train_loss": "training loss",
    "test_loss": "test loss",
    "margin_sd": "spread of confidence",
}


@dataclass(frozen=True)
class AttackResult:
    attack: str
    auc: Interval
    model: Interval
    cohort: Interval
    """Both are the TPR at the policy's FPR: of the submitted model, and the mean of its shadows."""


@dataclass(frozen=True)
class Findings:
    split: SplitChecks | None = None
    """None where there are no non-members."""
    attacks: list[AttackResult] = field(default_factory=list)
    comparisons: list[Comparison] = field(default_factory=list)
    covered_share: float = 0.0
    """Of the records, those with enough IN and enough OUT shadows."""
    doubts: list[str] = field(default_factory=list)
    """About the model itself, or how its shadows are trained."""
    stored_rows: StoredRows | None = None

    @property
    def mismatched(self) -> list[str]:
        return [WORDING[comparison.name] for comparison in self.comparisons if not comparison.matches]


def _doubts(found: Findings) -> list[str]:
    doubts = list(found.doubts)
    if found.split is None:
        return [
            *doubts,
            "The model has seen all of the data, so there are no true non-members to compare with. Bring records "
            "that it never saw.",
        ]
    if found.split.confounded and found.split.blind_auc:
        doubts.append(
            f"The split is confounded: without the model, training rows can be told from test rows (AUC "
            f"{found.split.blind_auc.value:.2f}). They differ by time, site or the like, which distorts every "
            "attack on "
            "this model. Ask for a model trained on a random split."
        )
    doubts += [doubt.reason for doubt in found.split.doubts]
    if not found.attacks:
        return [*doubts, "The shadows diverged, so nothing was measured. Check the recipe under `train`."]
    if found.mismatched:
        doubts.append(
            f"The shadows don't match the model in {', '.join(found.mismatched)}, so the attacks may understate its "
            "leakage. Check the recipe under `train`."
        )
    if found.covered_share < COVERED_SHARE:
        doubts.append(
            f"Only {found.covered_share:.0%} of the records have {SHADOWS_A_SIDE} shadows that trained on them and "
            f"{SHADOWS_A_SIDE} that did not, and few shadows read low. Raise `shadows`."
        )
    return doubts


def decide(found: Findings, policy: Policy) -> tuple[str, list[str]]:
    """The outcome, and the reasons for it followed by any doubts."""
    if found.stored_rows:
        return OVER, [f"{found.stored_rows} Whoever has the model has those records, with no attack."]
    doubts, attacks = _doubts(found), found.attacks
    # A confounded split inflates the model's own figures, but not those of the shadows, whose splits are random.
    if not (found.split and found.split.confounded) and (
        over := [a.attack for a in attacks if a.model.low > policy.limit]
    ):
        return OVER, [f"Even the lower bound for this model is over the limit, with: {', '.join(over)}.", *doubts]
    if not found.mismatched and (over := [a.attack for a in attacks if a.cohort.low > policy.limit]):
        return OVER, [
            f"Models trained in the same way on these records are over the limit on average, with: {', '.join(over)}.",
            *doubts,
        ]
    if unsure := [a.attack for a in attacks if max(a.model.high, a.cohort.high) >= policy.limit]:
        doubts.append(
            f"The upper bound reaches the limit with: {', '.join(unsure)}. More test records would narrow it."
        )
    if doubts:
        return INCONCLUSIVE, doubts
    return NOT_SHOWN, ["Every attack's upper bound is under the limit, for this model and for the mean of its shadows."]
