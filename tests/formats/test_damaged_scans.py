"""Whatever a scan's files hold, reading ends in a result or an InputError, within caps."""

import gzip
import io
import json
import os
import time
import tracemalloc
import zlib
from contextlib import contextmanager, suppress
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat
from scipy.sparse import csc_array

from brainmine.core.errors import InputError
from brainmine.formats import bids, matlab
from brainmine.formats.connectomes import evident_scale, read_connectome
from brainmine.formats.events import during, read_events
from brainmine.formats.matrices import ArrayFile, peek, read_numbers
from brainmine.formats.nifti import Scan, read_volume
from brainmine.imaging.confounds import Confounds
from brainmine.pipeline.keys.views import Denoise
from brainmine.pipeline.sources.cleaning import chosen_confounds
from tests.derivatives import confounds_table

ROUNDS = int(os.environ.get("BRAINMINE_FUZZ", "80"))
SECONDS, BYTES = 2, 64 << 20
SPLICES = [*(bytes([b]) for b in b'\0\xff\x7f\x80\t\n,;"#-_ '), b"n/a", b"inf", b"1e308", b"1,001"]
R = np.corrcoef(np.random.default_rng(0).standard_normal((4, 9))).round(3)
seeded = settings(max_examples=100, derandomize=True, deadline=None, database=None)


@contextmanager
def capped(most=BYTES):
    tracemalloc.start()
    start = time.process_time()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < most
        assert time.process_time() - start < SECONDS
    finally:
        tracemalloc.stop()


def damaged(content, rng, in_place):
    content = bytearray(content)
    for _ in range(rng.integers(1, 5)):
        at = rng.integers(len(content))
        new = SPLICES[rng.integers(len(SPLICES))] if rng.random() < 0.5 else rng.bytes(1)
        new = bytes([rng.integers(20)]) if in_place and rng.random() < 0.4 else new
        content[at : at + (len(new) if in_place else rng.integers(6))] = new
    return bytes(content[: rng.integers(len(content))] if rng.random() < 0.1 else content)


def written(write, *arguments, **options):
    write(stream := io.BytesIO(), *arguments, **options)
    return stream.getvalue()


def image(kind):
    return kind(np.arange(24, dtype="i2").reshape(2, 2, 2, 3), np.eye(4)).to_bytes()


def compressed_mat(content):
    """Damage reaches the arrays, and is not caught by the checksum first."""
    packed = zlib.compress(content[128:])
    return content[:128] + np.array([15, len(packed)], "<u4").tobytes() + packed


def stream_scan(path):
    return [volume.sum() for volume in Scan.open(path).volumes()]


def use_confounds(path):
    confounds = Confounds.read(path, 6)
    assert np.isfinite(
        confounds.regressors(chosen_confounds(confounds, Denoise(strategy="scrubbing")))
    ).all()
    confounds.kept(0.5, 1.5, 5)


def use_matrix(path):
    peek(path)
    read_numbers(path)


def use_connectome(path):
    values = read_connectome(path).values
    np.testing.assert_array_equal(values, values.T)
    evident_scale(values)


def use_fields(path):
    for name in ("s.r", "s.sparse"):
        read_numbers(ArrayFile(path, name))
    matlab.read_ids(path, "s.who")


def use_events(path):
    return [during(spans, np.arange(9.0)) for spans in read_events(path, "trial_type").values()]


NAMED = pd.DataFrame(R, list("abcd"), list("abcd"))
FIELDS = {"s": {"r": R, "sparse": csc_array(R), "who": np.array(["a", "bc"], dtype=object)}}
CONFOUNDS = confounds_table(np.random.default_rng(0), 6).round(4).to_csv(sep="\t", index=False)
CASES = {
    "one.nii": (image(nibabel.Nifti1Image), stream_scan, bytes),
    "two.nii.gz": (image(nibabel.Nifti2Image), stream_scan, gzip.compress),
    "map.nii": (nibabel.Nifti1Image(R[:, :, None], np.eye(4)).to_bytes(), read_volume, bytes),
    "confounds.tsv": (CONFOUNDS.encode(), use_confounds, bytes),
    "series.csv": (NAMED.to_csv(index=False).encode(), use_matrix, bytes),
    "series.npy": (written(np.save, R), use_matrix, bytes),
    "named.tsv": (NAMED.to_csv(sep="\t").encode(), use_connectome, bytes),
    "bare.txt": (written(np.savetxt, R, fmt="%g"), use_connectome, bytes),
    "plain.mat": (written(savemat, {"r": R, "n": 9}), use_connectome, bytes),
    "cells.mat": (written(savemat, FIELDS), use_fields, bytes),
    "fields.mat": (written(savemat, FIELDS), use_fields, compressed_mat),
    "events.tsv": (b"onset\tduration\ttrial_type\n1\t2.5\tgo\n5\t2\tstop\n", use_events, bytes),
    "sub-1_bold.json": (b'{"RepetitionTime": 2.0, "a": [1]}', bids.sidecar_tr, bytes),
}


