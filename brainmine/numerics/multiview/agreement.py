"""Ridge regression on several views, with a penalty on their disagreement."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve

from brainmine.core.arrays import Array


class Agreement:
    """`|T - sum f_v|^2 + agreement sum over pairs |f_u - f_v|^2 + penalty sum |w_v|^2`.

    Each view's fit is `f_v = K_v a_v`. At the minimum, `(penalty + agreement m K_v) a_v` is the
    same for all m views, so one system of the samples' size gives them all.
    """

    def __init__(self, kernels: Sequence[Array], targets: Array) -> None:
        self.targets, self.spectra = targets, []
        for kernel in kernels:
            values, vectors = np.linalg.eigh(kernel)
            kept = values > 1e-9 * max(values[-1], 0)
            self.spectra.append((values[kept], vectors[:, kept]))

    def solve(self, penalty: float, agreement: float) -> list[Array]:
        """Each view's dual weights, for an `agreement` from 0 to 1."""
        pull, shared = agreement * len(self.spectra), self.targets
        if agreement < 1:
            roots = np.hstack([u * np.sqrt(s / (penalty + pull * s)) for s, u in self.spectra])
            roots *= np.sqrt(1 - agreement)
            if roots.shape[1] < len(roots):  # narrow views have a smaller system (Woodbury)
                system = np.eye(roots.shape[1]) + roots.T @ roots
                shared = shared - roots @ solve(system, roots.T @ shared, assume_a="pos")
            else:
                shared = solve(np.eye(len(roots)) + roots @ roots.T, shared, assume_a="pos")
        return [u @ (u.T @ shared / (penalty + pull * s)[:, None]) for s, u in self.spectra]
