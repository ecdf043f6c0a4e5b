"""What workers do for a model: folds, permutations, the final fit and resamples."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from brainmine.core.target import Target
from brainmine.evaluation import replication
from brainmine.evaluation.metrics import loss
from brainmine.evaluation.resampling import Shuffler
from brainmine.evaluation.shift import FeatureReference, subgroups
from brainmine.evaluation.validation import Fold, Learner
from brainmine.pipeline.paths import path_file
from brainmine.pipeline.saved import SavedModel, SavedView, model_files
from brainmine.pipeline.units import Result

MOST_LISTED = 100_000


def predict_fold(output: str, learner: Learner, target: Target, fold: Fold) -> Result:
    fit = fold.fit(learner, target)
    inner = None if fit.held_out is None or learner.unlabelled else loss(fit.target, fit.held_out)
    outputs = fit.predict(test := fold.test_cohort(learner))
    if not np.isfinite(outputs).all():
        raise FloatingPointError("the model's predictions are not finite")
    paths = path_file(output, [fit.path(test)])
    info = {"tuned": fit.tuned, "details": fit.details, "inner_loss": inner}
    return Result({output: outputs} | paths, info | {"has_path": bool(paths)})


def choose_in_fold(learner: Learner, target: Target, fold: Fold) -> Result:
    return Result(info={"inner_loss": fold.inner_loss(learner, target)})


def permute_fold(
    output: str, learner: Learner, shuffler: Shuffler, numbers: range, fold: Fold
) -> Result:
    """Permutation 0 is the real target, which goes through the very same steps."""
    return Result({output: fold.predict_many(learner, shuffled_targets(shuffler, numbers))})


def shuffled_targets(shuffler: Shuffler, numbers: range) -> list[Target]:
    return [shuffler.target] * (0 in numbers) + shuffler.targets(n for n in numbers if n)


def fit_everyone(
    cache: str,
    folder: str,
    learner: Learner,
    target: Target,
    model: dict[str, Any],
    views: dict[str, dict],
) -> Result:
    """`model` and `views` hold the parts of the saved model that are known before the fit."""
    fit, cohort = learner.fit(target), learner.cohort
    groups, saved_views = subgroups(cohort, target), {}
    files: dict[str, Any] = {}
    for name, view in views.items():
        sources: dict[str, Path] = view["attachments"]
        names = {key: f"{name}-{key}{''.join(p.suffixes[-2:])}" for key, p in sources.items()}
        files |= {f"{folder}/{names[key]}": path.read_bytes() for key, path in sources.items()}
        reference = FeatureReference.of(cohort.views[name], groups)
        saved_views[name] = SavedView(
            view["recipe"], names, view["layout"], view["form"], reference
        )
    saved = SavedModel(**model, views=saved_views, predictor=fit.pipeline())
    saved = replace(saved, parameters=saved.parameters | fit.tuned)
    biomarkers = fit.biomarkers().iloc[:MOST_LISTED]
    files |= model_files(saved, cache) | {f"{cache}/biomarkers.tsv": biomarkers}
    files |= {f"{folder}/{name}": content for name, content in fit.files().items()}
    info = {"tuned": fit.tuned, "details": fit.details, "has_biomarkers": len(biomarkers) > 0}
    return Result(files, info)


def bootstrap(output: str, learner: Learner, target: Target, numbers: Sequence[int]) -> Result:
    top, selections, paths = replication.top_count(learner), [], []
    for number in numbers:
        fit = replication.bootstrap_fit(learner, target, number)
        selections.append(replication.selections(fit, top))
        paths.append(fit.path())
    return Result({output: selections} | path_file(output, paths))


def split_halves(
    output: str, learner: Learner, shuffler: Shuffler, numbers: Sequence[int]
) -> Result:
    return Result({output: [replication.split_half(learner, shuffler, n) for n in numbers]})