@pytest.mark.parametrize("name", CASES)
def test_damaged_files_are_read_or_refused(tmp_path, name):
    (content, use, pack), rng, path = CASES[name], np.random.default_rng(0), tmp_path / name
    path.write_bytes(pack(content))
    use(path)
    for _ in range(ROUNDS):
        path.write_bytes(pack(damaged(content, rng, name.endswith(("nii", "gz", "mat", "npy")))))
        with capped(), suppress(InputError):
            use(path)


LABELS = st.text("abAB019+.", min_size=1, max_size=5)


@seeded
@given(st.dictionaries(st.sampled_from(["sub", "ses", "task", "run", "space", "res"]), LABELS))
def test_a_bids_name_gives_back_its_entities(entities):
    parts = [f"{key}-{label}" for key, label in entities.items()]
    name = bids.parse(Path("_".join([*parts, "bold.nii.gz"])))
    assert (name.entities, name.suffix, name.extension) == (entities, "bold", ".nii.gz")


@seeded
@given(st.lists(st.sampled_from(["sub", "-", "_", ".", "bold", "preproc", "1", "é", "\n"])))
def test_any_name_is_parsed_or_is_not_bids(parts):
    name = bids.parse(Path("".join(parts)))
    assert name is None or name.applies_to(name)


@seeded
@given(st.recursive(st.none() | st.booleans() | st.floats() | st.integers() | st.text(), st.lists))
def test_a_sidecar_gives_a_plausible_tr_or_none(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "scan.json"
    path.write_text(json.dumps({"RepetitionTime": value}))
    with suppress(InputError):
        tr = bids.sidecar_tr(path.with_suffix(".nii"))
        assert tr is None if value is None else 0.05 <= tr <= 20


@seeded
@given(st.lists(st.tuples(st.integers(-9, 40), st.integers(0, 15)), min_size=1))
def test_frames_in_events_equal_brute_force(events):
    spans = 0.1 * np.array([(onset, onset + length) for onset, length in events])
    expected = [any(0 <= 3 * n - onset < length for onset, length in events) for n in range(15)]
    assert during(spans, 0.3 * np.arange(15)).tolist() == expected


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((9000, 9000, 9000, 2), "voxels a volume"),
        ((2, 2, 2, 200_000), "over 100,000 volumes"),
        ((600, 600, 600, 50), "its header promises"),
    ],
)
def test_a_huge_image_is_refused_from_its_header(tmp_path, shape, message):
    header = nibabel.Nifti2Image(np.zeros((1, 1, 1, 2)), np.eye(4)).header
    header.set_data_shape(shape)
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(64)))
    with capped(8 << 20), pytest.raises(InputError, match=message):
        Scan.open(tmp_path / "a.nii.gz")


def test_a_huge_matrix_is_refused_from_its_header(tmp_path):
    for size, message in ((8000, "limit of 50,000,000"), (5001, "the limit is 5,000")):
        np.lib.format.open_memmap(tmp_path / "a.npy", "w+", "u1", (size, size))
        with capped(8 << 20), pytest.raises(InputError, match=message):
            read_connectome(tmp_path / "a.npy")
    savemat(tmp_path / "a.mat", {"r": csc_array((20_000, 20_000))})
    with capped(8 << 20), pytest.raises(InputError, match="over the limit"):
        read_connectome(tmp_path / "a.mat")


def test_every_real_scan_is_read_as_nibabel_reads_it_or_refused_with_its_cause(data):
    folders = (data / "images" / name for name in ("headers", "haxby", "bold-mni"))
    paths = [path for folder in folders for path in sorted(folder.rglob("*.nii*"))]
    assert len(paths) == 42
    for path in [*paths, *data.glob("pipelines/**/*.nii.gz")]:
        theirs = nibabel.load(path)
        if theirs.ndim == 4:
            scan = Scan.open(path)
            ours = np.array([volume * scan.slope + scan.intercept for volume in scan.volumes()])
            expected = theirs.get_fdata().reshape(-1, scan.frames, order="F").T
            np.testing.assert_allclose(ours, expected, rtol=1e-6)
            continue
        with pytest.raises(InputError, match="CIFTI" if "dconn" in path.name else "4D run"):
            Scan.open(path)
        if theirs.ndim == 3:
            np.testing.assert_allclose(read_volume(path)[0], theirs.get_fdata(), rtol=1e-6)
    table = data / "images/headers/nitime/fmri_timeseries.csv"
    read, expected = read_numbers(table), pd.read_csv(table)
    assert read.names == tuple(expected.columns)
    np.testing.assert_allclose(read.values, expected)
