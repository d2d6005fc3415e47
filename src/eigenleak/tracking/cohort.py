"""The runs of one cohort, and how far each has got.

A member's run is created, gets its artefacts, and is then tagged `trained`. Once the whole cohort is trained, each is
tagged with the `shadows` and `method_version` that it was scored with, and ends. The target ends last.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress

from filelock import Timeout

from eigenleak.tracking.run import StoredRun
from eigenleak.tracking.store import Store, impatient

PARENT = "mlflow.parentRunId"
Members = dict[int, StoredRun]
"""By index; 0 is the target."""


def by_cohort(runs: Iterable[StoredRun]) -> dict[str, Members]:
    """If a deleted run is restored after its repair, the later of the two stands."""
    cohorts: dict[str, Members] = defaultdict(dict)
    for run in sorted(runs, key=lambda run: (run.started, is_trained(run), run.id)):
        if run.tags.get("role") in ("target", "shadow") and "cohort" in run.tags:
            cohorts[run.tags["cohort"]][int(run.tags["member"])] = run
    return cohorts


def is_trained(run: StoredRun) -> bool:
    return "trained" in run.tags


def has_diverged(run: StoredRun) -> bool:
    return run.tags.get("trained") == "diverged"


def final_status(run: StoredRun) -> str:
    return "FAILED" if has_diverged(run) else "FINISHED"


def scoring_of(run: StoredRun) -> tuple[int, int] | None:
    """The shadow count and the method version behind the run's figures; None until it has ended."""
    if run.status != final_status(run) or not run.tags.get("shadows"):
        return None
    return int(run.tags["shadows"]), int(run.tags["method_version"])


class CohortRuns:
    """A context that holds the cohort's lock, and on an interruption leaves no run RUNNING."""

    def __init__(self, store: Store, experiment: str, identity: str):
        self._store, self._experiment, self.identity = store, experiment, identity
        self._lock = store.lock(f"{experiment}-{identity}")
        self.members: Members = {}

    def claim(self) -> bool:
        """Take the lock without waiting, ahead of entering."""
        with suppress(Timeout):
            self._lock.acquire(blocking=False)
        return self._lock.is_locked

    def __enter__(self) -> "CohortRuns":
        self._lock.acquire()
        try:
            self._load()
        except BaseException:
            self._lock.release(force=True)
            raise
        return self

    def _load(self) -> None:
        self.members = by_cohort(self._store.runs(self._experiment, cohort=self.identity))[self.identity]

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        if error:
            with suppress(Exception), impatient():  # the store may be what failed; the next run then takes these over
                self._load()
                for run in self.members.values():
                    if run.status == "RUNNING":
                        run.end("KILLED")
        self._lock.release(force=True)

    def drop_twins(self) -> None:
        """If a server stops before it answers, MLflow's client asks again, and the run is created twice."""
        if self._store.is_server:
            for run in self._store.runs(self._experiment, cohort=self.identity):
                kept = self.members.get(int(run.tags.get("member", -1)))
                if kept and kept.id != run.id and kept.started == run.started:
                    run.delete()

    def member(self, index: int, name: str, tags: Mapping[str, object] = {}) -> StoredRun:
        """The member's run, created if need be. The target must come first."""
        if index not in self.members:
            place = {"role": "shadow", PARENT: self.members[0].id} if index else {"role": "target"}
            tags = {**tags, **place, "cohort": self.identity, "member": index}
            self.members[index] = self._store.create_run(self._experiment, name, tags)
        return self.members[index]
