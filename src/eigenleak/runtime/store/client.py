"""Any store, through MLflow's client. Importing that takes seconds, so only what needs it imports this file."""

import functools
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy
from mlflow import MlflowClient, entities
from mlflow import __version__ as mlflow_version
from mlflow.exceptions import MlflowException
from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository
from mlflow.store.db import utils as schema
from sqlalchemy.exc import SQLAlchemyError

from eigenleak.core.containment import contained
from eigenleak.core.errors import InputError
from eigenleak.core.interruption import uninterrupted
from eigenleak.runtime.store.backend import DATASET_USE, Experiment, Lineage, Point, RunRow, StoreError, now, read_runs
from eigenleak.runtime.store.server import impatient, is_server, resent, retried


@contextmanager
def _as_store_errors() -> Iterator[None]:
    try:
        yield
    except (MlflowException, SQLAlchemyError) as error:
        raise StoreError(str(error)) from error


@functools.cache
@_as_store_errors()
def migrated_database() -> bytes:
    """A SQLite file with MLflow's tables and no experiment. It is made in memory, where nothing waits for the disk."""
    engine = sqlalchemy.create_engine("sqlite://", poolclass=sqlalchemy.StaticPool)
    with contained():
        schema._initialize_tables(engine)
    with engine.connect() as source:
        content = source.connection.serialize()
    engine.dispose()
    return content


_latest_revision = functools.cache(schema._get_latest_schema_revision)


def _check_schema(uri: str, shown: str) -> None:
    """MLflow would migrate, unasked, any store that lacks one of its newer tables."""
    engine = sqlalchemy.create_engine(uri, poolclass=sqlalchemy.NullPool)
    with contained():
        tables = sqlalchemy.inspect(engine).get_table_names()
        if not tables or schema._get_schema_version(engine) == _latest_revision():
            return
    if "experiments" not in tables:
        raise InputError(f"{shown} is a database, but not MLflow's. Name another with --tracking-uri.")
    raise InputError(
        f"{shown} was made by another version of MLflow than this one, {mlflow_version}, and is unchanged. If it is "
        f"older, back it up and run `mlflow db upgrade {shown}`. If it is newer, upgrade MLflow."
    )


def _experiment(found: entities.Experiment) -> Experiment:
    return Experiment(str(found.experiment_id), found.name, found.lifecycle_stage == "deleted", found.tags)


class Client:
    """A `Backend`. `shown` is its address without the password."""

    @_as_store_errors()
    def __init__(self, uri: str, shown: str):
        if not is_server(uri):
            _check_schema(uri, shown)
        self.uri, self._client = uri, MlflowClient(uri)
        if is_server(uri):
            with impatient():
                retried(self._client.search_experiments)(max_results=1)

    @_as_store_errors()
    def experiment(self, name: str) -> Experiment | None:
        found = retried(self._client.get_experiment_by_name)(name)
        return _experiment(found) if found else None

    @_as_store_errors()
    def experiments(self) -> list[Experiment]:
        return list(map(_experiment, retried(self._client.search_experiments)(order_by=["creation_time DESC"])))

    @_as_store_errors()
    def create_experiment(self, name: str, folder: str | None, tags: dict[str, str]) -> str:
        return resent(self._client.create_experiment)(name, folder, tags)

    @_as_store_errors()
    def tag_experiment(self, experiment: str, key: str, value: str) -> None:
        retried(self._client.set_experiment_tag)(experiment, key, value)

    @_as_store_errors()
    def runs(self, experiment: str, tags: Mapping[str, str]) -> list[RunRow]:
        if not self.uri.startswith("postgresql"):
            return list(self._search(experiment, " and ".join(f"tags.{key} = '{tag}'" for key, tag in tags.items())))
        with uninterrupted(), self._client._tracking_client.store.engine.connect() as connection:
            return read_runs(lambda query, given: connection.execute(sqlalchemy.text(query), given), experiment, tags)

    def _search(self, experiment: str, condition: str) -> Iterator[RunRow]:
        token = None
        while True:
            with uninterrupted():
                page = retried(self._client.search_runs)([experiment], condition, page_token=token)
            for run in page:
                info, data = run.info, run.data
                described = info.run_id, info.status, info.start_time, info.artifact_uri
                yield RunRow(*described, data.params, data.tags, data.metrics)
            if not (token := page.token):
                return

    @_as_store_errors()
    def create_run(self, experiment: str, started: int, tags: dict[str, str]) -> tuple[str, str]:
        info = resent(self._client.create_run)(experiment, started, tags).info
        if is_server(self.uri):  # if it stopped before it had answered, it was asked again, and made the run twice
            for twin in self._search(experiment, f"attributes.start_time = {started}"):
                if twin.id != info.run_id and tags.items() <= twin.tags.items():
                    self.end(twin.id, "KILLED")
                    self.delete(twin.id)
        return info.run_id, info.artifact_uri

    @_as_store_errors()
    def log(self, run: str, metrics: Sequence[Point], params: Mapping[str, str], tags: Mapping[str, str]) -> None:
        retried(self._client.log_batch)(
            run,
            [entities.Metric(*point) for point in metrics],
            [entities.Param(*param) for param in params.items()],
            [entities.RunTag(*tag) for tag in tags.items()],
            synchronous=True,
        )

    @_as_store_errors()
    def log_dataset(self, run: str, dataset: Lineage) -> None:
        described = entities.Dataset(dataset.name, dataset.digest, "code", dataset.source, profile=dataset.profile)
        resent(self._client.log_inputs)(run, [entities.DatasetInput(described, [entities.InputTag(*DATASET_USE)])])

    @_as_store_errors()
    def history(self, run: str, metric: str) -> list[float]:
        points = retried(self._client.get_metric_history)(run, metric)
        return [point.value for point in sorted(points, key=lambda at: at.step)]

    @_as_store_errors()
    def end(self, run: str, status: str) -> None:
        # The client's own `set_terminated` prints a server's links to stdout.
        update = retried(self._client._tracking_client.store.update_run_info)
        update(run, entities.RunStatus.from_string(status), now(), None)

    @_as_store_errors()
    def delete(self, run: str) -> None:
        retried(self._client.delete_run)(run)


class Repository:
    """`Artefacts` on a server, or in a cloud's storage."""

    @_as_store_errors()
    def __init__(self, uri: str, tracking_uri: str):
        # The client caches this by run id, and would send a copied workspace's files to the original.
        self._repository = get_artifact_repository(uri, tracking_uri=tracking_uri)

    @_as_store_errors()
    def add(self, folder: Path) -> None:
        retried(self._repository.log_artifacts)(str(folder))

    @_as_store_errors()
    def names(self) -> list[str]:
        return [file.path for file in retried(self._repository.list_artifacts)(None) if not file.is_dir]

    @_as_store_errors()
    def read(self, name: str) -> bytes:
        with tempfile.TemporaryDirectory() as scratch:
            return Path(retried(self._repository.download_artifacts)(name, scratch)).read_bytes()
