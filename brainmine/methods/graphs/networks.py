"""Miners whose findings are sets of regions: NBS components and contrast subgraphs."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import sparse, special
from scipy.sparse.csgraph import connected_components

from brainmine.core.arrays import Array
from brainmine.core.cohort import Cohort
from brainmine.core.layouts import Edges
from brainmine.core.target import Target
from brainmine.methods.base import Findings, Miner, Shuffles
from brainmine.methods.biomarkers import ranked
from brainmine.methods.graphs.absent import CutModel, keeping_absent
from brainmine.methods.graphs.binary import Binarising, Cut, aligned_layout, graph_name
from brainmine.methods.graphs.mining import refuse_controls_only, tested
from brainmine.methods.kernels import FeatureMap, Kernels, LinearKernel
from brainmine.methods.linear.edgewise import feature_tests
from brainmine.methods.preparation import Scaling
from brainmine.methods.training import Training
from brainmine.numerics.components import densest, largest_components
from brainmine.numerics.glm import FeatureTests

NAMED_REGIONS = 6
COLUMNS = ["kind", "name", "edges", "view", "size", "regions", "effect", "direction", "score"]


def _described(name: str, layout: Edges, edges: Array, strengths: Array) -> dict[str, object]:
    """A set of edges, strongest first, named by the regions that have most of them."""
    edges, regions = edges[np.argsort(-strengths, kind="stable")], layout.regions
    degrees = np.bincount(np.concatenate([side[edges] for side in layout.pairs]))
    hubs = np.argsort(-degrees, kind="stable")[: np.count_nonzero(degrees)]
    rest = f" and {len(hubs) - NAMED_REGIONS} more" * (len(hubs) > NAMED_REGIONS)
    return {
        "kind": "subgraph",
        "name": ", ".join(regions.names[hub] for hub in hubs[:NAMED_REGIONS]) + rest,
        "edges": ";".join(layout.features["edges"].to_numpy()[edges]),
        "view": name,
        "size": len(edges),
        "regions": ";".join(regions.labels[hub] for hub in hubs),
    }


def _direction(rises: bool, target: Target) -> str:
    if target.kind == "multiclass":
        return f"differs by {target.names[0]}"
    about = (
        f"in {target.names[0]} = {target.classes[1]}"
        if target.classes
        else f"with {target.names[0]}"
    )
    return f"{'higher' if rises else 'lower'} {about}"


class Nbs(Miner):
    edge_p: Annotated[float, Field(gt=0, lt=1)] = 0.001
    """Edges below this two-sided p-value form the components. Fix it before looking."""

    def _setting(self, training: Training, target: Target) -> tuple[Edges, FeatureTests, float]:
        layout = aligned_layout(training.raw, graph_name(training.raw))
        tests = training.share(("tests", target), lambda: feature_tests(training, target))
        critical = special.fdtri(tests.tested, tests.error_freedom, 1 - self.edge_p)
        return layout, tests, float(np.sqrt(critical) if tests.tested == 1 else critical)

    def null(self, training: Training, target: Target, shuffles: Shuffles) -> dict[str, Array]:
        layout, tests, cut = self._setting(training, target)
        ends, nodes = np.column_stack(layout.pairs), len(layout.regions)
        parts = [largest_components(t, cut, ends, nodes) for t in tests.shuffled(shuffles.orders)]
        return {"maxima": np.concatenate(parts)}

    def mine(self, training: Training, target: Target | None, null: dict[str, Array]) -> Findings:
        assert target is not None
        (layout, tests, cut), rows = self._setting(training, target), []
        for sign in (1, -1):
            edges = np.flatnonzero(sign * tests.observed > cut)
            first, second = (side[edges] for side in layout.pairs)
            graph = sparse.coo_array(
                (np.ones(len(edges)), (first, second)), (len(layout.regions),) * 2
            )
            component = connected_components(graph, directed=False)[1][first]
            for own in (edges[component == number] for number in np.unique(component)):
                values = tests.observed[own]
                rows.append(
                    _described(graph_name(training.raw), layout, own, np.abs(values))
                    | {
                        "effect": values.mean(),
                        "direction": _direction(sign > 0, target),
                        "score": len(own),
                    }
                )
        table = ranked(pd.DataFrame(rows, columns=COLUMNS))
        table = table.sort_values("score", ascending=False, kind="stable", ignore_index=True)
        text = "A p-value is about a whole component, not about any of its edges."
        details = {
            "statistic": "Mean t" if tests.tested == 1 else "Mean F",
            "edge_threshold": cut,
            "coverage": text if rows else f"No edge has a p-value below {self.edge_p:g}.",
        }
        table, threshold = tested(table, null["maxima"]) if null else (table, {})
        return Findings(table, details | threshold)


@dataclass(frozen=True, eq=False)
class EdgeCounts(FeatureMap, tag="edge-counts"):
    """How many of each set of edges (edges x sets) a graph has."""

    view: str
    cut: Cut
    sets: Array

    def features(self, cohort: Cohort) -> Array:
        return (self.cut.present(cohort.views[self.view]) @ self.sets.astype(np.float32)).astype(
            float
        )


@dataclass(frozen=True)
class Contrast:
    score: float
    nodes: Array
    excess: Array
    """Each edge's difference between the classes, less the penalty."""


