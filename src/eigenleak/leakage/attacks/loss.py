"""The loss attack (Yeom et al. 2018), which needs no shadow. The margin ranks as the loss does, without ties."""

import numpy as np

from eigenleak.leakage.moments import Evidence

NEEDS: set[str] = set()


def score(evidence: Evidence) -> np.ndarray:
    margin = evidence.signals.margin
    return -np.abs(margin) if evidence.signals.regression else margin
