import re

import pytest
import yaml

from brainmine.methods.registry import REGISTRY
from brainmine.pipeline.study_file import build_study, read_study
from scripts import reference
from scripts.common import CONFIGS, ROOT

PAGES = [ROOT / "README.md", ROOT / "data/README.md", *sorted(ROOT.glob("docs/*.md"))]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_the_reference_pages_are_current():
    for path, text in reference.pages().items():
        assert path.read_text() == text, "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_whole_studies_are_valid(page):
    text = page.read_text()
    for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", text):
        assert (target := page.parent / (link or page.name)).exists(), link
        assert not anchor or anchor in anchors(target), f"{link}#{anchor}"
    for block in re.findall(r"```yaml\n(.*?)```", text, re.DOTALL):
        if "views" in (keys := yaml.safe_load(block)):
            assert build_study(keys, page, ROOT, ROOT).views


def test_the_shipped_configurations_are_valid():
    for path in CONFIGS.glob("*.yaml"):
        assert read_study(path)[1].parent == ROOT / "runs"


def test_the_leaderboard_has_every_method_that_applies_to_abide():
    analysis = read_study(CONFIGS / "leaderboard.yaml")[0].analyses["autism"]
    listed = {settings.method for settings in (*analysis.mine, *analysis.models)}
    binary = {name for name, entry in REGISTRY.items() if "binary" in entry.targets}
    # ABIDE has neither images nor structural connectomes here.
    assert binary - listed == {"coupled-factors", "joint-subgraphs"}


def test_the_readme_counts_the_methods():
    assert f"{len(REGISTRY)} linear, sparse" in (ROOT / "README.md").read_text()
