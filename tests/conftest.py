import gc
import os
from pathlib import Path

import pytest
from threadpoolctl import threadpool_limits

from brainmine.cli.common import OBJECTS_BETWEEN_COLLECTIONS
from tests.studies import write_cohort


@pytest.fixture(scope="session", autouse=True)
def as_in_a_command():
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets."""
    if not (folder := os.environ.get("BRAINMINE_DATA")):
        pytest.skip("needs the real data: set BRAINMINE_DATA, or run `make test DATA=...`")
    assert Path(folder).is_dir(), f"BRAINMINE_DATA names {folder}, which does not exist"
    return Path(folder).resolve()


@pytest.fixture
def lab(tmp_path):
    """A folder with a small planted cohort."""
    return write_cohort(tmp_path / "lab")
