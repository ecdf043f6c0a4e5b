import gzip
import json
import random

import numpy as np
import pandas as pd
import pytest
import yaml
from scipy.sparse import csr_array
from sklearn.metrics import average_precision_score

from brainmine.pipeline.folder import claim
from brainmine.pipeline.links import run as module
from brainmine.pipeline.links.edges import read_edges
from brainmine.pipeline.links.keys import build_links, read_links
from brainmine.pipeline.links.run import LinksRun, held_out
from scripts.common import CONFIGS, ROOT
from scripts.planted_links import planted
from tests.studies import cli

ASSOCIATES = {"between": ["disease", "gene"], "file": "dg.tsv", "names": ["title", None]}
BINDS = {"between": ["drug", "gene"], "file": "cg.csv", "columns": ["compound", "target"]}


@pytest.fixture
def lab(tmp_path):
    relations = planted(0, True).relations
    rows = [f"D{d}\t{g:04}\tIllness {d}\n" for d, g in relations["associates"].pairs]
    (tmp_path / "dg.tsv").write_text("".join(["disease\tgene\ttitle\n", *rows]))
    rows = [f"{g:04},C{c}\n" for c, g in relations["binds"].pairs]
    (tmp_path / "cg.csv").write_text("".join(["target,compound\n", *rows]))
    return tmp_path


def relations_file(lab, name="links", associates=(), binds=(), **keys):
    relations = {"associates": ASSOCIATES | dict(associates), "binds": BINDS | dict(binds)}
    defaults = {"relations": relations, "predict": "associates", "rounds": 1, "candidates": 40}
    (path := lab / f"{name}.yaml").write_text(yaml.safe_dump(defaults | keys))
    return path


def results(lab, name="links"):
    return {path.name: path.read_bytes() for path in (lab / "runs" / name).glob("[!.]*.*")}


def computed(path):
    (run := LinksRun(read_links(path), path, 1)).execute()
    return [step.computed for step in run.runner.steps]


def read(path):
    return pd.read_csv(path, sep="\t", dtype={"target": str})


def test_candidates_are_unknown_and_their_examples_are_true(lab):
    outcome = cli("links", relations_file(lab, candidates=300))
    assert outcome.exit_code == 0 and "degree product" in outcome.stdout
    table = read(lab / "runs/links/candidates.tsv")
    dg, cg = (
        pd.read_csv(lab / "dg.tsv", sep="\t", dtype=str),
        pd.read_csv(lab / "cg.csv", dtype=str),
    )
    known = {frozenset(pair) for pair in [*dg[["title", "gene"]].to_numpy(), *cg.to_numpy()]}
    assert len(table) == 300 and table["score"].is_monotonic_decreasing
    for row in table.itertuples():
        assert {row.source_name, row.target} not in known
        parts = row.example_1.replace("Illness ", "Illness_").split()
        nodes, steps = [part.replace("_", " ") for part in parts[::2]], parts[1::2]
        assert (nodes[0], nodes[-1]) == (row.source_name, row.target)
        for first, second, step in zip(nodes, nodes[1:], steps, strict=False):
            assert ({first, second} in known) == ("~" not in step)
    terms = read(lab / "runs/links/weights.tsv")["term"]
    assert terms.is_unique and set(table["meta_path_1"]) <= set(terms)


def test_results_do_not_depend_on_how_the_links_are_written_or_on_workers(lab):
    cli("links", relations_file(lab), "-j", 1)
    header, *rows = (lab / "dg.tsv").read_text().splitlines(keepends=True)
    random.Random(0).shuffle(rows)
    (lab / "a.tsv.gz").write_bytes(
        gzip.compress("".join([header, *rows[:500], "D1\t\tx\n"]).encode())
    )
    (lab / "b.csv").write_text("".join(["d\tg\tn\n", *rows[400:]]).replace("\t", ";"))
    files = [{"file": "b.csv", "columns": ["g", "d"], "names": [None, "n"]}, "a.tsv.gz"]
    turned = {"between": ["gene", "disease"], "names": [None, "title"], "file": files}
    outcome = cli("links", relations_file(lab, "other", turned), "-j", 2)
    assert "100 rows repeat" in outcome.stderr and "line 502" in outcome.stderr
    assert len(results(lab)) == 4 and results(lab, "other") == results(lab)


