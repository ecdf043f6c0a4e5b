"""Models that learn how much each view's kernel counts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat, PositiveFloat
from scipy.stats import rankdata

from brainmine.core.arrays import Array
from brainmine.core.settings import Several
from brainmine.core.target import Target
from brainmine.methods.biomarkers import correlations
from brainmine.methods.kernels import KernelMachine
from brainmine.methods.multiview import tables
from brainmine.methods.multiview.predictors import ProductKernel, SquaredKernel, ViewKernel, linear
from brainmine.methods.multiview.sources import Source, machine
from brainmine.methods.multiview.tuning import (
    Calibrated,
    Candidate,
    Learned,
    LearnedFit,
    Margin,
    Split,
)
from brainmine.methods.training import Training
from brainmine.numerics.multiview import weighting
from brainmine.numerics.multiview.grams import Kind, principal_axes, squared_distances
from brainmine.numerics.multiview.machines import Machines
from brainmine.numerics.multiview.weighting import SquaredLasso, Weighted
from brainmine.numerics.sparse.solution import TOLERANCE, Solution

SPARSITIES = (100.0, 10.0, 1.0, 0.1, 0.01)
FUSION_ALPHAS = (10.0, 1.0, 0.1, 1e-2, 1e-3, 1e-4, 1e-5)
SELECTION_ALPHAS = FUSION_ALPHAS[:5]

Kinds = Annotated[Several[Kind], Field(min_length=1)]


def _sources(split: Split, kinds: Sequence[Kind]) -> list[Source]:
    return [Source.of(split, name, kind) for name in split.names for kind in dict.fromkeys(kinds)]


def _stacked(sources: Sequence[Source]) -> Array:
    return np.array([source.across[source.split.rows] for source in sources])


def _details(sources: Sequence[Source], found: Weighted) -> dict[str, Any]:
    several = len(sources) > len(sources[0].split.names)
    names = [f"{s.view} ({s.gram.kind})" if several else s.view for s in sources]
    shares = (found.weights / (found.weights.sum() or 1)).tolist()
    details = {
        "kernel_weights": dict(zip(names, shares, strict=True)),
        "converged": found.converged,
    }
    return details | ({} if found.gap is None else {"duality_gap": found.gap})


def _importances(sources: Sequence[Source], weights: Array, pairs: Array) -> pd.DataFrame:
    split, squares = sources[0].split, dict[str, Any]()
    for source, weight in zip(sources, weights, strict=True):
        if source.transform is None:
            part = source.removal(pairs)
        else:  # the kernel's part of the squared norm, shared out by the map's rows
            rows = np.square(source.transform).sum(axis=1)
            part = np.vdot(pairs, source.gram.matrix) * rows / (rows.sum() or 1)
        squares[source.view] = squares.get(source.view, 0) + weight * part
    return tables.importances(split.training.cohort, split.target, squares)


def _summed(sources: Sequence[Source], found: Weighted, **tuned: float) -> Candidate:
    """The classifier `sum(weight kernel) @ duals`."""
    split, pairs = sources[0].split, list(zip(sources, found.weights, strict=True))

    def finish(slope: float, intercept: Array) -> Learned:
        duals, details = slope * found.duals, _details(sources, found)
        if all(source.gram.kind == "linear" for source in sources):
            weights = {source.view: weight * source.weights(duals) for source, weight in pairs}
            table = partial(tables.patterns, split.training.cohort, split.target, weights, False)
            return Learned(linear(weights, intercept), table, details)
        kernels = tuple(source.stored() for source in sources)
        table = partial(_importances, sources, found.weights, duals @ duals.T)
        return Learned(KernelMachine(kernels, found.weights, duals, intercept), table, details)

    scores = np.sum([weight * (source.across @ found.duals) for source, weight in pairs], axis=0)
    return Candidate(tuned, scores, finish)


def _held_out_scores(target: Target, outputs: Array) -> dict[str, float]:
    truth, ranks = target.outputs, rankdata(outputs, axis=0)
    counts = truth.sum(axis=0)
    wins = (ranks * truth).sum(axis=0) - counts * (counts + 1) / 2
    return {
        "auc": float(np.mean(wins[counts > 0] / (counts * (len(truth) - counts))[counts > 0])),
        "accuracy": float(np.mean(outputs.argmax(axis=1) == target.labels)),
        "log_loss": -float(np.vdot(truth, np.log(np.maximum(outputs, 1e-12))) / len(truth)),
    }


class Normed(Margin):
    norm: float = Field(default=2, ge=1, le=100)
    """Of the weights, for `lp-norm`: 1 drops kernels, and higher norms spread the weight."""

    def lp_norm(self, sources: Sequence[Source]) -> Iterator[Candidate]:
        kernels, machines = _stacked(sources), Machines(sources[0].split.target.responses)
        for cost in self.costs:
            yield _summed(sources, weighting.lp_norm(kernels, machines, cost, self.norm), cost=cost)


class Mkl(Normed):
    """Learns kernel weights in every training set, and scores equal weights on the same folds."""

    rule: Literal["lp-norm", "alignment", "polynomial", "generalised", "uniform"] = "lp-norm"
    """`lp-norm` (with `norm: 1`, SimpleMKL), centred `alignment`, ridge on the square of the sum
    (`polynomial`), a product of Gaussians (`generalised`), or `uniform` weights."""
    kernels: Kinds = ("linear",)
    """Of each view: `linear`, `rbf` or both. `generalised` makes its own."""
    radius: NonNegativeFloat = 1.0
    """How far the weights of `polynomial` may move from all ones."""
    sparsity: PositiveFloat | None = None
    """The penalty on the sum of the `generalised` weights. Tuned if not given; `cost` is then 1
    unless given."""
    features: int | None = Field(default=None, ge=1, le=2000)
    """For `generalised`: weigh this many features, those that correlate most with the classes,
    instead of whole views."""

    def candidates(self, split: Split) -> Iterator[Candidate]:
        if self.rule == "generalised":
            return self._generalised(split)
        sources = _sources(split, self.kernels)
        if self.rule == "lp-norm":
            return self.lp_norm(sources)
        return self._polynomial(sources) if self.rule == "polynomial" else self._fixed(sources)

    def _fixed(self, sources: Sequence[Source]) -> Iterator[Candidate]:
        kernels, responses = _stacked(sources), sources[0].split.target.responses
        weights = np.full(len(sources), len(sources) ** -0.5)
        if self.rule == "alignment":
            weights = weighting.alignment(kernels, responses)
        kernel, machines = weighting.mixed(kernels, weights), Machines(responses)
        for cost in self.costs:
            duals = machines.solve(kernel, cost)
            yield _summed(sources, Weighted(weights, duals, machines.objective), cost=cost)

    def _polynomial(self, sources: Sequence[Source]) -> Iterator[Candidate]:
        unit, responses = 1 / (2 * len(sources)), sources[0].split.target.responses
        kernels = unit * (_stacked(sources) + 1)
        across = np.array([source.across for source in sources]) + 1

        def finish(found: Weighted, slope: float, intercept: Array) -> Learned:
            kernel = SquaredKernel(tuple(s.stored() for s in sources), unit * found.weights)
            pairs = weighting.mixed(kernels, found.weights) * (found.duals @ found.duals.T)
            table = partial(_importances, sources, found.weights, pairs)
            predictor = machine(kernel, slope * found.duals, intercept)
            return Learned(predictor, table, _details(sources, found))

        for cost in self.costs:
            found = weighting.polynomial(
                kernels, responses - responses.mean(0), 1 / cost, self.radius
            )
            scores = np.square(weighting.mixed(across, unit * found.weights)) @ found.duals
            yield Candidate({"cost": cost}, scores, partial(finish, found))

    @property
    def sparsities(self) -> Sequence[float]:
        return SPARSITIES if self.sparsity is None else (self.sparsity,)

    def _generalised(self, split: Split) -> Iterator[Candidate]:
        cohort, responses = split.training.cohort, split.target.responses
        distances, everyone, owners, units = _distances(split, self.features)

        def finish(found: Weighted, slope: float, intercept: Array) -> Learned:
            gammas = tables.by_view(cohort, np.append(found.weights, 0)[owners] * units)
            kept = {name: np.flatnonzero(gamma) for name, gamma in gammas.items()}
            kernels, squares = [], {}
            pairs = (found.duals @ found.duals.T) * np.exp(-distances.total(found.weights))
            for name, columns in kept.items():
                values, gamma = cohort.views[name].values[:, columns], gammas[name][columns]
                roots = np.sqrt(gamma, dtype=float)
                kernels.append(ViewKernel(name, columns, roots, values * roots, 1.0))
                squares[name] = -gamma * weighting.FeatureDistances(values).against(pairs)
            totals = np.array([g @ cohort.views[n].values.var(0) for n, g in gammas.items()])
            shares = dict(zip(gammas, (totals / (totals.sum() or 1)).tolist(), strict=True))
            return Learned(
                machine(ProductKernel(tuple(kernels), 0.0), slope * found.duals, intercept),
                partial(tables.importances, cohort, split.target, squares, kept, gamma=gammas),
                {"kernel_weights": shares, "converged": found.converged},
                selects=self.features is not None,
            )

        for sparsity in self.sparsities:
            found = weighting.generalised(distances, responses, self.cost or 1, sparsity)
            scores = np.exp(-everyone.total(found.weights)[:, split.rows]) @ found.duals
            yield Candidate({"sparsity": sparsity}, scores, partial(finish, found))

    def _with_equal_weights(self) -> "Mkl":
        """Of the same form, or the gain of a nonlinear kernel would pass for that of weighing."""
        if self.rule == "generalised":
            return _EqualGaussians(**self.model_dump())
        keys = {"radius": 0.0} if self.rule == "polynomial" else {"rule": "uniform"}
        return self.model_copy(update=keys)

    def fit(self, training: Training, target: Target) -> LearnedFit:
        fit = super().fit(training, target)
        if self.rule == "uniform":
            return fit
        own, uniform = fit.held_out, self._with_equal_weights().choose(training, target).held_out
        assert own is not None
        scores = {
            "learned": _held_out_scores(target, own),
            "uniform": _held_out_scores(target, uniform),
        }
        table = pd.DataFrame(scores).T.reset_index(names="weights")
        learned = replace(fit.learned, files=lambda: {"uniform.tsv": table})
        return replace(fit, learned=learned, details={"inner_scores": scores})


class _EqualGaussians(Mkl):
    """`generalised` with one weight for all, which sets only the width."""

    def candidates(self, split: Split) -> Iterator[Candidate]:
        _, everyone, _, _ = _distances(split, self.features)
        mean = everyone.total(np.full(len(everyone), 1 / len(everyone)))[:, split.rows]
        within = weighting.ViewDistances(mean[None, split.rows])
        for sparsity in self.sparsities:
            found = weighting.generalised(within, split.target.responses, self.cost or 1, sparsity)
            scores = np.exp(-found.weights * mean) @ found.duals
            yield Candidate({"sparsity": sparsity}, scores, _only_scored)


def _only_scored(slope: float, intercept: Array) -> Learned:
    raise NotImplementedError("a baseline makes no predictor")


def _distances(
    split: Split, features: int | None
) -> tuple[weighting.Distances, weighting.Distances, Array, Array]:
    """Squared distances by view or by feature, each for a variance of 1: among the rows that are
    learned from, and among all. Then each feature's weight's number (-1 for none), and its scale.
    """
    rows = split.rows
    if features is None:
        products = [split.products(name) for name in split.names]
        units = np.array([1 / (np.diag(p)[rows].mean() or np.inf) for p in products])
        stack = np.array([squared_distances(p, np.diag(p), np.diag(p)) for p in products])
        stack *= units[:, None, None]
        owners = np.repeat(
            np.arange(len(units)), [v.width for v in split.training.raw.views.values()]
        )
        within = np.ascontiguousarray(stack[:, rows][:, :, rows])
        return (
            weighting.ViewDistances(within),
            weighting.ViewDistances(stack),
            owners,
            units[owners],
        )
    values = np.hstack([split.values(name) for name in split.names])
    relevance = np.square(correlations(values[rows], split.target.responses)).sum(axis=1)
    chosen, variances = np.argsort(-relevance, kind="stable")[:features], values[rows].var(axis=0)
    owners, units = np.full(len(relevance), -1), 1 / np.where(variances > 0, variances, np.inf)
    owners[chosen] = np.arange(len(chosen))
    scaled = values[:, chosen] * np.sqrt(units[chosen], dtype=float)
    return (
        weighting.FeatureDistances(scaled[rows]),
        weighting.FeatureDistances(scaled),
        owners,
        units,
    )


class MetricLearning(Normed):
    """Principal components, then neighbourhood components, then `mkl` on Gaussian kernels."""

    components: int = Field(default=50, ge=1, le=1000)
    """The most principal components of each view."""
    iterations: int = Field(default=3, ge=1, le=1000)
    """Of the search for each metric. It has no penalty, so more of them fit more noise."""

    inner_folds: ClassVar[int] = 3

    def metric(self, split: Split, name: str) -> Array:
        """Features x components."""
        from sklearn.neighbors import NeighborhoodComponentsAnalysis

        values = split.values(name)[split.rows]
        if values.shape[1] > len(values):
            products = split.products(name)[np.ix_(split.rows, split.rows)]
            loadings = values.T @ principal_axes(products, self.components).astype(values.dtype)
        else:
            axes = principal_axes((values.T @ values).astype(float), self.components)
            loadings = axes / np.linalg.norm(axes, axis=0)
        scores = (values @ loadings).astype(float)
        if not scores.size:
            return np.zeros((values.shape[1], 1))
        unit = np.sqrt(len(scores) / np.square(scores).sum())
        learner = NeighborhoodComponentsAnalysis(init="identity", max_iter=self.iterations)
        return unit * loadings @ learner.fit(unit * scores, split.target.labels).components_.T

    def candidates(self, split: Split) -> Iterator[Candidate]:
        maps = {name: self.metric(split, name) for name in split.names}
        return self.lp_norm([Source.of(split, n, "rbf", transform=m) for n, m in maps.items()])


class KernelFusion(Calibrated):
    """Minimises `t'(I + sum(d K) / (n alpha))^-1 t` over weights d that add up to 1."""

    alpha: PositiveFloat | None = None
    """The penalty, for kernels of total variance 1. Tuned if not given."""
    select: Literal["views", "features"] = "views"
    """What has a kernel: each of the `views`, or each of their `features`."""
    kernels: Kinds = ("linear",)
    """Of each view: `linear`, `rbf` or both. Those of single features are linear."""

    def candidates(self, split: Split) -> Iterator[Candidate]:
        responses = split.target.responses
        shares = responses.mean(axis=0)
        # n / n+ in the class, and -n / n- outside it
        targets = (responses - shares) / np.maximum(shares * (1 - shares), 1e-12)
        if self.select == "features":
            yield from self._selected(split, targets)
            return
        kernels = _stacked(sources := _sources(split, self.kernels))
        for alpha in FUSION_ALPHAS if self.alpha is None else (self.alpha,):
            found = weighting.discriminant(kernels, targets, alpha * len(targets))
            yield _summed(sources, found, alpha=alpha)

    def _selected(self, split: Split, targets: Array) -> Iterator[Candidate]:
        values, cohort = np.hstack([split.values(n) for n in split.names]), split.training.cohort
        spreads = values[split.rows].std(axis=0)
        values /= (spreads := np.where(spreads > 0, spreads, 1))
        solver = SquaredLasso(values[split.rows], targets)

        def finish(solution: Solution, slope: float, intercept: Array) -> Learned:
            standard = solution.dense(len(spreads))
            weights = tables.by_view(cohort, slope * standard / spreads[:, None])
            norms = np.linalg.norm(standard, axis=1)
            shares = tables.by_view(cohort, norms / (norms.sum() or 1))
            details = {
                "kernel_weights": {name: float(part.sum()) for name, part in shares.items()},
                "selected": len(solution.support),
                "duality_gap": solution.gap,
                "converged": solution.gap <= TOLERANCE,
            }
            table = partial(
                tables.patterns, cohort, split.target, weights, True, kernel_weight=shares
            )
            return Learned(linear(weights, intercept), table, details, selects=True)

        for alpha in SELECTION_ALPHAS if self.alpha is None else (self.alpha,):
            solution = solver.solve(alpha)
            scores = values[:, solution.support] @ solution.weights
            yield Candidate({"alpha": alpha}, scores, partial(finish, solution))
