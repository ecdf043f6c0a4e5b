"""Registry entries of the linear methods."""

from brainmine.core.target import CLASSES
from brainmine.methods.entry import Entry

ENTRIES = [
    Entry(
        "auto",
        "linear.dense:Auto",
        "one kernel ridge model per view (on the matrix logarithm of shrunk correlations, for "
        "connectomes), tuned by leaving out each person or group, stacked with non-negative "
        "weights and calibrated on the held-out scores",
        "Breiman L (1996). Stacked regressions. Machine Learning 24, 49-64.",
        tolerates=("covariates", "missing views"),
        departures="The combination of matrix logarithm, ridge and stacking is brainmine's own.",
    ),
    Entry(
        "ridge",
        "linear.dense:Ridge",
        "ridge regression, tuned by leaving out each person or group, with class probabilities "
        "calibrated on the held-out scores",
        "Hoerl AE, Kennard RW (1970). Ridge regression: biased estimation for nonorthogonal "
        "problems. Technometrics 12, 55-67.",
        tolerates=("covariates",),
    ),
    Entry(
        "logistic",
        "linear.dense:Logistic",
        "ridge-penalised logistic regression, tuned on five inner folds",
        "le Cessie S, van Houwelingen JC (1992). Ridge estimators in logistic regression. "
        "Applied Statistics 41, 191-201.",
        targets=CLASSES,
        tolerates=("covariates",),
    ),
    Entry(
        "svm",
        "linear.dense:Svm",
        "a linear support vector machine, tuned on five inner folds, with class probabilities "
        "calibrated on the held-out scores",
        "Cortes C, Vapnik V (1995). Support-vector networks. Machine Learning 20, 273-297.",
        tolerates=("covariates",),
        departures="Covariates are removed from the features and join the score afterwards, "
        "not inside the hinge loss.",
        version=2,
    ),
    Entry(
        "edgewise",
        "linear.edgewise:Edgewise",
        "a general linear model per edge or feature, with Freedman-Lane permutations for "
        "family-wise (max-T) and false discovery rate correction",
        "Winkler AM, Ridgway GR, Webster MA, Smith SM, Nichols TE (2014). Permutation inference "
        "for the general linear model. NeuroImage 92, 381-397.",
        tolerates=("covariates",),
        departures="Uncorrected p-values pool the permutation null over features.",
    ),
]
