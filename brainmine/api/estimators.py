"""The catalogue's models under the scikit-learn interface."""

from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from brainmine.api import arrays
from brainmine.core.arrays import Array
from brainmine.core.cohort import Cohort
from brainmine.core.errors import InputError, listing, suggest
from brainmine.core.layouts import Edges
from brainmine.core.target import Target
from brainmine.formats.connectomes import GivenScale
from brainmine.imaging.connectivity import Kind
from brainmine.imaging.forms import converted
from brainmine.methods import fitting
from brainmine.methods.base import Model
from brainmine.methods.members import Member
from brainmine.methods.preparation import Preparation, apply_steps, learn_steps
from brainmine.methods.registry import entry_of
from brainmine.methods.training import Training
from brainmine.pipeline.study_file import validated

Source = Literal["table", "timeseries", "matrices", "images"]
ONLY = "X"


def _refuse_gaps(name: str, labels: Any) -> None:
    if pd.isna(np.asarray(labels, dtype=object)).any():
        raise InputError(f"{name} has missing values (NaN). Fill them in, or drop those samples.")


class _Estimator(BaseEstimator):
    """Other keyword arguments are the method's parameters, as `brainmine methods NAME` lists them.

    `source` says what X is: a `table` of samples x features; `timeseries`, a list of frames x
    regions arrays to turn into graphs by `connectivity`; `matrices` on a `scale`; or `images`.
    Of a table, `views` maps names to groups of columns, and `confounds` are the columns whose
    effect is removed from the others. NaN marks a missing value.
    """

    def __init__(
        self,
        method: str = "auto",
        *,
        source: Source = "table",
        connectivity: Kind = "correlation",
        scale: GivenScale | None = None,
        views: Mapping[str, Sequence[str | int]] | None = None,
        confounds: Sequence[str | int] = (),
        random_state: int = 0,
        **parameters: Any,
    ) -> None:
        self.method = method
        self.source = source
        self.connectivity = connectivity
        self.scale = scale
        self.views = views
        self.confounds = confounds
        self.random_state = random_state
        self._parameters = parameters

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return super().get_params(deep) | self._parameters

    def set_params(self, **given: Any) -> Self:
        own = self._get_param_names()
        self._parameters = self._parameters | {k: v for k, v in given.items() if k not in own}
        return super().set_params(**{k: v for k, v in given.items() if k in own})

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _check_keys(self) -> None:
        if self.source not in (sources := get_args(Source)):
            raise InputError(f"unknown source '{self.source}'. {suggest(self.source, sources)}")
        for key, source, is_set in (
            ("views", "table", self.views is not None),
            ("confounds", "table", np.size(self.confounds) > 0),
            ("connectivity", "timeseries", self.connectivity != "correlation"),
            ("scale", "matrices", self.scale is not None),
        ):
            if is_set and self.source != source:
                raise InputError(f"`{key}` needs source='{source}', not '{self.source}'.")
        if not isinstance(self.views, Mapping | None):
            raise InputError("`views` maps each view's name to its columns.")
        if not isinstance(self.random_state, Integral) or self.random_state < 0:
            raise InputError("`random_state` is a whole number, 0 or more.")

    def _table(self, X: Any, model: Model, reset: bool, groups: Any) -> Cohort:
        values = validate_data(
            self, arrays.as_table(X), reset=reset, dtype=float, ensure_all_finite="allow-nan"
        )
        names = list(getattr(self, "feature_names_in_", (f"x{n}" for n in range(values.shape[1]))))
        variables = arrays.columns_view(values, names, self.confounds)
        _refuse_gaps("a confound", variables.values)
        confounds = set(variables.layout.features["name"])
        chosen = self.views or {ONLY: [n for n, name in enumerate(names) if name not in confounds]}
        views = {name: arrays.columns_view(values, names, own) for name, own in chosen.items()}
        present: dict[str, Any] = {}
        for name, view in views.items():
            present[name] = ~np.isnan(view.values).all(axis=1)
            rows = np.flatnonzero(~present[name])
            if len(rows) and "missing views" not in entry_of(model).tolerates:
                raise InputError(
                    f"sample {listing(rows)} has no value in {name}. Drop it, or choose a "
                    "method that tolerates missing views, such as auto."
                )
        return Cohort.of(views, people=groups, variables=variables, present=present)

    def _cohort(self, X: Any, model: Model, reset: bool, groups: Any = None) -> Cohort:
        if self.source == "table":
            return self._table(X, model, reset, groups)
        view = {
            "timeseries": lambda: arrays.series_view(X, self.connectivity),
            "matrices": lambda: arrays.matrices_view(X, self.scale),
            "images": lambda: arrays.images_view(X),
        }[self.source]()
        if reset:
            self._layout = view.layout
        arrays.check_same(view.layout, self._layout)
        if isinstance(view.layout, Edges):  # models of images make their own forms
            view = converted(view, model.form(view.layout))
        return Cohort.of({ONLY: view}, people=groups)

    def _fit(self, X: Any, target: Target, groups: Any) -> Self:
        self.__dict__.pop("_predictor", None)  # or a failed fit would leave half of the last
        self._check_keys()
        keys = {"method": self.method} | self._parameters
        model = validated(Member, keys, type(self).__name__, str).build()
        if groups is not None:
            _refuse_gaps("groups", groups)
            groups = column_or_1d(groups)
        cohort = self._cohort(X, model, True, groups)
        check_consistent_length(*(v.rows for v in cohort.views.values()), target.values, groups)
        fitting.check(model, cohort, target)
        confounds = tuple(cohort.variables.layout.features["name"])
        preparation = Preparation(confounds=confounds, scaling=model.scaling)
        fit = fitting.fit(model, Training(cohort, preparation, self.random_state), target)
        self._model, self._predictor = model, fit.pipeline()
        self.tuned_, self.biomarkers_ = fit.tuned, fit.biomarkers()
        return self

    def _outputs(self, X: Any) -> Array:
        check_is_fitted(self, "_predictor")
        return self._predictor.predict(self._cohort(X, self._model, reset=False))


