"""Nuisance regressors and head motion, from a scan's confounds file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from brainmine.core.arrays import Array
from brainmine.core.errors import InputError, suggest
from brainmine.formats.denoised import DISPLACEMENT
from brainmine.formats.matrices import read_numbers

HEAD_RADIUS_MM = 50
MOTION = ("trans_x", "trans_y", "trans_z", "rot_x", "rot_y", "rot_z")
FMRIPREP_DEFAULT = ("trans_*", "rot_*", "white_matter", "csf")
FMRIPREP_MARKS = ("std_dvars", "dvars", "a_comp_cor_00")
UNSTEADY = "non_steady_state_outlier*"
COSINES = "cosine*"
EXPANDED = re.compile(r"(.+?)(_derivative1)?(_power2)?", re.DOTALL)
LARGEST = 1e30
# fMRIPrep's names before version 1.2.
OLD_NAMES = dict(zip(("X", "Y", "Z", "RotX", "RotY", "RotZ"), MOTION, strict=True)) | {
    "FramewiseDisplacement": DISPLACEMENT,
    "WhiteMatter": "white_matter",
    "CSF": "csf",
    "GlobalSignal": "global_signal",
    "stdDVARS": "std_dvars",
    "non-stdDVARS": "dvars",
    "aCompCor": "a_comp_cor_",
    "tCompCor": "t_comp_cor_",
    "Cosine": "cosine",
    "NonSteadyStateOutlier": "non_steady_state_outlier",
    "AROMAAggrComp": "aroma_motion_",
}


def _modern(name: str) -> str:
    """Today's spelling of a column's name, or of a pattern of names."""
    family = name.rstrip("0123456789*?[]-")
    if family in OLD_NAMES and (family == name or len(family) > len("RotX")):
        return OLD_NAMES[family] + name.removeprefix(family)
    return name


@dataclass(frozen=True)
class Confounds:
    path: Path
    columns: dict[str, Array]

    @classmethod
    def read(cls, path: Path, frames: int) -> "Confounds":
        table = read_numbers(path, words=True)
        if len(table.values) != frames:
            raise InputError(
                f"{path} has {len(table.values)} rows, but its scan has {frames} volumes. "
                "Give the confounds of this very run, with any dropped volumes dropped here too."
            )
        given = table.names or [str(column + 1) for column in range(table.values.shape[1])]
        names = [_modern(name) for name in given]
        if len(set(names)) < len(names):
            raise InputError(f"{path} has two columns of one name. Rename one.")
        return cls(path, dict(zip(names, table.values.T, strict=True)))

    def matching(self, *patterns: str) -> list[str]:
        return [name for name in self.columns if any(fnmatchcase(name, p) for p in patterns)]

    def choose(self, patterns: Sequence[str] | None) -> list[str]:
        """The named columns; by default motion and tissue from fMRIPrep, or else all."""
        if patterns is None and self.matching(*FMRIPREP_MARKS):
            return self.matching(*FMRIPREP_DEFAULT)
        if patterns is None:
            unused = {DISPLACEMENT, *self.matching(UNSTEADY)}
            return [name for name in self.columns if name not in unused]
        names = []
        for pattern in map(_modern, patterns):
            found = self.matching(pattern) or [pattern] * (self._column(pattern) is not None)
            # Short runs have no cosine columns.
            if not found and not pattern.startswith("cosine"):
                raise InputError(
                    f"{self.path} has no column '{pattern}'. {suggest(pattern, self.columns)}"
                )
            names += found
        return list(dict.fromkeys(names))

    def _column(self, name: str) -> Array | None:
        """A column of the file, or its difference or square, which fMRIPrep adds from 1.4 on."""
        if name in self.columns:
            return self.columns[name].astype(float)
        parts = EXPANDED.fullmatch(name)
        if not parts or parts[1] not in self.columns:
            return None
        values = self._complete(parts[1])
        values = np.diff(values, prepend=np.nan) if parts[2] else values
        return values**2 if parts[3] else values

    def _complete(self, name: str) -> Array:
        """A column whose first row, undefined for a derivative, takes the second's value."""
        values = self._column(name)
        assert values is not None
        undefined = int(len(values) > 1 and np.isnan(values[0]))
        values[0] = values[undefined]
        for row in np.flatnonzero(~(np.abs(values[undefined:]) < LARGEST))[:1]:
            raise InputError(
                f"{self.path} has no number in row {row + undefined + 1} of column {name}. Fill "
                "it, or leave the column out of `confounds`."
            )
        return values

    def regressors(self, names: Sequence[str]) -> Array:
        frames = len(next(iter(self.columns.values())))
        return np.reshape([self._complete(name) for name in names], (len(names), frames)).T

    def _from_second(self, name: str) -> Array:
        return np.r_[np.nan, self._complete(name)[1:]]

    def displacement(self) -> Array | None:
        """Framewise displacement in millimetres (Power et al. 2012); NaN for the first frame."""
        if DISPLACEMENT in self.columns:
            return self._from_second(DISPLACEMENT)
        if not set(MOTION) <= set(self.columns):
            return None
        steps = np.abs(np.diff(self.regressors(MOTION), axis=0))
        return np.r_[np.nan, steps[:, :3].sum(axis=1) + HEAD_RADIUS_MM * steps[:, 3:].sum(axis=1)]

    def kept(
        self, scrub: float | None, std_dvars: float | None = None, min_stretch: int | None = None
    ) -> Array:
        """Frames at steady state, within both limits, and among `min_stretch` such in a row."""
        kept = np.count_nonzero(self.regressors(self.matching(UNSTEADY)), axis=1) == 0
        if scrub is not None:
            if (displacement := self.displacement()) is None:
                raise InputError(
                    f"{self.path} has neither {DISPLACEMENT} nor {', '.join(MOTION)}, which "
                    "`scrub` needs. Add them, or remove `scrub`."
                )
            kept &= ~(displacement > scrub)
        if std_dvars is not None:
            kept &= ~(self._from_second(*self.choose(["std_dvars"])) > std_dvars)
        stretch = np.cumsum(~kept)
        return kept & (np.bincount(stretch, weights=kept)[stretch] >= (min_stretch or 0))
