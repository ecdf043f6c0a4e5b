"""brainmine from Python: whole studies, and its models as scikit-learn estimators."""

from brainmine.api.estimators import Classifier, Connectomes, Regressor
from brainmine.api.studies import predict, run
from brainmine.core.errors import InputError

__all__ = ["Classifier", "Connectomes", "InputError", "Regressor", "predict", "run"]
