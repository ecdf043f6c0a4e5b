"""Registry entries of the integration methods."""

from brainmine.core.target import CLASSES
from brainmine.methods.entry import Entry

REVIEW = (
    "Li Y, Ngom A (2015). Data integration in machine learning. IEEE International Conference "
    "on Bioinformatics and Biomedicine, 1665-1671."
)
NETWORKS = (
    "Friedman N, Geiger D, Goldszmidt M (1997). Bayesian network classifiers. Machine Learning "
    "29, 131-163."
)
CALIBRATED = "Log odds are rescaled on inner folds."
IMPORTANCE = "Its biomarkers' effect is permutation importance."

ENTRIES = [
    Entry(
        "filter",
        "integration.filters:Filter",
        "a model of the features that score best in training (t-test, information gain, Gini, "
        "ReliefF or mRMR), with the selection repeated on three inner folds for tuning and "
        "calibration",
        "Guyon I, Elisseeff A (2003). An introduction to variable and feature selection. Journal "
        "of Machine Learning Research 3, 1157-1182.",
        departures="Its biomarkers' effect is the filter's score; for the t-test, the share of "
        "variance that the target explains, and for mRMR, the rank.",
    ),
    Entry(
        "co-training",
        "integration.cotraining:CoTraining",
        "one classifier per view, each labelling for all the unlabelled training rows that it is "
        "surest of, joined by the product of their probabilities",
        "Blum A, Mitchell T (1998). Combining labeled and unlabeled data with co-training. "
        "Conference on Computational Learning Theory, 92-100.",
        targets=CLASSES,
        tolerates=("missing views", "unlabelled rows"),
        departures="It takes any number of views, skips rows that they label differently, and "
        "counts the class prior once in the product.",
    ),
    Entry(
        "naive-bayes",
        "integration.naive:NaiveBayes",
        "a naive Bayes classifier with Gaussian measures and categorical levels",
        REVIEW,
        targets=CLASSES,
        tolerates=("missing views", "unlabelled rows"),
        departures=f"{CALIBRATED} Its biomarkers' effect is the mean log likelihood ratio.",
    ),
    Entry(
        "prior-bayes",
        "integration.naive:PriorBayes",
        "a naive Bayes classifier whose class prior is a logistic function of some of the views",
        REVIEW,
        targets=CLASSES,
        tolerates=("missing views", "unlabelled rows"),
        departures="The likelihood leaves out the prior's features, which the review counts twice. "
        f"{CALIBRATED} Its biomarkers' effect is the mean log likelihood ratio.",
    ),
    Entry(
        "tan",
        "integration.networks:Tan",
        "a tree-augmented naive Bayes classifier on binned, prefiltered features",
        NETWORKS,
        targets=CLASSES,
        departures=f"Every cell of a table gets one imaginary sample. {CALIBRATED}",
    ),
    Entry(
        "bayes-net",
        "integration.networks:BayesNet",
        "a Bayesian network over the class and prefiltered features, found by hill climbing, with "
        "the class's Markov blanket as its biomarkers",
        "Heckerman D, Geiger D, Chickering DM (1995). Learning Bayesian networks: the combination "
        "of knowledge and statistical data. Machine Learning 20, 197-243.",
        targets=CLASSES,
        departures="Gaussian nodes are scored by BIC. Every cell of a table gets one imaginary "
        f"sample. {CALIBRATED}",
    ),
    Entry(
        "tree",
        "integration.pruned:Tree",
        "one decision tree on prefiltered features, with cost-complexity pruning tuned on five "
        "inner folds",
        "Breiman L, Friedman JH, Olshen RA, Stone CJ (1984). Classification and Regression Trees. "
        "Wadsworth.",
        departures=f"Leaves are also shrunk towards their ancestors. {IMPORTANCE}",
    ),
    Entry(
        "forest",
        "integration.forest:Forest",
        "a random forest on the joined views",
        "Breiman L (2001). Random forests. Machine Learning 45, 5-32.",
        departures="People or groups are resampled whole, and leaves' class shares are averaged. "
        "By default, its biomarkers' effect is permutation importance.",
        version=2,
    ),
    Entry(
        "boosting",
        "integration.boosting:Boosting",
        "boosted decision trees on the joined views",
        "Friedman JH (2002). Stochastic gradient boosting. Computational Statistics & Data "
        "Analysis 38, 367-378.",
        departures=f"Each split tries a random subset of the features. {IMPORTANCE}",
    ),
    Entry(
        "late-fusion",
        "integration.fusion:LateFusion",
        "separate models of each view, joined by stacking or by vote over the views that a person "
        "has",
        "Wolpert DH (1992). Stacked generalization. Neural Networks 5, 241-259.",
        tolerates=("missing views",),
        departures="Weights are non-negative, and each common combination of views has its own. "
        "Votes are moved to a common prior before they are averaged.",
    ),
    Entry(
        "meta-features",
        "integration.factors:MetaFeatures",
        "a model (by default a random forest) of the first principal components of k-means "
        "clusters of each view's features",
        REVIEW,
        departures="A random forest stands in for the trees that are grown by Bayes factors.",
    ),
    Entry(
        "view-factors",
        "integration.factors:ViewFactors",
        "a model of factors that are extracted from each view on its own (PCA, kernel PCA, ICA, "
        "factor analysis, NMF, sparse coding or CP)",
        REVIEW,
        tolerates=("covariates",),
        departures="NMF works on each feature's excess over its training minimum.",
        version=2,
    ),
    Entry(
        "gfa",
        "integration.factors:Gfa",
        "a model of the factors of a Bayesian group factor analysis of all views",
        "Klami A, Virtanen S, Leppäaho E, Kaski S (2015). Group factor analysis. IEEE Transactions "
        "on Neural Networks and Learning Systems 26, 2136-2147.",
        tolerates=("covariates", "missing views"),
        departures="Each view and factor has a relevance prior of its own, not a low-rank one.",
    ),
    Entry(
        "multimodal-net",
        "integration.net:MultimodalNet",
        "an average of neural networks with one gated branch per view, pretrained as denoising "
        "autoencoders, then fine-tuned together until a validation loss stops falling",
        "Li Y, Chen CY, Wasserman WW (2016). Deep feature selection: theory and application to "
        "identify enhancers and promoters. Journal of Computational Biology 23, 322-336.",
        tolerates=("missing views",),
        departures="Branches are pretrained whole, not layer by layer. Its biomarkers' effect is "
        "a feature's share of the score's variance, through its gate and all later layers.",
        extra="deep",
    ),
]
