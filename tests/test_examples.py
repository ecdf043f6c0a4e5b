"""The manual's examples, run as a reader would."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import click
import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression

from brainmine.api import Regressor
from brainmine.cli import main
from brainmine.methods import linear
from brainmine.methods.entry import Entry
from brainmine.methods.registry import CATALOGUE, REGISTRY
from scripts.common import ROOT
from tests.methods import test_contract as contract

BLOCK = re.compile(r"(?:<!-- file: (\S+) -->\n)?```(\w+)\n(.*?)```", re.DOTALL)


def blocks(page):
    return BLOCK.findall((ROOT / page).read_text())


@pytest.mark.parametrize("page", ["docs/tutorial.md", "docs/python.md"])
def test_a_page_runs_from_top_to_bottom(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = f'brainmine() {{ {shlex.quote(sys.executable)} -m brainmine "$@"; }}\n'
    names = {}
    for file, language, text in blocks(page):
        if file:
            Path(file).write_text(text)
        elif language == "sh":
            environment = os.environ | {"PYTHONPATH": str(ROOT)}
            subprocess.run(["bash", "-ec", command + text], check=True, env=environment)
        else:
            exec(text, names)
    assert "pd" in names


def commands():
    for page in ["README.md", *(f"docs/{path.name}" for path in sorted(ROOT.glob("docs/*.md")))]:
        scripts = (text for _, language, text in blocks(page) if language == "sh")
        for line in "".join(scripts).replace("\\\n", " ").splitlines():
            if line.startswith("brainmine "):
                yield pytest.param(shlex.split(line, comments=True)[1:], id=f"{page}: {line[:50]}")


@pytest.mark.parametrize("words", list(commands()))
def test_a_documented_command_has_those_options(words):
    command = main.commands[words[0]]
    parameters = command.get_params(click.Context(command))
    options = {name for one in parameters for name in (*one.opts, *one.secondary_opts)}
    assert {word for word in words if re.fullmatch(r"--?[a-z][\w-]*", word)} <= options


@pytest.fixture
def added(tmp_path, monkeypatch):
    """The guide's method, as if its module and its entry were in the package."""
    (file, _, module), (_, _, entry) = blocks("docs/contributing.md")
    (tmp_path / Path(file).name).write_text(module)
    monkeypatch.setattr(linear, "__path__", [*linear.__path__, str(tmp_path)])
    entry = eval(entry, {"Entry": Entry})
    for catalogue in (REGISTRY, CATALOGUE):
        monkeypatch.setitem(catalogue, entry.name, entry)
    return entry


def test_the_guides_method_is_partial_least_squares(added):
    X, y = np.random.default_rng(0).standard_normal((40, 6)), np.arange(40.0)
    expected = PLSRegression(1).fit(X, y).predict(X)
    np.testing.assert_allclose(Regressor(added.name).fit(X, y).predict(X), expected)


def test_the_guides_method_keeps_the_contract(added, lab, tmp_path):
    contract.test_is_documented(added)
    finished = contract.run_of(added, lab)
    contract.test_a_prediction_ignores_test_labels_and_other_test_rows(finished)
    contract.test_a_saved_model_predicts_new_files_as_the_fit_does(added, finished, tmp_path)
    contract.test_a_model_finds_a_planted_effect(added, "continuous", lab)
