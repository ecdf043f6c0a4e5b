"""The names that users may look for, and what the catalogue tells them to write."""

import json
import re

import pytest
import yaml

from brainmine.cli import main
from brainmine.core.errors import InputError
from brainmine.methods.registry import CATALOGUE, REGISTRY
from brainmine.methods.techniques import TECHNIQUES
from brainmine.pipeline.keys.views import ViewSettings
from brainmine.pipeline.study import Analysis, MethodSettings
from scripts.common import ROOT
from tests.studies import cli, run, study

MODELS_AND_MINERS = """
    auto ridge logistic svm edgewise
    lasso elastic-net group-lasso sparse-logistic sparse-multinomial sparse-svm cpm mfl mtfl
    sparse-group-mtfl group-mtfl gfl-mtfl gfgl-mtfl
    frequent-subgraphs discriminative-subgraphs leap cork graphsig com gaia diversified-subgraphs
    dug gmsv significant-subgraphs nbs contrast-subgraph clustering-mkl wl-fusion graph-kernel
    cp tucker mpca symmetric-cp stm dusk tensor-regression
    multiview-svm tmvfs tpfs mvm svm-rfe mkl kernel-fusion metric-learning sclda
    structured-sparsity mvfs filter imsf isfs co-training prior-bayes naive-bayes tan bayes-net
    tree forest boosting late-fusion meta-features view-factors gfa multimodal-net
    guided-tensor coupled-factors joint-subgraphs
"""
OTHERS = """
    network-discovery correlation spearman spatial-sign shrunk partial tangent matrix-log
    edge-probabilities node-measures combat confound-regression permutation-test bootstrap-stability
    gspan weisfeiler-lehman random-walk marginalized cyclic-pattern non-negative-cp
    t-test information-gain gini relieff mrmr pca kernel-pca factor-analysis nmf sparse-coding
    bayesian-cca bagging stacking deep-feature-selection links
"""


def test_every_promised_name_is_listed_and_only_models_and_miners_have_stages():
    listed = {entry["name"]: entry for entry in json.loads(cli("methods", "--json").stdout)}
    assert all(listed[name]["stages"] for name in MODELS_AND_MINERS.split())
    assert not any(listed[name]["stages"] for name in OTHERS.split())
    assert len({tuple(entry) for entry in listed.values()}) == 1
    assert len(CATALOGUE) == len(REGISTRY) + len(TECHNIQUES), "a name is taken twice"
    roles = [listed[name]["role"] for name in ("ridge", "nbs", "cp", "network-discovery")]
    assert roles == ["model", "miner", "model and miner", "view key"]


def test_the_plain_listings_say_how_to_use_a_name():
    assert "`harmonise: combat`" in " ".join(cli("methods").stdout.split())
    assert "`harmonise: combat`" in cli("methods", "combat").stdout
    assert "Did you mean 'tangent'" in cli("methods", "tangents").output


@pytest.mark.parametrize("technique", TECHNIQUES, ids=lambda technique: technique.name)
def test_what_the_catalogue_says_to_write_is_accepted(technique):
    if technique.role == "command":
        assert technique.written.split()[1] in main.list_commands(None)
        return
    settings, rest = {
        "view key": (ViewSettings, {"bold": "{id}.nii"}),
        "analysis key": (Analysis, {"target": "diagnosis", "site": "site"}),
        "method setting": (MethodSettings, {}),
    }[technique.role]
    keys = yaml.safe_load(technique.written)
    assert keys.keys() <= settings.model_validate(rest | keys).model_dump().keys()


@pytest.mark.parametrize(
    ("keys", "remedy"),
    [
        ({"models": ["network-discovery"]}, "give a view `parcellation: network-discovery`"),
        ({"mine": [{"method": "combat"}]}, "give the analysis `harmonise: combat`"),
        ({"models": [{"method": "filter", "learner": "bagging"}]}, "{method: forest, features: 1}"),
    ],
)
def test_a_name_in_the_wrong_place_is_told_where_it_goes(lab, keys, remedy):
    with pytest.raises(InputError, match=re.escape(remedy)):
        run(study(lab, **keys))


def coverage_rows():
    """What each row of the coverage page says to write, its match and its note."""
    lines = (ROOT / "docs/coverage.md").read_text().splitlines()
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    rows = [row for row in rows if len(row) == 5 and row[0] not in ("Method", "---")]
    return [pytest.param(re.findall("`(.+?)`", row[2]), *row[3:], id=row[0]) for row in rows]


@pytest.mark.parametrize(("written", "match", "note"), coverage_rows())
def test_the_coverage_page_names_what_exists_and_calls_no_reconstruction_exact(
    written, match, note
):
    assert match in {"exact", "adapted", "reconstruction", "stand-in", "own design", "left out"}
    assert bool(written) != (match == "left out")
    assert note or match in {"exact", "reconstruction"}
    for text in written:
        keys = yaml.safe_load(text)
        if text.startswith("brainmine "):
            assert CATALOGUE[text.split()[1]].role == "command"
        elif isinstance(keys, str) or "method" in keys:
            departures = MethodSettings.model_validate(keys).entry.departures
            assert match != "exact" or "reconstruct" not in departures
        elif keys.keys() <= ViewSettings.model_fields.keys():
            ViewSettings.model_validate({"bold": "{id}.nii"} | keys)
        else:
            Analysis.model_validate({"target": "diagnosis"} | keys)
