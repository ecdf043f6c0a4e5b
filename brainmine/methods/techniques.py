"""Methods that have a name of their own, but are asked for by a key or a command."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

Role = Literal["view key", "analysis key", "method setting", "command"]
_WHERE: dict[Role, str] = {
    "view key": "give a view `{}`",
    "analysis key": "give the analysis `{}`",
    "method setting": "write `{}`",
    "command": "run `{}`",
}


@dataclass(frozen=True)
class Technique:
    role: Role
    name: str
    written: str
    """What to write, as YAML or as a command line."""
    summary: str
    departures: str = ""

    @property
    def usage(self) -> str:
        return _WHERE[self.role].format(self.written)


def _choices(role: Role, written: str, summaries: dict[str, str]) -> list[Technique]:
    """Values of one key, each of which goes by its value. `written` has `*` in its place."""
    return [Technique(role, n, written.replace("*", n), text) for n, text in summaries.items()]


_view, _analysis = partial(Technique, "view key"), partial(Technique, "analysis key")
_setting = partial(Technique, "method setting")

TECHNIQUES = [
    _view(
        "network-discovery",
        "parcellation: network-discovery",
        "a parcellation in which each 4D scan shapes its own nodes around an atlas's regions",
        "The idea is that of Davidson, Gilpin, Carmichael and Walker (2013); the objective is "
        "brainmine's own.",
    ),
    *_choices(
        "view key",
        "connectivity: *",
        {
            "correlation": "Pearson correlation between regions, as Fisher z",
            "spearman": "rank correlation between regions, as Fisher z",
            "spatial-sign": "correlation in which every frame counts alike, as Fisher z",
            "shrunk": "correlation with Ledoit-Wolf shrinkage, as Fisher z",
            "partial": "partial correlation with Ledoit-Wolf shrinkage, as Fisher z",
            "tangent": "shrunk covariances in the tangent space of each training set",
            "matrix-log": "the matrix logarithm of correlations, shrunk halfway to the identity",
        },
    ),
    _view(
        "edge-probabilities",
        "bootstrap: {threshold: 0.3}",
        "each edge's share of a scan's block bootstraps in which it passes a threshold",
    ),
    _view(
        "node-measures",
        "measures: [strength, clustering, efficiency, centrality, participation]",
        "a table of graph measures of each region",
    ),
    _analysis("combat", "harmonise: combat", "removal of each site's shift and scale, in folds"),
    _analysis(
        "confound-regression",
        "confounds: [age, sex]",
        "removal of some columns' linear effect from the features, in folds",
    ),
    _analysis(
        "permutation-test",
        "permutations: 999",
        "a test that repeats a whole evaluation or search on shuffled labels",
    ),
    _analysis(
        "bootstrap-stability",
        "bootstraps: 100",
        "the share of refits on resampled people in which each biomarker returns",
    ),
    Technique(
        "command",
        "links",
        "brainmine links RELATIONS.yaml",
        "collective meta-path prediction of links between genes, diseases and drugs",
        "It follows HCLP (Cao, Kong and Yu 2014), with logistic regression in place of the SVM, "
        "log-scaled features beside the degrees, and rounds only while they help.",
    ),
    _setting("gspan", "{method: frequent-subgraphs}", "frequent subgraphs of labelled graphs"),
    *_choices(
        "method setting",
        "{method: graph-kernel, kernel: *}",
        {
            "weisfeiler-lehman": "a graph kernel that counts shared subtrees",
            "random-walk": "a graph kernel that counts shared walks",
            "marginalized": "a graph kernel on the chance that random walks read the same labels",
            "cyclic-pattern": "a graph kernel that counts shared cycles and bridges",
        },
    ),
    _setting(
        "non-negative-cp",
        "{method: cp, nonnegative: all}",
        "a CP decomposition without negative factors",
    ),
    *_choices(
        "method setting",
        "{method: filter, score: *}",
        {
            "t-test": "feature selection by the t or F statistic",
            "information-gain": "feature selection by mutual information with the class",
            "gini": "feature selection by the fall in Gini impurity at the best threshold",
            "relieff": "feature selection by differences to the nearest hits and misses",
            "mrmr": "feature selection by most relevance and least redundancy",
        },
    ),
    *_choices(
        "method setting",
        "{method: view-factors, factors: *}",
        {
            "pca": "a model of each view's principal components",
            "kernel-pca": "a model of each view's principal components under a Gaussian kernel",
            "ica": "a model of each view's spatially independent components",
            "factor-analysis": "a model of each view's maximum-likelihood factors",
            "nmf": "a model of each view's non-negative factors",
            "sparse-coding": "a model of each view's sparse codes in a learned dictionary",
        },
    ),
    _setting("bayesian-cca", "{method: gfa}", "group factor analysis of two views"),
    _setting("bagging", "{method: forest, features: 1}", "trees on resampled people, averaged"),
    _setting("adaboost", "{method: boosting, algorithm: adaboost}", "boosting by reweighting"),
    _setting(
        "stacking",
        "{method: late-fusion, combine: stack}",
        "models of each view, weighed by their held-out scores",
    ),
    _setting(
        "deep-feature-selection",
        "{method: multimodal-net}",
        "a neural network with a lasso-penalised gate on each input",
    ),
]
