"""What a tracking server or a database's address needs beyond MLflow's client."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec

import tenacity

_IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1", "MLFLOW_HTTP_REQUEST_TIMEOUT": "20"}
_OUTAGE_SECONDS = 240  # as long as MLflow's client keeps trying any other request

retried = tenacity.retry(
    # These are urllib3's words. MLflow passes on its errors only as text.
    retry=tenacity.retry_if_exception_message(match="(?s).*(Connection broken|IncompleteRead|ended prematurely)"),
    wait=tenacity.wait_exponential(0.1, max=5, exp_base=10),
    stop=tenacity.stop_after_attempt(4),
    reraise=True,
)
"""Asks again if the server stops in the middle of its reply. MLflow's client does so only if no reply has begun.
The server may have carried out the first request, so repeating it must do no harm."""

_UNANSWERED = r"API request to \S+ failed with (timeout )?exception (?!.*Max retries exceeded)"
_SERVER_FAILED = r"API request to endpoint \S+ failed with error code 5|(INTERNAL_ERROR|TEMPORARILY_UNAVAILABLE): "

resent = tenacity.retry(
    retry=tenacity.retry_if_exception_message(match=f"{_UNANSWERED}|{_SERVER_FAILED}"),
    wait=tenacity.wait_exponential(0.1, max=30, exp_base=4),
    stop=tenacity.stop_after_delay(_OUTAGE_SECONDS),
    reraise=True,
)
"""For a write that creates something. MLflow's client gives up on that as soon as it may have reached the server: at a
lost connection, a timeout, or a gateway's error. The caller must deal with a write that was carried out twice."""


def is_server(uri: str) -> bool:
    return uri.startswith(("http", "databricks"))


def with_driver(uri: str) -> str:
    """SQLAlchemy takes a plain PostgreSQL address to mean psycopg 3, but the `postgres` extra installs psycopg2."""
    scheme = "postgresql+psycopg2://" if find_spec("psycopg2") else "postgresql://"
    return re.sub("^postgres(ql)?://", scheme, uri)


@contextmanager
def impatient() -> Iterator[None]:
    """MLflow's client retries for minutes. That carries a sweep over an outage, but is no answer to a typo."""
    before = {name: os.environ[name] for name in _IMPATIENT if name in os.environ}
    os.environ.update(_IMPATIENT)
    try:
        yield
    finally:
        for name in _IMPATIENT:
            del os.environ[name]
        os.environ.update(before)
