"""Ridge regression in the eigenbasis of its kernel, with exact leave-group-out residuals."""

from functools import cached_property

import numpy as np

from brainmine.core.arrays import Array, members

# A group that alone determines an unpenalised term has no held-out residual: it gets zero.
SINGULAR_GUARD = 1e-10
CACHED_VALUES = 1 << 16


class HeldOutRidge:
    """Residuals of `min |y - N b - X w|^2 + alpha |w|^2` refitted without each group.

    `nuisance` is an orthonormal basis of N. `vectors` and `eigenvalues` decompose XX'
    after N is projected out of X. With hat matrix H, a group's held-out residuals are
    `inv(I - H)[group, group] @ ((I - H) y)[group]`, so nothing is refitted.
    """

    def __init__(self, vectors: Array, eigenvalues: Array, nuisance: Array, groups: Array) -> None:
        self.vectors, self.eigenvalues, self.nuisance = vectors, eigenvalues, nuisance
        self.groups = groups
        self._inverses: dict[float, list[Array]] = {}

    @cached_property
    def _batches(self) -> list[Array]:
        """Groups x members, for groups of each size."""
        rows = members(self.groups)
        sizes = sorted({len(group) for group in rows})
        return [np.array([g for g in rows if len(g) == size]) for size in sizes]

    @cached_property
    def _rough_vectors(self) -> Array:
        return self.vectors.astype(np.float32)

    def project(self, responses: Array) -> Array:
        return np.vstack([self.nuisance.T @ responses, self.vectors.T @ responses])

    def _hat_blocks(self, batch: Array, shrinkage: Array) -> Array:
        """H within each group of a batch."""
        runs = np.array_split(batch, 1 + batch.size * len(shrinkage) // CACHED_VALUES)
        blocks = [(rows * shrinkage) @ rows.mT for rows in (self.vectors[run] for run in runs)]
        return np.concatenate(blocks) + self.nuisance[batch] @ self.nuisance[batch].mT

    def _block_inverses(self, alpha: float, shrinkage: Array) -> list[Array]:
        if alpha not in self._inverses:
            hats = (self._hat_blocks(batch, shrinkage) for batch in self._batches)
            self._inverses[alpha] = [
                np.linalg.inv((1 + SINGULAR_GUARD) * np.eye(hat.shape[1]) - hat) for hat in hats
            ]
        return self._inverses[alpha]

    def residuals(
        self, responses: Array, projected: Array, alpha: float, rough: bool = False
    ) -> Array:
        """Held-out residuals (samples x responses). An infinite alpha fits N alone.

        `rough` fits X in single precision, which is twice as fast and enough to compare alphas.
        """
        shrinkage, free = self.eigenvalues / (self.eigenvalues + alpha), self.nuisance.shape[1]
        errors = responses - self.nuisance @ projected[:free]
        if shrinkage.any():
            vectors = self._rough_vectors if rough else self.vectors
            errors -= vectors @ (shrinkage[:, None] * projected[free:]).astype(vectors.dtype)
        for batch, inverse in zip(
            self._batches, self._block_inverses(alpha, shrinkage), strict=True
        ):
            if batch.size == len(batch) == len(errors):
                errors[batch[:, 0]] *= inverse[:, 0]
            else:
                errors[batch] = inverse @ errors[batch]
        return errors

    def coefficients(self, projected: Array, alphas: Array) -> Array:
        """Weights on the principal components `vectors * sqrt(eigenvalues)`, per response."""
        eigenvalues = self.eigenvalues[:, None]
        return np.sqrt(eigenvalues) / (eigenvalues + alphas) * projected[self.nuisance.shape[1] :]


def ridge_path(
    features: Array, free: Array, responses: Array, alphas: Array
) -> tuple[Array, Array]:
    """Weights of `features`, and of unpenalised columns orthogonal to them, for each alpha."""
    left, singular, right = np.linalg.svd(features, full_matrices=False)
    shrinkage = singular / (singular**2 + alphas[:, None])
    weights = right.T @ (shrinkage[:, :, None] * (left.T @ responses))
    intercepts = np.linalg.lstsq(free, responses)[0]
    return weights, np.broadcast_to(intercepts, (len(alphas), *intercepts.shape))
