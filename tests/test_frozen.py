"""Run folders and models that an earlier brainmine stored still open."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from brainmine.pipeline import folder, saved
from brainmine.pipeline.predict import predict
from brainmine.report.page import render
from tests.studies import cli, run, table

FROZEN = Path(__file__).parent / "frozen"


@pytest.fixture(params=range(1, max(folder.FORMAT, saved.FORMAT) + 1))
def lab(request, tmp_path):
    shutil.unpack_archive(
        FROZEN / f"format-{request.param}.tar.xz", tmp_path / "lab", filter="data"
    )
    return tmp_path / "lab"


def test_each_frozen_model_predicts_what_it_did(lab, tmp_path):
    models = list(lab.glob("runs/study/analyses/*/models/*"))
    assert len(models) > 5
    for model in models:
        predict(model, lab / "study.yaml", tmp_path / "out", workers=1)
        expected = table(lab / f"expected-{model.parts[-3]}-{model.name}.tsv")
        pd.testing.assert_frame_equal(table(tmp_path / "out/predictions.tsv"), expected, atol=1e-4)


def test_a_frozen_run_opens_and_resumes(lab):
    root = lab / "runs/study"
    assert "binary / adjusted" in render(
        root, sorted(path.name for path in root.glob("analyses/*"))
    )
    assert cli("status", root).exit_code == 0
    assert not run(root / "study.yaml", "connect").failures
