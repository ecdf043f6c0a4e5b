"""NIfTI images: headers through nibabel, and 4D data one volume at a time."""

import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from isal import igzip, isal_zlib
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError

from brainmine.core.arrays import Array
from brainmine.core.errors import InputError

SECONDS_PER_UNIT = {0: 1.0, 8: 1.0, 16: 1e-3, 24: 1e-6}
TIME_UNIT_BITS = 0x38
PLAUSIBLE_TR = (0.05, 20.0)
IMAGES = (".nii", ".nii.gz")
HEADER_BYTES = 540
CIFTI_INTENTS = range(3000, 3100)
MAX_VOXELS = 1 << 28
MAX_FRAMES = 100_000
# Deflate cannot shrink anything more than this many times.
MOST_COMPRESSION = 1032
DAMAGE: tuple = (
    EOFError,
    OSError,
    ValueError,
    OverflowError,
    zlib.error,
    isal_zlib.error,
    WrapStructError,
    HeaderDataError,
)


def _damaged(path: Path, cause: object) -> InputError:
    return InputError(f"{path} is not a whole NIfTI image ({cause}). Fetch or export it again.")


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    """nibabel's own opener takes indexed_gzip if it is there, which inflates 4 MiB for a header."""
    try:
        with (igzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as stream:
            yield stream
    except InputError:
        raise
    except (*DAMAGE, MemoryError) as error:
        raise _damaged(path, error) from None


def open_image(path: Path) -> nibabel.Nifti1Image:
    """Read the header of a NIfTI-1 or NIfTI-2 file that has an orientation."""
    if path.is_symlink() and not path.exists():
        raise InputError(f"{path} is a link to nothing. Fetch its content, as with `datalad get`.")
    if not path.is_file():
        raise InputError(f"{path} does not exist. Check the path.")
    if not path.name.lower().endswith(IMAGES):
        raise InputError(f"{path} is not named as a NIfTI image. Give a .nii or .nii.gz.")
    with _opened(path) as stream, np.errstate(all="ignore"):
        start, kinds = stream.read(HEADER_BYTES), (nibabel.Nifti1Image, nibabel.Nifti2Image)
        if not (kind := next((k for k in kinds if k.header_class.may_contain_header(start)), None)):
            raise ValueError("it has no NIfTI header")
        image = kind.from_stream(stream)
    if image.header["intent_code"] in CIFTI_INTENTS:
        raise InputError(f"{path} is CIFTI, not a volume. Give a NIfTI volume.")
    if not (image.header["sform_code"] or image.header["qform_code"]):
        raise InputError(
            f"{path} states no orientation (its sform and qform codes are 0), so left and right "
            "are unknown. Export it again with its affine."
        )
    if not (np.abs(image.affine) < 1e9).all() or not np.linalg.det(image.affine):
        raise _damaged(path, "its affine is singular")
    if image.get_data_dtype().kind not in "fiu" or min(image.shape, default=0) < 1:
        raise _damaged(path, "it holds no real numbers")
    if np.prod(image.shape[:3], dtype=float) > MAX_VOXELS:
        raise InputError(
            f"{path} has over {MAX_VOXELS:,} voxels a volume. Resample it more coarsely."
        )
    if math.prod(image.shape[3:]) > MAX_FRAMES:
        raise InputError(f"{path} has over {MAX_FRAMES:,} volumes. Give each run a file.")
    assert isinstance(image.dataobj, nibabel.arrayproxy.ArrayProxy)
    promised = image.dataobj.offset + math.prod(image.shape) * image.get_data_dtype().itemsize
    growth = MOST_COMPRESSION if path.suffix.lower() == ".gz" else 1
    if promised > growth * path.stat().st_size:
        raise _damaged(path, f"it ends before the {promised:,} bytes that its header promises")
    return image


def space_of(image: nibabel.Nifti1Image) -> int:
    """The code of the space that the affine leads to."""
    return int(image.header["sform_code"] or image.header["qform_code"])


def read_volumes(path: Path) -> Iterator[Array]:
    """The scaled values of a 3D image, or of each volume of a 4D one."""
    image = open_image(path)
    if image.ndim < 4 or image.shape[3] == 1:
        yield read_volume(path)[0]
        return
    scan = Scan.open(path)
    for stored in scan.volumes():
        yield (stored * np.float64(scan.slope) + scan.intercept).reshape(scan.shape, order="F")


def read_volume(path: Path) -> tuple[Array, Array]:
    """A 3D image's scaled values, and its affine."""
    image = open_image(path)
    if image.ndim < 3 or np.prod(image.shape[3:]) > 1:
        raise InputError(f"{path} has the shape {image.shape}. Give a 3D image.")
    with _opened(path) as stream:
        return np.asarray(image.from_stream(stream).dataobj).reshape(image.shape[:3]), image.affine


@dataclass(frozen=True)
class Scan:
    """A 4D image on disk. A voxel's value is `stored * slope + intercept`."""

    path: Path
    shape: tuple[int, int, int]
    frames: int
    affine: Array
    dtype: np.dtype
    offset: int
    slope: float
    intercept: float
    header_tr: float
    """In seconds; 0 when the header does not say."""

    @classmethod
    def open(cls, path: Path) -> "Scan":
        image = open_image(path)
        if image.ndim != 4 or image.shape[3] < 2:
            raise InputError(f"{path} has the shape {image.shape}, but `bold` needs a 4D run.")
        data, (x, y, z, frames) = image.dataobj, image.shape
        assert isinstance(data, nibabel.arrayproxy.ArrayProxy)
        unit, step = (
            int(image.header["xyzt_units"]) & TIME_UNIT_BITS,
            float(image.header["pixdim"][4]),
        )
        unset = (not unit and step == 1) or not math.isfinite(step)  # as writers leave it
        tr = 0.0 if unset else round(step * SECONDS_PER_UNIT.get(unit, 0.0), 6)
        scaling = float(data.slope), float(data.inter)
        return cls(path, (x, y, z), frames, image.affine, data.dtype, data.offset, *scaling, tr)

    def volumes(self) -> Iterator[Array]:
        """Each volume's stored values, flat in Fortran order, in one buffer that is reused."""
        volume = np.empty(np.prod(self.shape), dtype=self.dtype)
        with _opened(self.path) as stream:
            stream.read(self.offset)
            for frame in range(self.frames):
                if stream.readinto(volume.view(np.uint8).data) < volume.nbytes:
                    raise EOFError(f"it ends in volume {frame + 1} of {self.frames}")
                yield volume
            stream.read(1)  # reaching the end makes gzip verify its checksum


def sidecar_of(path: Path) -> Path:
    return path.with_name(Path(path.name.removesuffix(".gz")).stem + ".json")
