"""One run of the store."""

import json
import math
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, Run, RunStatus, RunTag
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repo import ArtifactRepository
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

from eigenleak.errors import EigenleakError
from eigenleak.interruption import uninterrupted

LOSS_CURVE = "epoch_loss"
MISSING = "missing."
"""Prefixes the tag that says why a metric was left out."""
_MAX_TAG = 5000


@dataclass(eq=False)
class StoredRun:
    """The attributes follow what is written through this object."""

    _client: MlflowClient
    id: str
    status: str
    started: int
    _artefact_uri: str
    params: dict[str, str] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    metrics: dict[str, float] = field(default_factory=dict)

    @classmethod
    def of(cls, client: MlflowClient, run: Run) -> "StoredRun":
        info, data = run.info, run.data
        return cls(
            client, info.run_id, info.status, info.start_time, info.artifact_uri, data.params, data.tags, data.metrics
        )

    @uninterrupted()
    def log(
        self,
        *,
        params: Mapping[str, object] = {},
        tags: Mapping[str, object] = {},
        metrics: Mapping[str, float] = {},
        losses: Sequence[float] = (),
        missing: Mapping[str, str] = {},
    ) -> None:
        """Write what has changed. MLflow would store infinity as 1.8e308, so a non-finite metric becomes `missing`."""
        finite = {name: float(value) for name, value in metrics.items() if math.isfinite(value)}
        reasons = dict.fromkeys(metrics.keys() - finite.keys(), "not finite") | dict(missing)
        all_tags = {**tags, **{MISSING + name: reason for name, reason in reasons.items()}}
        new_tags = {
            key: text for key, value in all_tags.items() if (text := str(value)[:_MAX_TAG]) != self.tags.get(key)
        }
        new_params = {key: str(value) for key, value in params.items() if key not in self.params}
        now = int(time.time() * 1000)
        points = [Metric(name, value, now, 0) for name, value in finite.items() if value != self.metrics.get(name)]
        # With the run's own timestamp, a curve that is logged again after an interruption is stored once.
        points += [Metric(LOSS_CURVE, x, self.started, at) for at, x in enumerate(losses, 1) if math.isfinite(x)]
        self._client.log_batch(
            self.id,
            points,
            [Param(*item) for item in new_params.items()],
            [RunTag(*item) for item in new_tags.items()],
            synchronous=True,
        )
        self.params |= new_params
        self.tags |= new_tags
        self.metrics |= finite
        for key in [MISSING + name for name in finite if MISSING + name in self.tags]:
            self._client.delete_tag(self.id, key)
            del self.tags[key]

    def figures(self) -> dict[str, float]:
        """The metrics that hold today. MLflow can't delete one, so a `missing` tag withdraws it."""
        return {k: value for k, value in self.metrics.items() if k != LOSS_CURVE and MISSING + k not in self.tags}

    @uninterrupted()
    def log_dataset(self, name: str, digest: str, origin: str, profile: Mapping[str, object]) -> None:
        dataset = Dataset(
            name[:200], digest, "code", json.dumps({"tags": {"origin": origin}}), profile=json.dumps(profile)
        )
        self._client.log_inputs(self.id, [DatasetInput(dataset, [InputTag("mlflow.data.context", "training")])])

    @uninterrupted()
    def end(self, status: str) -> None:
        if status != self.status:
            # The client's own `set_terminated` prints a server's links to stdout.
            self._client._tracking_client.store.update_run_info(
                self.id, RunStatus.from_string(status), int(time.time() * 1000), None
            )
            self.status = status

    @uninterrupted()
    def delete(self) -> None:
        self.end("KILLED")
        self._client.delete_run(self.id)

    @property
    def _artefacts(self) -> ArtifactRepository:
        # The client caches this by run id, and would send a copied workspace's files to the original.
        return get_artifact_repository(self._artefact_uri, tracking_uri=self._client.tracking_uri)

    @contextmanager
    def new_artefacts(self) -> Iterator[Path]:
        """A folder whose files become artefacts when the block ends."""
        with tempfile.TemporaryDirectory() as scratch:
            yield Path(scratch)
            self._artefacts.log_artifacts(scratch)

    def artefact_names(self, folder: str | None = None) -> list[str]:
        return [file.path for file in self._artefacts.list_artifacts(folder) if not file.is_dir]

    def read(self, name: str) -> bytes:
        try:
            with tempfile.TemporaryDirectory() as scratch:
                return Path(self._artefacts.download_artifacts(name, scratch)).read_bytes()
        except (MlflowException, OSError) as error:
            raise EigenleakError(
                f"Cannot read {name} of run {self.id} from {self._artefact_uri}. If the server is down, try "
                "again later. Otherwise restore the artefacts, or delete the run and repeat the sweep."
            ) from error
