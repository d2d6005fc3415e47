"""The other attacks' evidence, weighed by a logistic regression that learns from the shadows' known membership.

No single attack is best: likelihood ratios lead on networks that overfit, and RMIA on forests. The weights that score
a record of a model are fitted on other records, of models in other blocks, so they can't have learnt the answer.
"""

import numpy as np
from scipy.special import expit

from eigenleak.leakage.attacks import loss, offline, rmia, robust
from eigenleak.leakage.moments import Evidence

NEEDS: set[str] = set()
LOG_RATIO = True
_MOST_EXAMPLES = 30_000
_PENALTY, _NEWTON_STEPS = 1.0, 25


def _softened(values: np.ndarray) -> np.ndarray:
    """Nearly unchanged up to 3, and logarithmic beyond, so that a few huge values don't decide the weights."""
    return 3 * np.arcsinh(values / 3)


def _features(evidence: Evidence) -> list[np.ndarray]:
    ratio = _softened(robust.score(evidence))
    ratio_up = np.maximum(ratio, 0)
    if evidence.signals.regression:
        return [ratio, ratio_up]
    relative = rmia.score(evidence).clip(-5, 5)
    relative_up = np.maximum(relative, 0)
    return [ratio, ratio_up, relative, relative_up, _softened(offline.score(evidence)), np.sqrt(ratio_up * relative_up)]


def _fit(features: np.ndarray, member: np.ndarray) -> np.ndarray:
    """Ridge logistic regression by Newton's method: [features, examples] and [examples] -> weights [features]."""
    weights, ridge = np.zeros(len(features)), _PENALTY * np.eye(len(features))
    for _ in range(_NEWTON_STEPS):
        fitted = expit(weights @ features)
        curvature = (features * (fitted * (1 - fitted))) @ features.T + ridge
        step = np.linalg.solve(curvature, features @ (member - fitted) - _PENALTY * weights)
        weights += step
        if np.abs(step).max() < 1e-3:
            break
    return weights


def score(evidence: Evidence) -> np.ndarray:
    if "shadows" not in evidence.offers:
        return loss.score(evidence)
    signals = evidence.signals
    features = np.stack([np.ones(signals.member.shape), *_features(evidence)])
    unit = np.arange(signals.member.shape[1]) if signals.person is None else signals.person[0]
    odd_block, odd_unit = np.unique(evidence.blocks, return_inverse=True)[1] % 2 == 1, unit % 2 == 1
    flat, member = features.reshape(len(features), -1), signals.member.ravel()
    prior_odds = np.log(member.mean() / (1 - member.mean()))
    scores, random = np.empty(signals.member.shape), np.random.default_rng(0)
    for models in (odd_block, ~odd_block):
        for units in (odd_unit, ~odd_unit):
            examples = np.flatnonzero(np.outer(~models, ~units))
            if len(examples) > _MOST_EXAMPLES:
                examples = np.sort(random.choice(examples, _MOST_EXAMPLES, replace=False))
            weights = _fit(flat[:, examples], member[examples])
            scores[np.ix_(models, units)] = (np.tensordot(weights, features[:, models], 1) - prior_odds)[:, units]
    return scores
