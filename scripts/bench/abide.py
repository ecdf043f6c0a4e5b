"""The whole ABIDE run, and what permutations add to it."""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import yaml

from brainmine.evaluation.metrics import primary
from brainmine.evaluation.resampling import Shuffler
from brainmine.evaluation.validation import Learner, folds_of, gather, out_of_fold, permutation_test
from brainmine.pipeline.fit import BATCHED_BLOCK, blocks
from brainmine.pipeline.model_work import shuffled_targets
from brainmine.pipeline.run import Run
from scripts.bench._race import Race, python, timed
from scripts.common import CONFIGS, DATA


def _study(folder: Path, views: list[str]) -> Path:
    keys = yaml.safe_load((CONFIGS / "abide.yaml").read_text().replace("../data", str(DATA)))
    keys["views"] = {name: keys["views"][name] for name in views}
    keys["analyses"]["autism"] |= {"mine": [], "models": ["auto"], "permutations": 0, "halves": 0}
    folder.mkdir()
    (folder / "study.yaml").write_text(yaml.safe_dump(keys | {"output": "."}))
    return folder


def _permutations(folder: Path) -> Race:
    problem = Run.from_file(folder / "study.yaml").execute("mine").problems["autism"]
    learner = Learner(*problem.setting(problem.analysis.models[0])[:3])
    target, split = problem.target, problem.splits[0]

    def evaluate() -> float:
        for view in learner.cohort.views.values():
            vars(view.matrix).pop("products", None)  # both sides pay for the Gram matrix
        outputs = [
            fold.fit(learner, target).predict(fold.test_cohort(learner)) for fold in folds_of(split)
        ]
        return primary(out_of_fold(target, split, gather(split, outputs)))

    def permute() -> dict:
        for view in learner.cohort.views.values():
            vars(view.matrix).pop("products", None)
        shuffler = Shuffler.of(learner.cohort, target, 0, within=split)
        batches = [shuffled_targets(shuffler, numbers) for numbers in blocks(1000, BATCHED_BLOCK)]
        outputs = [
            np.concatenate([fold.predict_many(learner, batch) for batch in batches])
            for fold in folds_of(split)
        ]
        return permutation_test(
            learner, [t for batch in batches for t in batch], split, gather(split, outputs)
        )

    (once, auc), (many, test) = timed(evaluate, 2), timed(permute, 2)
    check = f"AUC {auc:.4f} and {test['observed']:.4f}"
    return Race("999 permutations of nested `auto`", "1 evaluation", many, once, 0.2, check=check)


def races() -> Iterator[Race]:
    with tempfile.TemporaryDirectory() as name:
        for attempt in ("warm-up", "timed"):  # so that both sides find the files in memory
            folder = _study(Path(name) / attempt, ["fmri"])
            ours = python("-m", "brainmine", "fit", folder)[0]
        auc = json.loads((folder / "analyses/autism/models/auto/metrics.json").read_text())["auc"]
        yield _permutations(folder)
        theirs, peer_auc = python("-m", "scripts.bench._abide_job")
        check = f"AUC {auc:.3f} against {float(peer_auc):.3f}"
        yield Race(
            "ABIDE, files to scores, whole command",
            "nilearn tangent, LogisticRegressionCV",
            ours,
            theirs,
            10,
            check=check,
        )
