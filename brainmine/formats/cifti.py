"""CIFTI-2 files: dense and parcellated series, and dense labels."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

import numpy as np
from nibabel import Nifti2Header, cifti2
from nibabel.arrayproxy import ArrayProxy

from brainmine.core.errors import InputError
from brainmine.formats.nifti import DAMAGE

KINDS = {
    "dtseries": (cifti2.SeriesAxis, cifti2.BrainModelAxis),
    "ptseries": (cifti2.SeriesAxis, cifti2.ParcelsAxis),
    "dlabel": (cifti2.LabelAxis, cifti2.BrainModelAxis),
}
SUFFIXES = (*KINDS, "dconn", "pconn", "dscalar", "pscalar")
FAULTS = (*DAMAGE, ExpatError, cifti2.Cifti2HeaderError, LookupError, TypeError)


def cifti_kind(path: Path) -> str | None:
    return next((kind for kind in SUFFIXES if path.name.lower().endswith(f".{kind}.nii")), None)


@dataclass(frozen=True)
class Cifti:
    path: Path
    rows: Any
    """nibabel's axis of frames or label maps."""
    columns: Any
    """That of places or parcels."""
    values: ArrayProxy

    @classmethod
    def open(cls, path: Path, *kinds: str) -> "Cifti":
        """The headers are read apart, since `nibabel.load` refuses files whose unused voxel
        sizes are not positive, such as Schaefer's."""
        if (kind := cifti_kind(path)) not in kinds:
            raise InputError(f"{path} is a CIFTI {kind}. Give a {' or '.join(kinds)} file.")
        try:
            with path.open("rb") as stream:
                header = Nifti2Header.from_fileobj(stream, check=False)
            codes = header.extensions.get_codes()
            described = header.extensions[codes.index(32)].get_content()
            axes = described.get_axis(0), described.get_axis(1)
            values = ArrayProxy(str(path), header, mmap=False).reshape(tuple(map(len, axes)))
            if path.stat().st_size < values.offset + values.dtype.itemsize * np.prod(values.shape):
                raise EOFError("it ends early")
        except FAULTS as error:
            raise InputError(
                f"{path} is not a whole CIFTI-2 file ({error}). Fetch or export it again."
            ) from None
        if tuple(map(type, axes)) != KINDS[kind]:
            raise InputError(f"{path} does not hold what a {kind} does. Correct its name.")
        return cls(path, *axes, values)

    @property
    def header_tr(self) -> float:
        return round(float(self.rows.step), 6) if self.rows.unit == "SECOND" else 0.0
