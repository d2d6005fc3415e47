"""The ROC of one attack on one model."""

import math

import numpy as np

from eigenleak.errors import EigenleakError

FPRS = (0.001, 0.01)


def allowed_false_positives(non_members: int, fpr: float) -> int:
    return math.floor(round(non_members * fpr, 9))


def chance_tpr(non_members: int, fpr: float) -> float:
    """What a blind attack measures on average. It exceeds the FPR, because the threshold is fitted to the sample."""
    return (allowed_false_positives(non_members, fpr) + 1) / (non_members + 1)


class Roc:
    """Higher scores mean "member". Ties never depend on the order of the rows."""

    def __init__(self, scores: np.ndarray, member: np.ndarray):
        if not np.isfinite(scores).all():
            raise EigenleakError("An attack gave a non-finite score. Its figures would understate the leakage.")
        self._inside, self._outside = np.sort(scores[member]), np.sort(scores[~member])
        self.members, self.non_members = len(self._inside), len(self._outside)

    def auc_with_variance(self) -> tuple[float, float]:
        """The Mann-Whitney AUC and DeLong's estimate of its variance."""

        def beaten(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
            return (others.searchsorted(scores, "left") + others.searchsorted(scores, "right")) / (2 * len(others))

        inside, outside = beaten(self._inside, self._outside), beaten(self._outside, self._inside)
        return float(inside.mean()), float(inside.var(ddof=1) / len(inside) + outside.var(ddof=1) / len(outside))

    def members_above(self, rank: int) -> int:
        """How many members score above the non-member with the `rank`-th highest score, counting from 1."""
        if rank > self.non_members:
            return self.members
        return self.members - int(self._inside.searchsorted(self._outside[-rank], "right"))

    def tpr(self, fpr: float) -> float:
        """The best that a threshold reaches with its FPR at or under `fpr`."""
        return self.members_above(allowed_false_positives(self.non_members, fpr) + 1) / self.members

    def interpolated_tpr(self, fpr: float) -> float:
        """As SACRO-ML reads it: the same, but along the diagonal where members and non-members tie."""
        threshold = self._outside[-allowed_false_positives(self.non_members, fpr) - 1]
        (false, false_tied), (true, true_tied) = (
            (int((side > threshold).sum()), int((side == threshold).sum())) for side in (self._outside, self._inside)
        )
        if false == true == 0:  # SACRO-ML's first threshold is infinite, and nothing interpolates from there
            return 0.0
        return (true + true_tied * (fpr * self.non_members - false) / false_tied) / self.members

    def points(self, most: int = 48) -> dict[str, list[float]]:
        """The curve at zero false positives and at log-spaced FPRs."""
        false = np.unique(np.append(0, np.geomspace(1, self.non_members, most).round().astype(int)))
        thresholds = np.append(self._outside[::-1], -np.inf)[false]
        tpr = 1 - self._inside.searchsorted(thresholds, "right") / self.members
        return {"fpr": (false / self.non_members).round(7).tolist(), "tpr": tpr.round(7).tolist()}