def test_only_stale_work_is_done_again(lab, monkeypatch):
    path = relations_file(lab)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(module, "_score", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        computed(path)
    assert computed(path) == [0, 0, 2]
    first = results(lab)
    assert computed(path) == [0, 0, 0]
    assert computed(relations_file(lab, candidates=5)) == [0, 0, 1]
    assert computed(relations_file(lab, held_out=0.3)) == [0, 1, 2]
    (lab / "runs/links/candidates.tsv").unlink()
    assert computed(relations_file(lab)) == [0, 1, 2] and results(lab) == first
    query = LinksRun(read_links(path)).rank("D30")
    with (lab / "cg.csv").open("a") as file:
        file.write("0001,C9999\n")
    assert computed(path) == [1, 2, 2] and not query.exists()
    with claim(lab / "runs/links"):
        assert "another brainmine" in cli("links", path).stderr


def test_one_disease_is_ranked_from_the_finished_fit(lab):
    computed(path := relations_file(lab))
    best = read(lab / "runs/links/candidates.tsv").iloc[0]
    run = LinksRun(read_links(path))
    table = read(run.rank(best["source_name"].upper()))
    assert [step.computed for step in run.runner.steps] == [0, 0, 1]
    assert table.iloc[0].equals(best)
    edges, _ = read_edges(run.links)
    linked = (lab / "dg.tsv").read_text().count(f"\n{best['source']}\t")
    assert len(table) == len(edges.nodes["gene"].ids) - linked
    assert best["example_1"] in cli("links", path, "--disease", best["source"]).stdout
    assert "D192 (Illness 192)" in cli("links", path, "--disease", "ilness 192").stderr
    with (lab / "dg.tsv").open("a") as file:
        file.write("X\t0001\tIllness 192\n")
    assert "could be D192 (Illness 192), X" in cli("links", path, "--for", "Illness 192").stderr


def test_links_within_a_type_hold_both_ways_unless_directed(lab):
    (lab / "gg.csv").write_text("a,b\n1,2\n2,1\n3,2\n3,3\n")
    for directed, count in ((False, 4), (True, 3)):
        keys = {"between": ["gene", "gene"], "file": "gg.csv", "columns": ["a", "b"]}
        links = build_links({"relations": {"gg": keys | {"directed": directed}}}, lab / "x.yaml")
        edges, notes = read_edges(links)
        matrix = edges.network.relations["gg"].links
        assert matrix.sum() == matrix.nnz == count and "to itself" in notes[0]


def test_a_directed_list_of_random_links_given_both_ways_scores_at_chance(lab):
    ends = np.random.default_rng(0).integers(300, size=(900, 2))
    (lab / "gg.csv").write_text("a,b\n" + "".join(f"{a},{b}\n{b},{a}\n" for a, b in ends))
    keys = {"between": ["gene", "gene"], "file": "gg.csv", "columns": ["a", "b"], "directed": True}
    links = build_links({"relations": {"gg": keys}, "rounds": 0, "length": 2}, lab / "x.yaml")
    assert LinksRun(links, workers=1).score()["scores"]["collective"]["auc"]["value"] < 0.6
    hidden = set(map(tuple, held_out(links, read_edges(links)[0].network)))
    assert hidden == {(b, a) for a, b in hidden}
    assert len(hidden) == pytest.approx(0.2 * 1800, rel=0.05)


def test_a_mark_for_no_id_is_no_node(lab):
    clean = read_edges(links := read_links(relations_file(lab)))[0]
    with (lab / "dg.tsv").open("a") as file:
        file.write("D1\t-\tx\nD2\tNULL\tx\n\\N\t0001\tx\n")
    edges, notes = read_edges(links)
    assert edges.nodes == clean.nodes and "lack of an ID" in notes[0]


@pytest.mark.parametrize(
    ("row", "note"),
    [("Total\t0001", "but not Total"), ("D1\t1-Mar", "became dates"), ("D1\t1", "0001 and 1")],
)
def test_suspect_ids_are_pointed_out(lab, row, note):
    path = relations_file(lab)
    assert not read_edges(read_links(path))[1]
    with (lab / "dg.tsv").open("a") as file:
        file.write(f"{row}\tx\n")
    assert note in " ".join(read_edges(read_links(path))[1])


@pytest.mark.parametrize("between", [["a", "b"], ["b", "a"]])
@pytest.mark.parametrize("independent", [False, True])
def test_a_copy_gives_no_link_away_unless_it_is_called_independent(lab, between, independent):
    ends = np.random.default_rng(0).integers(300, size=(1500, 2))
    (lab / "ab.csv").write_text("a,b\n" + "".join(f"{a},{b}\n" for a, b in ends))
    copy = {"between": between, "file": "ab.csv", "independent": independent}
    relations = {"own": {"between": ["a", "b"], "file": "ab.csv"}, "copy": copy}
    keys = {"relations": relations, "predict": "own", "rounds": 0, "length": 2}
    run = LinksRun(build_links(keys, lab / "x.yaml"), workers=1)
    auc = run.score()["scores"]["collective"]["auc"]["value"]
    assert auc > 0.9 if independent else abs(auc - 0.5) < 0.06
    assert any("hidden in both" in note for note in run.notes) != independent


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"round": 2}, "Did you mean 'rounds'?"),
        ({"rounds": "many"}, "rounds: give auto"),
        ({"predict": "associate"}, "Did you mean 'associates'?"),
        ({"predict": None}, "add `predict:`"),
        ({"per": "drug"}, "no end of associates"),
        ({"output": "."}, "lies in the output"),
        ({"held_out": 0.001}, "Raise `held_out`"),
        ({"binds": {"colums": ["a", "b"]}}, "relations.binds.colums: unknown key 'colums'"),
        ({"binds": {"between": "drug"}}, "give two"),
        ({"binds": {"between": ["drug", "Genes"]}}, "Spell them alike"),
        ({"binds": {"file": "~$nobody/cg.csv"}}, "cannot read"),
        ({"binds": {"file": "absent.csv"}}, "absent.csv"),
        ({"binds": {"file": "absent.csv.gz"}}, "absent.csv.gz"),
        ({"binds": {"columns": None}}, "no column 'drug'"),
        ({"binds": {"columns": ["target", "compound"]}}, "have no gene in common"),
        ({"binds": {"columns": ["target", "target"]}}, "two different"),
        ({"associates": {"file": "few.tsv"}}, "too little to learn from"),
    ],
)
def test_bad_input_is_explained(lab, keys, message):
    (lab / "few.tsv").write_text("".join((lab / "dg.tsv").read_text().splitlines(True)[:30]))
    outcome = cli("links", relations_file(lab, **keys))
    assert outcome.exit_code == 2 and message in outcome.stderr


