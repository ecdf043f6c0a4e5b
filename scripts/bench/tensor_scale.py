"""Memory and time of tensor methods on up to 500 volumes of 91x109x91, in a memory map."""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from brainmine.numerics.multilinear.stack import expand
from scripts.bench._race import Race, python

SHAPE, PEOPLE = (91, 109, 91), 500


def races() -> Iterator[Race]:
    rng = np.random.default_rng(0)
    maps = [expand([rng.random((size, 1)) for size in SHAPE]).astype(np.float32) for _ in range(3)]
    with TemporaryDirectory() as folder:
        path = Path(folder) / "images.npy"
        images = np.lib.format.open_memmap(path, "w+", np.float32, (PEOPLE, *SHAPE))
        for image in images:
            image[:] = np.tensordot(rng.random(3, np.float32), maps, 1) + rng.random(
                SHAPE, np.float32
            )
        images.flush()
        for method in ("cp", "tensor-regression"):
            few, many = (
                json.loads(python("-m", "scripts.bench._tensor_job", "cohort", method, path, n)[1])
                for n in (PEOPLE // 4, PEOPLE)
            )
            work = f"`{method}` on {PEOPLE} volumes"
            yield Race(
                f"{work}, working memory", "a limit of 2 GB", many["megabytes"], 2000, 1, "MB"
            )
            peer = f"{PEOPLE // 4} volumes, times 4"
            yield Race(f"{work}, rank 3, 2 sweeps", peer, many["seconds"], 4 * few["seconds"], 0.9)
