"""MLflow's web UI on a store."""

import logging
import os
import socket
import subprocess
import sys
from contextlib import suppress

import psutil

from eigenleak.errors import EigenleakError, InputError
from eigenleak.tracking.store import open_store

logger = logging.getLogger(__name__)

_HOST = "127.0.0.1"


def _stop_tree(pid: int) -> None:
    """MLflow's command starts the web server as a child, which would outlive it."""
    with suppress(psutil.NoSuchProcess):
        first = psutil.Process(pid)
        for process in (*first.children(recursive=True), first):
            with suppress(psutil.NoSuchProcess):
                process.terminate()


def serve_ui(*, port: int = 5000, tracking_uri: str | None = None) -> None:
    """Serve MLflow's web UI on a store, to this machine only, until interrupted.

    Args:
        port: The port on 127.0.0.1.
        tracking_uri: The MLflow store. By default `MLFLOW_TRACKING_URI`, or else `mlflow.db` in the working directory.

    Returns:
        Nothing. Ctrl-C stops the server, and then raises KeyboardInterrupt.

    Example:
        >>> import contextlib, os, signal, threading
        >>> import eigenleak
        >>> threading.Timer(3, os.kill, [os.getpid(), signal.SIGINT]).start()  # stands in for Ctrl-C
        >>> with contextlib.suppress(KeyboardInterrupt):
        ...     eigenleak.serve_ui(port=5077)
    """
    with open_store(tracking_uri) as store:
        if store.is_server:
            logger.info("This store is a server with its own UI. Open %s", store.shown)
            return
        try:
            socket.create_server((_HOST, port)).close()
        except (OSError, OverflowError) as error:
            raise InputError(f"Cannot listen on port {port} ({error}). Choose another with --port.") from error
        store.follow_move()
    logger.info("The UI will answer at http://%s:%d within half a minute. Ctrl-C stops it.", _HOST, port)
    command = [sys.executable, "-m", "mlflow", "ui", "--host", _HOST, "--port", str(port), "--workers", "1"]
    settings = {"MLFLOW_BACKEND_STORE_URI": store.uri, "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with subprocess.Popen(command, env=os.environ | settings, stdout=2, start_new_session=True) as server:
        try:
            if server.wait():
                raise EigenleakError(f"MLflow's UI stopped with status {server.returncode}.")
        finally:
            _stop_tree(server.pid)
