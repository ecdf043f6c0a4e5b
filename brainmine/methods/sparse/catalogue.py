"""Registry entries of the sparse and multi-task methods."""

from functools import partial

from brainmine.core.target import CLASSES
from brainmine.methods.entry import Entry

ALTMANN = (
    "Altmann A, Ng B (2015). Joint feature extraction from functional connectivity graphs with "
    "multi-task feature learning. International Workshop on Pattern Recognition in NeuroImaging."
)
CAO = (
    "Cao P, Liu X, Liu H, Yang J, Zhao D, Huang M, Zaiane O (2018). Generalized fused group lasso "
    "regularized multi-task feature learning for predicting cognitive outcomes in Alzheimers "
    "disease. Computer Methods and Programs in Biomedicine 162, 19-45."
)
DECODING = (
    "The tasks are coupled into class probabilities by a Bradley-Terry model, and the class "
    "that is called takes the highest of them."
)
FUSED = (
    "The paper's methods section was not available, so the penalty is reconstructed. The "
    "operator is scaled to a spectral norm of 1, and the penalties and the threshold are tuned "
    "in turn, not on a full grid."
)

_single = partial(Entry, tolerates=("covariates",))
_multi = partial(
    Entry, targets=("multitask", "multilabel"), tolerates=("covariates", "missing targets")
)

ENTRIES = [
    _single(
        "lasso",
        "sparse.penalised:Lasso",
        "linear, logistic or multinomial regression with an L1 penalty, which selects features",
        "Tibshirani R (1996). Regression shrinkage and selection via the lasso. Journal of the "
        "Royal Statistical Society B 58, 267-288.",
        version=2,
    ),
    _single(
        "elastic-net",
        "sparse.penalised:ElasticNet",
        "linear, logistic or multinomial regression with L1 and ridge penalties, which selects "
        "correlated features together",
        "Zou H, Hastie T (2005). Regularization and variable selection via the elastic net. "
        "Journal of the Royal Statistical Society B 67, 301-320.",
        departures="The weights are not rescaled afterwards.",
        version=2,
    ),
    _single(
        "group-lasso",
        "sparse.penalised:GroupLasso",
        "linear, logistic or multinomial regression that selects whole regions, as the views' "
        "`groups` define them",
        "Yuan M, Lin Y (2006). Model selection and estimation in regression with grouped "
        "variables. Journal of the Royal Statistical Society B 68, 49-67.",
        departures="Features are standardised, but not made orthogonal within their group.",
        version=2,
    ),
    _single(
        "sparse-logistic",
        "sparse.penalised:SparseLogistic",
        "logistic regression with an L1 penalty; beyond two classes, one for each column of an "
        "output code",
        "Friedman J, Hastie T, Tibshirani R (2010). Regularization paths for generalized linear "
        "models via coordinate descent. Journal of Statistical Software 33(1), 1-22.",
        targets=CLASSES,
        departures=DECODING,
        version=2,
    ),
    _single(
        "sparse-multinomial",
        "sparse.penalised:SparseMultinomial",
        "multinomial logistic regression with an L1 penalty",
        "Krishnapuram B, Carin L, Figueiredo MAT, Hartemink AJ (2005). Sparse multinomial logistic "
        "regression: fast algorithms and generalization bounds. IEEE Transactions on Pattern "
        "Analysis and Machine Intelligence 27, 957-968.",
        targets=CLASSES,
        departures="Beyond two classes, every class has weights; none is the reference.",
        version=2,
    ),
    _single(
        "sparse-svm",
        "sparse.penalised:SparseSvm",
        "a linear support vector machine with an L1 penalty, which selects features as it fits",
        "Zhu J, Rosset S, Hastie T, Tibshirani R (2003). 1-norm support vector machines. Advances "
        "in Neural Information Processing Systems 16.",
        targets=CLASSES,
        departures="The hinge loss is squared.",
        version=2,
    ),
    _single(
        "cpm",
        "sparse.cpm:Cpm",
        "connectome-based predictive modelling: regression on the sum of the edges that rise "
        "with the target and the sum of those that fall",
        "Shen X, Finn ES, Scheinost D, Rosenberg MD, Chun MM, Papademetris X, Constable RT (2017). "
        "Using connectome-based predictive modeling to predict individual behavior from brain "
        "connectivity. Nature Protocols 12, 506-518.",
        targets=("continuous", "binary"),
        departures="Unless given, the threshold is tuned on inner folds. Two classes get logistic "
        "regression on the sums.",
    ),
    _single(
        "mfl",
        "sparse.penalised:Mfl",
        "multi-task feature learning for classes: a logistic task for each column of an "
        "error-correcting output code, with an l2,1 penalty so that all share their features",
        ALTMANN,
        targets=("multiclass", "binary", "multilabel"),
        departures="The poster's equations and code matrix were not available, so both are "
        f"reconstructed. {DECODING}",
        version=2,
    ),
    _multi(
        "mtfl",
        "sparse.penalised:Mtfl",
        "multi-task regression with an l2,1 penalty, so that all tasks select the same features",
        "Liu J, Ji S, Ye J (2009). Multi-task feature learning via efficient l2,1-norm "
        "minimization. Uncertainty in Artificial Intelligence 25, 339-348.",
        version=2,
    ),
    _multi(
        "sparse-group-mtfl",
        "sparse.penalised:SparseGroupMtfl",
        "multi-task regression with l2,1 and L1 penalties, so that a shared feature may still "
        "drop out of single tasks",
        "Simon N, Friedman J, Hastie T, Tibshirani R (2013). A sparse-group lasso. Journal of "
        "Computational and Graphical Statistics 22, 231-245.",
        departures="A group is one feature across the tasks, and is not weighted by its size.",
        version=2,
    ),
    _multi(
        "group-mtfl",
        "sparse.fused:GroupMtfl",
        "multi-task regression with an l2,1 penalty, and one that selects whole regions for each "
        "task",
        CAO,
        departures="It is the paper's model with the identity in place of the task graph.",
        version=3,
    ),
    _multi(
        "gfl-mtfl",
        "sparse.fused:GflMtfl",
        "multi-task regression with an l2,1 penalty, and one that fuses each feature's weights "
        "across related tasks",
        CAO,
        departures=FUSED,
        version=3,
    ),
    _multi(
        "gfgl-mtfl",
        "sparse.fused:GfglMtfl",
        "multi-task regression with an l2,1 penalty, and one that fuses each region's weights "
        "across related tasks",
        CAO,
        departures=FUSED,
        version=3,
    ),
]
