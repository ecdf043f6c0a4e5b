"""CP decomposition and tensor regression, against tensorly and pyttb."""

import json
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from tensorly.regression import CPRegressor

from brainmine.numerics.multilinear.regression import Penalty, Problem
from brainmine.numerics.multilinear.stack import Stack, expand
from scripts.bench._race import Race, at_best, python
from scripts.bench._tensor_job import RANK, SWEEPS
from scripts.experiments.shapes import SHAPES

PEERS = ("tensorly", "pyttb")


def _cp(shape: tuple[int, ...], target: float) -> Iterator[Race]:
    """`shape` has people last, as it is usually written; every tool gets them first."""
    rng, sizes = np.random.default_rng(0), (shape[-1], *shape[:-1])
    tensor = expand([rng.standard_normal((size, RANK)) for size in sizes]).astype(np.float32)
    tensor += rng.standard_normal(sizes, dtype=np.float32)
    runs = {}
    with TemporaryDirectory() as folder:
        for tool in ("brainmine", *PEERS):
            path = Path(folder) / f"{tool}.npy"
            np.save(path, tensor.astype(float, order="F") if tool == "pyttb" else tensor)
            runs[tool] = json.loads(python("-m", "scripts.bench._tensor_job", "cp", tool, path)[1])

    def fit(tool: str) -> float:
        errors = expand([np.array(factor) for factor in runs[tool]["factors"]]) - tensor
        return 1 - np.linalg.norm(errors) / np.linalg.norm(tensor.astype(float))

    name = f"CP of {'x'.join(map(str, shape))}"
    peer = min(PEERS, key=lambda tool: runs[tool]["seconds"])
    yield Race(
        f"{name}, rank {RANK}, {SWEEPS} sweeps",
        peer,
        *(runs[tool]["seconds"] for tool in ("brainmine", peer)),
        target,
        check=f"fit {fit('brainmine'):.5f} against {fit(peer):.5f}",
    )
    peer = min(PEERS, key=lambda tool: runs[tool]["megabytes"])
    yield Race(
        f"{name}, peak memory", peer, *(runs[t]["megabytes"] for t in ("brainmine", peer)), 2, "MB"
    )


def _regression(name: str, truth: np.ndarray, count: int, rank: int) -> Race:
    rng = np.random.default_rng(0)
    tensors = rng.standard_normal((count, *truth.shape), dtype=np.float32)
    scores = (tensors.reshape(count, -1) @ truth.ravel() + rng.standard_normal(count)).astype(
        np.float32
    )

    def ours() -> np.ndarray:
        problem = Problem(Stack.of(tensors), np.ones((count, 1)), scores)
        return expand(problem.solve(problem.start(rank), Penalty(l2=1 / count)).factors)

    def theirs() -> np.ndarray:
        model = CPRegressor(rank, tol=1e-4, reg_W=1, random_state=0, verbose=0)
        return model.fit(tensors, scores).weight_tensor_

    (seconds, found), (peer_seconds, peer_found) = at_best(ours, 3), at_best(theirs, 3)
    errors = (np.linalg.norm(w - truth) / np.linalg.norm(truth) for w in (found, peer_found))
    check = "relative error {:.4f} against {:.4f}".format(*errors)
    return Race(f"Tensor regression, {name}", "tensorly", seconds, peer_seconds, 3, check=check)


def races() -> Iterator[Race]:
    yield from _cp((61, 73, 61, 100), 5)
    yield from _cp((200, 200, 400), 2)
    yield _regression("1,000 of 64x64, rank 2", 1.0 * SHAPES["cross"], 1000, 2)
    box = np.zeros((24, 28, 24))
    box[4:12, 8:18, 10:16] = 1
    yield _regression("1,000 of 24x28x24, rank 1", box, 1000, 1)
