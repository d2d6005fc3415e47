"""What `tests/services` checks against real servers, here with none."""

import pytest

from eigenleak.runtime.store import server


@pytest.mark.parametrize(
    ("given", "used"),
    [
        ("postgresql://me@host/db", "postgresql+psycopg2://me@host/db"),
        ("postgres://me@host/db", "postgresql+psycopg2://me@host/db"),
        ("postgresql+psycopg://me@host/db", "postgresql+psycopg://me@host/db"),
        ("sqlite:///mlflow.db", "sqlite:///mlflow.db"),
    ],
)
def test_a_plain_postgresql_address_gets_the_driver_that_the_extra_installs(given, used):
    assert server.with_driver(given) == used


def request_that_fails_with(*errors, repeated=server.retried):
    left = list(errors)

    def request():
        if left:
            raise OSError(left.pop())
        return "the reply"

    return repeated(request).retry_with(sleep=lambda _: None)


def test_only_a_cut_reply_is_asked_for_again_and_not_for_ever():
    assert request_that_fails_with("IncompleteRead", "Connection broken")() == "the reply"
    with pytest.raises(OSError, match="IncompleteRead"):
        request_that_fails_with(*["IncompleteRead"] * 4)()
    with pytest.raises(OSError, match="Forbidden"):
        request_that_fails_with("Forbidden")()


@pytest.mark.parametrize(
    "error",
    [
        "API request to http://host/runs/create failed with exception ('Connection aborted.', ConnectionResetError())",
        "API request to http://host/runs/create failed with timeout exception Read timed out.",
        "API request to endpoint /runs/create failed with error code 504 != 200. Response body: ''",
        "TEMPORARILY_UNAVAILABLE: the database is starting up",
    ],
)
def test_a_write_that_met_an_outage_is_sent_again(error):
    assert request_that_fails_with(*[error] * 8, repeated=server.resent)() == "the reply"


@pytest.mark.parametrize(
    "error",
    [
        "API request to http://host/runs/create failed with exception HTTPConnectionPool: Max retries exceeded",
        "API request to endpoint /runs/create failed with error code 403 != 200. Response body: 'Permission denied'",
        "RESOURCE_ALREADY_EXISTS: Experiment(name=study) already exists.",
    ],
)
def test_a_write_that_was_refused_or_tried_for_minutes_is_not(error):
    with pytest.raises(OSError, match=error[:20]):
        request_that_fails_with(error, repeated=server.resent)()
