"""The principal components of some views: all that a ridge-penalised model needs of them."""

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
# From this many samples on, a kernel is decomposed in the precision that scans are stored in.
LARGE_KERNEL = 2000


def _positive_spectrum(matrix: Array) -> tuple[Array, Array]:
    """Eigenvalues and vectors, found in the matrix's precision and returned in double."""
    if matrix.dtype == np.float32:
        from brainmine.numerics.spectrum import single_eigh  # numba is slow to import

        values, vectors = single_eigh(np.asfortranarray(matrix.T))
    else:
        values, vectors = np.linalg.eigh(matrix)
    first = np.searchsorted(values, EIGENVALUE_CUTOFF * max(values[-1], 1), "right")
    return values[first:].astype(float), np.ascontiguousarray(vectors[:, first:], dtype=float)


class Embedding:
    """An exact, label-free rotation of the views onto at most as many axes as samples.

    The nuisance design is projected out, and each view is scaled to the same total
    variance, so that a wide view does not drown a narrow one. Wide data goes through its
    Gram matrix, and narrow data through its features.

    Its training set keeps it. To keep that in turn would leave both to the garbage collector,
    which counts objects and not the gigabytes in them.
    """

    def __init__(self, training: Training) -> None:
        self.nuisance = projection.basis(training.nuisance)
        self.wide = sum(view.width for view in training.raw.views.values()) > len(training)
        self.scales: dict[str, float] = {}
        joined = self._joined(training)
        self.regression = Regression.learn(joined, training.raw, training.adjusted_for)
        joined -= self.nuisance @ (self.nuisance.T @ joined)
        if self.wide:
            # The nuisance gets the eigenvalue -1, so rounding cannot make it pass for an axis.
            joined -= (joined @ self.nuisance + self.nuisance) @ self.nuisance.T
            if len(joined) >= LARGE_KERNEL:
                joined = joined.astype(np.float32)
            self.eigenvalues, self._axes = _positive_spectrum(joined)
            del joined
            # What rounding left of the nuisance would be multiplied by the data's large means.
            self._axes -= self.nuisance @ (self.nuisance.T @ self._axes)
            self.vectors = self._axes
        else:
            self.eigenvalues, self._axes = _positive_spectrum(joined.T @ joined)
            self.vectors = joined @ self._axes / np.sqrt(self.eigenvalues)
        self.roots = np.sqrt(self.eigenvalues)
        self.ridge = HeldOutRidge(
            self.vectors, self.eigenvalues, self.nuisance, training.raw.groups
        )

    @classmethod
    def of(cls, training: Training) -> "Embedding":
        return training.share("embedding", lambda: cls(training))

    def _part(self, training: Training, test: Cohort | None) -> Array:
        (name,) = training.raw.views
        if self.wide:
            return training.products(name, test)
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

    def _joined(self, training: Training, test: Cohort | None = None) -> Array:
        """The views' scaled kernels added up, or their scaled features side by side."""
        names = list(self.scales or training.raw.views)
        parts: list[Array] = []
        for name in names:
            part = self._part(training.only([name]), test)
            if test is None:
                self.scales[name] = self._scale(part) / len(names)
            part *= self.scales[name] if self.wide else np.sqrt(self.scales[name])
            if self.wide and parts:
                parts[0] += part
            else:
                parts.append(part)
        return parts[0] if self.wide else np.hstack(parts)

    @property
    def components(self) -> Array:
        """Training samples x axes."""
        return self.vectors * self.roots

    def embed(self, training: Training, test: Cohort) -> Array:
        """Test samples x axes."""

        def compute() -> Array:
            rotated = (self._joined(training, test) - self.regression.predict(test)) @ self._axes
            return rotated / self.roots if self.wide else rotated

        return training.share((self, test), compute)

    def weights(self, training: Training, coefficients: Array) -> dict[str, Array]:
        """Weights of each view's prepared features that equal these weights of the axes."""
        dual, views = self.vectors @ (coefficients / self.roots[:, None]), training.cohort.views
        return {name: scale * views[name].combine(dual) for name, scale in self.scales.items()}
