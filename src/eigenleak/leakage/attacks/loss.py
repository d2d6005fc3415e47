"""The loss attack (Yeom et al. 2018), which needs no shadow. The margin ranks as the loss does, without ties."""

import numpy as np

from eigenleak.leakage.moments import Evidence


def score(evidence: Evidence) -> np.ndarray:
    return evidence.signals.margin
