"""Starts real processes on loopback, and reads their CPU time, memory and metrics."""

import json
import os
import secrets
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections import defaultdict
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from .programs import Failure, Json, evershard

ROLES = ("dbmgr", "appmgr", "space", "game", "login")
TIMEOUT_SECONDS = 120

Process = subprocess.Popen[str]

_without_proxies = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def wait_for(what: str, condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise Failure(f"gave up waiting for {what}")
        time.sleep(0.2)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port: int = probe.getsockname()[1]
    return port


def next_line(name: str, process: Process) -> Json:
    assert process.stdout
    line = process.stdout.readline()
    if not line:
        raise Failure(f"{name} exited with {process.wait()}")
    parsed: Json = json.loads(line)
    return parsed


def summary(bots: Process) -> Json:
    """Waits for `evershard bots`, which prints its summary even if some of them failed."""
    printed = bots.communicate()[0]
    if not printed:
        raise Failure(f"the bots exited with {bots.returncode}")
    parsed: Json = json.loads(printed)
    return parsed


@dataclass
class Server:
    process: Process
    url: str

    def cpu_seconds(self) -> float:
        """Of all its threads, in the kernel too."""
        self._proc("stat")
        # Linux's id for a process's CPU clock, which is far finer than what /proc gives.
        return time.clock_gettime(~self.process.pid << 3 | 2)

    def rss_mb(self) -> float:
        return int(self._proc("statm").split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6

    def metrics(self) -> dict[str, float]:
        """By name without the prefix, summed over labels."""
        sums: dict[str, float] = defaultdict(float)
        for line in self._get("/metrics").splitlines():
            if line.startswith("evershard_"):
                series, _, value = line.removeprefix("evershard_").rpartition(" ")
                sums[series.partition("{")[0]] += float(value)
        return dict(sums)

    def is_ready(self) -> bool:
        try:
            self._get("/readyz")
        except OSError:
            return False
        return True

    def _get(self, path: str) -> str:
        with _without_proxies.open(self.url + path, timeout=TIMEOUT_SECONDS) as response:
            body: bytes = response.read()
        return body.decode()

    def _proc(self, file: str) -> str:
        if self.process.poll() is not None:
            raise Failure(f"the server at {self.url} exited with {self.process.returncode}")
        return Path(f"/proc/{self.process.pid}/{file}").read_text()


class Sandbox:
    """A temporary folder and the processes started in it, all of which end with the `with`."""

    def __enter__(self) -> Self:
        self._cleanup = ExitStack()
        self.folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory()))
        self._environment = {
            **{key: it for key, it in os.environ.items() if not key.startswith("EVERSHARD_")},
            "EVERSHARD_HTTP": "127.0.0.1:0",
            "EVERSHARD_LISTEN": "127.0.0.1:0",
            "EVERSHARD_LOG": "warn",
            "EVERSHARD_SECRET": secrets.token_hex(32),
            "EVERSHARD_ADMIN_TOKEN": secrets.token_hex(32),
        }
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def command(self, *arguments: object) -> Process:
        """Starts `evershard --json`."""
        return self.spawn(evershard(), "--json", *arguments)

    def server(self, role: str, *flags: object) -> Server:
        process = self.command(role, *flags)
        return Server(process, next_line(role, process)["url"])

    def cluster(self, *flags: object, database: str | None = None) -> dict[str, Server]:
        """A process for each role, on a new Redis, and unless a database is given, on SQLite."""
        port = free_port()
        redis = self.spawn("redis-server", "--bind", "127.0.0.1", "--port", port, "--save", "")
        assert redis.stdout
        if not any("Ready to accept connections" in line for line in redis.stdout):
            raise Failure("redis-server did not start")
        self._environment["EVERSHARD_REDIS"] = f"redis://127.0.0.1:{port}"
        self._environment["EVERSHARD_DATABASE"] = database or f"sqlite:{self.folder}/store.db"
        servers = {role: self.server(role, *flags) for role in ROLES}
        for role, server in servers.items():
            wait_for(f"{role} to be ready", server.is_ready)
        return servers

    def spawn(self, *command: object) -> Process:
        process = subprocess.Popen(
            [str(word) for word in command],
            cwd=self.folder,
            env=self._environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self._cleanup.enter_context(process)
        self._cleanup.callback(process.kill)
        return process
