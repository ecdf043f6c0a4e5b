"""A scan with planted nodes, whose masks are a little off."""

from dataclasses import dataclass

import numpy as np

from brainmine.core.arrays import Array

SHAPE = (24, 16, 9)
CENTRES = np.array([(x, y, 4) for x in (4, 11, 18) for y in (4, 11)])
RADIUS = 2.5


def _ball(centre: Array) -> Array:
    return np.linalg.norm(np.moveaxis(np.indices(SHAPE), 0, -1) - centre, axis=-1) <= RADIUS


@dataclass(frozen=True)
class PlantedNodes:
    scan: Array
    courses: Array
    """Time x nodes. Nodes 1 and 2 are connected, as are 3 and 4."""
    nodes: Array
    masks: Array
    """Like `nodes`, nodes x the grid."""

    @classmethod
    def draw(
        cls, rng: np.random.Generator, shift: int = 2, noise: float = 2.0, frames: int = 150
    ) -> "PlantedNodes":
        """Six balls of signal in white noise, with masks that are `shift` voxels to the right."""
        courses = rng.standard_normal((frames, len(CENTRES)))
        courses[:, [1, 3]] = 0.6 * courses[:, [0, 2]] + 0.8 * courses[:, [1, 3]]
        nodes = np.array([_ball(centre) for centre in CENTRES])
        masks = np.array([_ball(centre) for centre in CENTRES + np.array([shift, 0, 0])])
        scan = np.tensordot(nodes, courses, (0, 1)) + noise * rng.standard_normal((*SHAPE, frames))
        return cls(100 + scan, courses, nodes, masks)
