"""Ridge regression in the eigenbasis of its kernel, with exact leave-group-out residuals."""

from functools import cached_property

import numpy as np

from brainmine.core.arrays import Array, members

# A group that alone determines an unpenalised term has no held-out residual: it gets zero.
SINGULAR_GUARD = 1e-10


class HeldOutRidge:
    """Residuals of `min |y - N b - X w|^2 + alpha |w|^2` refitted without each group.

    `nuisance` is an orthonormal basis of N. `vectors` and `eigenvalues` decompose XX'
    after N is projected out of X. With hat matrix H, a group's held-out residuals are
    `inv(I - H)[group, group] @ ((I - H) y)[group]`, so nothing is refitted.
    """

    def __init__(self, vectors: Array, eigenvalues: Array, nuisance: Array, groups: Array) -> None:
        self.vectors = np.hstack([nuisance, vectors])
        self.eigenvalues = eigenvalues
        self.unpenalised = nuisance.shape[1]
        rows = members(groups)
        sizes = sorted({len(group) for group in rows})
        self.batches = [np.array([g for g in rows if len(g) == size]) for size in sizes]
        self._inverses: dict[float, list[Array]] = {}

    def project(self, responses: Array) -> Array:
        return self.vectors.T @ responses

    def _hat_spectrum(self, alpha: float) -> Array:
        shrunk = np.empty(0) if np.isinf(alpha) else self.eigenvalues / (self.eigenvalues + alpha)
        return np.concatenate([np.ones(self.unpenalised), shrunk])

    def _block_inverses(self, alpha: float) -> list[Array]:
        if alpha not in self._inverses:
            roots = np.sqrt(self._hat_spectrum(alpha))
            blocks = (self.vectors[batch, : len(roots)] * roots for batch in self.batches)
            self._inverses[alpha] = [
                np.linalg.inv((1 + SINGULAR_GUARD) * np.eye(block.shape[1]) - block @ block.mT)
                for block in blocks
            ]
        return self._inverses[alpha]

    @cached_property
    def _rough_vectors(self) -> Array:
        return self.vectors[:, self.unpenalised :].astype(np.float32)

    def residuals(
        self, responses: Array, projected: Array, alpha: float, rough: bool = False
    ) -> Array:
        """Held-out residuals (samples x responses). An infinite alpha fits N alone.

        `rough` fits X in single precision, which is twice as fast and enough to compare alphas.
        """
        spectrum, free = self._hat_spectrum(alpha), self.unpenalised
        errors = responses - self.vectors[:, :free] @ projected[:free]
        if len(spectrum) > free:
            vectors = self._rough_vectors if rough else self.vectors[:, free:]
            errors -= vectors @ (spectrum[free:, None] * projected[free:]).astype(vectors.dtype)
        for batch, inverse in zip(self.batches, self._block_inverses(alpha), strict=True):
            if batch.size == len(batch) == len(errors):
                errors[batch[:, 0]] *= inverse[:, 0]
            else:
                errors[batch] = inverse @ errors[batch]
        return errors

    def coefficients(self, projected: Array, alphas: Array) -> Array:
        """Weights on the principal components `vectors * sqrt(eigenvalues)`, per response."""
        eigenvalues = self.eigenvalues[:, None]
        return np.sqrt(eigenvalues) / (eigenvalues + alphas) * projected[self.unpenalised :]


def ridge_path(
    features: Array, free: Array, responses: Array, alphas: Array
) -> tuple[Array, Array]:
    """Weights of `features`, and of unpenalised columns orthogonal to them, for each alpha."""
    left, singular, right = np.linalg.svd(features, full_matrices=False)
    shrinkage = singular / (singular**2 + alphas[:, None])
    weights = right.T @ (shrinkage[:, :, None] * (left.T @ responses))
    intercepts = np.linalg.lstsq(free, responses)[0]
    return weights, np.broadcast_to(intercepts, (len(alphas), *intercepts.shape))
