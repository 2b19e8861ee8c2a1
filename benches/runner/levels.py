"""How long Godot's town takes to bake, and to load from the cache, as whole runs of `check`."""

import os
import statistics
import tempfile
import time
from pathlib import Path
from unittest import mock

from .programs import Failure, evershard, output
from .table import Row, note


def rows() -> list[Row]:
    town = Path(os.environ.get("EVERSHARD_PUBLIC_DATA", ""), "godot", "town_model.gltf").resolve()
    if not town.is_file():
        raise Failure(f"there is no {town}; EVERSHARD_PUBLIC_DATA names the folder of public maps")
    note("levels: Godot's town")
    binary = evershard()
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, EVERSHARD_CACHE=folder):
        Path(folder, "worlds.csv").write_text(f'name,kind,map\ntown,public,"{town}"\n')

        def check() -> float:
            start = time.monotonic()
            output(binary, "check", folder, "--json")
            return time.monotonic() - start

        baked, cached = check(), statistics.median(check() for _ in range(5))
    return [
        Row("Godot's town: the first start, which bakes it", baked, "s", ("<=", 10)),
        Row("Godot's town: a start from the cache", cached * 1000, "ms", ("<=", 100)),
    ]
