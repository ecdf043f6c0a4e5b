"""One tensor job in a process of its own, so that its memory can be measured. Prints JSON."""

import json
import re
import sys
import threading
import time
from pathlib import Path

import numpy as np

from scripts.bench._race import at_best, timed
from scripts.common import peak_megabytes

RANK, SWEEPS = 10, 10


def cp(tool: str, path: str) -> dict:
    """The same sweeps from the same start. Each tool has the precision and order it likes best."""
    tensor = np.load(path, mmap_mode="r" if tool == "brainmine" else None)
    rng = np.random.default_rng(1)
    start = [rng.standard_normal((size, RANK)) for size in tensor.shape]
    if tool == "brainmine":
        from brainmine.numerics.multilinear.cp import refine
        from brainmine.numerics.multilinear.stack import Stack

        seconds, fit = at_best(lambda: refine(Stack.of(tensor), start[1:], (), SWEEPS, -1), 2)
        factors = [fit.scores, *fit.factors]
    elif tool == "tensorly":
        from tensorly.decomposition import parafac

        single = np.ones(RANK, np.float32), [factor.astype(np.float32) for factor in start]
        seconds, fit = at_best(lambda: parafac(tensor, RANK, SWEEPS, init=single, tol=0), 2)
        factors = [fit.factors[0] * fit.weights, *fit.factors[1:]]
    else:
        import pyttb

        data, guess = pyttb.tensor(tensor, copy=False), pyttb.ktensor(start)
        seconds, (fit, *_) = at_best(
            lambda: pyttb.cp_als(data, RANK, 0, SWEEPS, init=guess, printitn=0)
        )
        factors = [fit.factor_matrices[0] * fit.weights, *fit.factor_matrices[1:]]
    return {
        "seconds": seconds,
        "megabytes": peak_megabytes(),
        "factors": [f.tolist() for f in factors],
    }


def cohort(method: str, path: str, count: str) -> dict:
    """Preparation and one fit on a mapped cohort. Mapped pages are no working memory."""
    from brainmine.core.cohort import Cohort
    from brainmine.core.target import Target
    from brainmine.core.view import View
    from brainmine.core.voxels import Voxels
    from brainmine.evaluation.validation import Learner
    from brainmine.methods.registry import lookup

    peak = 0.0

    def watch() -> None:
        nonlocal peak
        while True:
            status = Path("/proc/self/status").read_text()
            peak = max(peak, int(re.findall(r"RssAnon:\s*(\d+)", status)[0]) / 1024)
            time.sleep(0.005)

    threading.Thread(target=watch, daemon=True).start()
    images = np.load(path, mmap_mode="r")[: int(count)]
    view = View.of(images.reshape(len(images), -1), Voxels.of_shape(images.shape[1:]))
    model = lookup(method).method(
        rank=3, sweeps=2, starts=1, **{"alpha": 0.01} if method != "cp" else {}
    )
    target = Target.of_scores(images[:, 40:44, 50:54, 40:44].mean(axis=(1, 2, 3)))
    seconds, _ = timed(lambda: Learner(model, Cohort.of({"v": view})).fit(target))
    return {"seconds": seconds, "megabytes": peak}


if __name__ == "__main__":
    print(json.dumps({"cp": cp, "cohort": cohort}[sys.argv[1]](*sys.argv[2:])))
