"""Run the services of docker/compose.yaml without Docker: the same commands, on free ports of 127.0.0.1.

`python -m tests.services.launch COMMAND...` runs a command with their addresses in EIGENLEAK_TEST_SERVICES.
"""

import json
import os
import re
import secrets
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import psycopg2
import yaml

DOCKER = Path(__file__).parents[2] / "docker"
COMPOSE = yaml.safe_load((DOCKER / "compose.yaml").read_text())["services"]
PORTS = {"postgres": "5432", "mlflow": "5000", "scheduler": "8786"}


def wait_until(condition, what, seconds=300, every=0.2):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError, psycopg2.OperationalError):
            if found := condition():
                return found
        time.sleep(every)
    raise TimeoutError(f"waited {seconds} s for {what}")


class Services:
    def __init__(self, folder):
        self.folder, self.password, self.running = folder, secrets.token_hex(8), {}
        with ExitStack() as held:
            self.ports = {n: held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for n in PORTS}
        debian = map(str, Path("/usr/lib/postgresql").glob("*/bin"))
        self.path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"], *debian])
        self.owner = "postgres" if os.getuid() == 0 else None  # PostgreSQL refuses to run as root
        self.tracking_uri = f"http://127.0.0.1:{self.ports['mlflow']}"
        self.scheduler = f"tcp://127.0.0.1:{self.ports['scheduler']}"
        self.database = f"postgresql://eigenleak:{self.password}@127.0.0.1:{self.ports['postgres']}"

    def _native(self, text):
        text = re.sub(r"0\.0\.0\.0|\b(postgres|mlflow|scheduler)(?=:\d)", "127.0.0.1", text)
        ports = {PORTS[name]: str(port) for name, port in self.ports.items()}
        text = re.sub(r"\b\d{4}\b", lambda number: ports[number[0]], text)
        return re.sub(r"\$\{POSTGRES_PASSWORD.*}", self.password, text).replace(
            "/artefacts", f"{self.folder}/artefacts"
        )

    def start(self, name, *more, user=None):
        """`name` is a service's, with any number after it."""
        service = COMPOSE[name.rstrip("0123456789")]
        settings = {key: self._native(value) for key, value in service.get("environment", {}).items()}
        with (self.folder / f"{name}.log").open("a") as log:
            self.running[name] = psutil.Popen(
                [*shlex.split(self._native(service["command"])), *more],
                env=os.environ | settings | {"PATH": self.path, "MLFLOW_DISABLE_TELEMETRY": "true"},
                cwd=self.folder,
                stdout=log,
                stderr=log,
                user=user,
                start_new_session=True,
            )

    def stop(self, name):
        process = self.running.pop(name)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGQUIT if name == "postgres" else signal.SIGKILL)
        process.wait()

    def start_postgres(self):
        home, settings = self.folder / "postgres", COMPOSE["postgres"]["environment"]
        home.mkdir()
        (self.folder / "password").write_text(self.password)
        if self.owner:
            self.folder.chmod(0o711)
            shutil.chown(home, self.owner)
        initdb = [
            "initdb",
            "--no-sync",
            "-A",
            "scram-sha-256",
            "--pwfile=password",
            "-U",
            settings["POSTGRES_USER"],
            home,
        ]
        place = {"cwd": self.folder, "user": self.owner, "env": {"PATH": self.path}}
        subprocess.run(initdb, check=True, stdout=subprocess.DEVNULL, **place)
        self.start("postgres", "-D", home, "-k", "", "-F", user=self.owner)
        address = f"{self.database}/postgres"
        connection = wait_until(lambda: psycopg2.connect(address), "PostgreSQL")
        connection.autocommit = True
        for statement in (f"CREATE DATABASE {settings['POSTGRES_DB']}", (DOCKER / "init.sql").read_text()):
            connection.cursor().execute(statement)
        connection.close()

    def start_mlflow(self):
        self.start("mlflow")
        wait_until(lambda: urllib.request.urlopen(f"{self.tracking_uri}/health").read(), "MLflow")

    def beyond_loopback(self):
        processes = [each for first in self.running.values() for each in (first, *first.children(recursive=True))]
        sockets = [(process, each) for process in processes for each in process.net_connections()]
        listening = [(process.cmdline(), each.laddr) for process, each in sockets if each.status == psutil.CONN_LISTEN]
        assert len(listening) >= len(self.running)
        return [(command, address) for command, address in listening if address.ip != "127.0.0.1"]


@contextmanager
def running_services():
    from distributed import Client

    with tempfile.TemporaryDirectory(prefix="eigenleak-services-") as scratch:
        services = Services(Path(scratch))
        try:
            services.start_postgres()
            services.start("scheduler")
            for name in ("worker1", "worker2"):
                services.start(name, "--host", "127.0.0.1")  # by default a worker listens on every interface
            services.start_mlflow()
            with Client(services.scheduler, timeout=120) as client:
                client.wait_for_workers(2, timeout=120)
            assert not services.beyond_loopback(), services.beyond_loopback()
            yield services
        except Exception:
            for log in services.folder.glob("*.log"):
                print(f"--- {log.name}\n{log.read_text()[-800:]}", file=sys.stderr)
            raise
        finally:
            for name in reversed(list(services.running)):
                services.stop(name)


if __name__ == "__main__":
    with running_services() as up:
        addresses = {"tracking_uri": up.tracking_uri, "scheduler": up.scheduler, "database": up.database}
        status = subprocess.call(sys.argv[1:], env=os.environ | {"EIGENLEAK_TEST_SERVICES": json.dumps(addresses)})
    sys.exit(status)