class Classifier(ClassifierMixin, _Estimator):
    """A brainmine model of classes. After `fit`, it has `biomarkers_` and `tuned_`."""

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Tuning never splits samples of one of the `groups`, such as a person's scans."""
        labels = column_or_1d(y, warn=True)
        _refuse_gaps("y", y)
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        return self._fit(X, Target.of_classes(labels), groups)

    def predict_proba(self, X: Any) -> Array:
        return self._outputs(X)

    def predict(self, X: Any) -> Array:
        probabilities = self._outputs(X)
        return self.classes_[probabilities.argmax(axis=1)]


class Regressor(RegressorMixin, _Estimator):
    """A brainmine model of one score or several. After `fit`, it has `biomarkers_` and `tuned_`."""

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Several scores may have gaps. Tuning never splits samples of one of the `groups`."""
        if y is None:
            raise InputError("Regressor requires y to be passed, but the target y is None.")
        several = np.asarray(y).ndim == 2 and np.asarray(y).shape[1] > 1
        finite = "allow-nan" if several else True
        scores = check_array(y, ensure_2d=False, dtype=float, ensure_all_finite=finite)
        self._flat = scores.ndim == 1
        names = tuple(map(str, getattr(y, "columns", ()))) or None
        return self._fit(X, Target.of_scores(scores, names), groups)

    def predict(self, X: Any) -> Array:
        outputs = self._outputs(X)
        return outputs[:, 0] if self._flat else outputs

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class Connectomes(TransformerMixin, BaseEstimator):
    """Time series (a list of frames x regions arrays) to edge vectors, for any other estimator.

    `fit` learns the tangent reference, and the means that stand in for flat regions' edges.
    """

    def __init__(self, connectivity: Kind = "correlation") -> None:
        self.connectivity = connectivity

    def fit(self, X: Any, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Array:
        view = arrays.series_view(X, self.connectivity)
        self.layout_ = view.layout
        self.steps_, values = learn_steps(
            Preparation(scaling="none"), Cohort.of({ONLY: view}), ONLY
        )
        return values

    def transform(self, X: Any) -> Array:
        check_is_fitted(self)
        view = arrays.series_view(X, self.connectivity)
        arrays.check_same(view.layout, self.layout_)
        return apply_steps(self.steps_, Cohort.of({ONLY: view}), ONLY)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        check_is_fitted(self)
        return self.layout_.features["edges"].to_numpy(dtype=object)
