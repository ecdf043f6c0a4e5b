"""Registry entries of the graph methods."""

from functools import partial

from brainmine.core.target import CLASSES, SINGLE
from brainmine.methods.entry import Entry
from brainmine.methods.tensors.catalogue import OWN_DESIGN, REVIEW

_graphs = partial(Entry, targets=("binary",), views=("graph",))
_REBUILT = "A reconstruction from the method's outline, which may differ from the paper."
_LEAP = (
    "Yan X, Cheng H, Han J, Yu PS (2008). Mining significant graph patterns by leap search. SIGMOD."
)

ENTRIES = [
    _graphs(
        "frequent-subgraphs",
        "graphs.exact:Frequent",
        "a list of the connected subgraphs that many samples share, found by gSpan in labelled "
        "graphs and by intersecting sets of samples in graphs on shared regions",
        "Yan X, Han J (2002). gSpan: graph-based substructure pattern mining. ICDM, 721-724.",
        departures="Single nodes are not patterns. As a model, it is an SVM on the most frequent.",
    ),
    _graphs(
        "discriminative-subgraphs",
        "graphs.exact:Discriminative",
        "an exact branch-and-bound search for the connected subgraphs that best separate two "
        "classes, tested by repeating it on shuffled labels",
        "Morishita S, Sese J (2000). Traversing itemset lattices with statistical metric pruning. "
        "PODS, 226-236.",
        departures="The bound is tabulated, and also uses the least support.",
    ),
    _graphs(
        "significant-subgraphs",
        "graphs.exact:Significant",
        "a Cochran-Mantel-Haenszel test over sites of every frequent connected subgraph, with "
        "Westfall-Young permutations for family-wise error control",
        "Llinares-López F, Sugiyama M, Papaxanthos L, Borgwardt K (2015). Fast and "
        "memory-efficient significant pattern mining via permutation testing. KDD, 725-734.",
        tolerates=("covariates",),
        departures="The family is fixed by support and size, not by testability. Labels are "
        "shuffled within sites, among people matched on confounds and covariates.",
    ),
    _graphs(
        "leap",
        "graphs.heuristic:Leap",
        "a LEAP-style search for discriminative subgraphs, which descends in frequency and skips "
        "the branches of nearly identical siblings",
        _LEAP,
        departures=f"{_REBUILT} It keeps the best patterns, not only the best one.",
    ),
    _graphs(
        "cork",
        "graphs.heuristic:Cork",
        "a greedy selection of the subgraphs that tell most pairs of samples of opposite classes "
        "apart",
        "Thoma M, Cheng H, Gretton A, Han J, Kriegel HP, Smola AJ, Song L, Yu PS, Yan X, Borgwardt "
        "KM (2009). Near-optimal supervised feature selection among frequent subgraphs. SDM, "
        "1076-1087.",
        departures=f"{_REBUILT} Each pattern is tested on its own, by its G statistic.",
    ),
    _graphs(
        "graphsig",
        "graphs.heuristic:GraphSig",
        "a GraphSig-style search for the subgraphs of neighbourhoods whose random-walk profiles "
        "recur more than chance allows, ranked by their G statistic",
        "Ranu S, Singh AK (2009). GraphSig: a scalable approach to mining significant subgraphs "
        "in large graph databases. ICDE, 844-855.",
        departures=f"{_REBUILT} Profiles are binned relative to their largest entry and mined "
        "greedily, on both classes together. Subgraphs are built from a profile's edge types, "
        "anywhere in the graphs that have it.",
        version=2,
    ),
    _graphs(
        "com",
        "graphs.heuristic:Com",
        "a COM-style search for rules of co-occurring subgraphs that are common in one class and "
        "rare in the other",
        "Jin N, Young C, Wang W (2009). Graph classification based on pattern co-occurrence. "
        "CIKM, 573-582.",
        departures=f"{_REBUILT} Rules are mined for both classes, and an SVM weighs them. "
        "They are ranked and tested by their G statistic. By default, a class without a rule that "
        "spares 95% of the other keeps its most specific one.",
    ),
    _graphs(
        "gaia",
        "graphs.heuristic:Gaia",
        "a GAIA-style evolutionary search, in which each sample keeps a few subgraphs that breed "
        "and migrate",
        "Jin N, Young C, Wang W (2010). GAIA: graph classification using evolutionary "
        "computation. SIGMOD, 879-890.",
        departures=f"{_REBUILT} A pattern breeds its best extension only. Results are ranked "
        "and tested by their G statistic.",
    ),
    _graphs(
        "diversified-subgraphs",
        "graphs.heuristic:Diversified",
        "a selection of subgraphs by log ratio, discounted where their edges are already covered",
        "Zhu Y, Yu JX, Cheng H, Qin L (2012). Graph classification: a diversified discriminative "
        "feature selection approach. CIKM, 205-214.",
        departures="The discount is brainmine's own. In labelled graphs it goes by edge type, "
        "not by embedding. The selection is listed and tested by its G statistic.",
    ),
    _graphs(
        "dug",
        "graphs.dug:Dug",
        "a search for discriminative subgraphs in graphs with edge probabilities, ranked by the "
        "distribution of their score over all the graphs that could be",
        "Kong X, Yu PS, Wang X, Ragin AB (2013). Discriminative feature selection for uncertain "
        "graph classification. SDM.",
        departures=f"{_REBUILT} The ratio is smoothed, and the G statistic is that of the 2x2 "
        "table. Probabilities from correlations or counts are not calibrated.",
        version=2,
    ),
    _graphs(
        "gmsv",
        "graphs.gmsv:Gmsv",
        "a search for the subgraphs on which samples agree if they share a class or are alike in "
        "side views, with a permutation test of each side view's consistency with the classes",
        "Cao B, Kong X, Zhang J, Yu PS, Ragin AB (2015). Mining brain networks using multiple "
        "side views for neurological disorder identification. ICDM.",
        views=("graph", "vector"),
        departures="Only training samples' side views guide the search. Consistency is tested by "
        "shuffling labels, not by a t-test over pairs. Patterns and side views "
        "are one kernel each.",
    ),
    _graphs(
        "joint-subgraphs",
        "graphs.joint:Joint",
        "a search for connected subgraphs over two networks of the same regions, such as "
        "structural and functional ones, with Westfall-Young tests of each pattern as a whole "
        "and in each network alone",
        REVIEW,
        departures=OWN_DESIGN,
        version=2,
    ),
    _graphs(
        "nbs",
        "graphs.nbs:Nbs",
        "the network-based statistic: the size of connected components of edges that pass a "
        "general linear model's threshold, against Freedman-Lane permutations",
        "Zalesky A, Fornito A, Bullmore ET (2010). Network-based statistic: identifying "
        "differences in brain networks. NeuroImage 53, 1197-1207.",
        targets=SINGLE,
        tolerates=("covariates",),
        departures="Each sign forms its own components, and the null is the largest of both.",
    ),
    _graphs(
        "contrast-subgraph",
        "graphs.contrast:ContrastSubgraph",
        "a search for the set of regions that is most densely connected in one class and sparsely "
        "in the other, in each direction",
        "Lanciano T, Bonchi F, Gionis A (2020). Explainable classification of brain networks via "
        "contrast subgraphs. KDD.",
        departures="A local search replaces the semidefinite programme. The penalty is never "
        "negative.",
    ),
    _graphs(
        "clustering-mkl",
        "graphs.clustering:ClusteringMkl",
        "a multi-kernel SVM on the regions' weighted clustering coefficients that pass a t-test, "
        "with one linear kernel per band, modality or table",
        "Wee CY, Yap PT, Zhang D, Denny K, Browndyke JN, Potter GG, Welsh-Bohmer KA, Wang L, Shen "
        "D (2012). Identification of MCI individuals using structural and functional "
        "connectivity networks. NeuroImage 59, 2045-2056.",
        targets=CLASSES,
        views=("graph", "vector"),
        departures=f"{_REBUILT} Kernel weights and cost are tuned in turn, not on a joint grid.",
    ),
    _graphs(
        "wl-fusion",
        "graphs.clustering:WlFusion",
        "a multi-kernel SVM on the clustering coefficients of regions that pass a t-test, and on "
        "Weisfeiler-Lehman kernels of those regions' network at several thresholds",
        "Jie B, Zhang D, Gao W, Wang Q, Wee CY, Shen D (2014). Integration of network topological "
        "and connectivity properties for neuroimaging classification. IEEE Transactions on "
        "Biomedical Engineering 61, 576-589.",
        departures=f"{_REBUILT} Nodes start from their degrees, and beyond three kernels the "
        "weights are equal.",
    ),
    _graphs(
        "graph-kernel",
        "graphs.kernels:GraphKernel",
        "an SVM on a Weisfeiler-Lehman, random-walk, marginalized or cyclic-pattern kernel between "
        "whole graphs, one per view",
        "Shervashidze N, Schweitzer P, van Leeuwen EJ, Mehlhorn K, Borgwardt KM (2011). "
        "Weisfeiler-Lehman graph kernels. JMLR 12, 2539-2561. The others: Gärtner, Flach and "
        "Wrobel (2003); Kashima, Tsuda and Inokuchi (2003); Horváth, Gärtner and Wrobel (2004).",
        targets=CLASSES,
        departures="Walks and cycles have a greatest length. On shared regions, the cyclic kernel "
        "counts triangles and squares, and no bridges. Weisfeiler-Lehman reads no edge labels.",
        has_biomarkers=False,
    ),
]