def test_a_network_past_the_limit_is_refused_before_fitting(lab, monkeypatch):
    monkeypatch.setattr(module, "MOST_VALUES", 1000)
    outcome = cli("links", relations_file(lab))
    assert "Lower `length`" in outcome.stderr and "fits" not in outcome.stderr


def test_the_shipped_and_documented_files_are_valid():
    for path in CONFIGS.glob("links/*.yaml"):
        assert read_links(path).output.startswith(str(ROOT / "runs"))
    page = (ROOT / "docs/links.md").read_text()
    links = build_links(yaml.safe_load(page.split("```yaml")[1].split("```")[0]), ROOT / "x.yaml")
    for key in [*type(links).model_fields, *type(links.relations[links.wanted]).model_fields]:
        assert f"`{key}`" in page


def test_hetionet_beats_a_baseline_that_is_computed_independently(data, tmp_path):
    text = (CONFIGS / "links/hetionet.yaml").read_text().replace("../../data", str(data))
    links = build_links(yaml.safe_load(text) | {"output": "run", "rounds": 0}, tmp_path / "x.yaml")
    found = LinksRun(links, workers=1).score()
    assert found == json.loads((tmp_path / "run/metrics.json").read_text())
    folder = data / "benchmarks/gene_disease/hetionet"
    dg, cg = (pd.read_csv(p, sep="\t", dtype=str) for p in sorted(folder.iterdir(), reverse=True))
    genes = sorted({*dg["entrez_gene_id"], *cg["entrez_gene_id"]})
    whole = pd.crosstab(dg["doid_id"], dg["entrez_gene_id"]).reindex(columns=genes, fill_value=0)
    pairs = held_out(links, read_edges(links)[0].network)
    hidden = csr_array((np.ones(len(pairs)), pairs.T), whole.shape).toarray()
    known = whole.to_numpy() - hidden
    linked = np.outer(known.any(1), known.any(0) | np.isin(genes, cg["entrez_gene_id"]))
    unknown, product = linked & (known == 0), np.outer(known.sum(1), known.sum(0))
    assert found["prevalence"] == pytest.approx(hidden[unknown].mean())
    baseline = found["scores"]["degree_product"]["average_precision"]["value"]
    assert baseline == pytest.approx(average_precision_score(hidden[unknown], product[unknown]))
    assert found["gain_over"]["degree_product"]["average_precision"]["low"] > 0
