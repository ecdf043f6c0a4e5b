"""Registry entries of the tensor-product, multiple-kernel and sparse multi-view methods."""

from functools import partial

from brainmine.core.target import CLASSES
from brainmine.methods.entry import Entry

CAO = (
    "Cao B, He L, Kong X, Yu PS, Hao Z, Ragin AB (2014). Tensor-based multi-view feature "
    "selection with applications to brain diseases. IEEE International Conference on Data Mining."
)
CONSTANT = "Each view gets a constant feature, so that main effects survive the product."
START = "The rank-one weights start from those of the machine without that constraint."
RECONSTRUCTED = "The paper's equations were not available, so the model is reconstructed."

_classifier = partial(Entry, targets=CLASSES)

ENTRIES = [
    _classifier(
        "multiview-svm",
        "multiview.products:MultiviewSvm",
        "a support vector machine on the tensor product of the views, which can use products of "
        "their features",
        CAO,
        departures=f"{CONSTANT} {START}",
        version=2,
    ),
    _classifier(
        "tmvfs",
        "multiview.elimination:Tmvfs",
        "tensor-based multi-view feature selection: recursive elimination within each view under "
        "a multi-view support vector machine, and then a classifier of the survivors",
        CAO,
        departures=f"{CONSTANT} {START} Above 100 features, a tenth go in each round. The kernel "
        "form is reconstructed.",
        version=2,
    ),
    _classifier(
        "tpfs",
        "multiview.elimination:Tpfs",
        "feature selection in the tensor product of two views, with a support vector machine on "
        "the products of the survivors",
        "Smalter A, Huan J, Lushington G (2009). Feature selection in the tensor product feature "
        "space. IEEE International Conference on Data Mining.",
        departures=f"{RECONSTRUCTED} Its integer programme is approximated by choosing rows and "
        f"columns in turn. {CONSTANT}",
        version=2,
    ),
    Entry(
        "mvm",
        "multiview.products:Mvm",
        "a multi-view machine: all interactions between the views, of every order, with weights "
        "of low rank",
        "Cao B, Zhou H, Li G, Yu PS (2016). Multi-view machines. ACM International Conference on "
        "Web Search and Data Mining.",
        departures="L-BFGS replaces stochastic gradients, and an intercept is left unpenalised.",
    ),
    _classifier(
        "svm-rfe",
        "multiview.elimination:SvmRfe",
        "a linear support vector machine on the features that survive recursive elimination of "
        "the smallest weights",
        "Guyon I, Weston J, Barnhill S, Vapnik V (2002). Gene selection for cancer classification "
        "using support vector machines. Machine Learning 46, 389-422.",
        departures="The remaining features are scaled to a total variance of 1 in every round.",
        version=2,
    ),
    _classifier(
        "mkl",
        "multiview.mkl:Mkl",
        "multiple kernel learning: a classifier that learns the weight of each view's kernel, "
        "scored beside one with equal weights",
        "Kloft M, Brefeld U, Sonnenburg S, Zien A (2011). lp-norm multiple kernel learning. "
        "Journal of Machine Learning Research 12, 953-997.",
        departures="Classes share one set of weights. The other rules are reconstructed from "
        "Cortes, Mohri and Rostamizadeh (2009, 2012) and from Varma and Babu (2009).",
        version=2,
    ),
    _classifier(
        "kernel-fusion",
        "multiview.discriminant:KernelFusion",
        "kernel discriminant analysis that learns the weight of each view's kernel, or of each "
        "feature's",
        "Ye J, Chen K, Wu T, et al. (2008). Heterogeneous data fusion for Alzheimer's disease "
        "study. ACM SIGKDD International Conference on Knowledge Discovery and Data Mining.",
        departures=f"{RECONSTRUCTED} Images are not factorised first, and the threshold comes "
        "from calibration on held-out scores.",
        version=2,
    ),
    _classifier(
        "metric-learning",
        "multiview.metric:MetricLearning",
        "multiple kernel learning on Gaussian kernels, each under a metric that neighbourhood "
        "components analysis learns for its view",
        "Goldberger J, Roweis S, Hinton G, Salakhutdinov R (2004). Neighbourhood components "
        "analysis. Advances in Neural Information Processing Systems 17.",
        departures="Each view is first reduced to its principal components, and the search for "
        "its metric stops early.",
        version=2,
    ),
    _classifier(
        "co-regularised",
        "multiview.agreement:CoRegularised",
        "a sum of ridge classifiers, one per view, with a penalty on their disagreement that is "
        "tuned between early and late integration",
        "Ding DY, Li S, Narasimhan B, Tibshirani R (2022). Cooperative learning for multiview "
        "analysis. Proceedings of the National Academy of Sciences 119, e2202113119.",
        departures="The penalty on the weights is ridge, and classes are fitted by least squares. "
        "Only labelled samples are made to agree.",
    ),
    _classifier(
        "sclda",
        "multiview.sparse:Sclda",
        "sparse composite linear discriminant analysis, which selects regions jointly in views "
        "that measure the same ones",
        "Huang S, Li J, Ye J, Wu T, Chen K, Fleisher A, Reiman E (2011). Identifying Alzheimer's "
        "disease-related brain regions from multi-modality neuroimaging data using sparse "
        "composite linear discrimination analysis. Advances in Neural Information Processing "
        "Systems 24.",
        views=("vector",),
        departures=f"{RECONSTRUCTED} Least squares on optimal scores of the classes replaces the "
        "LDA likelihood. A region may have several features in a view, and be absent from some "
        "views.",
        version=2,
    ),
    _classifier(
        "structured-sparsity",
        "multiview.sparse:StructuredSparsity",
        "a linear classifier that selects features for all classes, and views for each class",
        "Wang H, Nie F, Huang H, Ding C (2013). Heterogeneous visual features fusion via sparse "
        "multimodal machine. IEEE Conference on Computer Vision and Pattern Recognition.",
        tolerates=("covariates",),
        departures=f"{RECONSTRUCTED} The squared loss replaces the hinge.",
        version=3,
    ),
    Entry(
        "mvfs",
        "multiview.sparse:Mvfs",
        "unsupervised multi-view feature selection: the features that predict cluster indicators "
        "on which the views' neighbour graphs agree",
        "Tang J, Hu X, Gao H, Liu H (2013). Unsupervised feature selection for multi-view data in "
        "social media. SIAM International Conference on Data Mining.",
        departures=f"{RECONSTRUCTED} The indicators may be negative, and views count equally.",
    ),
    Entry(
        "imsf",
        "multiview.incomplete:Imsf",
        "incomplete multi-source feature learning: a sparse model for each set of views that "
        "people have, all selecting the same features",
        "Yuan L, Wang Y, Thompson PM, Narayan VA, Ye J (2012). Multi-source feature learning for "
        "joint analysis of incomplete multiple heterogeneous neuroimaging data. NeuroImage 61, "
        "622-632.",
        tolerates=("missing views",),
        departures="People whose set of views is rare, or lacks a class, join the closest set.",
        version=2,
    ),
    Entry(
        "isfs",
        "multiview.incomplete:Isfs",
        "incomplete source and feature selection: one sparse score per view, weighted anew for "
        "each set of views that people have",
        "Xiang S, Yuan L, Fan W, Wang Y, Thompson PM, Ye J (2013). Multi-source learning with "
        "block-wise missing data for Alzheimer's disease prediction. ACM SIGKDD International "
        "Conference on Knowledge Discovery and Data Mining.",
        tolerates=("missing views",),
        departures=f"{RECONSTRUCTED} Each set of views has an intercept.",
    ),
]
