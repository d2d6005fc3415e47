"""Who trains on what. The pool lists the training split first, and member 0 of a cohort is its target."""

import numpy as np


def member_seed(cohort_seed: int, index: int) -> int:
    return int(np.random.SeedSequence([cohort_seed, index]).generate_state(1)[0])


def member_rows(cohort_seed: int, index: int, members: int, pool: int) -> np.ndarray:
    """The target's rows are the training split; each shadow draws as many from the whole pool, independently."""
    if index == 0:
        return np.arange(members)
    return np.sort(np.random.default_rng([member_seed(cohort_seed, index), 0]).choice(pool, members, replace=False))
