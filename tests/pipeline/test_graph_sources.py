"""Matrices, graph databases, and what else can become of a scan's graph."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from brainmine.core.errors import InputError
from brainmine.formats.connectomes import read_connectome
from brainmine.formats.graphs import read_graphs
from brainmine.pipeline.predict import predict
from tests.studies import metrics, model_folder, run, study, table, write_study


def correlations(lab):
    return {p.stem: np.corrcoef(np.load(p).T) for p in sorted((lab / "series").iterdir())}


def hollow(matrix, diagonal=0.0):
    return np.where(np.eye(len(matrix)), diagonal, matrix)


def with_matrices(lab, change, folder="m", **keys):
    (lab / folder).mkdir(exist_ok=True)
    for name, matrix in correlations(lab).items():
        np.savetxt(lab / folder / f"{name}.txt", change(matrix))
    return study(lab, folder, {"m": {"matrices": f"{folder}/{{id}}.txt"} | keys})


def graph_of(finished, view):
    return np.load(finished.root / f"views/{view}/graphs/p01.npy")


@pytest.mark.parametrize(
    ("change", "keys"),
    [
        (lambda r: r, {}),
        (lambda r: hollow(np.arctanh(hollow(r)), np.inf), {}),
        (lambda r: np.triu(r, 1), {"scale": "correlation"}),
        (lambda r: np.arctanh(hollow(r)), {"scale": "fisher-z"}),
    ],
)
def test_correlations_become_fisher_z_exactly_once(lab, change, keys):
    finished = run(with_matrices(lab, change, **keys), "connect")
    expected = np.arctanh(hollow(correlations(lab)["p01"]))
    np.testing.assert_allclose(graph_of(finished, "m"), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("change", "keys", "message"),
    [
        (hollow, {}, "do not show one scale"),
        (lambda r: 3 * hollow(r), {"scale": "correlation"}, "cannot be on the scale 'correlation'"),
        (lambda r: r, {"scale": "fisher-z"}, "looks like correlation"),
        (lambda r: r + np.triu(r, 1), {}, "not symmetric"),
        (lambda r: r[:5], {}, "not a connectivity matrix"),
    ],
)
def test_doubtful_matrices_are_refused(lab, change, keys, message):
    with pytest.raises(InputError, match=message):
        run(with_matrices(lab, change, **keys), "connect")


def test_a_matrix_may_have_names_on_both_sides(tmp_path):
    counts, names = np.array([[0, 4, 2], [4, 0, 7], [2, 7, 0]]), ("insula", "pons", "cuneus")
    pd.DataFrame(counts, names, names).to_csv(tmp_path / "m.csv")
    read = read_connectome(tmp_path / "m.csv")
    assert (read.names, read.values.tolist()) == (names, counts.tolist())


@pytest.mark.parametrize("unit", [1, 0.25])
@pytest.mark.parametrize("labels", [[1001, 1002, 2001, 10, 49], [*range(2001, 2040, 3)]])
def test_atlas_labels_around_a_matrix_are_not_edges(tmp_path, labels, unit):
    counts = unit * np.triu(np.random.default_rng(0).integers(30, size=(len(labels),) * 2), 1)
    pd.DataFrame(counts + counts.T, labels, labels).to_csv(tmp_path / "m.csv")
    read = read_connectome(tmp_path / "m.csv")
    assert read.names == tuple(map(str, labels))
    np.testing.assert_array_equal(read.values, counts + counts.T)


def test_atlas_labels_are_known_below_a_title(tmp_path):
    (tmp_path / "m.csv").write_text("Tracts\n,1001,49,10\n1001,0,4,2\n49,4,0,7\n10,2,7,0\n")
    assert read_connectome(tmp_path / "m.csv").names == ("1001", "49", "10")


@pytest.mark.parametrize("content", [",4,2\n4,,7\n2,7,\n", "nan,nan,nan\nnan,0,7\nnan,7,0\n"])
def test_gaps_in_a_matrix_do_not_make_headings_of_its_first_region(tmp_path, content):
    (tmp_path / "m.csv").write_text(content)
    assert read_connectome(tmp_path / "m.csv").values[1, 2] == 7


def test_positions_follow_the_matrices_order_and_not_the_atlas(lab):
    names, places = list("abcdefgh"), np.arange(24.0).reshape(8, 3)
    (lab / "atlas.txt").write_text("".join(f"{n} {name}\n" for n, name in enumerate(names, 1)))
    np.savetxt(lab / "xyz.txt", np.roll(places, 1, axis=0))
    (lab / "m").mkdir()
    for name, matrix in correlations(lab).items():
        pd.DataFrame(matrix, columns=np.roll(names, 1)).to_csv(lab / f"m/{name}.csv", index=False)
    view = {"matrices": "m/{id}.csv", "atlas": {"labels": "atlas.txt"}}
    finished = run(study(lab, views={"m": view | {"region_positions": "xyz.txt"}}), "connect")
    np.testing.assert_array_equal(finished.sources["m"].regions.positions, places)


def test_a_model_aligns_regions_by_position_and_refuses_another_scale(lab, tmp_path):
    places, order = 20.0 * np.random.default_rng(0).standard_normal((8, 3)), np.arange(8)[::-1]
    np.savetxt(lab / "a.txt", places)
    np.savetxt(lab / "b.txt", places[order])
    first = with_matrices(lab, lambda r: r, region_positions="a.txt")
    second = with_matrices(lab, lambda r: r[np.ix_(order, order)], "n", region_positions="b.txt")
    model = model_folder(run(first))
    scores = [
        predict(model, s, tmp_path / s.stem, workers=1).table["score"] for s in (first, second)
    ]
    np.testing.assert_allclose(*scores, atol=1e-4)
    with pytest.raises(InputError, match="its edges are counts"):
        predict(
            model, with_matrices(lab, lambda r: np.round(50 * r**2), "c"), tmp_path / "c", workers=1
        )


def test_node_measures_bands_and_bootstrap_probabilities_are_views(lab, tmp_path):
    scans = {"timeseries": "series/{id}.npy"}
    views = {
        "nodes": scans | {"measures": ["strength", "participation"]},
        "chances": scans | {"bootstrap": {"threshold": 0.25, "resamples": 20}},
        "slow": scans | {"tr": 2, "denoise": {"band": [0.01, 0.1]}},
        "fast": scans | {"tr": 2, "denoise": {"band": [0.1, 0.2]}},
    }
    models = [
        {"method": "ridge", "views": "nodes"},
        {"method": "dug", "views": "chances", "measure": "phi-probability", "max_edges": 2},
        {"method": "clustering-mkl", "views": ["slow", "fast"]},
    ]
    finished, r = (
        run(path := study(lab, views=views, models=models)),
        hollow(correlations(lab)["p01"]),
    )
    assert all(metrics(finished, model["method"])["auc"] > 0.85 for model in models)
    np.testing.assert_allclose(
        finished.sources["nodes"].view().values[1, :8], r.clip(0).sum(0), rtol=1e-5
    )
    chances = graph_of(finished, "chances")
    assert chances[r > 0.45].min() > 0.9
    assert chances[r < 0].max() < 0.2
    assert table(model_folder(finished, "ridge") / "biomarkers.tsv")["kind"][0] == "region"
    scores = predict(model_folder(finished, "ridge"), path, tmp_path / "new", workers=1).metrics
    assert scores["auc"] > 0.9


FILES = {
    "g.txt": "t # 1 yes\nv 0 C\nv 1 O\nv 2 C\ne 0 1 2\ne 1 0 2\ne 1 2 1\nt # -1\n",
    "g.nel": "n 1 C\nn 2 O\nn 3 C\ne 1 2 2\ne 2 3 1\ng Graph 1\nx yes\n",
    "tu/T_A.txt": "1, 2\n2, 1\n2, 3\n3, 2\n",
    "tu/T_graph_indicator.txt": "1\n1\n1\n",
    "tu/T_graph_labels.txt": "yes\n",
    "tu/T_node_labels.txt": "C\nO\nC\n",
    "tu/T_edge_labels.txt": "2\n2\n1\n1\n",
}


@pytest.mark.parametrize("name", ["g.txt", "g.nel", "tu", "g.graphml"])
def test_each_format_gives_the_same_graph(tmp_path, name):
    (tmp_path / "tu").mkdir()
    for file, content in FILES.items():
        (tmp_path / file).write_text(content)
    graph = nx.Graph(label="yes")
    graph.add_nodes_from((at, {"label": label}) for at, label in enumerate("COC"))
    graph.add_weighted_edges_from([(0, 1, 2), (1, 2, 1)], "label")
    nx.write_graphml(graph, tmp_path / "g.graphml")
    (record,) = read_graphs(tmp_path / name)
    edges = [(record.nodes[u], label, record.nodes[v]) for (u, v), label in record.edges.items()]
    assert (record.name, record.target, edges) == ("1", "yes", [("C", "2", "O"), ("O", "1", "C")])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("t # 0\nv 0 C\ne 0 1 0\n", "line 3: the edge 0-1 names a node"),
        ("t # 0\nv 0 C\nv 1 C\ne 0 1 0\ne 1 0 1\n", "two labels"),
        ("t # 0\nv 0 C\nv 1", "cut short"),
        ("id,age\n1,20\n", "no line of a gSpan"),
        ("", "no graphs"),
    ],
)
def test_a_broken_database_is_refused(tmp_path, content, message):
    (tmp_path / "g.txt").write_text(content)
    with pytest.raises(InputError, match=message):
        read_graphs(tmp_path / "g.txt")


def database(folder, name, stranger=""):
    """Odd graphs have an N-O bond. `stranger` adds a label that sorts before the others."""
    lines = []
    for row in range(30):
        lines += [f"t # {row} {row % 2}", "v 0 N", f"v 1 {'CO'[row % 2]}", "v 2 C", "e 0 1 1"]
        lines += ["e 0 2 1"] * (row % 3 > 0) + [f"v 3 {stranger}"] * bool(stranger and row == 0)
    (folder / f"{name}.txt").write_text("\n".join(lines))
    analysis = {"target": "graph_label", "cv": {"folds": 3}, "halves": 0, "permutations": 0}
    analysis |= {"models": ["cork", "graph-kernel"], "mine": ["frequent-subgraphs"]}
    keys = {"views": {"g": {"graphs": f"{name}.txt"}}, "analyses": {"a": analysis}}
    return write_study(folder / f"{name}.yaml", keys)


def test_a_database_brings_its_targets_and_its_models_read_other_labels(tmp_path):
    finished = run(old := database(tmp_path, "old"), "report")
    assert table(model_folder(finished, "cork") / "biomarkers.tsv")["name"][0] == "N - O"
    for model in ("cork", "graph-kernel"):
        assert metrics(finished, model)["auc"] == 1
        same, other = (
            predict(
                model_folder(finished, model), path, tmp_path / model / path.stem, workers=1
            ).table
            for path in (old, database(tmp_path, "new", "B"))
        )
        np.testing.assert_allclose(other["score"][1:], same["score"][1:])


def test_real_files(data):
    forms = [read_graphs(data / "benchmarks" / name) for name in ("adhd200_nel/KKI.nel", "tu/KKI")]
    nel, tu = ([(len(r.nodes), len(r.edges), r.target) for r in records] for records in forms)
    assert nel == tu
    folder = data / "cohorts/ucla-autism"
    for kind in ("DTI", "rsfMRI"):
        published = read_connectome(
            folder / f"original_sample/ASD113B_{kind}_connectivity_matrix_file.txt"
        )
        np.testing.assert_allclose(
            published.values, np.load(folder / kind / "ASD113B.npy"), atol=1e-5
        )