class ContrastSubgraph(Binarising, Miner, CutModel):
    percentile: float = Field(default=80, gt=0, lt=100)
    """Each pair of regions in the set pays this percentile of the class differences."""
    starts: int = Field(default=10, ge=1, le=10_000)
    """How many of the strongest edges the search starts from."""

    scaling: ClassVar[Scaling] = "none"

    def contrasts(self, training: Training, target: Target) -> list[Contrast]:
        """The set that is denser in the positive class, and the one that is denser in the other."""
        name = graph_name(training.raw)
        layout, positive = aligned_layout(training.raw, name), target.labels == 1
        training = keeping_absent(training)
        present = training.share(
            ("present", repr(self.cut)),
            lambda: self.cut.present(training.cohort.views[name]).astype(np.float32),
        )
        sides = np.array([positive, ~positive])
        shares = (sides.astype(np.float32) @ present) / np.maximum(sides.sum(axis=1), 1)[:, None]
        found, ends = [], np.column_stack(layout.pairs)
        for difference in (shares[0] - shares[1], shares[1] - shares[0]):
            excess = difference - max(np.percentile(difference, self.percentile), 0)
            strongest = np.argsort(-excess, kind="stable")[: self.starts]
            found.append(Contrast(*densest(layout.matrices(excess), ends[strongest]), excess))
        return found

    def null(self, training: Training, target: Target, shuffles: Shuffles) -> dict[str, Array]:
        refuse_controls_only(training)
        found = (self.contrasts(training, shuffled) for shuffled in shuffles.targets)
        return {"maxima": np.array([max(side.score for side in sides) for sides in found])}

    def _table(self, training: Training, target: Target, found: list[Contrast]) -> pd.DataFrame:
        name, rows = graph_name(training.raw), []
        layout = aligned_layout(training.raw, name)
        for sign, side in zip((1, -1), found, strict=True):
            if side.score > 0:
                edges = np.flatnonzero(
                    layout.vectors(np.outer(side.nodes, side.nodes)) & (side.excess > 0)
                )
                within = layout.matrices(side.excess)[np.ix_(side.nodes, side.nodes)]
                rows.append(
                    _described(name, layout, edges, side.excess[edges])
                    | {"effect": sign * side.score, "direction": _direction(sign > 0, target)}
                    | {"score": side.score, "gain": within.sum(axis=1).min()}
                )
        return ranked(pd.DataFrame(rows, columns=[*COLUMNS, "gain"]))

    def mine(self, training: Training, target: Target | None, null: dict[str, Array]) -> Findings:
        assert target is not None
        table = self._table(training, target, self.contrasts(training, target))
        text = f"A local search from the {self.starts} strongest edges: better sets may exist."
        text = (
            text if len(table) else "No edge differs by more than the penalty. Lower `percentile`."
        )
        table, threshold = tested(table, null["maxima"]) if null else (table, {})
        return Findings(table, {"statistic": "Contrast", "coverage": text} | threshold)

    def kernels(self, training: Training, target: Target) -> Kernels:
        name, found = graph_name(training.raw), self.contrasts(training, target)
        layout = aligned_layout(training.raw, name)
        sets = np.column_stack([layout.vectors(np.outer(side.nodes, side.nodes)) for side in found])
        kernel = LinearKernel.of(EdgeCounts(name, self.cut, sets), training.cohort)
        return Kernels({name: kernel}, lambda: self._table(training, target, found))
