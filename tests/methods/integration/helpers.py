"""Small multi-view cohorts in memory."""

import numpy as np
from sklearn.metrics import roc_auc_score

from brainmine.core.cohort import Cohort
from brainmine.core.layouts import Columns
from brainmine.core.stored import pack, unpack
from brainmine.core.target import Target
from brainmine.core.view import View
from brainmine.methods import fitting
from brainmine.methods.preparation import Preparation
from brainmine.methods.training import Training
from tests.cohorts import columns


def views(groups=None, variables=None, **arrays):
    """A row of NaN stands for a person who lacks the view."""
    made = {n: a if isinstance(a, View) else columns(a, n) for n, a in arrays.items()}
    present = {n: ~np.isnan(view.values).all(axis=1) for n, view in made.items()}
    variables = None if variables is None else columns(variables, "c")
    return Cohort.of(made, present=present, groups=groups, variables=variables)


def category(levels, name="colour"):
    names = tuple(f"{name}={level}" for level in range(levels.max() + 1))
    sources = (name,) * len(names)
    return View.of(np.eye(len(names))[levels], Columns(names, sources, sources))


def fitted(model, cohort, target, **preparation):
    target = target if isinstance(target, Target) else Target.of_classes(target)
    training = Training(cohort, Preparation(scaling=model.scaling, **preparation))
    return fitting.fit(model, training, target)


def partly_labelled(labels, count):
    values = np.where(np.arange(len(labels)) < count, labels, np.nan)
    return Target("binary", ("class",), values[:, None], ("0", "1"))


def shifted(rng, labels, width, shift, informative=None):
    values = rng.standard_normal((len(labels), width))
    values[:, :informative] += shift * labels[:, None]
    return values


def reloaded(fit):
    arrays = {}
    return unpack(pack(fit.pipeline(), arrays), arrays)


def auc(fit, cohort, labels):
    return roc_auc_score(labels, reloaded(fit).predict(cohort)[:, 1])
