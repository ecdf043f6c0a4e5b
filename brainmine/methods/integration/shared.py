"""What the integration methods share: joined views, held-out scores and calibration."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from brainmine.core.arrays import Array
from brainmine.core.cohort import Cohort
from brainmine.core.layouts import Columns
from brainmine.core.target import Target
from brainmine.methods.base import Fit, Predictor
from brainmine.methods.biomarkers import contrast, correlations
from brainmine.methods.linear.predictor import Link, link_for, outputs
from brainmine.methods.training import Training
from brainmine.numerics.calibration import calibrate

CALIBRATION_FOLDS = 3


def joined(cohort: Cohort, views: Iterable[str]) -> Array:
    """The views side by side, for reading only."""
    parts = [cohort.views[name].values for name in views]
    return parts[0] if len(parts) == 1 else np.hstack(parts)


def features_of(cohort: Cohort) -> pd.DataFrame:
    """What each column of the joined views is."""
    parts = (view.layout.features.assign(view=name) for name, view in cohort.views.items())
    return pd.concat(parts, ignore_index=True)


def categories_of(cohort: Cohort) -> list[Array]:
    """For each category of a table, the columns of the joined views that are its indicators."""
    found: list[Array] = []
    start = 0
    for view in cohort.views.values():
        if isinstance(layout := view.layout, Columns):
            columns: dict[str, list[int]] = {}
            for at, (name, source) in enumerate(zip(layout.names, layout.sources, strict=True)):
                if name.startswith(f"{source}="):
                    columns.setdefault(source, []).append(start + at)
            found += map(np.array, columns.values())
        start += view.width
    return found


def effect_table(
    cohort: Cohort, target: Target, columns: Array, effect: Array, **more: Any
) -> pd.DataFrame:
    """Columns of the joined views, ranked by an effect that has no sign and is at least 0."""
    association = correlations(joined(cohort, cohort.views)[:, columns], target.responses)
    task = np.abs(association).argmax(axis=1)
    sizes = contrast(association[np.arange(len(task)), task], task, target)
    table = features_of(cohort).iloc[columns].assign(effect=np.maximum(effect, 0), **more, **sizes)
    return table.iloc[np.argsort(-effect, kind="stable")].reset_index(drop=True)


@dataclass(eq=False, kw_only=True)
class PlainFit(Fit):
    """A finished predictor, with results that are worked out only when asked for."""

    result: Predictor
    rank: Callable[[], pd.DataFrame]
    describe: Callable[[], dict[str, Any]] = dict

    def predictor(self) -> Predictor:
        return self.result

    def biomarkers(self) -> pd.DataFrame:
        return self.rank()

    def files(self) -> dict[str, Any]:
        return self.describe()


def labelled(training: Training, target: Target) -> tuple[Training, Target, Cohort]:
    """The rows that have a target, that target, and the other rows."""
    known = ~np.isnan(target.values[:, 0])
    rows = np.flatnonzero(known)
    return training if known.all() else training[rows], target[rows], training.raw[~known]


def inner_splits(
    training: Training, target: Target, count: int
) -> Iterator[tuple[Training, Target, Array]]:
    """Inner training sets, prepared afresh, with their targets and held-out rows."""
    for train, test in training.inner_folds(target, count):
        yield training[train], target[train], test


def log_odds(scores: Array) -> Array:
    """From log probabilities, up to a constant per row, to the columns of `Target.responses`."""
    if scores.shape[-1] == 2:
        return scores[..., 1:] - scores[..., :1]
    return scores - scores.mean(axis=-1, keepdims=True)


def linked(predicted: Array, link: Link, floor: float = 1e-100) -> Array:
    """The scores that give these outputs."""
    return log_odds(np.log(np.maximum(predicted, floor))) if link == "classes" else predicted


class Scorer(Predictor):
    """A classifier whose log odds stay distinct where its probabilities round to 0 or 1."""

    @abstractmethod
    def scores(self, cohort: Cohort) -> Array:
        """Samples x responses."""

    def predict(self, cohort: Cohort) -> Array:
        return outputs(self.scores(cohort), "classes")


def scores_of(predictor: Predictor, cohort: Cohort, link: Link) -> Array:
    if isinstance(predictor, Scorer):
        return predictor.scores(cohort)
    return linked(predictor.predict(cohort), link)


@dataclass(frozen=True, eq=False)
class Rescaled(Predictor, tag="rescaled"):
    """`link(slope * scores + intercept)`."""

    predictor: Predictor
    slope: float
    intercept: Array
    link: Link

    def outputs(self, scores: Array) -> Array:
        return outputs(self.slope * scores + self.intercept, self.link)

    def predict(self, cohort: Cohort) -> Array:
        return self.outputs(scores_of(self.predictor, cohort, self.link))


def rescaling(scores: Array, target: Target) -> tuple[float, Array]:
    """The positive slope, and the intercept, that suit held-out scores best."""
    responses = target.responses
    if target.has_classes:
        slopes, weights = calibrate(scores[None], np.ones((len(scores), 1)), responses[None])
        return float(slopes[0]), weights[0, 0]
    centred = scores - scores.mean(axis=0)
    slope = max(np.vdot(centred, responses) / (np.vdot(centred, centred) or np.inf), 1e-3)
    return float(slope), (responses - slope * scores).mean(axis=0)


def calibrated(fit: PlainFit, learn: Callable[[Training, Target], Predictor]) -> PlainFit:
    """Rescale a fit by what `learn`, its whole recipe, scores on rows that it has not seen."""
    training, target, link = fit.training, fit.target, link_for(fit.target)
    scores = np.zeros(target.responses.shape)
    for inner, known, test in inner_splits(training, target, CALIBRATION_FOLDS):
        if np.ptp(known.values):
            scores[test] = scores_of(learn(inner, known), inner.prepare(training.raw[test]), link)
    result = Rescaled(fit.result, *rescaling(scores, target), link)
    return replace(fit, result=result, held_out=result.outputs(scores))
