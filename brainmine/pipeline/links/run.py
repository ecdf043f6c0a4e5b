"""The units of a links run, and what they keep for each other."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from brainmine.core.arrays import Array, generator
from brainmine.core.errors import InputError
from brainmine.formats.output import read_arrays, read_json
from brainmine.numerics.links import collective
from brainmine.numerics.links.collective import Classifier, Fit
from brainmine.numerics.links.metapaths import loops, meta_paths
from brainmine.numerics.links.network import Network, Step
from brainmine.numerics.links.ranking import best_pairs
from brainmine.pipeline.folder import check_folder, claim
from brainmine.pipeline.links import tables
from brainmine.pipeline.links.edges import Edges, Nodes, network_of, read_edges
from brainmine.pipeline.links.keys import Links
from brainmine.pipeline.runner import Progress, Runner
from brainmine.pipeline.units import CACHE, RECORDS, Result, Unit, digest, read_record

VERSION = "3"
KEPT = f"{CACHE}/links"
QUERIES = "queries"
MOST_HELD_OUT = 20_000
MOST_PATHS = 200
MOST_VALUES = 5e10


def _read(links: Links) -> Result:
    edges, notes = read_edges(links)
    pairs = {str(at): each.pairs for at, each in enumerate(edges.network.relations.values())}
    nodes = [asdict(each) for each in edges.nodes.values()]
    return Result({f"{KEPT}/nodes.json": nodes, f"{KEPT}/links.npz": pairs}, {"notes": notes})


def _kept_edges(links: Links, root: Path) -> Edges:
    nodes = {each["kind"]: Nodes(**each) for each in read_json(root / KEPT / "nodes.json")}
    arrays = read_arrays(root / KEPT / "links.npz")
    pairs = {name: arrays[str(at)] for at, name in enumerate(sorted(links.relations))}
    return Edges(nodes, network_of(links, nodes, pairs))


def _check_size(links: Links, network: Network) -> None:
    def check(name: str) -> None:
        before, after = (len(loops(network, k, links.length)) for k in network.ends(Step(name)))
        paths, (rows, columns) = before * after - 1, network.relations[name].links.shape
        if paths > MOST_PATHS or max(paths, 1) * rows * columns > MOST_VALUES:
            remedy = "drop nodes or relations" if name == links.wanted else "give it `infer: false`"
            raise InputError(
                f"relation {name} has {paths:,} meta-paths for {rows * columns:,} pairs. The "
                f"limits are {MOST_PATHS} meta-paths, and {MOST_VALUES:.0e} for their product. "
                f"Lower `length`, or {remedy}."
            )

    check(links.wanted)  # first, as finding the others lists its meta-paths
    for name in collective.modelled(network, links.wanted, links.options):
        check(name)


def _unused(links: Links, network: Network) -> Iterator[str]:
    paths = meta_paths(network, links.wanted, links.length)
    followed = {links.wanted, *(step.relation for path in paths for step in path.steps)}
    for name in sorted(set(links.relations) - followed):
        yield f"no meta-path of `length` {links.length} follows {name}."


def held_out(links: Links, network: Network) -> Array:
    rng = generator(links.seed, "held out")
    return network.relations[links.wanted].sample(links.held_out, MOST_HELD_OUT, rng)


def _network(links: Links, edges: Edges, part: str) -> Network:
    """What a fit may see: `all` links, or the `training` ones."""
    hidden = {links.wanted: held_out(links, edges.network)} if part == "training" else {}
    return edges.network.without(hidden)


def _fit(links: Links, root: Path, part: str) -> Result:
    network = _network(links, _kept_edges(links, root), part)
    fit = collective.fit(network, links.wanted, links.options)
    arrays = {key: getattr(fit.classifier, key) for key in ("scales", "weights", "prior")}
    arrays |= {"rounds": fit.rounds, "trials": fit.trials}
    for at, name in enumerate(network.relations):
        if name in fit.network.inferred:
            inferred = fit.network.inferred[name].tocoo()
            arrays |= {f"pairs_{at}": inferred.coords, f"weights_{at}": inferred.data}
    return Result({f"{KEPT}/{part}.npz": arrays}, {"rounds": fit.rounds})


def _kept_fit(links: Links, root: Path, part: str) -> tuple[Edges, Fit]:
    edges, arrays = _kept_edges(links, root), read_arrays(root / KEPT / f"{part}.npz")
    known = _network(links, edges, part)
    inferred = {
        name: csr_array((arrays[f"weights_{at}"], arrays[f"pairs_{at}"]), relation.links.shape)
        for at, (name, relation) in enumerate(known.relations.items())
        if f"pairs_{at}" in arrays
    }
    paths = meta_paths(known, links.wanted, links.length)
    model = Classifier(links.wanted, paths, arrays["scales"], arrays["weights"], arrays["prior"])
    network = Network(known.relations, inferred)
    return edges, Fit(model, network, int(arrays["rounds"]), arrays["trials"].tolist())


def _score(links: Links, root: Path) -> Result:
    edges, fit = _kept_fit(links, root, "training")
    metrics, recalls = tables.held_out_scores(links, edges, fit, held_out(links, edges.network))
    return Result({"metrics.json": metrics, "recall.tsv": recalls})


def _rank_all(links: Links, root: Path) -> Result:
    edges, fit = _kept_fit(links, root, "all")
    scorer = fit.classifier.scorer(fit.network)
    pairs, scores = best_pairs(fit.network, links.wanted, scorer, links.candidates)
    table = tables.candidate_table(edges, fit, pairs, scores, links.candidates)
    return Result({"candidates.tsv": table, "weights.tsv": tables.weight_table(fit)})


def _rank_one(links: Links, root: Path, source: int, file: str) -> Result:
    edges, fit = _kept_fit(links, root, "all")
    (scores,) = fit.classifier.scorer(fit.network)(np.array([source]))
    targets = np.argsort(-scores, kind="stable")[: np.isfinite(scores).sum()]
    pairs = np.column_stack([np.full_like(targets, source), targets])
    table = tables.candidate_table(edges, fit, pairs, scores[targets], links.candidates)
    return Result({file: table})


class LinksRun:
    """One relations file and its folder. Finished work is skipped."""

    def __init__(
        self,
        links: Links,
        file: Path | None = None,
        workers: int | None = None,
        progress: Progress | None = None,
    ) -> None:
        self.links, self.root = links, Path(str(links.output))
        self.files = [Path(part.file) for keys in links.relations.values() for part in keys.file]
        for path in self.files:
            if path.is_relative_to(self.root):
                raise InputError(f"{path} is an input, but lies in the output. Change `output`.")
        check_folder(self.root, file)
        self.runner = Runner(self.root, workers, dry=False, progress=progress)
        self.runner.stage = "links"
        self.notes: list[str] = []
        self.rounds = 0
        """Of the fit to all links."""

    def execute(self) -> dict[str, Any]:
        """Score on held-out links, and rank candidates from all links. Returns the measures."""
        with self._opened():
            final, training = self._fit_unit("all"), self._fit_unit("training")
            self.rounds = self._complete("fits", final, training)["rounds"]
            self._complete(
                "scores and candidates",
                self._scores_unit(),
                self._unit("results/candidates", {"fit": final.key}, ("candidates",), _rank_all),
            )
            return read_json(self.root / "metrics.json")

    def score(self) -> dict[str, Any]:
        """The measures alone."""
        with self._opened():
            self._complete("fit", self._fit_unit("training"))
            self._complete("scores", self._scores_unit())
            return read_json(self.root / "metrics.json")

    def rank(self, text: str) -> Path:
        """Rank every candidate of the source with this ID or name. Returns the table's path."""
        with self._opened() as edges:
            nodes = edges.nodes[self.links.source]
            source, final = nodes.find(text), self._fit_unit("all")
            self.rounds = self._complete("fit", final)["rounds"]
            # The digest keeps apart IDs that differ only in what a file name cannot hold.
            stem = re.sub(r"\W+", "-", nodes.label(source), flags=re.ASCII).strip("-")[:60]
            name = f"{QUERIES}/{stem or 'node'}_{digest(nodes.ids[source])[:8]}"
            work = partial(_rank_one, source=source, file=f"{name}.tsv")
            self._complete("ranking", self._unit(name, {"fit": final.key}, ("candidates",), work))
            return self.root / f"{name}.tsv"

    @contextmanager
    def _opened(self) -> Iterator[Edges]:
        links = self.links
        with claim(self.root):
            contents = self.runner.fingerprints(self.files)
            inputs = {
                "version": VERSION,
                "relations": digest(links.relations, links.wanted, links.source),
                "edge lists": digest([contents[path] for path in sorted(contents)]),
            }
            self._edges = Unit("links/edges", inputs, partial(_read, links))
            self._drop_outdated()
            notes = self._complete("edge lists", self._edges)["notes"]
            self.runner.remember_inputs()
            edges = _kept_edges(links, self.root)
            _check_size(links, edges.network)
            self.notes = [*notes, *_unused(links, edges.network)]
            yield edges

    def _drop_outdated(self) -> None:
        """Delete the results of other fits, so that the folder never mixes two."""
        current = {self._fit_unit(part).key for part in ("all", "training")}
        for folder in (QUERIES, "results"):
            names = [f"{folder}/{p.stem}" for p in (self.root / RECORDS / folder).glob("*.json")]
            kept = [
                n for n in names if (r := read_record(self.root, n)) and r.inputs["fit"] in current
            ]
            self.runner.sweep(folder, [Unit(name, {}, Result) for name in kept])

    def _unit(self, name: str, after: dict[str, str], keys: tuple[str, ...], work: Any) -> Unit:
        inputs = after | {key: digest(getattr(self.links, key)) for key in keys}
        return Unit(name, inputs, partial(work, self.links, self.root))

    def _fit_unit(self, part: str) -> Unit:
        keys = ("options", "held_out") if part == "training" else ("options",)
        after = {"edge lists": self._edges.key, "links": part}
        return self._unit(f"links/{part}", after, keys, partial(_fit, part=part))

    def _scores_unit(self) -> Unit:
        after = {"fit": self._fit_unit("training").key}
        return self._unit("results/scores", after, ("recall_at",), _score)

    def _complete(self, label: str, *units: Unit) -> Any:
        """The first unit's information, once all have succeeded."""
        records = self.runner.complete(label, units)
        for record in (records[unit.name] for unit in units):
            if "traceback" in record.info:
                raise RuntimeError(f"{label}: {record.info['traceback']}")
            if record.error:
                raise InputError(record.error)
        return records[units[0].name].info
