"""Who trains on what. The pool lists the training split first, and member 0 of a cohort is its target."""

import numpy as np


def member_seed(cohort_seed: int, index: int) -> int:
    return int(np.random.SeedSequence([cohort_seed, index]).generate_state(1)[0])


def member_rows(cohort_seed: int, index: int, members: int, pool: int, people: np.ndarray | None = None) -> np.ndarray:
    """The target's rows are the training split; each shadow draws as many from the whole pool, independently.

    `people` numbers each row's person from 0. A shadow then takes whole people for as long as one still fits, and
    repeats a few of its own rows to fill the rest, since the members of a stack must have equally many.
    """
    if index == 0:
        return np.arange(members)
    random = np.random.default_rng([member_seed(cohort_seed, index), 0])
    if people is None:
        return np.sort(random.choice(pool, members, replace=False))
    sizes = np.bincount(people)
    taken, waiting, room = np.zeros(len(sizes), bool), random.permutation(len(sizes)), members
    while len(waiting := waiting[sizes[waiting] <= room]):
        fitting, waiting = np.split(waiting, [np.cumsum(sizes[waiting]).searchsorted(room, "right")])
        taken[fitting] = True
        room -= sizes[fitting].sum()
    rows = np.flatnonzero(taken[people])
    return np.sort(np.append(rows, random.choice(rows, room)))
