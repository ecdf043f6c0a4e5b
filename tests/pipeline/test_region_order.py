"""A file whose regions are not the others' is put in order or refused, and never shifted."""

import nibabel
import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from brainmine.core.errors import InputError
from tests.studies import run, write_study


def signals(frames, regions):
    """Each frame resembles the next, as in a scan."""
    noise = np.random.default_rng(0).standard_normal((frames, regions))
    return lfilter([1], [1, -0.7], noise, axis=0)


def connected(folder, tables, source="timeseries", **keys):
    for name, table in tables.items():
        table = table.corr() if source == "matrices" else table
        headed = isinstance(table, pd.DataFrame)
        pd.DataFrame(table).to_csv(folder / f"{name}.csv", index=False, header=headed)
    view = {source: "{id}.csv"} | keys
    path = write_study(folder / "s.yaml", {"output": "out", "views": {"v": view}})
    return run(path, "connect")


def graph(finished, name):
    return np.load(finished.root / f"views/v/graphs/{name}.npy")


def atlas(folder, regions):
    labels = np.arange(1, regions + 1, dtype=np.int16).reshape(-1, 1, 1)
    nibabel.Nifti1Image(labels, np.eye(4)).to_filename(folder / "atlas.nii")
    return {"image": "atlas.nii"}


@pytest.mark.parametrize("source", ["timeseries", "matrices"])
def test_named_columns_are_matched_though_the_atlas_has_no_names(tmp_path, source):
    usual = pd.DataFrame(signals(60, 5), columns=list("abcde"))
    tables = {"p1": usual[list("edcba")], "p2": usual, "p3": usual}
    tables["p4"] = usual.rename(columns={"a": "z"})
    finished = connected(tmp_path, tables, source, atlas=atlas(tmp_path, 5))
    np.testing.assert_allclose(graph(finished, "p1"), graph(finished, "p2"), atol=1e-6)
    assert list(finished.failures) == ["v/p4"]


@pytest.mark.parametrize("source", ["timeseries", "matrices"])
@pytest.mark.parametrize("prefix", ["ROI_", ""])
def test_a_region_that_most_files_lack_does_not_shift_the_others(tmp_path, source, prefix):
    whole = pd.DataFrame(signals(60, 12), columns=[f"{prefix}{n}" for n in range(1, 13)])
    lacking = {"p1": [3], "p2": [3], "p3": [12], "p4": [7, 12], "p5": [3, 7]}
    tables = {p: whole.drop(columns=[f"{prefix}{n}" for n in lost]) for p, lost in lacking.items()}
    finished = connected(tmp_path, tables, source)
    assert list(finished.failures) == ["v/p3", "v/p4"]
    known = np.isfinite(graph(finished, "p5"))
    assert known.sum() == 10 * 10 + 1
    np.testing.assert_allclose(*(graph(finished, p)[known] for p in ("p1", "p5")), atol=1e-6)


def test_a_file_that_lost_a_region_is_not_turned_to_fit_the_atlas(tmp_path):
    tables = {"p1": signals(60, 50), "p2": signals(70, 50), "p3": signals(50, 49)}
    finished = connected(tmp_path, tables, atlas=atlas(tmp_path, 50))
    assert "50 rows and 49 columns, but there are 50 regions" in finished.failures["v/p3"]


@pytest.mark.parametrize("table", [signals(50, 49), signals(50, 50).T])
def test_nearly_square_files_must_look_the_way_that_the_atlas_turns_them(tmp_path, table):
    tables, keys = {"p1": table, "p2": table}, {"atlas": atlas(tmp_path, 50)}
    with pytest.raises(InputError, match="Set `orientation"):
        connected(tmp_path, tables, **keys)


@pytest.mark.parametrize("turned", [signals(49, 50).T, signals(50, 50)])
def test_nearly_square_files_that_do_are_read(tmp_path, turned):
    finished = connected(tmp_path, {"p1": turned, "p2": turned}, atlas=atlas(tmp_path, 50))
    expected = np.corrcoef(signals(len(turned.T), 50).T) - np.eye(50)
    np.testing.assert_allclose(np.tanh(graph(finished, "p1")), expected, atol=1e-6)
