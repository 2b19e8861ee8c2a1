"""Builds the programs that are measured, each once and only if it is needed."""

import json
import os
import subprocess
from functools import cache
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
PEERS = ROOT / "benches/peers"

Json = dict[str, Any]


class Failure(Exception):
    """A benchmark could not be measured."""


def output(*command: object, cwd: Path = ROOT) -> list[Json]:
    """Runs a command that prints a line of JSON or more."""
    words = [str(word) for word in command]
    done = subprocess.run(words, cwd=cwd, stdout=subprocess.PIPE, check=False)
    if done.returncode != 0:
        raise Failure(f"`{' '.join(words)}` exited with {done.returncode}")
    return [json.loads(line) for line in done.stdout.splitlines()]


def _build(*arguments: object, name: str, cwd: Path = ROOT) -> Path:
    messages = output(
        "cargo", *arguments, "--locked", "--message-format=json-render-diagnostics", cwd=cwd
    )
    built = (it for it in messages if it.get("executable") and it["target"]["name"] == name)
    return Path(next(built)["executable"])


def _named(variable: str) -> Path | None:
    if not os.environ.get(variable):
        return None
    path = Path(os.environ[variable]).resolve()
    if not path.is_file():
        raise Failure(f"{variable} names {path}, which is not a file")
    # The store benchmark reads it too, from another folder.
    os.environ[variable] = str(path)
    return path


@cache
def evershard() -> Path:
    return _named("BENCH_BINARY") or _build("build", "--release", name="evershard")


@cache
def native_library() -> Path:
    if named := _named("BENCH_LIBRARY"):
        return named
    flags = ("--locked", "--release", "--message-format=json-render-diagnostics")
    messages = output("cargo", "build", "--package", "evershard-c", *flags)
    return Path([it for it in messages if "filenames" in it][-1]["filenames"][0])


@cache
def store_bench() -> Path:
    _named("BENCH_BINARY")
    return _named("BENCH_STORE") or _build("bench", "--no-run", "--bench", "store", name="store")


@cache
def peer(name: str) -> Path:
    return _build("build", "--quiet", "--release", "--bin", name, name=name, cwd=PEERS)


@cache
def colyseus(script: str) -> Path:
    folder = PEERS / "colyseus"
    version = subprocess.run(["node", "--version"], capture_output=True, text=True, check=True).stdout
    if int(version[1:].partition(".")[0]) < 22:
        raise Failure(f"Colyseus needs Node.js 22 or later, and `node` is {version.strip()}")
    if not (folder / "node_modules").is_dir():
        install = ["npm", "ci", "--omit=dev", "--silent"]
        if subprocess.run(install, cwd=folder, stdout=subprocess.DEVNULL, check=False).returncode:
            raise Failure(f"`npm ci` failed in {folder}")
    return folder / script
