"""Nuisance regressors and head motion, from a scan's confounds file."""

from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from brainmine.core.arrays import Array
from brainmine.core.errors import InputError, suggest
from brainmine.formats.matrices import read_numbers

HEAD_RADIUS_MM = 50
MOTION = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")
DISPLACEMENT = "framewise_displacement"
FMRIPREP_DEFAULT = ("trans_*", "rot_*", "white_matter", "csf")
FMRIPREP_MARKS = ("std_dvars", "dvars", "a_comp_cor_00", "stdDVARS")
UNSTEADY = ("non_steady_state_outlier*", "NonSteadyStateOutlier*")
# fMRIPrep's names before version 1.2.
OLD_NAMES = dict(zip(("X", "Y", "Z", "RotX", "RotY", "RotZ"), MOTION, strict=True)) | {
    "FramewiseDisplacement": DISPLACEMENT,
    "WhiteMatter": "white_matter",
    "CSF": "csf",
    "GlobalSignal": "global_signal",
}


@dataclass(frozen=True)
class Confounds:
    path: Path
    columns: dict[str, Array]

    @classmethod
    def read(cls, path: Path, frames: int) -> "Confounds":
        table = read_numbers(path)
        if len(table.values) != frames:
            raise InputError(
                f"{path} has {len(table.values)} rows, but its scan has {frames} volumes. "
                "Give the confounds of this very run, with any dropped volumes dropped here too."
            )
        names = table.names or [str(column + 1) for column in range(table.values.shape[1])]
        if len(set(names)) < len(names):
            raise InputError(f"{path} has two columns of one name. Rename one.")
        names = [OLD_NAMES.get(name, name) for name in names]
        return cls(path, dict(zip(names, table.values.T, strict=True)))

    def _matching(self, patterns: Sequence[str]) -> list[str]:
        return [name for name in self.columns if any(fnmatchcase(name, p) for p in patterns)]

    def choose(self, patterns: Sequence[str] | None) -> list[str]:
        """The named columns; by default motion and tissue from fMRIPrep, or else all."""
        if patterns is None and self._matching(FMRIPREP_MARKS):
            return self._matching(FMRIPREP_DEFAULT)
        if patterns is None:
            unused = {DISPLACEMENT, *self._matching(UNSTEADY)}
            return [name for name in self.columns if name not in unused]
        patterns = [OLD_NAMES.get(pattern, pattern) for pattern in patterns]
        for pattern in patterns:
            # Short runs have no cosine columns.
            if not self._matching([pattern]) and not pattern.casefold().startswith("cosine"):
                raise InputError(
                    f"{self.path} has no column '{pattern}'. {suggest(pattern, self.columns)}"
                )
        return self._matching(patterns)

    def _complete(self, name: str) -> Array:
        """A column whose first row, undefined for a derivative, takes the second's value."""
        values = self.columns[name].astype(float)
        if np.isnan(values[0]):
            values[0] = values[1]
        for row in np.flatnonzero(~np.isfinite(values[1:]))[:1]:
            raise InputError(
                f"{self.path} has no value in row {row + 2} of column {name}. Fill it, or leave "
                "the column out of `confounds`."
            )
        return values

    def regressors(self, names: Sequence[str]) -> Array:
        frames = len(next(iter(self.columns.values())))
        return np.reshape([self._complete(name) for name in names], (len(names), frames)).T

    def displacement(self) -> Array | None:
        """Framewise displacement in millimetres (Power et al. 2012); NaN for the first frame."""
        if DISPLACEMENT in self.columns:
            return np.r_[np.nan, self._complete(DISPLACEMENT)[1:]]
        if not set(MOTION) <= set(self.columns):
            return None
        steps = np.abs(np.diff(self.regressors(MOTION), axis=0))
        return np.r_[np.nan, steps[:, :3].sum(axis=1) + HEAD_RADIUS_MM * steps[:, 3:].sum(axis=1)]

    def kept(self, scrub: float | None) -> Array:
        """Frames at steady state that moved no more than `scrub` millimetres."""
        kept = np.count_nonzero(self.regressors(self._matching(UNSTEADY)), axis=1) == 0
        if scrub is None:
            return kept
        if (displacement := self.displacement()) is None:
            raise InputError(
                f"{self.path} has neither {DISPLACEMENT} nor {', '.join(MOTION)}, which `scrub` "
                "needs. Add them, or remove `scrub`."
            )
        return kept & ~(displacement > scrub)
