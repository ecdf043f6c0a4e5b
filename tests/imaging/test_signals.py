"""Denoising and connectivity."""

import numpy as np
import pytest
from nilearn import signal
from nilearn.connectome import ConnectivityMeasure
from scipy import linalg, stats
from sklearn.covariance import ledoit_wolf

from brainmine.core.errors import InputError
from brainmine.imaging.confounds import Confounds
from brainmine.imaging.connectivity import connect
from brainmine.imaging.denoising import denoise

rng = np.random.default_rng(0)
NUISANCE = rng.standard_normal((120, 3)).cumsum(axis=0)
SERIES = 500 + rng.standard_normal((120, 6)) @ rng.standard_normal((6, 6)) + NUISANCE[:, :1]
ALL = np.ones(120, dtype=bool)


def clean(series=SERIES, confounds=NUISANCE, kept=ALL, band=(0.01, 0.1), tr=2.0):
    return denoise(
        series,
        confounds=confounds,
        kept=kept,
        detrend=True,
        high_pass=band[0],
        low_pass=band[1],
        tr=tr,
    )


@pytest.mark.parametrize("band", [(None, None), (0.01, None), (0.01, 0.1)])
def test_denoising_equals_nilearn(band):
    expected = signal.clean(
        SERIES, confounds=NUISANCE, high_pass=band[0], low_pass=band[1], t_r=2.0, standardize=None
    )
    np.testing.assert_allclose(clean(band=band), expected - expected.mean(axis=0), atol=1e-8)


@pytest.mark.parametrize("band", [(None, None), (0.01, 0.1)])
def test_censored_frames_cannot_reach_the_result(band):
    kept = ~np.isin(np.arange(120), [0, 1, 2, 20, 50, 51, 99, 119])
    spoiled = np.where(kept[:, None], SERIES, 1e6)
    got = clean(spoiled, np.where(kept[:, None], NUISANCE, -1e6), kept, band)
    assert got.shape == (112, 6)
    np.testing.assert_allclose(got, clean(kept=kept, band=band))


def test_filtering_does_not_join_the_frames_either_side_of_a_cut():
    wave = np.sin(2 * np.pi * 0.03 * 2 * np.arange(300))[:, None]
    kept = ~np.isin(np.arange(300), range(150, 154))
    got = clean(wave, np.empty((300, 0)), kept)
    np.testing.assert_allclose(got[100:200], wave[kept][100:200], atol=0.06)


def test_impossible_denoising_is_refused():
    with pytest.raises(InputError, match=r"below 0\.05 Hz"):
        clean(tr=10)
    with pytest.raises(InputError, match="too few for 118 confounds"):
        clean(confounds=rng.standard_normal((120, 118)))


def off_diagonal(matrix):
    return matrix - np.diag(np.diag(matrix))


def test_each_measure_equals_its_reference():
    standard = stats.zscore(SERIES)
    shrunk, amount = ledoit_wolf(standard)
    partial = ConnectivityMeasure(kind="partial correlation").fit_transform([standard])[0]
    expected = {
        "correlation": np.arctanh(off_diagonal(np.corrcoef(SERIES.T))),
        "spearman": np.arctanh(off_diagonal(stats.spearmanr(SERIES).statistic)),
        "shrunk": np.arctanh(off_diagonal(shrunk)),
        "partial": np.arctanh(off_diagonal(partial)),
        "tangent": off_diagonal(shrunk),
        "matrix-log": off_diagonal(linalg.logm(0.5 * np.corrcoef(SERIES.T) + 0.5 * np.eye(6))),
    }
    for kind, weights in expected.items():
        np.testing.assert_allclose(connect(SERIES, kind).weights, weights, atol=1e-10, err_msg=kind)
    assert connect(SERIES, "shrunk").shrinkage == pytest.approx(amount)


@pytest.mark.parametrize(
    "kind", ["correlation", "spearman", "spatial-sign", "partial", "matrix-log"]
)
def test_flat_regions_are_missing_and_leave_the_rest_unchanged(kind):
    flat = np.column_stack([SERIES, np.full(120, 0.1), 1e-5 * SERIES[::-1, 0]])
    graph = connect(flat, kind)
    np.testing.assert_allclose(graph.weights[:6, :6], connect(SERIES, kind).weights)
    assert np.isnan(graph.weights[6:, :6]).all()
    assert not np.diag(graph.weights).any()


def test_spatial_signs_of_two_gaussian_regions_have_their_closed_form():
    """The signs' principal variances are as the square roots of the signals'."""
    series = np.random.default_rng(0).multivariate_normal([5, -3], [[4, 4.2], [4.2, 9]], 200_000)
    major, minor = np.sqrt([1 + 0.7, 1 - 0.7])
    found = np.tanh(connect(series, "spatial-sign").weights[0, 1])
    assert found == pytest.approx((major - minor) / (major + minor), abs=0.005)


def test_spatial_signs_resist_a_few_large_frames():
    series = np.random.default_rng(0).standard_normal((200, 40))
    series[:4] += 8
    assert connect(series).weights.mean() > 0.5
    assert connect(series, "spatial-sign").weights.mean() < 0.15


def test_identical_regions_are_clipped_and_flagged():
    graph = connect(SERIES[:, [0, 0, 1]])
    assert np.isfinite(graph.weights).all()
    assert graph.perfect_edges == 1


def test_confounds_fill_the_first_row_only(tmp_path):
    (tmp_path / "c.tsv").write_text("a\tb\nn/a\t1\n2\tn/a\n3\t5\n")
    confounds = Confounds.read(tmp_path / "c.tsv", 3)
    assert confounds.regressors(["a"]).ravel().tolist() == [2, 2, 3]
    with pytest.raises(InputError, match="row 2 of column b"):
        confounds.regressors(["b"])
    with pytest.raises(InputError, match="3 rows, but its scan has 4"):
        Confounds.read(tmp_path / "c.tsv", 4)


def test_real_fmriprep_confounds_give_motion_and_tissue_and_their_own_displacement(data):
    files = sorted(data.glob("pipelines/fmriprep-confounds/*/*.tsv"))
    assert len(files) == 5
    for path in files:
        confounds = Confounds.read(path, len(path.read_text().splitlines()) - 1)
        names = confounds.choose(None)
        assert {"trans_x", "rot_z", "white_matter"} <= set(names)
        assert len(names) <= 26
        assert np.isfinite(confounds.regressors(names)).all()
        stated = confounds.displacement()
        del confounds.columns["framewise_displacement"]
        # A few values of these test files were edited by hand.
        assert np.nanmedian(np.abs(confounds.displacement() - stated)) < 1e-5
