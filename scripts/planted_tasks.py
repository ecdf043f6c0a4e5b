"""Regional measures and cognitive scores with planted structure, in the sizes of ADNI-1."""

import numpy as np

PEOPLE, TASKS, BATTERIES = 800, 20, 4
SIZES = [4] * 68 + [1] * 47
"""Four measures of each cortical region and one of each other structure: 319 in all."""


def planted_tasks(seed: int = 0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Features, scores, and each feature's region.

    The scores form four batteries of five. A battery depends on six regions of its own, through
    all their measures. Its scores have nearly the same weights, one of them with the sign
    reversed; features explain 35% of a score, and a fifth of it is noise shared by the battery.
    """
    rng, regions = np.random.default_rng(seed), np.repeat(np.arange(len(SIZES)), SIZES)
    features = (
        0.45 * rng.standard_normal((PEOPLE, 1))
        + 0.6 * rng.standard_normal((PEOPLE, len(SIZES)))[:, regions]
        + 0.66 * rng.standard_normal((PEOPLE, len(regions)))
    )
    batteries = np.arange(TASKS) * BATTERIES // TASKS
    causes = rng.choice(len(SIZES), (BATTERIES, 6), replace=False)
    used = np.column_stack([np.isin(regions, own) for own in causes])
    weights = rng.standard_normal(used.shape)[:, batteries]
    weights = (weights + 0.2 * rng.standard_normal(weights.shape)) * used[:, batteries]
    signal = features @ weights
    scores = (
        np.sqrt(0.35) * signal / signal.std(axis=0)
        + np.sqrt(0.2) * rng.standard_normal((PEOPLE, BATTERIES))[:, batteries]
        + np.sqrt(0.45) * rng.standard_normal((PEOPLE, TASKS))
    )
    return features, scores * np.where(np.arange(TASKS) % 5 == 4, -1, 1), regions
