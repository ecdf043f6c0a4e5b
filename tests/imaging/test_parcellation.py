import gzip
import tracemalloc

import nibabel as nib
import numpy as np
import pytest
from nilearn.maskers import NiftiLabelsMasker

from brainmine.core.errors import InputError
from brainmine.formats.nifti import Scan
from brainmine.imaging.atlas import Atlas
from brainmine.imaging.parcellation import Reading, region_signals
from tests.studies import run, table, write_study

AFFINE = np.diag([3.0, 3, 3, 1])
LABELS = np.repeat(np.array([0, 5, 5, 9, 9, 20], dtype=np.int16), 20).reshape(6, 5, 4)
DATA = np.random.default_rng(0).normal(100, 10, (6, 5, 4, 12))
EXPECTED = np.column_stack([DATA[label == LABELS].mean(axis=0) for label in (5, 9, 20)])
AAL = "atlases/aal/ROI_MNI_V4.nii.gz"


def means(tmp_path, image, atlas=None, name="scan.nii.gz"):
    image.to_filename(tmp_path / name)
    (atlas or nib.Nifti1Image(LABELS, AFFINE)).to_filename(tmp_path / "atlas.nii")
    scan = Scan.open(tmp_path / name)
    parcels = Atlas.read(tmp_path / "atlas.nii").parcels(scan.shape, scan.affine)
    return region_signals(scan, [Reading(parcels)])[0]


@pytest.mark.parametrize("name", ["scan.nii", "scan.nii.gz"])
@pytest.mark.parametrize("kind", [nib.Nifti1Image, nib.Nifti2Image])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("dtype", ["i2", "f4", "f8"])
def test_every_encoding_gives_the_same_means(tmp_path, name, kind, order, dtype):
    image = kind(DATA, AFFINE, kind.header_class(endianness=order), dtype=dtype)
    image.set_sform(AFFINE, 2)
    got, coverage = means(tmp_path, image, name=name)
    assert Scan.open(tmp_path / name).dtype == order + dtype
    np.testing.assert_allclose(got, EXPECTED, atol=2e-3)
    np.testing.assert_array_equal(coverage, 1)


def test_the_atlas_is_aligned_by_affine_not_by_shape(tmp_path):
    flipped = nib.Nifti1Image(LABELS, AFFINE).as_reoriented([[1, -1], [0, -1], [2, 1]])
    np.testing.assert_allclose(means(tmp_path, nib.Nifti1Image(DATA, AFFINE), flipped)[0], EXPECTED)


@pytest.mark.parametrize("frames", [slice(None), slice(5, 6)], ids=["mask", "one volume"])
def test_a_voxel_that_is_ever_nan_is_left_out_of_every_volume(tmp_path, frames):
    data = DATA.copy()
    data[1, :, :, frames] = np.nan
    got, coverage = means(tmp_path, nib.Nifti1Image(data, AFFINE))
    np.testing.assert_allclose(got[:, 0], DATA[2].mean(axis=(0, 1)))
    np.testing.assert_allclose(coverage, [0.5, 1, 1])


def test_coverage_counts_what_is_outside_the_image_or_the_brain(tmp_path):
    data = DATA[:4].copy()
    data[1, :, :2] = 0
    got, coverage = means(tmp_path, nib.Nifti1Image(data, AFFINE))
    np.testing.assert_allclose(coverage, [0.75, 0.5, 0])
    assert np.isnan(got[:, 2]).all()


def test_memory_does_not_grow_with_the_scan(tmp_path):
    atlas = nib.Nifti1Image(np.arange(30**3, dtype=np.int16).reshape(30, 30, 30) % 3, AFFINE)
    means(tmp_path, nib.Nifti1Image(np.ones((30, 30, 30, 300), "f4"), AFFINE), atlas)
    scan = Scan.open(tmp_path / "scan.nii.gz")
    parcels = Atlas.read(tmp_path / "atlas.nii").parcels(scan.shape, scan.affine)
    tracemalloc.start()
    region_signals(scan, [Reading(parcels)])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30**3 * 300 * 4 / 10


@pytest.mark.parametrize("damage", ["cut", "checksum", "short"])
def test_a_damaged_image_is_refused(tmp_path, damage):
    whole = nib.Nifti1Image(DATA, AFFINE).to_bytes()
    packed = gzip.compress(whole)
    content = {
        "cut": packed[:-900],
        "checksum": packed[:-8] + b"\0\0\0\0" + packed[-4:],
        "short": gzip.compress(whole[:-9]),
    }
    (tmp_path / "scan.nii.gz").write_bytes(content[damage])
    with pytest.raises(InputError, match="not a whole NIfTI"):
        list(Scan.open(tmp_path / "scan.nii.gz").volumes())


def test_real_headers_stream_as_nibabel_reads_them(data):
    for name in (
        "nibabel/functional.nii",
        "nibabel/example_nifti2.nii.gz",
        "nipy/functional.nii.gz",
        "nitime/fmri1.nii.gz",
    ):
        scan = Scan.open(data / "images/headers" / name)
        got = np.array([volume * scan.slope + scan.intercept for volume in scan.volumes()])
        expected = nib.load(scan.path).get_fdata().reshape(-1, scan.frames, order="F").T
        np.testing.assert_allclose(got, expected, rtol=1e-6)
    for name, cause in (("anatomical.nii", "4D"), ("row_major.dconn.nii", "CIFTI")):
        with pytest.raises(InputError, match=cause):
            Scan.open(data / "images/headers/nibabel" / name)


def real_run(data, tmp_path, atlas):
    view = {
        "bold": data / "images/bold-mni/{id}_lowres.nii.gz",
        "atlas": data / atlas,
        "denoise": "none",
    }
    return (
        run(write_study(tmp_path / "s.yaml", {"views": {"rest": view}}), "connect").root
        / "views/rest"
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("atlas", [AAL, "atlases/aal/mricron/aal.nii.gz"])
def test_real_runs_give_nilearns_means_and_fisher_z(data, tmp_path, atlas):
    folder = real_run(data, tmp_path, atlas)
    for name in ("sub-007", "sub-018", "sub-067"):
        image = nib.load(data / f"images/bold-mni/{name}_lowres.nii.gz")
        image = nib.Nifti1Image(image.get_fdata(), image.affine)
        expected = NiftiLabelsMasker(data / atlas, standardize=None).fit_transform(image)
        series = np.load(folder / f"timeseries/{name}.npy")
        kept = ~np.isnan(series[0])
        np.testing.assert_allclose(series[:, kept], expected, rtol=1e-10)
        z = np.arctanh(np.corrcoef(expected.T) - np.eye(kept.sum()))
        np.testing.assert_allclose(
            np.load(folder / f"graphs/{name}.npy")[np.ix_(kept, kept)], z, atol=1e-6
        )


def test_schaefer_400_keeps_its_lost_parcel_as_a_marked_column(data, tmp_path):
    folder = real_run(
        data,
        tmp_path,
        "atlases/schaefer/Schaefer2018_400Parcels_7Networks_order_FSLMNI152_2mm.nii.gz",
    )
    series, graph = (np.load(folder / f"{part}/sub-007.npy") for part in ("timeseries", "graphs"))
    (lost,) = np.flatnonzero(np.isnan(series).any(axis=0))
    assert series.shape == (50, 400)
    assert np.isnan(graph).sum() == np.isnan(graph[lost]).sum() * 2 == 2 * 399
    assert table(folder / "regions.tsv").query("coverage == 0")["label"].tolist() == [lost + 1]
