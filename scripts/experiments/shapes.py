"""Tensor regression recovers 64 x 64 shapes from noise images, after Zhou, Li and Zhu (2013)."""

import numpy as np

from brainmine.core.cohort import Cohort
from brainmine.core.layouts import Columns
from brainmine.core.target import Target
from brainmine.core.view import View
from brainmine.core.voxels import Voxels
from brainmine.evaluation.validation import Learner
from brainmine.methods.preparation import Preparation
from brainmine.methods.tensors.supervised import TensorRegression

ROW, COLUMN = np.indices((64, 64)) - 31.5
BAR = (abs(ROW) < 4) & (abs(COLUMN) < 16)
SHAPES = {
    "square": (abs(ROW) < 8) & (abs(COLUMN) < 8),
    "T": np.roll(BAR, -12, axis=0) | BAR.T,
    "cross": BAR | BAR.T,
    "disc": np.hypot(ROW, COLUMN) < 12,
    "triangle": (ROW < 12) & (2 * abs(COLUMN) < ROW + 12),
}


def simulate(shape: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Flat images, five covariates of coefficient 1, and scores with unit noise."""
    rng = np.random.default_rng(0)
    images, covariates = rng.standard_normal((count, shape.size)), rng.standard_normal((count, 5))
    scores = images @ shape.ravel() + covariates.sum(axis=1) + rng.standard_normal(count)
    return images, covariates, scores


def recover(
    shape: np.ndarray, count: int, unit: float = 1, starts: int = 3
) -> tuple[int, float, float]:
    """The rank that BIC chooses, its relative error, and that of a flattened minimum-norm fit."""
    (images, covariates, scores), names = simulate(shape, count), tuple("abcde")
    cohort = Cohort.of(
        {"v": View.of(images, Voxels.of_shape(shape.shape))},
        variables=View.of(covariates, Columns.named(names)),
    )
    model = TensorRegression(penalty="none", choose="bic", starts=starts)
    fit = Learner(model, cohort, Preparation(covariates=names)).fit(Target.of_scores(unit * scores))
    design = np.hstack([images, covariates])
    flattened = images.T @ np.linalg.solve(design @ design.T, scores)
    errors = np.linalg.norm([fit.weights[:, 0] / unit, flattened] - 1.0 * shape.ravel(), axis=1)
    return fit.tuned["rank"][0], *errors / np.linalg.norm(shape)


def tables() -> dict[str, list[dict]]:
    header = ("Shape", "Samples", "Rank by BIC", "Relative error", "Flattened fit's error")
    rows = [
        dict(zip(header, (name, count, *recover(shape, count)), strict=True))
        for name, shape in SHAPES.items()
        for count in (500, 1000)
    ]
    return {"tensor shapes": rows}
