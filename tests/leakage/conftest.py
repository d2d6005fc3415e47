import numpy as np
import pytest
from scipy.special import expit

from eigenleak.leakage.signals import Signals


@pytest.fixture(scope="session")
def simulate():
    """Cohorts on one fixed pool. Each record has its own difficulty, noise, and gain from being a member."""

    def cohort(seed, models=17, records=1000, gain=1.0, scale=1.0, members=0.8):
        pool, random = np.random.default_rng(records), np.random.default_rng([records, seed, 1])
        difficulty, noise = pool.normal(2, 2, records), pool.lognormal(0, 0.3, records)
        effect = gain * pool.exponential(1, records)
        member = random.permuted(np.tile(np.arange(records) < round(members * records), (models, 1)), axis=1)
        strength = random.normal(1, 0.05, (models, 1))
        margin = scale * (difficulty + strength * effect * member + noise * random.normal(size=member.shape))
        return Signals(margin, expit(margin).astype(np.float32), margin > 0, member)

    return cohort
