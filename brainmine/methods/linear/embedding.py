"""The principal components of some views: all that a ridge-penalised model needs of them."""

from functools import cached_property

import numpy as np

from brainmine.core.arrays import Array
from brainmine.core.cohort import Cohort
from brainmine.methods.preparation import Regression
from brainmine.methods.training import Training
from brainmine.numerics import projection
from brainmine.numerics.ridge import HeldOutRidge

EIGENVALUE_CUTOFF = 1e-9
# Below this share of its raw size, a view's variance is rounding error.
LEAST_VARIANCE = 1e-6


class Embedding:
    """An exact, label-free rotation of the views onto at most as many axes as samples.

    The nuisance design is projected out, and each view is scaled to the same total
    variance, so that a wide view does not drown a narrow one. Wide data goes through its
    Gram matrix, and narrow data through its features.
    """

    def __init__(self, training: Training) -> None:
        self.training = training
        self.nuisance = projection.basis(training.nuisance)
        views = training.raw.views
        self.wide = sum(view.width for view in views.values()) > len(training)
        parts = {name: self._part(name) for name in views}
        self.scales = {name: self._scale(part) / len(views) for name, part in parts.items()}
        joined = self._join(parts)
        self.regression = Regression.learn(joined, training.raw, training.adjusted_for)
        joined -= self.nuisance @ (self.nuisance.T @ joined)
        if self.wide:
            # The nuisance gets the eigenvalue -1, so rounding cannot make it pass for an axis.
            joined -= (joined @ self.nuisance + self.nuisance) @ self.nuisance.T
            eigenvalues, vectors = np.linalg.eigh(joined)
        else:
            eigenvalues, vectors = np.linalg.eigh(joined.T @ joined)
        kept = eigenvalues > EIGENVALUE_CUTOFF * max(eigenvalues[-1], 1)
        self.eigenvalues, vectors = eigenvalues[kept], vectors[:, kept]
        self.roots = np.sqrt(self.eigenvalues)
        self.vectors = vectors if self.wide else joined @ vectors / self.roots
        self.rotation = vectors / self.roots if self.wide else vectors

    @classmethod
    def of(cls, training: Training) -> "Embedding":
        return training.share("embedding", lambda: cls(training))

    def _part(self, name: str, test: Cohort | None = None) -> Array:
        if self.wide:
            return self.training.products(name, test)
        training = self.training.only([name])
        cohort = training.cohort if test is None else training.prepare(test)
        return cohort.views[name].values.astype(float)

    def _scale(self, part: Array) -> float:
        """The factor that gives a view's kernel a mean diagonal of 1."""
        removed = self.nuisance.T @ part
        if self.wide:
            total, lost = np.trace(part), np.vdot(removed, self.nuisance.T)
        else:
            total, lost = np.vdot(part, part), np.vdot(removed, removed)
        return len(part) / (total - lost) if total - lost > LEAST_VARIANCE * total else 0.0

    def _join(self, parts: dict[str, Array]) -> Array:
        if self.wide:
            first, *rest = (self.scales[name] * part for name, part in parts.items())
            return sum(rest, first)
        return np.hstack([np.sqrt(self.scales[name]) * part for name, part in parts.items()])

    @property
    def components(self) -> Array:
        """Training samples x axes."""
        return self.vectors * self.roots

    def embed(self, test: Cohort) -> Array:
        """Test samples x axes."""

        def compute() -> Array:
            joined = self._join({name: self._part(name, test) for name in self.scales})
            return (joined - self.regression.predict(test)) @ self.rotation

        return self.training.share(("embedded", test), compute)

    def weights(self, coefficients: Array) -> dict[str, Array]:
        """Weights of each view's prepared features that equal these weights of the axes."""
        dual = self.vectors @ (coefficients / self.roots[:, None])
        views = self.training.cohort.views.items()
        return {name: self.scales[name] * view.combine(dual) for name, view in views}

    @cached_property
    def ridge(self) -> HeldOutRidge:
        return HeldOutRidge(self.vectors, self.eigenvalues, self.nuisance, self.training.raw.groups)
